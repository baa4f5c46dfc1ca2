"""The made-up tables that are timed: the workloads, and other shapes that data comes in."""

import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.ml.linalg import VectorUDT
from pyspark.sql.types import StructType

from benchmarks import workloads


def _dense(rng: np.random.Generator, n: int) -> pa.Table:
    return pa.table(workloads.dense(rng, n))


def _each_feature(table: pa.Table, change: Callable[[np.ndarray], np.ndarray]) -> pa.Table:
    changed = {name: change(table[name].to_numpy()) for name in table.column_names if name != "y"}
    return pa.table(changed | {"y": table["y"]})


def _duplicates(rng: np.random.Generator, n: int) -> pa.Table:
    """Nine values in ten are zero, and the rest have one decimal."""
    return _each_feature(_dense(rng, n), lambda x: np.where(x > np.quantile(x, 0.9), x.round(1), 0))


def _integers(rng: np.random.Generator, n: int) -> pa.Table:
    return _each_feature(_dense(rng, n), lambda x: (2 * x).round().clip(-5, 10).astype(np.int32))


def _classes(rng: np.random.Generator, n: int) -> pa.Table:
    """100 classes on a blurred grid."""
    x = rng.random((20, n))
    row, column = (10 * x[:2] + rng.normal(0, 0.3, (2, n))).clip(0, 9).astype(int)
    return pa.table({f"x{i}": each for i, each in enumerate(x)} | {"y": 10.0 * row + column})


def _lists(rows: np.ndarray) -> pa.Array:
    return pa.ListArray.from_arrays(np.arange(0, rows.size + 1, rows.shape[1]), rows.ravel())


def _with_vectors(parts: list, labels: np.ndarray) -> pa.Table:
    """As Spark saves a Vector column."""
    vectors = pa.StructArray.from_arrays(parts, ["type", "size", "indices", "values"])
    schema = StructType().add("features", VectorUDT()).add("y", "double")
    metadata = {"org.apache.spark.sql.parquet.row.metadata": json.dumps(schema.jsonValue())}
    return pa.table({"features": vectors, "y": labels}, metadata=metadata)


def _vectors(rng: np.random.Generator, n: int) -> pa.Table:
    """`dense`, assembled into one Vector column."""
    *features, labels = workloads.dense(rng, n).values()
    absent = pa.nulls(n, pa.int32()), pa.nulls(n, pa.list_(pa.int32()))
    return _with_vectors([np.ones(n, np.int8), *absent, _lists(np.stack(features, 1, dtype=float))], labels)


def _sparse(rng: np.random.Generator, n: int) -> pa.Table:
    """One Vector column of 500 slots, ten of them set."""
    slots = (50 * np.arange(10) + 50 * rng.random((n, 10)) ** 3).astype(np.int32)
    values = rng.exponential(size=(n, 10))
    score = (values * np.cos(slots)).sum(axis=1) + rng.logistic(size=n)
    parts = [np.zeros(n, np.int8), np.full(n, 500, np.int32), _lists(slots), _lists(values)]
    return _with_vectors(parts, 1.0 * (score > 0))


SHAPES = {
    "sorted": lambda rng, n: _dense(rng, n).sort_by([("y", "ascending"), ("x4", "ascending")]),
    "duplicates": _duplicates,
    "skewed": _dense,
    "classes100": _classes,
    "integers": _integers,
    "vectors": _vectors,
    "sparse": _sparse,
}


def _write_shape(name: str, rows: int, folder: Path, seed: int) -> None:
    table = SHAPES[name](np.random.default_rng(seed), rows)
    # A file is one row group, which Spark cannot divide: a skewed table has nine rows in ten in one task.
    shares = [0, *np.linspace(0.9, 1, 21)] if name == "skewed" else np.linspace(0, 1, 5)
    edges = np.round(rows * np.array(shares)).astype(int)
    folder.mkdir()
    for part, (start, size) in enumerate(zip(edges, np.diff(edges), strict=False)):
        pq.write_table(table.slice(start, size), folder / f"part-{part:05}.parquet", row_group_size=rows)


@dataclass(frozen=True)
class Table:
    home: Path
    name: str
    rows: int
    is_held_out: bool = False

    @property
    def is_regression(self) -> bool:
        return self.name == "regression"

    @property
    def held_out(self) -> "Table":
        return Table(self.home, self.name, min(self.rows, 200_000), is_held_out=True)

    @property
    def sample(self) -> "Table":
        """A smaller table of the same kind, to warm up on."""
        return Table(self.home, self.name, min(self.rows, max(2_000, self.rows // 50)))

    def folder(self) -> str:
        """Made on first use, and whole or not at all."""
        folder = self.home / f"{self.name}-{self.rows}{'-held-out' * self.is_held_out}"
        if not folder.exists():
            self.home.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.home) as scratch:
                write = _write_shape if self.name in SHAPES else workloads.write
                write(self.name, self.rows, Path(scratch, "table"), int(self.is_held_out))
                Path(scratch, "table").rename(folder)
        return str(folder)
