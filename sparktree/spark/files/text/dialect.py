"""The layout of a delimited file, from its first lines."""

import csv
import io
import re
from dataclasses import dataclass
from statistics import median_high

from sparktree.errors import DataError
from sparktree.spark.files.text.options import TextOptions

_DELIMITERS = ",;\t|"
_DETECTOR_SAMPLE = 20_000  # characters; the detector is slow
# Three digits after the mark prove nothing: they may be thousands.
_DECIMAL = r"[-+]?(\d*{0}(\d{{1,2}}|\d{{4,}})|(0|\d{{4,}}){0}\d+)"
_THOUSANDS_OR_DECIMAL = r"[-+]?[1-9]\d{0,2}\.\d{3}"


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    escape: str | None
    decimal: str
    names: list[str]  # empty if the file has nothing in it
    title_lines: int
    header_end: int  # the line on which the header ends


def sniff(head: str, options: TextOptions) -> Dialect:
    delimiter, escape = _separators(head, options.delimiter)
    reader = csv.reader(io.StringIO(head), delimiter=delimiter, escapechar=escape, skipinitialspace=True)
    rows, start = [], 0
    for cells in reader:
        if start >= (options.skip or 0) and any(cell.strip() for cell in cells):
            rows.append(([cell.strip() for cell in cells], start, reader.line_num))
        start = reader.line_num
    if not rows:
        return Dialect(delimiter, escape, ".", [], 0, start)
    # A title fills few cells; the header is the first row that fills more than half as many as the data.
    filled = [sum(map(bool, cells)) for cells, _, _ in rows]
    least = median_high(filled) / 2 if options.skip is None else 0
    at = next(i for i, count in enumerate(filled) if count > least)
    names, title_lines, header_end = rows[at]
    values = {cell for cells, _, _ in rows[at + 1 :] for cell in cells}
    decimal = options.decimal or ("," if options.thousands == "." else _decimal_mark(values, delimiter))
    return Dialect(delimiter, escape, decimal, names, title_lines if at else 0, header_end)


def _separators(head: str, given: str | None) -> tuple[str, str | None]:
    candidates = [given] if given else [each for each in _DELIMITERS if each in head] or [","]
    if len(candidates) == 1 and '\\"' not in head:
        return candidates[0], None
    from clevercsv import Detector

    sample = head[: head.find("\n", _DETECTOR_SAMPLE) + 1 or None]
    found = Detector().detect(sample, delimiters=candidates)
    if found is None and not given:
        raise DataError("it is not clear what separates its fields. Name the character with --delimiter.")
    is_escaped = found is not None and found.escapechar == "\\" and '\\"' in sample
    return given or (found and found.delimiter) or ",", "\\" if is_escaped else None


def _decimal_mark(values: set[str], delimiter: str) -> str:
    def example(pattern: str) -> str | None:
        return min(filter(re.compile(pattern).fullmatch, values), default=None)

    if delimiter == "," or example(_DECIMAL.format(r"\.")):
        return "."
    if example(_DECIMAL.format(",")):
        return ","
    if delimiter == ";" and (unclear := example(_THOUSANDS_OR_DECIMAL)):
        raise DataError(
            f"the point in {unclear!r} may mark decimals or thousands. Pass --decimal . or --thousands ."
        )
    return "."
