"""What a tree knows about its columns."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from math import floor
from typing import Literal

import pandas as pd

Level = str | bool | int | float
Kind = Literal["number", "string", "boolean", "date", "timestamp", "timestamp_ntz"]


@dataclass(frozen=True, slots=True)
class Feature:
    """A column, or one slot of a Vector column.

    Routing sees every value as a float64: a number as itself, a date as days since 1970, a timestamp as
    microseconds since 1970 (in UTC; `timestamp_ntz` by the wall clock), a category as its place in `levels`.
    """

    column: str
    kind: Kind
    levels: tuple[Level, ...] | None = None  # sorted; None for an ordered feature
    slot: int | None = None
    zone: str | None = None  # in which a `timestamp` prints, and wall-clock times are read
    low: float | None = None  # the training range of an ordered feature
    high: float | None = None
    whole: bool = False  # every training value was a whole number

    @property
    def name(self) -> str:
        return self.column if self.slot is None else f"{self.column}[{self.slot}]"

    @property
    def is_nominal(self) -> bool:
        return self.levels is not None

    def value_at(self, threshold: float) -> float | date | datetime:
        """The greatest value of the column's own type that is at most `threshold`."""
        if self.kind == "number" or abs(threshold) == float("inf"):
            return threshold
        if self.kind == "date":
            return date(1970, 1, 1) + timedelta(days=floor(threshold))
        moment = datetime(1970, 1, 1) + timedelta(microseconds=floor(threshold))
        if self.kind == "timestamp_ntz":
            return moment
        return pd.Timestamp(moment.replace(tzinfo=UTC)).tz_convert(self.zone or "UTC").to_pydatetime()


@dataclass(frozen=True, slots=True)
class Label:
    column: str
    kind: Kind
    classes: tuple[Level, ...] = ()  # sorted; empty for regression


def plain_level(value: Level) -> Level:
    """Whole floats as ints, so that 1 and 1.0 give one and the same model."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**63 else value
