"""A tree's scores on labelled rows, in one pass, each beside that of a constant prediction."""

from functools import partial
from math import sqrt
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sparktree.errors import DataError
from sparktree.spark.tables.table import SUMS, Table, add_up, tally
from sparktree.tree import columns
from sparktree.tree.fitted import FittedTree
from sparktree.tree.schema import Feature

LOG_LOSS_CLIP = 1e-15  # the least probability that a true class counts as
_CALIBRATION_BINS = 10
_BATCH_CELLS = 2**21
# Parts of the tally. A part from 0 up ranks the rows by that class's probability.
_ROWS, _LOSS, _CONSTANT_LOSS, _CONFUSION, _CALIBRATION = range(-5, 0)


def label_feature(tree: FittedTree) -> Feature:
    return Feature(tree.label.column, tree.label.kind, tree.label.classes or None)


def used_features(tree: FittedTree) -> list[Feature]:
    return [tree.features[i] for i in tree.used_features]


def evaluate(table: Table, tree: FittedTree) -> dict[str, Any]:
    """Every row counts once, whatever its weight. A score that these rows leave undefined is None."""
    features = [label_feature(tree), *used_features(tree)]
    count = partial(_count_classes if tree.classes else _count_errors, tree)
    batch_rows = max(_BATCH_CELLS // (len(tree.classes) + len(features)), 1)
    sums = add_up(table, features, count, _area_under_curve if tree.classes else None, batch_rows)
    n_read, n_rows = map(int, sums.loc[sums["part"] == _ROWS, ["a", "b"]].sum())
    if not n_rows:
        raise DataError(f"There is no row with a label to judge the model on ({n_read:,} were read).")
    parts = {part: rows.set_index("key")[SUMS].sort_index() for part, rows in sums.groupby("part")}
    return {
        "task": "classification" if tree.classes else "regression",
        "rows": n_rows,
        "left_out": {"no label": n_read - n_rows} if n_rows < n_read else {},
        **(_class_scores(tree, parts, n_rows) if tree.classes else _error_scores(parts, n_rows)),
    }


def _count_errors(tree: FittedTree, batch: pa.RecordBatch) -> list[pd.DataFrame]:
    actual = columns.ordered_values(batch.column(0)).astype(float)
    known = np.isfinite(actual)
    tallies = [tally(_ROWS, a=len(batch), b=known.sum())]
    for part, predicted in (_LOSS, tree.predict(batch)), (_CONSTANT_LOSS, tree.answers[0, 0]):
        errors = (actual - predicted)[known]
        tallies.append(tally(part, a=errors @ errors, b=np.abs(errors).sum(), c=errors.sum()))
    return tallies


def _error_scores(parts: dict[Any, pd.DataFrame], n_rows: int) -> dict[str, Any]:
    # Measured from the training mean, the sums keep their digits when the label is far from zero.
    squares, _, total = parts[_CONSTANT_LOSS].iloc[0].tolist()
    spread = squares - total**2 / n_rows
    is_varied = spread > 1e-12 * squares

    def scores(part: int) -> dict[str, float | None]:
        squared, absolute, _ = parts[part].iloc[0].tolist()
        r2 = 1 - squared / spread if is_varied else None
        return {"rmse": sqrt(squared / n_rows), "mae": absolute / n_rows, "r2": r2}

    return {"scores": scores(_LOSS), "constant": scores(_CONSTANT_LOSS)}


def _training_rates(tree: FittedTree) -> np.ndarray:
    n_classes = len(tree.classes)
    rows = tree.forest.totals[0, n_classes : 2 * n_classes]
    return rows / rows.sum()


def _count_classes(tree: FittedTree, batch: pa.RecordBatch) -> list[pd.DataFrame]:
    n_classes = len(tree.classes)
    actual = _class_places(tree, batch.column(0))
    probabilities, actual = tree.predict_proba(batch)[actual >= 0], actual[actual >= 0]
    is_actual = actual[:, None] == np.arange(n_classes)
    tallies = [tally(_ROWS, a=len(batch), b=len(actual))]
    for part, given in (_LOSS, probabilities), (_CONSTANT_LOSS, _training_rates(tree)):
        brier = ((given - is_actual) ** 2).sum() + (actual == n_classes).sum()
        log_loss = -np.log((given * is_actual).sum(axis=1).clip(LOG_LOSS_CLIP, 1)).sum()
        tallies.append(tally(part, a=brier, b=log_loss))
    tallies.append(_sums_by(_CONFUSION, actual * n_classes + tree.decide(probabilities)))
    shown = np.arange(len(actual)), (1 if n_classes == 2 else probabilities.argmax(axis=1))
    bins = np.minimum(probabilities[shown] * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    tallies.append(_sums_by(_CALIBRATION, bins, probabilities[shown], is_actual[shown]))
    return tallies + [_sums_by(k, probabilities[:, k], is_actual[:, k]) for k in range(n_classes)]


def _class_places(tree: FittedTree, labels: pa.Array) -> np.ndarray:
    """A place in `classes`; one past them for a class unseen in training; -1 for no label."""
    if labels.null_count == len(labels):
        return np.full(len(labels), -1)
    places, found = columns.dictionary_of(labels)
    codes = {level: k for k, level in enumerate(tree.classes)}
    known = [
        -1 if each is None or each != each else codes.get(each, len(codes)) for each in found.to_pylist()
    ]
    return np.array([*known, -1])[places]


def _sums_by(part: int, keys: np.ndarray, *values: np.ndarray) -> pd.DataFrame:
    """For each key, its rows and then the sums of `values`."""
    places, distinct = pd.factorize(keys)
    return tally(part, distinct, *(np.bincount(places, each, len(distinct)) for each in (None, *values)))


def _area_under_curve(sums: pd.DataFrame) -> pd.DataFrame:
    """A ranking becomes one row: the (positive, negative) pairs that are in order, and all such pairs."""
    part = sums["part"].iloc[0]
    if part < 0:
        return sums
    ranked = sums.sort_values("key")
    positives, negatives = ranked["b"], ranked["a"] - ranked["b"]
    in_order = positives @ (negatives.cumsum() - negatives / 2)
    return tally(part, a=in_order, b=positives.sum() * negatives.sum())


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _class_scores(tree: FittedTree, parts: dict[Any, pd.DataFrame], n_rows: int) -> dict[str, Any]:
    n_classes = len(tree.classes)
    confusion = np.zeros((n_classes + 1, n_classes + 1), np.int64)
    confusion[np.divmod(parts[_CONFUSION].index.to_numpy(int), n_classes)] = parts[_CONFUSION]["a"]
    names = [*tree.classes, None] if confusion[-1].any() else tree.classes
    confusion = confusion[: len(names), : len(names)]
    actual, predicted, right = confusion.sum(axis=1), confusion.sum(axis=0), confusion.diagonal()
    areas = [*(_ratio(*parts[k].iloc[0][["a", "b"]]) for k in range(n_classes)), None]
    # With two classes one curve is the mirror of the other, but for rounding.
    defined = [area for area in (areas[1:] if len(names) == n_classes == 2 else areas) if area is not None]

    def scores(n_right: int, auc: float | None, part: int) -> dict[str, float | None]:
        brier, log_loss, _ = (parts[part].iloc[0] / n_rows).tolist()
        brier /= 2 if n_classes == 2 else 1
        return {"accuracy": _ratio(n_right, n_rows), "auc": auc, "brier": brier, "log_loss": log_loss}

    return {
        "scores": scores(right.sum(), _ratio(sum(defined), len(defined)), _LOSS),
        "constant": scores(actual[_training_rates(tree).argmax()], 0.5 if defined else None, _CONSTANT_LOSS),
        "log_loss_clip": LOG_LOSS_CLIP,
        "classes": [
            {
                "class": name,
                "rows": int(actual[k]),
                "precision": _ratio(right[k], predicted[k]),
                "recall": _ratio(right[k], actual[k]),
                "auc": areas[k],
            }
            for k, name in enumerate(names)
        ],
        "confusion": confusion.tolist(),
        "calibration": [
            {
                "low": at / _CALIBRATION_BINS,
                "high": (at + 1) / _CALIBRATION_BINS,
                "rows": int(rows),
                "predicted": total / rows,
                "observed": hits / rows,
            }
            for at, rows, total, hits in parts[_CALIBRATION].itertuples()
        ],
    }
