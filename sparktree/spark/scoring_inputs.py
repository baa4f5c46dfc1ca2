"""A Spark table's features as the numbers that routing compares: the JVM's twin of `tree.encoder`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import isqrt
from zlib import crc32

import numpy as np
import pyarrow as pa
from pyspark.ml.functions import vector_to_array
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from sparktree.spark.columns import by_position, is_vector_udt
from sparktree.spark.scoring_constants import Constants, own_method
from sparktree.tree.columns import find_column
from sparktree.tree.encoder import check_kind
from sparktree.tree.fitted import FittedTree
from sparktree.tree.schema import Feature

_KINDS = {
    "string": (T.StringType, T.CharType, T.VarcharType),
    "number": (T.NumericType,),
    "boolean": (T.BooleanType,),
    "date": (T.DateType,),
    "timestamp": (T.TimestampType,),
    "timestamp_ntz": (T.TimestampNTZType,),
}
_HOUR = 3_600_000_000  # microseconds
_BUCKET_LEVELS = 4
_MOST_EXPANDED_SLOTS = 64  # searching a wider sparse Vector is quicker than writing out its zeros
_LARGEST_HASHED = 2**52


@dataclass(frozen=True)
class Row:
    """A row's values as an array<double>, where null and NaN are both missing.

    If `indices` is not null, the array holds only a sparse Vector's stored values from `sparse_start` on.
    """

    values: Column
    indices: Column | None = None
    sparse_start: int = 0

    @property
    def columns(self) -> dict[str, Column]:
        return {"values": self.values} | ({} if self.indices is None else {"indices": self.indices})

    def held_in(self, columns: Mapping[str, Column] | Column) -> "Row":
        return replace(
            self, values=columns["values"], indices=None if self.indices is None else columns["indices"]
        )

    def at(self, place: Column) -> Column:
        if self.indices is None:
            return F.get(self.values, place)
        found = F.call_function("array_position", self.indices, place - self.sparse_start).cast("int")
        stored = F.when(found == 0, 0.0).otherwise(F.get(self.values, found + (self.sparse_start - 1)))
        is_plain = self.indices.isNull() | (place < self.sparse_start)
        return F.when(is_plain, F.get(self.values, place)).otherwise(stored)


@dataclass(frozen=True)
class Inputs:
    table: DataFrame  # the caller's, with columns renamed if their names cannot tell them apart
    row: Row
    dense: Column  # the row's array with all its zeros
    places: np.ndarray  # [feature]: in that array


def read_inputs(table: DataFrame, tree: FittedTree, constants: Constants) -> Inputs:
    """Checks the columns that the tree reads. Runs nothing."""
    fields, names = table.schema.fields, table.columns
    used = {i: tree.features[i] for i in tree.used_features}
    wanted = {feature.column: feature for feature in used.values()}
    positions = {name: find_column(name, names, "feature") for name in wanted}
    twins = Counter(name.lower() for name in names)
    if any(twins[names[at].lower()] > 1 for at in positions.values()):
        table = by_position(table)
        names = table.columns
    widths = {each.column: each.slot + 1 for each in tree.features if each.slot is not None}
    scalars, vectors = {}, {}
    for name, feature in wanted.items():
        data_type = fields[positions[name]].dataType
        column = F.col("`" + names[positions[name]].replace("`", "``") + "`")
        if not isinstance(data_type, T.NullType):
            check_kind(feature, _kind(data_type), data_type.simpleString())
        if feature.slot is None:
            scalars[name] = _scalar(column, data_type, feature, constants).cast("double")
        else:
            vectors[name] = column, data_type, name, widths[name]
    by_width = sorted(vectors, key=widths.__getitem__)
    sizes = [1] * len(scalars) + [widths[name] for name in by_width]
    starts = dict(zip([*scalars, *by_width], np.cumsum([0, *sizes]).tolist(), strict=False))
    places = np.zeros(len(tree.features), np.int32)
    places[list(used)] = [starts[each.column] + (each.slot or 0) for each in used.values()]
    parts = [F.array(*scalars.values()).cast("array<double>")] if scalars or not vectors else []
    parts += [_slots(*vectors[name]) for name in by_width]
    row = Row(dense := _joined(parts))
    if by_width:
        column, data_type, name, width = widest = vectors[by_width[-1]]
        if is_vector_udt(data_type) and width > _MOST_EXPANDED_SLOTS:
            indices = F.when(F.unwrap_udt(column)["type"] == 0, F.unwrap_udt(column)["indices"])
            row = Row(_joined([*parts[:-1], _slots(*widest, expands=False)]), indices, starts[name])
    return Inputs(table, row, dense, places)


def _joined(arrays: list[Column]) -> Column:
    return F.concat(*arrays) if len(arrays) > 1 else arrays[0]


def _kind(data_type: T.DataType) -> str | None:
    is_array = isinstance(data_type, T.ArrayType) and isinstance(data_type.elementType, T.NumericType)
    if is_array or is_vector_udt(data_type):
        return "vector"
    return next((kind for kind, types in _KINDS.items() if isinstance(data_type, types)), None)


def _scalar(column: Column, data_type: T.DataType, feature: Feature, constants: Constants) -> Column:
    if isinstance(data_type, T.NullType):
        return column
    if feature.is_nominal:
        return own_method(_level_code(column, data_type, feature, constants))
    if feature.kind == "date":
        return F.unix_date(column)
    if feature.kind == "timestamp_ntz":
        return _wall_clock(column.cast("timestamp_ntz"))
    if isinstance(data_type, T.TimestampNTZType):
        zone, utc = F.lit(feature.zone or "UTC"), F.lit("UTC")
        instant = F.convert_timezone(zone, utc, column)
        # A time that the clocks skipped counts as the moment at which they jumped.
        skipped = F.when(F.convert_timezone(utc, zone, instant) != column, F.pmod(_wall_clock(column), _HOUR))
        return _wall_clock(instant) - F.coalesce(skipped, F.lit(0))
    return F.unix_micros(column) if feature.kind == "timestamp" else column


def _wall_clock(moment: Column) -> Column:
    """Microseconds since 1970. Spark's own differences go by way of the session's time zone."""
    minutes = (F.unix_date(moment.cast("date")).cast("long") * 24 + F.hour(moment)) * 60 + F.minute(moment)
    return minutes * 60_000_000 + (F.date_part(F.lit("SECOND"), moment) * 1_000_000).cast("long")


def _level_code(column: Column, data_type: T.DataType, feature: Feature, constants: Constants) -> Column:
    """A look-up in a hash table, because Spark searches a map from end to end."""
    levels: dict = {level: code for code, level in enumerate(feature.levels or ())}
    if feature.kind == "string":
        key, key_type = column.cast("string"), pa.string()  # the cast drops a collation
        hashed, hashes = F.crc32(key.cast("binary")), [crc32(level.encode()) for level in levels]
    else:
        if isinstance(data_type, T.IntegralType | T.BooleanType):
            key, key_type = column.cast("long"), pa.int64()
            levels = {int(k): code for k, code in levels.items() if -(2**63) <= k < 2**63 and k == int(k)}
        else:
            key, key_type = column.cast("double"), pa.float64()
            levels = {float(k): code for k, code in levels.items() if k == float(k)}
        hashed = F.least(F.abs(key.cast("double")), F.lit(_LARGEST_HASHED)).cast("long")
        hashes = [int(min(abs(level), _LARGEST_HASHED)) for level in levels]
    n_buckets = _next_prime(len(levels) // _BUCKET_LEVELS) if len(levels) > 2 * _BUCKET_LEVELS else 1
    keys: list[list] = [[] for _ in range(n_buckets)]
    codes: list[list] = [[None] for _ in range(n_buckets)]  # position 0 stands for "not found"
    for (level, code), number in zip(levels.items(), hashes, strict=True):
        keys[number % n_buckets].append(level)
        codes[number % n_buckets].append(code)
    bucket = (hashed % n_buckets).cast("int") if n_buckets > 1 else F.lit(0)
    position = F.call_function(
        "array_position", constants.array(pa.array(keys, pa.list_(key_type)))[bucket], key
    )
    return constants.array(pa.array(codes, pa.list_(pa.int32())))[bucket][position.cast("int")]


def _next_prime(number: int) -> int:
    """Codes such as 100, 200, 300 would crowd into a few of a round number of buckets."""
    while any(number % divisor == 0 for divisor in range(2, isqrt(number) + 1)):
        number += 1
    return number


def _slots(column: Column, data_type: T.DataType, name: str, width: int, expands: bool = True) -> Column:
    absent = F.array_repeat(F.lit(None).cast("double"), width)
    if isinstance(data_type, T.NullType):
        return absent
    if isinstance(data_type, T.ArrayType):
        slots, size = column.cast("array<double>"), F.size(column)
    else:
        parts = F.unwrap_udt(column)
        is_dense = parts["type"] == 1
        slots = (
            F.when(is_dense, parts["values"]).otherwise(vector_to_array(column))
            if expands
            else parts["values"]
        )
        size = F.when(is_dense, F.size(parts["values"])).otherwise(parts["size"])
    complaint = F.concat(
        F.lit(f"Column {name!r} holds a vector of size "),
        size.cast("string"),
        F.lit(f" where {width} was expected. Give every row the same slots."),
    )
    return F.when(column.isNull(), absent).when(size == width, slots).otherwise(F.raise_error(complaint))
