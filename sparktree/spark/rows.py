"""Rows that stay in Spark: passes over their blocks, and the hand-off of small nodes to tasks."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from math import ceil

import numpy as np
import pyarrow as pa
from numpy import ndarray
from pyspark.sql import DataFrame

from sparktree.counts.blocks import Block
from sparktree.counts.hashing import FoldDealer, scrambled
from sparktree.learn.grower import check_size
from sparktree.learn.source import Job, Result, Room, Source, Step
from sparktree.learn.training_set import TrainingSet
from sparktree.spark import messages
from sparktree.spark.audit import Audited
from sparktree.spark.hand_off import HandOff, balanced, by_group
from sparktree.spark.messages import PIECE_BYTES, WHOLE, Message
from sparktree.spark.shelves import BLOCK, REPORT, Folder, FolderShelf, Post, Shelf, gathered
from sparktree.tree.forest import Forest

_AUDIT = -1  # the key under which a dealing task tells what it read
_FEW_GROUPS = 8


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
        groups = balanced(nodes, forest.nodes["rows"][nodes], self.room.sorted_rows, self.n_slots)
        hand_off = HandOff(forest, groups, step, self.spread, self.room, self.data.n_rows)
        if (
            isinstance(self.post, Folder)
            and isinstance(self.shelf, FolderShelf)
            and len(groups) <= _FEW_GROUPS
        ):
            results = self._grown_from_shelf(hand_off, self.shelf)
        else:
            results = self._grown_from_shuffle(hand_off)
        for group in groups:
            forest.graft(group, messages.result_of(self.post.unwrap(results.pop(0))))
            check_size(len(forest), forest.totals.shape[1])
        self.post.clear()

    def _grown_from_shelf(self, hand_off: HandOff, shelf: FolderShelf) -> list[pa.Buffer]:
        """Each task picks its rows from all the blocks, which beats writing them again if tasks are few."""
        decode, post = self.decode, self.post

        def task(index: int, blocks: Iterator[Block]) -> Iterator[Message]:
            own = hand_off.picked(index, map(decode, blocks))
            yield index, post.wrap(messages.outcome(lambda: hand_off.grow(index, own)))

        results = dict(messages.collected(shelf.scan_by_each(len(hand_off.groups), task)))
        return [results[index] for index in range(len(hand_off.groups))]

    def _grown_from_shuffle(self, hand_off: HandOff) -> list[pa.Buffer]:
        post, keys = self.post, messages.spread_keys(len(hand_off.groups))

        def answer(key: int, bodies: Iterator[pa.Buffer]) -> Audited | Forest:
            if key == _AUDIT:
                return messages.merged(bodies)
            return hand_off.grow(keys.index(key), (Block.read(post.unwrap(body)) for body in bodies))

        def task(batches: Iterator[pa.RecordBatch]) -> Iterator[Message]:
            for key, own in groupby(messages.received(batches), lambda message: message[0]):
                yield key, post.wrap(messages.outcome(partial(answer, key, (body for _, body in own))))

        results = dict(messages.collected(messages.sent(self._exchanged(hand_off.deal, keys), task, WHOLE)))
        messages.result_of(post.unwrap(results[_AUDIT])).checked(self.data)
        return [results[key] for key in keys]

    def deal_folds(self, n_folds: int, seed: int) -> None:
        """Identical rows must be numbered, so the rows are shuffled by their hash and shelved again."""
        n_buckets, post = max(ceil(self.data.n_rows / self.room.sorted_rows), self.shelf.n_tasks), self.post
        size = self.room.block_rows

        def deal(block: Block) -> Iterator[tuple[int, ndarray]]:
            buckets = (scrambled(block.own(block.extras["hash"])) % np.uint64(n_buckets)).astype(np.int64)
            return by_group(np.sort(buckets << 32 | block.row_ids))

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
