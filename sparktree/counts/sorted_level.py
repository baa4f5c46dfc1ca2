"""A level of nodes whose rows are all in memory, sorted."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise

import numpy as np
from numpy import ndarray

from sparktree.counts.blocks import Block
from sparktree.counts.gains import ENTROPY, GINI, PICK
from sparktree.counts.parting import STRIP, Moves, grouped_by_slot, split_in_two
from sparktree.counts.question import Picks, Question
from sparktree.counts.sorted_cuts import SortedVisits, most_chunks
from sparktree.counts.sorted_search import (
    Lists,
    Search,
    renumber_classes,
    search_nominal,
    search_ordered,
)
from sparktree.counts.sorting import sort_visits
from sparktree.counts.sparse_lists import SparseList
from sparktree.counts.subsets import Scratch
from sparktree.counts.tally import EndCounter, Ends, Tally
from sparktree.counts.threads import Result, in_threads, shares
from sparktree.counts.visits import Route, marked, slots_of
from sparktree.tree.forest import LEVEL, Forest, offsets
from sparktree.tree.routing import ARRIVE, AT_LEAF, END, PASS, Visits, step_down, walk
from sparktree.tree.values import SPARSE

_THREAD_WORK = 100_000  # fewer values than this are done before a thread has started
_FEW_CLASSES = 2
_BATCH_VISITS = 1 << 15  # what is looked up about this many stays in the cache from feature to feature


class SortedLevel:
    def __init__(
        self, block: Block, n_levels: ndarray, forest: Forest, nodes: ndarray, n_threads: int
    ) -> None:
        self.block, self.n_levels, self.forest, self.n_threads = block, n_levels, forest, n_threads
        self.visits = Visits.join(list(Route(forest, marked(forest, (nodes, ARRIVE))).visits(block)))
        self.nodes, self.starts = nodes, np.array([0, len(self.visits.row)])
        if len(nodes) > 1:
            self.visits, self.starts, _ = grouped_by_slot(slots_of(forest, nodes), len(nodes), self.visits)
        self._step: tuple[ndarray, Visits, ndarray] | None = None
        self.dense = np.flatnonzero(block.values.place != SPARSE)  # the features of `order`
        self.order = np.empty((len(self.dense), self.starts[-1]), np.uint32)
        is_odd = block.labels.take(self.visits.row) == 1
        self.by_lists(partial(self._sort, is_odd))
        self.sparse = in_threads(
            lambda some: SparseList(block.values, some, self.visits.row, is_odd, self.starts),
            shares(np.flatnonzero(block.values.place == SPARSE), n_threads),
            n_threads,
        )

    def _sort(self, is_odd: ndarray, lists: ndarray) -> None:
        """Small nodes are sorted a batch at a time, and then parted."""
        for first, stop in pairwise(_batches(self.starts)):
            begin, end = self.starts[[first, stop]].tolist()
            starts, keys = self.starts[first : stop + 1] - begin, np.empty(end - begin, np.uint64)
            moves, rows = Moves.into_slots(starts) if stop - first > 1 else None, self.visits.row[begin:end]
            for index, feature in zip(lists, self.dense[lists], strict=True):
                out = self.order[index, begin:end]
                sort_visits(self.block.values, feature, rows, is_odd[begin:end], keys, out)
                if moves:
                    moves.apply(out.copy(), out, starts)
                if begin:
                    out += begin

    def search(self, question: Question) -> "SortedOffers":
        target = question.target(self.forest, self.block, self.visits, self._step and self._step[0])
        n_sums = np.full(len(self.nodes), question.n_sums)
        if question.n_sums > _FEW_CLASSES:
            renumber_classes(target.sums, self.starts, np.empty(question.n_sums, np.int64), n_sums)
        visits = SortedVisits(
            self.starts,
            self.visits.row,
            self.block.values,
            target,
            n_sums,
            question.n_sums == 2
            and question.scoring.criterion in (GINI, ENTROPY)
            and not len(target.amounts),
        )
        offers = SortedOffers(
            self, question, visits, np.ascontiguousarray(np.where(question.asked, question.floors, np.inf))
        )
        offers.scan(offers.gains, leaders=question.floors.copy() if question.n_best == 1 else np.zeros(0))
        return offers

    def tally(self, parents: ndarray) -> tuple[Tally, Tally]:
        """The rows that these nodes send to each child, and those that stop."""
        children = self.forest.children(parents)
        marks = marked(self.forest, (parents, PASS | END), (children, END))
        placed, unplaced = self._stepped()
        walked = walk(self.forest, self.block.values, self.visits.take(unplaced), marks)
        counter = EndCounter(self.forest, np.r_[children, parents])
        counted = self._by_parts(lambda part: counter.count([(self.block, placed.take(part))]))
        ends = reduce(Ends.merge, counted, counter.count((self.block, each) for each, _ in walked)).at_nodes
        return ends.take(slice(len(children))), ends.take(slice(len(children), None))

    def descend(self, children: ndarray) -> None:
        """Become the level of these children, which must follow the order of their parents."""
        marks = marked(self.forest, (self.nodes, PASS), (children, ARRIVE))
        visits, unplaced = self._stepped()
        parts, found = zip(
            *walk(self.forest, self.block.values, self.visits.take(unplaced), marks), strict=True
        )
        walked, origins = Visits.join(list(parts)), unplaced[np.concatenate(found)]
        if (np.diff(origins) > 0).all() and self.forest.nodes["n_children"][self.nodes].max() == 2:
            visits.node[origins], visits.fraction[origins] = walked.node, walked.fraction
            self._regroup(children, visits, None)
        else:
            origins = np.r_[: len(visits.row), origins]
            order = np.argsort(origins, kind="stable")
            self._regroup(children, Visits.join([visits, walked]).take(order), origins[order])
        self._step = None

    def _stepped(self) -> tuple[Visits, ndarray]:
        """The visits moved down by the splits alone, and which of them the splits could not place.

        Those, and the visits to leaves, are at node -1.
        """
        if self._step is None:
            branches, nodes = steps = np.empty((2, len(self.visits.row)), np.int32)

            def step(part: slice) -> ndarray:
                step_down(self.forest, self.block.values, self.visits.take(part), steps[:, part])
                return part.start + np.flatnonzero((nodes[part] < 0) & (branches[part] != AT_LEAF))

            self._step = branches, self.visits._replace(node=nodes), np.concatenate(self._by_parts(step))
        return self._step[1:]

    def _regroup(self, nodes: ndarray, visits: Visits, origins: ndarray | None) -> None:
        """origins[i] is the old visit behind visits[i]; None if that is i and every parent is binary."""
        node_slots, n_old = slots_of(self.forest, nodes), self.starts[-1]
        grouped, starts, places = grouped_by_slot(
            node_slots, len(nodes), visits, self._parts(len(visits.row))
        )
        if origins is None:
            self._split_in_two(self._binary_plans(self.nodes, node_slots, starts), places, starts)
        if origins is not None or self.sparse:
            sources = np.arange(n_old) if origins is None else origins
            moves = Moves.of(sources, node_slots.take(visits.node), places, n_old)
            in_threads(lambda each: each.move(moves, starts), self.sparse, self.n_threads)
            if origins is not None:
                self._split_in_many(moves, starts)
        self.nodes, self.starts, self.visits = nodes, starts, grouped

    def _split_in_two(self, plans: ndarray, places: ndarray, starts: ndarray) -> None:
        batches, room = _batches(np.r_[plans[:, 0], self.starts[-1]]), np.diff(starts).max() + 1

        def split(lists: ndarray) -> None:
            spare, sides = np.empty(room, np.uint32), np.empty(STRIP, np.uint32)
            split_in_two(self.order, lists, plans, batches, places, spare, sides)

        self.by_lists(split)

    def _split_in_many(self, moves: Moves, starts: ndarray) -> None:
        old = self.order
        if starts[-1] > old.shape[1]:
            self.order = np.empty((len(old), starts[-1]), np.uint32)

        def split(lists: ndarray) -> None:
            for index in lists:
                moves.apply(old[index, : self.starts[-1]].copy(), self.order[index], starts)

        self.by_lists(split)

    def _binary_plans(self, parents: ndarray, node_slots: ndarray, starts: ndarray) -> ndarray:
        inner = np.flatnonzero(self.forest.nodes["n_children"][parents])
        pairs = node_slots[self.forest.children(parents[inner])].reshape(-1, 2)
        sizes = np.where(pairs >= 0, np.diff(starts)[pairs], 0)
        first = offsets(sizes.sum(axis=1))
        plans = [
            self.starts[inner],
            self.starts[inner + 1],
            first,
            first + sizes[:, 0],
            first + sizes.sum(axis=1),
        ]
        return np.column_stack(plans)[sizes.any(axis=1)]

    def _parts(self, n_visits: int) -> list[slice]:
        size = max(_THREAD_WORK, -(-n_visits // self.n_threads))
        return [slice(at, at + size) for at in range(0, n_visits, size)]

    def _by_parts(self, work: Callable[[slice], Result]) -> list[Result]:
        return in_threads(work, self._parts(len(self.visits.row)), self.n_threads)

    def by_lists(self, work: Callable[[ndarray], None]) -> None:
        """Gives each thread some of the lists in `order`."""
        n_threads = self.n_threads if self.starts[-1] * len(self.order) > _THREAD_WORK else 1
        in_threads(work, shares(np.arange(len(self.order)), n_threads), n_threads)


def _batches(starts: ndarray) -> ndarray:
    """Where each batch of neighbouring nodes starts, and the end."""
    is_first = (np.diff(starts[:-1] // _BATCH_VISITS, prepend=-1) > 0) | (np.diff(starts) > _BATCH_VISITS)
    return np.r_[np.flatnonzero(is_first), len(starts) - 1]


@dataclass
class SortedOffers:
    level: SortedLevel
    question: Question
    visits: SortedVisits
    gains: ndarray

    def __post_init__(self) -> None:
        self.fewest = self.most = np.zeros(self.gains.shape if self.question.scoring.is_corrected else (0, 0))

    def pick(self, features: ndarray, slots: ndarray, floors: ndarray) -> Picks:
        scores, pick_ids = np.full(self.gains.shape, np.inf), np.empty(self.gains.shape, np.int32)
        scores[features, slots], pick_ids[features, slots] = floors, np.arange(len(slots))
        room = np.minimum(self.level.n_levels[features], np.diff(self.level.starts)[slots])
        picks = Picks(np.zeros(len(slots), PICK), np.empty(room.sum(), LEVEL))
        picks.records["first_level"] = offsets(room)
        self.scan(scores, np.zeros(0), pick_ids, picks)
        return picks

    def scan(
        self, scores: ndarray, leaders: ndarray, pick_ids: ndarray | None = None, picks: Picks | None = None
    ) -> None:
        question, level, n_levels = self.question, self.level, self.level.n_levels
        search = Search(
            scores,
            self.fewest,
            leaders,
            question.ties,
            question.key_ties,
            question.monotone,
            np.zeros((0, 0), np.int32) if pick_ids is None else pick_ids,
            *(picks or (np.zeros(0, PICK), np.zeros(0, LEVEL))),
        )
        largest, batches = np.diff(level.starts).max(), _batches(level.starts)
        n_cells = max(most_chunks(largest), min(n_levels.max(), largest))
        task, scratch = (question.scoring, self.visits, search), partial(Scratch.of, n_cells, question.n_sums)

        def search_lists(own: ndarray) -> None:
            is_nominal = n_levels[level.dense[own]] > 0
            for run, some in (search_ordered, own[~is_nominal]), (search_nominal, own[is_nominal]):
                if len(some):
                    run(*task, Lists(level.order, level.dense, some, batches), scratch())

        level.by_lists(search_lists)
        in_threads(lambda each: each.search(*task, scratch()), level.sparse, level.n_threads)
