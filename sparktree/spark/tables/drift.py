"""How many rows to be scored hold values that training never saw."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sparktree.spark.tables.metrics import used_features
from sparktree.spark.tables.table import Table, add_up, tally
from sparktree.tree.columns import find_column
from sparktree.tree.fitted import FittedTree

_ROWS, _FEATURES = 0, 1  # parts of the tally


def drift(table: Table, tree: FittedTree) -> dict[str, Any]:
    """Only the features that the tree reads are looked at."""
    features = used_features(tree)
    sums = add_up(table, features, partial(_count, tree)).sort_values("key")
    n_rows, unseen, outside = map(int, sums.loc[sums["part"] == _ROWS, ["a", "b", "c"]].sum())
    found = sums[(sums["part"] == _FEATURES) & (sums["a"] > 0)]
    odd = [(features[int(i)], int(rows)) for i, rows in zip(found["key"], found["a"], strict=True)]

    def shares(rows: int, is_nominal: bool) -> dict[str, Any]:
        by_column = {feature.name: count for feature, count in odd if feature.is_nominal == is_nominal}
        return {"rows": rows, "share": rows / max(n_rows, 1), "columns": by_column}

    return {
        "rows": n_rows,
        "unseen_categories": shares(unseen, True),
        "outside_training_range": shares(outside, False),
    }


def _count(tree: FittedTree, batch: pa.RecordBatch) -> list[pd.DataFrame]:
    features = used_features(tree)
    odd = np.zeros((len(features), len(batch)), bool)
    for marks, feature, values in zip(odd, features, tree.encode(batch).wide, strict=True):
        if feature.is_nominal:
            column = batch.column(find_column(feature.column, batch.schema.names, "feature"))
            is_missing = pc.is_null(column, nan_is_null=True).to_numpy(zero_copy_only=False)
            marks[:] = np.isnan(values) & ~is_missing
        elif feature.low is not None:
            marks[:] = (values < feature.low) | (values > feature.high)
    is_nominal = np.array([feature.is_nominal for feature in features], bool)
    unseen, outside = odd[is_nominal].any(axis=0).sum(), odd[~is_nominal].any(axis=0).sum()
    return [
        tally(_ROWS, a=len(batch), b=unseen, c=outside),
        tally(_FEATURES, np.arange(len(features)), odd.sum(axis=1)),
    ]
