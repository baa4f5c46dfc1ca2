"""The best split of a nominal feature, from one cell for each level that the node holds."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from sparktree.compiled import folded, helper, inlined
from sparktree.counts.gains import (
    AGREEMENT,
    DUST,
    NO_GAIN,
    ROWS,
    SUMS,
    VARIANCE,
    WEIGHT,
    Scoring,
    Tile,
    add,
    best_gain,
    clear,
    cut_gain,
    x_log_x,
)

EXHAUSTIVE_LEVELS = 12  # with three or more classes, up to here every division is tried
NO_BRANCH = -1


class Scratch(NamedTuple):
    """Kernels allocate nothing, so they are lent this."""

    cells: ndarray  # [cell, :]
    sums: ndarray  # a few more cells
    keys: ndarray
    order: ndarray
    spare: ndarray
    branches: ndarray  # where a pick leaves each level's branch

    @classmethod
    def of(cls, n_cells: int, n_sums: int) -> "Scratch":
        indexes = (np.empty(n_cells, np.int64) for _ in range(3))
        return cls(
            np.empty((n_cells, SUMS + n_sums)), np.empty((5, SUMS + n_sums)), np.empty(n_cells), *indexes
        )


@helper
def _sort_by_key(keys: ndarray, count: int, order: ndarray, spare: ndarray) -> None:
    """A stable merge sort, from runs of eight made by insertion."""
    for i in range(count):
        at = i
        while at & 7 and keys[order[at - 1]] > keys[i]:
            order[at] = order[at - 1]
            at -= 1
        order[at] = i
    width = 8
    while width < count:
        for start in range(0, count, 2 * width):
            middle, stop = min(start + width, count), min(start + 2 * width, count)
            i, j = start, middle
            for out in range(start, stop):
                takes_first = j == stop or (i < middle and keys[order[i]] <= keys[order[j]])
                spare[out] = order[i if takes_first else j]
                i, j = i + takes_first, j + 1 - takes_first
        for i in range(count):
            order[i] = spare[i]
        width *= 2


@inlined
def _rank_levels(scoring: Scoring, count: int, k: int, key_tie: float, scratch: Scratch) -> None:
    """By mean label or the share of class k. Neighbours within `key_tie` keep level order."""
    cells, keys, order = scratch.cells, scratch.keys, scratch.order
    for i in range(count):
        amount = cells[i, SUMS] - cells[i, SUMS + 1] if scoring.criterion == VARIANCE else cells[i, SUMS + k]
        keys[i] = amount / cells[i, WEIGHT]
    for _ in range(2):
        _sort_by_key(keys, count, order, scratch.spare)
        previous, is_settled = keys[order[0]], True
        for i in range(1, count):
            key = keys[order[i]]
            if key - previous <= key_tie:
                is_settled &= order[i] > order[i - 1]
                keys[order[i]] = keys[order[i - 1]]
            previous = key
        if is_settled:
            return
        key_tie = 0.0


@helper
def _finish_pick(
    scoring: Scoring, tile: Tile, left: ndarray, count: int, floor: float, branches: ndarray, pick: np.void
) -> float:
    """`branches` holds 1 for the levels in `left`. The first child is the side with the smallest level."""
    left_is_first = branches[0]
    for i in range(count):
        branches[i] ^= left_is_first
    pick["gain"] = cut_gain(scoring, tile, left, float(left_is_first), floor)
    if tile.missing[ROWS]:
        pick["missing_branch"] = pick["gain"] < floor
        if pick["gain"] < floor:
            pick["gain"] = cut_gain(scoring, tile, left, 1.0 - left_is_first, floor)
    return pick["gain"]


@folded
def _best_subset(
    scoring: Scoring, tile: Tile, count: int, key_tie: float, floor: float, picks: ndarray, scratch: Scratch
) -> float:
    cells, left, branches, n_sums = scratch.cells, scratch.sums[0], scratch.branches, tile.n_sums
    best = NO_GAIN
    if scoring.n_classes > 2 and count <= EXHAUSTIVE_LEVELS:
        clear(left, n_sums)
        for division in range(1, 1 << (count - 1)):
            level = 0
            while not division >> level & 1:  # counting up clears these bits
                for k in range(SUMS + n_sums):
                    left[k] -= cells[level, k]
                level += 1
            add(left, cells[level], n_sums)
            best = max(best, best_gain(scoring, tile, left, floor))
            if len(picks) and best >= floor:
                for i in range(count):
                    branches[i] = division >> i & 1
                return _finish_pick(scoring, tile, left, count, floor, branches, picks[0])
    else:
        for k in range(n_sums if scoring.n_classes > 2 else 1):
            if scoring.n_classes > 2 and not tile.total[SUMS + k] > tile.missing[SUMS + k]:
                continue
            _rank_levels(scoring, count, k, key_tie, scratch)
            clear(left, n_sums)
            for length in range(1, count):
                add(left, cells[scratch.order[length - 1]], n_sums)
                best = max(best, best_gain(scoring, tile, left, floor))
                if len(picks) and best >= floor:
                    for i in range(count):
                        branches[scratch.order[i]] = i < length
                    return _finish_pick(scoring, tile, left, count, floor, branches, picks[0])
    if tile.missing[ROWS]:
        clear(left, n_sums)
        for i in range(count):
            add(left, cells[i], n_sums)
            branches[i] = 1
        best = max(best, cut_gain(scoring, tile, left, 0.0, floor))
        if len(picks) and best >= floor:
            return _finish_pick(scoring, tile, left, count, floor, branches, picks[0])
    return best


@inlined
def _agreement(tile: Tile, count: int, tie: float, scratch: Scratch) -> float:
    """Each level sides with the child that gets more of it."""
    heavier = tile.total[SUMS + 1] - tile.total[SUMS] > tie
    agreement = 0.0
    for i in range(count):
        lead = scratch.cells[i, SUMS + 1] - scratch.cells[i, SUMS]
        branch = int(heavier if abs(lead) <= tie else lead > 0)
        agreement += scratch.cells[i, SUMS + branch]
        scratch.branches[i] = branch if scratch.cells[i, WEIGHT] else NO_BRANCH
    return agreement


@inlined
def _multiway_gain(scoring: Scoring, tile: Tile, count: int, picks: ndarray, scratch: Scratch) -> float:
    n_large, scatter, gain = 0, 0.0, x_log_x(tile.total[WEIGHT])
    for k in range(SUMS, SUMS + tile.n_sums):
        gain -= x_log_x(tile.total[k])
    for i in range(count):
        cell = scratch.cells[i]
        n_large += scoring.min_side - cell[WEIGHT] < DUST
        scatter += x_log_x(cell[WEIGHT])
        scratch.branches[i] = i
        for k in range(SUMS, SUMS + tile.n_sums):
            gain += x_log_x(cell[k])
    if len(picks):
        picks[0]["scatter"] = scatter
    return gain - scatter if n_large >= 2 else NO_GAIN


@helper
def search_levels(
    scoring: Scoring, tile: Tile, count: int, key_tie: float, floor: float, picks: ndarray, scratch: Scratch
) -> float:
    """The best gain over scratch.cells[:count]; or, given a pick to fill, the first to reach `floor`."""
    if not count:
        return NO_GAIN
    if len(picks):
        picks[0]["known"], picks[0]["missing_branch"] = tile.total[WEIGHT], -1
    if scoring.criterion == AGREEMENT:
        gain = _agreement(tile, count, key_tie, scratch)
    elif scoring.is_c45:
        gain = _multiway_gain(scoring, tile, count, picks, scratch)
    else:
        gain = _best_subset(scoring, tile, count, key_tie, floor, picks, scratch)
    if len(picks):
        picks[0]["gain"] = gain
    return gain
