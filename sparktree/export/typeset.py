"""Fit text into boxes without knowing the reader's fonts: widths are estimated on the generous side."""

import re
from functools import cache
from unicodedata import combining, east_asian_width

FONTS = "Helvetica, Arial, 'Liberation Sans', 'Hiragino Sans', 'Yu Gothic', 'Noto Sans CJK JP', sans-serif"
BOLD = 1.1  # how much wider bold text is
_PIECES = re.compile(r"[^\s_/]*[\s_/]+|[^\s_/]+")  # a line may end after any of these


@cache
def _ems(character: str) -> float:
    if character.isascii():
        widths = (("ijl.,:;!|' ", 0.3), ('ftrI()[]{}/\\-"', 0.39), ("mwMW@%", 1.0), ("&", 0.7))
        return next(
            (ems for group, ems in widths if character in group), 0.76 if character.isupper() else 0.58
        )
    if combining(character):
        return 0
    if character in "≤≥·":
        return 0.6
    if character >= "\U0001f000":
        return 1.35
    return 1.02 if east_asian_width(character) in "WFA" else 0.9


def width_of(text: str, size: float) -> float:
    return size * sum(map(_ems, text))


def wrapped(text: str, size: float, room: float, max_lines: int) -> list[str]:
    """Lines no wider than `room`. If they do not hold it all, the last ends in an ellipsis."""
    if len(text) < 100 and width_of(text, size) <= room:
        return [text]
    lines = [""]
    for piece in _PIECES.findall(text):
        for part in [piece] if width_of(piece, size) <= room else piece:
            if width_of(lines[-1] + part.rstrip(), size) > room:
                if len(lines) == max_lines:
                    return [*lines[:-1], _with_ellipsis(lines[-1], size, room)]
                lines[-1] = lines[-1].rstrip()
                lines.append("")
            lines[-1] += part
    return lines


def _with_ellipsis(line: str, size: float, room: float) -> str:
    while width_of(line + "…", size) > room:
        line = line[:-1]
    return line + "…"
