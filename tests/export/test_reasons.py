import operator
import re

import numpy as np
import pandas as pd
import pytest

import sparktree
from tests.export.made_up import churn, learned, weather

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
MAJORITY = "so it goes with the majority, where"
CHURN = [
    ((20, "free", 1), "age <= 30.5; plan = free"),
    ((45.5, None, None), "age > 30.5; age <= 45.5"),
    ((None, "pro", 20), "age is missing, so the surrogate spend > 9.5 decides; plan = pro"),
    ((None, "free", None), "age is missing, so the surrogate plan = free decides; plan = free"),
    (
        (None, "team", None),
        f"age is missing and no surrogate applies, {MAJORITY} age > 30.5; "
        f"age is missing, {MAJORITY} age > 45.5",
    ),
    ((20, "team", 1), "age <= 30.5; plan = team (no training row here had that), so it stops at node 1"),
    ((20, "gold", 1), "age <= 30.5; plan is missing or unseen, so it stops at node 1"),
]
WEATHER = [
    (("sunny", 75), "outlook = sunny; humidity <= 75"),
    (("fog", 75), "outlook = fog (no training row here had that), so it stops at node 0"),
    (
        ("sunny", None),
        "outlook = sunny; humidity is missing, so the answer blends "
        "60% of node 5 (as if humidity > 75), 40% of node 4 (as if humidity <= 75)",
    ),
    (
        ("hail", 80),
        "outlook is missing or unseen, so the answer blends "
        "50% of node 5 (as if outlook = sunny and humidity > 75), "
        "40% of node 1 (as if outlook = overcast), 10% of node 2 (as if outlook = rain)",
    ),
    (
        (None, None),
        "outlook is missing or unseen, so the answer blends 40% of node 1 (as if outlook = overcast), "
        "30% of node 5 (as if outlook = sunny and humidity > 75), "
        "20% of node 4 (as if outlook = sunny and humidity <= 75), ... 1 more",
    ),
]
LEARNED = [
    ((None, 1), "x is missing"),
    ((np.inf, 3), "x is present; z > 2.5"),
    ((1, None), "x is present; z is missing, so it goes with the rows where z <= 2.5"),
]


@pytest.mark.parametrize(("make", "cases"), [(churn, CHURN), (weather, WEATHER), (learned, LEARNED)])
def test_each_row_gets_its_own_reason_whatever_shares_its_batch(make, cases):
    tree = make()
    rows = pd.DataFrame([row for row, _ in cases], columns=[feature.name for feature in tree.features])
    wanted = pd.Series([reason for _, reason in cases])
    assert [tree.reasons(rows[i : i + 1])[i] for i in rows.index] == list(wanted)
    mixed = rows.sample(5000, replace=True, random_state=0)
    reasons = tree.reasons(mixed)
    assert list(reasons) == list(wanted[mixed.index])
    assert reasons.index.equals(mixed.index)
    assert tree.reasons(rows[:0]).empty


def holds(condition, row):
    name, test, value = condition.split(" ")
    return row[name] == value if test == "=" else COMPARISONS[test](row[name], float(value))


@pytest.mark.parametrize("estimator", ["CARTClassifier", "C45Classifier"])
def test_reasons_of_a_fitted_tree_are_true_of_their_rows(estimator):
    rng = np.random.default_rng(1)
    a = rng.normal(size=1500).round(2)
    rows = pd.DataFrame(
        {"a": a, "b": (a + rng.normal(size=1500)).round(1), "c": rng.choice(list("pqrs"), 1500)}
    )
    label = rows["a"] * rows["b"] + (rows["c"] < "r") + rng.normal(size=1500) / 3 > 1
    rows = rows.mask(rng.random(rows.shape) < 0.15)
    tree = getattr(sparktree, estimator)(pruning="none").fit(rows.assign(label=label)).tree
    leaves, reasons = tree.leaves(tree.encode(rows)), tree.reasons(rows)
    assert reasons.str.contains("surrogate b" if tree.algorithm == "cart" else "blends").any()
    for row, reason, at in zip(rows.to_dict("records"), reasons, leaves, strict=True):
        steps = reason.split("; ")
        assert len(steps) == tree.nodes[at].depth + bool(tree.nodes[at].children)
        for step in steps:
            if " is missing" in step:
                assert pd.isna(row[step[0]])
            else:
                assert holds(" ".join(step.split(" ")[:3]), row)
            if surrogate := re.search("the surrogate (.*) decides", step):
                assert holds(surrogate[1], row)
