from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from io import StringIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.ml.linalg import DenseVector, Vectors, VectorUDT
from pyspark.mllib.linalg import Vectors as OldVectors
from pyspark.sql import functions as F

from sparktree.errors import SchemaError
from sparktree.export.reasons import row_reasons
from sparktree.export.scored import Outputs, vector_slots
from sparktree.spark import scoring_inputs, scoring_steps
from sparktree.spark.scoring import transform
from sparktree.spark.scoring_constants import Constants
from sparktree.tree.forest import RULE, Forest, offsets
from sparktree.tree.schema import Feature
from tests.scoring.trees import (
    COLUMNS,
    chain,
    expect_scores,
    nominal,
    random_rows,
    random_tree,
    renamed,
    to_spark,
)

ALL = Outputs("prediction", "probability", "raw", "leaf")


@pytest.fixture
def load(spark, tmp_path):
    return lambda rows: to_spark(spark, rows, tmp_path)


@contextmanager
def setting(spark, key, value):
    before = spark.conf.get(key)
    spark.conf.set(key, value)
    try:
        yield
    finally:
        spark.conf.set(key, before)


def check(tree, rows, table, in_jvm=True):
    scored = transform(table, tree, ALL)
    added = ["prediction", "probability", "raw", "leaf"] if tree.classes else ["prediction", "leaf"]
    assert scored.columns == table.columns + added
    found = sorted(scored.select("id", *added).collect(), key=lambda row: row.id)
    vectors = None
    if tree.classes:
        assert scored.schema["probability"].dataType == VectorUDT()
        assert all(row.raw == row.probability for row in found)
        vectors = [row.probability.toArray()[vector_slots(tree)] for row in found]
    expect_scores(tree, rows, [row.prediction for row in found], [row.leaf for row in found], vectors)
    if in_jvm is not None:
        assert ("EvalPython" not in plan_of(scored)) == in_jvm
    return found


def plan_of(table):
    with redirect_stdout(StringIO()) as text:
        table.explain()
    return text.getvalue()


@pytest.mark.parametrize(
    ("ansi", "options"),
    [
        (True, {"losses": [[0, 1], [5, 0]]}),
        (False, {"classes": ()}),
        (True, {"algorithm": "c45", "classes": (1, 2, 5)}),
        (False, {"algorithm": "c45", "classes": (False, True), "thresholds": [0.3, 0.7]}),
        pytest.param(
            True,
            {"algorithm": "c45", "classes": tuple("abc"), "thresholds": [1, 2, 0]},
            marks=pytest.mark.slow,
        ),
    ],
)
def test_every_type_and_rule_scores_in_the_jvm_as_the_tree_does(spark, load, ansi, options):
    rows = random_rows()
    with setting(spark, "spark.sql.ansi.enabled", ansi):
        check(random_tree(1, splits=60, **options), rows, load(rows))


@pytest.mark.parametrize("algorithm", ["cart", "c45"])
def test_addresses_too_large_for_an_int_score(load, monkeypatch, algorithm):
    monkeypatch.setattr(scoring_steps, "_LAST_INT", 0)
    rows = random_rows(200)
    check(random_tree(3, algorithm=algorithm), rows, load(rows))


def test_a_tree_too_large_for_a_query_goes_through_arrow(load, monkeypatch):
    monkeypatch.setattr(Constants, "can_hold", lambda *_: False)
    rows = random_rows()
    check(random_tree(2, "c45", classes=(1, 3)), rows, load(rows), in_jvm=False)


@pytest.mark.slow
def test_reasons_come_beside_the_other_outputs(load):
    rows, tree = random_rows(50), random_tree(3)
    found = transform(load(rows), tree, Outputs(reason="why")).select("id", "prediction", "why").collect()
    assert [row.why for row in found] == list(row_reasons(tree, tree.encode(rows)))
    expect_scores(tree, rows, [row.prediction for row in found])


@pytest.mark.parametrize("algorithm", ["cart", pytest.param("c45", marks=pytest.mark.slow)])
def test_a_tree_1000_levels_deep_scores_and_can_be_filtered(load, algorithm):
    tree, rows = chain(1000, algorithm)
    found = check(tree, rows, load(rows))
    wanted = sum(row.prediction == "yes" for row in found)
    assert transform(load(rows), tree, ALL).where("prediction = 'yes'").count() == wanted


@pytest.mark.slow
def test_a_tree_of_half_a_million_nodes_scores(spark, load):
    rng, n_inner = np.random.default_rng(0), 2**18 - 1
    forest = Forest.empty(4)
    forest.add_leaves(2 * n_inner + 1)
    nodes = forest.nodes
    nodes["n_children"][:n_inner], nodes["n_rules"][:n_inner] = 2, 1
    nodes["first_child"], nodes["first_rule"] = 1 + offsets(nodes["n_children"]), offsets(nodes["n_rules"])
    forest.rules = np.zeros(n_inner, RULE)
    forest.rules["feature"], forest.rules["threshold"] = (
        rng.integers(20, size=n_inner),
        rng.normal(size=n_inner),
    )
    features = tuple(Feature(f"x{i}", "number") for i in range(20))
    tree = replace(chain(1)[0], forest=forest, features=features, answers=rng.dirichlet([1, 1], len(forest)))
    rows = pa.table({"id": np.arange(2000)} | {each.column: rng.normal(size=2000) for each in features})
    check(tree, rows, load(rows), in_jvm=spark.version >= "4")


@pytest.mark.slow
def test_100000_levels_score(load):
    columns = [nominal("shop", "string", [f"shop {i}" for i in range(100_000)], pa.string(), ["new"])]
    rows = random_rows(columns=columns)
    check(random_tree(0, columns=columns, splits=2), rows, load(rows), in_jvm=None)


def test_one_leaf_needs_no_column(spark):
    check(random_tree(0, splits=0), pa.table({"id": [0, 1]}), spark.range(2))


@pytest.mark.parametrize("names", [["a.b", "`", "${x} 'y'", "*", "x_1"], ["twin", "TWIN"]])
def test_columns_are_kept_whatever_their_names(load, names):
    columns = renamed(COLUMNS.values(), names)
    rows = random_rows(60, columns)
    table = load(rows).select("*", F.lit(1).alias("again"), F.create_map(F.lit(1), F.lit(2)).alias("again"))
    check(random_tree(0, columns=columns, splits=8), rows, table)


def test_the_callers_column_objects_and_filters_still_reach_the_scan(load):
    tree, rows = chain(3)
    table = load(rows)
    kept = transform(table, tree, ALL).where(table["id"] > 2).where("leaf > 0")
    assert "GreaterThan(c0,2)" in plan_of(kept)
    assert kept.count() == 2


@pytest.mark.slow
def test_a_wide_table_scores(load):
    columns = renamed([COLUMNS["double"]] * 300, [f"x{i}" for i in range(300)])
    rows = random_rows(100, columns)
    check(random_tree(0, columns=columns, splits=200), rows, load(rows))


def test_the_vectors_of_the_older_mllib_score(spark):
    slots = [(Feature("v", "number", slot=i), [-0.5, 0, 1.5], None) for i in range(2)]
    vectors = [OldVectors.dense([-1, 2]), OldVectors.sparse(2, {0: 2})]
    table = spark.createDataFrame(list(enumerate(vectors)), ["id", "v"])
    check(random_tree(4, columns=slots), pa.table({"v": [[-1.0, 2.0], [2.0, 0.0]]}), table)


@pytest.mark.parametrize(("most_expanded", "algorithm"), [(3, "cart"), (2, "cart"), (2, "c45")])
def test_dense_sparse_and_null_vectors_and_arrays_score(spark, monkeypatch, most_expanded, algorithm):
    monkeypatch.setattr(scoring_inputs, "_MOST_EXPANDED_SLOTS", most_expanded)
    slots = [(Feature(name, "number", slot=i), [-0.5, 0, 1.5], None) for name in "wv" for i in range(3)]
    tree = random_tree(4, algorithm=algorithm, columns=[*slots, COLUMNS["float"]], splits=30)
    cells = np.random.default_rng(0).choice([-1, 0, 0, 2, np.nan], (60, 3)).tolist()
    vectors = [
        DenseVector(c) if i % 2 else Vectors.sparse(3, {k: x for k, x in enumerate(c) if x})
        for i, c in enumerate(cells)
    ]
    lists = [None, *cells[:0:-1]]
    rows = pa.table({"v": [*cells[:-1], None], "w": lists, "float": [0.3] * 60})
    table = spark.createDataFrame(
        list(zip(range(60), [*vectors[:-1], None], lists, [0.3] * 60, strict=True)),
        ["id", *rows.column_names],
    )
    check(tree, rows, table)
    with pytest.raises(Exception, match="'w' holds a vector of size 1 where 3"):
        transform(table.withColumn("w", F.array(F.lit(1.0))), tree, ALL).collect()


@pytest.mark.parametrize("trained", ["timestamp", "timestamp_ntz"])
def test_timestamps_with_and_without_a_zone_stand_in_for_each_other(spark, load, trained):
    """On the nights when New York's clocks change."""
    times = [
        datetime(2021, *day) + timedelta(minutes=20 * i) for day in [(3, 14), (11, 7)] for i in range(30)
    ]
    thresholds = [(t.replace(tzinfo=UTC).timestamp() + 60) * 1e6 for t in times]
    tree, _ = chain(len(thresholds))
    tree.forest.rules["threshold"] = thresholds
    tree = replace(tree, features=(Feature("x", trained, zone="America/New_York"),))
    offered = pa.timestamp("us", None if trained == "timestamp" else "Europe/Berlin")
    rows = pa.table({"id": range(len(times)), "x": pa.array(times, offered)})
    with setting(spark, "spark.sql.session.timeZone", "Europe/Berlin"):
        check(tree, rows, load(rows))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.withColumnRenamed("x", "xx"), "no feature column 'x'. Did you mean 'xx'"),
        (lambda table: table.withColumn("x", F.lit("1")), "'x' has type string.*trained on a number"),
        (lambda table: table.withColumn("Leaf", F.lit(1)), "already has a column 'leaf'.*leafCol"),
        (lambda table: table.select("*", "x"), "2 columns named 'x'"),
    ],
)
def test_a_bad_column_is_named_before_any_work(spark, change, message):
    table = spark.range(1).select(F.raise_error("ran").cast("double").alias("x"))
    with pytest.raises(SchemaError, match=message):
        transform(change(table), chain(2)[0], ALL)


@pytest.mark.slow
@pytest.mark.parametrize("depth", [3, 1000])
def test_a_stream_scores(spark, tmp_path, depth):
    tree, rows = chain(depth, "c45")
    (tmp_path / "in").mkdir()
    pq.write_table(rows, tmp_path / "in" / "rows.parquet")
    stream = spark.readStream.schema("id long, x double").parquet(str(tmp_path / "in"))
    writer = transform(stream, tree, ALL).writeStream.option("checkpointLocation", str(tmp_path / "progress"))
    writer.trigger(availableNow=True).start(str(tmp_path / "out")).awaitTermination()
    found = spark.read.parquet(str(tmp_path / "out")).orderBy("id").collect()
    expect_scores(
        tree, rows, *zip(*((r.prediction, r.leaf, r.probability.toArray()) for r in found), strict=True)
    )
