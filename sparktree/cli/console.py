"""Results go to standard output; notes and progress to standard error."""

import logging
import os
import sys
import threading
import time
import warnings
from collections import deque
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
    """Prints the latest message after each pause, so that a long step is named while it runs."""

    def __init__(self, prints_all: bool) -> None:
        super().__init__()
        self._prints_all, self._start = prints_all, time.monotonic()
        self._waiting: deque[str] = deque(maxlen=1)
        self.stopped = threading.Event()
        threading.Thread(target=self._tick, daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        if self._prints_all or record.levelno > logging.INFO:
            self._print(record.getMessage())
        else:
            self._waiting.append(record.getMessage())

    def _tick(self) -> None:
        while not self.stopped.wait(_PAUSE):
            if self._waiting:
                self._print(self._waiting.pop())

    def _print(self, message: str) -> None:
        note(f"[{time.monotonic() - self._start:4.0f} s] {message}")


@contextmanager
def progress(quiet: bool, verbose: bool) -> Iterator[None]:
    """A short step prints none."""
    logger, handler = logging.getLogger("sparktree"), _Progress(verbose)
    level = logger.level
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        handler.stopped.set()
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def without_noise(verbose: bool) -> Iterator[None]:
    """Holds back what libraries have to say to programmers."""
    import pyspark

    if hasattr(pyspark, "logger"):
        for name in _NOISY_LOGGERS:
            pyspark.logger.PySparkLogger.getLogger(name).disabled = not verbose
    with warnings.catch_warnings(action="default" if verbose else "ignore"):
        yield
