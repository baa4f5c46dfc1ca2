"""Where blocks wait between passes: in Spark's cache, or as files in a folder."""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from math import ceil
from typing import Any

import pyarrow as pa
from pyarrow import fs
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sparktree.counts.blocks import Block
from sparktree.learn.folders import work_folder
from sparktree.spark import messages
from sparktree.spark.messages import PIECE_BYTES, WHOLE, Message

BLOCK, REPORT = 0, 1  # keys of what a filling task sends
Task = Callable[[Iterator[Block]], Iterable[Message]]
_MERGED_BY_A_TASK, _MERGED_BY_DRIVER = 16, 4


class Post:
    """Bodies travel inside their messages."""

    def wrap(self, content: Block | pa.Buffer) -> pa.Buffer:
        if not isinstance(content, Block):
            return content
        sink = pa.BufferOutputStream()
        content.write(sink)
        return sink.getvalue()

    def unwrap(self, body: pa.Buffer) -> pa.Buffer:
        return body

    def clear(self) -> None:
        """Drop what was sent. Spark does so itself."""


@dataclass(frozen=True)
class Folder(Post):
    """Bodies are files, and messages name them. A retried task writes new ones, and only those are named."""

    files: fs.FileSystem
    path: str

    @classmethod
    def inside(cls, location: str) -> "Folder":
        files, parent = work_folder(location, "stagingDir")
        path = f"{parent}/sparktree-{uuid.uuid4().hex}"
        files.create_dir(path)
        return cls(files, path)

    def wrap(self, content: Block | pa.Buffer) -> pa.Buffer:
        name = uuid.uuid4().hex
        with self.files.open_output_stream(f"{self.path}/{name}") as sink:
            content.write(sink) if isinstance(content, Block) else sink.write(content)
        return pa.py_buffer(name.encode())

    def unwrap(self, body: pa.Buffer) -> pa.Buffer:
        with self.files.open_input_file(f"{self.path}/{body.to_pybytes().decode()}") as source:
            return source.read_buffer()

    def blocks(self, names: Iterable[bytes]) -> Iterator[Block]:
        return (Block.read(self.unwrap(pa.py_buffer(name))) for name in names)

    def clear(self) -> None:
        with suppress(OSError):  # Windows keeps a mapped file; it goes with the folder
            self.files.delete_dir_contents(self.path)

    def remove(self) -> None:
        with suppress(OSError):
            self.files.delete_dir(self.path)


def gathered(results: DataFrame, n_tasks: int | None) -> Any:
    """Merge on the executors until few results are left: the driver's traffic must not grow with tasks."""

    def merge(batches: Iterator[pa.RecordBatch]) -> Iterator[Message]:
        yield (
            REPORT,
            messages.outcome(lambda: messages.merged(body for _, body in messages.received(batches))),
        )

    n_tasks = n_tasks or _MERGED_BY_A_TASK * _MERGED_BY_DRIVER
    while n_tasks > _MERGED_BY_DRIVER:
        n_tasks = ceil(n_tasks / _MERGED_BY_A_TASK)
        keyed = results.withColumn("key", F.col("sender") % n_tasks)
        results = messages.sent(
            messages.shuffled(keyed, n_tasks), merge, PIECE_BYTES if n_tasks > _MERGED_BY_DRIVER else WHOLE
        )
    return messages.merged(body for _, body in messages.collected(results))


class Shelf(ABC):
    n_tasks: int = 1  # of a pass

    @abstractmethod
    def fill(
        self, table: DataFrame, task: Callable[[Iterator[pa.RecordBatch], Post], Iterable[Message]]
    ) -> Any:
        """Keep the BLOCKs that the task sends by the post it is given. Returns its REPORTs, merged."""

    @abstractmethod
    def scan(self, task: Task, piece: int = PIECE_BYTES) -> DataFrame:
        """One pass."""

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """On the driver."""

    @abstractmethod
    def release(self) -> None: ...


class CacheShelf(Shelf):
    def __init__(self) -> None:
        self.cached: DataFrame | None = None

    def fill(
        self, table: DataFrame, task: Callable[[Iterator[pa.RecordBatch], Post], Iterable[Message]]
    ) -> Any:
        token = uuid.uuid4()  # Spark shares a cache between equal plans, and another fit may release its own
        sent = messages.sent(table, lambda batches: task(batches, Post()) if token else (), PIECE_BYTES)
        self.cached = sent.persist(StorageLevel.MEMORY_AND_DISK)
        return gathered(self.cached.where(F.col("key") == REPORT), None)

    def scan(self, task: Task, piece: int = PIECE_BYTES) -> DataFrame:
        assert self.cached is not None
        blocks = (
            self.cached.where(F.col("key") == BLOCK).select("key", "is_last", "piece").coalesce(self.n_tasks)
        )
        return messages.sent(
            blocks, lambda batches: task(Block.read(body) for _, body in messages.received(batches)), piece
        )

    def blocks(self) -> Iterator[Block]:
        bodies = self.scan(lambda blocks: ((BLOCK, Post().wrap(block)) for block in blocks), WHOLE)
        return (Block.read(body) for _, body in messages.collected(bodies))

    def release(self) -> None:
        if self.cached is not None:
            self.cached.unpersist(blocking=True)


class FolderShelf(Shelf):
    def __init__(self, spark: SparkSession, location: str) -> None:
        self.spark, self.folder = spark, Folder.inside(location)
        self.names: list[bytes] = []

    def fill(
        self, table: DataFrame, task: Callable[[Iterator[pa.RecordBatch], Post], Iterable[Message]]
    ) -> Any:
        folder = self.folder
        names = list(messages.collected(messages.sent(table, lambda batches: task(batches, folder), WHOLE)))
        self.names = [body.to_pybytes() for key, body in names if key == BLOCK]
        return self._merged([body.to_pybytes() for key, body in names if key == REPORT])

    def _merged(self, names: list[bytes]) -> Any:
        """There is a report for each partition of the input, so tasks read them if they are many."""
        folder, n_tasks = self.folder, ceil(len(names) / _MERGED_BY_A_TASK)

        def merge(own: Iterable[bytes]) -> Any:
            return messages.merged(folder.unwrap(pa.py_buffer(name)) for name in own)

        def task(batches: Iterator[pa.RecordBatch]) -> Iterator[Message]:
            own = messages.share(names, n_tasks, batches)
            yield REPORT, messages.outcome(lambda: merge(own))

        if n_tasks <= 1:
            return merge(names)
        return gathered(messages.sent(messages.numbered(self.spark, n_tasks), task, PIECE_BYTES), n_tasks)

    def scan(self, task: Task, piece: int = PIECE_BYTES) -> DataFrame:
        folder, names, n_tasks = self.folder, self.names, self.n_tasks

        def read(batches: Iterator[pa.RecordBatch]) -> Iterable[Message]:
            return task(folder.blocks(messages.share(names, n_tasks, batches)))

        return messages.sent(messages.numbered(self.spark, n_tasks), read, piece)

    def scan_by_each(
        self, n_tasks: int, task: Callable[[int, Iterator[Block]], Iterable[Message]]
    ) -> DataFrame:
        """Every task gets its number and all the blocks."""
        folder, names = self.folder, self.names

        def read(batches: Iterator[pa.RecordBatch]) -> Iterator[Message]:
            for number in messages.numbers(batches):
                yield from task(number, folder.blocks(names))

        return messages.sent(messages.numbered(self.spark, n_tasks), read, WHOLE)

    def blocks(self) -> Iterator[Block]:
        return self.folder.blocks(self.names)

    def release(self) -> None:
        self.folder.remove()
