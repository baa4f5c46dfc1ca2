"""Read a table to be scored with the types that the tree was trained on."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sparktree.errors import SchemaError
from sparktree.tree import columns
from sparktree.tree.schema import Feature
from sparktree.tree.values import Values

Frame: TypeAlias = pd.DataFrame | pa.RecordBatch | pa.Table


def check_kind(feature: Feature, found: str | None, type_name: str) -> None:
    """`found` is the kind of the column that is offered, or "vector"."""
    wanted = feature.kind if feature.slot is None else "vector"
    if str(found).removesuffix("_ntz") != wanted.removesuffix("_ntz"):
        raise SchemaError(
            f"Column {feature.column!r} has type {type_name}, but the model was trained on a "
            f"{wanted.removesuffix('_ntz')} column. Cast it to that type."
        )


class Encoder:
    """Reads the features in `used`. The columns of the others need not be there."""

    def __init__(self, features: Sequence[Feature], used: Sequence[int]) -> None:
        self.features = [features[i] for i in used]
        self.codes = [{level: i for i, level in enumerate(each.levels or ())} for each in self.features]
        self.widths = {each.column: each.slot + 1 for each in features if each.slot is not None}
        self.place = np.zeros(len(features), np.int32)
        self.place[list(used)] = ~np.arange(len(used))

    def encode(self, frame: Frame) -> Values:
        names = [str(name) for name in (frame.columns if _is_pandas(frame) else frame.schema.names)]
        positions = {name: i for i, name in enumerate(names)} if len(set(names)) == len(names) else {}
        wide = np.empty((len(self.features), len(frame)))
        cells = frame.to_numpy(dtype=object) if _is_pandas(frame) and len(frame) <= _FEW_ROWS else None
        vectors: dict[str, np.ndarray] = {}
        for out, feature, codes in zip(wide, self.features, self.codes, strict=True):
            at = positions.get(feature.column)
            at = columns.find_column(feature.column, names, "feature") if at is None else at
            if cells is not None and _read_plain_cells(cells[:, at], feature, codes, out):
                continue
            if feature.column not in vectors:
                array = _arrow_column(frame, at)
                if _is_all_missing(array, feature):
                    out[:] = np.nan
                    continue
                found = "vector" if columns.is_vector(array.type) else columns.kind_of(array.type)
                check_kind(feature, found, str(array.type))
                if feature.slot is None:
                    out[:] = _scalar_values(array, feature, codes)
                    continue
                width = self.widths[feature.column]
                vectors[feature.column] = columns.vector_values(array, width, feature.column)
            out[:] = vectors[feature.column][feature.slot]
        return Values.of_doubles(wide, self.place)


_FEW_ROWS = 8  # up to here, pandas takes longer to hand over columns than Python takes to read the cells
_PLAIN_TYPES = {"number": (float, int), "string": (str,), "boolean": (bool,)}


def _is_pandas(frame: Frame) -> bool:
    return isinstance(frame, pd.DataFrame)


def _read_plain_cells(cells: np.ndarray, feature: Feature, codes: Mapping, out: np.ndarray) -> bool:
    plain = _PLAIN_TYPES.get(feature.kind, ()) if feature.slot is None else ()
    for row, cell in enumerate(cells):
        if type(cell) in plain:
            out[row] = codes.get(cell, np.nan) if feature.is_nominal else cell
        elif cell is None or (type(cell) is float and cell != cell):
            out[row] = np.nan
        else:
            return False
    return True


def _arrow_column(frame: Frame, position: int) -> pa.Array:
    if _is_pandas(frame):
        return columns.from_pandas(frame.iloc[:, position])
    array = frame.column(position)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _is_all_missing(array: pa.Array, feature: Feature) -> bool:
    """Such a column has no type to speak of: pandas makes it float or object."""
    if feature.kind != "number" and pa.types.is_floating(array.type):
        return bool(np.isnan(columns.ordered_values(array)).all())
    return array.null_count == len(array)


def _scalar_values(array: pa.Array, feature: Feature, codes: dict) -> np.ndarray:
    if feature.is_nominal:
        places, found = columns.dictionary_of(array)
        return columns.level_codes(found.to_pylist(), codes)[places]
    offered = columns.kind_of(array.type)
    if feature.kind == "timestamp" and offered == "timestamp_ntz":
        array = pc.assume_timezone(array, feature.zone or "UTC", ambiguous="earliest", nonexistent="latest")
    elif feature.kind == "timestamp_ntz" and offered == "timestamp":
        array = pc.local_timestamp(array)
    return columns.ordered_values(array)
