"""Where the rows are, and how a level of nodes asks them for counts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol, Self, TypeVar

import numpy as np
from numpy import ndarray

from sparktree.counts.bins import Spread
from sparktree.counts.blocks import Block
from sparktree.counts.counted_search import CountedSearch
from sparktree.counts.question import Offers, Question
from sparktree.counts.roles import RowSize
from sparktree.counts.sorting import MOST_VISITS
from sparktree.counts.tally import EndCounter, Ends, Tally
from sparktree.counts.visits import Route, marked
from sparktree.learn.settings import Settings
from sparktree.tree.forest import Forest
from sparktree.tree.routing import END, PASS

_ROW_BYTES = 96  # what a row of a sorted level needs besides its features: visits, targets and sort keys
_CELL_BYTES = 64  # and a value of a sparse feature, while it is sorted
_TILE_BYTES = 40  # and each feature of each node, for its gain
MOST_BLOCK_ROWS = 1 << 17


class Mergeable(Protocol):
    def merge(self, other: Self) -> Self: ...


Result = TypeVar("Result", bound=Mergeable)
Job = Callable[[Iterable[Block]], Result]


class Level(Protocol):
    """Nodes that are worked on together."""

    forest: Forest
    nodes: ndarray

    def search(self, question: Question) -> Offers: ...

    def tally(self, parents: ndarray) -> tuple[Tally, Tally]:
        """The rows that these nodes send to each child, and those that stop."""


class Step(Protocol):
    """The work to do on the way down a tree."""

    def __call__(self, level: Level) -> ndarray:
        """Returns the children to go on with, in order."""

    def close(self, source: "Source", forest: Forest, roots: ndarray) -> None:
        """Called in a task on its finished subtrees, while their rows are at hand."""


@dataclass(frozen=True)
class Room:
    """What one task, or the driver, may hold."""

    budget: int  # bytes
    sorted_rows: int  # of a sorted level
    local_rows: int  # a node this small is finished in one place
    sorted_nodes: int
    block_rows: int

    @classmethod
    def of(cls, settings: Settings, row: RowSize) -> "Room":
        budget, wanted = settings.max_memory_in_mb << 20, settings.max_local_rows
        list_bytes = 4 * row.n_dense + _CELL_BYTES * row.n_cells
        rows = min(int(budget / (row.value_bytes + list_bytes + _ROW_BYTES)), MOST_VISITS - 1)
        return cls(
            budget,
            sorted_rows=rows,
            local_rows=rows if wanted is None else min(wanted, rows),
            sorted_nodes=max(budget // 2 // (_TILE_BYTES * row.n_features), 2),
            block_rows=int(np.clip(budget // 16 // max(row.value_bytes, 1), 256, MOST_BLOCK_ROWS)),
        )


class Source(ABC):
    spread: Spread
    room: Room
    is_weighted: bool

    @abstractmethod
    def run(self, job: Job[Result]) -> Result:
        """One pass over all the rows."""

    @abstractmethod
    def finish(self, forest: Forest, nodes: ndarray, step: Step) -> None:
        """Take the step all the way down from these small nodes."""

    @abstractmethod
    def deal_folds(self, n_folds: int, seed: int) -> None:
        """Give every row a fold."""

    def search(self, forest: Forest, nodes: ndarray, question: Question, shortlist: int = 1) -> CountedSearch:
        return CountedSearch(self.run, self.spread, self.room.budget, forest, nodes, question, shortlist)

    def batches(self, forest: Forest, nodes: ndarray) -> list[ndarray]:
        """A counted search keeps two cells and some scores for every feature of every node."""
        tile_bytes = 8 * forest.totals.shape[1] + 160
        most = self.room.budget // 4 // (tile_bytes * len(self.spread.n_levels))
        return pack_nodes(nodes, np.ones(len(nodes)), most)

    def count_ends(self, forest: Forest, ends: ndarray, inner: ndarray, finds_strays: bool = False) -> Ends:
        """The rows that come to each of `ends`, then those that stop at each of `inner`."""
        route = Route(forest, marked(forest, (ends, END), (inner, PASS | END)))
        counter = EndCounter(forest, np.r_[ends, inner], finds_strays)
        return self.run(
            lambda blocks: counter.count((block, each) for block in blocks for each in route.visits(block))
        )

    def count_refill(self, forest: Forest, trial: Forest, leaves: ndarray, inner: ndarray) -> Ends:
        """`count_ends` for whole subtrees of `trial`, which is `forest` with some subtrees raised."""
        return self.count_ends(trial, leaves, inner, finds_strays=True)


@dataclass
class CountedLevel:
    """A level too large for one place: each question is answered by passes."""

    source: Source
    forest: Forest
    nodes: ndarray
    searched: CountedSearch | None = None  # the first search, which is the one for the splits

    def search(self, question: Question) -> Offers:
        offers = self.source.search(self.forest, self.nodes, question)
        self.searched = self.searched or offers
        return offers

    def tally(self, parents: ndarray) -> tuple[Tally, Tally]:
        if self.searched and not self.source.is_weighted and (known := self.searched.children(parents)):
            return known, Tally.empty(len(parents), known.totals.shape[1])
        children = self.forest.children(parents)
        ends = self.source.count_ends(self.forest, children, parents).at_nodes
        return ends.take(slice(len(children))), ends.take(slice(len(children), None))


def pack_nodes(nodes: ndarray, sizes: ndarray, room: float) -> list[ndarray]:
    """Runs of neighbours, which are mostly siblings, each within `room` unless it is one node."""
    ends, groups, first = np.cumsum(sizes), [], 0
    while first < len(nodes):
        stop = max(int(np.searchsorted(ends, ends[first] - sizes[first] + room, side="right")), first + 1)
        groups.append(nodes[first:stop])
        first = stop
    return groups
