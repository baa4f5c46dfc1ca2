"""Print the passes and bytes of each level of one fit: python -m benchmarks.passes [DATA_DIR]."""

import logging
import os
import pickle
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.contenders import cart, session, unpruned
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
    table = Table(Path(sys.argv[1]) if sys.argv[1:] else PROJECT / "artifacts/tables", "dense", 10_000_000)
    cart(**unpruned(maxLocalRows=2000))(session().read.parquet(table.sample.folder()), table)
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
        cart(**unpruned(maxMemoryInMB=128))(session().read.parquet(table.folder()), table)
    ends = [stage.start for stage in seen.stages[1:]] + [time.perf_counter()]
    print("| Stage | Counting passes | Values passed over, MB | Summed results, MB | Seconds |")
    print("|---|---|---|---|---|")
    for stage, end in zip(seen.stages, ends, strict=True):
        sizes = f"{stage.read / 1e6:,.0f} | {stage.summed / 1e6:.1f}"
        print(f"| {stage.title} | {stage.n_passes} | {sizes} | {end - stage.start:.1f} |")


if __name__ == "__main__":
    main()
