"""The two things that a tab is made of, in the form that the scripts read."""

from collections.abc import Callable, Iterable, Sequence
from math import isfinite
from typing import Any

from sparktree.export.wording import figure

Block = dict[str, Any]
Cell = str | tuple[str, float | None]  # text, or a number's text and the value that sorts it


def number(value: float | None, write: Callable[[float], str] = figure) -> Cell:
    return ("–", None) if value is None or not isfinite(value) else (write(value), float(value))


def sheet(
    title: str, note: str, columns: Sequence[str], rows: Iterable[Sequence[Cell]], **more: Any
) -> Block:
    """A sortable table.

    `bars` names a column to draw, `shaded` tints counts by their share of the row, `marked` is a row to
    stress, and with `linked` the first cell is a node to open.
    """
    return {"kind": "sheet", "title": title, "note": note, "columns": columns, "rows": list(rows), **more}


def chart(title: str, note: str, x: str, y: str, lines: Sequence[Block], **more: Any) -> Block:
    """`logX` scales the x axis, and `mark` is an x with its caption."""
    return {"kind": "chart", "title": title, "note": note, "x": x, "y": y, "lines": lines, **more}


def line(name: str, colour: str, points: Iterable[Sequence[float]], is_guide: bool = False) -> Block:
    """A point is x, y and perhaps an error to either side."""
    finite = [list(map(float, point)) for point in points if all(map(isfinite, point))]
    return {"name": name, "colour": colour, "points": finite, "isGuide": is_guide}
