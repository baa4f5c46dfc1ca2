from functools import partial

import numpy as np
import pyarrow as pa
import pytest

from sparktree.errors import LimitError, ParameterError, SchemaError
from sparktree.export.sql.dialects import DIALECTS
from sparktree.tree.schema import Feature
from tests.scoring import engines
from tests.scoring.reference import REFERENCE, reference_case
from tests.scoring.trees import (
    AWKWARD,
    COLUMNS,
    balanced,
    chain,
    each_way_to_answer,
    expect_scores,
    nominal,
    random_rows,
    random_tree,
    renamed,
)


@pytest.fixture(scope="module")
def postgresql():
    with engines.postgresql() as database:
        yield database


@pytest.fixture(params=DIALECTS)
def dialect(request):
    return request.param


@pytest.fixture
def run(request, dialect, tmp_path):
    if dialect == "spark":
        return partial(engines.run_spark, request.getfixturevalue("spark"), tmp_path)
    if dialect == "postgresql":
        return partial(engines.run_postgresql, request.getfixturevalue("postgresql"))
    return {"duckdb": engines.run_duckdb, "sqlite": engines.run_sqlite}[dialect]


@pytest.fixture
def check(run, dialect):
    def check(tree, rows, columns=None):
        query = tree.to_sql(dialect, probabilities=bool(tree.classes), leaf=True, columns=columns)
        found = run(query, rows.rename_columns(columns or {}))
        prediction, *shares, leaves = found.values()
        expect_scores(tree, rows, prediction, leaves, np.transpose(shares) if tree.classes else None)
        return found

    return check


@each_way_to_answer(("", "${x}", "it's\n"))
def test_every_type_and_rule_gives_the_trees_answers(check, options):
    check(random_tree(len(str(options)), splits=50, **options), random_rows(1000))


@pytest.mark.slow
@pytest.mark.parametrize("column", COLUMNS)
def test_each_type_on_its_own_splits_exactly(check, column):
    columns = [COLUMNS[column]]
    check(random_tree(0, "c45", columns=columns, splits=30), random_rows(columns=columns))


@pytest.mark.parametrize("name", REFERENCE)
def test_reference_sets_give_the_trees_answers(check, name):
    tree, rows = reference_case(name)
    folded = [column.lower() for column in rows.column_names]
    twins = [column for i, column in enumerate(rows.column_names) if column.lower() in folded[:i]]
    check(tree, rows, {column: f"{column} 2" for column in twins})


@pytest.mark.parametrize("algorithm", ["cart", "c45"])
def test_awkward_names_and_categories_stay_text(check, algorithm):
    names = ["it's", 'a "b"', "`c`.d", "back\\", "${spark.app.name}", "x\ny", "NULL", "<b>, --", "就寝", "t"]
    columns = renamed([nominal("", "string", AWKWARD, pa.string(), ["unseen"])] * len(names), names)
    check(random_tree(0, algorithm, columns=columns, splits=30), random_rows(columns=columns))


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["cart", "c45"])
def test_a_tree_1000_levels_deep_runs(check, algorithm):
    check(*chain(1000, algorithm))


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["cart", "c45"])
def test_the_bushiest_tree_that_sqlite_is_given_runs(algorithm):
    tree, rows = balanced(12, algorithm)
    found = engines.run_sqlite(tree.to_sql("sqlite", leaf=True), rows.slice(0, 50))
    expect_scores(tree, rows.slice(0, 50), found["prediction"], found["leaf"])


def test_slots_are_read_from_an_array(check):
    slots = [(Feature("v", "number", slot=i), [-0.5, 0, 1.5], None) for i in range(3)]
    cells = np.random.default_rng(0).choice([-1, 0, 2, np.nan], (40, 3)).tolist()
    check(random_tree(0, columns=slots, splits=10), pa.table({"id": range(41), "v": [*cells, None]}))


@pytest.mark.parametrize("algorithm", ["cart", "c45"])
def test_one_leaf_gives_a_constant(check, algorithm):
    found = check(random_tree(0, algorithm, splits=0), pa.table({"id": [0, 1]}))
    assert list(found) == ["prediction", "probability_no", "probability_yes", "leaf"]


def test_by_default_only_the_prediction_is_added(run, dialect):
    tree, rows = chain(3, "c45")
    assert list(run(tree.to_sql(dialect), rows)) == ["prediction"]


def test_sqlite_takes_text_that_is_no_number_for_missing():
    tree, _ = chain(3)
    found = engines.run_sqlite(
        tree.to_sql("sqlite", leaf=True), pa.table({"id": range(3), "x": ["", "NA", "1"]})
    )
    assert list(found["leaf"]) == tree.leaves(tree.encode(pa.table({"x": [None, None, 1.0]}))).tolist()


def test_a_table_is_named_by_quoted_parts():
    tree, _ = chain(1)
    assert 'FROM "shop"."2024; --" AS t' in tree.to_sql("postgresql", "shop.2024; --")
    assert "FROM `a.b` AS t" in tree.to_sql("spark", ["a.b"])


@pytest.mark.slow
def test_a_tree_past_an_engines_limits_is_refused():
    with pytest.raises(LimitError, match="nested 13 deep"):
        balanced(13)[0].to_sql("sqlite")
    with pytest.raises(LimitError, match="characters"):
        balanced(13, "c45")[0].to_sql("spark")


def test_what_an_engine_cannot_run_is_refused():
    with pytest.raises(LimitError, match="NUL"):
        random_tree(0, "c45", columns=[nominal("x", "string", ["a", "\0"], pa.string())]).to_sql("postgresql")
    with pytest.raises(SchemaError, match="letter case"):
        random_tree(0, columns=renamed(COLUMNS.values(), "xX")).to_sql("duckdb")
    with pytest.raises(SchemaError, match="already has a column 'leaf'"):
        random_tree(0, columns=renamed(COLUMNS.values(), ["Leaf"])).to_sql("duckdb", leaf=True)
    with pytest.raises(ParameterError, match="spark, postgresql, duckdb, sqlite"):
        chain(1)[0].to_sql("oracle")
