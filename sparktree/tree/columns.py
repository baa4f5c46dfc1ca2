"""Columns of pandas or Arrow as the numbers that routing compares."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sparktree.errors import DataError, SchemaError
from sparktree.tree.schema import Kind


def find_column(name: str, names: Sequence[str], role: str) -> int:
    """The position of a column. Letter case matters only between columns that differ by nothing else."""
    exact = [i for i, other in enumerate(names) if other == name]
    found = exact or [i for i, other in enumerate(names) if other.casefold() == name.casefold()]
    if len(found) > 1:
        raise SchemaError(f"The table has {len(found)} columns named {name!r}. Rename or drop all but one.")
    if not found:
        near = get_close_matches(name, names, n=1)
        listed = ", ".join(map(repr, names[:20])) + (", ..." if len(names) > 20 else "")
        hint = f"Did you mean {near[0]!r}?" if near else f"Its columns are: {listed}."
        raise SchemaError(f"The table has no {role} column {name!r}. {hint}")
    return found[0]


def kind_of(arrow_type: pa.DataType) -> Kind | None:
    types = pa.types
    if types.is_dictionary(arrow_type):
        return kind_of(arrow_type.value_type)
    if types.is_timestamp(arrow_type):
        return "timestamp" if arrow_type.tz else "timestamp_ntz"
    if types.is_string(arrow_type) or types.is_large_string(arrow_type) or types.is_string_view(arrow_type):
        return "string"
    if types.is_boolean(arrow_type):
        return "boolean"
    if types.is_date(arrow_type):
        return "date"
    numeric = (types.is_integer, types.is_floating, types.is_decimal, types.is_null)
    return "number" if any(test(arrow_type) for test in numeric) else None


def is_vector(arrow_type: pa.DataType) -> bool:
    lists = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)
    return any(test(arrow_type) for test in lists) and kind_of(arrow_type.value_type) == "number"


def from_pandas(series: pd.Series) -> pa.Array:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "fiub":
        return pa.array(series.to_numpy())  # NaN stays NaN, which saves a pass
    cells: Any = series
    if series.dtype == object and hasattr(next(iter(series.dropna()), None), "toArray"):
        cells = [cell.toArray() if hasattr(cell, "toArray") else None for cell in series]
    try:
        array = pa.array(cells, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise SchemaError(
            f"Column {series.name!r} holds values of mixed or unsupported types ({error}). "
            "Convert it to numbers or to strings, or leave it out."
        ) from None
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def ordered_values(array: pa.Array) -> np.ndarray:
    """Numbers, dates or timestamps on the scale that `Feature` describes. Float32 stays float32."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_date(array.type):
        array = array.cast(pa.date32()).cast(pa.int32())
    elif pa.types.is_timestamp(array.type):
        array = array.cast(pa.timestamp("us", array.type.tz), safe=False).cast(pa.int64())
    elif pa.types.is_decimal(array.type):
        array = array.cast(pa.string())  # Arrow's direct cast can miss the nearest double, which Spark takes
    if array.type != pa.float32():
        array = array.cast(pa.float64(), safe=False)
    return array.to_numpy(zero_copy_only=False)


def check_sizes(sizes: np.ndarray, width: int, column: str) -> None:
    if (sizes != width).any():
        raise DataError(
            f"Column {column!r} holds a vector of size {sizes[sizes != width][0]} where {width} "
            "was expected. Give every row the same slots."
        )


def vector_values(array: pa.Array, width: int, column: str) -> np.ndarray:
    """[slot, row]. A null vector is missing in every slot."""
    lengths = pc.list_value_length(array).drop_null().to_numpy()
    check_sizes(lengths, width, column)
    present = ordered_values(array.flatten()).reshape(len(lengths), width)
    if not array.null_count:
        return present.T
    slots = np.full((len(array), width), np.nan)
    slots[array.is_valid().to_numpy(zero_copy_only=False)] = present
    return slots.T


def dictionary_of(array: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Each row's place among the distinct values (one past the end if missing), and those values."""
    if not pa.types.is_dictionary(array.type):
        if pa.types.is_decimal(array.type):
            array = pa.array(ordered_values(array))
        array = array.dictionary_encode()
    return array.indices.cast(pa.int32()).fill_null(len(array.dictionary)).to_numpy(), array.dictionary


def level_codes(found: list[Any], codes: dict[Any, int]) -> np.ndarray:
    """The codes of a dictionary's values, then NaN for its missing value. An unseen level is NaN too."""
    return np.array([*(codes.get(level, np.nan) for level in found), np.nan], np.float32)
