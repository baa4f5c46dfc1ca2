import numpy as np
import pandas as pd
import pytest

from sparktree.errors import ParameterError, SchemaError
from sparktree.export.scored import Outputs, transform_frame, vector_slots
from tests.scoring.trees import chain, expect_scores, random_rows, random_tree

ALL = Outputs("prediction", "probability", "raw", "leaf", "why")


@pytest.mark.parametrize("algorithm", ["cart", "c45"])
def test_outputs_follow_the_callers_index_and_columns(algorithm):
    tree, frame = random_tree(1, algorithm), random_rows().to_pandas().iloc[::-1]
    frame.index = frame.index // 2
    frame[7] = frame["id"]
    before = frame.copy()

    scored = transform_frame(frame, tree, ALL)

    assert list(scored.columns) == [*frame.columns, "prediction", "probability", "raw", "leaf", "why"]
    pd.testing.assert_frame_equal(scored[frame.columns], before)
    expect_scores(tree, frame, scored["prediction"], scored["leaf"], np.stack(scored["probability"]))
    assert list(scored["why"]) == list(tree.reasons(frame))
    scored.iloc[0, 0] = -1
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("classes", "slots"),
    [
        ((1, 2), [1, 2]),
        ((0, 999), [0, 999]),
        ((0, 1000), [0, 1]),
        ((-1, 1), [0, 1]),
        ((1, 1.5), [0, 1]),
        (("1", "2"), [0, 1]),
    ],
)
def test_a_small_whole_label_is_its_own_slot(classes, slots):
    tree = random_tree(0, classes=classes, splits=0)
    (vector,) = transform_frame(pd.DataFrame({"id": [0]}), tree, ALL)["probability"]
    assert vector_slots(tree) == slots
    assert len(vector) == slots[-1] + 1
    assert vector[slots].tolist() == tree.answers[0].tolist()


def test_an_empty_frame_gets_empty_outputs():
    tree, rows = chain(2)
    assert transform_frame(rows.to_pandas().head(0), tree, ALL).shape == (0, 7)


def test_output_names_must_be_free():
    tree, rows = chain(2)
    with pytest.raises(SchemaError, match=r"already has a column 'id'.*rawPredictionCol"):
        transform_frame(rows.to_pandas(), tree, Outputs(raw_prediction="id"))
    with pytest.raises(ParameterError, match="both named 'prediction'"):
        transform_frame(rows.to_pandas(), tree, Outputs(leaf="prediction"))
