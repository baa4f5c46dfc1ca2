"""The bytes of a file as batches of text cells. A row that cannot be read is an error, never a gap."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sparktree.errors import DataError
from sparktree.spark.files.text.dialect import Dialect, sniff
from sparktree.spark.files.text.options import TextOptions

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
ROW_NUMBERS = "Unnamed: 0"  # pandas' name for the unnamed first column that it and R write
_HEAD, _CHUNK, _LONGEST_ROW = 2**16, 2**23, 2**26  # characters
_END = "\x00end"
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|合計|総計):?", re.IGNORECASE)

csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_ROW))


@dataclass
class TextFile:
    path: str
    format: str  # "csv", "tsv" or "json"
    options: TextOptions  # reading the file settles `decimal`
    partition: Mapping[str, str | None]  # from folders named COLUMN=VALUE
    content: pa.Buffer | None = None  # if Spark has fetched it
    notes: list[str] = field(default_factory=list)

    def batches(self) -> Iterator[dict[str, pa.Array]]:
        """Cells by column name. A file with a header yields at least one batch."""
        compression = next((name for end, name in COMPRESSIONS.items() if self.path.endswith(end)), None)
        try:
            raw = pa.OSFile(self.path) if self.content is None else pa.BufferReader(self.content)
            with io.TextIOWrapper(pa.input_stream(raw, compression), self.options.encoding) as text:
                for cells in self._json_lines(text) if self.format == "json" else self._delimited(text):
                    n_rows = len(next(iter(cells.values())))
                    constants = {name: pa.scalar(each, pa.string()) for name, each in self.partition.items()}
                    yield {**cells, **{name: pa.repeat(each, n_rows) for name, each in constants.items()}}
        except UnicodeError as error:
            raise DataError(
                f"{self.path} is not {self.options.encoding} text ({error}). Name its encoding with "
                "--encoding, such as cp1252, cp932 (Shift_JIS as Windows writes it) or utf-16."
            ) from None
        except (DataError, OSError, csv.Error, pa.ArrowInvalid) as error:
            raise DataError(f"{self.path}: {error}") from None

    def _delimited(self, text: TextIO) -> Iterator[dict[str, pa.Array]]:
        head = _read_lines(text, _HEAD).removeprefix("\ufeff")
        for _ in range(self.options.skip or 0):
            head += text.readline()
        head += text.readline()  # so that a header longer than the sample comes with a row
        given = self.options.delimiter or ("\t" if self.format == "tsv" and "\t" in head else None)
        dialect = sniff(head, replace(self.options, delimiter=given))
        if not dialect.names:
            return
        self.options = replace(self.options, decimal=dialect.decimal)
        if dialect.title_lines:
            self.notes.append(f"The header is on line {dialect.title_lines + 1}; what is above was not read.")
        line, n_blank = dialect.header_end + 1, 0
        chunk = "".join(io.StringIO(head).readlines()[dialect.header_end :]) + _read_lines(text, _CHUNK)
        while True:
            rows, chunk = _whole_rows(chunk, text, dialect, line)
            filled = _without_blank_rows(rows)
            line, n_blank = line + chunk.count("\n"), n_blank + len(rows) - len(filled)
            cells = _by_name(filled, dialect.names)
            if not (chunk := _read_lines(text, _CHUNK)):
                break
            yield cells
        _refuse_totals(cells, self.options)
        if n_blank:
            self.notes.append(f"Empty rows skipped: {n_blank:,}.")
        yield cells

    def _json_lines(self, text: TextIO) -> Iterator[dict[str, pa.Array]]:
        first = 1
        while lines := text.readlines(_CHUNK):
            records = [_record(line, at) for at, line in enumerate(lines, first) if line.strip()]
            first += len(lines)
            if names := dict.fromkeys(chain.from_iterable(records)):
                yield {
                    name: pa.array([_cell(record.get(name)) for record in records], pa.string())
                    for name in names
                }


def _read_lines(text: TextIO, size: int) -> str:
    return text.read(size) + text.readline()


def _whole_rows(chunk: str, text: TextIO, dialect: Dialect, line: int) -> tuple[pa.Table, str]:
    """The rows of a chunk, and the chunk itself, made longer if it ended inside quotes."""
    while (rows := _parse(chunk, dialect, line)) is None:
        more, size, quotes = [], len(chunk), 0
        while quotes % 2 == 0 and size < _LONGEST_ROW and (extra := text.readline()):
            more.append(extra)
            size, quotes = size + len(extra), quotes + extra.count('"')
        if not more:
            reader = csv.reader(io.StringIO(chunk), delimiter=dialect.delimiter, escapechar=dialect.escape)
            ends = [0, *(reader.line_num for _ in reader)]
            raise DataError(f"a quote in the row on line {line + ends[-2]} is never closed. Mend that row.")
        chunk += "".join(more)
    return rows, chunk


def _parse(chunk: str, dialect: Dialect, line: int) -> pa.Table | None:
    """None if the chunk ends inside quotes, which then swallow the row that marks its end."""
    names = [str(i) for i in range(len(dialect.names))]
    ragged = []

    def keep_if_filled(row: Any) -> str:
        if row.text.replace(dialect.delimiter, "").strip():
            ragged.append(row)
        return "skip"

    data = f"{chunk}\n{dialect.delimiter.join([_END] * len(names))}\n".encode()
    rows = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.delimiter,
            escape_char=dialect.escape or False,
            newlines_in_values=True,
            invalid_row_handler=keep_if_filled,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
        ),
    )
    if ragged and _END not in ragged[0].text:
        row = ragged[0]
        at = line + chunk.count("\n", 0, f"\n{chunk}\n".find(f"\n{row.text}\n"))
        raise DataError(
            f"line {at} has {row.actual_columns} fields, but the header on line {dialect.header_end} has "
            f"{len(names)}: {row.text[:80]!r}. Mend that line, or pass --delimiter, or --skip with the "
            "number of lines above the header."
        )
    return rows[:-1] if len(rows) and rows.column(0)[-1].as_py() == _END else None


def _is_blank(cells: pa.Array) -> pa.Array:
    return pc.equal(pc.utf8_trim_whitespace(cells), "").fill_null(True)


def _without_blank_rows(rows: pa.Table) -> pa.Table:
    blank = pa.scalar(True)
    for column in rows.columns:
        blank = pc.and_(blank, _is_blank(column))
        if not pc.any(blank).as_py():
            return rows
    return rows.filter(pc.invert(blank))


def _by_name(rows: pa.Table, names: list[str]) -> dict[str, pa.Array]:
    if twins := [name for name, count in Counter(names).items() if name and count > 1]:
        raise DataError(
            f"its header names {twins[0]!r} twice. Rename one of the two columns. If the file has no header, "
            "add one; if the header is further down, pass --skip with the number of lines above it."
        )
    cells = {}
    for i, (name, column) in enumerate(zip(names, rows.columns, strict=True)):
        if name or not i:
            cells[name or ROW_NUMBERS] = column.combine_chunks()
        elif not pc.all(_is_blank(column), min_count=0).as_py():
            raise DataError(
                f"column {i + 1} has values but no name. Name it in the header, or pass --skip with the "
                "number of lines above the header."
            )
    return cells


def _refuse_totals(cells: dict[str, pa.Array], options: TextOptions) -> None:
    name, column = next(iter(cells.items()))
    last = column[-1].as_py() if len(column) else None
    is_total = last and _TOTAL.fullmatch(last.strip()) and column.index(last).as_py() == len(column) - 1
    if is_total and name.casefold() not in map(str.casefold, options.text):
        raise DataError(
            f"its last row starts with {last!r}, like a row of totals. Delete it, or pass --text {name} "
            "if it is data."
        )


def _record(line: str, number: int) -> dict[str, Any]:
    try:
        record = json.loads(line.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise DataError(
            f"line {number} is not a JSON object: {line.strip()[:80]!r}. JSON Lines holds one whole "
            "object on each line."
        )
    return record


def _cell(value: Any) -> str | None:
    if value is None or type(value) is str:
        return value
    return repr(value) if type(value) in (int, float) else json.dumps(value, ensure_ascii=False)
