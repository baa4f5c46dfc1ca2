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
from sparktree.counts.gains import ROWS, SUMS, WEIGHT
from sparktree.counts.parting import grouped_by_slot
from sparktree.counts.question import Question, Target, add_visit, amount_and_size
from sparktree.counts.visits import Route
from sparktree.tree.routing import Values, read_column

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
def _bin_whole_tile(
    layout: Layout, spread: Spread, feature: int, window: int, strip: Strip, size: int
) -> None:
    """Bins narrow towards the centre. The last takes the missing values."""
    centre, scale, is_nominal = spread.centres[feature], spread.scales[feature], spread.n_levels[feature] > 0
    first, last = layout.first_bins[window], float(layout.n_bins[window] - 1)
    for i in range(size):
        value = strip.values[i]
        tail = 0.5 / (1 + abs((value - centre) * scale))  # each step keeps the order, rounding included
        place = value if is_nominal else last * (tail if value < centre else 1 - tail)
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
        span -= half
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


@kernel
def _count(
    layout: Layout,
    spread: Spread,
    is_first: bool,
    criterion: int,
    values: Values,
    rows: ndarray,
    starts: ndarray,
    target: Target,
    table: ndarray,
    fetched: ndarray,
    n_fetched: int,
    strip: Strip,
) -> int:
    for feature in range(len(layout.firsts)):
        for slot in range(len(starts) - 1):
            first, count, stop = layout.firsts[feature, slot], layout.counts[feature, slot], starts[slot + 1]
            for start in range(starts[slot], stop if count else 0, _STRIP):
                size = min(_STRIP, stop - start)
                read_column(values, feature, rows[start : start + size], strip.values)
                for i in range(size):
                    strip.visits[i] = start + i
                if is_first:
                    _bin_whole_tile(layout, spread, feature, first, strip, size)
                else:
                    n_kept, size = _keep_in_windows(layout, first, count, strip, size), 0
                    for i in range(n_kept):
                        value, visit, window = strip.values[i], strip.visits[i], strip.bins[i]
                        if layout.n_bins[window]:
                            at = _bin_in_window(
                                value, layout.lows[window], layout.highs[window], layout.n_bins[window]
                            )
                            strip.values[size], strip.visits[size] = value, visit
                            strip.bins[size] = layout.first_bins[window] + at
                            size += 1
                        elif n_fetched < len(fetched):
                            record = fetched[n_fetched]
                            record["value"], record["window"], record["sum"] = (
                                value,
                                window,
                                target.sums[visit],
                            )
                            record["amount"], record["size"] = amount_and_size(criterion, target, visit)
                            n_fetched += 1
                _add_to_bins(table, criterion, target, strip, size)
    return n_fetched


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
    layout: Layout
    spread: Spread
    is_first: bool  # each window is a whole tile
    width: int
    n_fetched: int

    def __call__(self, blocks: Iterable[Block]) -> Counts:
        layout, forest, n_slots = self.layout, self.route.forest, self.layout.firsts.shape[1]
        table = np.zeros((layout.n_bins.sum(), self.width))
        table[:, LOWEST], table[:, HIGHEST] = np.inf, -np.inf
        fetched, n_fetched, has_plain = np.empty(self.n_fetched, FETCHED), 0, False
        strip = Strip(np.empty(_STRIP), *np.empty((2, _STRIP), np.uint32))
        rules = layout, self.spread, self.is_first, self.question.scoring.criterion
        for block in blocks:
            for found in self.route.visits(block):
                visits, starts, _ = grouped_by_slot(self.slots, n_slots, found)
                target = self.question.target(forest, block, visits)
                has_plain |= len(target.amounts) < len(visits.row)
                n_fetched = _count(
                    *rules, block.values, visits.row, starts, target, table, fetched, n_fetched, strip
                )
        if has_plain:
            _complete_cells(table)
        return Counts(table, fetched[:n_fetched])
