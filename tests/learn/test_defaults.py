"""With no parameter but the label, CART gives a right-sized tree and says what looks wrong."""

import numpy as np
import pandas as pd
import pytest

from sparktree import C45Classifier, CARTClassifier, CARTRegressor
from tests.learn.ways import COUNTED, IN_MEMORY


def two_groups(size, bad_in_first, bad_in_second):
    labels = [["bad"] * bad + ["good"] * (size - bad) for bad in (bad_in_first, bad_in_second)]
    return pd.DataFrame({"group": np.repeat(["a", "b"], size), "y": labels[0] + labels[1]})


def noisy_rule(n_rows=2000, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal(n_rows)
    return pd.DataFrame({"income": x, "y": np.where(x + rng.standard_normal(n_rows) > 0, "yes", "no")})


def notes_of(frame, estimator=CARTClassifier, **params):
    return " ".join(estimator(labelCol="y", **params).fit(frame).tree.summary.notes)


@pytest.mark.parametrize("way", [IN_MEMORY, COUNTED])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("size", "low", "high"), [(1000, 10, 200), (5000, 50, 250)])
def test_two_low_risks_are_told_apart(size, low, high, seed, way):
    tree = CARTClassifier(labelCol="y", seed=seed, **way).fit(two_groups(size, low, high)).tree

    assert tree.n_leaves == 2
    risks = tree.predict_proba(pd.DataFrame({"group": ["a", "b"]}))[:, 0]
    assert risks == pytest.approx([low / size, high / size])


def test_pruning_by_error_drops_a_split_that_changes_no_prediction():
    assert CARTClassifier(labelCol="y", pruning="error").fit(two_groups(1000, 10, 200)).tree.n_leaves == 1


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("features", ["continuous", "five levels"])
@pytest.mark.parametrize("n_rows", [2000, pytest.param(20_000, marks=pytest.mark.slow)])
def test_random_labels_give_at_most_three_leaves(n_rows, features, seed):
    rng = np.random.default_rng(seed)
    x = rng.random((n_rows, 3)) if features == "continuous" else rng.choice(list("abcde"), (n_rows, 3))
    frame = pd.DataFrame(x, columns=["p", "q", "r"]).assign(y=rng.integers(0, 2, n_rows))

    assert CARTClassifier(labelCol="y").fit(frame).tree.n_leaves <= 3
    assert CARTRegressor(labelCol="y").fit(frame).tree.n_leaves <= 3


def test_a_step_function_in_noise_gets_about_its_own_steps():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((3000, 3)), columns=["x", "p", "q"])

    tree = CARTRegressor(labelCol="y").fit(frame.assign(y=frame.x // 0.2 + rng.normal(0, 0.5, 3000))).tree

    assert 5 <= tree.n_leaves <= 7 and tree.importance["x"] > 0.95


@pytest.mark.parametrize("weight", [1 / 2000, 1000])
def test_the_scale_of_the_weights_does_not_change_the_size_of_the_tree(weight):
    frame = noisy_rule().assign(fold=np.arange(2000) % 5)
    estimator = CARTClassifier(labelCol="y", foldCol="fold", weightCol="w")

    scaled, plain = (estimator.fit(frame.assign(w=w)).tree for w in (weight, 1))

    assert scaled.n_leaves == plain.n_leaves > 2


def test_the_seed_deals_other_folds():
    tables = [CARTClassifier(labelCol="y", seed=seed).fit(noisy_rule()).tree.cp_table for seed in (0, 1)]

    assert tables[0].rel_error[1] == tables[1].rel_error[1]
    assert tables[0].xerror[1] != tables[1].xerror[1]


def test_validation_leaves_out_a_noisy_column_of_many_levels_and_says_so():
    frame = noisy_rule(4000)
    tags = np.random.default_rng(1).integers(0, 800, len(frame)).astype(str)

    tree = CARTClassifier(labelCol="y").fit(frame.assign(tag=tags)).tree

    assert tree.importance["tag"] == 0 and tree.n_leaves >= 4
    assert any("'tag'" in note for note in tree.summary.notes)


def test_validation_keeps_a_column_of_many_levels_that_carries_the_signal():
    rng = np.random.default_rng(0)
    shops = rng.integers(0, 100, 4000)
    frame = pd.DataFrame({"x": rng.random(4000), "shop": shops.astype(str)})
    frame["y"] = rng.random(4000) < np.where(shops % 2, 0.8, 0.2)

    assert CARTClassifier(labelCol="y").fit(frame).tree.importance["shop"] > 0.9


@pytest.mark.parametrize("estimator", [CARTClassifier, C45Classifier])
def test_a_plain_table_gets_no_note(estimator):
    assert notes_of(noisy_rule(), estimator) == ""


@pytest.mark.parametrize("estimator", [CARTClassifier, C45Classifier])
@pytest.mark.parametrize(
    "ids", [np.arange(2000) + 1, [f"u{i}" for i in range(2000)]], ids=["numbers", "text"]
)
def test_a_column_like_a_row_id_is_named(ids, estimator):
    notes = notes_of(noisy_rule().assign(customer=ids), estimator)

    assert "'customer'" in notes and "'income'" not in notes


@pytest.mark.parametrize("estimator", [CARTClassifier, C45Classifier])
def test_a_column_that_gives_the_label_away_is_named(estimator):
    frame = noisy_rule()

    notes = notes_of(frame.assign(refund=np.where(frame.y == "yes", 9.5, 0)), estimator)

    assert "'refund'" in notes and "'income'" not in notes


def test_a_date_column_is_named_unless_later_rows_validate():
    frame = noisy_rule().assign(
        opened=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(2000) // 20, "D")
    )

    assert "'opened'" in notes_of(frame) and "validationIndicatorCol" in notes_of(frame)
    assert "'opened'" not in notes_of(frame.assign(later=frame.index > 1500), validationIndicatorCol="later")


@pytest.mark.parametrize(
    ("estimator", "frame", "params", "remedy"),
    [
        (CARTClassifier, noisy_rule().assign(y="no"), {}, "label"),
        (CARTClassifier, noisy_rule(15), {}, "minInstancesPerSplit"),
        (CARTClassifier, noisy_rule(100), {"minInstancesPerNode": 60}, "minInstancesPerNode"),
        (CARTClassifier, noisy_rule(), {"maxDepth": 0}, "maxDepth"),
        (CARTClassifier, noisy_rule(), {"maxLeaves": 1}, "maxLeaves"),
        (CARTClassifier, noisy_rule(), {"cp": 0.9}, "cp"),
        (CARTClassifier, noisy_rule().assign(y=noisy_rule(seed=1).y), {}, "cp"),
        (CARTClassifier, two_groups(1000, 10, 200), {"cp": 0.01, "pruning": "error"}, "pruning"),
        (C45Classifier, two_groups(1000, 10, 200), {}, "classWeight"),
        (C45Classifier, noisy_rule(100), {"minInstancesPerNode": 60}, "minInstancesPerNode"),
    ],
)
def test_a_tree_of_one_leaf_says_what_to_change(estimator, frame, params, remedy):
    tree = estimator(labelCol="y", **params).fit(frame).tree

    assert tree.n_leaves == 1
    assert remedy in " ".join(tree.summary.notes)
