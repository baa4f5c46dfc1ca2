"""A command's table, which is in memory if it is small, and sums over its rows wherever they are."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias, cast
from uuid import uuid4

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from sparktree.spark.columns import TableColumns, by_position
from sparktree.spark.tables.session import Session
from sparktree.tree.columns import find_column, is_vector, kind_of
from sparktree.tree.encoder import check_kind
from sparktree.tree.schema import Feature

Table: TypeAlias = pa.Table | DataFrame
SUMS = ["a", "b", "c"]
_TALLY_SCHEMA = "part long, key double, a double, b double, c double"
_ROW_GROUP_CELLS = 2**22


def names_of(table: Table) -> list[str]:
    return table.column_names if isinstance(table, pa.Table) else table.columns


def schema_of(table: Table) -> StructType:
    if isinstance(table, pa.Table):
        return from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
    return table.schema


def without(table: Table, names: Sequence[str]) -> Table:
    if isinstance(table, pa.Table):
        return table.drop_columns(list(names))
    return table.drop(*names) if names else table


def other_value(table: Table, position: int, value: str) -> str | None:
    """A value of the column, as text, that is not this one."""
    if isinstance(table, pa.Table):
        texts = table.column(position).unique().cast(pa.string()).to_pylist()
    else:
        column = by_position(table).select(F.col(f"_{position}").cast("string").alias("text"))
        texts = [row[0] for row in column.where(~F.col("text").eqNullSafe(value)).head(1)]
    return next((text or "null" for text in texts if text != value), None)


def for_estimator(table: Table) -> pd.DataFrame | DataFrame:
    return table.to_pandas(ignore_metadata=True) if isinstance(table, pa.Table) else table


def on_spark(table: Table, session: Session) -> DataFrame:
    if isinstance(table, pa.Table):
        return staged(table.to_batches(), table.schema, session)
    return table


def staged(batches: Iterable[pa.RecordBatch], schema: pa.Schema, session: Session) -> DataFrame:
    """The driver's rows as a Parquet file, which the tasks of a local Spark read in parallel."""
    path = os.path.join(session.scratch, f"{uuid4().hex}.parquet")
    with pq.ParquetWriter(path, schema) as writer:
        for batch in batches:
            writer.write_batch(batch, row_group_size=max(_ROW_GROUP_CELLS // len(schema), 1))
    return session.spark.read.parquet(path)


def check_types(table: Table, features: Sequence[Feature]) -> None:
    """Name a missing column or a changed type before any work starts."""
    names = names_of(table)
    look_at = None if isinstance(table, pa.Table) else TableColumns(table).look_at
    for feature in features:
        name = names[find_column(feature.column, names, "required")]
        found = look_at(name).arrow_type if look_at else cast(pa.Table, table).field(name).type
        type_name = look_at(name).type_name if look_at else str(found)
        if found != pa.null():
            check_kind(feature, "vector" if is_vector(found) else kind_of(found), type_name)


def tally(part: int, key: object = 0, a: object = 0, b: object = 0, c: object = 0) -> pd.DataFrame:
    """Rows of sums. `key` and the sums are arrays of one length, or single numbers."""
    columns = {"part": part, "key": key, "a": a, "b": b, "c": c}
    index = None if hasattr(key, "__len__") else [0]
    return pd.DataFrame(columns, index=index).astype(dict.fromkeys(["key", *SUMS], float))


def add_up(
    table: Table,
    features: Sequence[Feature],
    count: Callable[[pa.RecordBatch], list[pd.DataFrame]],
    finish: Callable[[pd.DataFrame], pd.DataFrame] | None = None,
    batch_rows: int = 2**16,
) -> pd.DataFrame:
    """The tallies that `count` makes of each batch of these features' columns, summed by part and key.

    `finish` gets all the sums of one part, in a task, and may shrink them before they reach the driver.
    """
    check_types(table, features)
    names = list(dict.fromkeys(feature.column for feature in features))
    positions = [find_column(name, names_of(table), "required") for name in names]

    def count_all(batches: Iterable[pa.RecordBatch]) -> Iterator[pd.DataFrame]:
        for batch in batches:
            named = batch.select(range(len(names))).rename_columns(names)
            for start in range(0, len(batch), batch_rows):
                yield pd.concat(count(named.slice(start, batch_rows)))

    if isinstance(table, pa.Table):
        tallies = pd.concat([tally(0, []), *count_all(table.select(positions).to_batches())])
        sums = tallies.groupby(["part", "key"], as_index=False).sum()
        return (
            pd.concat(map(finish, (part for _, part in sums.groupby("part"))))
            if finish and len(sums)
            else sums
        )

    def count_in_task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return (pa.RecordBatch.from_pandas(each, preserve_index=False) for each in count_all(batches))

    fields = table.schema.fields
    columns = [
        vector_to_array(F.col(f"_{i}")) if isinstance(fields[i].dataType, VectorUDT) else F.col(f"_{i}")
        for i in positions
    ]
    counted = by_position(table).select(*columns or [F.lit(0)]).mapInArrow(count_in_task, _TALLY_SCHEMA)
    summed = counted.groupBy("part", "key").agg(*(F.sum(name).alias(name) for name in SUMS))
    if finish:
        summed = summed.groupBy("part").applyInPandas(finish, _TALLY_SCHEMA)
    return pd.DataFrame(summed.collect(), columns=summed.columns)
