"""A Spark DataFrame as a source of rows. The input is read once."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce
from math import ceil

import pyarrow as pa
from pyspark.sql import DataFrame

from sparktree.counts.blocks import Block
from sparktree.counts.packing import Packer
from sparktree.counts.roles import Roles
from sparktree.counts.survey import Survey
from sparktree.counts.threads import in_threads
from sparktree.errors import DataError, SparktreeError
from sparktree.learn.cart import draws_folds
from sparktree.learn.held_rows import HeldRows
from sparktree.learn.roles import assign_roles
from sparktree.learn.settings import Settings
from sparktree.learn.source import MOST_BLOCK_ROWS, Room, Source
from sparktree.learn.training_set import TrainingSet, training_set
from sparktree.spark import messages
from sparktree.spark.audit import Audited
from sparktree.spark.columns import TableColumns
from sparktree.spark.machines import Machines
from sparktree.spark.messages import Message
from sparktree.spark.parquet_scan import RowGroup, row_groups
from sparktree.spark.rows import SparkRows
from sparktree.spark.shelves import BLOCK, REPORT, CacheShelf, Folder, FolderShelf, Post, Shelf

log = logging.getLogger("sparktree")
_COLLECTED_BYTES = 64 << 20  # more would strain the driver's JVM, so a task takes the table instead
_TASK_BYTES = 32 << 20, 1 << 30  # a pass's tasks read between these, as slots allow
_UNPACKED = 4  # times its own size that a sparse Vector may take while it is packed
Batches = Iterable[list[pa.Array]]


@dataclass
class Loader:
    """Packs batches into blocks, and surveys them."""

    roles: Roles
    hashes_rows: bool
    keeps_hashes: bool
    survey: Survey | None = None

    def pack(self, batches: Batches) -> Iterator[Block]:
        for arrays in batches:
            block, survey = Packer(self.roles, arrays).pack(self.hashes_rows)
            self.survey = self.survey.merge(survey) if self.survey else survey
            self.survey.check_limits(self.roles.label.column, self.roles.fold)
            if block:
                kept = {
                    name: each for name, each in block.extras.items() if name != "hash" or self.keeps_hashes
                }
                yield replace(block, extras=kept)

    def send(self, batches: Batches, post: Post) -> Iterator[Message]:
        own = replace(self)
        try:
            yield from ((BLOCK, post.wrap(block)) for block in own.pack(batches))
            report: Survey | SparktreeError | None = own.survey
        except SparktreeError as error:
            report = error
        yield REPORT, post.wrap(messages.outcome(lambda: report))


def _batches_of(size: int, value_bytes: int, batches: Iterator[pa.RecordBatch]) -> Iterator[list[pa.Array]]:
    """Of about `size` rows, or of more if sparse Vectors make them far smaller than `value_bytes`."""

    def joined(parts: list[pa.RecordBatch]) -> list[pa.Array]:
        if len(parts) == 1:
            return parts[0].columns
        return [column.combine_chunks() for column in pa.Table.from_batches(parts).columns]

    held: list[pa.RecordBatch] = []
    for batch in batches:
        most = size
        if any(map(pa.types.is_struct, batch.schema.types)):
            saving = value_bytes * len(batch) // (_UNPACKED * batch.nbytes + 1)
            most = min(size * max(saving, 1), MOST_BLOCK_ROWS)
        for start in range(0, len(batch), most):
            held.append(batch.slice(start, most))
            if 2 * sum(map(len, held)) > most:
                yield joined(held)
                held = []
    if held:
        yield joined(held)


@contextmanager
def load_table(table: DataFrame, settings: Settings) -> Iterator[tuple[Source, TrainingSet]]:
    if table.isStreaming:
        raise DataError(
            "A tree cannot be fitted on a streaming DataFrame. Fit on a table; the model can score a stream."
        )
    with ExitStack() as cleanup:
        yield _Load(table, settings, cleanup).source()


class _Load:
    def __init__(self, table: DataFrame, settings: Settings, cleanup: ExitStack) -> None:
        self.table, self.settings, self.cleanup = table, settings, cleanup
        self.columns, self.machines = TableColumns(table), Machines.of(table.sparkSession)
        self.roles = roles = assign_roles(self.columns.names, self.columns.look_at, settings)
        self.row_size = roles.row_size()  # until the survey shows which vectors are sparse
        self.room = Room.of(settings, self.row_size)
        self.regrouped = partial(_batches_of, self.room.block_rows, self.row_size.value_bytes)
        self.local_folder = None if settings.staging_dir else self.machines.shared_folder
        self.folder = (
            self.local_folder if settings.staging_dir in (None, "", "cache") else settings.staging_dir
        )
        is_hashed = draws_folds(settings) or bool(settings.checkpoint_dir) or not self.folder
        self.loader = Loader(roles, is_hashed, draws_folds(settings))

    def source(self) -> tuple[Source, TrainingSet]:
        log.info("Reading %d features", len(self.roles.features))
        n_slots = self.machines.n_slots
        groups = row_groups(self.table, self.roles.columns) if n_slots else None
        if groups is not None and sum(group.n_rows for group in groups) <= self.room.local_rows:
            return self._read_here(groups)
        shelf = self._new_shelf()
        data = training_set(self.roles, shelf.fill(*self._reading(groups)), self.settings)
        room = Room.of(self.settings, data.row_size)
        n_bytes = data.n_rows * data.row_size.value_bytes
        least, most = (ceil(n_bytes / size) for size in _TASK_BYTES[::-1])
        shelf.n_tasks = max(least, min(most + 1, n_slots or most + 1))
        if data.n_rows <= room.local_rows and (self.local_folder or n_bytes <= _COLLECTED_BYTES):
            audit = Audited()
            blocks = list(audit.watch(shelf.blocks()))
            audit.checked(data)
            return self._held(blocks, data), data
        post = Post()
        if self.local_folder:
            post = Folder.inside(self.local_folder)
            self.cleanup.callback(post.remove)
        return SparkRows(shelf, self._new_shelf, post, data, room, n_slots or shelf.n_tasks), data

    def _new_shelf(self) -> Shelf:
        shelf = FolderShelf(self.table.sparkSession, self.folder) if self.folder else CacheShelf()
        self.cleanup.callback(shelf.release)
        return shelf

    def _reading(self, groups: list[RowGroup] | None) -> tuple[DataFrame, Callable]:
        """A table to map over, and the task that loads it."""
        loader, size, n_slots = self.loader, self.room.block_rows, self.machines.n_slots or 1
        value_bytes, regrouped = self.row_size.value_bytes, self.regrouped
        if not groups:
            table = self.columns.selected(self.roles.columns)
            if self.machines.shared_folder:  # each task costs time, and there are no more cores to win
                table = table.coalesce(n_slots)
            return table, lambda batches, post: loader.send(regrouped(batches), post)
        n_bytes = sum(group.n_rows for group in groups) * value_bytes
        n_tasks = min(len(groups), max(n_slots, ceil(n_bytes / _TASK_BYTES[1])))

        def read(batches: Iterator[pa.RecordBatch], post: Post) -> Iterator[Message]:
            own = messages.share(groups, n_tasks, batches)
            return loader.send((arrays for group in own for arrays in regrouped(group.batches(size))), post)

        return messages.numbered(self.table.sparkSession, n_tasks), read

    def _read_here(self, groups: list[RowGroup]) -> tuple[Source, TrainingSet]:
        def read(group: RowGroup) -> tuple[list[Block], Survey | None]:
            loader = replace(self.loader)
            return list(loader.pack(self.regrouped(group.batches(self.room.block_rows)))), loader.survey

        parts = in_threads(read, groups, self.machines.driver_threads)
        surveys = [survey for _, survey in parts if survey]
        data = training_set(self.roles, reduce(Survey.merge, surveys) if surveys else None, self.settings)
        blocks = [block for own, _ in parts for block in own]
        del parts
        return self._held(blocks, data), data

    def _held(self, blocks: list[Block], data: TrainingSet) -> HeldRows:
        """Empties `blocks` as it goes, to free them."""
        joined = Block.join((data.codebook.decode(blocks.pop()) for _ in range(len(blocks))), data.n_rows)
        return HeldRows(
            joined, data.spread, Room.of(self.settings, data.row_size), self.machines.driver_threads
        )
