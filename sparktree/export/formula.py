"""C4.5's blended probabilities as arithmetic, for SQL and PMML.

A class's probability is a sum over the nodes where a row can end: the part of the row that gets there, times
the node's answer. Subtrees are bracketed, so that an engine can skip them, but only a few brackets deep.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from sparktree.tree.fitted import FittedTree
from sparktree.tree.nodes import Cut, Grouping

_MOST_BRACKETS = 4


@dataclass(frozen=True)
class Gate:
    """What a path asks of one feature. A known value passes whole or not at all, a missing one in part."""

    above: float | None = None
    at_most: float | None = None
    codes: frozenset[int] | None = None
    share: float = 1.0


@dataclass(frozen=True)
class Term:
    gates: dict[int, Gate]  # by feature
    value: "float | list[Term]"


def nesting_ranks(tree: FittedTree) -> list[int]:
    """For each node, how deep its subtree nests if each node's deepest branch continues the enclosing list.

    This is the Strahler number: 0 for a leaf, 1 for a chain of any length, at most log2 of the leaves.
    """
    ranks = [0] * len(tree.nodes)
    for node in reversed(tree.nodes):
        if node.children:
            first, second, *_ = sorted([0, *(ranks[child] for child in node.children)], reverse=True)
            ranks[node.id] = max(first, second + 1)
    return ranks


def blend_formulas(tree: FittedTree) -> list[list[Term]]:
    """For each class, the terms of its probability."""
    sums = _sums(tree, nesting_ranks(tree), 0)
    return [sums[place] for place in range(len(tree.classes))]


def _sums(tree: FittedTree, ranks: list[int], top: int) -> dict[int, list[Term]]:
    sums: dict[int, list[Term]] = defaultdict(list)

    def end_at(node: int, gates: dict[int, Gate]) -> None:
        for place in np.flatnonzero(tree.answers[node]).tolist():
            sums[place].append(Term(gates, tree.nodes[node].answer[place]))

    waiting: list[tuple[int, dict[int, Gate]]] = [(top, {})]
    while waiting:
        at, gates = waiting.pop()
        node = tree.nodes[at]
        if (split := node.split) is None:
            end_at(at, gates)
        elif ranks[at] < min(ranks[top], _MOST_BRACKETS):
            for place, terms in _sums(tree, ranks, at).items():  # shallow, because the rank falls
                sums[place].append(Term(gates, terms))
        else:
            gate = gates.get(split.feature, Gate())
            for branch, child in reversed(list(enumerate(node.children))):
                narrowed = replace(_narrow(gate, split, branch), share=gate.share * tree.nodes[child].share)
                waiting.append((child, gates | {split.feature: narrowed}))
            if isinstance(split, Grouping):
                known = (
                    range(len(tree.features[split.feature].levels or ()))
                    if gate.codes is None
                    else gate.codes
                )
                if branchless := frozenset(known).difference(*split.branches):
                    end_at(at, gates | {split.feature: Gate(codes=branchless, share=0)})
    return sums


def _narrow(gate: Gate, split: Cut | Grouping, branch: int) -> Gate:
    if isinstance(split, Grouping):
        codes = frozenset(split.branches[branch])
        return replace(gate, codes=codes if gate.codes is None else codes & gate.codes)
    cut = split.threshold
    if branch == split.flipped:
        return replace(gate, at_most=cut if gate.at_most is None else min(cut, gate.at_most))
    return replace(gate, above=cut if gate.above is None else max(cut, gate.above))


def class_suffixes(tree: FittedTree) -> list[str]:
    """For naming a column after each class: their names, or their places if an engine could confuse those."""
    names = [str(each).lower() if isinstance(each, bool) else str(each) for each in tree.classes]
    are_usable = all(name.isprintable() and len(name.encode()) <= 40 and "${" not in name for name in names)
    if are_usable and len({name.casefold() for name in names}) == len(names):
        return names
    return [str(place) for place in range(len(names))]
