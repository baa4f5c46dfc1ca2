"""Models that earlier releases saved must open and answer as they did.

Never rewrite these folders: a new format version gets a folder of its own. They were fitted on made-up
customers, and answers.json holds some rows with what `transform` gave for them at the time.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sparktree
from sparktree.tree.stored import VERSION

SAVED = Path(__file__).with_name("saved")


@pytest.mark.parametrize("version", range(1, VERSION + 1))
@pytest.mark.parametrize("kind", ["C45ClassificationModel", "CARTClassificationModel", "CARTRegressionModel"])
def test_a_model_from_each_format_version_answers_as_it_did(kind, version):
    folder = SAVED / f"version-{version}"
    recorded = json.loads((folder / "answers.json").read_text())
    rows, answers = pd.DataFrame(recorded["rows"]), recorded[kind]

    model = getattr(sparktree, kind).load(folder / kind)
    scored = model.transform(rows)

    assert sparktree.Tree.load(folder / kind) == model.tree
    assert (list(scored.prediction), list(scored.leaf)) == (answers["prediction"], answers["leaf"])
    if "probability" in answers:
        np.testing.assert_allclose(np.stack(scored.probability), answers["probability"], rtol=1e-12)
