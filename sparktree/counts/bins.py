"""What a partition does in a counting pass: sum its rows into bins, or hand over the few that are wanted.

A table row is a bin's lowest value, its highest value, then a cell. Any rule that keeps values in order may
assign the bins: it decides only how much is left to look at.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from sparktree.compiled import folded, inlined, kernel
from sparktree.counts.blocks import Block
from sparktree.counts.gains import ROWS, SUMS, WEIGHT, add, keep_the_rest
from sparktree.counts.parting import grouped_by_slot
from sparktree.counts.question import Question, Target, add_visit, amount_and_size
from sparktree.counts.visits import Route
from sparktree.tree.values import SPARSE, Values, read_column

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
    densities: ndarray  # the share of the rows that store a value
    n_levels: ndarray


class Rules(NamedTuple):
    layout: Layout
    spread: Spread
    is_first: bool  # each window is a whole tile
    criterion: int


class Output(NamedTuple):
    table: ndarray
    fetched: ndarray
    n_fetched: ndarray  # one number
    wholes: ndarray  # [slot]: the cell of all its rows, if any feature is sparse


class Strip(NamedTuple):
    """Room for a few rows of one tile: each stage goes over them all, which lets it be vectorised."""

    values: ndarray
    visits: ndarray
    bins: ndarray  # rows of the table


@inlined
def _add_to_bins(table: ndarray, criterion: int, target: Target, strip: Strip, size: int) -> None:
    is_plain = not len(target.amounts)  # then the rows and the weight are left to be summed from the classes
    for i in range(size):
        row, value, visit = table[strip.bins[i]], strip.values[i], strip.visits[i]
        row[LOWEST] = value if value < row[LOWEST] else row[LOWEST]
        row[HIGHEST] = value if value > row[HIGHEST] else row[HIGHEST]
        if is_plain:
            row[np.uint32(CELL + SUMS + target.sums[visit])] += 1
        else:
            add_visit(row[CELL:], criterion, target, visit)


@inlined
def _middle_bin(layout: Layout, window: int) -> int:
    return (layout.n_bins[window] - 2) // 2


@inlined
def _bin_whole_tile(
    layout: Layout, spread: Spread, feature: int, window: int, strip: Strip, size: int
) -> None:
    """Bins narrow towards the centre, which has one to itself. The last takes the missing values."""
    centre, scale, is_nominal = spread.centres[feature], spread.scales[feature], spread.n_levels[feature] > 0
    first, last = layout.first_bins[window], float(layout.n_bins[window] - 1)
    middle = float(_middle_bin(layout, window))
    for i in range(size):
        value = strip.values[i]
        near = 1 / (1 + abs((value - centre) * scale))  # each step keeps the order, rounding included
        below, above = (middle - 0.01) * near, last - (last - middle - 1) * near
        place = value if is_nominal else below if value < centre else above if value > centre else middle
        place = place if place < last - 1 else last - 1
        strip.bins[i] = first + np.int32(place if value == value else last)


@inlined
def _keep_in_windows(layout: Layout, first: int, count: int, strip: Strip, size: int) -> int:
    """Move the rows that lie in a window to the front, with the window in place of a bin."""
    lows, highs, n_kept = layout.lows[first : first + count], layout.highs[first : first + count], 0
    for i in range(size):
        strip.bins[i] = 0
    span = count
    while span > 1:
        half = np.uint32(span >> 1)
        for i in range(size):
            strip.bins[i] += half * (lows[strip.bins[i] + half] <= strip.values[i])
        span -= span >> 1
    for i in range(size):
        value, window = strip.values[i], strip.bins[i]
        if (lows[window] <= value) & (value <= highs[window]):
            strip.values[n_kept], strip.visits[n_kept], strip.bins[n_kept] = (
                value,
                strip.visits[i],
                first + window,
            )
            n_kept += 1
    return n_kept


@inlined
def _bin_in_window(value: float, low: float, high: float, n_bins: int) -> int:
    """The ends get bins of their own, so that every round makes headway, even past infinities."""
    if value == low:
        return 0
    if value == high:
        return n_bins - 1
    place = (value / 2 - low / 2) / (high / 2 - low / 2)
    return 1 + min(int(place * (n_bins - 2)), n_bins - 3) if 0 <= place <= 1 else 1


@folded
def _count_strip(
    rules: Rules, target: Target, feature: int, slot: int, strip: Strip, size: int, out: Output
) -> None:
    layout, first = rules.layout, rules.layout.firsts[feature, slot]
    if rules.is_first:
        _bin_whole_tile(layout, rules.spread, feature, first, strip, size)
    else:
        n_kept, size = _keep_in_windows(layout, first, layout.counts[feature, slot], strip, size), 0
        for i in range(n_kept):
            value, visit, window = strip.values[i], strip.visits[i], strip.bins[i]
            if layout.n_bins[window]:
                at = _bin_in_window(value, layout.lows[window], layout.highs[window], layout.n_bins[window])
                strip.values[size], strip.visits[size] = value, visit
                strip.bins[size] = layout.first_bins[window] + at
                size += 1
            elif out.n_fetched[0] < len(out.fetched):
                record = out.fetched[out.n_fetched[0]]
                record["value"], record["window"], record["sum"] = value, window, target.sums[visit]
                record["amount"], record["size"] = amount_and_size(rules.criterion, target, visit)
                out.n_fetched[0] += 1
    _add_to_bins(out.table, rules.criterion, target, strip, size)


@kernel
def _count_dense(
    rules: Rules, values: Values, rows: ndarray, starts: ndarray, target: Target, strip: Strip, out: Output
) -> None:
    for feature in range(len(values.place)):
        for slot in range(len(starts) - 1 if values.place[feature] != SPARSE else 0):
            stop = starts[slot + 1] if rules.layout.counts[feature, slot] else 0
            for start in range(starts[slot], stop, _STRIP):
                size = min(_STRIP, stop - start)
                read_column(values, feature, rows[start : start + size], strip.values)
                for i in range(size):
                    strip.visits[i] = start + i
                _count_strip(rules, target, feature, slot, strip, size, out)


@kernel
def _count_sparse(
    rules: Rules, values: Values, rows: ndarray, starts: ndarray, target: Target, strip: Strip, out: Output
) -> None:
    sparse = values.sparse
    for slot in range(len(starts) - 1):
        for visit in range(starts[slot], starts[slot + 1]):
            add_visit(out.wholes[slot], rules.criterion, target, visit)
            for at in range(sparse.starts[rows[visit]], sparse.starts[rows[visit] + 1]):
                if rules.layout.counts[sparse.features[at], slot]:
                    strip.values[0], strip.visits[0] = sparse.numbers[at], visit
                    _count_strip(rules, target, sparse.features[at], slot, strip, 1, out)


@kernel
def _fill_zeros(layout: Layout, features: ndarray, out: Output) -> None:
    """A sparse feature's zeros are what its other bins leave. No later pass needs to look into their bin."""
    n_sums = out.wholes.shape[1] - SUMS
    for feature in features:
        for slot in range(len(out.wholes)):
            if layout.counts[feature, slot]:
                window = layout.firsts[feature, slot]
                bins, middle = out.table[layout.first_bins[window] :], _middle_bin(layout, window)
                zeros = bins[middle, CELL:]
                for b in range(layout.n_bins[window]):
                    if b != middle:
                        add(zeros, bins[b, CELL:], n_sums)
                keep_the_rest(zeros, out.wholes[slot], n_sums)
                bins[middle, LOWEST] = bins[middle, HIGHEST] = 0.0


@kernel
def _complete_cells(table: ndarray) -> None:
    """Whole rows of weight 1 were counted by class alone."""
    for row in table:
        n_plain = -row[CELL + WEIGHT]
        for k in range(CELL + SUMS, len(row)):
            n_plain += row[k]
        row[CELL + ROWS] += np.rint(n_plain)
        row[CELL + WEIGHT] += np.rint(n_plain)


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
    rules: Rules
    n_fetched: int

    def __call__(self, blocks: Iterable[Block]) -> Counts:
        layout, forest, n_slots = self.rules.layout, self.route.forest, self.rules.layout.firsts.shape[1]
        width = SUMS + self.question.n_sums
        table = np.zeros((layout.n_bins.sum(), CELL + width))
        table[:, LOWEST], table[:, HIGHEST] = np.inf, -np.inf
        fetched, wholes = np.empty(self.n_fetched, FETCHED), np.zeros((n_slots, width))
        out = Output(table, fetched, np.zeros(1, np.int64), wholes)
        strip = Strip(np.empty(_STRIP), *np.empty((2, _STRIP), np.uint32))
        has_plain, is_sparse = False, np.zeros(0, bool)
        for block in blocks:
            is_sparse = block.values.place == SPARSE
            kernels = [_count_sparse] * is_sparse.any().item() + [_count_dense] * (not is_sparse.all())
            for found in self.route.visits(block):
                visits, starts, _ = grouped_by_slot(self.slots, n_slots, found)
                target = self.question.target(forest, block, visits)
                has_plain |= len(target.amounts) < len(visits.row)
                for count in kernels:
                    count(self.rules, block.values, visits.row, starts, target, strip, out)
        if has_plain:
            _complete_cells(table)
        if self.rules.is_first and is_sparse.any():
            _fill_zeros(layout, np.flatnonzero(is_sparse), out)
        return Counts(table, fetched[: out.n_fetched[0]])
