"""Measurements that need a process of their own. Run as a module, this is that process."""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pandas as pd
import psutil

import sparktree
from benchmarks.contenders import MASTER, Contender, session, unpruned
from benchmarks.measuring import Run, role_of, run_process
from benchmarks.tables import Table


def _fit_in_new_process(
    tables: list[Table], master: str | None, params: dict, **variables: str
) -> tuple[Run, list]:
    """Fits each table in turn, with pandas if there is no master. Gives each fit's seconds and busy cores."""
    task = json.dumps([[each.folder() for each in tables], master, params])
    run, output = run_process([sys.executable, "-m", __name__, task], **variables)
    return run, json.loads(output.splitlines()[-1])


def _contender(name: str, run: Callable[[Table], Run], shrink: int = 1) -> Contender:
    return Contender(name, run, is_ours=True, warms_up=False, shrink=shrink)


def small_heap(name: str, shrink: int = 1) -> Contender:
    def run(table: Table) -> Run:
        run, fits = _fit_in_new_process([table.sample, table], MASTER, unpruned(maxMemoryInMB=128))
        run.seconds = fits[-1]["seconds"]
        return run

    return _contender(name, run, shrink)


def first_fit(master: str | None, has_kernels: bool) -> Contender:
    """The time is what a process's first fit takes beyond its second."""

    def run(table: Table) -> Run:
        params = unpruned(maxLocalRows=table.rows // 4) if master else unpruned()
        with tempfile.TemporaryDirectory() as folder:
            for _ in range(1 + has_kernels):
                run, fits = _fit_in_new_process([table, table], master, params, NUMBA_CACHE_DIR=folder)
        run.seconds = fits[0]["seconds"] - fits[1]["seconds"]
        return run

    return _contender("sparktree", run)


def one_core() -> Contender:
    def run(table: Table) -> Run:
        run, fits = _fit_in_new_process([table.sample, table], "local[1]", unpruned())
        run.seconds, run.judge = fits[-1]["seconds"], lambda: {"cores": fits[-1]["cores"]}
        return run

    return _contender("sparktree", run)


def help_text() -> Contender:
    return _contender("sparktree", lambda _: run_process(["sparktree", "--help"])[0])


def _python_seconds() -> float:
    seconds = 0.0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4]) if role_of(process) != "jvm" else 0
    return seconds


def _fit_each(folders: list[str], master: str | None, params: dict[str, Any]) -> list[dict[str, float]]:
    estimator, fits = sparktree.CARTClassifier(labelCol="y", **params), []
    read = session(master, "2g").read.parquet if master else pd.read_parquet
    if master:  # Spark's own warming up is not ours
        table = read(folders[0])
        table.mapInArrow(lambda batches: batches, table.schema).write.format("noop").mode("overwrite").save()
    for folder in folders:
        start, busy = time.perf_counter(), _python_seconds()
        estimator.fit(read(folder))
        seconds = time.perf_counter() - start
        fits.append({"seconds": seconds, "cores": (_python_seconds() - busy) / seconds})
    return fits


if __name__ == "__main__":
    print(json.dumps(_fit_each(*json.loads(sys.argv[1]))))
