"""The tab for what an evaluation measured."""

from collections.abc import Mapping
from heapq import nlargest
from typing import Any

from sparktree.errors import ParameterError
from sparktree.export.palette import BLUE, GREY
from sparktree.export.report.blocks import Block, chart, line, number, sheet
from sparktree.export.wording import amount, counted, percent, word

_SCORES = {
    "accuracy": ("Accuracy", "Share of rows predicted rightly; higher is better."),
    "auc": ("AUC", "How well the probabilities rank the rows; 0.5 is chance and 1 is perfect."),
    "brier": ("Brier score", "Squared error of the probabilities; lower is better."),
    "log_loss": ("Log loss", "Punishes sure mistakes; lower is better."),
    "rmse": ("RMSE", "Root of the mean squared error, in the label's units."),
    "mae": ("MAE", "Mean absolute error, in the label's units."),
    "r2": ("R²", "Share of the label's variance explained; 1 is perfect."),
}
_MATRIX_CLASSES = 30  # with more, only the commonest mistakes are listed


def metrics_blocks(metrics: Mapping[str, Any]) -> list[Block]:
    if not isinstance(metrics, Mapping) or not isinstance(metrics.get("scores"), Mapping):
        raise ParameterError(
            "metrics must be what `sparktree evaluate` measured, or a dict such as {'scores': {'auc': 0.8}}."
        )
    blocks = [_scores(metrics)]
    if classes := metrics.get("classes"):
        names = ["(not in training)" if each["class"] is None else word(each["class"]) for each in classes]
        keys = ("precision", "recall", "auc")
        rows = [
            (name, number(each["rows"], amount), *(number(each.get(key), "{:.3f}".format) for key in keys))
            for name, each in zip(names, classes, strict=True)
        ]
        note = "Precision: how often this prediction is right. Recall: how much of the class is found."
        blocks.append(sheet("By class", note, ["Class", "Rows", "Precision", "Recall", "AUC"], rows))
        if metrics.get("confusion"):
            blocks.append(_confusion(metrics["confusion"], names))
        if metrics.get("calibration"):
            known = [name for name, each in zip(names, classes, strict=True) if each["class"] is not None]
            blocks.append(_calibration(metrics["calibration"], known))
    return blocks


def _scores(metrics: Mapping[str, Any]) -> Block:
    rows = []
    for key, value in metrics["scores"].items():
        name, meaning = _SCORES.get(key, (key, ""))
        if key == "log_loss" and "log_loss_clip" in metrics:
            meaning += f" Probabilities are clipped at {metrics['log_loss_clip']:g}."
        rows.append((name, number(value), number(metrics.get("constant", {}).get(key)), meaning))
    facts = [f"Measured on {counted(metrics['rows'], 'row')}."] if "rows" in metrics else []
    facts += [
        f"Left out {count:,}: {reason}." for reason, count in metrics.get("left_out", {}).items() if count
    ]
    facts.append("The constant gives every row the root's answer.")
    title = f"Scores on {metrics['data']}" if metrics.get("data") else "Scores"
    return sheet(title, " ".join(facts), ["Score", "This tree", "Constant", "Meaning"], rows)


def _confusion(matrix: list[list[float]], names: list[str]) -> Block:
    if len(names) <= _MATRIX_CLASSES:
        rows = [(name, *(number(n, amount) for n in row)) for name, row in zip(names, matrix, strict=False)]
        note = "Actual classes down the side, predicted ones across the top."
        return sheet("Confusion matrix", note, ["Actual", *names[: len(matrix[0])]], rows, shaded=True)
    cells = ((n, i, j) for i, row in enumerate(matrix) for j, n in enumerate(row) if n and i != j)
    mistakes = [(names[i], names[j], number(n, amount)) for n, i, j in nlargest(100, cells)]
    return sheet("Commonest mistakes", "", ["Actual", "Predicted", "Rows"], mistakes, bars=2)


def _calibration(bins: list[Mapping[str, float]], names: list[str]) -> Block:
    subject = names[1] if len(names) == 2 else "the likeliest class"
    fewest = min(bins, key=lambda each: each["rows"])
    note = (
        f"Rows grouped by their probability of {subject}. On the diagonal, a probability means what it says. "
        f"The smallest group, at {percent(fewest['predicted'], 0)}, has {counted(fewest['rows'], 'row')}."
    )
    points = [(each["predicted"], each["observed"]) for each in bins]
    lines = [line("this tree", BLUE, points), line("perfect", GREY, [(0, 0), (1, 1)], is_guide=True)]
    return chart("Calibration", note, "predicted probability", "observed rate", lines)
