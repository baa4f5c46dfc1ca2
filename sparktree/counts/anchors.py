"""Remember how far each row goes undivided, so that C4.5's many trial refills need not start at the root."""

from collections.abc import Iterator

import numpy as np
from numpy import ndarray

from sparktree.compiled import kernel
from sparktree.counts.blocks import Block
from sparktree.counts.visits import lineage, marked, with_paths
from sparktree.tree.forest import Forest
from sparktree.tree.routing import END, PASS, Visits, walk


@kernel
def _lift(order: ndarray, parents: ndarray, is_kept: ndarray, lifted: ndarray) -> None:
    """Map each node to the deepest of itself and its ancestors above which nothing was lost."""
    for node in order:
        lifted[node] = node if is_kept[node] else lifted[parents[node]]


class Anchors:
    def __init__(self, block: Block) -> None:
        self.block, self.rows = block, block.row_ids
        self.nodes = np.zeros(len(block), np.int32)
        self.order, self.parents = np.zeros(1, np.int64), np.full(1, -1)  # of the tree that `nodes` lie in

    def walk(self, forest: Forest, trial: Forest, leaves: ndarray, inner: ndarray) -> Iterator[Visits]:
        self._follow(forest)
        marks = with_paths(trial, marked(trial, (leaves, END), (inner, PASS | END)))
        starts = self._lifted(lineage(trial, trial.roots())[0]).take(self.nodes)
        wanted = np.flatnonzero(marks.take(starts))
        for visits, _ in walk(
            trial, self.block.values, Visits.whole(self.rows[wanted], starts[wanted]), marks
        ):
            yield visits

    def _lifted(self, kept: ndarray) -> ndarray:
        is_kept = np.zeros(max(len(self.parents), kept.max() + 1), bool)
        is_kept[kept] = True
        lifted = np.zeros(len(self.parents), np.int32)
        _lift(self.order, self.parents, is_kept, lifted)
        return lifted

    def _follow(self, forest: Forest) -> None:
        """Move the rows whose nodes were pruned away since the last call."""
        order, parents = lineage(forest, forest.roots())
        starts = self._lifted(order).take(self.nodes)
        moved = np.flatnonzero((starts != self.nodes) | (len(self.order) == 1))
        start, marks = (
            Visits.whole(self.rows[moved], starts[moved]),
            np.full(len(forest), PASS | END, np.uint8),
        )
        self.nodes[moved] = next(walk(forest.unblended(), self.block.values, start, marks))[0].node
        self.order, self.parents = order, parents
