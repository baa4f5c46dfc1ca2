import csv
from datetime import datetime
from pathlib import Path

import pandas as pd
import pytest

from sparktree import Tree
from sparktree.spark.files import formats, swapping

PROBABILITIES = ["probability_Adelie", "probability_Chinstrap", "probability_Gentoo"]


@pytest.fixture
def predict(cli, penguins, model):
    return lambda *flags, data=penguins, code=0: cli("predict", data, "--model", model, *flags, code=code)


def contents(folder="."):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_csv_has_the_rows_in_order_with_a_column_for_each_class(predict, penguins, model, engine):
    summary = predict("--output", "out.csv", "--leaf", "--reason", "--summary", "-", *engine).summary

    frame, written, tree = pd.read_csv(penguins), pd.read_csv("out.csv"), Tree.load(model)
    assert list(written) == [*frame, "prediction", *PROBABILITIES, "leaf", "reason"]
    pd.testing.assert_frame_equal(written[frame.columns], frame)
    assert list(written["prediction"]) == list(tree.predict(frame))
    assert written[PROBABILITIES].to_numpy() == pytest.approx(tree.predict_proba(frame))
    assert list(written["reason"]) == list(tree.reasons(frame))
    assert (summary["rows_read"], summary["unseen_categories"]["rows"]) == (344, 0)
    assert list(contents()) == ["out.csv"]


@pytest.mark.parametrize("name", ["out.parquet", "out.orc", "out.jsonl", "out.tsv", "out"])
def test_each_format_is_written_and_replaced(predict, name):
    read = {
        "out.orc": pd.read_orc,
        "out.jsonl": lambda path: pd.read_json(path, lines=True),
        "out.tsv": pd.read_table,
    }.get(name, pd.read_parquet)

    predict("--output", name)
    predict("--output", name, "--keep", "year")

    assert list(read(name)) == ["year", "prediction", *PROBABILITIES]
    assert len(read(name)) == 344


def test_codes_and_text_stay_what_they_were(cli, engine):
    Path("train.csv").write_text("code,y\n" + "007,=a\n7,b\nA1,b\n" * 20)
    notes = ['=HYPERLINK("x")', "@x", "-1.5", "-", 'say "hi", \\', "two\nlines", " 1.50 "]
    with open("new.csv", "w", newline="") as file:
        csv.writer(file).writerows([["Code", "=note"], *zip(["007", "7"] * 4, notes, strict=False)])
    cli("train", "train.csv", "--label", "y", "--model", "m")

    cli("predict", "new.csv", "--model", "m", "--output", "out.csv", *engine)

    written = pd.read_csv("out.csv", dtype=str)
    assert list(written["Code"][:2]) == ["007", "7"]
    assert list(written["prediction"][:2]) == ["'=a", "b"]
    assert list(written["'=note"]) == ["'" + notes[0], "'@x", *notes[2:]]
    cli("predict", "new.csv", "--model", "m", "--output", "out.csv", "--raw-text")
    assert list(pd.read_csv("out.csv")["=note"]) == notes


def test_new_values_are_reported(predict, penguins):
    frame = pd.read_csv(penguins)[:4]
    frame.assign(island=["Atlantis", *frame["island"][1:]], flipper_length_mm=900).to_parquet("new.parquet")

    printed = predict("--output", "out.csv", data="new.parquet").out

    assert "25.0% of rows have a category unseen in training (island 1)" in printed
    assert "100.0% of rows have a value outside the training range" in printed


def test_a_missing_column_or_a_changed_type_is_named_and_nothing_is_written(predict, penguins, engine):
    frame = pd.read_csv(penguins)
    frame.drop(columns="flipper_length_mm").to_csv("lacking.csv", index=False)
    frame.astype({"flipper_length_mm": str}).to_parquet("changed.parquet")

    for data in "lacking.csv", "changed.parquet":
        assert "'flipper_length_mm'" in predict("--output", "out", *engine, data=data, code=2).err
    assert not Path("out").exists()


def test_append_adds_rows_of_the_same_columns(predict):
    predict("--output", "out", "--append")
    predict("--output", "out", "--append")

    assert len(pd.read_parquet("out")) == 688
    assert "leaf" in predict("--output", "out", "--append", "--leaf", code=2).err


def test_a_partition_replaces_only_itself(predict, penguins, spark):
    pd.read_csv(penguins).query("year == 2008").to_csv("2008.csv", index=False)
    predict("--output", "out", "--partition", "year=2007", "--where", "year = 2007")
    for _ in range(2):
        predict("--output", "out", "--partition", "year=2008", data="2008.csv")

    counts = spark.read.parquet(str(Path("out").resolve())).groupBy("year").count().collect()
    assert dict(counts) == {2007: 110, 2008: 114}
    assert "a row has year=2007" in predict("--output", "out", "--partition", "year=2008", code=2).err
    assert "partitioned by year" in predict("--output", "out", code=2).err


@pytest.mark.parametrize(
    "output", ["in/p.csv", "link.csv", "in", "in/out", ".", "theirs", "theirs/a.csv", "ours"]
)
def test_the_input_and_other_peoples_files_are_never_replaced(predict, penguins, output):
    predict("--output", "ours")
    for name in "in/p.csv", "theirs/a.csv", "theirs/part-00000.parquet", "ours/notes.txt":
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(penguins.read_bytes())
    Path("link.csv").symlink_to("in/p.csv")
    before = contents()

    predict("--output", output, data="in", code=2)

    assert contents() == before


def test_earlier_predictions_are_not_replaced_while_they_are_the_input(predict):
    predict("--output", "out.csv")

    assert "overlaps" in predict("--output", "out.csv", "--prefix", "new_", data="o*.csv", code=2).err
    assert "--prefix" in predict("--output", "again.csv", data="out.csv", code=2).err


@pytest.mark.parametrize("output", ["out.csv", "out"])
def test_a_failed_write_leaves_the_old_predictions(predict, monkeypatch, output):
    predict("--output", output)
    before, write = contents(), formats.write_parts

    def fill_the_disk(*arguments):
        write(*arguments)
        raise OSError("No space left on device")

    monkeypatch.setattr(formats, "write_parts", fill_the_disk)
    predict("--output", output, "--leaf", code=1)

    assert contents() == before


def test_without_an_exchange_a_swap_that_was_killed_is_mended(predict, monkeypatch):
    monkeypatch.setattr(swapping, "_exchange", lambda *folders: False)
    predict("--output", "out")
    predict("--output", "out", "--leaf")
    before = contents()
    Path("out").rename(".sparktree-old-out")

    predict("--output", "out", data="absent.csv", code=2)

    assert contents() == before
    assert "leaf" in pd.read_parquet("out")


@pytest.mark.slow
def test_a_hadoop_file_system_holds_data_model_and_predictions(cli, penguins, spark, tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "store" / "p.csv").write_bytes(penguins.read_bytes())
    spark._jsc.hadoopConfiguration().set(
        "fs.viewfs.mounttable.cli.link./store", (tmp_path / "store").as_uri()
    )
    common = ["viewfs://cli/store/p.csv", "--model", "viewfs://cli/store/m"]

    cli("train", *common, "--label", "species", "--summary", "viewfs://cli/store/run.json")
    cli("predict", *common, "--output", "viewfs://cli/store/out")
    cli("predict", *common, "--output", "viewfs://cli/store/out", "--keep", "year")
    cli("predict", *common, "--output", "viewfs://cli/store/out", "--keep", "year", "--append")

    assert pd.read_parquet("store/out").shape == (688, 5)
    assert Path("store/run.json").exists()


@pytest.mark.slow
def test_catalog_tables_are_read_replaced_appended_and_partitioned(predict, penguins, spark):
    spark.sql("CREATE DATABASE cli")
    spark.createDataFrame(pd.read_csv(penguins).dropna()).write.saveAsTable("cli.birds")

    def write(name, *flags, code=0):
        return predict("--output", f"table:cli.{name}", *flags, data="table:cli.birds", code=code)

    write("whole")
    write("whole", "--where", "year = 2007")
    write("whole", "--where", "year = 2008", "--append")
    for day in 1, 2, 1:
        write("daily", "--partition", f"day={day}")
    write("birds", code=2)
    write("daily", code=2)
    predict("--output", "table:cli.birds", code=2)
    predict("--output", "table:cli.whole", "--prefix", "new_", data="table:cli.whole", code=2)

    assert {row[0] for row in spark.table("cli.whole").select("year").collect()} == {2007, 2008}
    assert dict(spark.table("cli.daily").groupBy("day").count().collect()) == {"1": 333, "2": 333}
    assert spark.table("cli.birds").count() == 333
    assert [each.name for each in spark.catalog.listTables("cli") if not each.isTemporary] == [
        "birds",
        "daily",
        "whole",
    ]
    spark.sql("DROP DATABASE cli CASCADE")


def test_a_tree_of_one_leaf_and_a_table_of_no_rows(cli, penguins, engine):
    cli("train", penguins, "--label", "year", "--task", "regression", "--model", "m", "--param", "maxDepth=0")
    Path("none.csv").write_text("id,note\n")

    assert "344 predictions" in cli("predict", penguins, "--model", "m", "--output", "a.csv", *engine).out
    assert "0 predictions" in cli("predict", "none.csv", "--model", "m", "--output", "b.csv", *engine).out

    assert pd.read_csv("a.csv")["prediction"].tolist() == pytest.approx([2008.029] * 344)
    assert list(pd.read_csv("b.csv")) == ["id", "note", "prediction"]


@pytest.mark.slow
def test_vectors_timestamps_and_odd_names_pass_through_spark(cli, spark):
    from pyspark.ml.linalg import Vectors

    rows = [
        (Vectors.dense(i % 2, 0), datetime(2024, 1, 1 + i % 3), [i], 1 + i % 2 * (i % 3)) for i in range(120)
    ]
    spark.createDataFrame(rows, ["v", "seen.at", "a list", "y"]).write.parquet(str(Path("in").resolve()))

    cli("train", "in", "--label", "y", "--exclude", "a list", "--model", "m", "--param", "cp=0")
    cli("evaluate", "in", "--model", "m", "--min", "accuracy=1")
    cli("predict", "in", "--model", "m", "--output", "out.csv")

    written = pd.read_csv("out.csv", dtype=str)
    assert list(written["prediction"]) == list(written["y"])
    assert set(written["v"]) == {"[0.0,0.0]", "[1.0,0.0]"}


def test_a_damaged_file_is_bad_input(predict, engine):
    Path("bad.parquet").write_text("not what it says it is")

    assert "bad.parquet" in predict("--output", "out", *engine, data="bad.parquet", code=2).err
