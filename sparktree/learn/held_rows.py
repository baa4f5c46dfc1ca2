"""Rows in this process's memory: a pandas frame, a small table, or the share of a task."""

import ctypes
import platform
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
import pyarrow as pa
from numpy import ndarray

from sparktree.counts.anchors import Anchors
from sparktree.counts.bins import Spread
from sparktree.counts.blocks import Block
from sparktree.counts.hashing import FoldDealer
from sparktree.counts.sorted_level import SortedLevel
from sparktree.counts.tally import EndCounter, Ends
from sparktree.counts.threads import in_threads, shares
from sparktree.learn.source import Job, Result, Room, Source, Step, pack_nodes
from sparktree.tree.forest import Forest

_PART_ROWS = 1 << 16
_MANY_VALUES = 1 << 22


def _return_freed_memory() -> None:
    """Allocators keep what reading the rows has freed, and the sorted level would come on top of it."""
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@dataclass
class HeldRows(Source):
    block: Block
    spread: Spread
    room: Room
    n_threads: int
    anchors: Anchors | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.is_weighted = "weight" in self.block.extras

    def run(self, job: Job[Result]) -> Result:
        parts = shares(self.block.parts(_PART_ROWS), self.n_threads)
        return reduce(lambda one, other: one.merge(other), in_threads(job, parts, self.n_threads))

    def deal_folds(self, n_folds: int, seed: int) -> None:
        extras = dict(self.block.extras)
        extras["fold"] = FoldDealer(n_folds, seed).deal(self.block.own(extras.pop("hash")))
        self.block = replace(self.block, extras=extras)

    def finish(self, forest: Forest, nodes: ndarray, step: Step) -> None:
        room, most_nodes = self.room.sorted_rows, self.room.sorted_nodes

        def packed(ids: ndarray, share: float) -> list[ndarray]:
            sizes = np.maximum(forest.nodes["rows"][ids], room / most_nodes)
            return pack_nodes(ids, sizes, share * room)[::-1]

        waiting = packed(nodes, 1)
        while waiting:
            if len(self.block) * len(self.spread.n_levels) > _MANY_VALUES:
                _return_freed_memory()
            level = SortedLevel(self.block, self.spread.n_levels, forest, waiting.pop(), self.n_threads)
            while len(children := step(level)):
                # C4.5 copies a row with an unknown value into every child, so a level can outgrow the room.
                n_visits, n_held = forest.nodes["rows"][children].sum(), level.order.shape[1]
                if n_visits > max(n_held, room - n_held) or len(children) > most_nodes:
                    waiting += packed(children, 0.5)
                    break
                level.descend(children)
            del level

    def count_refill(self, forest: Forest, trial: Forest, leaves: ndarray, inner: ndarray) -> Ends:
        self.anchors = self.anchors or Anchors(self.block)
        ends = self.anchors.walk(forest, trial, leaves, inner)
        return EndCounter(trial, np.r_[leaves, inner], finds_strays=True).count(
            (self.block, each) for each in ends
        )
