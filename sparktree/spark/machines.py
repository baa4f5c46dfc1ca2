"""What a fit may assume about the machines that a Spark session runs on."""

import os
from dataclasses import dataclass

from pyspark.sql import SparkSession


@dataclass(frozen=True)
class Machines:
    n_slots: int | None  # tasks that run at once; Spark Connect does not tell
    driver_threads: int
    shared_folder: str | None  # on a local disk that every task sees

    @classmethod
    def of(cls, spark: SparkSession) -> "Machines":
        if type(spark).__module__.startswith("pyspark.sql.connect"):
            return cls(None, 1, None)
        context = spark.sparkContext
        conf, n_cores, master = context.getConf(), context.defaultParallelism, str(context.master)
        n_slots = max(n_cores // int(conf.get("spark.task.cpus", "1") or 1), 1)
        if not (master == "local" or master.startswith("local[")):
            return cls(n_slots, int(conf.get("spark.driver.cores", "1") or 1), None)
        given = master.partition("[")[2].rstrip("]").partition(",")[0].strip() or "1"
        n_threads = min(n_cores if given == "*" else int(given), os.cpu_count() or 1)
        # Spark removes its temporary folder on exit. It would not encrypt our files as it does its own.
        is_encrypted = str(conf.get("spark.io.encryption.enabled", "false")).lower() == "true"
        return cls(min(n_slots, n_threads), n_threads, None if is_encrypted else context._temp_dir)
