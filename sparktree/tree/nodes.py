"""A fitted tree's nodes as plain objects, for code that reads or prints them."""

from dataclasses import dataclass

import numpy as np

from sparktree.tree.forest import BLEND, STOP, Forest

__all__ = ["BLEND", "STOP", "Cut", "Detail", "Grouping", "Node", "Rival", "Rule", "read_nodes", "read_rule"]


@dataclass(frozen=True, slots=True)
class Cut:
    """Values up to `threshold` take branch 0 and the rest branch 1; the other way round if `flipped`."""

    feature: int
    threshold: float
    flipped: bool = False
    agreement: float = 1.0  # a surrogate's adjusted agreement


@dataclass(frozen=True, slots=True)
class Grouping:
    """The levels `branches[i]`, as places in `Feature.levels`, take branch i. Others have no branch."""

    feature: int
    branches: tuple[tuple[int, ...], ...]
    agreement: float = 1.0


Rule = Cut | Grouping


@dataclass(frozen=True, slots=True)
class Node:
    """A row goes by the first of `split` and `surrogates` that has a branch for it, else by `fallback`.

    `fallback` is a branch, or STOP (the row takes this node's answer), or BLEND. Under BLEND a missing
    value, or a level never seen in training, takes the sum over the children of `share` times their answer;
    a training level with no branch here stops.
    """

    id: int
    parent: int | None
    depth: int
    children: range
    rows: int  # training rows that reach the node; a fraction of a row counts as one
    weight: float
    counts: tuple[float, ...]  # weight of each class
    raw_counts: tuple[float, ...]  # rows of each class, with no weight applied
    answer: tuple[float, ...]  # class probabilities, or the one predicted value
    deviation: float  # regression: standard deviation of the label
    share: float
    split: Rule | None
    surrogates: tuple[Rule, ...]
    fallback: int
    gain: float  # impurity that the split removes, as a share of the root's


@dataclass(frozen=True, slots=True)
class Rival:
    """The best split of a feature that lost. `gain` is on the scale of `Node.gain`."""

    split: Rule
    gain: float


@dataclass(frozen=True, slots=True)
class Detail:
    """Why a node split as it did: a histogram of the split's feature, and the runners-up.

    Bin i holds (edges[i], edges[i + 1]], the first also edges[0]; or the level codes[i], heaviest first,
    where -1 stands for all the rest. Each of `bins`, and `missing`, is class weights, or weight and mean.
    """

    edges: tuple[float, ...]
    codes: tuple[int, ...]
    bins: tuple[tuple[float, ...], ...]
    missing: tuple[float, ...]
    rivals: tuple[Rival, ...]


def read_rule(record: tuple, levels: np.ndarray, n_branches: int = 2) -> Rule:
    feature, flipped, first_level, n_levels, threshold, agreement = record
    if not n_levels:
        return Cut(feature, threshold, bool(flipped), agreement)
    branches: list[list[int]] = [[] for _ in range(n_branches)]
    for code, branch in levels[first_level : first_level + n_levels].tolist():
        branches[branch].append(code)
    return Grouping(feature, tuple(map(tuple, branches)), agreement)


def read_nodes(forest: Forest, answers: np.ndarray, n_classes: int) -> list[Node]:
    parents, records = forest.parents(np.arange(len(forest))).tolist(), forest.rules.tolist()
    fields = [
        "first_child",
        "n_children",
        "first_rule",
        "n_rules",
        "fallback",
        "depth",
        "share",
        "rows",
        "gain",
    ]
    table = zip(forest.nodes[fields].tolist(), forest.totals.tolist(), answers.tolist(), strict=True)
    nodes = []
    for i, (record, totals, answer) in enumerate(table):
        first_child, n_children, first_rule, n_rules, fallback, depth, share, rows, gain = record
        rules = [
            read_rule(each, forest.levels, n_children) for each in records[first_rule : first_rule + n_rules]
        ]
        nodes.append(
            Node(
                id=i,
                parent=parents[i] if i else None,
                depth=depth,
                children=range(first_child, first_child + n_children),
                rows=rows,
                weight=sum(totals[: n_classes or 1]),
                counts=tuple(totals[:n_classes]),
                raw_counts=tuple(totals[n_classes : 2 * n_classes]),
                answer=tuple(answer),
                deviation=0.0 if n_classes else totals[2],
                share=share,
                split=rules[0] if rules else None,
                surrogates=tuple(rules[1:]),
                fallback=fallback,
                gain=gain,
            )
        )
    return nodes
