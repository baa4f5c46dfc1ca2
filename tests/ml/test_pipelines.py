import numpy as np
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import (
    BinaryClassificationEvaluator,
    MulticlassClassificationEvaluator,
    RegressionEvaluator,
)
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.tuning import (
    CrossValidator,
    CrossValidatorModel,
    ParamGridBuilder,
    TrainValidationSplit,
    TrainValidationSplitModel,
)
from sklearn import metrics

from sparktree import Tree
from tests.ml.tables import KINDS, column_of, customers, estimator_of, splits_of, to_spark

ROWS = customers()
SLOW = pytest.mark.slow
ONE_KIND_QUICKLY = ["cart", pytest.param("c45", marks=SLOW), pytest.param("regression", marks=SLOW)]


@pytest.fixture(scope="module")
def table(spark):
    return to_spark(spark, ROWS)


def evaluator_of(kind):
    return RegressionEvaluator(labelCol="value") if kind == "regression" else BinaryClassificationEvaluator()


def depths_of(estimator):
    return ParamGridBuilder().addGrid(estimator.maxDepth, [0, 3]).build()


@pytest.mark.parametrize("kind", ONE_KIND_QUICKLY)
def test_a_pipeline_fits_saves_and_loads(kind, table, tmp_path):
    assembler = VectorAssembler(inputCols=["age", "spend"], outputCol="features")
    pipeline = Pipeline(stages=[assembler, estimator_of(kind, inputCols=["features", "plan"])])
    pipeline.save(str(tmp_path / "pipeline"))

    Pipeline.load(str(tmp_path / "pipeline")).fit(table).save(str(tmp_path / "model"))
    scored = PipelineModel.load(str(tmp_path / "model")).transform(table)

    expected = estimator_of(kind).fit(ROWS).tree.predict(ROWS)
    np.testing.assert_allclose(column_of(scored, "prediction"), expected)


@SLOW
@pytest.mark.parametrize("kind", KINDS)
def test_parallel_cross_validation_equals_serial_and_survives_saving(kind, spark, table, tmp_path):
    estimator = estimator_of(kind)
    search = CrossValidator(
        estimator=estimator, estimatorParamMaps=depths_of(estimator), evaluator=evaluator_of(kind), numFolds=2
    )
    configuration = spark.sql("SET").collect()

    serial = search.fit(table)
    search.setParallelism(2).fit(table).save(str(tmp_path / "model"))
    parallel = CrossValidatorModel.load(str(tmp_path / "model"))

    assert parallel.avgMetrics == pytest.approx(serial.avgMetrics)
    assert parallel.bestModel.getMaxDepth() == 3
    assert splits_of(parallel.bestModel.tree) == splits_of(estimator_of(kind, maxDepth=3).fit(ROWS).tree)
    assert spark.sql("SET").collect() == configuration


@pytest.mark.parametrize("kind", ONE_KIND_QUICKLY)
def test_train_validation_split_chooses_and_survives_saving(kind, table, tmp_path):
    estimator = estimator_of(kind)
    search = TrainValidationSplit(
        estimator=estimator, estimatorParamMaps=depths_of(estimator), evaluator=evaluator_of(kind), seed=1
    )

    search.fit(table).save(str(tmp_path / "model"))

    best = TrainValidationSplitModel.load(str(tmp_path / "model")).bestModel
    assert splits_of(best.tree) == splits_of(estimator_of(kind, maxDepth=3).fit(ROWS).tree)


@SLOW
def test_a_saved_grid_over_class_weights_still_names_the_classes(table, tmp_path):
    estimator = estimator_of("cart")
    grid = ParamGridBuilder().addGrid(estimator.classWeight, [{1: 5}]).build()
    search = TrainValidationSplit(
        estimator=estimator, estimatorParamMaps=grid, evaluator=evaluator_of("cart")
    )
    search.save(str(tmp_path / "search"))

    best = TrainValidationSplit.load(str(tmp_path / "search")).fit(table).bestModel

    assert best.tree == estimator_of("cart", classWeight={1: 5}).fit(ROWS).tree


@pytest.mark.parametrize(
    ("kind", "first_label"), [("cart", 0), ("c45", 1), pytest.param("cart", 1, marks=SLOW)]
)
def test_classification_evaluators_equal_scikit_learn(kind, first_label, spark):
    train, test = (customers(seed=seed).eval(f"label = label + {first_label}") for seed in (0, 1))
    model = estimator_of(kind).fit(train)
    predicted, probabilities = model.tree.predict(test), model.tree.predict_proba(test)

    scored = model.transform(to_spark(spark, test))

    expected = {
        "accuracy": metrics.accuracy_score(test.label, predicted),
        "f1": metrics.f1_score(test.label, predicted, average="weighted"),
        "logLoss": metrics.log_loss(test.label, probabilities),
    }
    for name, value in expected.items():
        evaluator = MulticlassClassificationEvaluator(metricName=name, eps=np.finfo(float).eps)
        assert evaluator.evaluate(scored) == pytest.approx(value)
    if first_label == 0:  # Spark's binary evaluator takes every label above 0.5 for positive
        area = BinaryClassificationEvaluator().evaluate(scored)
        assert area == pytest.approx(metrics.roc_auc_score(test.label, probabilities[:, 1]))


def test_the_regression_evaluator_equals_scikit_learn(table):
    model = estimator_of("regression").fit(customers(seed=1))
    judges = {"mse": metrics.mean_squared_error, "mae": metrics.mean_absolute_error, "r2": metrics.r2_score}

    for name, judge in judges.items():
        found = RegressionEvaluator(labelCol="value", metricName=name).evaluate(model.transform(table))

        assert found == pytest.approx(judge(ROWS.value, model.tree.predict(ROWS)))


@pytest.mark.parametrize("kind", ONE_KIND_QUICKLY)
def test_a_model_scores_a_stream(kind, spark, tmp_path):
    model = estimator_of(kind).fit(ROWS)
    rows = ROWS.assign(age=ROWS.age.mask(ROWS.index % 7 == 0), position=ROWS.index)
    table = to_spark(spark, rows)
    table.write.parquet(str(tmp_path / "arriving"))
    stream = spark.readStream.schema(table.schema).option("maxFilesPerTrigger", 1)

    scored = model.transform(stream.parquet(str(tmp_path / "arriving")))
    writer = scored.writeStream.option("checkpointLocation", str(tmp_path / "progress"))
    writer.trigger(availableNow=True).start(str(tmp_path / "scored")).awaitTermination()

    written = spark.read.parquet(str(tmp_path / "scored")).orderBy("position")
    np.testing.assert_allclose(column_of(written, "prediction"), model.tree.predict(rows))


@pytest.fixture(params=["true", "false"])
def session(request, spark):
    """With ANSI mode on, then off. A new session would stay the active one for later tests."""
    spark.conf.set("spark.sql.ansi.enabled", request.param)
    yield spark
    spark.conf.unset("spark.sql.ansi.enabled")


@pytest.mark.parametrize("kind", ONE_KIND_QUICKLY)
def test_ansi_mode_changes_nothing(session, kind):
    rows = ROWS.assign(age=ROWS.age.mask(ROWS.index % 7 == 0), spend=ROWS.spend * 1e300)
    unseen = rows.assign(plan=rows.plan.mask(rows.index % 5 == 0, "new"))

    model = estimator_of(kind, maxDepth=2, maxLocalRows=0).fit(to_spark(session, rows))
    scored = model.transform(to_spark(session, unseen))

    local = estimator_of(kind, maxDepth=2).fit(rows).tree
    assert splits_of(model.tree) == splits_of(local)
    np.testing.assert_allclose(column_of(scored, "prediction"), local.predict(unseen))


@SLOW
def test_a_pipeline_and_a_model_are_saved_through_hadoop(spark, table, hadoop_folder):
    url, on_disk = hadoop_folder
    fitted = Pipeline(stages=[estimator_of("cart")]).fit(table)
    (model,) = fitted.stages

    fitted.save(f"{url}/pipeline")
    model.prune(1).write().withFiles({"report.html": "old"}).save(f"{url}/model [1]")
    model.write().overwrite().keepPrevious().save(f"{url}/model [1]")

    assert PipelineModel.load(f"{url}/pipeline").stages[0].tree == model.tree
    assert Tree.load(f"{url}/model [1]") == Tree.load(on_disk / "model [1]") == model.tree
    assert type(model).load(f"{url}/model [1]/previous").numNodes == 1
    assert sorted(path.name for path in (on_disk / "model [1]").glob("[!.]*")) == [
        "metadata",
        "previous",
        "tree.json",
    ]
