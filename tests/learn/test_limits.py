"""Bad input gets one clear error, limits are refused, and a fit leaves Spark as it found it."""

import numpy as np
import pandas as pd
import pytest

from sparktree import DataError, LimitError, ParameterError, SchemaError, SparktreeError
from tests.judges.verdict import fit
from tests.learn.ways import COUNTED, FULL_TREE, IN_MEMORY

GOOD = pd.DataFrame({"x": np.arange(30.0), "kind": list("pqr") * 10, "y": ["a", "b"] * 15})
ONE_BAD = np.arange(30) == 7


@pytest.mark.parametrize(
    ("frame", "params", "error", "words"),
    [
        (GOOD[:0], {}, DataError, "no rows|empty"),
        (GOOD.assign(y=None), {}, DataError, "label"),
        (GOOD[["y"]], {}, SchemaError, "feature"),
        (GOOD, {"labelCol": "yy"}, SchemaError, "'yy'.*'y'"),
        (GOOD, {"inputCols": ["x", "kinds"]}, SchemaError, "'kinds'.*'kind'"),
        (GOOD, {"inputCols": ["x", "y"]}, SparktreeError, "'y'"),
        (GOOD, {"categoricalCols": ["z"]}, SchemaError, "'z'"),
        (GOOD.assign(blob=b"1"), {}, SchemaError, "'blob'"),
        (GOOD.assign(mixed=[1, "a"] * 15), {}, SchemaError, "'mixed'"),
        (GOOD.assign(w=np.where(ONE_BAD, -1, 1)), {"weightCol": "w"}, DataError, "'w'"),
        (GOOD.assign(w=np.where(ONE_BAD, np.inf, 1)), {"weightCol": "w"}, DataError, "'w'"),
        (GOOD.assign(w=0), {"weightCol": "w"}, DataError, "weight"),
        (GOOD, {"weightCol": "kind"}, SchemaError, "'kind'"),
        (GOOD.assign(key=2**53 + np.arange(30)), {}, SparktreeError, "'key'"),
        (GOOD.assign(y=np.sqrt(GOOD.x)), {}, SparktreeError, "CARTRegressor"),
        (GOOD, {"classWeight": {"c": 2}}, SparktreeError, "classWeight.*'c'"),
        (GOOD, {"maxDepth": -1}, ParameterError, "maxDepth"),
    ],
)
@pytest.mark.parametrize("estimator", ["CARTClassifier", "C45Classifier"])
def test_bad_input_is_named(estimator, frame, params, error, words):
    with pytest.raises(error, match=words):
        fit(estimator, frame, {"labelCol": "y"} | params)


@pytest.mark.parametrize(
    ("estimator", "frame", "params", "words"),
    [
        ("CARTRegressor", GOOD, {}, "'y'"),
        ("CARTRegressor", GOOD.assign(y=np.where(ONE_BAD, np.inf, 1)), {}, "'y'"),
        ("CARTClassifier", GOOD, {"priors": {"a": 0.5, "c": 0.5}}, "priors"),
        ("CARTClassifier", GOOD, {"lossMatrix": {"a": {"c": 2}}}, "lossMatrix"),
        ("CARTClassifier", GOOD, {"monotoneConstraints": {"z": 1}}, "'z'"),
        ("CARTClassifier", GOOD, {"monotoneConstraints": {"kind": 1}}, "'kind'"),
        ("CARTClassifier", GOOD.assign(y=GOOD.kind), {"monotoneConstraints": {"x": 1}}, "two classes"),
        ("CARTClassifier", GOOD.assign(fold=1), {"foldCol": "fold"}, "fold"),
        ("CARTClassifier", GOOD.assign(later=True), {"validationIndicatorCol": "later"}, "later"),
        ("CARTClassifier", GOOD.assign(later=False), {"validationIndicatorCol": "later"}, "later"),
    ],
)
def test_cart_names_options_that_do_not_suit_the_data(estimator, frame, params, words):
    with pytest.raises(SparktreeError, match=words):
        fit(estimator, frame, {"labelCol": "y"} | params)


@pytest.mark.parametrize(
    ("make_frame", "words"),
    [
        (lambda: pd.DataFrame({"v": list(np.zeros((2, 10_001))), "y": [0, 1]}), "10,000"),
        (lambda: pd.DataFrame({"x": 1.0, "y": np.arange(2001).astype(str)}), "2,000"),
        (lambda: pd.DataFrame({"x": pd.RangeIndex(1_000_001).astype(str), "y": 1}), "'x'.*1,000,000"),
    ],
    ids=["features", "classes", "levels"],
)
def test_input_past_a_limit_is_refused(make_frame, words):
    with pytest.raises(LimitError, match=words):
        fit("CARTClassifier", make_frame(), {"labelCol": "y"})


@pytest.mark.parametrize(("n_features", "n_classes"), [(5000, 2), (2, 1000)])
@pytest.mark.parametrize("way", [IN_MEMORY, pytest.param(COUNTED, marks=pytest.mark.slow)])
def test_thousands_of_features_or_a_thousand_classes_are_fitted(n_features, n_classes, way):
    y = np.arange(max(200, 2 * n_classes)) % n_classes
    x = np.random.default_rng(0).random((len(y), n_features))
    x[:, -1] += 2 * y
    frame = pd.DataFrame({"v": list(x), "y": y})

    tree = fit("CARTClassifier", frame, FULL_TREE, impurity="entropy", **way)

    assert tree.n_leaves == n_classes and list(tree.predict(frame)) == list(y)


@pytest.mark.parametrize("way", [IN_MEMORY, COUNTED])
def test_c45_stores_only_the_branches_that_have_rows_among_100_000_levels(way):
    # Almost every level lies in the pure half, and the other half is split by the remaining 50.
    codes = np.concatenate([np.arange(100_000).repeat(3), np.arange(50_000) % 50])
    is_rare = np.arange(len(codes)) >= 300_000
    frame = pd.DataFrame({"rare": is_rare, "code": codes, "y": np.where(is_rare, 1 + codes % 2, 0)})
    frame["idle"] = np.arange(len(codes)) // 50 % 2 == 0  # lowers the average gain, so that `rare` passes it

    tree = fit("C45Classifier", frame, {"labelCol": "y", "categoricalCols": ["code"]}, **way)

    assert (tree.n_leaves, len(tree.nodes)) == (100_001, 53)
    unseen_here = pd.DataFrame({"rare": [True, True], "code": [7, 99_999]})
    assert tree.predict_proba(unseen_here).tolist() == [[0, 0, 1], [0, 0.5, 0.5]]


@pytest.mark.parametrize("way", [IN_MEMORY, COUNTED])
def test_a_tree_that_would_outgrow_the_driver_is_refused_with_the_parameters_that_limit_it(way):
    codes = np.arange(160_000) // 4  # 40,000 branches, each with counts for 2,000 classes
    frame = pd.DataFrame({"code": codes, "y": codes % 2000})

    with pytest.raises(LimitError, match=r"minInstancesPerNode.*maxDepth"):
        fit("C45Classifier", frame, {"labelCol": "y", "categoricalCols": ["code"]}, **way)


@pytest.mark.parametrize("staging", [pytest.param({}, marks=pytest.mark.slow), {"stagingDir": "cache"}])
def test_a_fit_leaves_nothing_cached_and_the_configuration_unchanged_even_when_it_fails(spark, staging):
    def state():
        return dict(spark.sql("SET").collect()), set(spark.sparkContext._jsc.getPersistentRDDs().keys())

    table = spark.range(60).selectExpr("id AS x", "id > 20 AS y", "1 AS w", "IF(id = 41, -1, 1) AS bad")
    params = {"labelCol": "y", "inputCols": ["x"], "cp": 0.01, "maxLocalRows": 0} | staging
    before = state()

    assert fit("CARTClassifier", table, params, weightCol="w").n_leaves == 2
    assert state() == before
    with pytest.raises(DataError, match="'bad'"):
        fit("CARTClassifier", table, params, weightCol="bad")
    assert state() == before


@pytest.mark.parametrize(
    ("condition", "extra", "error", "words"),
    [
        ("id < 0", "id AS x", DataError, "no rows|empty"),
        ("true", "map(1, id) AS pairs", SchemaError, "'pairs'"),
        ("true", "id + 9007199254740992 AS key", SparktreeError, "'key'"),
    ],
)
def test_bad_spark_input_raises_on_the_driver(spark, condition, extra, error, words):
    with pytest.raises(error, match=words):
        fit(
            "CARTClassifier",
            spark.range(30).where(condition).selectExpr(extra, "id % 2 AS y"),
            {"labelCol": "y"},
        )
