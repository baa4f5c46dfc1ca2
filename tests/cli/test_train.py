import json
import sqlite3
from pathlib import Path

import pandas as pd
import pytest

import sparktree
from sparktree import Tree

SPECIES = ["--label", "species", "--model", "m"]


def features(folder="m"):
    return [feature.name for feature in Tree.load(folder).features]


@pytest.mark.parametrize("name", ["p.parquet", "p.tsv", "p.jsonl", "p.orc"])
def test_every_format_gives_the_estimators_tree(cli, penguins, name, request):
    frame = pd.read_csv(penguins)
    if name == "p.orc":
        request.getfixturevalue("spark")
    {
        "p.parquet": frame.to_parquet,
        "p.tsv": lambda path: frame.to_csv(path, sep="\t", index=False),
        "p.jsonl": lambda path: frame.to_json(path, orient="records", lines=True),
        "p.orc": frame.to_orc,
    }[name](name)

    printed = cli("train", name, "--label", "SPECIES", "--model", "m", "--algorithm", "c45")

    assert Tree.load("m") == sparktree.C45Classifier(labelCol="species").fit(frame).tree
    assert str(Tree.load("m")) in printed.out


def test_the_summary_holds_rows_parameters_metrics_and_timings(cli, penguins):
    flags = ["--task", "regression", "--param", "maxDepth=2", "--validate", penguins, "--summary", "-"]

    summary = cli("train", penguins, "--label", "body_mass_g", "--model", "m", *flags).summary

    assert (summary["status"], summary["published"], summary["engine"]) == ("ok", True, "memory")
    assert (summary["rows_read"], summary["rows_used"], sum(summary["left_out"].values())) == (344, 342, 2)
    assert summary["parameters"]["maxDepth"] == summary["tree"]["depth"] == 2
    assert summary["metrics"]["scores"]["rmse"] < summary["metrics"]["constant"]["rmse"] / 2
    assert {"read", "fit", "evaluate", "save", "total"} <= set(summary["seconds"])


def test_held_out_rows_are_not_trained_on(cli, penguins, engine):
    flags = ["--holdout", 0.3, "--param", "cp=0.01", "--param", "maxDepth=1", "--summary", "-"]

    summary = cli("train", penguins, *SPECIES, *flags, *engine).summary

    assert summary["rows_read"] + summary["metrics"]["rows"] == 344
    assert 70 < summary["metrics"]["rows"] < 140


def test_a_label_in_sql_does_not_learn_from_its_own_source(cli, penguins, spark):
    shape = ["--derive", "kg=body_mass_g / 1000", "--where", "island != 'Dream'", "--summary", "-"]
    fit = ["--label", "kg > 4", "--exclude", "YEAR", "--validate-where", "year = 2009", "--param", "cp=0.1"]

    trained = cli("train", penguins, "--model", "m", *shape, *fit).summary
    judged = cli("evaluate", penguins, "--model", "m", *shape).summary

    frame = pd.read_csv(penguins).query("island != 'Dream'")
    assert set(features()) == set(frame) - {"body_mass_g", "year"}
    assert trained["rows_read"] == (frame["year"] != 2009).sum()
    assert (judged["rows_read"], judged["left_out"]) == (len(frame), {"no label": 2})


def test_bad_sql_is_bad_input(cli, penguins, spark):
    (line,) = cli("train", penguins, *SPECIES, "--where", "yaer > 2007", code=2).err.splitlines()

    assert "--where" in line and "`year`" in line


def test_plain_parquet_reaches_the_estimator_as_a_plain_scan(cli, penguins, on_spark, monkeypatch):
    pd.read_csv(penguins).to_parquet("p.parquet")
    plans = []

    def stop(estimator, table):
        plans.append(table._jdf.queryExecution().optimizedPlan().toString())
        raise RuntimeError("enough")

    monkeypatch.setattr(sparktree.CARTClassifier, "fit", stop)
    result = cli("train", Path("p.parquet").resolve(), *SPECIES, "--exclude", "year", *on_spark, code=1)

    assert [line.strip("+- ").split()[0] for line in plans[0].splitlines()] == ["Project", "Relation"]
    assert result.err == "sparktree: RuntimeError: enough (--verbose shows more)\n"


def test_a_model_is_published_only_past_the_bar_and_the_old_one_is_kept(cli, penguins):
    train = ["train", penguins, *SPECIES, "--validate", penguins, "--summary", "run.json"]
    cli(*train, "--param", "maxDepth=1", "--beat", "accuracy")
    stump = Tree.load("m")

    assert "worse than the bar" in cli(*train, "--min", "accuracy=0.9999", code=3).err
    assert "current model" in cli(*train, "--param", "maxDepth=0", "--beat", "brier", code=3).err
    summary = json.loads(Path("run.json").read_text())
    assert (summary["status"], summary["published"], Tree.load("m")) == ("below bar", False, stump)

    cli(*train, "--beat", "accuracy", "--max", "brier=0.2")
    assert Tree.load("m").depth > 1
    assert Tree.load("m/previous") == stump


def test_the_report_holds_histograms_and_scores(cli, penguins):
    for _ in range(2):  # the second run replaces the first's report
        cli("train", penguins, *SPECIES, "--holdout", 0.25, "--report", "m/report.html")

    assert Tree.load("m").details
    assert "held-out rows" in Path("m/report.html").read_text("utf-8")


@pytest.mark.parametrize("flag", ["--model", "--report", "--summary"])
@pytest.mark.parametrize("path", ["p.csv", "notes/todo.txt", "notes"])
def test_nothing_of_the_users_is_replaced(cli, penguins, flag, path):
    Path("p.csv").write_bytes(penguins.read_bytes())
    Path("notes").mkdir()
    Path("notes/todo.txt").write_text("try sparktree")

    cli("train", "p.csv", *SPECIES, flag, path, code=2)

    assert Path("p.csv").read_bytes() == penguins.read_bytes()
    assert [(each.name, each.read_text()) for each in Path("notes").iterdir()] == [
        ("todo.txt", "try sparktree")
    ]


def test_row_numbers_are_no_feature_and_classes_may_be_named_in_json(cli):
    pd.DataFrame({"x": [1, 2] * 30, "y": [0, 0, 0, 1] * 15}).to_csv("t.csv")

    cli("train", "t.csv", "--label", "y", "--model", "m", "--param", 'classWeight={"0": 1, "1": 10}')

    assert features() == ["x"]
    assert Tree.load("m").nodes[0].counts == (45, 150)


def test_odd_categories_are_pointed_out(cli):
    Path("t.csv").write_text("sex,y\nmale,a\nMale,b\nNA,a\n")

    notes = cli("train", "t.csv", "--label", "y", "--model", "m").err

    assert "'Male' and 'male'" in notes and "--missing 'NA'" in notes


def test_evaluate_prints_every_table_and_fails_below_the_bar(cli, penguins, model):
    printed = cli("evaluate", penguins, "--model", model, "--min", "accuracy=0.9").out

    assert all(word in printed for word in ("constant", "precision", "actual", "Calibration", "1e-15"))
    cli("evaluate", penguins, "--model", model, "--max", "log_loss=0.0001", code=3)


@pytest.mark.parametrize("format", ["text", "rules", "json", "sql", "dot", "svg", "html", "pmml"])
def test_show_writes_each_format(cli, model, format):
    assert "flipper_length_mm" in cli("show", model, "--format", format).out


def test_explain_takes_a_label_or_a_model(cli, penguins, model):
    tree = Tree.load(model)
    inner = next(node for node in tree.nodes[1:] if node.split)

    for flags, node in (
        (["--label", "species"], tree.nodes[0]),
        (["--model", model, "--node", inner.id], inner),
    ):
        lines = cli("explain", penguins, *flags, "--top", 2).out.splitlines()
        (winner,) = (line for line in lines if "winner" in line)
        assert tree.features[node.split.feature].name in winner
    assert "--label" in cli("explain", penguins, code=2).err


def test_shown_sql_runs_with_the_columns_asked_for(cli, penguins, model):
    frame, database = pd.read_csv(penguins), sqlite3.connect(":memory:")
    frame.to_sql("birds", database, index=False)
    flags = ["--dialect", "sqlite", "--table", "birds", "--probabilities", "--leaf", "--prefix", "t_"]

    scored = pd.read_sql(cli("show", model, "--format", "sql", *flags).out, database)

    assert list(scored["t_prediction"]) == list(Tree.load(model).predict(frame))
    assert {"t_leaf", "t_probability_Gentoo"} <= set(scored)
