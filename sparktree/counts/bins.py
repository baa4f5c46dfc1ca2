"""What a partition does in a counting pass: sum its rows into bins, or hand over the few that are wanted.

A table row is a bin's lowest value, its highest value, then a cell. Any rule that keeps values in order may
assign the bins: it decides only how much is left to look at.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from sparktree.compiled import inlined, kernel
from sparktree.counts.blocks import Block
from sparktree.counts.question import Question, Target, add_visit, amount_and_size
from sparktree.counts.visits import Route
from sparktree.tree.routing import Values, value_of

LOWEST, HIGHEST, CELL = range(3)
FETCHED = np.dtype([("value", "f8"), ("amount", "f8"), ("size", "f8"), ("window", "i4"), ("sum", "i4")])
_STRIP = 1024


class Layout(NamedTuple):
    """The windows of one pass, sorted by feature, slot and value."""

    firsts: ndarray  # [feature, slot]: a tile's first window
    counts: ndarray  # [feature, slot]: how many it has
    lows: ndarray  # [window]
    highs: ndarray
    first_bins: ndarray
    n_bins: ndarray  # 0: fetch the rows instead


class Spread(NamedTuple):
    """Roughly where each feature's values lie, from a sample."""

    centres: ndarray
    scales: ndarray  # the reciprocal of a typical distance from the centre
    n_levels: ndarray


@inlined
def _add_to_bin(table: ndarray, at: int, value: float, criterion: int, target: Target, visit: int) -> None:
    row = table[np.uint32(at)]
    row[LOWEST], row[HIGHEST] = min(row[LOWEST], value), max(row[HIGHEST], value)
    add_visit(row[CELL:], criterion, target, visit)


@kernel
def _count_tiles(
    layout: Layout,
    spread: Spread,
    criterion: int,
    values: Values,
    rows: ndarray,
    slots: ndarray,
    target: Target,
    table: ndarray,
    strip: ndarray,
    places: ndarray,
) -> None:
    """Each window is a whole tile. Its last bin takes the missing values."""
    for feature in range(len(layout.firsts)):
        firsts, counts = layout.firsts[feature], layout.counts[feature]
        centre, scale, is_nominal = (
            spread.centres[feature],
            spread.scales[feature],
            spread.n_levels[feature] > 0,
        )
        for start in range(0, len(rows) if _any(counts) else 0, _STRIP):
            size = min(_STRIP, len(rows) - start)
            for i in range(size):
                strip[i] = value_of(values, feature, rows[np.uint32(start + i)])
            for i in range(size):  # apart, so that it is vectorised; each step keeps the order
                tail = 0.5 / (1 + abs((strip[i] - centre) * scale))
                places[i] = tail if strip[i] < centre else 1 - tail
            for i in range(size):
                visit = np.uint32(start + i)
                slot, value = np.uint32(slots[visit]), strip[i]
                if counts[slot]:
                    window = np.uint32(firsts[slot])
                    last = layout.n_bins[window] - 1
                    at = (
                        min(np.int64(value if is_nominal else places[i] * last), last - 1)
                        if value == value
                        else last
                    )
                    _add_to_bin(table, layout.first_bins[window] + at, value, criterion, target, visit)


@inlined
def _any(counts: ndarray) -> bool:
    for count in counts:  # noqa: SIM110 (numba has no any)
        if count:
            return True
    return False


@kernel
def _count_windows(
    layout: Layout,
    criterion: int,
    values: Values,
    rows: ndarray,
    slots: ndarray,
    target: Target,
    table: ndarray,
    fetched: ndarray,
    n_fetched: int,
) -> int:
    for feature in range(len(layout.firsts)):
        firsts, counts = layout.firsts[feature], layout.counts[feature]
        n_steps = 0
        for count in counts:
            while 2 * count > 1 << n_steps:
                n_steps += 1
        for visit in range(len(rows) if n_steps else 0):
            slot, value = np.uint32(slots[visit]), value_of(values, feature, rows[visit])
            window, span = np.int64(firsts[slot]), np.int64(counts[slot])
            for _ in range(n_steps - 1):  # the same number of steps for every row, so no branch is missed
                half = span >> 1
                window += half * (layout.lows[np.uint32(window + half)] <= value)
                span -= half
            low, high = layout.lows[np.uint32(window)], layout.highs[np.uint32(window)]
            if not ((span > 0) & (low <= value) & (value <= high)):
                continue
            n_bins = layout.n_bins[window]
            if n_bins:
                # The ends get bins of their own, so every round makes headway, even past infinities.
                place = (value / 2 - low / 2) / (high / 2 - low / 2)
                at = 1 + min(np.int64(place * (n_bins - 2)), n_bins - 3) if 0 <= place <= 1 else 1
                at = 0 if value == low else n_bins - 1 if value == high else at
                _add_to_bin(table, layout.first_bins[window] + at, value, criterion, target, visit)
            elif n_fetched < len(fetched):
                record = fetched[n_fetched]
                record["value"], record["window"], record["sum"] = value, window, target.sums[visit]
                record["amount"], record["size"] = amount_and_size(criterion, target, visit)
                n_fetched += 1
    return n_fetched


@kernel
def _merge_tables(table: ndarray, other: ndarray) -> None:
    for at in range(len(table)):
        table[at, LOWEST] = min(table[at, LOWEST], other[at, LOWEST])
        table[at, HIGHEST] = max(table[at, HIGHEST], other[at, HIGHEST])
        for k in range(CELL, table.shape[1]):
            table[at, k] += other[at, k]


@dataclass
class Counts:
    table: ndarray
    fetched: ndarray

    def merge(self, other: "Counts") -> "Counts":
        _merge_tables(self.table, other.table)
        return Counts(self.table, np.concatenate([self.fetched, other.fetched]))


@dataclass(frozen=True)
class CountingPass:
    route: Route
    slots: ndarray  # [node]
    question: Question
    layout: Layout
    spread: Spread | None  # given when the windows are whole tiles
    width: int
    n_fetched: int

    def __call__(self, blocks: Iterable[Block]) -> Counts:
        layout, criterion = self.layout, self.question.scoring.criterion
        table = np.zeros((layout.n_bins.sum(), self.width))
        table[:, LOWEST], table[:, HIGHEST] = np.inf, -np.inf
        fetched, n_fetched = np.empty(self.n_fetched, FETCHED), 0
        for block in blocks:
            for visits in self.route.visits(block):
                target = self.question.target(self.route.forest, block, visits)
                rows = criterion, block.values, visits.row, self.slots.take(visits.node), target
                if self.spread:
                    _count_tiles(layout, self.spread, *rows, table, np.empty(_STRIP), np.empty(_STRIP))
                else:
                    n_fetched = _count_windows(layout, *rows, table, fetched, n_fetched)
        return Counts(table, fetched[:n_fetched])
