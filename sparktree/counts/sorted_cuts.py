"""The best cut in one node's sorted list of one feature.

The entries are summed in chunks. A chunk whose bound reaches the best gain known is summed again in pieces,
and only a piece whose bound reaches it is walked.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from sparktree.compiled import folded, helper, inlined
from sparktree.counts.gains import (
    NO_GAIN,
    ROWS,
    SUMS,
    WEIGHT,
    Scoring,
    Tile,
    add,
    best_gain,
    cell_bound,
    clear,
    cut_gain,
    two_sum_ceiling,
)
from sparktree.counts.question import Target, add_visit, amount_and_size
from sparktree.counts.sorting import IS_NEW, NEW_BIT, ODD_BIT, VISIT
from sparktree.counts.subsets import Scratch
from sparktree.tree.values import Values

_PIECES = 4  # in a chunk
LEFT, BEFORE, TOTAL, MISSING, ZEROS = range(5)  # of Scratch.sums


class SortedVisits(NamedTuple):
    starts: ndarray  # [slot], and the end
    rows: ndarray  # [visit]
    values: Values
    target: Target
    n_sums: ndarray  # [slot]
    is_flagged: bool  # IS_ODD says all that the target would


class Run(NamedTuple):
    entries: ndarray
    zeros_at: int  # this entry stands for all the zeros, which are summed in ZEROS; or -1


@inlined
def chunk_size(n_entries: int, n_sums: int) -> int:
    return _PIECES * max(32, 2 * n_sums, int(sqrt(n_entries)) >> 1)


def most_chunks(n_entries: int) -> int:
    return int(sqrt(n_entries)) + 8


@inlined
def chunk_end(run: Run, start: int, chunk: int) -> int:
    """The zeros are a chunk of their own."""
    stop = min(start + chunk, len(run.entries))
    return max(run.zeros_at, start + 1) if start <= run.zeros_at < stop else stop


@helper
def sum_entries(
    cell: ndarray, criterion: int, target: Target, entries: ndarray, n_sums: int, is_flagged: bool
) -> np.uint32:
    """Returns how many start a new value. Two sums stay in registers."""
    n_new = ones = np.uint32(0)
    for i in range(len(entries)):
        n_new, ones = (
            np.uint32(n_new + (entries[i] >> NEW_BIT)),
            np.uint32(ones + (entries[i] >> ODD_BIT & 1)),
        )
    a, b, weight = float(len(entries) - ones), float(ones), float(len(entries))
    if len(target.sides):  # a byte for each visit stays in the cache, where a sum and an amount would not
        seconds = absent = 0
        for i in range(len(entries)):
            side = target.sides[entries[i] & VISIT]
            seconds, absent = seconds + (side & 1), absent + (side >> 1)
        a, b, weight = weight - seconds - absent, float(seconds), weight - absent
    elif n_sums == 2 and len(target.amounts):
        a = b = weight = 0.0
        for i in range(len(entries)):
            amount, size = amount_and_size(criterion, target, entries[i] & VISIT)
            second = amount * target.sums[entries[i] & VISIT]
            a, b, weight = a + (amount - second), b + second, weight + size
    elif not is_flagged:
        clear(cell, n_sums)
        if len(target.amounts):
            for i in range(len(entries)):
                add_visit(cell, criterion, target, entries[i] & VISIT)
            return n_new
        for i in range(len(entries)):
            cell[np.uint32(SUMS + target.sums[entries[i] & VISIT])] += 1
        a, b = cell[SUMS], cell[SUMS + 1]
    cell[ROWS], cell[WEIGHT], cell[SUMS], cell[SUMS + 1] = len(entries), weight, a, b
    return n_new


@inlined
def _size(criterion: int, target: Target, run: Run, at: int, zeros: ndarray) -> float:
    if at == run.zeros_at:
        return zeros[WEIGHT]
    return amount_and_size(criterion, target, run.entries[at] & VISIT)[1]


@inlined
def count_candidates(
    scoring: Scoring, tile: Tile, target: Target, run: Run, zeros: ndarray, n_new: int
) -> int:
    """All changes of value, less those too near either end."""
    entries, weight, first = run.entries, 0.0, 0
    while first < len(entries) and (weight < tile.least or not first):
        n_new -= entries[first] >= IS_NEW
        weight += _size(scoring.criterion, target, run, first, zeros)
        first += 1
    weight = 0.0
    for i in range(len(entries) - 1, first - 1, -1):
        weight += _size(scoring.criterion, target, run, i, zeros)
        if weight >= tile.least:
            break
        n_new -= entries[i] >= IS_NEW
    return n_new


@folded
def _walk_piece(
    scoring: Scoring, tile: Tile, target: Target, entries: ndarray, left: ndarray, floor: float, stops: bool
) -> tuple[float, int]:
    """The best gain that reaches `floor`, or if it `stops` the first; and the entry that it comes before."""
    best, best_at, criterion = NO_GAIN, -1, scoring.criterion
    is_screened = tile.n_sums == 2 and not tile.missing[ROWS]
    all_a, all_b, all_weight = tile.total[SUMS], tile.total[SUMS + 1], tile.total[WEIGHT]
    rows, weight, a, b = left[ROWS], left[WEIGHT], left[SUMS], left[SUMS + 1]
    for i in range(len(entries)):
        entry = entries[i]
        is_candidate = entry >= IS_NEW
        if is_screened:
            is_candidate &= two_sum_ceiling(criterion, a, b, weight, all_a, all_b, all_weight) >= floor
        if is_candidate and rows + i > 0:
            left[ROWS], left[WEIGHT] = rows + i, weight
            if is_screened:
                left[SUMS], left[SUMS + 1] = a, b
            gain = best_gain(scoring, tile, left, floor)
            if gain >= floor:
                best, best_at, floor = gain, i, gain
                if stops:
                    break
        amount, size = amount_and_size(criterion, target, entry & VISIT)
        weight += size
        if is_screened:
            second = amount * target.sums[entry & VISIT]
            a, b = a + (amount - second), b + second
        else:
            left[np.uint32(SUMS + target.sums[entry & VISIT])] += amount
    return best, best_at


@folded
def best_cut(
    scoring: Scoring,
    tile: Tile,
    visits: SortedVisits,
    run: Run,
    chunk: int,
    n_chunks: int,
    floor: float,
    stops: bool,
    scratch: Scratch,
) -> tuple[float, int]:
    """As _walk_piece, over the whole tile. If it stops, LEFT is the left side."""
    cells, left, before, n_sums = scratch.cells, scratch.sums[LEFT], scratch.sums[BEFORE], tile.n_sums
    entries, size, target, stop = run.entries, chunk // _PIECES, visits.target, 0
    best, best_at = NO_GAIN, -1
    # The cuts between chunks raise the floor cheaply. They count now: summed anew, one may round below it.
    if not stops:
        clear(before, n_sums)
        for c in range(1, n_chunks):
            add(before, cells[c - 1], n_sums)
            stop = chunk_end(run, stop, chunk)
            if entries[stop] >= IS_NEW:
                gain = best_gain(scoring, tile, before, floor)
                if gain >= floor:
                    best, best_at, floor = gain, stop, gain
    stop = 0
    clear(before, n_sums)
    for c in range(n_chunks):
        cell, first, stop = cells[c], stop, chunk_end(run, stop, chunk)
        if not scratch.keys[c] or (n_chunks > 1 and cell_bound(scoring, tile, before, cell, floor) < floor):
            add(before, cell, n_sums)
            continue
        for start in range(first, stop, size):
            piece = entries[start : min(start + size, stop)]
            if len(piece) == stop - first or (
                sum_entries(cell, scoring.criterion, target, piece, n_sums, visits.is_flagged)
                and cell_bound(scoring, tile, before, cell, floor) >= floor
            ):
                for k in range(SUMS + n_sums):
                    left[k] = before[k]
                gain, at = _walk_piece(scoring, tile, target, piece, left, floor, stops)
                if at >= 0:
                    best, best_at, floor = gain, start + at, gain
                    if stops:
                        return best, best_at
            add(before, cell, n_sums)
    if tile.missing[ROWS] and len(entries) and cut_gain(scoring, tile, before, 0.0, floor) >= floor:
        for k in range(SUMS + n_sums):
            left[k] = before[k]
        return cut_gain(scoring, tile, before, 0.0, floor), len(entries)
    return best, best_at
