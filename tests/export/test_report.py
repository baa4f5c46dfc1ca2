"""The report's content, and the page itself in headless Chromium."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import date
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import sparktree
from sparktree.errors import ParameterError
from tests.export.made_up import AWKWARD, awkward, build, category, churn, cut, group, leaf, number, split

METRICS = {
    "task": "classification",
    "data": "held-out rows",
    "rows": 50,
    "left_out": {"no label": 1},
    "scores": {"accuracy": 0.8, "auc": None},
    "constant": {"accuracy": 0.6, "auc": 0.5},
    "classes": [
        {"class": "no", "rows": 30, "precision": 0.8125, "recall": 0.87, "auc": 0.8},
        {"class": "yes", "rows": 19, "precision": 0.78, "recall": 0.74, "auc": 0.8},
        {"class": None, "rows": 1, "precision": None, "recall": 0, "auc": None},
    ],
    "confusion": [[26, 4, 0], [5, 14, 0], [1, 0, 0]],
    "calibration": [{"low": 0.0, "high": 0.1, "rows": 50, "predicted": 0.03, "observed": 0.04}],
}
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def data_of(page_text):
    return json.loads(page_text.split('type="application/json">')[1].split("</script>")[0])


def customers(n_rows=600):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"age": rng.uniform(18, 80, n_rows), "plan": rng.choice(["basic", "free", "pro"], n_rows)}
    )
    rows["spend"] = 50 * (rows["age"] > 40) + 20 * (rows["plan"] == "pro") + rng.normal(size=n_rows)
    rows["churned"] = (rows["age"] < 40) | ((rows["plan"] == "free") & (rng.random(n_rows) < 0.8))
    rows.loc[:19, "age"] = np.nan
    return rows


def described(estimator, label):
    return estimator(labelCol=label, inputCols=["age", "plan"], describeSplits=True).fit(customers()).tree


def balanced(n_leaves):
    level = [(leaf(1 + i % 7, 1 + i % 5), i) for i in range(n_leaves)]
    while len(level) > 1:
        pairs = zip(level[::2], level[1::2], strict=False)
        joined = [(split(cut(0, top + 0.5), low, high), last) for (low, top), (high, last) in pairs]
        level = joined + level[2 * len(joined) :]
    return build([number("x")], level[0][0])


def test_a_long_cp_table_is_thinned_but_keeps_this_tree_and_the_best():
    n_splits = np.arange(100_000)
    xerror = np.where(n_splits == 77_777, 0.1, 0.5)
    columns = {
        "cp": 1 / (n_splits + 1),
        "nsplit": n_splits,
        "rel_error": xerror,
        "xerror": xerror,
        "xstd": 0 * xerror,
    }
    table = data_of(replace(churn(), cp_columns=columns).to_html())["tabs"]["Pruning"][1]
    leaves = [row[0][1] for row in table["rows"]]
    assert len(leaves) < 210 and leaves[table["marked"]] == 4 and 77_778 in leaves and leaves[-1] == 100_000


def test_metrics_of_another_shape_are_refused():
    with pytest.raises(ParameterError, match="scores"):
        churn().to_html({"accuracy": 0.9})


def test_the_report_finds_its_assets_in_a_zip(tmp_path):
    package = Path(sparktree.__file__).parent
    archive = shutil.make_archive(str(tmp_path / "code"), "zip", package.parent, package.name)
    program = (
        "import sys; sys.path.insert(0, sys.argv[1]); import sparktree;"
        "assert sparktree.__file__.startswith(sys.argv[1]);"
        "sys.stdout.buffer.write(sparktree.Tree.from_json(sys.stdin.read()).to_html().encode())"
    )
    command = [sys.executable, "-c", program, archive]
    done = subprocess.run(command, input=churn().to_json().encode(), capture_output=True, check=True)
    assert done.stdout.decode() == churn().to_html()


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not path:
        pytest.skip("needs Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page, and fails the test on any console message, error or request for something else."""
    page, file, problems = (
        browser.new_page(viewport={"width": 1400, "height": 860}),
        tmp_path / "report.html",
        [],
    )
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error.message))
    page.on("request", lambda request: request.url == file.as_uri() or problems.append(request.url))

    def open_page(text):
        file.write_text(text, "utf-8")
        page.goto(file.as_uri())
        return page

    yield open_page
    page.close()
    assert problems == []


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


@pytest.mark.slow
def test_a_tree_of_10000_leaves_opens_small_then_expands_searches_and_sorts(visit):
    page = visit(balanced(10_000).to_html())
    cards = page.locator(".card")
    assert cards.count() == 13
    page.locator('.toggle[aria-expanded="false"]').first.click()
    assert cards.count() == 15
    page.click("#expand")
    assert cards.count() == 31
    for _ in range(8):
        page.click("#expand")
    assert 1000 < cards.count() <= 1500 and "search" in page.inner_text("#status")

    page.fill("#search", "x > 7776.5")
    assert page.inner_text("#status") == "1 match"
    assert page.inner_text("#panel h2").startswith("Leaf")
    assert page.locator(".path li").last.inner_text() == "x > 7776.5"
    found, frame = page.locator(".match").bounding_box(), page.locator("#canvas").bounding_box()
    assert 0 < found["x"] - frame["x"] < frame["width"] and 0 < found["y"] - frame["y"] < frame["height"]

    open_tab(page, "Rules")
    sizes = page.locator("#rules tbody td:nth-child(5)")
    assert sizes.count() == 100
    page.get_by_role("button", name="Rows").click()
    assert set(sizes.all_inner_texts()) == {"12"}
    page.get_by_role("button", name="Rows").click()
    assert set(sizes.all_inner_texts()) == {"2"}
    page.fill("#rules input", "4241.5 < x")
    leaf_id = page.inner_text("#rules tbody button")
    page.click("#rules tbody button")
    assert page.inner_text("#panel h2").startswith(f"Leaf {leaf_id}:")


@pytest.mark.slow
def test_the_tree_zooms_pans_folds_and_saves(visit):
    page = visit(churn().to_html())
    root = page.locator("#node-0")
    before = root.bounding_box()
    page.click("#zoom-in")
    zoomed = root.bounding_box()
    assert zoomed["width"] == pytest.approx(1.3 * before["width"], rel=0.02)
    page.mouse.move(30, 700)
    page.mouse.down()
    page.mouse.move(80, 700)
    page.mouse.up()
    assert root.bounding_box()["x"] == pytest.approx(zoomed["x"] + 50, abs=1)
    page.click("#collapse")
    assert page.locator(".card").count() == 3
    with page.expect_download() as saving:
        page.click("#save")
    assert "≤ 30" in ElementTree.parse(saving.value.path()).getroot().itertext()
    assert "describeSplits=True" in page.inner_text("#panel")


@pytest.mark.slow
def test_a_wide_split_shows_its_heaviest_branches_and_finds_the_others(visit):
    root = split(
        group(0, *([i] for i in range(300))), *(leaf(i + 1, 1) for i in range(300)), fallback="blend"
    )
    page = visit(build([category("shop", [f"s{i:03}" for i in range(310)])], root, algorithm="c45").to_html())
    assert page.locator(".card").count() == 14
    page.click("#fit")
    page.get_by_text("click to show").click()
    page.fill("#search", "s005")
    assert page.locator(".card").count() == 39 and page.locator("#node-6 .match").count() == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("estimator", "label"),
    [("CARTClassifier", "churned"), ("C45Classifier", "churned"), ("CARTRegressor", "spend")],
)
def test_splits_show_their_histogram_cut_and_runners_up(visit, estimator, label):
    tree = described(getattr(sparktree, estimator), label)
    page, nodes = visit(tree.to_html()), tree.node_table()
    assert page.locator("#panel .plot rect").count() > 5 and page.locator("#panel .cut").count() == 1
    assert "Missing:" in page.inner_text("#panel")
    winner, runner_up = page.locator(".rivals td:first-child").all_inner_texts()
    assert winner.startswith("age <= ") and runner_up.startswith("plan")
    page.fill("#search", f"node {nodes['node'][nodes['feature'] == 'plan'].iloc[0]}")
    assert set(page.locator(".levels td:first-child").all_inner_texts()) == {"basic", "free", "pro"}
    open_tab(page, "Importance")
    ranked = sorted(tree.importance, key=tree.importance.get, reverse=True)
    assert page.locator("#importance td:first-child").all_inner_texts() == ranked
    if tree.algorithm == "cart":
        open_tab(page, "Pruning")
        assert page.inner_text("#pruning .marked td") == str(tree.n_leaves)
        assert page.locator("#pruning polyline").count() == 3


@pytest.mark.slow
def test_metrics_stand_beside_those_of_a_constant(visit):
    page = visit(churn().to_html(METRICS))
    open_tab(page, "Metrics")
    rows = [text.split("\t") for text in page.locator("#metrics tbody tr").all_inner_texts()]
    assert rows[0][:3] == ["Accuracy", "0.8", "0.6"] and rows[1][:3] == ["AUC", "–", "0.5"]
    assert ["(not in training)", "1", "0", "0"] in rows
    assert "probability of yes" in page.inner_text("#metrics")


@pytest.mark.slow
def test_awkward_text_stays_text_in_the_page(visit):
    for text, shown in AWKWARD.items():
        page = visit(awkward(text).to_html())
        assert page.title() == f"CART classification tree for {shown}"
        assert page.text_content("#panel h2") == f"Node 0: {shown}"
        open_tab(page, "Rules")
        assert page.text_content("#rules tbody td:nth-child(2)") == f"{shown} = {shown}"
        assert page.locator("b").count() == 0


OVERFLOWING = """cards => cards.flatMap(card => {
    const boxes = [...card.querySelectorAll("rect[stroke]")].map(rect => rect.getBBox());
    const inside = (a, b) => a.x >= b.x && a.x + a.width <= b.x + b.width
        && a.y >= b.y - 2 && a.y + a.height <= b.y + b.height + 2;
    const texts = [...card.querySelectorAll("text")];
    return texts.filter(text => !boxes.some(box => inside(text.getBBox(), box)))
        .map(text => text.textContent);
})"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["WM" * 40, "お客様の最終購入日からの経過日数" * 3, "Длительность_договора" * 3, "mean_monthly " * 9],
)
def test_long_names_fit_their_boxes(visit, name):
    root = split(group(0, list(range(30)), [30]), leaf(3e9, 1), leaf(1, 3))
    levels = [f"{name[: 1 + i]}{i}" for i in range(31)]
    tree = build([category(name, levels)], root, classes=[name, "z"], label=name)
    for text, selector in (
        (tree.to_html(), ".card"),
        (f'<meta charset="utf-8">{tree.to_svg()}', "g > g[transform]"),
    ):
        cards = visit(text).locator(selector)
        assert cards.count() == 3 and cards.evaluate_all(OVERFLOWING) == []


def test_a_histogram_of_dates_may_end_in_the_year_9999():
    rows = pd.DataFrame(
        {"ends": [date(2024, 1, 1), date(9999, 12, 31)] * 20, "label": ["gone", "active"] * 20}
    )
    tree = sparktree.CARTClassifier(describeSplits=True).fit(rows).tree
    ranges = data_of(tree.to_html())["details"]["0"]["ranges"]
    assert (ranges[0][0], ranges[-1][1]) == ("2024-01-01", "9999-12-31")
