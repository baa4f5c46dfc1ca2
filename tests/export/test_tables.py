import numpy as np
import pandas as pd
import pytest

from tests.export.made_up import build, category, churn, cut, group, leaf, learned, number, split, weather


def test_rules_merge_conditions_and_give_rates_share_and_lift():
    rules = churn().rules()
    assert rules[["leaf", "conditions", "prediction", "rows"]].to_numpy().tolist() == [
        [3, "age <= 30.5 and plan in {basic, free}", "yes", 30],
        [4, "age <= 30.5 and plan = pro", "no", 10],
        [5, "30.5 < age <= 45.5", "no", 20],
        [6, "age > 45.5", "no", 40],
    ]
    assert list(rules["share"]) == [0.3, 0.1, 0.2, 0.4]
    assert list(rules["rate_yes"]) == pytest.approx([25 / 30, 0.1, 0.25, 0])
    assert list(rules["lift"]) == pytest.approx([25 / 30 / 0.31, 0.9 / 0.69, 0.75 / 0.69, 1 / 0.69])
    assert rules["lift_yes"][2] == pytest.approx(0.25 / 0.31)


def test_rates_are_of_rows_and_probability_is_weighted():
    root = split(cut(0, 1), leaf(9, 11, raw=(9, 1)), leaf(1, 33, raw=(1, 3)))
    first = build([number("x")], root).rules().iloc[0]
    assert (first["prediction"], first["probability"], first["rate_yes"]) == ("yes", 0.55, 0.1)


def test_c45_has_a_rule_for_each_empty_branch():
    rules = weather().rules()
    assert len(rules) == weather().n_leaves
    empty = rules[rules["rows"] == 0]
    assert empty[["leaf", "conditions", "prediction"]].to_numpy().tolist() == [
        [0, "outlook = fog", "yes"],
        [0, "outlook = snow", "yes"],
    ]
    assert empty["rate_yes"].isna().all()


def test_very_many_empty_branches_share_one_rule():
    root = split(group(0, [0], [1]), leaf(1, 0), leaf(0, 1), fallback="blend")
    tree = build([category("zip", [f"z{i:05}" for i in range(50_000)])], root, algorithm="c45")
    assert tree.rules()["conditions"][2] == "zip is one of 49,998 other values"


def test_rules_say_where_learned_missing_values_go():
    assert list(learned().rules()["conditions"]) == [
        "x is present and (z <= 2.5 or missing)",
        "x is present and z > 2.5",
        "x is missing",
    ]


def test_a_single_leaf_has_one_rule_and_one_reason():
    tree = build([number("x")], leaf(3, 1))
    assert tree.rules()[["conditions", "share", "lift"]].to_numpy().tolist() == [["all rows", 1, 1]]
    assert list(tree.reasons(pd.DataFrame({"x": [1]}))) == ["the tree has no split"]


def test_rules_select_the_rows_that_reach_their_leaf_also_next_to_a_cut():
    cuts = [(0.1 + 0.2) / 2, (15.6 + 15.7) / 2, 1 / 3]
    low = split(cut(0, cuts[0]), leaf(1, 0), leaf(0, 1))
    tree = build([number("x")], split(cut(0, cuts[2]), low, split(cut(0, cuts[1]), leaf(1, 0), leaf(0, 1))))
    rows = pd.DataFrame({"x": [*cuts, *np.nextafter(cuts, 99), *np.nextafter(cuts, -99)]})
    leaves = tree.leaves(tree.encode(rows))
    for rule in tree.rules().itertuples():
        assert list(rows.eval(rule.conditions)) == list(leaves == rule.leaf)


def test_the_node_table_has_every_node_and_the_way_of_missing_values():
    nodes = churn().node_table()
    assert list(nodes["parent"].fillna(-1)) == [-1, 0, 0, 1, 1, 2, 2]
    assert list(nodes["count_yes"]) == [31, 26, 5, 25, 1, 5, 0]
    assert list(nodes.loc[2, ["condition", "feature", "threshold"]]) == ["age > 30.5", "age", 45.5]
    assert list(nodes["if_missing"].dropna()) == [
        "goes by spend (> 9.5 to node 1; <= 9.5 to node 2), "
        "else goes by plan (= free to node 1; = pro to node 2), else goes to node 2",
        "stops here",
        "goes to node 6",
    ]
