"""Text cells as values of one type."""

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sparktree.spark.files.text.options import TextOptions

TYPES = {
    "whole": pa.int64(),
    "whole_or_point_zero": pa.int64(),  # pandas writes 3.0 for 3 on a day when the column has a gap
    "number": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp_ntz": pa.timestamp("us"),
    "timestamp": pa.timestamp("us", "UTC"),
    "string": pa.string(),
    "verbatim": pa.string(),  # text that is only passed on
}
# In a text column these stay text: NA is also Namibia.
MISSING_WORDS = ("NA", "N/A", "n/a", "na", "#N/A", "<NA>", "?", "NULL", "null", "None", "NaN", "nan", "\\N")


def tidy(cells: pa.Array, options: TextOptions, missing_words: tuple[str, ...] = MISSING_WORDS) -> pa.Array:
    """No spaces around values, and null for what stands for a missing one."""
    if pc.any(pc.starts_with(cells, ' "')).as_py():  # after a space, the parser takes quotes for text
        cells = pc.replace_substring_regex(cells, r'^ "(.*)"\s*$', r"\1")
    cells = pc.utf8_trim_whitespace(cells)
    missing = pc.is_in(cells, pa.array(["", *missing_words, *options.missing]))
    return pc.if_else(missing, pa.scalar(None, pa.string()), cells)


def plain_text(text: str) -> str:
    """macOS stores an accent apart from its letter; both spellings are one value."""
    return unicodedata.normalize("NFC", text.strip())


def parse(
    cells: pa.Array, type_name: str, options: TextOptions, spellings: Mapping[str, str] | None = None
) -> pa.Array:
    """Raises ValueError for a cell of another type. `spellings` gives a model's own form of a plain text."""
    if type_name == "verbatim":
        return cells
    if type_name == "string":
        return _texts(tidy(cells, options, ()), spellings or {})
    if type_name in ("whole", "number"):
        return _numbers(cells, TYPES[type_name], options)
    if type_name == "whole_or_point_zero":
        return _numbers(cells, pa.float64(), options).cast(pa.int64())
    cells = tidy(cells, options)
    if type_name == "boolean":
        return cells.cast(pa.bool_())
    if options.date_format:
        with suppress(ValueError):
            moments = pa.array(pd.to_datetime(cells.to_pandas(), format=options.date_format))
            times_of_day = any(code in options.date_format for code in ("%H", "%I", "%T", "%X"))
            if (type_name == "date") != times_of_day and (type_name == "timestamp") == bool(moments.type.tz):
                return moments.cast(TYPES[type_name])
    return cells.cast(TYPES[type_name])


def misfit(cells: pa.Array, type_name: str, options: TextOptions) -> str | None:
    """The first cell that is not of this type."""

    def fits(part: pa.Array) -> bool:
        with suppress(ValueError):
            parse(part, type_name, options)
            return True
        return False

    # Arrow is slow to fail on many cells, and a column of another type shows it in the first few.
    suspects = next((part for part in (cells[:16], cells) if not fits(part)), None)
    if suspects is None:
        return None
    while len(suspects) > 1:
        half = len(suspects) // 2
        suspects = suspects[half:] if fits(suspects[:half]) else suspects[:half]
    return str(suspects[0].as_py())


def _texts(cells: pa.Array, spellings: Mapping[str, str]) -> pa.Array:
    if not spellings and pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        return cells
    encoded = cells.dictionary_encode()
    plain = map(plain_text, encoded.dictionary.to_pylist())
    return pa.array([spellings.get(each, each) for each in plain], pa.string()).take(encoded.indices)


def _numbers(cells: pa.Array, target: pa.DataType, options: TextOptions) -> pa.Array:
    if options.decimal != "," and not options.thousands and not options.missing:
        with suppress(ValueError):  # a clean column needs no tidying, which costs more than the cast
            cells[:16].cast(target)
            return cells.cast(target)
    cells = tidy(cells, options)
    if options.thousands:
        mark = "[ \u00a0\u202f]" if options.thousands.isspace() else re.escape(options.thousands)
        is_grouped = pc.match_substring_regex(cells, rf"^[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+(\D\d+)?$")
        cells = pc.if_else(is_grouped, pc.replace_substring_regex(cells, mark, ""), cells)
    if options.decimal == ",":  # a point that is left must fail the cast
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "!"), ",", ".")
    return cells.cast(target)
