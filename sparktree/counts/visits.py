"""Which rows of a block reach which nodes."""

from collections.abc import Iterator

import numpy as np
from numpy import ndarray

from sparktree.compiled import kernel
from sparktree.counts.blocks import Block
from sparktree.tree.forest import Forest
from sparktree.tree.routing import PASS, Visits, head_start, walk


@kernel
def _list_below(nodes: ndarray, order: ndarray, count: int, parents: ndarray) -> int:
    at = 0
    while at < count:
        node = nodes[order[at]]
        for child in range(node["first_child"], node["first_child"] + node["n_children"]):
            order[count], parents[child] = child, order[at]
            count += 1
        at += 1
    return count


def lineage(forest: Forest, roots: ndarray) -> tuple[ndarray, ndarray]:
    """These subtrees' nodes, parents first, and every node's parent in them or -1."""
    order, parents = np.empty(len(forest), np.int64), np.full(len(forest), -1)
    order[: len(roots)] = roots
    return order[: _list_below(forest.nodes, order, len(roots), parents)], parents


@kernel
def _open_paths(order: ndarray, parents: ndarray, marks: ndarray) -> None:
    for i in range(len(order) - 1, -1, -1):
        if marks[order[i]] and parents[order[i]] >= 0:
            marks[parents[order[i]]] |= PASS


def marked(forest: Forest, *groups: tuple[ndarray, int]) -> ndarray:
    """Marks for these (nodes, mark) pairs alone."""
    marks = np.zeros(len(forest), np.uint8)
    for ids, mark in groups:
        marks[ids] |= mark
    return marks


def with_paths(forest: Forest, marks: ndarray) -> ndarray:
    """The marks, with PASS added on the way from the roots to every marked node."""
    marks = marks.copy()
    _open_paths(*lineage(forest, forest.roots()), marks)
    return marks


class Route:
    """A walk from the roots, to be made in any number of blocks."""

    def __init__(self, forest: Forest, marks: ndarray, held_out: bool = False) -> None:
        """Each tree takes the rows that it is grown on; with `held_out`, the others."""
        self.forest, self.marks, self.held_out = forest, with_paths(forest, marks), held_out
        self.roots = [root for root in forest.roots() if self.marks[root]]

    def visits(self, block: Block) -> Iterator[Visits]:
        for root in self.roots:
            rows, fold = block.row_ids, self.forest.nodes["held_out"][root]
            if fold >= 0:
                rows = rows[(block.own(block.extras["fold"]) == fold) == self.held_out]
            start = head_start(self.forest, block.values, rows, root, self.marks)
            for visits, _ in walk(self.forest, block.values, start, self.marks):
                yield visits


def slots_of(forest: Forest, ids: ndarray) -> ndarray:
    """For every node, its place in `ids`, or -1; and the same for node -1."""
    slots = np.full(len(forest) + 1, -1, np.int32)
    slots[ids] = np.arange(len(ids))
    return slots
