"""Bytes between Python tasks, carried as rows of a DataFrame.

Spark batches rows for Python by their number, so rows of megabytes would make batches of gigabytes, and the
setting that limits them is the caller's. A message is therefore cut into small pieces.
"""

import gc
import pickle
import sys
import zipimport
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame, SparkSession

from sparktree.errors import SparktreeError

Item = TypeVar("Item")
Message = tuple[int, pa.Buffer]  # a key and a body
PIECE_BYTES = 1024
WHOLE = 1 << 30  # a piece size for messages that only the driver reads
_MANY_OBJECTS = 20_000
_SCHEMA = "key int, sender int, place long, is_last boolean, piece binary"
_NAMES = [field.split()[0] for field in _SCHEMA.split(", ")]


def sent(
    table: DataFrame, task: Callable[[Iterator[pa.RecordBatch]], Iterable[Message]], piece: int
) -> DataFrame:
    """The messages that `task` makes of each partition."""

    def cut(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        sender, place = task_context().partitionId(), 0
        for key, body in task(batches):
            edges = np.r_[0 : body.size : piece, body.size].astype(np.int32)
            count = len(edges) - 1
            pieces = pa.Array.from_buffers(pa.binary(), count, [None, pa.py_buffer(edges), body])
            places = np.arange(place, place + count)
            place += count
            heads = [
                np.full(count, key, np.int32),
                np.full(count, sender, np.int32),
                places,
                places == place - 1,
            ]
            yield pa.record_batch([*map(pa.array, heads), pieces], names=_NAMES)
        _spare_the_next_task()

    return table.mapInArrow(cut, _SCHEMA)  # type: ignore[arg-type]


def numbered(spark: SparkSession, n_tasks: int) -> DataFrame:
    """A table for tasks that fetch their own rows."""
    return spark.range(0, n_tasks, 1, n_tasks)


def numbers(batches: Iterable[pa.RecordBatch]) -> list[int]:
    """A task's part of a `numbered` table."""
    return [number for batch in batches for number in batch.column(0).to_pylist()]


def share(items: Sequence[Item], n_tasks: int, batches: Iterable[pa.RecordBatch]) -> list[Item]:
    """The items that fall to the task with this part of a `numbered` table."""
    return [item for first in numbers(batches) for item in items[first::n_tasks]]


def task_context() -> TaskContext:
    context = TaskContext.get()
    assert context  # only tasks call this
    return context


def _spare_the_next_task() -> None:
    """Between tasks a worker does two chores that each take longer than a pass over small blocks."""
    # It rereads the archive of every importer that is cached here.
    for path, importer in list(sys.path_importer_cache.items()):
        if isinstance(importer, zipimport.zipimporter):
            del sys.path_importer_cache[path]
    # It collects garbage among all objects, of which modules and kernels hold very many for good.
    if len(gc.get_objects()) > _MANY_OBJECTS:
        gc.collect()
        gc.freeze()


def received(batches: Iterable[pa.RecordBatch]) -> Iterator[Message]:
    parts: list[memoryview] = []
    for batch in batches:
        if not batch.num_rows:
            continue
        pieces = batch.column("piece")
        _, edge_buffer, data = pieces.buffers()
        edge_type = np.int64 if pa.types.is_large_binary(pieces.type) else np.int32
        edges = np.frombuffer(edge_buffer, edge_type, len(pieces) + pieces.offset + 1)[pieces.offset :]
        start = 0
        for last in np.flatnonzero(batch.column("is_last").to_numpy(zero_copy_only=False)).tolist():
            parts.append(memoryview(data)[edges[start] : edges[last + 1]])
            yield batch.column("key")[last].as_py(), pa.py_buffer(b"".join(parts))
            parts, start = [], last + 1
        if start < len(pieces):
            parts.append(memoryview(data)[edges[start] : edges[-1]])


def collected(messages: DataFrame) -> Iterator[Message]:
    parts = []
    rows = messages.select("key", "is_last", "piece").collect()[::-1]
    while rows:
        key, is_last, piece = rows.pop()
        parts.append(piece)
        if is_last:
            yield key, pa.py_buffer(b"".join(parts))
            parts = []


def shuffled(messages: DataFrame, n_tasks: int) -> DataFrame:
    """Messages with the same key meet in one task, one key after another."""
    return messages.repartition(n_tasks, "key").sortWithinPartitions("key", "sender", "place")


def spread_keys(n_tasks: int) -> list[int]:
    """Keys that `shuffled` sends to tasks 0, 1, ...: Spark takes their Murmur3 hash, seeded with 42."""

    def turned(words: np.ndarray, bits: int) -> np.ndarray:
        return words << bits | words >> 32 - bits

    words = turned(np.arange(40 * n_tasks, dtype=np.uint32) * np.uint32(0xCC9E2D51), 15) * np.uint32(
        0x1B873593
    )
    words = (turned(words ^ 42, 13) * np.uint32(5) + np.uint32(0xE6546B64)) ^ 4
    words = (words ^ words >> 16) * np.uint32(0x85EBCA6B)
    words = (words ^ words >> 13) * np.uint32(0xC2B2AE35)
    return np.unique((words ^ words >> 16).view(np.int32) % n_tasks, return_index=True)[1].tolist()


def outcome(work: Callable[[], Any]) -> pa.Buffer:
    """The result of `work`, or the user's error, which if raised in a task would be buried in a trace."""
    try:
        result = work()
    except SparktreeError as error:
        result = error
    return pa.py_buffer(pickle.dumps(result, protocol=5))


def result_of(body: pa.Buffer) -> Any:
    result = pickle.loads(body)
    if isinstance(result, SparktreeError):
        raise result
    return result


def merged(bodies: Iterable[pa.Buffer]) -> Any:
    """None if no task had a result."""
    total = None
    for body in bodies:
        if (result := result_of(body)) is not None:
            total = result if total is None else total.merge(result)
    return total
