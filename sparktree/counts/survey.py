"""What the loading pass learns about the table. Parts merge in any order."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from sparktree.counts.bins import Spread
from sparktree.errors import LimitError, SchemaError
from sparktree.tree.schema import Level
from sparktree.tree.values import SPARSE, Cells, Values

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
    n_zeros: ndarray  # [feature], counted in vectors alone
    sample: ndarray  # [feature, row]
    checksum: int = 0

    @classmethod
    def blank(cls, rows_read: int, n_features: int) -> "Survey":
        lows, highs = np.full((2, n_features + 1), np.nan)
        has_missing, has_fractions = np.zeros((2, n_features + 1), bool)
        by_feature = lows, highs, has_missing, has_fractions, np.zeros(n_features, np.int64)
        return cls(rows_read, Counter(), {}, Counter(), *by_feature, np.zeros((n_features, 0)))

    @property
    def n_rows(self) -> int:
        return self.rows_read - self.left_out.total()

    @property
    def densities(self) -> ndarray:
        return 1 - self.n_zeros / self.n_rows

    def note_values(self, features: int | range, values: ndarray) -> None:
        """`values` are [row], or [feature, row]."""
        low, high = values.min(axis=-1), values.max(axis=-1)
        self.has_missing[features] = np.isnan(low)
        if np.isnan(low).any():
            low, high = np.fmin.reduce(values, axis=-1), np.fmax.reduce(values, axis=-1)
        self.lows[features], self.highs[features] = low + 0.0, high + 0.0
        for part in values[..., :64], values:
            if not self.has_fractions[features].all():
                self.has_fractions[features] = (np.floor(part) < part).any(axis=-1)

    def note_cells(self, features: range, cells: Cells) -> None:
        self.n_zeros[features] = self.n_rows - np.bincount(cells.features, minlength=features.stop)[features]
        self.lows[features] = self.highs[features] = np.where(self.n_zeros[features], 0, np.nan)
        np.fmin.at(self.lows, cells.features, cells.numbers)
        np.fmax.at(self.highs, cells.features, cells.numbers)
        self.has_missing[cells.features[np.isnan(cells.numbers)]] = True
        self.has_fractions[cells.features[np.floor(cells.numbers) < cells.numbers]] = True

    def take_sample(self, values: Values) -> None:
        rows = np.linspace(0, values.n_rows - 1, min(SAMPLE_ROWS, values.n_rows)).astype(int)
        self.sample = values.take(rows).laid_out(~np.arange(len(values.place))).wide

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
        self.n_zeros += other.n_zeros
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

    def spread(self, n_levels: ndarray, place: ndarray) -> Spread:
        sample = np.sort(np.where(np.isfinite(self.sample), self.sample, np.nan), axis=1)
        last = np.maximum(np.isfinite(sample).sum(axis=1, keepdims=True) - 1, 0)
        low, lower, centre, upper, high = np.take_along_axis(sample, last * np.arange(5) // 4, axis=1).T
        is_sparse = place == SPARSE  # then the sample is mostly zeros, which must be the centre
        with np.errstate(all="ignore"):
            widths = np.where(upper > lower, upper - lower, high - low)
            scales = 1 / np.where(is_sparse, (self.highs - self.lows)[:-1] / 8, widths)
        return Spread(
            centres=np.where(is_sparse, 0, np.nan_to_num(centre)),
            scales=np.where(np.isfinite(scales) & (scales > 0), scales, 1.0),
            densities=np.where(is_sparse, self.densities, 1),
            n_levels=n_levels,
        )


def _thinned(sample: ndarray, size: int) -> ndarray:
    size = min(size, sample.shape[1])
    return sample[:, np.arange(size) * sample.shape[1] // max(size, 1)]
