"""Time, memory and held-out quality of one run."""

import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import psutil

PROJECT = Path(__file__).resolve().parent.parent
ROLES = ("driver", "worker", "jvm")


@dataclass
class Run:
    seconds: float = 0.0
    peak_mb: dict[str, float] = field(default_factory=dict)  # of the largest process in each role
    judge: Callable[[], dict[str, float]] = dict  # called after the clock has stopped


@dataclass
class Result:
    """The runs of one contender."""

    seconds: list[float] = field(default_factory=list)
    peak_mb: dict[str, float] = field(default_factory=dict)
    quality: dict[str, float] = field(default_factory=dict)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def add(self, run: Run) -> None:
        self.quality = self.quality or run.judge()
        self.seconds.append(run.seconds)
        self.peak_mb |= {role: max(mb, self.peak_mb.get(role, 0)) for role, mb in run.peak_mb.items()}


def role_of(process: psutil.Process) -> str:
    if process.name() == "java":
        return "jvm"
    return "worker" if any("pyspark.daemon" in word for word in process.cmdline()) else "driver"


def _watch(
    root: psutil.Process, roles: Sequence[str], peaks: dict[str, float], done: threading.Event
) -> None:
    while True:
        family = {}
        with suppress(psutil.Error):
            for process in [root, *root.children(recursive=True)]:
                with suppress(psutil.Error):
                    family[process] = role_of(process)
        for _ in range(10):  # finding the processes costs far more than reading their sizes
            for process, role in family.items():
                with suppress(psutil.Error):
                    if role in roles:
                        peaks[role] = max(peaks.get(role, 0), process.memory_info().rss / 2**20)
            if done.wait(0.05):
                return


@contextmanager
def measured(roles: Sequence[str] = ROLES, pid: int | None = None) -> Iterator[Run]:
    """Times the block, and samples the resident memory of this process, or `pid`, and its offspring."""
    run, done = Run(), threading.Event()
    watcher = threading.Thread(target=_watch, args=(psutil.Process(pid), roles, run.peak_mb, done))
    watcher.start()
    start = time.perf_counter()
    try:
        yield run
    finally:
        run.seconds = time.perf_counter() - start
        done.set()
        watcher.join()


def run_process(command: Sequence[object], **variables: str) -> tuple[Run, str]:
    """A whole process, and what it printed."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(PROJECT)} | variables
    words, pipe, start = list(map(str, command)), subprocess.PIPE, time.perf_counter()
    with (
        subprocess.Popen(words, env=environment, stdout=pipe, stderr=pipe, text=True) as process,
        measured(pid=process.pid) as run,
    ):
        output, errors = process.communicate()
    run.seconds = time.perf_counter() - start
    if process.returncode:
        raise RuntimeError(f"{' '.join(words)} ended with status {process.returncode}:\n{errors[-3000:]}")
    return run, output


def quality(labels: np.ndarray, answers: np.ndarray) -> dict[str, float]:
    """`answers` are predicted values or [row, class]. The loss is the squared error or the Brier score."""
    if answers.ndim == 1:
        return {"loss": float(np.mean((answers - labels) ** 2))}
    errors = (answers - (labels[:, None] == np.arange(answers.shape[1]))) ** 2
    loss = errors[:, 1] if answers.shape[1] == 2 else errors.sum(axis=1)
    return {"accuracy": float(np.mean(answers.argmax(axis=1) == labels)), "loss": float(loss.mean())}
