"""The training table as a whole, once it has been surveyed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from sparktree.counts.bins import Spread
from sparktree.counts.codebook import Codebook
from sparktree.counts.roles import Roles, RowSize
from sparktree.counts.survey import Survey, continuous_label
from sparktree.errors import DataError, LimitError, ParameterError
from sparktree.learn.settings import Settings
from sparktree.tree.schema import Feature, Label, Level, plain_level

Value = TypeVar("Value")
MOST_LEVEL_CELLS = 100_000_000  # levels times classes: one node's table of one feature must fit one machine
_FRACTIONAL_CLASSES = 20


@dataclass(frozen=True)
class TrainingSet:
    features: tuple[Feature, ...]
    label: Label
    survey: Survey
    codebook: Codebook
    spread: Spread

    @property
    def n_rows(self) -> int:
        return self.survey.n_rows

    @property
    def row_size(self) -> RowSize:
        return self.codebook.roles.row_size(self.survey.densities)

    @property
    def n_classes(self) -> int:
        return len(self.label.classes)

    @property
    def n_levels(self) -> np.ndarray:
        return self.spread.n_levels

    @property
    def n_totals(self) -> int:
        return 2 * self.n_classes or 3


def by_class(
    given: Mapping[Level, Value], label: Label, parameter: str, default: Value | None = None
) -> list[Value]:
    """A parameter's values in class order. A class may be named by its text, as TOML and JSON keys must."""

    def text(level: Level) -> str:
        return str(level).lower() if label.kind == "boolean" else str(plain_level(level))

    known = {text(level): level for level in label.classes}
    if label.kind == "number":
        known |= {str(float(level)): level for level in label.classes}
    named = {known.get(text(key), key): value for key, value in given.items()}
    unknown = [key for key in named if key not in label.classes]
    absent = [level for level in label.classes if level not in named and default is None]
    if unknown or absent:
        fault = f"names {unknown[0]!r}, which is not" if unknown else f"leaves out {absent[0]!r}, which is"
        raise ParameterError(
            f"{parameter} {fault} a class of {label.column!r}. The classes are {list(label.classes[:20])}."
        )
    return [named.get(level, default) for level in label.classes]  # type: ignore[misc]


def training_set(roles: Roles, survey: Survey | None, settings: Settings) -> TrainingSet:
    if survey is None or not survey.rows_read:
        raise DataError("The table is empty. Check its source and any filter.")
    if not survey.n_rows:
        reasons = ", ".join(f"{count:,} with {reason}" for reason, count in survey.left_out.items())
        raise DataError(
            f"Every row was left out ({reasons}). Check the label {roles.label.column!r} and the features."
        )
    survey.check_limits(roles.label.column, roles.fold)
    levels = {column: tuple(sorted(map(plain_level, found))) for column, found in survey.levels.items()}
    features = tuple(_surveyed(feature, i, survey, levels) for i, feature in enumerate(roles.features))
    label = replace(roles.label, classes=() if roles.is_regression else levels[roles.label.column])
    n_levels = np.array([len(feature.levels or ()) for feature in features])
    _check_classes(label, survey)
    if min(n_levels.max(), survey.n_rows) * len(label.classes) > MOST_LEVEL_CELLS:
        raise LimitError(
            f"Column {features[n_levels.argmax()].name!r} has {n_levels.max():,} levels and the label "
            f"{len(label.classes):,} classes: over {MOST_LEVEL_CELLS:,} pairs. "
            "Leave the column out, or group its values."
        )
    if (column := roles.fold or roles.validation) and len(levels[column]) < 2:
        raise DataError(
            f"Column {column!r} is {levels[column][0]!r} in every row, so it parts no rows from the rest."
        )
    exponent = int(np.frexp(max(-survey.lows[-1], survey.highs[-1]))[1]) if roles.is_regression else 0
    codes = {column: {level: code for code, level in enumerate(found)} for column, found in levels.items()}
    place = roles.best_place(survey.densities)
    codebook = Codebook(
        roles, place, codes, _class_weights(label, survey, settings), exponent if abs(exponent) > 64 else 0
    )
    return TrainingSet(features, label, survey, codebook, survey.spread(n_levels, place))


def _surveyed(feature: Feature, index: int, survey: Survey, levels: dict[str, tuple]) -> Feature:
    if feature.is_nominal:
        return replace(feature, levels=levels[feature.column])
    if np.isnan(survey.lows[index]):
        return feature
    low, high = float(survey.lows[index]), float(survey.highs[index])
    return replace(feature, low=low, high=high, whole=not survey.has_fractions[index])


def _check_classes(label: Label, survey: Survey) -> None:
    n_classes = len(label.classes)
    has_fractions = any(isinstance(level, float) for level in label.classes)
    if has_fractions and (n_classes > _FRACTIONAL_CLASSES or 5 < n_classes == survey.n_rows):
        raise continuous_label(label.column)
    if label.classes and survey.class_weights.total() < 1e-50:
        raise DataError(
            "The weights add up to nothing. Give some rows a positive weight, or scale the weights up."
        )


def _class_weights(label: Label, survey: Survey, settings: Settings) -> np.ndarray | None:
    if settings.class_weight is None:
        return None
    if settings.class_weight == "balanced":
        weights = np.array([survey.class_weights[level] for level in label.classes], float)
        return np.divide(weights.sum() / len(weights), weights, out=np.ones_like(weights), where=weights > 0)
    factors = np.array(by_class(settings.class_weight, label, "classWeight", 1.0), float)
    if not (factors > 0).all():
        raise ParameterError(
            "classWeight must be positive for every class. To ignore a class, filter its rows."
        )
    return factors
