"""Histograms of chosen features at chosen nodes, on edges that owe nothing to the sampled bins."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from sparktree.counts.blocks import Block
from sparktree.counts.tally import SparseTally
from sparktree.counts.visits import Route, marked, slots_of
from sparktree.tree.forest import Forest
from sparktree.tree.routing import ARRIVE, Visits
from sparktree.tree.values import values_at


@dataclass
class Greatest:
    values: ndarray

    def merge(self, other: "Greatest") -> "Greatest":
        return Greatest(np.maximum(self.values, other.values))


class Histograms:
    """Jobs for a pass. features[i, :] are those of nodes[i], and a place in that table is a slot."""

    def __init__(self, forest: Forest, nodes: ndarray, features: ndarray, is_nominal: ndarray) -> None:
        self.route, self.slots = Route(forest, marked(forest, (nodes, ARRIVE))), slots_of(forest, nodes)
        self.features, self.is_nominal, self.n_totals = features, is_nominal, forest.totals.shape[1]

    def ranges(self, blocks: Iterable[Block]) -> Greatest:
        """[:, slot]: the lowest finite value, negated, and the highest."""
        found = np.full((2, self.features.size), -np.inf)
        for _, _, slots, values in self._values(blocks):
            is_finite = np.isfinite(values)
            np.maximum.at(found[0], slots[is_finite], -values[is_finite])
            np.maximum.at(found[1], slots[is_finite], values[is_finite])
        return Greatest(found)

    def count(self, cuts: ndarray, blocks: Iterable[Block]) -> SparseTally:
        """The code is 0 if missing, else 1 + the level, or 1 + the number of cuts[slot] below the value."""
        total = SparseTally.empty(self.n_totals)
        for block, visits, slots, values in self._values(blocks):
            bins = sum(values > cut[slots] for cut in cuts.T)
            codes = np.where(self.is_nominal[self.features.ravel()[slots]], values, bins) + 1
            codes[np.isnan(values)] = 0
            total = total.merge(SparseTally.of(self.n_totals, block, visits, slots, codes))
        return total

    def _values(self, blocks: Iterable[Block]) -> Iterator[tuple[Block, Visits, ndarray, ndarray]]:
        width = self.features.shape[1]
        for block in blocks:
            for visits in self.route.visits(block):
                for column in range(width):
                    slots = self.slots[visits.node] * width + column
                    yield (
                        block,
                        visits,
                        slots,
                        values_at(block.values, self.features.ravel()[slots], visits.row),
                    )
