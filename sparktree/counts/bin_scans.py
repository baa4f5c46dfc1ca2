"""What the driver does with a table of bins: score the cuts between them, and bound the cuts inside."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from sparktree.compiled import inlined, kernel
from sparktree.counts.bins import CELL, HIGHEST, LOWEST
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
    describe_cut,
    least_side,
)
from sparktree.counts.subsets import NO_BRANCH, Scratch, search_levels


class Tiles(NamedTuple):
    """By tile, which is feature * number of slots + slot."""

    totals: ndarray
    missing: ndarray
    directions: ndarray
    floors: ndarray
    best: ndarray
    n_candidates: ndarray  # seen so far
    n_unseen: ndarray  # at most this many more lay in bins that were dropped


class Binned(NamedTuple):
    """Windows and their bins."""

    table: ndarray
    tiles: ndarray  # [window]
    before: ndarray  # [window, :]: the cell of all lower values
    starts: ndarray  # [window]: its rows of the table
    stops: ndarray


class Found(NamedTuple):
    """Cuts between two values, or windows from one value to another."""

    tiles: ndarray
    scores: ndarray  # a gain, or a bound
    lows: ndarray
    highs: ndarray
    rows: ndarray  # inside a window
    before: ndarray

    @classmethod
    def blank(cls, size: int, width: int) -> "Found":
        return cls._make([np.empty(size, np.int64), *np.empty((4, size)), np.empty((size, width))])

    def take(self, which: ndarray) -> "Found":
        return Found(*(array[which] for array in self))

    def followed_by(self, other: "Found") -> "Found":
        return Found(*map(np.concatenate, zip(self, other, strict=True)))


@inlined
def _tile(scoring: Scoring, tiles: Tiles, at: int) -> Tile:
    total = tiles.totals[at]
    return Tile(total, tiles.missing[at], len(total) - SUMS, least_side(scoring, total), tiles.directions[at])


@inlined
def _record(found: Found, at: int, tile: int, score: float, low: float, high: float, left: ndarray) -> None:
    found.tiles[at], found.scores[at], found.lows[at], found.highs[at] = tile, score, low, high
    for k in range(len(left)):
        found.before[at, k] = left[k]


@kernel
def score_edges(scoring: Scoring, tiles: Tiles, binned: Binned, gains: ndarray, left: ndarray) -> None:
    """gains[bin] is that of the cut just below the bin."""
    table = binned.table
    for window in range(len(binned.tiles)):
        at = binned.tiles[window]
        tile, is_first = _tile(scoring, tiles, at), True
        clear(left, tile.n_sums)
        add(left, binned.before[window], tile.n_sums)
        for b in range(binned.starts[window], binned.stops[window]):
            gains[b] = NO_GAIN
            if table[b, CELL + ROWS]:
                if not is_first:
                    gains[b] = best_gain(scoring, tile, left, tiles.floors[at])
                    tiles.n_candidates[at] += gains[b] > NO_GAIN
                    if gains[b] < tiles.floors[at]:
                        gains[b] = NO_GAIN
                    tiles.best[at] = max(tiles.best[at], gains[b])
                add(left, table[b, CELL:], tile.n_sums)
                is_first = False


@kernel
def sift(
    scoring: Scoring,
    tiles: Tiles,
    binned: Binned,
    gains: ndarray,
    keeps_all: bool,
    left: ndarray,
    cuts: Found,
    windows: Found,
) -> tuple[int, int]:
    """List the cuts that reach their tile's floor, and the bins that may hold more.

    Unless it `keeps_all`, a cut that gains no more than a lower one is left out: it can never come first.
    """
    table, n_cuts, n_windows = binned.table, 0, 0
    for window in range(len(binned.tiles)):
        at = binned.tiles[window]
        tile, floor, record, below = _tile(scoring, tiles, at), tiles.floors[at], NO_GAIN, 0.0
        clear(left, tile.n_sums)
        add(left, binned.before[window], tile.n_sums)
        for b in range(binned.starts[window], binned.stops[window]):
            cell, low, high = table[b, CELL:], table[b, LOWEST], table[b, HIGHEST]
            if not cell[ROWS]:
                continue
            if gains[b] >= floor and gains[b] > record:
                _record(cuts, n_cuts, at, gains[b], below, low, left)
                n_cuts, record = n_cuts + 1, NO_GAIN if keeps_all else gains[b]
            bound = cell_bound(scoring, tile, left, cell, floor) if low < high else NO_GAIN
            if bound >= floor:
                _record(windows, n_windows, at, bound, low, high, left)
                windows.rows[n_windows] = cell[ROWS]
                n_windows += 1
            elif bound > NO_GAIN:
                tiles.n_unseen[at] += cell[ROWS] - 1
            add(left, cell, tile.n_sums)
            below = high
    return n_cuts, n_windows


@kernel
def score_cuts(scoring: Scoring, tiles: Tiles, cuts: Found, floors: ndarray, picks: ndarray) -> None:
    for i in range(len(picks)):
        describe_cut(scoring, _tile(scoring, tiles, cuts.tiles[i]), cuts.before[i], floors[i], picks[i])
        picks[i]["below"], picks[i]["above"] = cuts.lows[i], cuts.highs[i]


@kernel
def score_levels(
    scoring: Scoring,
    tiles: Tiles,
    binned: Binned,
    ties: ndarray,
    key_ties: ndarray,
    picks: ndarray,
    levels: ndarray,
    scratch: Scratch,
) -> None:
    """Each window is a whole nominal tile. Find its best gain, and pick the first split that ties with it."""
    table, n_listed = binned.table, 0
    for window in range(len(binned.tiles)):
        at, count = binned.tiles[window], 0
        tile = _tile(scoring, tiles, at)
        for b in range(binned.starts[window], binned.stops[window]):
            if table[b, CELL + ROWS]:
                clear(scratch.cells[count], tile.n_sums)
                add(scratch.cells[count], table[b, CELL:], tile.n_sums)
                count += 1
        floor, pick = tiles.floors[at], picks[window : window + 1]
        for n_picks in range(2):
            gain = search_levels(scoring, tile, count, key_ties[window], floor, pick[:n_picks], scratch)
            if not n_picks:
                tiles.best[at], floor = gain, max(floor, gain - ties[window])
        pick[0]["first_level"], count = n_listed, 0
        for b in range(binned.starts[window], binned.stops[window] if gain >= floor else 0):
            if table[b, CELL + ROWS]:
                if scratch.branches[count] != NO_BRANCH:
                    levels[n_listed]["code"], levels[n_listed]["branch"] = (
                        table[b, LOWEST],
                        scratch.branches[count],
                    )
                    n_listed += 1
                count += 1
        pick[0]["n_levels"] = n_listed - pick[0]["first_level"]


@kernel
def bin_by_value(fetched: ndarray, order: ndarray, table: ndarray, sizes: ndarray) -> int:
    """One bin for each window and value, which `order` sorts by. `sizes` counts each window's bins."""
    at, window, value = -1, -1, 0.0
    for i in order:
        record = fetched[i]
        if record["window"] != window or record["value"] != value:
            at, window, value = at + 1, record["window"], record["value"]
            table[at, LOWEST] = table[at, HIGHEST] = value
            sizes[window] += 1
        table[at, CELL + ROWS] += 1
        table[at, CELL + WEIGHT] += record["size"]
        table[at, CELL + SUMS + record["sum"]] += record["amount"]
    return at + 1
