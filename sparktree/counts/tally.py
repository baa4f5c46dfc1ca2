"""Totals of the rows that end at each node."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy import ndarray

from sparktree.compiled import kernel
from sparktree.counts.blocks import Block
from sparktree.counts.visits import slots_of
from sparktree.tree.forest import Forest
from sparktree.tree.routing import Visits
from sparktree.tree.values import read_only, values_at

_UNWEIGHTED = read_only(np.zeros(0))
_CODES = 1 << 32


@kernel
def _add_classes(
    slots: ndarray, visits: Visits, labels: ndarray, weights: ndarray, rows: ndarray, totals: ndarray
) -> None:
    n_classes = totals.shape[1] // 2
    for i in range(len(visits.row)):
        if slots[visits.node[i]] < 0:
            continue
        slot, row = np.uint32(slots[visits.node[i]]), np.uint32(visits.row[i])
        rows[slot] += 1
        totals[slot, np.uint32(labels[row])] += visits.fraction[i] * (weights[row] if len(weights) else 1.0)
        totals[slot, np.uint32(n_classes + labels[row])] += visits.fraction[i]


@kernel
def _find_moments(
    slots: ndarray, visits: Visits, labels: ndarray, weights: ndarray, rows: ndarray, totals: ndarray
) -> None:
    """Two passes, the first about one of the labels, so that equal labels have an error of exactly 0."""
    for i in range(len(visits.row)):
        if slots[visits.node[i]] < 0:
            continue
        slot, row = np.uint32(slots[visits.node[i]]), np.uint32(visits.row[i])
        weight = weights[row] if len(weights) else 1.0
        if not rows[slot]:
            totals[slot, 1] = labels[row]
        rows[slot] += 1
        totals[slot, 0] += weight
        totals[slot, 2] += weight * (labels[row] - totals[slot, 1])
    for at in range(len(rows)):
        if rows[at]:
            totals[at, 1] += totals[at, 2] / totals[at, 0]
            totals[at, 2] = 0
    for i in range(len(visits.row)):
        if slots[visits.node[i]] < 0:
            continue
        slot, row = np.uint32(slots[visits.node[i]]), np.uint32(visits.row[i])
        totals[slot, 2] += (weights[row] if len(weights) else 1.0) * (labels[row] - totals[slot, 1]) ** 2


@dataclass
class Tally:
    """Rows and totals, as in `Forest`, for each of some slots."""

    rows: ndarray
    totals: ndarray

    @classmethod
    def empty(cls, size: int, n_totals: int) -> "Tally":
        return cls(np.zeros(size, np.int64), np.zeros((size, n_totals)))

    @classmethod
    def of(cls, size: int, n_totals: int, block: Block, visits: Visits, slots: ndarray) -> "Tally":
        """A visit counts in slots[its node], unless that is -1."""
        tally = cls.empty(size, n_totals)
        add = _find_moments if tally._is_regression else _add_classes
        weights = block.extras.get("weight", _UNWEIGHTED)
        add(slots.astype(np.int32, copy=False), visits, block.labels, weights, tally.rows, tally.totals)
        return tally

    @property
    def _is_regression(self) -> bool:
        return self.totals.shape[1] == 3

    def merge(self, other: "Tally") -> "Tally":
        totals = self.totals + other.totals
        if self._is_regression:  # Chan, Golub and LeVeque (1979), equation 2.1b
            share = np.divide(
                other.totals[:, 0], totals[:, 0], out=np.zeros(len(totals)), where=other.rows > 0
            )
            gap = other.totals[:, 1] - self.totals[:, 1]
            totals[:, 1] = self.totals[:, 1] + share * gap
            totals[:, 2] += self.totals[:, 0] * share * gap * gap
        return Tally(self.rows + other.rows, totals)

    def take(self, which: ndarray | slice) -> "Tally":
        return Tally(self.rows[which], self.totals[which])


@dataclass
class SparseTally:
    """A tally for each (slot, code) pair that occurs."""

    keys: ndarray  # sorted
    tally: Tally

    @classmethod
    def empty(cls, n_totals: int) -> "SparseTally":
        return cls(np.zeros(0, np.int64), Tally.empty(0, n_totals))

    @classmethod
    def of(cls, n_totals: int, block: Block, visits: Visits, slots: ndarray, codes: ndarray) -> "SparseTally":
        places, keys = pd.factorize(slots.astype(np.int64) * _CODES + codes.astype(np.int64), sort=True)
        pairs = visits._replace(node=places.astype(np.int32))
        return cls(keys, Tally.of(len(keys), n_totals, block, pairs, np.arange(len(keys))))

    @property
    def slots(self) -> ndarray:
        return self.keys // _CODES

    @property
    def codes(self) -> ndarray:
        return self.keys % _CODES

    def of_slot(self, slot: int) -> tuple[ndarray, Tally]:
        own = slice(*np.searchsorted(self.keys, [slot * _CODES, (slot + 1) * _CODES]))
        return self.keys[own] % _CODES, self.tally.take(own)

    def merge(self, other: "SparseTally") -> "SparseTally":
        keys = np.union1d(self.keys, other.keys)
        return SparseTally(keys, self._over(keys).merge(other._over(keys)))

    def _over(self, keys: ndarray) -> Tally:
        tally, at = Tally.empty(len(keys), self.tally.totals.shape[1]), np.searchsorted(keys, self.keys)
        tally.rows[at], tally.totals[at] = self.tally.rows, self.tally.totals
        return tally


@dataclass
class Ends:
    """What ended at each of some nodes."""

    at_nodes: Tally
    strays: SparseTally  # C4.5's raising can bring a known level to a node that has no branch for it

    def merge(self, other: "Ends") -> "Ends":
        return Ends(self.at_nodes.merge(other.at_nodes), self.strays.merge(other.strays))


class EndCounter:
    def __init__(self, forest: Forest, ids: ndarray, finds_strays: bool = False) -> None:
        self.forest, self.slots, self.finds_strays = forest, slots_of(forest, ids), finds_strays
        self.shape = len(ids), forest.totals.shape[1]

    def count(self, pieces: Iterable[tuple[Block, Visits]]) -> Ends:
        ends = None
        for block, visits in pieces:
            more = self._count(block, visits)
            ends = ends.merge(more) if ends else more
        return ends or Ends(Tally.empty(*self.shape), SparseTally.empty(self.shape[1]))

    def _count(self, block: Block, visits: Visits) -> Ends:
        strays = SparseTally.empty(self.shape[1])
        if self.finds_strays:
            stopped = np.flatnonzero(self.forest.nodes["n_children"][visits.node])
            features = self.forest.splits(visits.node[stopped])["feature"]
            codes = values_at(block.values, features, visits.row[stopped])
            if (is_known := ~np.isnan(codes)).any():
                lost = visits.take(stopped[is_known])
                strays = SparseTally.of(self.shape[1], block, lost, self.slots[lost.node], codes[is_known])
                visits = visits.take(np.delete(np.arange(len(visits.row)), stopped[is_known]))
        return Ends(Tally.of(*self.shape, block, visits, self.slots), strays)
