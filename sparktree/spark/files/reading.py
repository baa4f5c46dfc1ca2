"""Read a command's DATA. No Spark action runs unless tasks must look through text files."""

import os
import pickle
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from sparktree.errors import DataError, LimitError, ParameterError, SchemaError
from sparktree.filesystems import escape_glob
from sparktree.spark.files import locations
from sparktree.spark.files.text.cells import TYPES, parse
from sparktree.spark.files.text.options import TextOptions
from sparktree.spark.files.text.records import TextFile
from sparktree.spark.files.text.survey import Expected, Survey
from sparktree.spark.tables.session import Session
from sparktree.spark.tables.table import Table, staged
from sparktree.tree.columns import kind_of

IN_MEMORY_CELLS = 2**26  # a table up to this size is worked on without Spark
_IN_MEMORY_BYTES = 2**30
_LARGEST_FETCHED_FILE = 2**31 - 1  # Spark hands a task a file as one Java array
_PLAIN_KINDS = ("number", "string", "boolean", "date")  # Arrow and Spark read these alike


@dataclass(frozen=True)
class Source:
    table: Table
    notes: list[str]


def read_table(
    location: str, format: str | None, options: TextOptions, expected: Expected, session: Session
) -> Source:
    if name := locations.table_name(location):
        return Source(session.spark.table(name), [])
    if format not in (None, "parquet", "orc", *locations.TEXT_FORMATS):
        return Source(session.spark.read.format(format).load(location), [])
    path = locations.local_path(location, session)
    files = locations.local_files(path) if path else None
    format = format or _format(location, files, session)
    if format in locations.TEXT_FORMATS:
        reader = _TextReader(path or location, format, options)
        return reader.here(files, expected, session) if files else reader.in_tasks(expected, session)
    if path and files and format == "parquet" and not session.wants_spark:
        with suppress(_NeedsSpark):
            return Source(_small_parquet(files, path), [])
    if path and os.path.exists(path):
        location = escape_glob(path)
    read = session.spark.read
    return Source(read.parquet(location) if format == "parquet" else read.orc(location), [])


def _format(location: str, files: list[str] | None, session: Session) -> str:
    if files is None and (named := locations.format_of(location)):
        return named
    found = {locations.format_of(file) for file in files or _fetch(location, session).inputFiles()}
    if found == {None}:
        found = {locations.format_of(location)}
    if len(found) != 1 or (format := found.pop()) is None:
        raise ParameterError(
            f"The names of the files at {location} do not show one format. Pass --input-format with parquet, "
            "orc, csv, tsv or json. Save a workbook as CSV first."
        )
    return format


def _fetch(location: str, session: Session) -> DataFrame:
    return session.spark.read.format("binaryFile").option("recursiveFileLookup", True).load(location)


class _NeedsSpark(Exception):
    """The files are large, or hold what only Spark reads in Spark's way."""


def _small_parquet(files: list[str], root: str) -> pa.Table:
    n_cells, n_bytes, first = 0, 0, None
    try:
        for file in files:
            with pq.ParquetFile(file) as opened:
                about, schema = opened.metadata, opened.schema_arrow
            first = first or schema
            n_cells += about.num_rows * about.num_columns
            n_bytes += sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
            is_plain = all(kind_of(each) in _PLAIN_KINDS for each in schema.types) and schema == first
            is_small = n_cells <= IN_MEMORY_CELLS and n_bytes <= _IN_MEMORY_BYTES
            if not (is_plain and is_small) or locations.partition_of(file, root):
                raise _NeedsSpark
        tables = []
        for file in files:
            with pq.ParquetFile(file) as opened:
                tables.append(opened.read().replace_schema_metadata())
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{file} cannot be read as Parquet ({error}). Write it again.") from None
    return pa.concat_tables(tables)


@dataclass(frozen=True)
class _Conversion:
    types: Mapping[str, str]
    spellings: Mapping[str, Mapping[str, str]]

    @property
    def schema(self) -> pa.Schema:
        return pa.schema({name: TYPES[each] for name, each in self.types.items()})

    def batches(self, files: Iterable[TextFile]) -> Iterator[pa.RecordBatch]:
        for file in files:
            for cells in file.batches():
                absent = pa.nulls(len(next(iter(cells.values()))), pa.string())
                try:
                    columns = [
                        parse(cells.get(name, absent), each, file.options, self.spellings.get(name))
                        for name, each in self.types.items()
                    ]
                except ValueError as error:
                    raise DataError(f"{file.path} changed while it was read ({error}). Run again.") from None
                yield pa.record_batch(columns, schema=self.schema)


@dataclass(frozen=True)
class _TextReader:
    root: str
    format: str
    options: TextOptions

    def here(self, paths: list[str], expected: Expected, session: Session) -> Source:
        """The driver streams the files, so their size has no limit."""
        survey = Survey.of(map(self._file, paths))
        conversion = self._conversion(survey, expected)
        batches = conversion.batches(map(self._file, paths))
        is_small = survey.n_cells <= IN_MEMORY_CELLS and survey.n_bytes <= _IN_MEMORY_BYTES
        if is_small and not session.wants_spark:
            return Source(pa.Table.from_batches(batches, conversion.schema), survey.notes)
        return Source(staged(batches, conversion.schema, session), survey.notes)

    def in_tasks(self, expected: Expected, session: Session) -> Source:
        """Spark fetches the files from wherever they are, and a task reads each whole."""
        listed = _fetch(self.root, session)
        if large := listed.where(f"length > {_LARGEST_FETCHED_FILE}").select("path").head():
            raise LimitError(
                f"{large[0]} is over 2 GB, the most that a task reads as one text file. Split it, convert it "
                "to Parquet, or run with a local master."
            )
        fetched, survey = listed.select("path", "content"), Survey()
        for (found,) in fetched.mapInArrow(self._survey_in_task, "survey binary").collect():
            if isinstance(part := pickle.loads(found), DataError):
                raise part
            survey.merge(part)
        conversion = self._conversion(survey, expected)
        schema = from_arrow_schema(conversion.schema, prefer_timestamp_ntz=True)
        return Source(
            fetched.mapInArrow(lambda rows: conversion.batches(self._files(rows)), schema), survey.notes
        )

    def _survey_in_task(self, rows: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        found: Survey | DataError
        try:
            found = Survey.of(self._files(rows))
        except DataError as error:  # raised here, it would be retried and wrapped
            found = error
        yield pa.record_batch({"survey": [pickle.dumps(found)]})

    def _files(self, rows: Iterable[pa.RecordBatch]) -> Iterator[TextFile]:
        for batch in rows:
            for path, content in zip(*batch.columns, strict=True):
                yield self._file(unquote(path.as_py()), content.as_buffer())

    def _file(self, path: str, content: pa.Buffer | None = None) -> TextFile:
        return TextFile(path, self.format, self.options, locations.partition_of(path, self.root), content)

    def _conversion(self, survey: Survey, expected: Expected) -> _Conversion:
        if not survey.columns:
            raise SchemaError(f"{self.root} is empty: it has no header and no rows.")
        return _Conversion(survey.types(expected, self.options), survey.spellings(expected))
