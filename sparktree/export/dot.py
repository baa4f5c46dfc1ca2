"""A tree for Graphviz."""

from collections.abc import Iterable

from sparktree.export.cards import Deck
from sparktree.export.outcomes import size, title
from sparktree.export.palette import INK, LINE
from sparktree.export.typeset import wrapped
from sparktree.export.wording import counted
from sparktree.tree.fitted import FittedTree

# In a label Graphviz reads backslash escapes, and HTML entities too.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def _label(lines: Iterable[str]) -> str:
    return '"' + "\\n".join(line.translate(_ESCAPES) for line in lines) + '"'


def tree_dot(tree: FittedTree, max_leaves: int | None = None) -> str:
    deck = Deck(tree)
    cards, font = deck.opened(max_leaves), f'fontname="Helvetica", fontcolor="{INK}"'
    heading = _label([*wrapped(title(tree), 14, 600, 3), size(tree)])
    lines = [
        "digraph tree {",
        f"  graph [label={heading}, labelloc=t, ordering=out, nodesep=0.3, ranksep=0.45, {font}];",
        f'  node [shape=box, style="rounded,filled", color="{LINE}", margin=0.12, fontsize=11, {font}];',
        f"  edge [arrowhead=none, fontsize=10, {font}];",
    ]
    for place, card in enumerate(cards):
        folded = [f"+ {counted(card.n_leaves, 'leaf', 'leaves')}"] * deck.is_folded(card)
        label = _label([*card.head, *card.notes, f"node {card.node}", *folded])
        outline = "" if card.children else f', color="{card.colour}"'
        lines.append(f'  n{place} [label={label}, fillcolor="{card.fill}"{outline}];')
        for i in card.children:
            child = cards[i]
            stroke = f'color="{child.colour}99", penwidth={1 + 7 * child.share:.1f}'
            lines.append(
                f"  n{place} -> n{i} [label={_label(f'  {line}  ' for line in child.label)}, {stroke}];"
            )
    return "\n".join([*lines, "}", ""])
