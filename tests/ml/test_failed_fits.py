"""Bad input gets one clear error on the driver, and no fit leaves anything behind."""

from pathlib import Path

import pytest
from pyspark import StorageLevel
from pyspark.sql import functions as F

from sparktree import CARTClassifier, DataError, ParameterError, SchemaError
from tests.ml.tables import FEATURES, customers, estimator_of, to_spark

ROWS = customers().assign(weight=1.0)


@pytest.fixture(scope="module")
def table(spark):
    return to_spark(spark, ROWS)


@pytest.fixture(
    params=[
        "cache",
        pytest.param("folder", marks=pytest.mark.slow),
        pytest.param(None, marks=pytest.mark.slow),
    ]
)
def staging(request, spark, tmp_path):
    """Each place for a fit's working copy. After the test, the session must be as it was."""
    sparks_temp = Path(spark.sparkContext._temp_dir)

    def state():
        return {
            "configuration": spark.sql("SET").collect(),
            "cached": sorted(spark.sparkContext._jsc.getPersistentRDDs().keySet()),
            "no cached plan": spark._jsparkSession.sharedState().cacheManager().isEmpty(),
            "staged": [*tmp_path.iterdir(), *sparks_temp.rglob("sparktree-*")],
        }

    before = state()
    yield str(tmp_path) if request.param == "folder" else request.param
    assert state() == before


BAD_INPUT = {
    "empty table": (lambda table: table.limit(0), {}, DataError, "empty"),
    "no label at all": (
        lambda table: table.withColumn("label", F.lit(None).cast("int")),
        {},
        DataError,
        "label",
    ),
    "unknown label": (lambda table: table, {"labelCol": "lable"}, SchemaError, "Did you mean 'label'"),
    "unknown feature": (lambda table: table, {"inputCols": ["aeg"]}, SchemaError, "'aeg'"),
    "unsupported column": (
        lambda table: table.withColumn("plan", F.create_map("plan", "age")),
        {},
        SchemaError,
        "'plan'",
    ),
    "negative weight": (
        lambda table: table.withColumn("weight", F.when(F.col("age") > 75, -1.0).otherwise(1.0)),
        {"weightCol": "weight"},
        DataError,
        "negative",
    ),
    "unknown class": (lambda table: table, {"classWeight": {7: 2}}, ParameterError, "classWeight"),
    "too many thresholds": (lambda table: table, {"thresholds": [1, 1, 1]}, ParameterError, "thresholds"),
}


@pytest.mark.parametrize("case", BAD_INPUT)
def test_bad_input_gets_one_clear_error(case, table, staging):
    spoil, params, error, words = BAD_INPUT[case]

    with pytest.raises(error, match=words) as raised:
        estimator_of("cart", stagingDir=staging, maxLocalRows=0, maxDepth=1, **params).fit(spoil(table))

    assert "Traceback" not in str(raised.value)


def test_a_failure_in_the_callers_own_query_leaves_nothing(table, staging):
    failing = table.withColumn("spend", F.when(F.col("age") > 75, F.raise_error("bad row")).otherwise(1.0))

    with pytest.raises(Exception, match="bad row"):
        estimator_of("cart", stagingDir=staging, maxLocalRows=0).fit(failing)


def test_rows_left_out_are_counted(spark, staging):
    rows = ROWS.astype({"label": float})
    rows.loc[:4, "label"] = None
    rows.loc[5:7, "weight"] = 0
    rows.loc[8:9, FEATURES] = None
    estimator = CARTClassifier(inputCols=FEATURES, weightCol="weight", maxDepth=2, cp=0.01)

    tree = estimator.setParams(stagingDir=staging, maxLocalRows=0).fit(to_spark(spark, rows)).tree

    assert (tree.summary.rows_read, tree.nodes[0].rows) == (300, 290)
    assert sorted(tree.summary.left_out.values()) == [2, 3, 5]
    assert tree.summary == estimator.setStagingDir(None).fit(rows).tree.summary


def test_the_callers_cached_table_stays_cached(spark):
    cached = to_spark(spark, ROWS).persist(StorageLevel.MEMORY_ONLY)
    try:
        estimator_of("cart", stagingDir="cache", maxLocalRows=0, maxDepth=1).fit(cached)

        assert cached.storageLevel == StorageLevel.MEMORY_ONLY
    finally:
        cached.unpersist(blocking=True)
