"""Raw columns of every kind, weights, and the rows that are left out."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.linalg import Vectors

from sparktree import C45Classifier, CARTClassifier
from tests.judges.random_cases import Case
from tests.judges.verdict import fit
from tests.learn.ways import COUNTED, EVERY_WAY, FULL_TREE, IN_MEMORY, assert_identical, workload

STEPS = range(40)
ORDERED = {
    "date": ([date(2024, 2, 10) + timedelta(days=i) for i in STEPS], "2024-02-29"),
    "timestamp": ([datetime(2024, 3, 1) + timedelta(hours=i) for i in STEPS], "2024-03-01 19:"),
    "zoned": (pd.date_range("2024-03-01", periods=40, freq="h", tz="Asia/Tokyo"), "2024-03-01 19:"),
    "decimal": ([Decimal(100 + i) / 4 for i in STEPS], "29."),
}


@pytest.mark.parametrize("estimator", [CARTClassifier, C45Classifier])
@pytest.mark.parametrize(("values", "printed"), ORDERED.values(), ids=ORDERED)
def test_dates_timestamps_and_decimals_are_ordered_and_print_as_themselves(values, printed, estimator):
    frame = pd.DataFrame({"x": values, "y": [i >= 20 for i in STEPS]})

    tree = estimator(labelCol="y", pruning="none").fit(frame).tree

    assert tree.n_leaves == 2 and list(tree.predict(frame)) == list(frame.y)
    assert f"x <= {printed}" in str(tree)


def test_spark_and_pandas_read_every_type_alike(spark):
    rng = np.random.default_rng(0)
    rows = [
        (
            ORDERED["date"][0][day] if day else None,
            ORDERED["timestamp"][0][hour],
            ORDERED["decimal"][0][price],
            Vectors.sparse(3, {2: slot}) if slot % 2 else Vectors.dense(0, 1, slot),
            bool(flag % 2),
            code % 5,
            f"c{(day > 20) + (hour > 9) + (price > 30) + (slot > 15) + flag % 2 + (code % 5 == 2)}",
        )
        for day, hour, price, slot, flag, code in rng.integers(0, 40, (300, 6)).tolist()
    ]
    names = ["day", "moment", "price", "slots", "flag", "code", "y"]
    types = ["date", "timestamp_ntz", "decimal(5, 2)", None, "boolean", "short", "string"]
    inferred = spark.createDataFrame(rows, names)
    table = inferred.select([inferred[n].cast(t) if t else n for n, t in zip(names, types, strict=True)])
    params = FULL_TREE | {"categoricalCols": ["code"]}

    tree = fit("CARTClassifier", table, params)

    assert_identical(tree, fit("CARTClassifier", pd.DataFrame(rows, columns=names), params))
    used = {tree.features[node.split.feature].column for node in tree.nodes if node.split}
    assert used == set(names) - {"y"}


def test_a_vector_column_stands_for_its_slots():
    frame = workload("dense", 300)[["x2", "x3", "x4", "y"]]
    packed = pd.DataFrame({"v": [Vectors.dense(row) for row in frame.to_numpy()[:, :3]], "y": frame.y})

    tree = fit("CARTClassifier", packed, FULL_TREE)

    assert list(tree.importance) == ["v[0]", "v[1]", "v[2]"]
    assert tree.nodes == fit("CARTClassifier", frame, FULL_TREE).nodes


@pytest.mark.parametrize(
    ("estimator", "branches"),
    [("CARTClassifier", [[-1, 10], [2, 30]]), ("C45Classifier", [[-1], [2], [10], [30]])],
)
def test_categorical_cols_are_grouped_and_sorted_by_value(estimator, branches):
    frame = pd.DataFrame({"code": [10, 2, -1, 30] * 20, "y": ["a", "b"] * 40})

    tree = fit(estimator, frame, {"labelCol": "y", "categoricalCols": ["code"]})

    assert tree.to_dict()["branches"] == branches


def test_levels_are_sorted_by_code_point_whatever_the_order_of_a_pandas_category():
    levels = ["\U0001f600", "\uff21", "é", "a", "Z", ""]
    frame = pd.DataFrame({"x": pd.Categorical(levels * 9, [*levels, "unused"]), "y": [0, 1, 2] * 18})

    assert fit("C45Classifier", frame, {"labelCol": "y"}).features[0].levels == tuple(sorted(levels))


def test_nullable_pandas_types_are_read_as_the_plain_ones():
    frame = workload("mixed", 500)[["x0", "x4", "c1", "y"]]

    for backend in ("numpy_nullable", "pyarrow"):
        converted = frame.convert_dtypes(dtype_backend=backend)
        assert_identical(fit("CARTClassifier", converted, FULL_TREE), fit("CARTClassifier", frame, FULL_TREE))


def test_the_first_of_input_cols_wins_a_tie():
    frame = pd.DataFrame({"a": STEPS, "b": STEPS, "y": [i >= 20 for i in STEPS]})

    assert fit("CARTClassifier", frame, FULL_TREE).to_dict()["feature"] == "a"
    assert fit("CARTClassifier", frame, FULL_TREE, inputCols=["b", "a"]).to_dict()["feature"] == "b"


@pytest.mark.parametrize("way", [IN_MEMORY, COUNTED])
@pytest.mark.parametrize("estimator", ["CARTClassifier", "C45Classifier"])
def test_balanced_classes_weigh_the_same_and_leaves_keep_their_raw_counts(estimator, way):
    frame = pd.DataFrame({"x": np.repeat([0, 1], 100), "y": np.repeat(list("abab"), [98, 2, 82, 18])})

    tree = fit(estimator, frame, {"labelCol": "y", "classWeight": "balanced"}, **way)

    assert tree.nodes[0].counts == pytest.approx((100, 100))
    assert [node.raw_counts for node in tree.nodes] == [(180, 20), (98, 2), (82, 18)]
    assert list(tree.predict(pd.DataFrame({"x": [0, 1]}))) == ["a", "b"]


def test_thresholds_move_the_decision_and_not_the_tree():
    frame = pd.DataFrame({"x": np.repeat([0, 1], 100), "y": np.repeat(list("abab"), [98, 2, 70, 30])})
    model, probes = CARTClassifier(labelCol="y").fit(frame), pd.DataFrame({"x": [0, 1]})

    moved = model.copy({model.thresholds: [0.9, 0.1]})

    assert list(model.transform(probes).prediction) == ["a", "a"]
    assert list(moved.transform(probes).prediction) == ["a", "b"]
    assert moved.tree.nodes == model.tree.nodes


@pytest.mark.parametrize(
    ("estimator", "params", "left_out"),
    [
        ("CARTClassifier", {}, [1, 2, 3]),
        ("CARTClassifier", {"missing": "learn"}, [1, 2]),
        ("C45Classifier", {}, [1]),
    ],
)
def test_rows_that_are_left_out_are_counted_by_reason(estimator, params, left_out):
    frame = pd.DataFrame({"x": np.arange(40.0), "y": ["a", "b"] * 20, "w": 1.0})
    frame.loc[0, "y"], frame.loc[1:2, "w"], frame.loc[3:5, "x"] = None, 0, np.nan

    summary = fit(estimator, frame, {"labelCol": "y", "weightCol": "w"} | params).summary

    assert (summary.rows_read, sorted(summary.left_out.values())) == (40, left_out)


@pytest.mark.parametrize(("estimator", "params"), [("CARTClassifier", {"cp": 0.0}), ("C45Classifier", {})])
def test_a_level_or_class_seen_only_in_rows_left_out_plays_no_part(estimator, params):
    frame = pd.DataFrame({"x": list("pq" * 20 + "rs"), "y": [*"ab" * 20, None, "c"], "w": [1] * 41 + [0]})

    Case(estimator, frame, {"labelCol": "y", "weightCol": "w"} | params).check(*EVERY_WAY)
