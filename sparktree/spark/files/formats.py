"""Write a table as files of one format, to a place where nothing is yet."""

import json
import os
import re
from math import isfinite
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import AtomicType, BinaryType, StringType

from sparktree.spark.columns import by_position
from sparktree.spark.tables.table import Table

DELIMITERS = {"csv": ",", "tsv": "\t"}
# Text that a spreadsheet would run as a formula, unless it is a plain number. RE2 and Java read both alike.
_FORMULA = r"^[ \t\r\n]*([=@]|[-+][\s\S])"
_NUMBER = r"^ *[-+]\d*[.,]?\d+([eE][-+]?\d+)? *$"


def write_parts(table: Table, folder: str, format: str) -> None:
    """Into `folder`, as files named part-*."""
    if isinstance(table, pa.Table):
        os.makedirs(folder)
        _write_here(table, os.path.join(folder, f"part-00000.{format}"), format)
    elif format in DELIMITERS:
        table.write.csv(
            folder,
            sep=DELIMITERS[format],
            header=True,
            escape='"',  # Spark's own default, a backslash, is understood by little else
            ignoreLeadingWhiteSpace=False,
            ignoreTrailingWhiteSpace=False,
            timestampFormat="yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
            compression="none",
        )
    else:
        table.write.format(format).save(folder)


def for_csv(table: Table, guard_formulas: bool) -> Table:
    """Lists and the like as text, and an apostrophe before text that a spreadsheet would run."""

    def header(name: str) -> str:
        return (
            f"'{name}"
            if guard_formulas and re.search(_FORMULA, name) and not re.search(_NUMBER, name)
            else name
        )

    if isinstance(table, pa.Table):
        columns = map(_guarded, table.columns) if guard_formulas else table.columns
        return pa.table(list(columns), names=list(map(header, table.column_names)))
    return _flat(table, guard_formulas).toDF(*map(header, table.columns))


def first_names(path: str, format: str) -> str:
    """Text that holds the column names of a file on this machine; empty if it is not of that format."""
    try:
        if format == "parquet":
            return " ".join(pq.read_schema(path).names)
        if format == "orc":
            from pyarrow import orc

            return " ".join(orc.ORCFile(path).schema.names)
        with open(path, encoding="utf-8") as file:
            return file.readline(2**22)
    except (pa.ArrowException, OSError, UnicodeError):
        return ""


def _guarded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if kind not in (pa.string(), pa.large_string(), pa.string_view()):
        return column
    text = column.cast(pa.string())
    is_formula = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NUMBER))
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)


def _flat(table: DataFrame, guard_formulas: bool) -> DataFrame:
    columns = []
    for i, field in enumerate(table.schema):
        column, is_text = F.col(f"_{i}"), isinstance(field.dataType, StringType)
        if isinstance(field.dataType, BinaryType):
            column = F.hex(column)
        elif not isinstance(field.dataType, AtomicType):
            column = column.cast("string")
        elif is_text and guard_formulas:
            is_formula = column.rlike(_FORMULA) & ~column.rlike(_NUMBER)
            column = F.when(is_formula, F.concat(F.lit("'"), column)).otherwise(column)
        columns.append(column)
    return by_position(table).select(*columns)


def _write_here(table: pa.Table, path: str, format: str) -> None:
    if format == "parquet":
        pq.write_table(table, path)
    elif format == "orc":
        from pyarrow import orc

        orc.write_table(table, path)
    elif format in DELIMITERS:
        pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(delimiter=DELIMITERS[format]))
    else:
        with open(path, "w", encoding="utf-8") as file:
            for batch in table.to_batches(2**14):
                for row in batch.to_pylist():
                    cells = {name: _json_value(value) for name, value in row.items()}
                    print(json.dumps(cells, ensure_ascii=False, default=str), file=file)


def _json_value(value: Any) -> Any:
    """JSON has no NaN or infinity, so like Spark we write their names."""
    return json.dumps(value) if isinstance(value, float) and not isfinite(value) else value
