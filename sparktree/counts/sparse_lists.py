"""Sorted lists of sparse features, without the zeros: a node's zeros are what its other rows leave."""

import numpy as np
from numpy import ndarray

from sparktree.compiled import kernel
from sparktree.counts.gains import NO_GAIN, ROWS, Scoring, clear, keep_the_rest
from sparktree.counts.parting import Moves
from sparktree.counts.question import add_visit
from sparktree.counts.sorted_cuts import ZEROS, Run, SortedVisits
from sparktree.counts.sorted_search import Search, search_run
from sparktree.counts.sorting import IS_NEW, VISIT, entries_of
from sparktree.counts.subsets import Scratch
from sparktree.tree.values import Values

_BELOW_ZERO_BIT, _FEATURE_BIT = np.uint64(32), np.uint64(33)


class SparseList:
    """Some features' entries, by node, feature and value. The high half of each names its feature."""

    def __init__(
        self, values: Values, features: ndarray, rows: ndarray, is_odd: ndarray, starts: ndarray
    ) -> None:
        cells = values.sparse.cells(rows)
        cells = cells.take(np.isin(cells.features, features, kind="table"))
        order = np.argsort(cells.numbers)
        cells = cells.take(order[np.argsort(cells.features.astype(np.uint16)[order], kind="stable")])
        entries = entries_of(cells.rows, cells.numbers, is_odd)
        entries[np.diff(cells.features, prepend=-1) != 0] |= IS_NEW
        is_negative = (cells.numbers < 0).astype(np.uint64)
        self.entries = (
            cells.features.astype(np.uint64) << _FEATURE_BIT | is_negative << _BELOW_ZERO_BIT | entries
        )
        self.features, self.starts = features, np.array([0, len(entries)])
        self.sizes = np.bincount(cells.rows, minlength=len(rows)).astype(np.int32)  # [visit]
        if len(starts) > 2:
            self.move(Moves.into_slots(starts), starts)

    def move(self, moves: Moves, visit_starts: ndarray) -> None:
        sizes = np.empty(len(moves.places), np.int32)
        sizes[moves.places] = self.sizes[moves.origins]
        self.sizes, self.starts = sizes, np.r_[0, np.cumsum(sizes)][visit_starts]
        old, self.entries = self.entries, np.empty(self.starts[-1], np.uint64)
        moves.apply(old, self.entries, self.starts)

    def search(self, scoring: Scoring, visits: SortedVisits, search: Search, scratch: Scratch) -> None:
        spare = np.empty(np.diff(visits.starts).max() + 1, np.uint32)
        whole = np.empty(scratch.sums.shape[1])
        _search(scoring, visits, search, self.features, self.entries, self.starts, spare, whole, scratch)


@kernel
def _search(
    scoring: Scoring,
    visits: SortedVisits,
    search: Search,
    features: ndarray,
    entries: ndarray,
    starts: ndarray,
    spare: ndarray,
    whole: ndarray,
    scratch: Scratch,
) -> None:
    zeros, criterion, target = scratch.sums[ZEROS], scoring.criterion, visits.target
    for slot in range(len(starts) - 1):
        n_sums, stop = visits.n_sums[slot], starts[slot]
        clear(whole, n_sums)
        for visit in range(visits.starts[slot], visits.starts[slot + 1]):
            add_visit(whole, criterion, target, visit)
        for feature in features:
            start = stop
            while stop < starts[slot + 1] and np.int64(entries[stop] >> _FEATURE_BIT) == feature:
                stop += 1
            if start == stop or search.scores[feature, slot] == np.inf:
                search.scores[feature, slot] = NO_GAIN
                continue
            own, has_zeros, n_negative = entries[start:stop], stop - start < whole[ROWS], 0
            clear(zeros, n_sums)
            for i in range(len(own)):
                is_negative = bool(own[i] >> _BELOW_ZERO_BIT & np.uint64(1))
                spare[i + (has_zeros and not is_negative)] = np.uint32(own[i])
                n_negative += is_negative
                add_visit(zeros, criterion, target, np.uint32(own[i]) & VISIT)
            keep_the_rest(zeros, whole, n_sums)
            if has_zeros:
                spare[n_negative] = IS_NEW
            run = Run(spare[: len(own) + has_zeros], n_negative if has_zeros else -1)
            search_run(scoring, visits, search, feature, slot, run, scratch)
