"""Results go to standard output; notes and progress to standard error."""

import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

_PAUSE = 3.0  # seconds between lines of progress, and before the first
# pyspark logs each SQL error as a page of JSON, besides raising it.
_NOISY_LOGGERS = ("DataFrameQueryContextLogger", "SQLQueryContextLogger")


def say(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:  # `| head` has read enough; the command still finishes its work
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class _Progress(logging.Handler):
    def __init__(self, pause: float) -> None:
        super().__init__()
        self._pause = pause
        self._start = self._last = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        now = time.monotonic()
        if record.levelno > logging.INFO or now - self._last >= self._pause:
            self._last = now
            note(f"[{now - self._start:4.0f} s] {record.getMessage()}")


@contextmanager
def progress(quiet: bool, verbose: bool) -> Iterator[None]:
    """A short command prints none."""
    logger, handler = logging.getLogger("sparktree"), _Progress(0 if verbose else _PAUSE)
    level = logger.level
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    logger.addHandler(handler)
    logging.captureWarnings(not verbose)  # libraries' advice to programmers
    try:
        yield
    finally:
        logging.captureWarnings(False)
        logger.removeHandler(handler)
        logger.setLevel(level)


def silence_sql_errors() -> None:
    import pyspark

    if hasattr(pyspark, "logger"):
        for name in _NOISY_LOGGERS:
            pyspark.logger.PySparkLogger.getLogger(name).disabled = True
