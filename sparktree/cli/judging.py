"""Score a tree on a command's rows, print the scores, and hold them against a bar."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from sparktree.cli.config import suggestion
from sparktree.cli.job import Job
from sparktree.cli.parsing import Options
from sparktree.errors import ParameterError
from sparktree.export.text import format_table
from sparktree.export.wording import counted, word
from sparktree.spark.files.text.survey import Expected
from sparktree.spark.tables import shaping
from sparktree.spark.tables.metrics import evaluate, label_feature, used_features
from sparktree.spark.tables.table import Table
from sparktree.tree.fitted import FittedTree

Metrics = Mapping[str, Any]
_CLASS_METRICS, _ERROR_METRICS = ("accuracy", "auc", "brier", "log_loss"), ("rmse", "mae", "r2")
_HIGHER_IS_BETTER = ("accuracy", "auc", "r2")
_MOST_CLASSES = 20  # in a printed confusion matrix
_ROUNDING = 1e-12  # sums differ by this much with the order of the rows


def judged_columns(*trees: FittedTree) -> Expected:
    return Expected([each for tree in trees for each in (label_feature(tree), *used_features(tree))])


def judge(job: Job, table: Table, tree: FittedTree, description: str) -> Metrics:
    with job.timed("evaluate"):
        labelled, _ = shaping.with_label(table, tree.label.column, job.session)
        return {"data": description, **evaluate(labelled, tree)}


def check_bars(options: Options, is_regression: bool) -> None:
    known = _ERROR_METRICS if is_regression else _CLASS_METRICS
    for name in filter(None, (*options.min, *options.max, options.beat)):
        if name not in known:
            raise ParameterError(
                f"{name!r} is none of this task's metrics: {', '.join(known)}.{suggestion(name, known)}"
            )
        if name in (options.max if name in _HIGHER_IS_BETTER else options.min):
            better, flag = ("higher", "--min") if name in _HIGHER_IS_BETTER else ("lower", "--max")
            raise ParameterError(f"A {better} {name} is better, so its bar is given with {flag}.")


def missed_bars(options: Options, metrics: Metrics, current: Metrics | None = None) -> list[str]:
    """A score that is undefined passes no bar."""
    bars = [(name, bar, "the bar of") for name, bar in (options.min | options.max).items()]
    if current:
        bars.append((options.beat, current["scores"][options.beat], "the current model's"))
    missed = []
    for name, bar, whose in bars:
        score, sign = metrics["scores"][name], 1 if name in _HIGHER_IS_BETTER else -1
        if score is None:
            missed.append(f"{name} is undefined on these rows")
        elif bar is not None and not sign * (score - bar) >= -_ROUNDING * abs(bar):
            missed.append(f"{name} {score:.6g} is worse than {whose} {bar:.6g}")
    return missed


def scores_text(metrics: Metrics, current: Metrics | None = None) -> str:
    columns = {"model": metrics["scores"], "constant": metrics["constant"]}
    columns |= {"current": current["scores"]} if current else {}
    table = pd.DataFrame(columns, dtype=float).rename_axis("metric").reset_index()
    left_out = "".join(f"; {rows:,} left out: {reason}" for reason, rows in metrics["left_out"].items())
    return (
        f"Scores on {metrics['data']} ({counted(metrics['rows'], 'row')}{left_out})\n\n{format_table(table)}"
    )


def classes_text(metrics: Metrics) -> str:
    names = ["(unseen)" if each["class"] is None else word(each["class"]) for each in metrics["classes"]]
    classes = pd.DataFrame(metrics["classes"]).astype(dict.fromkeys(["precision", "recall", "auc"], float))
    parts = [
        f"Log loss clips probabilities at {metrics['log_loss_clip']:g}.",
        format_table(classes.assign(**{"class": names})),
    ]
    if len(names) <= _MOST_CLASSES:
        confusion = pd.DataFrame(metrics["confusion"], columns=names)
        confusion.insert(0, "actual \\ predicted", names, allow_duplicates=True)
        parts.append(format_table(confusion))
    shown = (
        f"class {names[1]}"
        if sum(each["class"] is not None for each in metrics["classes"]) == 2
        else "the likeliest class"
    )
    parts.append(
        f"Calibration of the probability of {shown}\n\n{format_table(pd.DataFrame(metrics['calibration']))}"
    )
    return "\n\n".join(parts)
