"""What the user says about a text file. Each field is the flag of the same name."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class TextOptions:
    encoding: str = "utf-8"
    delimiter: str | None = None
    skip: int | None = None  # lines above the header
    decimal: str | None = None
    thousands: str | None = None
    date_format: str | None = None
    missing: Sequence[str] = ()
    text: Sequence[str] = ()  # columns to read as text
    number: Sequence[str] = ()
