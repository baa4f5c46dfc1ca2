"""Users' text and figures, written so that they can be read and not mistaken."""

import re
from collections.abc import Sequence

import numpy as np

from sparktree.tree.schema import Level

# Bare, these could be taken for punctuation of a condition, for one of its words, or for a null.
_NEEDS_QUOTES = re.compile(
    r"""^$|^\s|\s$|\s\s|[,;{}()<>="\\]|\s(and|or|in|is)\s|^(null|none|nan|missing|present|\.\.\..*)$""",
    re.IGNORECASE,
)
_WIDE_SPACE = "\u3000"  # not "printable", but an ordinary part of Japanese text


def visible(text: str) -> str:
    """Line breaks, terminal escapes and other invisible characters as Python would write them."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == _WIDE_SPACE else ascii(c)[1:-1] for c in text)


def word(value: Level) -> str:
    """A column's name, a category or a class. Different values never read the same."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return exact(value)
    if visible(value) == value and not _NEEDS_QUOTES.search(value):
        return value
    return '"' + visible(value.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def listing(words: Sequence[str], total: int) -> str:
    """`words` are the first of `total`."""
    rest = [f"... {total - len(words):,} more"] if total > len(words) else []
    return ", ".join([*words, *rest])


def exact(number: float) -> str:
    """The fewest digits that read back as this very number."""
    return str(number + 0).removesuffix(".0")


def is_short(number: float) -> bool:
    """Whether all its digits are easy to read."""
    return float(f"{number:.9g}") == number or (number.is_integer() and abs(number) < 1e16)


def figure(number: float, digits: int = 4) -> str:
    """A measured value, to a few significant digits but with all of its whole part."""
    return f"{number:,.0f}" if 10 ** (digits - 1) <= abs(number) < 1e15 else f"{number:.{digits}g}"


def digits_to_tell_apart(values: np.ndarray) -> int:
    """Means such as 1000.01 and 1000.02 need more digits than their size suggests."""
    spread = np.ptp(values)
    return 4 if not 0 < spread < np.inf else int(np.clip(np.log10(np.abs(values).max() / spread) + 4, 4, 15))


def amount(weight: float) -> str:
    """A count, which weights and fractional rows can make fractional."""
    return f"{weight:,.2f}".rstrip("0").rstrip(".") if 0.01 <= weight < 1000 else figure(weight, 3)


def percent(share: float, decimals: int = 1) -> str:
    """Only none is 0% and only all is 100%."""
    step = 10.0**-decimals
    if 0 < 100 * share < step:
        return f"<{step:.{decimals}f}%"
    if 100 - step < 100 * share < 100 - 1e-9:
        return f">{100 - step:.{decimals}f}%"
    return f"{share:.{decimals}%}"


def counted(count: float, one: str, many: str | None = None) -> str:
    return f"{amount(count)} {one if amount(count) == '1' else many or one + 's'}"
