"""What the loading pass learns about the table. Parts merge in any order."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from sparktree.counts.bins import Spread
from sparktree.errors import LimitError, SchemaError
from sparktree.tree.schema import Level

MOST_CLASSES, MOST_LEVELS, MOST_FOLDS = 2_000, 1_000_000, 1_000
SAMPLE_ROWS = 256


def continuous_label(column: str) -> SchemaError:
    return SchemaError(
        f"Label {column!r} looks continuous: it has too many distinct numbers to be classes. "
        "Use CARTRegressor (--task regression), or group the label into classes."
    )


@dataclass
class Survey:
    rows_read: int
    left_out: Counter[str]
    levels: dict[str, set[Level]]  # by column, for categories, classes and folds
    class_weights: Counter[Level]
    lows: ndarray  # [feature], then the label of a regression
    highs: ndarray
    has_missing: ndarray
    has_fractions: ndarray
    sample: ndarray  # [feature, row]
    checksum: int = 0

    @property
    def n_rows(self) -> int:
        return self.rows_read - self.left_out.total()

    def merge(self, other: "Survey") -> "Survey":
        share = round(SAMPLE_ROWS * self.n_rows / max(self.n_rows + other.n_rows, 1))
        self.sample = np.hstack([_thinned(self.sample, share), _thinned(other.sample, SAMPLE_ROWS - share)])
        self.rows_read += other.rows_read
        self.left_out.update(other.left_out)
        self.class_weights.update(other.class_weights)
        for column, levels in other.levels.items():
            self.levels.setdefault(column, set()).update(levels)
        self.lows, self.highs = np.fmin(self.lows, other.lows), np.fmax(self.highs, other.highs)
        self.has_missing |= other.has_missing
        self.has_fractions |= other.has_fractions
        self.checksum = (self.checksum + other.checksum) % 2**64
        return self

    def check_limits(self, label: str, fold: str | None) -> None:
        if len(self.class_weights) > MOST_CLASSES:
            if not isinstance(next(iter(self.class_weights)), str):
                raise continuous_label(label)
            raise LimitError(f"Label {label!r} has over {MOST_CLASSES:,} classes. Merge the rare ones.")
        if fold is not None and len(self.levels.get(fold, ())) > MOST_FOLDS:
            raise LimitError(
                f"Fold column {fold!r} has over {MOST_FOLDS:,} distinct values. Use fewer folds."
            )
        for column, levels in self.levels.items():
            if len(levels) > MOST_LEVELS:
                raise LimitError(
                    f"Column {column!r} has over {MOST_LEVELS:,} distinct values, too many for categories. "
                    "Leave it out, or group its values."
                )

    def spread(self, n_levels: ndarray) -> Spread:
        sample = np.sort(np.where(np.isfinite(self.sample), self.sample, np.nan), axis=1)
        last = np.maximum(np.isfinite(sample).sum(axis=1, keepdims=True) - 1, 0)
        low, lower, centre, upper, high = np.take_along_axis(sample, last * np.arange(5) // 4, axis=1).T
        with np.errstate(all="ignore"):
            scales = 1 / np.where(upper > lower, upper - lower, high - low)
        return Spread(
            np.nan_to_num(centre), np.where(np.isfinite(scales) & (scales > 0), scales, 1.0), n_levels
        )


def _thinned(sample: ndarray, size: int) -> ndarray:
    size = min(size, sample.shape[1])
    return sample[:, np.arange(size) * sample.shape[1] // max(size, 1)]
