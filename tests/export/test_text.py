from datetime import UTC, date, datetime
from math import nextafter

import numpy as np
import pandas as pd
import pytest
from wcwidth import wcswidth

from sparktree.errors import LimitError
from sparktree.export import nested
from sparktree.export.text import format_table
from sparktree.export.wording import percent
from tests.export.made_up import (
    build,
    category,
    chain,
    churn,
    cut,
    group,
    leaf,
    learned,
    number,
    split,
    stump,
    weather,
)


def test_a_tree_prints_with_names_categories_and_counts():
    assert str(churn()).splitlines() == [
        "CART classification tree for churned: 4 leaves, depth 2, 100 rows",
        "",
        "node  condition                      rows  prediction  probability  no  yes",
        "   0  all rows                        100  no                69.0%  69   31",
        "   1  ├─ age <= 30.5                   40  yes               65.0%  14   26",
        "   3  │  ├─ plan in {basic, free} *    30  yes               83.3%   5   25",
        "   4  │  └─ plan = pro *               10  no                90.0%   9    1",
        "   2  └─ age > 30.5                    60  no                91.7%  55    5",
        "   5     ├─ age <= 45.5 *              20  no                75.0%  15    5",
        "   6     └─ age > 45.5 *               40  no               100.0%  40    0",
        "",
        "* marks a leaf.",
    ]
    assert repr(churn()) == "<CART classification tree for churned: 4 leaves, depth 2, 100 rows>"


def test_weighted_counts_come_with_the_raw_ones():
    tree = build([number("x")], split(cut(0, 1), leaf(9, 10, raw=(9, 1)), leaf(1, 30, raw=(1, 3))))
    heading, root = str(tree).splitlines()[2:4]
    assert heading.endswith("no  yes  raw no  raw yes")
    assert root.split()[-4:] == ["10", "40", "10", "4"]


def test_notes_and_rows_left_out_are_printed():
    summary = {"rows_read": 11, "left_out": {"no label": 3}, "notes": ["Column 'id' looks like a row id."]}
    lines = str(stump(1, summary=summary)).splitlines()
    assert lines[-2:] == ["Left out 3 rows of 11: no label.", "Column 'id' looks like a row id."]


def test_thresholds_change_the_printed_prediction():
    assert str(churn().with_thresholds([0.8, 0.2])).splitlines()[3].split()[4:6] == ["yes", "31.0%"]


@pytest.mark.parametrize(
    ("threshold", "printed", "in_rules"),
    [
        (22.5, "x <= 22.5", "x <= 22.5"),
        (-0.0, "x <= 0", "x <= 0"),
        (1e-300, "x <= 1e-300", "x <= 1e-300"),
        (1234567890123.0, "x <= 1234567890123", "x <= 1234567890123"),
        ((15.6 + 15.7) / 2, "x < 15.65", "x < 15.65"),
        ((0.1 + 0.2) / 2, "x <= 0.15", "x <= 0.15000000000000002"),
        (0.123456789123, "x <= 0.12345…", "x <= 0.123456789123"),
        (1234567890.5, "x <= 1234567890.5", "x <= 1234567890.5"),
        (-1234567.891234, "x <= -1234567.8…", "x <= -1234567.891234"),
        (1.23456789123e300, "x <= 1.2345…e+300", "x <= 1.23456789123e+300"),
        (float(np.float32(5.1)), "x <= 5.1", "x <= 5.099999904632568"),
        ("-Infinity", "x <= -inf", "x <= -inf"),
    ],
)
def test_cuts_are_short_in_print_and_exact_in_rules(threshold, printed, in_rules):
    tree = stump(threshold)
    assert f"├─ {printed} *" in str(tree)
    assert tree.rules()["conditions"][0] == in_rules


def test_a_cut_between_adjacent_floats_keeps_every_digit():
    low = nextafter(1, 2)
    assert "x <= 1.0000000000000002 *" in str(stump(low, number("x", low=low, high=nextafter(low, 2))))


def test_close_cuts_on_one_feature_never_read_the_same():
    inner = split(cut(0, 0.1234561111111), leaf(1, 0), leaf(0, 1))
    text = str(build([number("x")], split(cut(0, 0.1234571111111), inner, leaf(1, 0))))
    assert "x <= 0.123456… " in text and "x <= 0.123457… " in text


def test_dates_and_times_print_as_themselves():
    days = (date(2024, 2, 29) - date(1970, 1, 1)).days
    assert "day <= 2024-02-29 " in str(stump(days + 0.5, {"column": "day", "kind": "date"}))
    noon = datetime(2024, 2, 29, 12, tzinfo=UTC).timestamp() * 1e6
    in_tokyo = {"column": "at", "kind": "timestamp", "zone": "Asia/Tokyo"}
    assert "at > 2024-02-29 21:00:00+09:00 " in str(stump(noon, in_tokyo))


def test_missing_against_present_reads_as_such():
    assert all(part in str(learned()) for part in ("x is present", "x is missing *", "z <= 2.5 or missing *"))
    by_level = split(group(0, [0, 1], []), leaf(1, 0), leaf(0, 1), fallback=1)
    assert list(build([category("c", "ab")], by_level).rules()["conditions"]) == [
        "c is present",
        "c is missing",
    ]


def test_long_lists_and_many_classes_are_cut_short():
    root = split(group(0, list(range(499)), [499]), leaf(*range(1, 11)), leaf(*[1] * 10))
    text = str(build([category("zip", [f"z{i:03}" for i in range(500)])], root, classes="abcdefghij"))
    assert "z009, ... 489 more}" in text and "j 10, i 9, h 8, ... 7 more" in text


def test_only_none_and_all_are_0_and_100_percent():
    assert [percent(share) for share in (0, 1e-9, 0.5, 1 - 1e-9, 1)] == [
        "0.0%",
        "<0.1%",
        "50.0%",
        ">99.9%",
        "100.0%",
    ]


def test_every_format_takes_a_very_deep_tree():
    tree = chain(1200)
    assert max(map(len, str(tree).splitlines())) < 250
    assert tree.rules()["conditions"].iloc[-2] == "1198.5 < x <= 1199.5"
    assert tree.reasons(pd.DataFrame({"x": [5000]}))[0].count(";") == 1199
    assert tree.to_dot().count(" -> ") == tree.to_svg().count("<path") == 2400
    assert "x > 1199.5" in tree.to_html()
    node, depth = tree.to_dict(), 0
    while "children" in node:
        node, depth = node["children"][1], depth + 1
    assert depth == 1200


def test_to_dict_lists_every_level_of_a_c45_split():
    root = weather().to_dict()
    assert root["branches"] == [["fog"], ["overcast"], ["rain"], ["snow"], ["sunny"]]
    assert [child["counts"] for child in root["children"]] == [[0, 0], [0, 4], [1, 0], [0, 0], [3, 2]]
    assert root["children"][0]["probabilities"] == root["probabilities"]
    assert (root["children"][4]["feature"], root["children"][4]["threshold"]) == ("humidity", 75)


def test_to_dict_refuses_to_spell_out_too_many_empty_leaves(monkeypatch):
    monkeypatch.setattr(nested, "MAX_EMPTY_LEAVES", 10)
    root = split(group(0, [0], [1]), leaf(1, 0), leaf(0, 1), fallback="blend")
    with pytest.raises(LimitError, match="node_table"):
        build([category("c", "abcdefghijklmnopqrst")], root, algorithm="c45").to_dict()


def test_wide_characters_line_up_in_a_table():
    table = pd.DataFrame(
        {"feature": ["就寝時間", "x", "a\nb"], "counts": [(5.0, 0.0), (2.0, 7.0), None], "n": [1, 22, 333]}
    )
    lines = format_table(table).splitlines()
    assert len(lines) == 4 and len({wcswidth(line) for line in lines}) == 1
    assert lines[1].split() == ["就寝時間", "(5,", "0)", "1"]


def test_a_table_rounds_measures_but_not_thresholds():
    table = pd.DataFrame({"threshold": [1234.56789012, np.nan], "gain": [0.9709505944546686, 1.0]})
    assert format_table(table).split() == ["threshold", "gain", "1234.56789012", "0.971", "1"]
    assert format_table(table[:0]) == "threshold  gain"


def test_close_predictions_stay_apart_and_long_conditions_go_last():
    table = pd.DataFrame({"conditions": ["x" * 200, "y"], "prediction": [1000 + 1 / 30, 1000 + 2 / 30]})
    assert format_table(table).split() == [
        "prediction",
        "conditions",
        "1000.0333",
        "x" * 200,
        "1000.0667",
        "y",
    ]
