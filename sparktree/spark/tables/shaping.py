"""Filters, derived columns and labels in SQL, and rows held out for validation."""

import re
from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sparktree.errors import ParameterError
from sparktree.spark.tables.session import Session
from sparktree.spark.tables.table import Table, names_of, on_spark
from sparktree.tree.columns import find_column

_SQL_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`((?:``|[^`])*)`|(\w+)\b(?!\s*\()""")
_OPERATOR = re.compile(r"[<>=(+*/%`-]|\s(is|in|like|rlike|between|and|or|when)\s|^not\s", re.IGNORECASE)


def shaped(table: Table, derived: Mapping[str, str], where: str | None, session: Session) -> Table:
    for name, sql in derived.items():
        if _has_column(table, name):
            # A later command that forgot the same --derive would score the original without a word.
            raise ParameterError(
                f"--derive would replace the column {name!r}. Give the new one its own name."
            )
        table = _derive(on_spark(table, session), name, sql, "--derive")
    return _with_sql(on_spark(table, session).where, where, "--where") if where else table


def is_sql(label: str, table: Table) -> bool:
    reads_columns = not _mentions(label).isdisjoint(map(str.casefold, names_of(table)))
    return not _has_column(table, label) and bool(_OPERATOR.search(label)) and reads_columns


def with_label(table: Table, label: str, session: Session) -> tuple[Table, str]:
    """The table and its label's name. A label in SQL becomes a column with that text for a name."""
    names = names_of(table)
    if is_sql(label, table):
        return _derive(on_spark(table, session), label, label, "--label"), label
    return table, names[find_column(label, names, "label")]


def label_sources(label: str, derived: Mapping[str, str]) -> set[str]:
    """The folded names of the columns that a label in SQL is made from. They would give it away."""
    definitions = {name.casefold(): sql for name, sql in derived.items()}
    found, waiting = set(), _mentions(definitions.get(label.casefold(), label))
    while waiting:
        found.add(name := waiting.pop())
        waiting |= _mentions(definitions.get(name, "")) - found
    return found - {label.casefold()}


def split_where(table: Table, sql: str, session: Session) -> tuple[Table, Table]:
    """The rows that do not meet a condition, and those that do."""
    rows = on_spark(table, session)
    held = _with_sql(rows.where, sql, "--validate-where")
    return rows.where(~F.expr(sql).eqNullSafe(True)), held


def split_at_random(table: Table, share: float, seed: int) -> tuple[Table, Table]:
    if isinstance(table, pa.Table):
        is_held = np.random.default_rng(abs(seed)).random(len(table)) < share
        return table.filter(~is_held), table.filter(is_held)
    draw = F.rand(seed)  # both sides draw the same numbers, as they read the same partitions in order
    return table.where(draw >= share), table.where(draw < share)


def _has_column(table: Table, name: str) -> bool:
    return name.casefold() in map(str.casefold, names_of(table))


def _mentions(sql: str) -> set[str]:
    return {(quoted.replace("``", "`") or bare).casefold() for quoted, bare in _SQL_TOKEN.findall(sql)} - {""}


def _derive(table: DataFrame, name: str, sql: str, flag: str) -> DataFrame:
    return _with_sql(lambda column: table.select("*", column.alias(name)), sql, flag)


def _with_sql(apply: Callable[[Column], DataFrame], sql: str, flag: str) -> DataFrame:
    try:
        result = apply(F.expr(sql))
        _ = result.schema  # Spark Connect analyses nothing until it is asked
    except AnalysisException as error:
        cause = str(error).strip().splitlines()[0].split(" SQLSTATE")[0]
        raise ParameterError(f"{flag} {sql!r} does not work as SQL on this table: {cause}") from None
    return result
