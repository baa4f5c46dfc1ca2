"""Where and in what order the rows lie never changes the tree."""

import numpy as np
import pyarrow.parquet as pq
import pytest

from benchmarks import workloads
from sparktree.spark import shelves
from sparktree.spark.machines import Machines
from tests.judges.random_cases import random_table
from tests.judges.verdict import fit
from tests.learn.ways import CRAMPED, assert_identical, assert_same_fit, to_spark, workload

slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("n_partitions", "way"),
    [
        (1, {}),
        (7, {"maxLocalRows": 40}),
        pytest.param(7, {"maxLocalRows": 0, "stagingDir": "cache"}, marks=slow),
        pytest.param(200, {"maxLocalRows": 0}, marks=slow),
        pytest.param(200, {}, marks=slow),
    ],
)
def test_unweighted_classes_give_the_same_json_on_any_partitions(spark, n_partitions, way):
    frame = random_table(np.random.default_rng(5), 140, n_classes=3, gaps=True)
    params = {"labelCol": "y", "cp": 0.002, "minInstancesPerNode": 3, "maxDepth": 4}
    wanted = fit("CARTClassifier", frame, params)

    found = fit("CARTClassifier", to_spark(spark, frame, n_partitions), params, **way)

    assert len(frame) < 200 and wanted.n_leaves > 4
    assert_identical(found, wanted)


def test_tasks_merge_the_surveys_of_many_staged_partitions(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(Machines, "of", lambda _: Machines(2, 1, shared_folder=None))  # as on a cluster
    monkeypatch.setattr(shelves, "_MERGED_BY_A_TASK", 2)
    frame = random_table(np.random.default_rng(5), 140, n_classes=3, gaps=True)
    params = {"labelCol": "y", "cp": 0.002, "maxDepth": 2}

    found = fit("CARTClassifier", to_spark(spark, frame, 10), params, stagingDir=str(tmp_path))

    assert_identical(found, fit("CARTClassifier", frame, params))


def test_descriptions_are_the_same_when_memory_is_short():
    frame, params = workload("wide", 200), {"labelCol": "y", "pruning": "none", "describeSplits": True}

    found, wanted = (fit("CARTClassifier", frame, params, maxMemoryInMB=size) for size in (1, 640))

    assert len(wanted.details) > 2
    assert_identical(found, wanted)


@pytest.mark.parametrize("impurity", ["gini", "entropy"])
@pytest.mark.parametrize("seed", range(3))
def test_the_default_tree_is_the_same_json_in_any_row_order(seed, impurity):
    frame = random_table(np.random.default_rng(seed), 500, n_classes=2 + seed, gaps=seed > 0)
    params = {"labelCol": "y", "impurity": impurity}
    wanted = fit("CARTClassifier", frame, params)

    for local_rows in (0, 100, None):
        shuffled = frame.sample(frac=1, random_state=local_rows or 1)
        assert_identical(fit("CARTClassifier", shuffled, params, maxLocalRows=local_rows), wanted)


@slow
@pytest.mark.parametrize(("estimator", "n_classes"), [("CARTClassifier", 2), ("CARTRegressor", 0)])
def test_spark_deals_repeated_rows_to_the_same_folds_as_pandas(spark, estimator, n_classes):
    frame = random_table(
        np.random.default_rng(1), 600, n_classes, True, ["few", "flag", "word", "kind", "constant"]
    )
    wanted = fit(estimator, frame, {"labelCol": "y"})

    found = fit(estimator, to_spark(spark, frame, 5), {"labelCol": "y"}, maxLocalRows=250)

    assert_same_fit(found, wanted)
    np.testing.assert_allclose(found.cp_table, wanted.cp_table, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    ("estimator", "table", "params"),
    [
        ("CARTClassifier", "noise", {"pruning": "none"}),
        ("CARTClassifier", "multiclass", {"cp": 0.002, "impurity": "entropy"}),
        ("CARTClassifier", "mixed", {"cp": 0.002}),
        ("CARTRegressor", "regression", {"cp": 0.002}),
        ("C45Classifier", "dense", {"minInstancesPerNode": 500}),
    ],
)
@pytest.mark.parametrize("n_rows", [6000, pytest.param(60_000, marks=slow)])
def test_a_small_memory_budget_does_not_change_the_tree(estimator, table, params, n_rows):
    frame, params = workload(table, n_rows), params | {"labelCol": "y", "maxDepth": 3}

    assert_same_fit(fit(estimator, frame, params, **CRAMPED), fit(estimator, frame, params))


@slow
def test_c45_on_a_large_table_with_nulls_is_the_same_from_pandas_and_spark(spark, tmp_path):
    workloads.write("mixed", 300_000, tmp_path / "mixed")
    table, params = spark.read.parquet(str(tmp_path / "mixed")), {"labelCol": "y"}
    wanted = fit("C45Classifier", pq.read_table(tmp_path / "mixed").to_pandas(), params)

    for partitioned in (table, table.repartition(7)):
        assert_same_fit(fit("C45Classifier", partitioned, params, maxLocalRows=20_000), wanted)


@slow
def test_the_default_tree_on_one_held_out_fifth_is_the_same_from_pandas_and_spark(spark, tmp_path):
    frame = workload("mixed", 120_000)[["x0", "x4", "x8", "x9", "c1", "c3", "y"]]
    frame.sample(frac=1, random_state=0).to_parquet(tmp_path / "rows.parquet", index=False)
    table = spark.read.parquet(str(tmp_path / "rows.parquet")).repartition(5)

    found = fit("CARTClassifier", table, {"labelCol": "y"}, maxLocalRows=30_000)

    assert_identical(found, fit("CARTClassifier", frame, {"labelCol": "y"}))
