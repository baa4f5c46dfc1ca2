"""What a picture says about each node. DOT, SVG and the report all draw these cards."""

from dataclasses import dataclass, field, replace
from heapq import heappop, heappush, nlargest
from math import ceil, floor, isfinite
from numbers import Integral

from sparktree.errors import ParameterError
from sparktree.export.conditions import Condition, Phrases, empty_branches, n_empty_branches
from sparktree.export.outcomes import Outcomes
from sparktree.export.palette import GREY, WHITE, ClassPalette, ValuePalette
from sparktree.export.typeset import BOLD, width_of, wrapped
from sparktree.export.wording import counted, exact, figure, percent
from sparktree.tree.fitted import FittedTree
from sparktree.tree.nodes import Cut, Node

HEAD, NOTE, LABEL, TAG = 13, 11, 11.5, 9  # font sizes
PAD, HEAD_LINE, BAR, NOTE_LINE, LABEL_LINE = 9, 16, 12, 14, 14  # heights
_ROOM = 164  # the widest line of text
_NAMED_EMPTY = 20  # more empty branches than this are only counted


@dataclass(slots=True)
class Card:
    node: int
    label: list[str]  # the branch that leads here
    head: list[str]  # the feature that the node asks about, or a leaf's prediction
    notes: list[str]
    bar: list[tuple[float, str]]
    colour: str
    fill: str
    share: float  # of the training rows; 0 for a card that stands for several branches
    n_leaves: int = 1
    children: list[int] = field(default_factory=list)  # places in the list of cards
    tip: str = ""

    @property
    def width(self) -> int:
        head = max(width_of(line, HEAD * BOLD) for line in self.head) + width_of(f"  {self.node}", TAG)
        return ceil(max(76, head, *(width_of(line, NOTE) for line in self.notes))) + 2 * PAD

    @property
    def height(self) -> int:
        return 2 * PAD - 3 + HEAD_LINE * len(self.head) + BAR * bool(self.bar) + NOTE_LINE * len(self.notes)

    @property
    def label_width(self) -> int:
        return ceil(max((width_of(line, LABEL) for line in self.label), default=0)) + 14


class Deck:
    """`cards` has the nodes by id, then one card for the empty branches of each C4.5 split that has some."""

    def __init__(self, tree: FittedTree) -> None:
        self.tree, self.phrases, self.outcomes = tree, Phrases(tree, brief=True), Outcomes(tree)
        self.palette = (
            ClassPalette(self.outcomes, tree.answers) if tree.classes else ValuePalette(self.outcomes)
        )
        self.cards = [self._card(node) for node in tree.nodes]
        for node in reversed(tree.nodes):
            card = self.cards[node.id]
            if n_empty := n_empty_branches(tree, node):
                card.children.append(len(self.cards))
                self.cards.append(self._empty_card(node, n_empty))
            card.n_leaves = sum(self.cards[i].n_leaves for i in card.children) or 1

    def opened(self, max_leaves: int | None) -> list[Card]:
        """The cards to draw, parents first. The heaviest splits open until the picture has that many ends."""
        if max_leaves is not None and not (isinstance(max_leaves, Integral) and max_leaves >= 2):
            raise ParameterError(
                f"max_leaves must be None or a whole number from 2 up, but is {max_leaves!r}."
            )
        room = (max_leaves or len(self.cards)) - 1
        shown, waiting = [replace(self.cards[0], children=[])], [(-1.0, 0, 0)]
        while waiting:
            _, place, source = heappop(waiting)
            children = self.cards[source].children
            hidden: list[int] = []
            if len(children) - 1 > room:
                if place:
                    continue
                kept = set(nlargest(room, children, key=lambda i: self.cards[i].share))
                children, hidden = sorted(kept), [i for i in children if i not in kept]
            room -= max(len(children) + bool(hidden) - 1, 0)
            for child in children:
                heappush(waiting, (-self.cards[child].share, len(shown), child))
                shown[place].children.append(len(shown))
                shown.append(replace(self.cards[child], children=[]))
            if hidden:
                rows = percent(sum(self.cards[i].share for i in hidden), 0)
                head = counted(len(hidden), "more branch", "more branches")
                shown[0].children.append(len(shown))
                shown.append(Card(0, [], [head], [f"{rows} of rows"], [], GREY, WHITE, 0))
        return shown

    def is_folded(self, card: Card) -> bool:
        return bool(card.share and self.tree.nodes[card.node].children and not card.children)

    def _card(self, node: Node) -> Card:
        at, outcomes = node.id, self.outcomes
        prediction = outcomes.prediction(at)
        if self.tree.classes:
            sureness = percent(outcomes.values[at], 0 if outcomes.values[at] < 0.9 else 1).replace(".0%", "%")
            answer = f"{prediction}: {sureness}" if node.split else f"probability {sureness}"
        else:
            answer = f"mean {prediction}" if node.split else f"± {figure(node.deviation, 3)}"
        rows = f"{counted(outcomes.rows[at], 'row')} · {percent(outcomes.shares[at], 0)}"
        head = self.phrases.names[node.split.feature] if node.split else prediction
        return Card(
            node=at,
            label=wrapped(self._label(node), LABEL, _ROOM, 4) if at else [],
            head=wrapped(head, HEAD * BOLD, _ROOM, 3),
            notes=[*wrapped(answer, NOTE, _ROOM, 3), rows],
            bar=self.palette.bar(at),
            colour=self.palette.colour(at),
            fill=WHITE if node.split else self.palette.tint(at),
            share=float(outcomes.shares[at]),
            children=list(node.children),
            tip=f"Node {at}: {self.phrases.of_branch(node)}\n{head}\n{answer}, {rows}",
        )

    def _empty_card(self, node: Node, n_empty: int) -> Card:
        assert node.split
        label = counted(n_empty, "other value")
        if n_empty <= _NAMED_EMPTY:
            label = self.phrases.levels(node.split.feature, empty_branches(self.tree, node))
        head = wrapped(self.outcomes.prediction(node.id), HEAD * BOLD, _ROOM, 3)
        lines, tip = wrapped(label, LABEL, _ROOM, 4), f"{label}: no training rows, so node {node.id} answers"
        return Card(node.id, lines, head, ["no training rows"], [], GREY, WHITE, 0, n_empty, tip=tip)

    def _label(self, node: Node) -> str:
        step, split = self.phrases.step(node), self.tree.nodes[node.parent or 0].split
        text = self.phrases.test(step)
        if text.startswith("is "):
            return text.removeprefix("is ")
        if step.codes:
            text = self.phrases.levels(step.feature, step.codes)
        elif isinstance(split, Cut):
            text = self._cut_label(replace(step, or_missing=False), split.threshold)
        return f"{text} or missing" if step.or_missing else text

    def _cut_label(self, step: Condition, threshold: float) -> str:
        feature = self.tree.features[step.feature]
        if feature.whole and feature.kind == "number" and isfinite(threshold) and threshold % 1:
            return f"≤ {exact(floor(threshold))}" if step.above is None else f"≥ {exact(ceil(threshold))}"
        return self.phrases.test(step).replace("<=", "≤").replace(">=", "≥")
