"""Decide what each column is for, before any row is read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sparktree.counts.roles import Roles
from sparktree.errors import LimitError, ParameterError, SchemaError
from sparktree.learn.settings import Settings
from sparktree.tree.columns import find_column, is_vector, kind_of
from sparktree.tree.schema import Feature, Kind, Label

MOST_FEATURES = 10_000


@dataclass(frozen=True)
class Column:
    arrow_type: pa.DataType
    type_name: str  # as its owner would say it
    width: int = 0  # of a vector


def assign_roles(names: Sequence[str], look_at: Callable[[str], Column], settings: Settings) -> Roles:
    """Only the columns that get a role are looked at."""

    def find(name: str, role: str) -> str:
        return names[find_column(name, names, role)]

    def find_typed(name: str | None, role: str, kinds: Sequence[Kind]) -> str | None:
        if not name:
            return None
        name = find(name, role)
        if kind_of(look_at(name).arrow_type) not in kinds:
            hint = " For classes, use CARTClassifier or C45Classifier." if role == "regression label" else ""
            raise SchemaError(
                f"The {role} column {name!r} has type {look_at(name).type_name}, but must be a "
                f"{' or '.join(kinds)}. Cast it.{hint}"
            )
        return name

    discrete: list[Kind] = ["string", "boolean", "number"]
    if settings.is_regression:
        label = find_typed(settings.label_col, "regression label", ["number"])
    else:
        label = find_typed(settings.label_col, "label", discrete)
    if label is None:
        raise ParameterError("labelCol is empty. Name the column to predict.")
    weight = find_typed(settings.weight_col, "weight", ["number"])
    fold = find_typed(settings.fold_col, "fold", discrete)
    validation = find_typed(settings.validation_indicator_col, "validation indicator", ["boolean"])
    taken = [name for name in (label, weight, fold, validation) if name]
    if len(set(taken)) < len(taken) or (fold and validation):
        raise ParameterError(
            "labelCol, weightCol and one of foldCol and validationIndicatorCol must name different columns, "
            f"but name {taken}."
        )

    if settings.input_cols is None:
        inputs = [find(name, "feature") for name in names if name not in (*taken, *settings.output_cols)]
    else:
        inputs = list(dict.fromkeys(find(name, "feature") for name in settings.input_cols))
        if clash := [name for name in inputs if name in taken]:
            raise ParameterError(f"inputCols names {clash[0]!r}, which has another role. Take it out.")
    categorical = {find(name, "categorical") for name in settings.categorical_cols}
    if stray := sorted(categorical - set(inputs)):
        raise ParameterError(f"categoricalCols names {stray[0]!r}, which is not a feature. Take it out.")
    _check_count(len(inputs))
    features: list[Feature] = []
    is_narrow = []
    for name in inputs:
        column = look_at(name)
        _check_count(len(features) + max(column.width, 1))
        own = _features_of(name, column, name in categorical)
        features += own
        is_narrow += [own[0].is_nominal or _fits_float32(column.arrow_type)] * len(own)
    is_cart = settings.algorithm == "cart"
    return Roles(
        features=tuple(features),
        is_narrow=np.array(is_narrow),
        label=Label(label, kind_of(look_at(label).arrow_type) or "number"),
        is_regression=settings.is_regression,
        weight=weight,
        fold=fold,
        validation=validation,
        drops_weightless=is_cart,
        drops_featureless=is_cart and settings.missing != "learn",
    )


def _check_count(n_features: int) -> None:
    if not n_features:
        raise SchemaError("The table has no feature column. Add one, or name it in inputCols.")
    if n_features > MOST_FEATURES:
        raise LimitError(f"The table has over {MOST_FEATURES:,} features. Choose fewer with inputCols.")


def _features_of(name: str, column: Column, is_categorical: bool) -> list[Feature]:
    kind = kind_of(column.arrow_type)
    if is_categorical and kind not in ("number", "string", "boolean"):
        raise SchemaError(f"categoricalCols names {name!r}, of type {column.type_name}. Cast it to a string.")
    if is_vector(column.arrow_type):
        if not column.width:
            raise SchemaError(f"Feature {name!r} holds no vector with a slot. Leave it out with inputCols.")
        return [Feature(name, "number", slot=slot) for slot in range(column.width)]
    if kind is None:
        raise SchemaError(
            f"Feature {name!r} has type {column.type_name}, but trees split on numbers, strings, "
            "booleans, dates, timestamps and Vectors. Cast it, or leave it out with inputCols."
        )
    is_nominal = is_categorical or kind in ("string", "boolean")
    return [Feature(name, kind, () if is_nominal else None, zone=getattr(column.arrow_type, "tz", None))]


def _fits_float32(arrow_type: pa.DataType) -> bool:
    scalar = arrow_type.value_type if is_vector(arrow_type) else arrow_type
    return scalar in (pa.float32(), pa.float16(), pa.int8(), pa.int16(), pa.uint8(), pa.uint16())
