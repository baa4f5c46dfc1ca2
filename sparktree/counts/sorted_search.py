"""Search sorted visits for each feature's best split.

A node's visits are summed in chunks. A chunk whose bound reaches the best gain known is summed again in
pieces, and only a piece whose bound reaches it is walked.
"""

from math import log, sqrt
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from sparktree.compiled import folded, helper, inlined, kernel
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
    describe_cut,
    least_side,
    two_sum_ceiling,
)
from sparktree.counts.question import Target, add_visit, amount_and_size
from sparktree.counts.sorting import IS_MISSING, IS_NEW, NEW_BIT, ODD_BIT, VISIT
from sparktree.counts.subsets import NO_BRANCH, Scratch, search_levels
from sparktree.tree.routing import Values, value_of

_PIECES = 4  # in a chunk


class SortedVisits(NamedTuple):
    order: ndarray
    starts: ndarray  # [slot], and the end
    batches: ndarray  # of slots, likewise
    rows: ndarray  # [visit]
    values: Values
    target: Target
    n_sums: ndarray  # [slot]
    is_flagged: bool  # IS_ODD says all that the target would


class Search(NamedTuple):
    scores: ndarray  # [feature, slot]: comes in as a floor, infinite if not asked, and leaves as a gain
    n_candidates: ndarray  # [feature, slot], if the gain is corrected
    leaders: ndarray  # [slot]: the floor that the best feature so far sets, if the rest do not matter
    ties: ndarray
    key_ties: ndarray
    n_levels: ndarray  # [feature]
    directions: ndarray
    pick_ids: ndarray  # [feature, slot], when picking
    picks: ndarray
    levels: ndarray


def most_chunks(n_visits: int) -> int:
    return 2 * int(sqrt(n_visits)) + 80


@kernel
def renumber_classes(sums: ndarray, starts: ndarray, numbers: ndarray, n_sums: ndarray) -> None:
    """Leave out the classes that a node lacks, keeping the order of the rest."""
    for slot in range(len(n_sums)):
        for k in range(len(numbers)):
            numbers[k] = 0
        for visit in range(starts[slot], starts[slot + 1]):
            numbers[sums[visit]] = 1
        count = 0
        for k in range(len(numbers)):
            numbers[k], count = count, count + numbers[k]
        for visit in range(starts[slot], starts[slot + 1]):
            sums[visit] = numbers[sums[visit]]
        n_sums[slot] = max(count, 2)


@helper
def _sum_entries(
    cell: ndarray, criterion: int, target: Target, entries: ndarray, n_sums: int, is_flagged: bool
) -> int:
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
def _count_candidates(scoring: Scoring, tile: Tile, target: Target, entries: ndarray, n_new: int) -> int:
    """All changes of value, less those too near either end."""
    weight, first = 0.0, 0
    while first < len(entries) and (weight < tile.least or not first):
        n_new -= np.int64(entries[first] >> 31)
        weight += amount_and_size(scoring.criterion, target, entries[first] & VISIT)[1]
        first += 1
    weight = 0.0
    for i in range(len(entries) - 1, first - 1, -1):
        weight += amount_and_size(scoring.criterion, target, entries[i] & VISIT)[1]
        if weight >= tile.least:
            break
        n_new -= np.int64(entries[i] >> 31)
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
def _best_cut(
    scoring: Scoring,
    tile: Tile,
    visits: SortedVisits,
    entries: ndarray,
    chunk: int,
    floor: float,
    stops: bool,
    scratch: Scratch,
) -> tuple[float, int]:
    """As _walk_piece, over the whole tile. If it stops, scratch.sums[0] is the left side."""
    cells, left, before, n_sums = scratch.cells, scratch.sums[0], scratch.sums[1], tile.n_sums
    n_chunks, size, target = (len(entries) + chunk - 1) // chunk, chunk // _PIECES, visits.target
    if not stops:  # the cuts between chunks raise the floor cheaply
        clear(before, n_sums)
        for c in range(1, n_chunks):
            add(before, cells[c - 1], n_sums)
            if entries[c * chunk] >= IS_NEW:
                floor = max(floor, best_gain(scoring, tile, before, floor))
    best, best_at = NO_GAIN, -1
    clear(before, n_sums)
    for c in range(n_chunks):
        cell = cells[c]
        if not scratch.keys[c] or (n_chunks > 1 and cell_bound(scoring, tile, before, cell, floor) < floor):
            add(before, cell, n_sums)
            continue
        for start in range(c * chunk, min((c + 1) * chunk, len(entries)), size):
            piece = entries[start : start + size]
            if len(piece) == len(entries) or (
                _sum_entries(cell, scoring.criterion, target, piece, n_sums, visits.is_flagged)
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


@inlined
def _n_present(entries: ndarray) -> int:
    low, high = 0, len(entries)
    if not entries[high - 1] & IS_MISSING:
        return high
    while low < high:
        middle = (low + high) >> 1
        low, high = (low, middle) if entries[middle] & IS_MISSING else (middle + 1, high)
    return low


@folded
def _search_tile(
    scoring: Scoring,
    visits: SortedVisits,
    search: Search,
    feature: int,
    slot: int,
    floor: float,
    scratch: Scratch,
) -> float:
    entries = visits.order[feature, visits.starts[slot] : visits.starts[slot + 1]]
    target, n_sums, n_present = visits.target, visits.n_sums[slot], _n_present(entries)
    cells, total, missing = scratch.cells, scratch.sums[2], scratch.sums[3]
    is_nominal, pick_id = search.n_levels[feature] > 0, 0
    if len(search.picks):
        pick_id = search.pick_ids[feature, slot]
    picks = search.picks[pick_id : pick_id + 1]

    clear(missing, n_sums)
    for i in range(n_present, len(entries) if scoring.learns_missing else 0):
        add_visit(missing, scoring.criterion, target, entries[i] & VISIT)
    clear(total, n_sums)
    add(total, missing, n_sums)
    chunk = _PIECES * max(32, 2 * n_sums, int(sqrt(n_present)) >> 1)
    n_cells = n_new = start = 0
    while start < n_present:
        stop = start + 1 if is_nominal else min(start + chunk, n_present)
        while is_nominal and stop < n_present and entries[stop] < IS_NEW:
            stop += 1
        changes = _sum_entries(
            cells[n_cells], scoring.criterion, target, entries[start:stop], n_sums, visits.is_flagged
        )
        add(total, cells[n_cells], n_sums)
        scratch.keys[n_cells] = changes
        n_cells, n_new, start = n_cells + 1, n_new + changes, stop

    least = scoring.min_side if is_nominal else least_side(scoring, total)
    tile = Tile(total, missing, n_sums, least, search.directions[feature])
    if is_nominal:
        gain = search_levels(scoring, tile, n_cells, search.key_ties[slot], floor, picks, scratch)
        if len(picks):
            _list_levels(visits, feature, entries, n_cells, picks[0], search.levels, scratch)
        return gain

    if scoring.is_corrected and not len(picks):
        n_candidates = _count_candidates(scoring, tile, target, entries[:n_present], n_new)
        search.n_candidates[feature, slot] = n_candidates
        floor = max(floor, log(max(n_candidates, 1)))
    gain, at = _best_cut(scoring, tile, visits, entries[:n_present], chunk, floor, len(picks) > 0, scratch)
    if len(picks) and at > 0:
        describe_cut(scoring, tile, scratch.sums[0], floor, picks[0])
        picks[0]["below"] = picks[0]["above"] = np.inf
        if at < n_present:
            picks[0]["below"] = value_of(visits.values, feature, visits.rows[entries[at - 1] & VISIT])
            picks[0]["above"] = value_of(visits.values, feature, visits.rows[entries[at] & VISIT])
    return gain


@helper
def _list_levels(
    visits: SortedVisits,
    feature: int,
    entries: ndarray,
    count: int,
    pick: np.void,
    levels: ndarray,
    scratch: Scratch,
) -> None:
    start = 0
    for i in range(count):
        if scratch.branches[i] != NO_BRANCH:
            level = levels[pick["first_level"] + pick["n_levels"]]
            level["code"] = value_of(visits.values, feature, visits.rows[entries[start] & VISIT])
            level["branch"] = scratch.branches[i]
            pick["n_levels"] += 1
        start += int(scratch.cells[i, ROWS])


@kernel
def search_features(
    scoring: Scoring, visits: SortedVisits, search: Search, features: ndarray, scratch: Scratch
) -> None:
    for batch in range(len(visits.batches) - 1):
        for feature in features:
            for slot in range(visits.batches[batch], visits.batches[batch + 1]):
                floor, gain = search.scores[feature, slot], NO_GAIN
                if floor < np.inf:
                    floor = max(floor, search.leaders[slot]) if len(search.leaders) else floor
                    gain = _search_tile(scoring, visits, search, feature, slot, floor, scratch)
                    # Threads may overwrite each other here, but any value written is a true floor.
                    if len(search.leaders) and gain - search.ties[slot] > search.leaders[slot]:
                        search.leaders[slot] = gain - search.ties[slot]
                search.scores[feature, slot] = gain
