"""Read a plain Parquet scan with Arrow, which is far quicker than moving its rows through the JVM.

It is used only where the rows must be the same as Spark's; anything else is left to Spark.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product, starmap
from typing import Any
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame


def _lists(element: pa.DataType) -> list[pa.DataType]:
    return [pa.list_(pa.field("element", element, nullable)) for nullable in (False, True)]


def _vectors(indices: pa.DataType, values: pa.DataType, nullable: bool) -> pa.DataType:
    kind = pa.field("type", pa.int8(), nullable)
    return pa.struct([kind, ("size", pa.int32()), ("indices", indices), ("values", values)])


# Dates and timestamps are absent, because Spark may rebase them from another calendar.
_SAME_IN_BOTH = {
    "boolean": [pa.bool_()],
    "tinyint": [pa.int8()],
    "smallint": [pa.int16()],
    "int": [pa.int32()],
    "bigint": [pa.int64()],
    "float": [pa.float32()],
    "double": [pa.float64()],
    "string": [pa.string(), pa.large_string()],
    "array<float>": _lists(pa.float32()),
    "array<double>": _lists(pa.float64()),
    "vector": list(starmap(_vectors, product(_lists(pa.int32()), _lists(pa.float64()), (False, True)))),
}
_HARMLESS_OPTIONS = {"path", "paths", "mergeschema"}
_MOST_FILES = 5_000  # the driver reads their footers one by one


@dataclass(frozen=True)
class RowGroup:
    path: str
    index: int
    n_rows: int
    names: Sequence[str]
    strings: Sequence[str]

    def batches(self, size: int) -> Iterator[pa.RecordBatch]:
        size = -(-self.n_rows // -(-self.n_rows // size))  # even batches
        with pq.ParquetFile(
            self.path, read_dictionary=self.strings, buffer_size=1 << 16, pre_buffer=False
        ) as file:
            for batch in file.iter_batches(size, [self.index], self.names, use_threads=False):
                yield batch.select(self.names)


def _relation_of(table: DataFrame) -> Any:
    """The Parquet files under a plan that at most selects some of their columns, or None."""
    execution = table._jdf.queryExecution()
    plan = execution.optimizedPlan()
    if plan.nodeName() == "Project":
        if not plan.outputSet().subsetOf(plan.child().outputSet()):
            return None
        plan = plan.child()
    if (
        plan.nodeName() != "LogicalRelation"
        or plan.relation().getClass().getSimpleName() != "HadoopFsRelation"
    ):
        return None
    relation = plan.relation()
    is_parquet = relation.fileFormat().getClass().getName().endswith(".datasources.parquet.ParquetFileFormat")
    options = set(relation.options().keys().mkString("\n").lower().splitlines())
    return relation if is_parquet and options <= _HARMLESS_OPTIONS else None


def row_groups(table: DataFrame, names: Sequence[str]) -> list[RowGroup] | None:
    """For a session with a JVM of its own."""
    types, relation = dict(table.dtypes), _relation_of(table)
    if relation is None or not all(types[name] in _SAME_IN_BOTH and "." not in name for name in names):
        return None
    conf = table.sparkSession.conf
    switches = ("parquet.fieldId.read.enabled", "files.ignoreCorruptFiles", "files.ignoreMissingFiles")
    if any(str(conf.get(f"spark.sql.{switch}", "false")).lower() == "true" for switch in switches):
        return None
    partition_columns = {name.casefold() for name in relation.partitionSchema().fieldNames()}
    files = [urlsplit(uri) for uri in table.inputFiles()]
    if partition_columns & {name.casefold() for name in names} or len(files) > _MOST_FILES:
        return None
    # A path given twice is read twice, but listed once.
    roots = relation.location().rootPaths().mkString("\n").splitlines()
    if any(file.scheme != "file" for file in files) or _overlap(roots):
        return None
    groups, strings = [], [name for name in names if types[name] == "string"]
    for path in sorted(unquote(file.path) for file in files):
        try:
            with pq.ParquetFile(path) as file:
                metadata, schema = file.metadata, file.schema_arrow
        except (OSError, pa.ArrowException):
            return None
        found = dict(zip(schema.names, schema.types, strict=True))
        if len(found) < len(schema) or not all(
            found.get(name) in _SAME_IN_BOTH[types[name]] for name in names
        ):
            return None
        sizes = [metadata.row_group(index).num_rows for index in range(metadata.num_row_groups)]
        groups += [RowGroup(path, index, size, names, strings) for index, size in enumerate(sizes) if size]
    return groups


def _overlap(roots: list[str]) -> bool:
    folders = sorted(root.rstrip("/") + "/" for root in roots)
    return any(later.startswith(earlier) for earlier, later in pairwise(folders))
