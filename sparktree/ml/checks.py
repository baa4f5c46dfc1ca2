"""The values that parameters accept. A check returns the value in plain Python types, or raises `Refusal`."""

import os
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass
from decimal import Decimal
from math import inf, isfinite
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from sparktree.errors import SchemaError
from sparktree.tree.schema import Level

Check = Callable[[Any], Any]


class Refusal(Exception):
    """Its text completes "must be ..."."""


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _is_number(value: Any) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, bool) and isfinite(value)


@dataclass(frozen=True)
class Whole:
    low: float = -inf

    def __call__(self, value: Any) -> int:
        if not (_is_number(value) and value == int(value) and value >= self.low):
            raise Refusal("a whole number" + (f", {self.low} or more" if self.low > -inf else ""))
        if abs(value) >= 2**63:
            raise Refusal("a whole number that fits in 64 bits")
        return int(value)


@dataclass(frozen=True)
class Positive:
    high: float = inf

    def __call__(self, value: Any) -> float:
        if not (_is_number(value) and 0 < value <= self.high):
            raise Refusal("a number above 0" + (f" and at most {self.high}" if self.high < inf else ""))
        return int(value) if isinstance(value, Integral) else float(value)


@dataclass(frozen=True)
class OneOf:
    words: tuple[str, ...]

    def __call__(self, value: Any) -> str:
        if not (isinstance(value, str) and value.lower() in self.words):
            raise Refusal(" or ".join(map(repr, self.words)))
        return value.lower()


@dataclass(frozen=True)
class OrNone:
    check: Check

    def __call__(self, value: Any) -> Any:
        return None if value is None else self.check(value)


def flag(value: Any) -> bool:
    if not isinstance(_plain(value), bool):
        raise Refusal("True or False")
    return bool(value)


def column(value: Any) -> str:
    if not (isinstance(value, str) and value):
        raise Refusal("the name of a column")
    return str(value)


def optional_column(value: Any) -> str:
    """Empty for none, as in Spark ML."""
    return "" if value is None or (isinstance(value, str) and not value) else column(value)


def _items(value: Any, wanted: str) -> list:
    # A set has no order, and order breaks ties.
    if isinstance(value, str | bytes | Mapping | Set):
        raise Refusal(wanted)
    try:
        return list(value.toArray() if hasattr(value, "toArray") else value)
    except TypeError:
        raise Refusal(wanted) from None


def columns(value: Any) -> list[str]:
    wanted = "a list of distinct column names"
    names = _items(value, wanted)
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise Refusal(wanted)
    return [str(name) for name in names]


def some_columns(value: Any) -> list[str]:
    if names := columns(value):
        return names
    raise Refusal("a list of at least one column name")


def folder(value: Any) -> str:
    path = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not (isinstance(path, str) and path):
        raise Refusal("the path of a folder")
    return path


def rows_or_share(value: Any) -> float:
    if not (_is_number(value) and value > 0 and (value < 1 or value == int(value))):
        raise Refusal("a whole number of rows, 1 or more, or a share of the rows between 0 and 1")
    return float(value) if value < 1 else int(value)


def complexity(value: Any) -> float | str:
    if isinstance(value, str) and value == "auto":
        return value
    if not (_is_number(value) and value >= 0):
        raise Refusal("'auto' or a number, 0 or more")
    return float(value)


def _are_amounts(values: Iterable) -> bool:
    return all(_is_number(value) and value >= 0 for value in values)


def thresholds(value: Any) -> list[float]:
    wanted = "a list of one number for each class, none negative and at most one 0"
    numbers = _items(value, wanted)
    if not (numbers and _are_amounts(numbers) and numbers.count(0) <= 1):
        raise Refusal(wanted)
    return [float(number) for number in numbers]


def _by_class(value: Any, wanted: str) -> dict[Level, Any]:
    if not (isinstance(value, Mapping) and value):
        raise Refusal(wanted)
    named = {float(key) if isinstance(key, Decimal) else _plain(key): item for key, item in value.items()}
    if not all(isinstance(key, str | bool) or _is_number(key) for key in named):
        raise Refusal(f"{wanted}, where a class is a string, a boolean or a finite number")
    return named


def _amounts_by_class(value: Any, wanted: str) -> dict[Level, float]:
    amounts = _by_class(value, wanted)
    if not _are_amounts(amounts.values()):
        raise Refusal(wanted)
    return {key: float(amount) for key, amount in amounts.items()}


def class_weights(value: Any) -> str | dict[Level, float]:
    if isinstance(value, str) and value == "balanced":
        return value
    return _amounts_by_class(value, "'balanced' or a dict from class to a weight of 0 or more")


def priors(value: Any) -> dict[Level, float]:
    wanted = "a dict from class to a probability above 0, summing to 1"
    shares = _amounts_by_class(value, wanted)
    if not all(shares.values()) or abs(sum(shares.values()) - 1) > 1e-6:
        raise Refusal(wanted)
    return shares


def losses(value: Any) -> dict[Level, dict[Level, float]]:
    wanted = "a dict {true class: {predicted class: cost}}, with no negative cost and 0 for a right answer"
    rows = {truth: _amounts_by_class(row, wanted) for truth, row in _by_class(value, wanted).items()}
    if any(row.get(truth) for truth, row in rows.items()):
        raise Refusal(wanted)
    return rows


def directions(value: Any) -> dict[str, int]:
    if not isinstance(value, Mapping) or not all(
        isinstance(name, str) and _is_number(sign) and sign in (-1, 0, 1) for name, sign in value.items()
    ):
        raise Refusal("a dict from feature name to 1 (rising), -1 (falling) or 0 (free)")
    return {str(name): int(sign) for name, sign in value.items()}


def table(dataset: Any) -> Any:
    """Not a parameter, but what `fit` and `transform` are given."""
    if not (isinstance(dataset, pd.DataFrame) or hasattr(type(dataset), "sparkSession")):
        found = f"{type(dataset).__module__}.{type(dataset).__name__}"
        raise SchemaError(f"The data must be a Spark or pandas DataFrame, but is a {found}. Convert it.")
    return dataset
