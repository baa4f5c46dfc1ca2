"""scikit-learn judges the metrics, on made-up tables."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import metrics as judge
from sklearn.calibration import calibration_curve

import sparktree
from sparktree.spark.tables.drift import drift
from sparktree.spark.tables.metrics import LOG_LOSS_CLIP, evaluate


def rows(classes, seed, n=600):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(n, 3)), columns=["a", "b.c", "d"])
    score = frame["a"] + frame["b.c"] + random.normal(size=n)
    frame["y"] = np.array(classes)[pd.qcut(score, len(classes), labels=False)] if classes else score + 1e9
    return frame.assign(a=frame["a"].mask(random.random(n) < 0.2))


@pytest.fixture(params=["memory", "spark"])
def table_of(request):
    if request.param == "memory":
        return lambda frame: pa.Table.from_batches(pa.Table.from_pandas(frame).to_batches(250))
    return lambda frame: request.getfixturevalue("spark").createDataFrame(frame)


@pytest.mark.parametrize(
    ("estimator", "classes"), [("CARTClassifier", [1, 2]), ("C45Classifier", ["p", "q", "r"])]
)
def test_class_scores_equal_scikit_learns(table_of, estimator, classes):
    tree = getattr(sparktree, estimator)(labelCol="y", maxDepth=4, pruning="none").fit(rows(classes, 0)).tree
    test = rows(classes, 1)
    actual, predicted, probabilities = test["y"], tree.predict(test), tree.predict_proba(test)
    given = probabilities[:, 1] if len(classes) == 2 else probabilities
    constant = np.full_like(given, 1 / len(classes))

    found = evaluate(table_of(test), tree)

    true_class = probabilities[np.arange(len(test)), np.searchsorted(classes, actual)]
    assert found["scores"] == pytest.approx(
        {
            "accuracy": judge.accuracy_score(actual, predicted),
            "auc": judge.roc_auc_score(actual, given, multi_class="ovr"),
            "brier": judge.brier_score_loss(
                actual, given, pos_label=classes[1] if len(classes) == 2 else None
            ),
            "log_loss": -np.log(true_class.clip(LOG_LOSS_CLIP)).mean(),
        }
    )
    assert found["constant"]["log_loss"] == pytest.approx(judge.log_loss(actual, constant))
    assert found["constant"]["accuracy"] == pytest.approx(1 / len(classes))
    assert found["confusion"] == judge.confusion_matrix(actual, predicted).tolist()
    precision, recall, _, _ = judge.precision_recall_fscore_support(actual, predicted)
    assert [each["precision"] for each in found["classes"]] == pytest.approx(precision)
    assert [each["recall"] for each in found["classes"]] == pytest.approx(recall)
    if len(classes) == 2:  # scikit-learn puts a probability on an edge in the lower bin
        observed, mean = calibration_curve(actual == 2, np.minimum(given + 1e-12, 1), n_bins=10)
        assert [each["observed"] for each in found["calibration"]] == pytest.approx(observed)
        assert [each["predicted"] for each in found["calibration"]] == pytest.approx(mean, abs=1e-9)


def test_regression_scores_equal_scikit_learns_far_from_zero(table_of):
    train, test = rows(None, 0), rows(None, 1)
    tree = sparktree.CARTRegressor(labelCol="y").fit(train).tree

    found = evaluate(table_of(test), tree)

    for name, predicted in ("scores", tree.predict(test)), ("constant", np.full(600, train["y"].mean())):
        expected = {
            "rmse": judge.root_mean_squared_error(test["y"], predicted),
            "mae": judge.mean_absolute_error(test["y"], predicted),
            "r2": judge.r2_score(test["y"], predicted),
        }
        assert found[name] == pytest.approx(expected, abs=1e-6)


@pytest.fixture(scope="module")
def two_rules():
    frame = pd.DataFrame({"n": [1.0, 2, 1, 2] * 20, "kind": list("aabb") * 20, "y": list("pppq") * 20})
    return sparktree.C45Classifier(labelCol="y", pruning="none").fit(frame).tree


def test_an_unseen_label_is_an_error_and_a_missing_one_is_left_out(two_rules):
    table = pa.table({"n": [1.0] * 3, "kind": ["a"] * 3, "y": ["p", "new", None]})

    found = evaluate(table, two_rules)

    assert (found["rows"], found["left_out"]) == (2, {"no label": 1})
    assert found["confusion"] == [[1, 0, 0], [0, 0, 0], [1, 0, 0]]
    assert (found["scores"]["accuracy"], found["scores"]["brier"]) == (0.5, 0.5)
    assert evaluate(table[:1], two_rules)["scores"]["auc"] is None


def test_drift_counts_rows_but_not_missing_values(two_rules):
    table = pa.table({"n": [0.5, 2.0, None, 9.0], "kind": ["a", "new", None, "b"]})

    assert drift(table, two_rules) == {
        "rows": 4,
        "unseen_categories": {"rows": 1, "share": 0.25, "columns": {"kind": 1}},
        "outside_training_range": {"rows": 2, "share": 0.5, "columns": {"n": 2}},
    }
