"""Search sorted visits for each feature's best split."""

from math import log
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
from sparktree.counts.question import Target, add_visit
from sparktree.counts.sorted_cuts import (
    LEFT,
    MISSING,
    TOTAL,
    ZEROS,
    Run,
    SortedVisits,
    best_cut,
    chunk_end,
    chunk_size,
    count_candidates,
    sum_entries,
)
from sparktree.counts.sorting import IS_MISSING, IS_NEW, VISIT
from sparktree.counts.subsets import NO_BRANCH, Scratch, search_levels
from sparktree.tree.values import Values, value_of


class Search(NamedTuple):
    scores: ndarray  # [feature, slot]: comes in as a floor, infinite if not asked, and leaves as a gain
    n_candidates: ndarray  # [feature, slot], if the gain is corrected
    leaders: ndarray  # [slot]: the floor that the best feature so far sets, if the rest do not matter
    ties: ndarray
    key_ties: ndarray
    directions: ndarray  # [feature]
    pick_ids: ndarray  # [feature, slot], when picking
    picks: ndarray
    levels: ndarray


class Lists(NamedTuple):
    order: ndarray  # [list, visit]
    features: ndarray  # [list]
    own: ndarray  # the lists to search
    batches: ndarray  # where each batch of slots starts, and the end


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
def _floor(search: Search, feature: int, slot: int) -> float:
    floor = search.scores[feature, slot]
    return max(floor, search.leaders[slot]) if len(search.leaders) else floor


@inlined
def _report(search: Search, feature: int, slot: int, gain: float) -> None:
    search.scores[feature, slot] = gain
    # Threads may overwrite each other here, but any value written is a true floor.
    if len(search.leaders) and gain - search.ties[slot] > search.leaders[slot]:
        search.leaders[slot] = gain - search.ties[slot]


@inlined
def _start_totals(scoring: Scoring, target: Target, entries: ndarray, n_sums: int, sums: ndarray) -> int:
    """Sets MISSING and TOTAL to the missing rows that count. Returns how many entries have a value."""
    n_present = _n_present(entries)
    clear(sums[MISSING], n_sums)
    for i in range(n_present, len(entries) if scoring.learns_missing else 0):
        add_visit(sums[MISSING], scoring.criterion, target, entries[i] & VISIT)
    clear(sums[TOTAL], n_sums)
    add(sums[TOTAL], sums[MISSING], n_sums)
    return n_present


@folded
def search_run(
    scoring: Scoring,
    visits: SortedVisits,
    search: Search,
    feature: int,
    slot: int,
    whole: Run,
    scratch: Scratch,
) -> None:
    """One ordered feature at one node that is asked about."""
    target, n_sums, floor = visits.target, visits.n_sums[slot], _floor(search, feature, slot)
    total, zeros = scratch.sums[TOTAL], scratch.sums[ZEROS]
    n_present = _start_totals(scoring, target, whole.entries, n_sums, scratch.sums)
    run, chunk = Run(whole.entries[:n_present], whole.zeros_at), chunk_size(n_present, n_sums)
    n_chunks = n_new = start = 0
    while start < n_present:
        cell, stop = scratch.cells[n_chunks], chunk_end(run, start, chunk)
        changes = sum_entries(
            cell, scoring.criterion, target, run.entries[start:stop], n_sums, visits.is_flagged
        )
        if start == run.zeros_at:
            clear(cell, n_sums)
            add(cell, zeros, n_sums)
        add(total, cell, n_sums)
        scratch.keys[n_chunks] = changes
        n_chunks, n_new, start = n_chunks + 1, n_new + changes, stop

    tile = Tile(total, scratch.sums[MISSING], n_sums, least_side(scoring, total), search.directions[feature])
    is_picking = len(search.picks) > 0
    if scoring.is_corrected and not is_picking:
        n_candidates = count_candidates(scoring, tile, target, run, zeros, n_new)
        search.n_candidates[feature, slot] = n_candidates
        floor = max(floor, log(max(n_candidates, 1)))
    gain, at = best_cut(scoring, tile, visits, run, chunk, n_chunks, floor, is_picking, scratch)
    if is_picking and at > 0:
        pick = search.picks[search.pick_ids[feature, slot]]
        describe_cut(scoring, tile, scratch.sums[LEFT], floor, pick)
        pick["below"] = _value(visits.values, visits.rows, feature, run, at - 1) if at < n_present else np.inf
        pick["above"] = _value(visits.values, visits.rows, feature, run, at) if at < n_present else np.inf
    _report(search, feature, slot, gain)


@helper
def _value(values: Values, rows: ndarray, feature: int, run: Run, at: int) -> float:
    return 0.0 if at == run.zeros_at else value_of(values, feature, rows[run.entries[at] & VISIT])


@kernel
def search_ordered(
    scoring: Scoring, visits: SortedVisits, search: Search, lists: Lists, scratch: Scratch
) -> None:
    for batch in range(len(lists.batches) - 1):
        for index in lists.own:
            feature = lists.features[index]
            for slot in range(lists.batches[batch], lists.batches[batch + 1]):
                if search.scores[feature, slot] == np.inf:
                    search.scores[feature, slot] = NO_GAIN
                else:
                    entries = lists.order[index, visits.starts[slot] : visits.starts[slot + 1]]
                    search_run(scoring, visits, search, feature, slot, Run(entries, -1), scratch)


@kernel
def search_nominal(
    scoring: Scoring, visits: SortedVisits, search: Search, lists: Lists, scratch: Scratch
) -> None:
    """A kernel of its own, which a table of numbers need not compile."""
    total, missing, target = scratch.sums[TOTAL], scratch.sums[MISSING], visits.target
    for slot in range(len(visits.starts) - 1):
        for index in lists.own:
            feature, n_sums = lists.features[index], visits.n_sums[slot]
            if search.scores[feature, slot] == np.inf:
                search.scores[feature, slot] = NO_GAIN
                continue
            entries = lists.order[index, visits.starts[slot] : visits.starts[slot + 1]]
            n_present, n_cells, start = _start_totals(scoring, target, entries, n_sums, scratch.sums), 0, 0
            while start < n_present:
                cell, stop = scratch.cells[n_cells], start + 1
                while stop < n_present and entries[stop] < IS_NEW:
                    stop += 1
                sum_entries(cell, scoring.criterion, target, entries[start:stop], n_sums, visits.is_flagged)
                add(total, cell, n_sums)
                n_cells, start = n_cells + 1, stop

            tile = Tile(total, missing, n_sums, scoring.min_side, search.directions[feature])
            pick_id = search.pick_ids[feature, slot] if len(search.picks) else 0
            picks, floor = search.picks[pick_id : pick_id + 1], _floor(search, feature, slot)
            gain = search_levels(scoring, tile, n_cells, search.key_ties[slot], floor, picks, scratch)
            _report(search, feature, slot, gain)
            start = 0
            for i in range(n_cells if len(picks) else 0):
                if scratch.branches[i] != NO_BRANCH:
                    level = search.levels[picks[0]["first_level"] + picks[0]["n_levels"]]
                    level["code"] = value_of(visits.values, feature, visits.rows[entries[start] & VISIT])
                    level["branch"] = scratch.branches[i]
                    picks[0]["n_levels"] += 1
                start += int(scratch.cells[i, ROWS])
