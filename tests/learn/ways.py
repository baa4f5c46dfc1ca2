"""The ways to run a fit. None of them may change the tree."""

import numpy as np
import pyarrow as pa

from benchmarks import workloads
from tests.judges.compare import assert_same_tree
from tests.judges.verdict import describe

IN_MEMORY = {}
COUNTED = {"maxLocalRows": 0}
HANDED_OFF = {"maxLocalRows": 25}
CRAMPED = {"maxLocalRows": 0, "maxMemoryInMB": 1}
EVERY_WAY = (IN_MEMORY, COUNTED, HANDED_OFF)
FULL_TREE = {"labelCol": "y", "pruning": "none", "minInstancesPerSplit": 2, "minInstancesPerNode": 1}

SPARK_TYPES = {"f": "double", "i": "long", "b": "boolean", "O": "string"}


def workload(name, n_rows, seed=0):
    return pa.table(workloads.WORKLOADS[name](np.random.default_rng(seed), n_rows)).to_pandas()


def to_spark(spark, frame, n_partitions, seed=0):
    """The same rows in another order, with nulls for the gaps."""
    schema = ", ".join(f"`{name}` {SPARK_TYPES[dtype.kind]}" for name, dtype in frame.dtypes.items())
    shuffled = frame.sample(frac=1, random_state=seed)
    rows = shuffled.astype(object).where(shuffled.notna(), None).to_numpy().tolist()
    return spark.createDataFrame(rows, schema).repartition(n_partitions)


def assert_same_fit(found, wanted):
    assert_same_tree(describe(found), describe(wanted))


def assert_identical(found, wanted):
    assert_same_fit(found, wanted)  # for its message
    assert found.to_json() == wanted.to_json()
