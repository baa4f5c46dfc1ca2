"""Rows that stay in Spark: passes over their blocks, and the hand-off of small nodes to tasks."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from math import ceil
from typing import Any

import numpy as np
import pyarrow as pa
from numpy import ndarray
from pyspark.sql import DataFrame

from sparktree.counts.blocks import Block
from sparktree.counts.hashing import FoldDealer, scrambled
from sparktree.counts.visits import Route, marked
from sparktree.errors import DataError
from sparktree.learn.grower import check_size
from sparktree.learn.held_rows import HeldRows
from sparktree.learn.source import Job, Result, Room, Source, Step, pack_nodes
from sparktree.learn.training_set import TrainingSet
from sparktree.spark import messages
from sparktree.spark.messages import PIECE_BYTES, WHOLE, Message
from sparktree.spark.shelves import BLOCK, REPORT, Folder, Post, Shelf, gathered
from sparktree.tree.forest import Forest
from sparktree.tree.routing import ARRIVE

_AUDIT = -1  # the key under which a dealing task tells what it read
_FAIR_SHARES = 8  # how far one task's subtrees may outgrow their share of the limit on nodes


def changed_input() -> DataError:
    return DataError(
        "The input changed between passes: Spark recomputed part of it and got other rows. "
        "Save it first, or set stagingDir to take a snapshot."
    )


@dataclass
class Audited:
    """A result, with a count and a checksum of the rows behind it."""

    result: Any = None
    n_rows: int = 0
    checksum: int = 0

    def watch(self, blocks: Iterable[Block]) -> Iterator[Block]:
        for block in blocks:
            self.n_rows, self.checksum = self.n_rows + len(block), self.checksum + block.checksum
            yield block

    def merge(self, other: "Audited") -> "Audited":
        result = other.result if self.result is None else self.result.merge(other.result)
        return Audited(result, self.n_rows + other.n_rows, self.checksum + other.checksum)

    def checked(self, data: TrainingSet) -> Any:
        if (self.n_rows, self.checksum % 2**64) != (data.n_rows, data.survey.checksum):
            raise changed_input()
        return self.result


class SparkRows(Source):
    def __init__(
        self,
        shelf: Shelf,
        new_shelf: Callable[[], Shelf],
        post: Post,
        data: TrainingSet,
        room: Room,
        n_slots: int,
    ) -> None:
        self.shelf, self.new_shelf, self.post, self.data, self.n_slots = shelf, new_shelf, post, data, n_slots
        self.spread, self.room = data.spread, room
        self.is_weighted = bool(data.codebook.roles.weight) or data.codebook.class_weights is not None
        self.decode: Callable[[Block], Block] = data.codebook.decode

    def run(self, job: Job[Result]) -> Result:
        decode, post, shelf = self.decode, self.post, self.shelf

        def count(blocks: Iterator[Block]) -> Audited:
            audit = Audited()
            audit.result = job(map(decode, audit.watch(blocks)))
            return audit

        def task(blocks: Iterator[Block]) -> Iterator[Message]:
            yield REPORT, post.wrap(messages.outcome(lambda: count(blocks)))

        if not isinstance(post, Folder):
            return gathered(shelf.scan(task), shelf.n_tasks).checked(self.data)
        total = messages.merged(post.unwrap(name) for _, name in messages.collected(shelf.scan(task)))
        post.clear()
        return total.checked(self.data)

    def finish(self, forest: Forest, nodes: ndarray, step: Step) -> None:
        sizes = forest.nodes["rows"][nodes]
        groups = _balanced(nodes, sizes, self.room.sorted_rows, self.n_slots)
        group_of = np.zeros(len(forest), np.int32)
        for index, group in enumerate(groups):
            group_of[group] = index
        route, post, spread, room = (
            Route(forest, marked(forest, (nodes, ARRIVE))),
            self.post,
            self.spread,
            self.room,
        )
        keys, all_rows, n_rows = messages.spread_keys(len(groups)), sizes.sum(), self.data.n_rows

        def deal(block: Block) -> Iterator[tuple[int, ndarray]]:
            """A row travels once to each task that needs it, however many of its nodes the row reaches."""
            pairs = [
                _distinct(group_of[each.node].astype(np.int64) << 32 | each.row)
                for each in route.visits(block)
            ]
            return _by_group(_distinct(np.concatenate(pairs)))

        def grow(group: ndarray, blocks: Iterator[Block]) -> Forest:
            own, expected = forest.copy(), int(forest.nodes["rows"][group].sum())
            held = HeldRows(
                _joined(blocks, min(expected, n_rows)), spread, room, messages.task_context().cpus()
            )
            held.finish(own, group, step)
            step.close(held, own, group)
            subtrees = own.extract(group)
            check_size(
                len(subtrees) * min(all_rows / expected, len(groups)) / _FAIR_SHARES, own.totals.shape[1]
            )
            return subtrees

        def answer(key: int, bodies: Iterator[pa.Buffer]) -> Audited | Forest:
            if key == _AUDIT:
                return messages.merged(bodies)
            return grow(groups[keys.index(key)], (Block.read(post.unwrap(body)) for body in bodies))

        def task(batches: Iterator[pa.RecordBatch]) -> Iterator[Message]:
            for key, own in groupby(messages.received(batches), lambda message: message[0]):
                yield key, post.wrap(messages.outcome(partial(answer, key, (body for _, body in own))))

        results = dict(messages.collected(messages.sent(self._exchanged(deal, keys), task, WHOLE)))
        messages.result_of(post.unwrap(results.pop(_AUDIT))).checked(self.data)
        for key, group in zip(keys, groups, strict=True):
            forest.graft(group, messages.result_of(post.unwrap(results.pop(key))))
            check_size(len(forest), forest.totals.shape[1])
        post.clear()

    def deal_folds(self, n_folds: int, seed: int) -> None:
        """Identical rows must be numbered, so the rows are shuffled by their hash and shelved again."""
        n_buckets, post = max(ceil(self.data.n_rows / self.room.sorted_rows), self.shelf.n_tasks), self.post
        size = self.room.block_rows

        def deal(block: Block) -> Iterator[tuple[int, ndarray]]:
            buckets = (scrambled(block.own(block.extras["hash"])) % np.uint64(n_buckets)).astype(np.int64)
            return _by_group(np.sort(buckets << 32 | block.row_ids))

        def task(batches: Iterator[pa.RecordBatch], keep: Post) -> Iterator[Message]:
            dealer, audit = FoldDealer(n_folds, seed), Audited()
            parts = (
                Block.read(post.unwrap(body)) for key, body in messages.received(batches) if key != _AUDIT
            )
            for block in _regrouped(parts, size):
                extras = dict(block.extras)
                hashes = extras.pop("hash")
                block = replace(
                    block,
                    extras=extras | {"fold": dealer.deal(hashes)},
                    checksum=int(scrambled(hashes).sum()),
                )
                yield from ((BLOCK, keep.wrap(each)) for each in audit.watch([block]))
            yield REPORT, keep.wrap(messages.outcome(lambda: audit))

        shelf = self.new_shelf()
        shelf.fill(self._exchanged(deal, messages.spread_keys(n_buckets)), task).checked(self.data)
        shelf.n_tasks = self.shelf.n_tasks
        post.clear()
        self.shelf.release()
        self.shelf, self.decode = shelf, _unchanged

    def _exchanged(
        self, deal: Callable[[Block], Iterator[tuple[int, ndarray]]], keys: list[int]
    ) -> DataFrame:
        """Send each group's rows of each block to that group's task."""
        decode, post = self.decode, self.post

        def task(blocks: Iterator[Block]) -> Iterator[Message]:
            audit = Audited()
            for block in map(decode, audit.watch(blocks)):
                for group, rows in deal(block):
                    yield keys[group], post.wrap(block.take(rows))
            yield _AUDIT, messages.outcome(lambda: audit)

        return messages.shuffled(self.shelf.scan(task, PIECE_BYTES), len(keys))


def _unchanged(block: Block) -> Block:
    return block


def _balanced(nodes: ndarray, sizes: ndarray, most_rows: int, n_slots: int) -> list[ndarray]:
    """Groups that keep every slot busy, the largest first."""
    n_waves = ceil(sizes.sum() / (most_rows * n_slots))
    groups = pack_nodes(np.arange(len(nodes)), sizes, min(most_rows, 1.1 * sizes.sum() / (n_waves * n_slots)))
    return [nodes[group] for group in sorted(groups, key=lambda group: -sizes[group].sum())]


def _distinct(pairs: ndarray) -> ndarray:
    pairs = np.sort(pairs)
    return pairs[np.diff(pairs, prepend=-1) != 0]


def _by_group(pairs: ndarray) -> Iterator[tuple[int, ndarray]]:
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


def _regrouped(blocks: Iterable[Block], size: int) -> Iterator[Block]:
    """Small blocks, joined into blocks of at least `size` rows."""
    held: list[Block] = []
    n_rows = 0
    for block in blocks:
        held.append(block)
        if (n_rows := n_rows + len(block)) >= size:
            yield Block.join(held, n_rows)
            held, n_rows = [], 0
    if held:
        yield Block.join(held, n_rows)
