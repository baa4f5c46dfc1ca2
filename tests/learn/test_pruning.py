"""Pruned trees are nested and optimal, and limits on size and order hold."""

from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest

import sparktree
from sparktree import CARTClassifier, ParameterError
from tests.judges.random_cases import cart_case
from tests.judges.verdict import fit
from tests.learn.ways import COUNTED, IN_MEMORY, assert_same_fit, workload


def every_subtree(node):
    """(risk, splits) of each way to prune below a judge's node."""
    yield node.risk, 0
    if node.rules:
        for (left, m), (right, n) in product(*(list(every_subtree(child)) for child in node.children)):
            yield node.stopped_risk + left + right, m + n + 1


def splits_by_path(node, path=()):
    splits = (
        {path: (node["feature"], node.get("threshold"), str(node.get("branches")))}
        if "feature" in node
        else {}
    )
    for i, child in enumerate(node.get("children", [])):
        splits |= splits_by_path(child, (*path, i))
    return splits


def deep_case(seed):
    case = cart_case(seed, "surrogates", n_rows=150)
    case.params.update(maxDepth=4, minInstancesPerSplit=2, cp=0.0, pruning=("error", "impurity")[seed % 2])
    return case


@pytest.mark.parametrize("seed", range(8))
def test_the_pruned_tree_is_the_smallest_of_the_cheapest_among_all_subtrees(seed):
    case = deep_case(seed)
    grown = case.judge().grown
    subtrees = [(risk / grown.risk, splits) for risk, splits in every_subtree(grown)]

    for cp in (0.0, 0.004, 0.015, 0.05, 0.3):
        tree = case.fit(cp=cp)

        lowest = min(risk + cp * splits for risk, splits in subtrees)
        fewest = min(splits for risk, splits in subtrees if risk + cp * splits < lowest + 1e-9)
        assert tree.n_leaves - 1 == fewest
        assert tree.cp_table.rel_error.iloc[-1] + cp * fewest == pytest.approx(lowest)


@pytest.mark.parametrize("seed", range(6))
def test_prune_gives_the_nested_trees_that_a_refit_would(seed):
    case = deep_case(seed)
    model = getattr(sparktree, case.estimator)(**case.params).fit(case.frame)
    before, table = model.tree.to_json(), model.tree.cp_table

    trees = [model.prune(cp).tree for cp in table.cp]

    assert [tree.n_leaves - 1 for tree in trees] == list(table.nsplit)
    for tree, cp in zip(trees, table.cp, strict=True):
        assert_same_fit(tree, case.fit(cp=cp))
    for smaller, larger in pairwise(splits_by_path(tree.to_dict()) for tree in trees):
        assert smaller.items() < larger.items()
    assert model.tree.to_json() == before


def test_prune_cannot_grow_a_tree_back():
    model = CARTClassifier(labelCol="y", cp=0.01).fit(workload("dense", 300))

    with pytest.raises(ParameterError, match="Refit"):
        model.prune(0.001)


def test_the_default_tree_is_the_tree_of_the_cp_that_it_chose():
    frame = workload("regression", 1500)[["x0", "x1", "x2", "x3", "y"]]

    tree = fit("CARTRegressor", frame, {"labelCol": "y"})

    assert tree.n_leaves > 10
    assert_same_fit(tree, fit("CARTRegressor", frame, {"labelCol": "y"}, cp=tree.cp))


@pytest.mark.parametrize("params", [{}, {"cp": 0.0}, {"pruning": "none"}])
def test_max_leaves_holds_under_any_pruning(params):
    frame = workload("regression", 600)[["x0", "x1", "x3", "y"]]

    assert 4 <= fit("CARTRegressor", frame, {"labelCol": "y", "maxLeaves": 6} | params).n_leaves <= 6


@pytest.mark.parametrize("estimator", ["CARTClassifier", "CARTRegressor"])
def test_a_leaf_size_below_one_is_a_share_of_the_rows(estimator):
    frame, params = workload("dense", 1000), {"labelCol": "y", "pruning": "none"}

    tree = fit(estimator, frame, params, minInstancesPerNode=0.07)

    assert tree.n_leaves > 2
    assert_same_fit(tree, fit(estimator, frame, params, minInstancesPerNode=70))


@pytest.mark.parametrize("way", [IN_MEMORY, COUNTED])
@pytest.mark.parametrize("seed", range(12))
def test_monotone_constraints_hold_on_random_inputs(seed, way):
    rng = np.random.default_rng(seed)

    def random_rows(n):
        x = pd.DataFrame(
            rng.standard_normal((n, 1)) + rng.standard_normal((n, 3)), columns=["up", "down", "free"]
        )
        return x.assign(kind=rng.choice(list("abcd"), n)).mask(rng.random((n, 4)) < 0.15 * (seed % 3))

    frame, probes = random_rows(300), random_rows(40)
    score = (np.sin(2 * frame.up) + frame.up - frame.down * frame.free).fillna(0) + rng.standard_normal(300)
    estimator, y = ("CARTClassifier", score > 0) if seed % 2 else ("CARTRegressor", score)
    params = {"labelCol": "y", "pruning": "none", "minInstancesPerNode": 3, "minInstancesPerSplit": 6}
    params |= [{}, {"missing": "learn"}, {"maxSurrogates": 0}][seed // 4]
    tree = fit(estimator, frame.assign(y=y), params, monotoneConstraints={"up": 1, "down": -1}, **way)

    grid, moves = np.linspace(-5, 5, 200), 0
    for name, direction in [("up", 1), ("down", -1)]:
        swept = probes.loc[probes.index.repeat(len(grid))].assign(**{name: np.tile(grid, len(probes))})
        values = tree.predict_proba(swept)[:, 1] if tree.classes else tree.predict(swept)
        steps = direction * np.diff(values.reshape(len(probes), -1))
        assert steps.min() >= 0, f"the prediction moves the wrong way along {name}"
        moves += (steps > 0).sum()
    assert moves > 0
