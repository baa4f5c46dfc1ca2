"""Arrays as constants of a query, and ways to make Spark work a value out once."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import ArrayType

_SMALL_BYTES = 64_000
_MOST_SUBQUERY_BYTES = 64_000_000  # every task reads them, and the driver's JVM holds a few copies
_MOST_LOOP_BYTES = 4_000_000  # every task unpacks them cell by cell
_MOST_PRINTED_BYTES = 1_000_000  # Spark keeps the text of its last 1,000 plans, which a stream soon reaches
_PRINTED_FIELDS = 12  # of a struct, by spark.sql.debug.maxToStringFields


class Constants:
    """A literal is parsed for each action, printed in each plan and boxed cell by cell. So where Spark can
    (from 4.0), a large array is a subquery on a table of one row, which it keeps and sends as plain bytes.
    """

    def __init__(self, table: DataFrame) -> None:
        self._session = table.sparkSession
        self._has_subqueries = hasattr(type(table), "scalar")
        printed = _MOST_PRINTED_BYTES // (10 if table.isStreaming else 1)
        self._most_bytes = _MOST_SUBQUERY_BYTES if self._has_subqueries else printed

    def can_hold(self, array_bytes: int, loop_bytes: int) -> bool:
        return array_bytes <= self._most_bytes and loop_bytes <= _MOST_LOOP_BYTES

    def array(self, cells: np.ndarray | pa.Array) -> Column:
        cells = _as_arrow(cells)
        return self._one_row(cells).scalar() if self._is_large(cells) else literal(cells)

    def vectors(self, rows: np.ndarray) -> Column:
        """An array of ml Vectors, so that no row has to make its own."""
        if self._is_large(cells := _as_arrow(rows)):
            return (
                self._one_row(cells).select(F.transform("cells", lambda row: array_to_vector(row))).scalar()
            )
        return _from_json([{"type": 1, "values": row} for row in rows.tolist()], ArrayType(VectorUDT()))

    def _is_large(self, cells: pa.Array) -> bool:
        return self._has_subqueries and cells.nbytes > _SMALL_BYTES

    def _one_row(self, cells: pa.Array) -> DataFrame:
        return self._session.createDataFrame(
            pa.table({"cells": pa.ListArray.from_arrays([0, len(cells)], cells)})
        )


def _as_arrow(cells: np.ndarray | pa.Array) -> pa.Array:
    if isinstance(cells, np.ndarray) and cells.ndim == 2:
        return pa.ListArray.from_arrays(np.arange(0, cells.size + 1, cells.shape[1]), cells.ravel())
    return pa.array(cells) if isinstance(cells, np.ndarray) else cells


def literal(cells: np.ndarray | pa.Array) -> Column:
    cells = _as_arrow(cells)
    return _from_json(cells.to_pylist(), ArrayType(from_arrow_type(cells.type)))


def _from_json(cells: list[Any], data_type: ArrayType) -> Column:
    """Spark folds this into one value. `array(...)` would be an expression for each cell."""
    return F.from_json(F.lit(json.dumps(cells)), data_type)


def own_method(value: Column) -> Column:
    """The JVM does not compile a method of over 8,000 bytes. Spark moves an expression that occurs twice into
    a method of its own, and works it out once.
    """
    return F.greatest(value, value)


def let(value: Column, body: Callable[[Column], Column]) -> Column:
    """`body(value)`, with the value worked out once."""
    return F.transform(F.array(value), lambda bound: body(bound))[0]


def with_arrays(
    columns: Mapping[str, Column], arrays: Mapping[str, np.ndarray], body: Callable[[Column], Column]
) -> Column:
    """`body` of a struct that holds the columns and the arrays, for loops, where no subquery can go."""
    padding = [F.lit(0).alias(f"_{i}") for i in range(_PRINTED_FIELDS)]  # hides the arrays in printed plans
    literals = [literal(array).alias(name) for name, array in arrays.items()]
    return let(F.struct(*(each.alias(name) for name, each in columns.items()), *padding, *literals), body)
