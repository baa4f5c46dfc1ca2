"""Hold a fitted tree against its judge."""

import numpy as np
import pytest

import sparktree
from sparktree.tree.nodes import Cut
from tests.judges.c45 import BruteForceC45
from tests.judges.cart import BruteForceCart
from tests.judges.compare import assert_same_table, assert_same_tree


def judge_of(estimator, frame, params):
    if estimator == "C45Classifier":
        return BruteForceC45(frame, params)
    return BruteForceCart(frame, params, is_regression=estimator == "CARTRegressor")


def fit(estimator, data, params, **more):
    return getattr(sparktree, estimator)(**params | more).fit(data).tree


def describe_rule(tree, rule):
    feature = tree.features[rule.feature]
    if isinstance(rule, Cut):
        return {"feature": feature.name, "threshold": rule.threshold}
    branches = [[feature.levels[code] for code in codes] for codes in rule.branches]
    return {"feature": feature.name, "branches": branches}


def describe(tree):
    """`to_dict()`, and for CART also all that decides where a row with missing values goes."""
    if tree.algorithm == "c45":
        return tree.to_dict()
    records = {}
    for node in reversed(tree.nodes):
        record = records[node.id] = {"rows": node.rows, "weight": node.weight, "answer": node.answer}
        record |= (
            {"counts": node.counts, "raw_counts": node.raw_counts}
            if node.counts
            else {"mean": node.answer[0]}
        )
        if node.split:
            record |= describe_rule(tree, node.split)
            record["surrogates"] = [
                describe_rule(tree, rule) | {"flipped": isinstance(rule, Cut) and rule.flipped}
                for rule in node.surrogates
            ]
            record["agreements"] = [rule.agreement for rule in node.surrogates]
            record["fallback"] = node.fallback if node.fallback >= 0 else None
            record["children"] = [records[child] for child in node.children]
    return records[0]


def assert_same_cp_table(tree, judge):
    """Past the chosen row the stored table may be thinned."""
    found, wanted = tree.cp_table, judge.cp_table
    assert_same_table(found, wanted[(wanted.cp >= judge.cp) | wanted.nsplit.isin(found.nsplit)])
    assert tree.cp == pytest.approx(judge.cp, abs=1e-9)


def assert_agrees(tree, judge, new_rows):
    assert tree.classes == judge.classes
    assert_same_tree(describe(tree), judge.to_dict())
    if tree.classes:
        np.testing.assert_allclose(tree.predict_proba(new_rows), judge.predict_proba(new_rows), atol=1e-9)
        assert list(tree.predict(new_rows)) == judge.predict(new_rows)
    else:
        np.testing.assert_allclose(tree.predict(new_rows), judge.predict(new_rows), rtol=1e-9, atol=1e-9)
    if tree.algorithm == "c45":
        assert tree.n_leaves == len(judge.root.leaves())
        return
    assert tree.importance == pytest.approx(judge.importance, abs=1e-8)
    if judge.cp_table is not None:
        assert_same_cp_table(tree, judge)
