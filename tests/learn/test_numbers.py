"""Hard numbers, deep trees and many classes."""

import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from sparktree import CARTClassifier, CARTRegressionModel, CARTRegressor, Tree
from tests.judges.random_cases import EXTREMES, Case
from tests.judges.verdict import fit
from tests.learn.ways import COUNTED, EVERY_WAY, FULL_TREE, IN_MEMORY, workload

HARD_VALUES = {
    "extreme": sorted(set(EXTREMES)),
    "tiny": [5e-324 * k for k in range(-3, 4)],
    "adjacent": [1 + np.spacing(1.0) * k for k in range(6)],
    "adjacent float32": [np.float32(0.1) + np.spacing(np.float32(0.1)) * k for k in range(6)],
    "large whole": [2**53 - k for k in range(6, -1, -1)],
}


def splits_of(tree):
    return [node.split for node in tree.nodes]


@pytest.mark.parametrize("way", [IN_MEMORY, COUNTED])
@pytest.mark.parametrize("values", HARD_VALUES.values(), ids=HARD_VALUES)
def test_every_two_neighbouring_values_can_be_parted(values, way):
    for low, high in pairwise(values):
        frame = pd.DataFrame({"x": np.repeat(values, 10)}).assign(y=lambda rows, high=high: rows.x >= high)
        for estimator, params in [("CARTClassifier", FULL_TREE), ("C45Classifier", {"labelCol": "y"})]:
            tree = fit(estimator, frame, params, **way)

            assert float(low) <= tree.to_dict()["threshold"] < float(high)
            assert tree.n_leaves == 2 and list(tree.predict(frame)) == list(frame.y)


def test_minus_zero_is_zero():
    frame = pd.DataFrame({"x": [-0.0, 0.0] * 10, "y": ["a", "b"] * 10})

    assert fit("CARTClassifier", frame, FULL_TREE).n_leaves == 1


@pytest.mark.parametrize("way", [IN_MEMORY, COUNTED, {"maxLocalRows": 200}])
@pytest.mark.parametrize(
    ("scale", "shift"), [(1, 2.0**40), (1e-12, 0), (-1e12, 0), (1e-100, 0), (1e100, 0), (3, -1e9)]
)
def test_shifting_or_scaling_a_target_keeps_the_splits(scale, shift, way):
    frame = workload("regression", 800)[["x0", "x1", "x2", "x3", "y"]]
    frame["y"] = np.round(frame.y * 64) / 64  # so that the shift rounds nothing away
    params = {"labelCol": "y", "cp": 0.001}

    moved = fit("CARTRegressor", frame.assign(y=frame.y * scale + shift), params, **way)

    assert splits_of(moved) == splits_of(fit("CARTRegressor", frame, params))


@pytest.mark.parametrize("way", EVERY_WAY)
def test_small_differences_beside_a_huge_one_are_still_split(way):
    rng = np.random.default_rng(0)
    x = rng.random(120)
    frame = pd.DataFrame({"x": x, "z": rng.random(120), "y": 1e9 * (x > 0.5) + rng.integers(0, 9, 120)})
    case = Case("CARTRegressor", frame, FULL_TREE | {"minInstancesPerNode": 4})

    assert splits_of(case.fit(**way)) == splits_of(case.fit(frame.assign(y=frame.y - 0.999999e9 * (x > 0.5))))


def test_c45_does_not_depend_on_the_scale_of_a_feature():
    frame = workload("dense", 1000)[["x0", "x1", "x2", "x3", "y"]].astype(float)
    tiny = (frame * 2.0**-60).assign(y=frame.y)

    trees = [fit("C45Classifier", rows, {"labelCol": "y"}) for rows in (frame, tiny)]

    assert trees[0].n_leaves > 5
    assert [node.counts for node in trees[0].nodes] == [node.counts for node in trees[1].nodes]


@pytest.mark.parametrize("n_low", [128, 256, 384, 512, 640])
def test_the_best_cut_is_found_where_it_lies_between_two_chunks_of_rounded_sums(n_low):
    for seed in range(10):
        rng, x = np.random.default_rng(seed), np.arange(800.0)
        frame = pd.DataFrame({"x": x, "y": 9 * (x >= n_low) + rng.random(800)})

        tree = CARTRegressor(**FULL_TREE, maxDepth=1).fit(frame).tree

        assert tree.nodes[0].split.threshold == n_low - 0.5


def test_a_tree_over_1000_levels_deep_fits_prints_saves_and_scores(tmp_path):
    frame = pd.DataFrame({"x": np.arange(1100.0), "y": np.arange(1100.0) % 2})

    model = CARTRegressor(**FULL_TREE, maxDepth=None).fit(frame)
    model.save(str(tmp_path / "model"))

    assert model.tree.depth == 1099
    assert "x" in str(model.tree)
    assert list(CARTRegressionModel.load(str(tmp_path / "model")).transform(frame).prediction) == list(
        frame.y
    )
    for copy in (Tree.from_json(model.tree.to_json()), pickle.loads(pickle.dumps(model.tree))):
        assert list(copy.predict(frame)) == list(frame.y)


@pytest.mark.slow
def test_spark_fits_and_scores_a_tree_over_1000_levels_deep(spark):
    table = spark.range(1100).selectExpr("double(id) AS x", "id % 2 AS y")

    model = CARTClassifier(**FULL_TREE, maxDepth=None, maxLocalRows=1095).fit(table)

    assert model.tree.depth == 1099
    assert model.transform(table).where("prediction = y").count() == 1100


@pytest.mark.parametrize(
    ("estimator", "params"),
    [
        ("CARTClassifier", {"cp": 0.003, "maxDepth": 4}),
        ("CARTClassifier", {"cp": 0.003, "maxDepth": 4, "impurity": "entropy"}),
        ("C45Classifier", {"maxDepth": 3}),
    ],
)
def test_100_classes_give_the_brute_force_tree(estimator, params):
    rng = np.random.default_rng(0)
    y = np.arange(600) % 100
    frame = pd.DataFrame({"x": y + rng.normal(0, 5, 600), "group": (y % 14).astype(str), "y": y})

    Case(estimator, frame, {"labelCol": "y"} | params).check(IN_MEMORY, COUNTED)


def test_whole_weights_act_as_copies_when_no_size_limit_binds():
    frame = workload("mixed", 400)[["x0", "x4", "c2", "y"]].dropna()
    copies = np.random.default_rng(0).integers(1, 4, len(frame))
    params = FULL_TREE | {"maxSurrogates": 0}

    weighted = fit("CARTClassifier", frame.assign(w=copies), params, weightCol="w")
    repeated = fit("CARTClassifier", frame.loc[frame.index.repeat(copies)], params)

    assert splits_of(weighted) == splits_of(repeated)


def gini_after(y, goes_first):
    return sum(2 * side.sum() * y[side].mean() * (1 - y[side].mean()) for side in (goes_first, ~goes_first))


@pytest.mark.parametrize("n_rows", [4000, pytest.param(200_000, marks=pytest.mark.slow)])
def test_the_tree_is_scikit_learns_apart_from_its_ties_and_its_float_tolerance(n_rows):
    frame = workload("dense", n_rows)
    x, y = frame.drop(columns="y").to_numpy(float), frame.y.to_numpy()
    tree = fit("CARTClassifier", frame, FULL_TREE, maxDepth=10, maxSurrogates=0, maxLocalRows=n_rows // 10)

    def start(node, rows):
        peer = DecisionTreeClassifier(max_depth=max(10 - node.depth, 1), random_state=0)
        return node, rows, peer.fit(x[rows], y[rows]).tree_, 0

    queue, n_ties = [start(tree.nodes[0], np.arange(n_rows))], 0
    for ours, rows, peer, at in queue:
        is_their_leaf = ours.depth == 10 or peer.children_left[at] < 0
        assert (ours.split is None) == is_their_leaf, f"node {ours.id}"
        if is_their_leaf:
            continue
        values = x[rows, ours.split.feature]
        our_side, their_side = values <= ours.split.threshold, x[rows, peer.feature[at]] <= peer.threshold[at]
        left, right = (tree.nodes[child] for child in ours.children)
        if (our_side == their_side).all():
            queue.append((left, rows[our_side], peer, peer.children_left[at]))
            queue.append((right, rows[~our_side], peer, peer.children_right[at]))
            continue
        advantage = gini_after(y[rows], their_side) - gini_after(y[rows], our_side)
        is_unseen_gap = values[~our_side].min() - values[our_side].max() < 2e-7
        assert abs(advantage) < 1e-8 or (advantage > 0 and is_unseen_gap), f"node {ours.id}"
        queue += [
            start(left, rows[our_side]),
            start(right, rows[~our_side]),
        ]  # the peer goes on from our split
        n_ties += 1
    assert n_ties < tree.n_leaves / 2
