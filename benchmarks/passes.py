"""Print the passes and bytes of each level of one fit."""

import argparse
import logging
import os
import pickle
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.contenders import cart, not_a_plain_scan, session, unpruned
from benchmarks.measuring import PROJECT
from benchmarks.tables import Table
from sparktree.spark.rows import SparkRows


@dataclass
class Stage:
    """From one line of the fit's progress to the next."""

    title: str
    start: float
    n_passes: int = 0
    read: int = 0
    summed: int = 0


class Stages(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.stages: list[Stage] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.stages.append(Stage(record.getMessage(), time.perf_counter()))


def main() -> None:
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    parser = argparse.ArgumentParser("python -m benchmarks.passes", description=__doc__)
    parser.add_argument("--data", type=Path, default=PROJECT / "artifacts/tables", metavar="DIR")
    parser.add_argument("--cache", action="store_true", help="go through the JVM and Spark's cache")
    arguments = parser.parse_args()
    table = Table(arguments.data.resolve(), "dense", 10_000_000)

    def fit(rows: Table, **params: Any) -> None:
        plain = cart(**unpruned(stagingDir="cache" if arguments.cache else None, **params))
        (not_a_plain_scan(plain) if arguments.cache else plain)(session().read.parquet(rows.folder()), rows)

    fit(table.sample, maxLocalRows=50_000)
    log, seen, run = logging.getLogger("sparktree"), Stages(), SparkRows.run
    log.setLevel(logging.INFO)
    log.addHandler(seen)
    log.propagate = False

    def watched(rows: SparkRows, job: Any) -> Any:
        result, stage = run(rows, job), seen.stages[-1]
        stage.n_passes += 1
        stage.read += rows.data.n_rows * rows.data.row_size.value_bytes
        stage.summed += len(pickle.dumps(result, protocol=5))
        return result

    with patch.object(SparkRows, "run", watched):
        fit(table, maxMemoryInMB=128)
    ends = [stage.start for stage in seen.stages[1:]] + [time.perf_counter()]
    print("| Stage | Counting passes | Values passed over, MB | Summed results, MB | Seconds |")
    print("|---|---|---|---|---|")
    for stage, end in zip(seen.stages, ends, strict=True):
        sizes = f"{stage.read / 1e6:,.0f} | {stage.summed / 1e6:.1f}"
        print(f"| {stage.title} | {stage.n_passes} | {sizes} | {end - stage.start:.1f} |")


if __name__ == "__main__":
    main()
