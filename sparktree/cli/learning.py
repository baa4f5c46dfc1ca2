"""From options to an estimator, and to the table that it learns from."""

import ast
import json
import unicodedata
from contextlib import suppress
from typing import Any

from sparktree.cli.job import Job
from sparktree.cli.parsing import Options
from sparktree.errors import ParameterError
from sparktree.ml.estimators import C45Classifier, CARTClassifier, CARTRegressor, TreeEstimator
from sparktree.spark.files.text.records import ROW_NUMBERS
from sparktree.spark.files.text.survey import Expected
from sparktree.spark.tables import shaping
from sparktree.spark.tables.table import Table, names_of
from sparktree.tree.columns import find_column
from sparktree.tree.fitted import FittedTree

_SPARK_ONLY = ("maxLocalRows", "stagingDir", "checkpointDir")
_ROLES = ("weightCol", "foldCol", "validationIndicatorCol")
_ROW_NUMBERS = (ROW_NUMBERS, "__index_level_0__")  # as pandas and R save them


def estimator_of(options: Options) -> TreeEstimator:
    if options.task == "regression" and options.algorithm == "c45":
        raise ParameterError("C4.5 only classifies. For --task regression, use --algorithm cart.")
    kind = CARTRegressor if options.task == "regression" else CARTClassifier
    params = {name: _typed(name, value) for name, value in options.param.items()}
    flags = {
        "labelCol": options.label,
        "inputCols": options.features,
        "categoricalCols": options.categorical,
        "weightCol": options.weight,
        "describeSplits": bool(options.report) and "describeSplits" not in params,
    }
    params |= {name: value for name, value in flags.items() if value}
    estimator = (C45Classifier if options.algorithm == "c45" else kind)(**params)
    estimator.settings()  # refuses contradictions before anything is read
    return estimator


def spark_parameters(options: Options) -> list[str]:
    """Those that mean nothing to a fit in memory."""
    return [name for name in _SPARK_ONLY if name in options.param]


def read_labelled(job: Job, estimator: TreeEstimator) -> tuple[Table, list[str]]:
    """The table, and its columns that are not to be learned from.

    Sets the estimator's label to that of the table.
    """
    options = job.options
    chosen = {name.casefold() for name in estimator.getInputCols() or ()}
    lenient = {name.casefold() for name in (*options.exclude, *estimator.getCategoricalCols(), *_ROW_NUMBERS)}
    needed = {name.casefold() for name in (options.label, *_role_columns(estimator))}

    def is_learned(name: str) -> bool:
        folded = name.casefold()
        return folded in needed or (folded not in lenient and (not chosen or folded in chosen))

    table = job.read(options.data, Expected(is_learned=is_learned))
    is_made = shaping.is_sql(options.label, table) or options.label.casefold() in map(
        str.casefold, options.derive
    )
    sources = shaping.label_sources(options.label, options.derive) if is_made else set()
    table, label = shaping.with_label(table, options.label, job.session)
    estimator.setParams(labelCol=label)
    return table, _left_out(job, names_of(table), estimator, sources)


def _left_out(job: Job, names: list[str], estimator: TreeEstimator, sources: set[str]) -> list[str]:
    """The columns that are excluded, number the rows, or give the label away."""
    options = job.options
    dropped = [names[find_column(name, names, "--exclude")] for name in options.exclude]
    roles = {name.casefold() for name in (estimator.getLabelCol(), *_role_columns(estimator))}
    for name in names if not estimator.getInputCols() else ():
        if name in dropped or name.casefold() in roles:
            continue
        if name.casefold() in sources or name in _ROW_NUMBERS:
            why = "it numbers the rows" if name in _ROW_NUMBERS else "the label is made from it"
            job.note(f"Column {name!r} is not a feature: {why}.")
            dropped.append(name)
    return [name for name in dict.fromkeys(dropped) if name.casefold() not in roles]


def note_odd_categories(job: Job, tree: FittedTree) -> None:
    """Slips of the hand, and missing values written as words, are categories like any other."""
    columns = {feature.name: feature.levels or () for feature in tree.features} | {
        tree.label.column: tree.classes
    }
    for name, levels in columns.items():
        spellings: dict[str, str] = {}
        for level in (each for each in levels if isinstance(each, str)):
            first = spellings.setdefault(unicodedata.normalize("NFKC", level).casefold().rstrip("."), level)
            if first != level:
                job.note(f"Column {name!r} holds both {first!r} and {level!r}, which count as two values.")
                break
        if word := next((spellings[each] for each in ("na", "n/a", "?", "null") if each in spellings), None):
            job.note(
                f"In column {name!r}, {word!r} is a category. "
                f"If it means no value in a text file, pass --missing {word!r}."
            )


def _role_columns(estimator: TreeEstimator) -> list[str]:
    return [name for role in _ROLES if estimator.hasParam(role) and (name := estimator.getOrDefault(role))]


def _typed(name: str, value: Any) -> Any:
    """Text is read as JSON or a Python literal if it is one, unless it names columns or a folder."""
    if not isinstance(value, str) or name.endswith(("Col", "Dir")):
        return value
    if name.endswith("Cols") and not value.startswith("["):
        return [each.strip() for each in value.split(",")]
    for read in json.loads, ast.literal_eval:
        with suppress(ValueError, SyntaxError, TypeError):
            return read(value)
    return value
