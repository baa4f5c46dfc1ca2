"""A DataFrame's columns, whatever their names hold."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column as SparkColumn
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import DataType, DecimalType, NullType, TimestampType

from sparktree.learn.roles import Column
from sparktree.tree.columns import is_vector
from sparktree.tree.forest import offsets


def by_position(table: DataFrame) -> DataFrame:
    """The same rows in columns _0, _1, ...: names may hold dots or backticks, or differ only by case."""
    return table.toDF(*(f"_{i}" for i in range(len(table.columns))))


def _is_vector(data_type: DataType) -> bool:
    return type(data_type).__name__ == "VectorUDT"


class TableColumns:
    """The columns of a training table, in the terms that pandas frames are described in too."""

    def __init__(self, table: DataFrame) -> None:
        self.table, self.fields = table, table.schema.fields
        self.names = [field.name for field in self.fields]
        self.positions = {name: i for i, name in enumerate(self.names)}
        self.look_at = cache(self._look_at)

    def selected(self, names: Sequence[str]) -> DataFrame:
        """In forms that Arrow carries and `plain_arrays` takes."""
        table = by_position(self.table)
        if any(_is_vector(self._type(name)) for name in names):
            return table.select(*(self._column(name) for name in names))
        return table.selectExpr(*map(self._expression, names))  # one call to the JVM, not several a column

    def _type(self, name: str) -> DataType:
        return self.fields[self.positions[name]].dataType

    def _expression(self, name: str) -> str:
        column = f"_{self.positions[name]}"
        return (
            f"double({column}) AS {column}"
            if isinstance(self._type(name), DecimalType | NullType)
            else column
        )

    def _column(self, name: str) -> SparkColumn:
        column = F.expr(self._expression(name))
        return (
            F.unwrap_udt(column).alias(f"_{self.positions[name]}") if _is_vector(self._type(name)) else column
        )

    def _look_at(self, name: str) -> Column:
        data_type = self._type(name)
        if _is_vector(data_type):
            return Column(pa.list_(pa.float64()), "vector", self._width(name))
        if isinstance(data_type, TimestampType):
            arrow_type = pa.timestamp("us", self.table.sparkSession.conf.get("spark.sql.session.timeZone"))
        else:
            try:
                arrow_type = to_arrow_type(data_type)
            except (TypeError, AssertionError):  # the second for a nested timestamp
                arrow_type = pa.binary()  # any type that cannot be used
        return Column(arrow_type, data_type.simpleString(), self._width(name) if is_vector(arrow_type) else 0)

    def _width(self, name: str) -> int:
        position = self.positions[name]
        if declared := self.fields[position].metadata.get("ml_attr", {}).get("num_attrs"):
            return declared
        first = by_position(self.table).select(f"_{position}").where(f"_{position} IS NOT NULL").head()
        return len(first[0]) if first else 0


def plain_arrays(batches: list[pa.RecordBatch]) -> list[pa.Array]:
    """The batches' columns, with each Vector as a list of all its slots."""
    arrays = [column.combine_chunks() for column in pa.Table.from_batches(batches).columns]
    return [_dense(array) if pa.types.is_struct(array.type) else array for array in arrays]


def _dense(vectors: pa.StructArray) -> pa.Array:
    """Spark keeps a Vector as a type (0 sparse, 1 dense), a size, indices and values."""
    kinds, sizes, indices, values = vectors.flatten()
    is_sparse = kinds.fill_null(1).to_numpy() == 0
    if not is_sparse.any():
        return values
    stored = pc.list_value_length(values).fill_null(0).to_numpy()
    lengths = np.where(is_sparse, sizes.fill_null(0).to_numpy(), stored).astype(np.int64)
    slots = np.arange(stored.sum()) - np.repeat(offsets(stored), stored)
    slots[np.repeat(is_sparse, stored)] = indices.filter(is_sparse).flatten().to_numpy()
    flat = np.zeros(lengths.sum())
    flat[slots + np.repeat(offsets(lengths), stored)] = values.flatten().to_numpy()
    return pa.LargeListArray.from_arrays(np.r_[0, np.cumsum(lengths)], flat, mask=vectors.is_null())
