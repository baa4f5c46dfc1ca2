import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pyspark.ml import Estimator, Model
from pyspark.ml.linalg import Vectors

from sparktree import CARTClassifier, ParameterError, SchemaError
from tests.ml.tables import FEATURES, KINDS, customers, estimator_of


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_describes_itself_as_mllib_does(kind):
    estimator = estimator_of(kind, maxDepth=1)

    model = estimator.fit(customers())

    assert isinstance(estimator, Estimator) and isinstance(model, Model)
    assert (model.depth, model.numFeatures, model.getMaxDepth()) == (1, 3, 1)
    assert model.numNodes == len(model.tree.nodes)
    assert dict(zip(FEATURES, model.featureImportances, strict=True)) == model.tree.importance
    assert "age" in model.toDebugString
    assert model.settings() == estimator.settings()


@pytest.mark.parametrize("kind", KINDS)
def test_one_row_gets_the_answer_that_transform_gives(kind):
    rows = customers()
    model = estimator_of(kind, leafCol="leaf").fit(rows)

    for row in model.transform(rows.head(10)).to_dict("records"):
        assert model.predict(row) == model.predict([row[name] for name in FEATURES]) == row["prediction"]
        assert model.predictLeaf(row) == row["leaf"]
        if kind != "regression":
            assert list(model.predictProbability(row)) == list(row["probability"])


@pytest.mark.parametrize("thresholds", [[1, 0.85, 0.15], [0.85, 0.15]])
def test_thresholds_move_the_decision_with_no_refit(thresholds):
    rows = customers().eval("label = label + 1")
    model = estimator_of("cart").fit(rows)
    before = model.transform(rows)

    after = model.setThresholds(thresholds).transform(rows)

    assert model.numClasses == 3
    assert list(after.prediction) == [2 if vector[2] > 0.15 else 1 for vector in before.probability]
    assert list(after.prediction) == list(model.tree.predict(rows)) != list(before.prediction)
    model.clear(model.thresholds)
    assert list(model.transform(rows).prediction) == list(before.prediction)


def test_thresholds_of_the_wrong_length_leave_the_model_as_it_was():
    model = estimator_of("c45", thresholds=[0.6, 0.4]).fit(customers())

    with pytest.raises(ParameterError, match="2 classes"):
        model.setThresholds([0.2, 0.3, 0.5])

    assert (model.getThresholds(), model.tree.thresholds) == ([0.6, 0.4], (0.6, 0.4))


def test_the_estimators_param_map_applies_to_one_transform():
    rows, estimator = customers(), estimator_of("cart")
    model = estimator.fit(rows)

    scored = model.transform(rows, {estimator.thresholds: [0.9, 0.1], estimator.predictionCol: "guess"})

    assert list(scored.guess) == [vector[1] > 0.1 for vector in scored.probability]
    assert list(model.transform(rows).prediction) == [vector[1] > 0.5 for vector in scored.probability]


def test_a_parameter_of_the_fit_cannot_be_set_on_the_model():
    model = estimator_of("cart").fit(customers())

    with pytest.raises(ParameterError, match="refit"):
        model.setMaxDepth(1)


@pytest.mark.parametrize("kind", ["cart", "regression"])
def test_pruning_gives_the_model_of_a_refit_and_keeps_the_original(kind):
    rows = customers()
    model = estimator_of(kind, cp=0.0001, predictionCol="guess").fit(rows)
    n_nodes = model.numNodes

    pruned = model.prune(0.05)

    refit = estimator_of(kind, cp=0.05).fit(rows)
    np.testing.assert_allclose(pruned.transform(rows).guess, refit.transform(rows).prediction)
    assert pruned.numNodes == refit.numNodes < model.numNodes == n_nodes
    assert (pruned.getCp(), model.getCp()) == (0.05, 0.0001)


def test_features_col_names_one_vector_and_can_be_renamed():
    rows = customers()
    vectors = [Vectors.dense(pair) for pair in rows[["age", "spend"]].to_numpy()]
    model = CARTClassifier(featuresCol="features", cp=0.01).fit(rows.assign(features=vectors))

    scored = model.setFeaturesCol("other").transform(pd.DataFrame({"other": vectors}))

    plain = CARTClassifier(inputCols=["age", "spend"], cp=0.01).fit(rows)
    assert list(scored.prediction) == list(plain.tree.predict(rows))
    assert model.predict(vectors[0]) == scored.prediction[0]
    with pytest.raises(ParameterError, match="trained on 2"):
        plain.setFeaturesCol("other")


def test_what_is_no_table_is_refused():
    with pytest.raises(SchemaError, match="DataFrame"):
        estimator_of("cart").fit([[1, 2]])
    with pytest.raises(SchemaError, match="DataFrame"):
        estimator_of("cart").fit(customers()).transform([[1, 2]])


def test_a_model_can_be_sent_to_another_process():
    model = estimator_of("cart", thresholds=[0.7, 0.3]).fit(customers())

    sent = pickle.loads(pickle.dumps(model))

    assert (sent.tree, sent.settings()) == (model.tree, model.settings())


def test_pandas_needs_no_java_from_fit_to_load(tmp_path):
    script = """
import sys
from pyspark import SparkContext
from tests.ml.tables import customers, estimator_of

model = estimator_of("cart").fit(customers())
model.save(sys.argv[1])
model.write().overwrite().save(sys.argv[1])
type(model).load(sys.argv[1]).transform(customers())
assert SparkContext._gateway is None
"""
    without_java = os.environ | {"JAVA_HOME": str(tmp_path / "absent")}

    command = [sys.executable, "-c", script, tmp_path / "model"]
    subprocess.run(command, cwd=Path(__file__).parents[2], env=without_java, check=True)

    assert (tmp_path / "model" / "tree.json").is_file()
