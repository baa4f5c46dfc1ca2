"""A vector column that is mostly zeros is kept without them, and gives the tree that its slots would."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.ml.linalg import SparseVector, Vectors

from sparktree import DataError
from sparktree.counts.vectors import read_vectors
from sparktree.learn.frames import load_frame
from sparktree.ml.estimators import CARTClassifier
from sparktree.spark.parquet_scan import row_groups
from sparktree.tree.values import SPARSE
from tests.judges.verdict import assert_agrees, fit, judge_of
from tests.learn.ways import CRAMPED, EVERY_WAY, FULL_TREE, assert_identical, assert_same_fit

WIDTH = 24
SETTINGS = {
    "gini": ("CARTClassifier", FULL_TREE | {"maxDepth": 5}),
    "entropy": ("CARTClassifier", FULL_TREE | {"maxDepth": 4, "impurity": "entropy", "weightCol": "w"}),
    "learn": ("CARTClassifier", FULL_TREE | {"maxDepth": 4, "missing": "learn", "minInstancesPerNode": 3}),
    "regression": ("CARTRegressor", FULL_TREE | {"maxDepth": 4, "weightCol": "w"}),
    "c45": ("C45Classifier", {"labelCol": "y"}),
    "weighted c45": ("C45Classifier", {"labelCol": "y", "weightCol": "w", "pruning": "none"}),
}


def made_up(seed, n_rows, is_regression=False, is_weighted=False):
    """Slots with negatives, ties, gaps, no zeros and only zeros, beside two ordinary columns."""
    rng = np.random.default_rng(seed)
    slots = rng.normal(size=(n_rows, WIDTH)).round(1 + seed % 2)
    slots[:, 1::3] = np.abs(slots[:, 1::3])
    slots *= rng.random(slots.shape) < np.r_[0, 0.3, 0.3, 1, [0.015] * (WIDTH - 4)]
    x, word = rng.normal(size=n_rows), rng.choice(["a", "b", "c"], n_rows)
    score = 2 * slots[:, 1:3].sum(axis=1) + 0.3 * slots[:, 3] + 4 * slots[:, 4:].sum(axis=1) + 0.3 * x
    score += (word == "a") / 2 + rng.normal(0, 0.3, n_rows)
    slots[rng.random(n_rows) < 0.05 * (seed % 2), 2] = np.nan
    slots[: seed % 3] = np.nan
    y = score if is_regression else np.digitize(score, [0.4, -0.4, -1.5][: 1 + seed % 3])
    frame = pd.DataFrame({"x": x, "v": list(slots), "word": word, "y": y})
    return frame.assign(w=rng.uniform(0.5, 3, n_rows)) if is_weighted else frame


def spelt_out(frame):
    slots = pd.DataFrame(np.stack(frame.v), columns=[f"v[{i}]" for i in range(WIDTH)])
    return pd.concat([frame[["x"]], slots, frame.drop(columns=["x", "v"])], axis=1)


def test_the_made_up_column_is_kept_sparse():
    for seed in range(6):
        rows, _ = load_frame(made_up(seed, 250), CARTClassifier(labelCol="y").settings())

        assert (rows.block.values.place == SPARSE).sum() == WIDTH


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 6))]
)
@pytest.mark.parametrize(("estimator", "params"), SETTINGS.values(), ids=SETTINGS)
def test_the_tree_is_the_brute_force_tree(estimator, params, seed):
    frame = made_up(seed, 250, estimator == "CARTRegressor", "weightCol" in params)
    judge, both = judge_of(estimator, spelt_out(frame), params), spelt_out(frame).assign(v=frame.v)

    for way in EVERY_WAY:
        tree = fit(estimator, frame, params, **way)

        assert tree.n_leaves > 3
        assert_agrees(tree, judge, both)


@pytest.mark.parametrize("estimator", ["CARTClassifier", "C45Classifier"])
def test_vectors_of_only_zeros_change_nothing(estimator):
    frame = made_up(0, 250).assign(v=[np.zeros(WIDTH)] * 250)
    wanted = fit(estimator, frame.drop(columns="v"), {"labelCol": "y", "pruning": "none"})

    for way in EVERY_WAY:
        assert_same_fit(fit(estimator, frame, {"labelCol": "y", "pruning": "none"}, **way), wanted)


@pytest.mark.parametrize("estimator", ["CARTClassifier", "C45Classifier"])
def test_defaults_give_the_tree_of_the_slots_as_columns_when_memory_is_short(estimator):
    frame = made_up(1, 4000)
    wanted = fit(estimator, spelt_out(frame), {"labelCol": "y"})

    for way in ({}, {"maxMemoryInMB": 1}, CRAMPED):
        tree = fit(estimator, frame, {"labelCol": "y"}, **way)

        assert list(tree.importance.values()) == pytest.approx(list(wanted.importance.values()))
        np.testing.assert_allclose(tree.predict_proba(frame), wanted.predict_proba(spelt_out(frame)))


@pytest.mark.parametrize(
    ("way", "is_saved"),
    [
        ({}, False),
        ({}, True),
        ({"maxLocalRows": 150, "stagingDir": "cache"}, False),
        ({"maxLocalRows": 150}, True),
    ],
    ids=["held", "held from Parquet", "counted", "counted from Parquet"],
)
@pytest.mark.parametrize("n_full", [3, 100], ids=["mostly zeros", "mostly not"])
def test_spark_gives_the_same_tree_when_partitions_differ_in_density(spark, tmp_path, way, is_saved, n_full):
    frame = made_up(2, 300)
    frame["v"] = [v + 1 if i >= len(frame) - n_full else v for i, v in enumerate(frame.v)]

    def vector(v):
        if np.isnan(v).all():
            return None
        return Vectors.dense(v) if v[1] else SparseVector(WIDTH, np.flatnonzero(v), v[v != 0])

    rows = [(float(x), vector(v), str(word), int(y)) for x, v, word, y in frame.itertuples(index=False)]
    parts = spark.sparkContext.parallelize([rows[:-3], rows[-3:]], 2).flatMap(iter)
    table, params = spark.createDataFrame(parts, list(frame)), {"labelCol": "y", "maxDepth": 3}
    if is_saved:
        table.write.parquet(str(tmp_path / "rows"))
        table = spark.read.parquet(str(tmp_path / "rows"))
        assert len(row_groups(table, table.columns)) == 2

    tree = fit("CARTClassifier", table, params, **way)

    assert tree.n_leaves > 1
    assert_identical(tree, fit("CARTClassifier", frame, params))


@pytest.mark.parametrize(
    ("size", "indices", "complaint"),
    [(4, [0, 1], "size 4 where 3"), (3, [1, 1], "rise"), (3, [1, 3], "rise")],
)
def test_a_malformed_sparse_vector_is_refused(size, indices, complaint):
    array = pa.array([{"type": 0, "size": size, "indices": indices, "values": [1.0, 2.0]}])

    with pytest.raises(DataError, match=f"'v'.*{complaint}"):
        read_vectors(array, range(3), "v")
