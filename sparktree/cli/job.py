"""What the commands that read data share: a session, reading, timings and the run summary."""

import json
import logging
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

import sparktree
from sparktree import storage
from sparktree.cli import console
from sparktree.cli.failures import explain_failure
from sparktree.cli.parsing import Options
from sparktree.errors import ParameterError
from sparktree.export.tree import Tree
from sparktree.export.wording import visible
from sparktree.spark.files import locations
from sparktree.spark.files.reading import read_table
from sparktree.spark.files.text.options import TextOptions
from sparktree.spark.files.text.survey import Expected
from sparktree.spark.tables import shaping
from sparktree.spark.tables.session import Session
from sparktree.spark.tables.table import Table, on_spark
from sparktree.tree.stored import TREE_FILE, read_tree

# Text by which an earlier summary or report is known.
_IN_SUMMARY, _IN_REPORT = b'{\n  "sparktree": "', b"use sparktree show --format svg.</noscript>"
_PATHS = ("data", "validate", "model", "output", "report", "summary")
_STAGES = {
    "read": "Reading the data",
    "fit": "Loading the rows",
    "evaluate": "Judging the model",
    "check": "Looking for values unseen in training",
    "write": "Writing the predictions",
}
_STATUS = {0: "ok", 1: "failed", 2: "bad input", 3: "below bar"}


class Job:
    def __init__(self, options: Options, session: Session) -> None:
        self.options, self.session = options, session
        self.summary: dict[str, Any] = {
            "data": options.data,
            "model": options.model,
            "notes": [],
            "seconds": {},
        }

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        start, seconds = time.monotonic(), self.summary["seconds"]
        try:
            with console.progress(self.options.quiet, self.options.verbose):
                if stage in _STAGES:
                    logging.getLogger("sparktree").info(_STAGES[stage])
                yield
        finally:
            seconds[stage] = round(seconds.get(stage, 0) + time.monotonic() - start, 3)

    def say(self, text: str) -> None:
        (console.note if self.options.summary == "-" else console.say)(text)

    def note(self, text: str) -> None:
        self.summary["notes"].append(text)
        console.note(f"Note: {visible(text)}")

    def load_tree(self) -> Tree:
        folder = self.options.model
        return Tree.of(
            read_tree(storage.read_model_text(folder, self.session.spark_if_wanted), f"The model at {folder}")
        )

    def read(self, location: str, expected: Expected) -> Table:
        """With its derived columns and its filter."""
        options = self.options
        text = TextOptions(**{each.name: getattr(options, each.name) for each in fields(TextOptions)})
        with self.timed("read"):
            source = read_table(location, options.input_format, text, expected, self.session)
            for each in source.notes:
                self.note(each)
            return shaping.shaped(source.table, options.derive, options.where, self.session)

    def spread(self, table: Table) -> Table:
        if self.options.partitions:
            table = on_spark(table, self.session).repartition(self.options.partitions)
        self.summary["engine"] = "memory" if isinstance(table, pa.Table) else "spark"
        return table

    def inputs(self) -> list[str]:
        """The qualified paths, or globs, that the command reads."""
        named = (self.options.data, self.options.validate)
        return [
            locations.qualified(each, self.session)
            for each in named
            if each and not locations.table_name(each)
        ]

    def check_side_file(self, flag: str, path: str, ending: str, signature: bytes) -> None:
        """A report or a summary replaces only an earlier one."""
        place = locations.qualified(path, self.session)
        is_model = place == locations.qualified(f"{self.options.model}/{TREE_FILE}", self.session)
        if is_model or any(locations.overlap(place, each) for each in self.inputs()):
            raise ParameterError(f"{flag} {path} is among this command's input. Choose another path.")
        folder, name = locations.beside(place, self.session)
        if os.path.isdir(place) or signature not in (folder.read(name) or signature):
            raise ParameterError(f"{flag} {path} exists and is not sparktree's. Name another {ending} file.")

    def write_side_file(self, path: str, text: str) -> None:
        spark = None if self.session.is_connect else self.session.spark_if_wanted
        model = self.options.model
        is_in_model = os.path.abspath(path).startswith(os.path.join(os.path.abspath(model), ""))
        # Alone in the model's folder, it would make that folder look like someone else's.
        if not is_in_model or storage.holds_model(model, spark):
            storage.write_file(path, text, spark)


@contextmanager
def started(options: Options, spark_parameters: Sequence[str] = ()) -> Iterator[Job]:
    """The summary is written however the command ends."""
    with (
        console.without_noise(options.verbose),
        Session(options.master, options.conf, options.verbose) as session,
    ):
        paths = {name: path for name in _PATHS if (path := getattr(options, name)) not in (None, "-")}
        plain = [name for name, path in paths.items() if locations.is_plain(path)]
        if session.was_running and session.is_local:  # its JVM may have another working folder
            vars(options).update({name: os.path.join(os.getcwd(), paths[name]) for name in plain})
        is_remote = any(locations.is_url(each) or locations.table_name(each) for each in paths.values())
        asks_for_spark = options.where or options.derive or options.validate_where or options.partitions
        session.wants_spark |= bool(is_remote or asks_for_spark or spark_parameters)
        job, start = Job(options, session), datetime.now(UTC)
        with job.timed("start"):
            _ = session.spark_if_wanted
        if options.summary not in (None, "-"):
            job.check_side_file("--summary", options.summary, ".json", _IN_SUMMARY)
        try:
            if options.report:
                job.check_side_file("--report", options.report, ".html", _IN_REPORT)
            yield job
        except Exception as error:
            _write_summary(job, start, *explain_failure(error))
            raise
        _write_summary(job, start, 0, None)


def _write_summary(job: Job, start: datetime, code: int, error: str | None) -> None:
    if not job.options.summary:
        return
    job.summary["seconds"]["total"] = round((datetime.now(UTC) - start).total_seconds(), 3)
    head = {
        "sparktree": sparktree.__version__,
        "command": job.options.command,
        "started": start.isoformat(timespec="seconds"),
        "status": _STATUS[code],
        "exit_code": code,
        "error": error,
    }
    # A score or a class can be infinite, which JSON has no number for.
    plain = json.loads(json.dumps(head | job.summary, default=str), parse_constant=str)
    text = json.dumps(plain, indent=2)
    if job.options.summary == "-":
        console.say(text)
    else:
        job.write_side_file(job.options.summary, text + "\n")
