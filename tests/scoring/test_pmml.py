from xml.etree import ElementTree

import pyarrow as pa
import pytest
from pypmml import Model, PMMLContext

from sparktree.errors import LimitError
from sparktree.tree.columns import ordered_values
from tests.scoring.reference import REFERENCE, reference_case
from tests.scoring.trees import (
    AWKWARD,
    COLUMNS,
    chain,
    each_way_to_answer,
    expect_scores,
    nominal,
    random_rows,
    random_tree,
    renamed,
)

# PMML's numbers are doubles, so the code 2**53 + 1 is left out.
PLAIN = [
    *(each for name, each in COLUMNS.items() if name != "code"),
    nominal("code", "number", [-3, 0, 7], pa.int64(), [1]),
]


@pytest.fixture(scope="module", autouse=True)
def evaluator():
    yield
    PMMLContext.shutdown()


def check(tree, rows):
    model, fields = Model.fromString(tree.to_pmml()), [tree.features[i] for i in tree.used_features]
    cells = [
        rows[each.column].to_pylist()
        if each.is_nominal
        else ordered_values(rows[each.column].combine_chunks()).tolist()
        for each in fields
    ]
    records = [[column[row] for column in cells] for row in range(len(rows))]
    found = [model.predict(record) for record in records]
    shares, (prediction, leaves) = [row[:-2] for row in found], zip(*(row[-2:] for row in found), strict=True)
    expect_scores(tree, rows, prediction, None, shares if tree.classes else None)
    for leaf, wanted in zip(leaves, tree.leaves(tree.encode(rows)), strict=True):
        is_divided = tree.algorithm == "c45" and tree.nodes[wanted].children
        assert leaf == str(wanted) or (is_divided and not leaf)


@each_way_to_answer(("<a>", "${x}", "it's"))
def test_every_type_and_rule_gives_the_trees_answers(options):
    check(random_tree(len(str(options)), columns=PLAIN, splits=50, **options), random_rows(300, PLAIN))


@pytest.mark.parametrize("name", REFERENCE)
def test_reference_sets_give_the_trees_answers(name):
    tree, rows = reference_case(name)
    check(tree, rows)


@pytest.mark.parametrize("algorithm", ["cart", "c45"])
def test_awkward_names_and_categories_stay_text(algorithm):
    names = ["it's", 'a "b"', "back\\", "${x}", "x\ny", "NULL", "<b>, &amp;", "就寝", "prediction"]
    columns = renamed([nominal("", "string", AWKWARD, pa.string(), ["unseen"])] * len(names), names)
    tree = random_tree(0, algorithm, columns=columns, splits=30)
    fields = ElementTree.fromstring(tree.to_pmml()).findall(".//{*}DataField")
    assert [each.get("name") for each in fields] == [*names, "y"]
    assert [value.get("value") for value in fields[0]] == sorted(AWKWARD)
    check(tree, random_rows(300, columns))


@pytest.mark.parametrize(("algorithm", "strategy"), [("cart", "defaultChild"), ("c45", "weightedConfidence")])
def test_a_tree_1000_levels_deep_is_written_with_its_algorithms_strategy(algorithm, strategy):
    model = ElementTree.fromstring(chain(1000, algorithm)[0].to_pmml()).find("{*}TreeModel")
    assert model.get("missingValueStrategy") == strategy
    assert len(model.findall(".//{*}Node")) == 2001


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (nominal("x", "string", ["a", "\x01"], pa.string()), "control character"),
        (nominal("x", "number", [2**53, 2**53 + 1], pa.int64()), "too long for a double"),
    ],
)
def test_what_pmml_cannot_hold_is_refused(column, message):
    with pytest.raises(LimitError, match=message):
        random_tree(0, columns=[column]).to_pmml()
