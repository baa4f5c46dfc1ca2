"""A table with its predictions, in plain columns that every format can hold."""

from collections import Counter

import pyarrow as pa
from pyspark.ml.functions import vector_to_array
from pyspark.sql import functions as F

from sparktree.errors import SchemaError
from sparktree.export.scored import Outputs, score, vector_slots
from sparktree.spark.columns import by_position
from sparktree.spark.scoring import transform
from sparktree.spark.tables.table import Table, names_of
from sparktree.tree.fitted import FittedTree

_BATCH_ROWS = 2**16


def with_predictions(
    table: Table, tree: FittedTree, kept: list[int], prefix: str, leaf: bool, reason: bool
) -> Table:
    """The columns at the places `kept`, then `prediction`, each `probability_CLASS`, `leaf` and `reason`."""
    extras = [role for role, is_wanted in (("leaf", leaf), ("reason", reason)) if is_wanted]
    added = [prefix + name for name in ("prediction", *_probability_names(tree), *extras)]
    every = names_of(table)
    names = [every[i] for i in kept]
    if taken := set(map(str.lower, names)).intersection(map(str.lower, added)):
        raise SchemaError(
            f"The table already has a column {min(taken)!r}, which predict would write. "
            "Pass --prefix to name the new columns otherwise, or --exclude that column."
        )
    is_whole = bool(tree.classes) and all(type(each) is int for each in tree.classes)
    if isinstance(table, pa.Table):
        starts = range(0, len(table) or 1, _BATCH_ROWS)
        scored = [_score_here(table.slice(at, _BATCH_ROWS), tree, extras, is_whole) for at in starts]
        return pa.table([*table.select(kept).columns, *pa.concat_tables(scored).columns], names=names + added)
    roles = ["prediction", *["probability"] * bool(tree.classes), *extras]
    rows = by_position(transform(table, tree, Outputs(**{role: f"sparktree {role}" for role in roles})))
    new = dict(zip(roles, map(F.col, rows.columns[len(every) :]), strict=True))
    columns = [new["prediction"].cast("long") if is_whole else new["prediction"]]
    if tree.classes:
        probabilities = vector_to_array(new["probability"])
        columns += [probabilities[slot] for slot in vector_slots(tree)]
    return rows.select(*(f"_{i}" for i in kept), *columns, *map(new.__getitem__, extras)).toDF(*names, *added)


def _probability_names(tree: FittedTree) -> list[str]:
    words = [str(each).lower() if isinstance(each, bool) else str(each) for each in tree.classes]
    uses = Counter(map(str.lower, words))  # Spark cannot write two names that differ only in case
    return [f"probability_{word}" + f"_{k}" * (uses[word.lower()] > 1) for k, word in enumerate(words)]


def _score_here(table: pa.Table, tree: FittedTree, extras: list[str], is_whole: bool) -> pa.Table:
    values = tree.encode(table)
    answers = tree.answer(values)
    label_type = pa.int64() if is_whole else {"string": pa.string()}.get(tree.label.kind)
    if tree.classes:
        columns = [pa.array(tree.classes, label_type).take(tree.decide(answers)), *map(pa.array, answers.T)]
    else:
        columns = [pa.array(answers[:, 0])]
    types = {"leaf": pa.int32(), "reason": pa.string()}
    if extras:
        columns += [pa.array(column, types[role]) for role, column in score(tree, values, extras).items()]
    return pa.table(columns, names=[str(i) for i in range(len(columns))])
