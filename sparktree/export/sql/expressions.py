"""A tree as SQL expressions over a stage that holds the features' values."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

from sparktree.errors import LimitError
from sparktree.export.formula import Gate, Term, nesting_ranks
from sparktree.export.sql.dialects import Dialect, indented, joined
from sparktree.tree.fitted import WEIGHT_TIE, FittedTree
from sparktree.tree.nodes import Cut, Node, Rule
from sparktree.tree.schema import Feature

VALUES = "tree_input"  # the stage's alias


def _are_exact_doubles(feature: Feature) -> bool:
    return feature.kind == "number" and all(
        not isinstance(level, int) or abs(level) < 2**53 for level in feature.levels or ()
    )


class Expressions:
    def __init__(self, tree: FittedTree, dialect: Dialect) -> None:
        self._tree, self._dialect, self._ranks = tree, dialect, nesting_ranks(tree)
        names = {i: tree.features[i].name for i in tree.used_features}
        twins = Counter(name.casefold() for name in names.values())
        self._names = {
            i: name if re.fullmatch(r"\w{1,15}|[ -~]{1,60}", name) and _is_plain(name, twins) else f"#{i}"
            for i, name in names.items()
        }
        self._values = {i: f"{VALUES}.{dialect.identifier(name)}" for i, name in self._names.items()}

    def value_columns(self) -> dict[str, str]:
        """Each feature, with null for whatever counts as missing."""
        return {name: self._read(i) for i, name in self._names.items()}

    def _read(self, i: int) -> str:
        feature, dialect = self._tree.features[i], self._dialect
        value = dialect.path(["t", feature.column])
        if feature.slot is not None:
            value = dialect.slot.format(x=value, from_0=feature.slot, from_1=feature.slot + 1)
        if feature.levels is None:
            number = dialect.ordered_values[feature.kind].format(x=value)
            return number if feature.kind == "number" else f"CAST({number} AS {dialect.double})"
        if feature.kind == "string":
            value = dialect.text_value.format(x=value)
        elif _are_exact_doubles(feature):
            value = dialect.ordered_values["number"].format(x=value) + " + 0"  # makes -0.0 plain 0.0
        if self._tree.algorithm == "cart":
            return value
        return f"CASE WHEN {self._among(i, range(len(feature.levels)), value)} THEN {value} END"

    def _among(self, i: int, codes: Iterable[int], value: str | None = None) -> str:
        levels, value = self._tree.features[i].levels or (), value or self._values[i]
        listed = [self._dialect.constant(levels[code]) for code in sorted(codes)]
        if len(listed) < 2:
            return (
                f"{value} = {listed[0]}" if listed else f"{value} <> {value}"
            )  # still null if it is missing
        return f"{value} IN ({', '.join(listed)})"

    def _compare(self, i: int, operator: str, threshold: float) -> str:
        feature, text = (
            self._tree.features[i],
            f"{self._values[i]} {operator} {self._dialect.number(threshold)}",
        )
        with suppress(OverflowError):  # past the year 9999
            text += "" if feature.kind == "number" else f" /* {feature.value_at(threshold)} */"
        return text

    def _test(self, rule: Rule, branch: int, is_last: bool = False) -> str:
        """Whether the rule sends a row down this branch. If it cannot say: null, or false if `is_last`."""
        if isinstance(rule, Cut):
            return self._compare(rule.feature, "<=" if branch == rule.flipped else ">", rule.threshold)
        among = self._among(rule.feature, rule.branches[branch])
        if is_last:
            return among
        others = [code for i, codes in enumerate(rule.branches) if i != branch for code in codes]
        return f"CASE WHEN {among} THEN TRUE WHEN {self._among(rule.feature, others)} THEN FALSE END"

    def _takes(self, node: Node, rules: Sequence[Rule], branch: int) -> str:
        is_default = node.fallback == branch
        tests = [self._test(rule, branch, rule is rules[-1] and not is_default) for rule in rules]
        return joined(tests + ["TRUE"] * is_default, ", ", "COALESCE")

    def route(self, results: Sequence[str]) -> str:
        """The result, by node, of where the row stops or is first divided."""
        if self._ranks[0] > self._dialect.most_nesting:
            raise LimitError(
                f"This tree needs CASE nested {self._ranks[0]} deep, and {self._dialect.name} reads "
                f"{self._dialect.most_nesting}. Prune the tree, or use another dialect."
            )
        settled: list[str | None] = list(results)  # the one result of a subtree, if it has no other
        for node in reversed(self._tree.nodes):
            if node.children:
                below = {settled[child] for child in node.children}
                below |= {results[node.id]} if node.fallback < 0 else set()
                settled[node.id] = below.pop() if len(below) == 1 else None
        return self._case(self._tree.nodes[0], results, settled)

    def _case(self, node: Node, results: Sequence[str], settled: Sequence[str | None]) -> str:
        """Each node's deepest branch continues the list of WHENs, so nesting grows only with the rank."""
        nodes, whens = self._tree.nodes, []
        while (otherwise := settled[node.id]) is None and node.split:
            rules, branches = [node.split, *node.surrogates], range(len(node.children))
            last = max(branches, key=lambda i: (self._ranks[node.children[i]], i == node.fallback))
            for branch, child in enumerate(node.children):
                if branch != last:
                    result = self._case(nodes[child], results, settled)
                    whens.append(f"\nWHEN {self._takes(node, rules, branch)} THEN {result}")
            if node.fallback < 0:
                whens.append(f"\nWHEN ({self._takes(node, rules, last)}) IS NOT TRUE THEN {results[node.id]}")
            node = nodes[node.children[last]]
        return (
            "CASE" + indented("".join(whens) + f"\nELSE {otherwise}") + "\nEND" if whens else str(otherwise)
        )

    def total(self, terms: Sequence[Term]) -> str:
        return joined([self._term(term) for term in terms] or [self._dialect.number(0.0)], "\n+ ")

    def _term(self, term: Term) -> str:
        number = self._dialect.number
        value = self.total(term.value) if isinstance(term.value, list) else number(term.value)
        if not term.gates:
            return value
        shut = [test for i, gate in term.gates.items() for test in self._shuts(i, gate)]
        parts = [
            f"CASE WHEN {self._values[i]} IS NULL THEN {number(float(gate.share))} ELSE 1 END"
            for i, gate in term.gates.items()
        ]
        return f"CASE WHEN {joined(shut, ' OR ')} THEN 0 ELSE {joined(parts, ' * ')} * {indented(value)} END"

    def _shuts(self, i: int, gate: Gate) -> list[str]:
        if gate.codes is not None:
            return [f"NOT {self._among(i, gate.codes)}"]
        bounds = {"<=": gate.above, ">": gate.at_most}
        return [self._compare(i, operator, bound) for operator, bound in bounds.items() if bound is not None]

    def decide(self, probabilities: Sequence[str], labels: Sequence[str]) -> str:
        """`FittedTree.decide` for C4.5."""
        number, thresholds = self._dialect.number, self._tree.thresholds
        scores, tolerance = list(probabilities), f" - {number(WEIGHT_TIE)}" * (thresholds is None)
        for place, threshold in enumerate(thresholds or ()):
            certain = f"CASE WHEN {scores[place]} > 0 THEN {number(float('inf'))} ELSE 0 END"
            scores[place] = f"{scores[place]} / {number(threshold)}" if threshold else certain
        best = joined(scores, ", ", self._dialect.greatest) + tolerance
        whens = [
            f"\n  WHEN {score} >= {best} THEN {label}" for score, label in zip(scores, labels, strict=True)
        ]
        return f"CASE{''.join(whens)}\nEND"


def _is_plain(name: str, twins: Counter[str]) -> bool:
    return twins[name.casefold()] == 1 and not re.search(r'["`$#]', name)
