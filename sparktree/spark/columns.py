"""A DataFrame's columns, whatever their names hold."""

from collections.abc import Sequence
from functools import cache

import pyarrow as pa
from pyspark.sql import Column as SparkColumn
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import DataType, DecimalType, NullType, TimestampType

from sparktree.learn.roles import Column
from sparktree.tree.columns import is_vector


def by_position(table: DataFrame) -> DataFrame:
    """The same rows in columns _0, _1, ...: names may hold dots or backticks, or differ only by case."""
    return table.toDF(*(f"_{i}" for i in range(len(table.columns))))


def is_vector_udt(data_type: DataType) -> bool:
    """By name, as pyspark.ml and pyspark.mllib each have one."""
    return type(data_type).__name__ == "VectorUDT"


class TableColumns:
    """The columns of a training table, in the terms that pandas frames are described in too."""

    def __init__(self, table: DataFrame) -> None:
        self.table, self.fields = table, table.schema.fields
        self.names = [field.name for field in self.fields]
        self.positions = {name: i for i, name in enumerate(self.names)}
        self.look_at = cache(self._look_at)

    def selected(self, names: Sequence[str]) -> DataFrame:
        """In forms that Arrow carries and `Packer` takes."""
        table = by_position(self.table)
        if any(is_vector_udt(self._type(name)) for name in names):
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
        if not is_vector_udt(self._type(name)):
            return column
        # A dense Vector has null indices, and a column of null lists takes Spark four times as long to send.
        parts, none = F.unwrap_udt(column), F.array().cast("array<int>")
        return parts.withField("indices", F.coalesce(parts["indices"], none)).alias(
            f"_{self.positions[name]}"
        )

    def _look_at(self, name: str) -> Column:
        data_type = self._type(name)
        if is_vector_udt(data_type):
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
