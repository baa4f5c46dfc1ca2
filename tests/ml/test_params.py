import re
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

from sparktree import C45Classifier, CARTClassifier, CARTRegressor, ParameterError
from sparktree.learn.settings import Settings

ESTIMATORS = [C45Classifier, CARTClassifier, CARTRegressor]


def test_defaults_are_those_of_each_algorithm():
    c45, cart, regression = (estimator().settings() for estimator in ESTIMATORS)

    assert (c45.algorithm, c45.min_instances_per_node, c45.max_depth) == ("c45", 2, None)
    assert (c45.pruning, c45.confidence_factor, c45.subtree_raising) == ("error", 0.25, True)
    assert (cart.min_instances_per_node, cart.min_instances_per_split, cart.max_depth) == (7, 20, 30)
    assert (cart.pruning, cart.cp, cart.impurity, cart.is_regression) == ("impurity", "auto", "gini", False)
    assert (regression.impurity, regression.is_regression, regression.weight_col) == ("variance", True, None)


def test_every_setting_has_a_parameter():
    offered = {param.field for estimator in ESTIMATORS for param in estimator().params}

    assert {each.name for each in fields(Settings)} - offered == {"algorithm", "is_regression", "output_cols"}


def test_the_reference_page_lists_every_parameter():
    page = (Path(__file__).parents[2] / "docs" / "parameters.md").read_text("utf-8")

    listed = set(re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE))

    assert listed == {param.name for estimator in ESTIMATORS for param in estimator().params}


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_every_parameter_has_its_own_getter_and_setter(kind):
    for param in kind().params:
        estimator, name = kind(), param.name[0].upper() + param.name[1:]

        assert getattr(estimator, f"set{name}")(param.default) is estimator
        assert [each.name for each in estimator.params if estimator.isSet(each)] == [param.name]
        assert getattr(estimator, f"get{name}")() == param.default


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (CARTClassifier, "maxDepth", -1),
        (CARTClassifier, "maxDepth", 2.5),
        (CARTClassifier, "maxDepth", "6"),
        (CARTClassifier, "maxDepth", True),
        (CARTClassifier, "maxDepth", 10**400),
        (CARTClassifier, "labelCol", None),
        (CARTClassifier, "labelCol", ""),
        (CARTClassifier, "weightCol", 3),
        (CARTClassifier, "inputCols", "age"),
        (CARTClassifier, "inputCols", []),
        (CARTClassifier, "inputCols", ["age", "age"]),
        (CARTClassifier, "inputCols", {"age", "plan"}),
        (CARTClassifier, "categoricalCols", [1]),
        (CARTClassifier, "minInstancesPerNode", 0),
        (CARTClassifier, "minInstancesPerNode", 2.5),
        (CARTClassifier, "minInstancesPerSplit", 0),
        (CARTClassifier, "cp", -0.1),
        (CARTClassifier, "cp", float("nan")),
        (CARTClassifier, "cp", "best"),
        (CARTClassifier, "impurity", "variance"),
        (CARTClassifier, "missing", "drop"),
        (CARTClassifier, "maxLeaves", 0),
        (CARTClassifier, "maxSurrogates", -1),
        (CARTClassifier, "maxMemoryInMB", 0),
        (CARTClassifier, "maxLocalRows", -1),
        (CARTClassifier, "priors", [0.5, 0.5]),
        (CARTClassifier, "priors", {"a": 0.5, "b": 0.6}),
        (CARTClassifier, "priors", {"a": 1, "b": 0}),
        (CARTClassifier, "lossMatrix", [[0, 1], [1, 0]]),
        (CARTClassifier, "lossMatrix", {"a": {"b": -1}}),
        (CARTClassifier, "lossMatrix", {"a": {"a": 1}}),
        (CARTClassifier, "classWeight", "even"),
        (CARTClassifier, "classWeight", {"a": float("inf")}),
        (CARTClassifier, "classWeight", {None: 1}),
        (CARTClassifier, "thresholds", [0, 0]),
        (CARTClassifier, "thresholds", [-1, 1]),
        (CARTClassifier, "thresholds", 0.5),
        (CARTClassifier, "checkpointDir", 7),
        (CARTRegressor, "monotoneConstraints", {"age": 2}),
        (CARTRegressor, "impurity", "gini"),
        (C45Classifier, "confidenceFactor", 0),
        (C45Classifier, "confidenceFactor", 0.6),
        (C45Classifier, "pruning", "impurity"),
        (C45Classifier, "subtreeRaising", "false"),
    ],
)
def test_a_bad_value_is_refused_however_it_is_set(kind, name, value):
    estimator = kind()
    param = estimator.getParam(name)

    for attempt in (
        lambda: kind(**{name: value}),
        lambda: estimator.setParams(seed=5, **{name: value}),
        lambda: estimator.set(param, value),
        lambda: estimator.copy({param: value}),
    ):
        with pytest.raises(ParameterError, match=f"^{name} "):
            attempt()
    assert estimator.settings() == kind().settings()


@pytest.mark.parametrize(
    ("kind", "name", "advice"),
    [
        (CARTClassifier, "maxDeph", "Did you mean 'maxDepth'"),
        (CARTClassifier, "max_depth", "Did you mean 'maxDepth'"),
        (CARTClassifier, "maxBins", "Every distinct value"),
        (C45Classifier, "cp", "confidenceFactor"),
        (CARTRegressor, "thresholds", "CARTRegressor has no parameter"),
    ],
)
def test_an_unknown_keyword_gets_advice(kind, name, advice):
    with pytest.raises(ParameterError, match=advice):
        kind(**{name: 1})


@pytest.mark.parametrize(
    "params",
    [
        {"inputCols": ["a"], "featuresCol": "features"},
        {"inputCols": ["a", "label"]},
        {"weightCol": "label"},
        {"leafCol": "prediction"},
        {"foldCol": "fold", "validationIndicatorCol": "late"},
    ],
)
def test_parameters_that_contradict_each_other_are_refused(params):
    with pytest.raises(ParameterError, match="both"):
        CARTClassifier(**params).settings()


def test_numpy_values_and_paths_become_plain_python():
    settings = CARTClassifier(
        maxDepth=np.int64(5000),
        minInstancesPerNode=np.float32(0.25),
        inputCols=np.array(["a", "b"]),
        classWeight={np.int8(1): np.float64(2)},
        checkpointDir=Path("here"),
    ).settings()

    found = (settings.max_depth, settings.min_instances_per_node, settings.input_cols, settings.class_weight)
    assert repr(found) == "(5000, 0.25, ['a', 'b'], {1: 2.0})"
    assert settings.checkpoint_dir == "here"


def test_the_columns_that_the_model_writes_are_known_to_the_fit():
    estimator = CARTClassifier(featuresCol="features", rawPredictionCol="", reasonCol="why")

    assert estimator.settings().output_cols == ["prediction", "probability", "why"]
    assert estimator.settings().input_cols == ["features"]
