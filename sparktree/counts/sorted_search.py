"""Search sorted visits for each feature's best split."""

from math import log, sqrt
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from sparktree.compiled import folded, helper, inlined, kernel
from sparktree.counts.gains import (
    NO_GAIN,
    ROWS,
    Scoring,
    Tile,
    add,
    clear,
    describe_cut,
    least_side,
)
from sparktree.counts.question import add_visit
from sparktree.counts.sorted_cuts import (
    LEFT,
    MISSING,
    PIECES,
    TOTAL,
    ZEROS,
    Run,
    SortedVisits,
    best_cut,
    chunk_end,
    count_candidates,
    sum_entries,
)
from sparktree.counts.sorting import IS_MISSING, IS_NEW, VISIT
from sparktree.counts.subsets import NO_BRANCH, Scratch, search_levels
from sparktree.tree.values import value_of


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


@inlined
def _n_present(entries: ndarray) -> int:
    low, high = 0, len(entries)
    if not entries[high - 1] & IS_MISSING:
        return high
    while low < high:
        middle = (low + high) >> 1
        low, high = (low, middle) if entries[middle] & IS_MISSING else (middle + 1, high)
    return low


@inlined
def _value(visits: SortedVisits, feature: int, run: Run, at: int) -> float:
    if at == run.zeros_at:
        return 0.0
    return value_of(visits.values, feature, visits.rows[run.entries[at] & VISIT])


@folded
def _tile_gain(
    scoring: Scoring,
    visits: SortedVisits,
    search: Search,
    feature: int,
    slot: int,
    run: Run,
    floor: float,
    scratch: Scratch,
) -> float:
    entries, target, n_sums, n_present = (
        run.entries,
        visits.target,
        visits.n_sums[slot],
        _n_present(run.entries),
    )
    present = Run(entries[:n_present], run.zeros_at)
    cells, total, missing, zeros = (
        scratch.cells,
        scratch.sums[TOTAL],
        scratch.sums[MISSING],
        scratch.sums[ZEROS],
    )
    is_nominal, pick_id = search.n_levels[feature] > 0, 0
    if len(search.picks):
        pick_id = search.pick_ids[feature, slot]
    picks = search.picks[pick_id : pick_id + 1]

    clear(missing, n_sums)
    for i in range(n_present, len(entries) if scoring.learns_missing else 0):
        add_visit(missing, scoring.criterion, target, entries[i] & VISIT)
    clear(total, n_sums)
    add(total, missing, n_sums)
    chunk = PIECES * max(32, 2 * n_sums, int(sqrt(n_present)) >> 1)
    n_cells = n_new = start = 0
    while start < n_present:
        stop = start + 1 if is_nominal else chunk_end(present, start, chunk)
        while is_nominal and stop < n_present and entries[stop] < IS_NEW:
            stop += 1
        changes = sum_entries(
            cells[n_cells], scoring.criterion, target, entries[start:stop], n_sums, visits.is_flagged
        )
        if start == run.zeros_at:
            clear(cells[n_cells], n_sums)
            add(cells[n_cells], zeros, n_sums)
        add(total, cells[n_cells], n_sums)
        scratch.keys[n_cells] = changes
        n_cells, n_new, start = n_cells + 1, n_new + changes, stop

    least = scoring.min_side if is_nominal else least_side(scoring, total)
    tile = Tile(total, missing, n_sums, least, search.directions[feature])
    if is_nominal:
        gain = search_levels(scoring, tile, n_cells, search.key_ties[slot], floor, picks, scratch)
        if len(picks):
            _list_levels(visits, feature, run, n_cells, picks[0], search.levels, scratch)
        return gain

    if scoring.is_corrected and not len(picks):
        n_candidates = count_candidates(scoring, tile, target, present, zeros, n_new)
        search.n_candidates[feature, slot] = n_candidates
        floor = max(floor, log(max(n_candidates, 1)))
    gain, at = best_cut(scoring, tile, visits, present, chunk, n_cells, floor, len(picks) > 0, scratch)
    if len(picks) and at > 0:
        describe_cut(scoring, tile, scratch.sums[LEFT], floor, picks[0])
        picks[0]["below"] = picks[0]["above"] = np.inf
        if at < n_present:
            picks[0]["below"] = _value(visits, feature, run, at - 1)
            picks[0]["above"] = _value(visits, feature, run, at)
    return gain


@helper
def _list_levels(
    visits: SortedVisits,
    feature: int,
    run: Run,
    count: int,
    pick: np.void,
    levels: ndarray,
    scratch: Scratch,
) -> None:
    start = 0
    for i in range(count):
        if scratch.branches[i] != NO_BRANCH:
            level = levels[pick["first_level"] + pick["n_levels"]]
            level["code"] = _value(visits, feature, run, start)
            level["branch"] = scratch.branches[i]
            pick["n_levels"] += 1
        start += int(scratch.cells[i, ROWS])


@folded
def search_tile(
    scoring: Scoring,
    visits: SortedVisits,
    search: Search,
    feature: int,
    slot: int,
    run: Run,
    scratch: Scratch,
) -> None:
    floor, gain = search.scores[feature, slot], NO_GAIN
    if floor < np.inf:
        floor = max(floor, search.leaders[slot]) if len(search.leaders) else floor
        gain = _tile_gain(scoring, visits, search, feature, slot, run, floor, scratch)
        # Threads may overwrite each other here, but any value written is a true floor.
        if len(search.leaders) and gain - search.ties[slot] > search.leaders[slot]:
            search.leaders[slot] = gain - search.ties[slot]
    search.scores[feature, slot] = gain


@kernel
def search_lists(
    scoring: Scoring,
    visits: SortedVisits,
    search: Search,
    order: ndarray,
    features: ndarray,
    lists: ndarray,
    batches: ndarray,
    scratch: Scratch,
) -> None:
    """order[i] is the list of features[i]. The slots are taken a batch at a time."""
    for batch in range(len(batches) - 1):
        for index in lists:
            for slot in range(batches[batch], batches[batch + 1]):
                run = Run(order[index, visits.starts[slot] : visits.starts[slot + 1]], -1)
                search_tile(scoring, visits, search, features[index], slot, run, scratch)
