"""CART's splits and surrogates, found by scoring every candidate from the rows themselves."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from tests.judges.cart_problem import EPSILON
from tests.judges.table import first_of_the_best

NO_BRANCH = -1


@dataclass(frozen=True)
class Rule:
    feature: int
    threshold: float | None = None
    flipped: bool = False  # low values take the second branch
    groups: tuple[list, list] | None = None  # the levels of each branch
    missing: int = NO_BRANCH  # the branch of a missing value, under missing="learn"
    agreement: float = 1.0

    def branches(self, x):
        values = x[:, self.feature]
        if self.groups:
            first, second = (np.isin(values, group) for group in self.groups)
        else:
            first, second = values <= self.threshold, values > self.threshold
        return np.where(first, int(self.flipped), np.where(second, int(not self.flipped), self.missing))


def distinct(values):
    return np.unique(values[~np.isnan(values)]).tolist()


def midpoints(values):
    return [(u + v) / 2 if u <= (u + v) / 2 < v else u for u, v in pairwise(distinct(values))]


def prefixes(levels, keys, tolerance):
    """Sort the levels by key; a run of neighbours with equal keys stays in level order."""
    ranked = sorted(zip(keys, levels, strict=True))
    runs = [[ranked[0][1]]]
    for (previous_key, _), (key, level) in pairwise(ranked):
        if key - previous_key > tolerance:
            runs.append([])
        runs[-1].append(level)
    order = [level for run in runs for level in sorted(run)]
    return [order[:length] for length in range(1, len(order))]


def subsets(problem, rows, values):
    levels = distinct(values)
    if len(levels) < 2:
        return []
    at_level = values == np.array(levels)[:, None]
    if not problem.classes:
        deviation = np.sqrt(node_impurity(problem, rows) / problem.w[rows].sum())
        return prefixes(levels, problem.values(rows, at_level), EPSILON * deviation)
    if len(problem.classes) > 2 and len(levels) <= 12:
        numbers = range(1, 2 ** (len(levels) - 1))
        return [[level for bit, level in enumerate(levels) if number >> bit & 1] for number in numbers]
    scaled = at_level @ problem.class_weights[rows] * problem.split_factors
    shares = scaled / scaled.sum(axis=1, keepdims=True)
    sort_by = [0] if len(problem.classes) == 2 else np.flatnonzero(scaled.sum(axis=0))
    return [prefix for k in sort_by for prefix in prefixes(levels, shares[:, k], EPSILON)]


def candidates(problem, rows, feature):
    values = problem.x[rows, feature]
    levels = distinct(values)
    if problem.columns[feature].levels is None:
        rules = [Rule(feature, threshold) for threshold in midpoints(values)]
        all_present = Rule(feature, np.inf)
    else:
        pairs = [(sorted(one), sorted(set(levels) - set(one))) for one in subsets(problem, rows, values)]
        rules = [Rule(feature, groups=tuple(sorted(pair))) for pair in pairs]
        all_present = Rule(feature, groups=(levels, []))
    if problem.params["missing"] == "learn" and np.isnan(values).any():
        either_side = [replace(rule, missing=side) for rule in rules for side in (0, 1)]
        return [*either_side, replace(all_present, missing=1)]
    return rules


def node_impurity(problem, rows):
    return problem.impurities(rows, np.ones((1, len(rows)), bool))[0]


def scored_candidates(problem, rows, feature):
    """(gain, rule) for each candidate that the size limit and the constraints allow, in order."""
    rules, x = candidates(problem, rows, feature), problem.x[rows]
    branches = np.array([rule.branches(x) for rule in rules], np.int8).reshape(len(rules), len(rows))
    smaller_side = np.minimum((branches == 0).sum(axis=1), (branches == 1).sum(axis=1))
    allowed = np.flatnonzero(smaller_side >= problem.params["minInstancesPerNode"])
    first, second = branches[allowed] == 0, branches[allowed] == 1
    gains = problem.impurities(rows, first | second)
    gains -= problem.impurities(rows, first) + problem.impurities(rows, second)
    rises = problem.values(rows, second) - problem.values(rows, first)
    in_order = problem.direction(feature) * rises >= 0
    return [(gain, rules[i]) for gain, i, ok in zip(gains, allowed, in_order, strict=True) if ok]


def best_split(problem, rows):
    """(gain, rule), or None."""
    features = range(len(problem.columns))
    scored = [pair for feature in features for pair in scored_candidates(problem, rows, feature)]
    gains, tolerance = [gain for gain, _ in scored], EPSILON * node_impurity(problem, rows)
    return scored[first_of_the_best(gains, tolerance)] if max(gains, default=0) > tolerance else None


def heavier(weights, branches, tolerance, if_even):
    excess = weights[branches == 1].sum() - weights[branches == 0].sum()
    return if_even if abs(excess) <= tolerance else int(excess > 0)


def stand_ins(problem, rows, feature, wanted, tolerance):
    """The rules on one feature that could stand in for a split, which sends the rows to `wanted`."""
    values, placed = problem.x[rows, feature], wanted != NO_BRANCH
    both = placed & ~np.isnan(values)
    known, weights, wanted = values[both], problem.w[rows][both], wanted[both]
    if problem.columns[feature].levels is None:
        cuts = [cut for cut in midpoints(values) if 2 <= (known <= cut).sum() <= len(known) - 2]
        return [Rule(feature, cut, flipped) for cut in cuts for flipped in (False, True)]
    groups, if_even = ([], []), heavier(weights, wanted, tolerance, if_even=0)
    for level in distinct(known):
        groups[heavier(weights[known == level], wanted[known == level], tolerance, if_even)].append(level)
    return [Rule(feature, groups=groups)]


def best_surrogates(problem, rows, split):
    x, weights = problem.x[rows], problem.w[rows]
    wanted = split.branches(x)
    sides = [weights[wanted == side].sum() for side in (0, 1)]
    total, majority, tolerance = sum(sides), max(sides), EPSILON * sum(sides)
    rules, agreements = [], []
    for feature in range(len(problem.columns)):
        if feature == split.feature or problem.direction(feature):
            continue
        offers = stand_ins(problem, rows, feature, wanted, tolerance)
        scores = [weights[(rule.branches(x) == wanted) & (wanted != NO_BRANCH)].sum() for rule in offers]
        if offers and scores[best := first_of_the_best(scores, tolerance)] > majority + tolerance:
            rules.append(offers[best])
            agreements.append(scores[best])
    ranked = []
    while rules and len(ranked) < problem.params["maxSurrogates"]:
        best = first_of_the_best(agreements, tolerance)
        ranked.append(
            replace(rules.pop(best), agreement=(agreements.pop(best) - majority) / (total - majority))
        )
    return ranked
