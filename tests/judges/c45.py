"""C4.5 by brute force, in its scale-free reading: grow, collapse, prune."""

from dataclasses import dataclass, replace
from itertools import pairwise
from math import log2, sqrt
from statistics import NormalDist

import numpy as np

from tests.judges import table

EPSILON = 1e-6  # on weights
SCORE_EPSILON = 1e-10  # on gains and ratios
DEFAULTS = {
    "minInstancesPerNode": 2,
    "confidenceFactor": 0.25,
    "criterion": "gain_ratio",
    "pruning": "error",
    "subtreeRaising": True,
    "maxDepth": np.inf,
}


@dataclass(frozen=True)
class Offer:
    feature: int
    threshold: float | None  # None for one branch per level
    gain: float
    ratio: float


@dataclass(frozen=True)
class Node:
    rows: np.ndarray
    weights: np.ndarray
    counts: np.ndarray
    test: Offer | None = None
    children: tuple = ()

    @property
    def weight(self):
        return self.counts.sum()

    @property
    def errors(self):
        return self.weight - self.counts.max()

    def as_leaf(self):
        return Node(self.rows, self.weights, self.counts)

    def leaves(self):
        return [leaf for child in self.children for leaf in child.leaves()] if self.test else [self]


def information(weights):
    def f(x):
        return x * log2(x) if x >= EPSILON else 0.0

    return f(sum(weights)) - sum(map(f, weights))


def gain_of(counts, weight):
    """`counts` is [branch, class] over the known values, and `weight` the whole node's."""
    drop = information(counts.sum(axis=0).tolist()) - sum(map(information, counts.tolist()))
    return 0.0 if abs(drop * counts.sum() / weight) < EPSILON else drop / weight


def ratio_of(gain, counts, weight):
    spread = information([*counts.sum(axis=1), weight - counts.sum()])
    return 0.0 if abs(spread) < EPSILON else gain / (spread / weight)


def pick(scores):
    return table.first_of_the_best(scores, SCORE_EPSILON) if max(scores, default=0) > SCORE_EPSILON else None


def estimated_errors(n, e, confidence):
    if n < EPSILON:
        return 0.0
    if e < 1:
        return (1 - e) * n * (1 - confidence ** (1 / n)) + e * estimated_errors(n, 1, confidence)
    z, h = NormalDist().inv_cdf(1 - confidence), e + 0.5
    if h >= n:
        return max(n, e)
    return n * (h + z * z / 2 + z * sqrt(h * (1 - h / n) + z * z / 4)) / (n + z * z)


def collapse(node):
    if not node.test or sum(leaf.errors for leaf in node.leaves()) >= node.errors - 0.001:
        return node.as_leaf()
    return replace(node, children=tuple(map(collapse, node.children)))


class BruteForceC45:
    """Takes the estimator's parameters."""

    def __init__(self, frame, params):
        self.params = DEFAULTS | params
        frame = frame[frame[params["labelCol"]].notna()]
        label = table.nominal_column(frame, params["labelCol"])
        self.classes, self.y = label.levels, label.read(frame).astype(int)
        self.columns = table.feature_columns(frame, params)
        self.x = table.read_features(frame, self.columns)
        many = [c.levels is not None and 0.3 * len(frame) - len(c.levels) < EPSILON for c in self.columns]
        self.is_many_valued = [False] * len(many) if all(many) else many
        self.n_raises = 0
        self.root = collapse(self.grow(self.leaf(np.arange(len(frame)), table.row_weights(frame, params))))
        if self.params["pruning"] == "error":
            self.root = self.prune(self.root)

    def leaf(self, rows, weights):
        return Node(rows, weights, np.bincount(self.y[rows], weights, len(self.classes)))

    def tabulate(self, node, *branches):
        return np.array([self.leaf(node.rows[taken], node.weights[taken]).counts for taken in branches])

    def nominal_offer(self, node, feature):
        values = self.x[node.rows, feature]
        counts = self.tabulate(node, *(values == rank for rank in range(len(self.columns[feature].levels))))
        if sum(self.params["minInstancesPerNode"] - branch.sum() < EPSILON for branch in counts) < 2:
            return None
        gain = gain_of(counts, node.weight)
        return Offer(feature, None, gain, ratio_of(gain, counts, node.weight))

    def cuts(self, node, feature):
        """(a, b, counts) for each allowed cut, between the neighbouring values a and b."""
        values, least = self.x[node.rows, feature], self.params["minInstancesPerNode"]
        is_known = ~np.isnan(values)
        side = 0.1 * node.weights[is_known].sum() / len(self.classes)
        side = least if side - least < EPSILON else min(side, 25)
        if 2 * side - is_known.sum() > EPSILON:
            return []
        gaps = pairwise(np.unique(values[is_known]).tolist())
        cuts = [(a, b, self.tabulate(node, values <= a, values >= b)) for a, b in gaps]
        return [(a, b, counts) for a, b, counts in cuts if side - counts.sum(axis=1).min() < EPSILON]

    def threshold(self, feature, a, b):
        limit = (a + b) / 2 + 1e-6 * (b - a)
        column = self.x[:, feature]
        return column[column <= (limit if a <= limit < b else a)].max()

    def numeric_offer(self, node, feature):
        cuts = self.cuts(node, feature)
        gains = [gain_of(counts, node.weight) for _, _, counts in cuts]
        if (best := pick(gains)) is None:
            return None
        (a, b, counts), gain = cuts[best], gains[best]
        if self.params["criterion"] == "gain_ratio":
            gain -= log2(len(cuts)) / node.weight
        if gain < SCORE_EPSILON:
            return None
        return Offer(feature, self.threshold(feature, a, b), gain, ratio_of(gain, counts, node.weight))

    def offers(self, node):
        makers = [self.numeric_offer if c.levels is None else self.nominal_offer for c in self.columns]
        return [offer for feature, make in enumerate(makers) if (offer := make(node, feature))]

    def best_test(self, node):
        offers = self.offers(node)
        if self.params["criterion"] == "information_gain":
            best = pick([offer.gain for offer in offers])
        elif averaged := [offer.gain for offer in offers if not self.is_many_valued[offer.feature]]:
            offers = [offer for offer in offers if offer.gain >= np.mean(averaged) - 0.001]
            best = pick([offer.ratio for offer in offers])
        else:
            best = None
        return None if best is None else offers[best]

    def sides(self, test, values):
        """For each branch, which of the values are known to take it."""
        if test.threshold is None:
            return [values == rank for rank in range(len(self.columns[test.feature].levels))]
        return [values <= test.threshold, values > test.threshold]

    def divide(self, node, test):
        values = self.x[node.rows, test.feature]
        is_unknown, sides = np.isnan(values), self.sides(test, values)
        known = node.weights[~is_unknown].sum()
        for side in sides:
            share = node.weights[side].sum() / known if known >= EPSILON else 1 / len(sides)
            taken = side | (is_unknown & (share > EPSILON))
            yield self.leaf(node.rows[taken], (node.weights * np.where(is_unknown, share, 1))[taken])

    def grow(self, node, depth=0):
        too_light = 2 * self.params["minInstancesPerNode"] - node.weight > EPSILON
        if too_light or node.errors < EPSILON or depth >= self.params["maxDepth"]:
            return node
        if not (test := self.best_test(node)):
            return node
        children = tuple(self.grow(child, depth + 1) for child in self.divide(node, test))
        return replace(node, test=test, children=children)

    def refill(self, subtree, arriving):
        if not subtree.test:
            return arriving
        children = tuple(map(self.refill, subtree.children, self.divide(arriving, subtree.test)))
        return replace(arriving, test=subtree.test, children=children)

    def estimate(self, node):
        confidence = self.params["confidenceFactor"]
        return sum(estimated_errors(leaf.weight, leaf.errors, confidence) for leaf in node.leaves())

    def prune(self, node):
        if not node.test:
            return node
        node = replace(node, children=tuple(map(self.prune, node.children)))
        last_first = node.children[::-1]
        largest = last_first[table.first_of_the_best([child.weight for child in last_first], EPSILON)]
        refilled = self.refill(largest, node.as_leaf())
        as_tree, as_leaf = self.estimate(node), self.estimate(node.as_leaf())
        as_raised = self.estimate(refilled) if self.params["subtreeRaising"] else np.inf
        if as_leaf - (min(as_tree, as_raised) + 0.1) < EPSILON:
            return node.as_leaf()
        if as_raised - (as_tree + 0.1) < EPSILON:
            self.n_raises += 1
            return self.prune(refilled)
        return node

    def answer(self, node, row):
        if node.test and np.isnan(row[node.test.feature]):
            filled = [child for child in node.children if child.weight >= EPSILON]
            return sum(self.answer(child, row) * child.weight / node.weight for child in filled)
        if node.test:
            child = node.children[self.sides(node.test, row[node.test.feature]).index(True)]
            if child.weight >= EPSILON:
                return self.answer(child, row)
        return node.counts / node.weight

    def predict_proba(self, frame):
        return np.array([self.answer(self.root, row) for row in table.read_features(frame, self.columns)])

    def predict(self, frame):
        return [self.classes[table.first_of_the_best(row, EPSILON)] for row in self.predict_proba(frame)]

    def to_dict(self, node=None):
        node = node or self.root
        record = {"weight": node.weight, "counts": list(node.counts)}
        if node.test:
            column = self.columns[node.test.feature]
            record |= {"feature": column.name, "children": [self.to_dict(child) for child in node.children]}
            if column.levels is None:
                record["threshold"] = node.test.threshold
            else:
                record["branches"] = [[level] for level in column.levels]
        return record
