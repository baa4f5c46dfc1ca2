"""The figures that explain a split are those of brute force."""

from math import log2

import numpy as np
import pandas as pd
import pytest

import sparktree
from sparktree import C45Classifier, CARTClassifier, SparktreeError, entropy, explain, gini, information_gain
from sparktree.counts.impurity import weighted_impurity
from tests.judges.cart_splits import node_impurity, scored_candidates
from tests.judges.compare import assert_same_table
from tests.judges.random_cases import c45_case, cart_case, random_table
from tests.judges.verdict import describe_rule
from tests.learn.ways import COUNTED, FULL_TREE, IN_MEMORY, to_spark, workload


def test_the_textbook_figures():
    assert entropy((2, 3)) == pytest.approx(0.971, abs=5e-4)
    assert gini((2, 3)) == pytest.approx(0.48)
    assert entropy((7, 7)) == 1
    assert entropy((4, 4, 4), base=3) == pytest.approx(1)
    assert entropy((5, 0)) == gini((5, 0)) == 0
    assert 0.8 - weighted_impurity((3, 7), (0.1, 0.7)) == pytest.approx(0.28)
    assert information_gain((7, 7), [(5, 0), (2, 7)]) == pytest.approx(0.509, abs=5e-4)
    assert information_gain((7, 7), [(5, 0), (2, 7)], impurity=gini) == pytest.approx(5 / 18)


def bits(counts):
    return -sum(n / sum(counts) * log2(n / sum(counts)) for n in counts if n)


def mixture(counts):
    return 1 - sum((n / sum(counts)) ** 2 for n in counts)


def every_threshold(frame, classes):
    """CART's candidates on complete numeric columns, each with its class counts and figures."""
    records = []
    for name in frame.columns.drop("y"):
        values = np.unique(frame[name])
        for threshold in (values[:-1] + values[1:]) / 2:
            is_low = frame[name] <= threshold
            sides = [tuple((frame.y[side] == k).sum() for k in classes) for side in (is_low, ~is_low)]
            record = {"feature": name, "threshold": threshold, "left": sides[0], "right": sides[1]}
            for title, gain, measure in [
                ("entropy", "information_gain", bits),
                ("gini", "gini_gain", mixture),
            ]:
                before = measure(np.add(*sides))
                after = sum(sum(side) * measure(side) for side in sides) / len(frame)
                record |= {f"{title}_before": before, f"{title}_after": after, gain: before - after}
            records.append(record | {"gain_ratio": record["information_gain"] / bits(list(map(sum, sides)))})
    return pd.DataFrame(records)


def assert_same_candidates(found, wanted):
    found, wanted = (
        table.sort_values(["feature", "threshold"], ignore_index=True) for table in (found, wanted)
    )
    counted = ["feature", "left", "right"]
    assert found[counted].to_dict("list") == wanted[counted].to_dict("list")
    assert_same_table(found, wanted.drop(columns=counted))


def small_table(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.integers(0, 6, (40, 2)), columns=["p", "q"])
    return frame.assign(twin=frame.p, y=(frame.p + rng.integers(0, 3, 40)) // 3)


@pytest.mark.parametrize("way", [IN_MEMORY, COUNTED])
@pytest.mark.parametrize(("impurity", "gain"), [("gini", "gini_gain"), ("entropy", "information_gain")])
@pytest.mark.parametrize("seed", range(2))
def test_a_small_table_lists_every_threshold_and_marks_the_winner_and_its_ties(seed, impurity, gain, way):
    frame = small_table(seed)
    wanted = every_threshold(frame, [0, 1, 2])

    found = explain(frame, CARTClassifier(**FULL_TREE, impurity=impurity, **way))

    assert_same_candidates(found, wanted)
    best = wanted[wanted[gain] > wanted[gain].max() - 1e-12]
    marked = found[found.chosen != ""].sort_values("chosen", ascending=False, kind="stable")
    assert list(marked.chosen) == ["winner"] + ["tie"] * (len(best) - 1) and len(best) > 1
    assert (
        marked[["feature", "threshold"]].to_numpy().tolist()
        == best[["feature", "threshold"]].to_numpy().tolist()
    )


def test_any_node_of_a_model_is_explained_from_the_rows_that_reach_it():
    frame = small_table(0)
    model = CARTClassifier(**FULL_TREE).fit(frame)
    split = model.tree.nodes[0].split
    is_low = frame.iloc[:, split.feature] <= split.threshold

    for node, rows in [(1, frame[is_low]), (2, frame[~is_low])]:
        assert_same_candidates(explain(frame, model, node=node), every_threshold(rows, [0, 1, 2]))
    with pytest.raises(SparktreeError, match="999"):
        explain(frame, model, node=999)


@pytest.mark.parametrize("way", [IN_MEMORY, COUNTED])
def test_a_large_table_lists_the_best_few_of_each_feature(way):
    frame = workload("dense", 700)[["x2", "x3", "y"]].astype(float)
    ranked = every_threshold(frame, [0, 1]).sort_values("gini_gain", ascending=False, kind="stable")
    estimator = CARTClassifier(**FULL_TREE, **way)

    assert_same_candidates(explain(frame, estimator, top=3), ranked.groupby("feature").head(3))
    assert len(explain(frame, estimator)) < 50


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("make_case", [c45_case, lambda seed: cart_case(seed, "costs")], ids=["c45", "cart"])
def test_the_winner_at_a_node_is_the_models_split(make_case, seed):
    case = make_case(seed)
    model = getattr(sparktree, case.estimator)(**case.params | {"pruning": "none"}).fit(case.frame)

    for node in [node for node in model.tree.nodes if node.split][:4]:
        [winner] = explain(case.frame, model, node=node.id).query("chosen == 'winner'").itertuples()

        split = describe_rule(model.tree, node.split)
        assert winner.feature == split["feature"]
        assert "branches" in split or winner.threshold == split["threshold"]


def test_a_multiway_split_shows_every_branch():
    frame = pd.DataFrame({"sky": list("ssssscccc" + "rrrrr"), "y": list("nnnyyyyyy" + "yyynn")})

    [row] = explain(frame, C45Classifier(labelCol="y")).itertuples()

    assert list(row.counts) == [(0, 4), (2, 3), (3, 2)]
    assert (row.information_gain, row.gain_ratio) == pytest.approx((0.2467, 0.1564), abs=1e-4)


def test_spark_explains_as_pandas_does(spark):
    frame = random_table(np.random.default_rng(2), 60, n_classes=2, gaps=True)
    estimator = C45Classifier(labelCol="y", maxLocalRows=0)

    pd.testing.assert_frame_equal(explain(to_spark(spark, frame, 3), estimator), explain(frame, estimator))


def judged_splits(tree, judge):
    pairs = [(tree.nodes[0], judge.root)]
    for ours, theirs in pairs:
        pairs += zip((tree.nodes[child] for child in ours.children), theirs.children, strict=True)
    return [(ours, theirs) for ours, theirs in pairs if ours.split]


def summary_of(problem, rows):
    if problem.classes:
        return problem.class_weights[rows].sum(axis=0)
    return [problem.w[rows].sum(), problem.answer(rows)[0] if len(rows) else 0]


@pytest.mark.parametrize("way", [IN_MEMORY, COUNTED])
@pytest.mark.parametrize("seed", range(6))
def test_details_hold_each_splits_histogram_and_runners_up(seed, way):
    case = cart_case(seed, "surrogates")
    tree, judge = case.fit(describeSplits=True, **way), case.judge()
    problem = judge.problem

    assert tree.details.keys() == {node.id for node in tree.nodes if node.split}
    for node, judged in judged_splits(tree, judge):
        detail, rows = tree.details[node.id], judged.rows
        values = problem.x[rows, node.split.feature]
        if detail.codes:
            bins = [
                values == code if code >= 0 else (values >= 0) & ~np.isin(values, detail.codes)
                for code in detail.codes
            ]
        else:
            places = np.where(np.isnan(values), -1, np.searchsorted(detail.edges[1:-1], values))
            bins = [places == place for place in range(len(detail.bins))]
        wanted = [summary_of(problem, rows[chosen]) for chosen in [*bins, np.isnan(values)]]
        np.testing.assert_allclose([*detail.bins, detail.missing], wanted, atol=1e-9)

        scale, best = node_impurity(problem, judge.root.rows), {}
        for feature in set(range(len(problem.columns))) - {node.split.feature}:
            scored = [
                (round(gain / scale, 11), rule) for gain, rule in scored_candidates(problem, rows, feature)
            ]
            best[feature] = max(scored, key=lambda pair: pair[0], default=(0, None))
        gains = sorted((gain for gain, _ in best.values() if gain > 0), reverse=True)
        assert [rival.gain for rival in detail.rivals][:3] == pytest.approx(gains[:3], abs=1e-10)
        for rival in detail.rivals:
            assert describe_rule(tree, rival.split) == judge.describe(best[rival.split.feature][1])
