"""CART by brute force: grow everything, then prune and validate by the definitions, with no shortcut."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from tests.judges import table
from tests.judges.cart_problem import EPSILON, Classification, Regression
from tests.judges.cart_splits import NO_BRANCH, best_split, best_surrogates, heavier


@dataclass(frozen=True)
class Node:
    rows: np.ndarray
    answer: np.ndarray
    risk: float  # as a leaf
    rules: tuple = ()  # the split, then its surrogates
    fallback: int = NO_BRANCH
    gain: float = 0.0
    stopped_risk: float = 0.0  # of the rows that reach neither child
    children: tuple = ()

    def as_leaf(self):
        return Node(self.rows, self.answer, self.risk)

    def inner_nodes(self):
        return (
            [self, *(node for child in self.children for node in child.inner_nodes())] if self.rules else []
        )

    def branch_risk(self):
        return self.stopped_risk + sum(c.branch_risk() for c in self.children) if self.rules else self.risk

    def strength(self):
        return (self.risk - self.branch_risk()) / len(self.inner_nodes())

    def branches(self, x):
        branches = np.full(len(x), NO_BRANCH)
        for rule in self.rules:
            branches = np.where(branches == NO_BRANCH, rule.branches(x), branches)
        return np.where(branches == NO_BRANCH, self.fallback, branches)

    def ends(self, x, rows):
        """(node, the rows that end there)"""
        branches = self.branches(x[rows])
        yield self, rows[branches == NO_BRANCH]
        for side, child in enumerate(self.children):
            yield from child.ends(x, rows[branches == side])


def grow(problem, rows, depth=0, bounds=(-np.inf, np.inf)):
    params, answer = problem.params, problem.answer(rows, *bounds)
    costs = problem.w[rows] * problem.costs(rows, answer)
    node = Node(rows, answer, costs.sum())
    if len(rows) < params["minInstancesPerSplit"] or depth >= params["maxDepth"]:
        return node
    if len(set(problem.y[rows])) == 1 or not (found := best_split(problem, rows)):
        return node
    gain, split = found
    weights, by_split = problem.w[rows], split.branches(problem.x[rows])
    tolerance = EPSILON * weights[by_split != NO_BRANCH].sum()
    if params["missing"] == "learn":
        saw_missing = split.missing != NO_BRANCH
        fallback = split.missing if saw_missing else heavier(weights, by_split, tolerance, if_even=0)
        node = replace(node, rules=(split,), fallback=fallback)
    elif params["maxSurrogates"]:
        rules = (split, *best_surrogates(problem, rows, split))
        node = replace(node, rules=rules, fallback=heavier(weights, by_split, tolerance, if_even=NO_BRANCH))
    else:
        node = replace(node, rules=(split,))
    branches = node.branches(problem.x[rows])
    parts, child_bounds = [rows[branches == side] for side in (0, 1)], [bounds, bounds]
    if direction := problem.direction(split.feature):
        middle = np.mean([problem.answer(part, *bounds)[-1] for part in parts])
        child_bounds = [(bounds[0], middle), (middle, bounds[1])][::direction]
    children = tuple(grow(problem, parts[side], depth + 1, child_bounds[side]) for side in (0, 1))
    return replace(node, gain=gain, stopped_risk=costs[branches == NO_BRANCH].sum(), children=children)


def prune(node, cp, root_risk):
    if not node.rules:
        return node
    node = replace(node, children=tuple(prune(child, cp, root_risk) for child in node.children))
    return node.as_leaf() if cp == np.inf or node.strength() <= (cp + EPSILON) * root_risk else node


def nested_subtrees(root, cp):
    """(cp, subtree) for each row of the cp table, the bare root first."""
    rows = [(cp, root)]
    while root.rules:
        cp = min(node.strength() for node in root.inner_nodes()) / root.risk
        root = prune(root, cp, root.risk)
        rows.insert(0, (cp, root))
    return rows


def held_out_sets(problem):
    params, frame = problem.params, problem.frame
    if "validationIndicatorCol" in params:
        return [frame[params["validationIndicatorCol"]].to_numpy(bool)]
    folds = frame[params["foldCol"]] if "foldCol" in params else ()
    return [(folds == fold).to_numpy() for fold in set(folds)]


def held_out_errors(problem, root, cps):
    """[row of the cp table, row of the data]"""
    probes = [np.inf, *(np.sqrt(above * own) for above, own in pairwise(cps))]
    errors = np.zeros((len(cps), len(problem.w)))
    for is_held in held_out_sets(problem):
        grown = grow(problem, np.flatnonzero(~is_held))
        root_risk = root.risk * problem.w[~is_held].sum() / problem.w.sum()
        for out, probe in zip(errors, probes, strict=True):
            for node, rows in prune(grown, probe, root_risk).ends(problem.x, np.flatnonzero(is_held)):
                out[rows] = problem.errors(rows, node.answer)
    return errors


def validate(problem, root, cps):
    """xerror, xstd, and the first row that is no worse than the best by more than their paired spread."""
    held = np.flatnonzero(np.any(held_out_sets(problem), axis=0))
    errors, weights = held_out_errors(problem, root, cps)[:, held], problem.w[held]
    scale = weights @ problem.errors(held, root.answer) or 1

    def spread(values):
        means = np.average(values, axis=1, weights=weights, keepdims=True)
        return np.sqrt((values - means) ** 2 @ weights) / scale

    xerror = errors @ weights / scale
    best = table.first_of_the_best(-xerror, EPSILON)
    margins = spread(errors - errors[best]) * np.sqrt(problem.w.mean())  # free of the weights' scale
    is_close = xerror - xerror[best] <= margins + EPSILON
    return xerror, spread(errors), int(is_close.argmax())


class BruteForceCart:
    """Takes the estimators' parameters. cp="auto" needs a `foldCol` or a `validationIndicatorCol`."""

    def __init__(self, frame, params, is_regression=False):
        self.problem = problem = (Regression if is_regression else Classification)(frame, params)
        self.classes, params = list(problem.classes), problem.params
        self.root = self.grown = grow(problem, np.arange(len(problem.w)))
        self.cp = self.cp_table = None
        if params["pruning"] == "none":
            return
        cp = np.clip(1 / len(problem.w), 1e-7, 1e-5) if params["cp"] == "auto" else params["cp"]
        cps, subtrees = zip(*nested_subtrees(prune(self.grown, cp, self.grown.risk), cp), strict=True)
        sizes = np.array([len(tree.inner_nodes()) for tree in subtrees])
        rel_errors = [tree.branch_risk() / (self.grown.risk or 1) for tree in subtrees]
        self.cp_table = pd.DataFrame({"cp": cps, "nsplit": sizes, "rel_error": rel_errors})
        if held_out_sets(problem):
            self.cp_table["xerror"], self.cp_table["xstd"], validated = validate(problem, self.grown, cps)
        chosen = validated if params["cp"] == "auto" else len(cps) - 1
        chosen = min(chosen, np.flatnonzero(sizes < params.get("maxLeaves", np.inf))[-1])
        self.cp, self.root = cps[chosen], subtrees[chosen]

    @property
    def importance(self):
        credit = np.zeros(len(self.problem.columns))
        for node in self.root.inner_nodes():
            for rule in node.rules:
                credit[rule.feature] += node.gain * rule.agreement
        names = [column.name for column in self.problem.columns]
        return dict(zip(names, credit / (credit.sum() or 1), strict=True))

    def predict_proba(self, frame):
        x, answers = (
            table.read_features(frame, self.problem.columns),
            np.zeros((len(frame), len(self.root.answer))),
        )
        for node, rows in self.root.ends(x, np.arange(len(frame))):
            answers[rows] = node.answer
        return answers

    def predict(self, frame):
        return [self.problem.predict(answer) for answer in self.predict_proba(frame)]

    def to_dict(self, node=None):
        node, problem = node or self.root, self.problem
        record = {"rows": len(node.rows), "weight": problem.w[node.rows].sum(), "answer": list(node.answer)}
        if problem.classes:
            record["counts"] = list(problem.class_weights[node.rows].sum(axis=0))
            record["raw_counts"] = list(problem.is_class[node.rows].sum(axis=0))
        else:
            record["mean"] = node.answer[0]
        if node.rules:
            record |= self.describe(node.rules[0])
            record["surrogates"] = [
                self.describe(rule) | {"flipped": rule.flipped} for rule in node.rules[1:]
            ]
            record["agreements"] = [rule.agreement for rule in node.rules[1:]]
            record["fallback"] = None if node.fallback == NO_BRANCH else node.fallback
            record["children"] = [self.to_dict(child) for child in node.children]
        return record

    def describe(self, rule):
        column = self.problem.columns[rule.feature]
        if not rule.groups:
            return {"feature": column.name, "threshold": rule.threshold}
        branches = [[column.levels[int(rank)] for rank in group] for group in rule.groups]
        return {"feature": column.name, "branches": branches}
