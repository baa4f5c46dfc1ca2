"""What a branch, or a path of branches, asks of a row, in words."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from decimal import ROUND_DOWN, Context, Decimal
from functools import cached_property
from math import inf, isfinite, nextafter, ulp

import numpy as np

from sparktree.export.wording import exact, is_short, listing, word
from sparktree.tree.fitted import FittedTree
from sparktree.tree.nodes import BLEND, STOP, Cut, Grouping, Node, Rule

_FEW_LEVELS = 12


@dataclass(frozen=True, slots=True)
class Condition:
    """On one feature: `above < value <= up_to`, or the value is one of `codes`."""

    feature: int
    above: float | None = None
    up_to: float = inf
    codes: tuple[int, ...] | None = None
    or_missing: bool = False

    @classmethod
    def of(cls, rule: Rule, branch: int) -> "Condition":
        if isinstance(rule, Grouping):
            return cls(rule.feature, codes=rule.branches[branch])
        if branch == rule.flipped:
            return cls(rule.feature, up_to=rule.threshold)
        return cls(rule.feature, above=rule.threshold)

    @property
    def is_missing(self) -> bool:
        """No value passes: the second branch of a split between present and missing."""
        return self.above == inf or self.codes == ()

    def within(self, outer: "Condition") -> "Condition":
        """Both this and a condition from higher up."""
        floors = [bound for bound in (self.above, outer.above) if bound is not None]
        codes = self.codes and tuple(sorted(set(self.codes).intersection(outer.codes or ())))
        above, up_to = max(floors, default=None), min(self.up_to, outer.up_to)
        return Condition(self.feature, above, up_to, codes, self.or_missing and outer.or_missing)


Path = Mapping[int, Condition]  # by feature, in the order first met


def extended(path: Path, step: Condition) -> Path:
    return {**path, step.feature: step.within(path[step.feature]) if step.feature in path else step}


def _first_digits(number: float, digits: int) -> Decimal:
    return Context(digits, ROUND_DOWN).create_decimal(str(number))


class Phrases:
    """Exact, unless `brief`: then long cuts and long lists end in an ellipsis."""

    def __init__(self, tree: FittedTree, brief: bool = False) -> None:
        self.tree, self.brief = tree, brief
        self.names = [word(feature.name) for feature in tree.features]
        self._beginnings: dict[tuple[int, int], Counter] = {}
        self.has_surrogates = bool((tree.forest.nodes["n_rules"] > 1).any())

    def step(self, node: Node) -> Condition:
        """What sends a row from the parent to this node."""
        parent = self.tree.nodes[node.parent or 0]
        assert parent.split
        branch = node.id - parent.children.start
        # With surrogates about, a missing value has no one branch of its own.
        takes_missing = not self.has_surrogates and parent.fallback == branch
        return replace(Condition.of(parent.split, branch), or_missing=takes_missing)

    def paths(self) -> Iterator[tuple[Node, Path]]:
        """Every node from left to right, parents first, with the merged conditions that lead to it."""
        waiting: list[tuple[Node, Path]] = [(self.tree.nodes[0], {})]
        while waiting:
            node, path = waiting.pop()
            yield node, path
            children = (self.tree.nodes[i] for i in reversed(node.children))
            waiting += [(child, extended(path, self.step(child))) for child in children]

    def of_path(self, path: Path) -> str:
        parts = []
        for condition in path.values():
            text = self.of(condition)
            parts.append(f"({text})" if len(path) > 1 and text.endswith(" or missing") else text)
        return " and ".join(parts) or "all rows"

    def of_branch(self, node: Node) -> str:
        return "all rows" if node.parent is None else self.of(self.step(node))

    def of(self, condition: Condition) -> str:
        name, test = self.names[condition.feature], self.test(condition)
        if condition.above is not None and condition.above < condition.up_to < inf:
            low, is_strict = self.bound(condition.feature, condition.above)
            return f"{low} {'<=' if is_strict else '<'} {name} {test}"
        return f"{name} {test}"

    def test(self, condition: Condition) -> str:
        """What follows the feature's name. Of two bounds, the upper."""
        levels = self.tree.features[condition.feature].levels
        if condition.is_missing:
            return "is missing"
        if condition.codes and levels:
            if len(condition.codes) == len(levels) and not condition.or_missing:
                return "is present"
            listed = self.levels(condition.feature, condition.codes)
            text = f"= {listed}" if len(condition.codes) == 1 else f"in {{{listed}}}"
        elif condition.up_to < inf:
            high, is_strict = self.bound(condition.feature, condition.up_to)
            text = f"{'<' if is_strict else '<='} {high}"
        elif condition.above is not None:
            low, is_strict = self.bound(condition.feature, condition.above)
            text = f"{'>=' if is_strict else '>'} {low}"
        else:
            return "is present"
        return f"{text} or missing" if condition.or_missing else text

    def levels(self, feature: int, codes: tuple[int, ...]) -> str:
        levels = self.tree.features[feature].levels or ()
        shown = codes[: _FEW_LEVELS - 2] if self.brief and len(codes) > _FEW_LEVELS else codes
        return listing([word(levels[code]) for code in shown], len(codes))

    def bound(self, feature: int, threshold: float) -> tuple[str, bool]:
        """A cut as text, and whether the value so written goes with the high values."""
        value = self.tree.features[feature].value_at(threshold)
        if not isinstance(value, float):
            return str(value), False
        if not isfinite(value) or is_short(value):
            return exact(value), False
        if value != -ulp(0) and is_short(successor := nextafter(value, inf)):
            return exact(successor), True  # x <= 15.649999999999999 is the same test as x < 15.65
        return self._shortened(feature, value) if self.brief else exact(value), False

    def _shortened(self, feature: int, cut: float) -> str:
        """With as few digits as keep it apart from the feature's other cuts and the ends of its range."""
        below, marks = nextafter(cut, -inf), self._marks[feature]
        if self.tree.algorithm == "cart" and is_short(below) and not marks & {below, nextafter(cut, inf)}:
            return exact(below)  # a midpoint's own rounding error, as in 0.15000000000000002
        if 1e-30 < abs(cut) < 1e6 and np.float32(as_typed := float(f"{cut:.6g}")).item() == cut:
            return exact(as_typed)  # a float32 column's 5.1 is 5.099999904632568
        is_plain = 1e-5 <= abs(cut) < 1e16
        for digits in range(max(5, len(f"{abs(cut):.0f}") + 1 if is_plain else 0), 16):
            if (feature, digits) not in self._beginnings:
                self._beginnings[feature, digits] = Counter(_first_digits(mark, digits) for mark in marks)
            first = _first_digits(cut, digits)
            if float(first) != cut and self._beginnings[feature, digits][first] <= 1:
                return f"{first:f}…" if is_plain else f"{first:e}".replace("e", "…e")
        return exact(cut)

    def of_missing(self, node: Node) -> list[str]:
        """What becomes of a row that the node's split cannot place: the first of these that applies."""
        endings = {STOP: "stops here", BLEND: "blends all branches"}
        last = endings.get(node.fallback) or f"goes to node {node.children[node.fallback]}"
        stand_ins = []
        for rule in node.surrogates:
            ways = (f"{self.test(Condition.of(rule, i))} to node {to}" for i, to in enumerate(node.children))
            stand_ins.append(f"goes by {self.names[rule.feature]} ({'; '.join(ways)})")
        return [*stand_ins, last]

    @cached_property
    def _marks(self) -> list[set[float]]:
        """For each feature, the cuts and the ends of its range."""
        marks = [{end for end in (each.low, each.high) if end is not None} for each in self.tree.features]
        for node in self.tree.nodes:
            if isinstance(node.split, Cut):
                marks[node.split.feature].add(node.split.threshold)
        return marks


def n_empty_branches(tree: FittedTree, node: Node) -> int:
    """C4.5 has a branch for every level, but those that no training row took are not stored."""
    if tree.algorithm != "c45" or not isinstance(node.split, Grouping):
        return 0
    return len(tree.features[node.split.feature].levels or ()) - len(node.children)


def empty_branches(tree: FittedTree, node: Node) -> tuple[int, ...]:
    """Their levels."""
    if not n_empty_branches(tree, node):
        return ()
    assert isinstance(node.split, Grouping)
    taken = {code for codes in node.split.branches for code in codes}
    n_levels = len(tree.features[node.split.feature].levels or ())
    return tuple(code for code in range(n_levels) if code not in taken)
