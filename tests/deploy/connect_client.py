"""Checks that run in a process of their own, since a Connect session takes over pyspark.

`test_connect.py` starts the server and names it in SPARK_REMOTE.
"""

import numpy as np
import pytest
from pyspark import SparkContext
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.tuning import (
    CrossValidator,
    CrossValidatorModel,
    TrainValidationSplit,
    TrainValidationSplitModel,
)
from pyspark.sql import SparkSession

from sparktree import ModelError, Tree, storage
from sparktree.filesystems import ConnectFolder
from sparktree.ml.models import TreeModel
from tests.ml.tables import column_of, customers, estimator_of, splits_of, to_spark

ROWS = customers()


@pytest.fixture(scope="module")
def table():
    spark = SparkSession.builder.getOrCreate()
    yield to_spark(spark, ROWS)
    assert SparkContext._gateway is None, "the client started a JVM"
    spark.stop()


@pytest.mark.parametrize(("kind", "staged"), [("c45", False), ("cart", True), ("regression", False)])
def test_fit_score_save_and_load(kind, staged, table, tmp_path):
    staging = tmp_path / "staging" if staged else None
    model = estimator_of(kind, maxDepth=3, maxLocalRows=0, stagingDir=staging).fit(table)

    model.save(tmp_path / "model [1]")
    loaded = type(model).load(tmp_path / "model [1]")

    local = estimator_of(kind, maxDepth=3).fit(ROWS).tree
    assert splits_of(model.tree) == splits_of(local)
    assert loaded.tree == model.tree == Tree.load(tmp_path / "model [1]")
    np.testing.assert_allclose(column_of(loaded.transform(table), "prediction"), local.predict(ROWS))


def test_a_pipeline(table, tmp_path):
    assembler = VectorAssembler(inputCols=["age", "spend"], outputCol="features")
    pipeline = Pipeline(stages=[assembler, estimator_of("cart", inputCols=["features", "plan"])])

    pipeline.fit(table).save(str(tmp_path / "model"))
    scored = PipelineModel.load(str(tmp_path / "model")).transform(table)

    assert column_of(scored, "prediction") == list(estimator_of("cart").fit(ROWS).tree.predict(ROWS))


@pytest.mark.parametrize(
    ("search", "fitted"),
    [(CrossValidator(numFolds=2), CrossValidatorModel), (TrainValidationSplit(), TrainValidationSplitModel)],
)
def test_tuning(search, fitted, table, tmp_path):
    estimator = estimator_of("cart")
    search.setEstimator(estimator).setEvaluator(BinaryClassificationEvaluator()).setParallelism(2)
    search.setEstimatorParamMaps([{estimator.maxDepth: 0}, {estimator.maxDepth: 2}])

    search.fit(table).save(str(tmp_path / "model"))

    assert (
        fitted.load(str(tmp_path / "model")).bestModel.tree == estimator_of("cart", maxDepth=2).fit(ROWS).tree
    )


def test_replacing_is_safe_and_mixes_with_local_saves(table, tmp_path, monkeypatch):
    first, second, third = (estimator_of("cart", maxDepth=depth).fit(ROWS) for depth in (0, 1, 2))
    folder = tmp_path / "model"
    storage.write_model(folder, first._document())

    with pytest.raises(ModelError, match="overwrite"):
        second.save(folder)
    with pytest.raises(ModelError, match="something other than"):
        second.write().overwrite().save(tmp_path)
    second.write().overwrite().keepPrevious().save(folder)
    assert (TreeModel.load(folder).tree, Tree.load(folder / "previous")) == (second.tree, first.tree)

    seen, write_lines = [], ConnectFolder._write_lines

    def write_and_look(*arguments):
        write_lines(*arguments)
        seen.append(Tree.load(folder))

    monkeypatch.setattr(ConnectFolder, "_write_lines", write_and_look)
    third.write().overwrite().save(folder)
    assert set(seen) == {third.tree} == {TreeModel.load(folder).tree}

    storage.write_model(folder, first._document(), overwrite=True)
    assert Tree.load(folder) == first.tree
