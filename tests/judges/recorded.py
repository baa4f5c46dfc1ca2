"""Trees recorded from J48 and rpart."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.judges.compare import assert_same_table, assert_same_tree

CASES = sorted((Path(__file__).parents[1] / "data" / "reference").glob("cases/*/*.json"))
RECORDED_DIGITS = 1e-6


class RecordedCase:
    def __init__(self, path):
        self.record = record = json.loads(path.read_text("utf-8"))
        self.estimator = record["estimator"]
        self.params = {"labelCol": record["label"], "pruning": "error"} | record["params"]
        self.train, self.test = (
            pd.read_parquet(path.parents[2] / "data" / f"{record['data']}.{part}.parquet")
            for part in ("train", "test")
        )

    def check(self, tree):
        """`tree` is a judge or a `sparktree.Tree`."""
        record, answers = self.record, self.record["test"]
        assert_same_tree(tree.to_dict(), record["tree"], RECORDED_DIGITS)
        if "probability" in answers:
            np.testing.assert_allclose(
                tree.predict_proba(self.test), answers["probability"], atol=RECORDED_DIGITS
            )
            assert list(tree.predict(self.test)) == answers["prediction"]
        else:
            np.testing.assert_allclose(tree.predict(self.test), answers["prediction"], RECORDED_DIGITS)
        if "cp_table" in record:
            assert_same_table(tree.cp_table, pd.DataFrame(record["cp_table"]), RECORDED_DIGITS)
        if credits := record.get("importance"):
            shares = {name: credits.get(name, 0) / sum(credits.values()) for name in tree.importance}
            assert tree.importance == pytest.approx(shares, abs=RECORDED_DIGITS)
