"""Small nodes, packed into groups whose subtrees one task each grows."""

from collections.abc import Iterable, Iterator
from math import ceil

import numpy as np
from numpy import ndarray

from sparktree.counts.bins import Spread
from sparktree.counts.blocks import Block
from sparktree.counts.visits import Route, marked
from sparktree.learn.grower import check_size
from sparktree.learn.held_rows import HeldRows
from sparktree.learn.source import Room, Step, pack_nodes
from sparktree.spark import messages
from sparktree.spark.audit import changed_input
from sparktree.tree.forest import Forest
from sparktree.tree.routing import ARRIVE

_FAIR_SHARES = 8  # how far one task's subtrees may outgrow their share of the limit on nodes


class HandOff:
    def __init__(
        self, forest: Forest, groups: list[ndarray], step: Step, spread: Spread, room: Room, n_rows: int
    ) -> None:
        self.forest, self.groups, self.step = forest, groups, step
        self.spread, self.room, self.n_rows = spread, room, n_rows
        self.route, self.group_of = self._route_to(np.concatenate(groups)), np.zeros(len(forest), np.int64)
        for index, group in enumerate(groups):
            self.group_of[group] = index

    def _route_to(self, nodes: ndarray) -> Route:
        return Route(self.forest, marked(self.forest, (nodes, ARRIVE)))

    def deal(self, block: Block, route: Route | None = None) -> Iterator[tuple[int, ndarray]]:
        """A row goes once to each group that needs it, however many of its nodes the row reaches."""
        visits = (route or self.route).visits(block)
        pairs = [_distinct(self.group_of[each.node] << 32 | each.row) for each in visits]
        return by_group(_distinct(np.concatenate(pairs)))

    def picked(self, index: int, blocks: Iterable[Block]) -> Iterator[Block]:
        """The rows that one group needs."""
        route = self._route_to(self.groups[index])
        return (block.take(rows) for block in blocks for _, rows in self.deal(block, route))

    def grow(self, index: int, blocks: Iterator[Block]) -> Forest:
        """In a task, from the group's rows."""
        own, group = self.forest.copy(), self.groups[index]
        sizes = [int(own.nodes["rows"][each].sum()) for each in self.groups]
        block = _joined(blocks, min(sizes[index], self.n_rows))
        held = HeldRows(block, self.spread, self.room, messages.task_context().cpus())
        held.finish(own, group, self.step)
        self.step.close(held, own, group)
        subtrees = own.extract(group)
        n_shares = min(sum(sizes) / sizes[index], len(sizes))
        check_size(len(subtrees) * n_shares / _FAIR_SHARES, own.totals.shape[1])
        return subtrees


def balanced(nodes: ndarray, sizes: ndarray, most_rows: int, n_slots: int) -> list[ndarray]:
    """Groups that keep every slot busy, the largest first."""
    n_waves = ceil(sizes.sum() / (most_rows * n_slots))
    groups = pack_nodes(np.arange(len(nodes)), sizes, min(most_rows, 1.1 * sizes.sum() / (n_waves * n_slots)))
    return [nodes[group] for group in sorted(groups, key=lambda group: -sizes[group].sum())]


def _distinct(pairs: ndarray) -> ndarray:
    pairs = np.sort(pairs)
    return pairs[np.diff(pairs, prepend=-1) != 0]


def by_group(pairs: ndarray) -> Iterator[tuple[int, ndarray]]:
    """Sorted pairs hold a group in their high half and a row in their low half."""
    for part in np.split(pairs, np.flatnonzero(np.diff(pairs >> 32)) + 1):
        if len(part):
            yield int(part[0] >> 32), part & 0xFFFFFFFF


def _joined(blocks: Iterator[Block], most_rows: int) -> Block:
    def checked() -> Iterator[Block]:
        n_rows = 0
        for block in blocks:
            if (n_rows := n_rows + len(block)) > most_rows:
                raise changed_input()
            yield block

    return Block.join(checked(), most_rows)
