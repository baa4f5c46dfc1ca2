import json
import shutil
import subprocess
from xml.etree import ElementTree

import pandas as pd
import pytest

from sparktree.errors import ParameterError
from sparktree.export.typeset import width_of, wrapped
from tests.export.made_up import AWKWARD, awkward, build, category, chain, churn, group, leaf, split, weather

needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")


def texts_in(svg):
    return [element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")]


def drawn_by_graphviz(tree):
    done = subprocess.run(["dot", "-Tsvg"], input=tree.to_dot().encode(), capture_output=True, check=True)
    return [text.replace("\xa0", " ").strip() for text in texts_in(done.stdout)]


def test_a_card_gives_prediction_probability_and_rows():
    texts = texts_in(churn().to_svg())
    at = texts.index("probability 83%")
    assert texts[at - 2 : at + 3] == ["3", "yes", "probability 83%", "30 rows · 30%", "basic, free"]


def test_whole_number_columns_get_whole_number_cuts():
    assert {"≤ 30", "≥ 31"} <= set(texts_in(churn().to_svg()))


def test_empty_branches_share_one_card():
    assert {"fog, snow", "no training rows"} <= set(texts_in(weather().to_svg()))


def test_a_notebook_gets_the_top_of_a_large_tree():
    picture = chain(100)._repr_svg_()
    assert picture.count("<path") == 18 and "+ 92 leaves" in texts_in(picture)


def test_a_very_wide_split_is_folded_to_its_heaviest_branches():
    root = split(
        group(0, *([i] for i in range(300))), *(leaf(i + 1, 1) for i in range(300)), fallback="blend"
    )
    tree = build([category("shop", [f"s{i:03}" for i in range(300)])], root, algorithm="c45")
    texts = texts_in(tree.to_svg(max_leaves=4))
    assert {"s297", "s298", "s299", "297 more branches"} <= set(texts) and "s296" not in texts


@pytest.mark.parametrize("max_leaves", [0, 2.5, "3"])
def test_a_bad_size_is_refused(max_leaves):
    with pytest.raises(ParameterError, match="max_leaves"):
        churn().to_svg(max_leaves)


@pytest.mark.parametrize("text", ["W" * 300, "とても長い列の名前" * 9, "one_long_column_name " * 20])
def test_long_text_is_wrapped_and_ends_in_an_ellipsis(text):
    lines = wrapped(text, 12, 150, 3)
    assert len(lines) == 3 and lines[-1].endswith("…")
    assert max(width_of(line, 12) for line in lines) <= 150


@needs_graphviz
def test_graphviz_draws_the_same_cards():
    assert {"age", "≤ 30", "basic, free", "probability 83%", "node 6"} <= set(drawn_by_graphviz(churn()))


@pytest.mark.parametrize(("text", "shown"), AWKWARD.items())
def test_awkward_text_stays_text_and_differs_from_null(text, shown):
    tree = awkward(text)
    assert f"├─ {shown} = {shown} *" in str(tree) and len(str(tree).splitlines()) == 8
    assert tree.rules()["conditions"][0] == tree.node_table()["condition"][1] == f"{shown} = {shown}"
    known, missing = tree.reasons(pd.DataFrame({text: [text, None]}))
    assert known == f"{shown} = {shown}" and missing.startswith(f"{shown} is missing")
    assert texts_in(tree.to_svg()).count(shown) >= 4  # legend, feature, branch and prediction
    assert tree.to_dict()["branches"][0] == [text]
    data = tree.to_html().split('type="application/json">')[1].split("</script>")[0]
    assert "<" not in data and json.loads(data)["nodes"][1][0] == f"{shown} = {shown}"


@needs_graphviz
@pytest.mark.parametrize(("text", "shown"), AWKWARD.items())
def test_awkward_text_stays_text_in_graphviz(text, shown):
    assert drawn_by_graphviz(awkward(text)).count(shown) == 3
