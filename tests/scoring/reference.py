"""Trees fitted on the public reference sets, with their test rows and rows on and beside each threshold."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sparktree
from tests.judges.recorded import CASES, RecordedCase
from tests.scoring.trees import beside

_SHARED = sorted((Path(__file__).parents[3] / "shared" / "reference").glob("cases/*/*.json"))
# One case for each algorithm and data set: the one with the largest tree.
_BY_SIZE = sorted(_SHARED or CASES, key=lambda path: path.stat().st_size)
_PATHS = {f"{path.parent.name}-{path.stem.split('-')[0]}": path for path in _BY_SIZE}
_QUICK = ("c45-labor", "cart-r_stagec")
REFERENCE = [pytest.param(name, marks=[] if name in _QUICK else pytest.mark.slow) for name in sorted(_PATHS)]


@cache
def reference_case(name):
    case = RecordedCase(_PATHS[name])
    tree = getattr(sparktree, case.estimator)(**case.params).fit(case.train).tree
    train = case.train.astype(dict.fromkeys(case.train.select_dtypes("number"), float))
    leaves = tree.leaves(tree.encode(train))
    example = dict(zip(leaves.tolist(), range(len(train)), strict=True))  # a row that reaches each node
    probes = []
    for node in reversed(tree.nodes):
        if (row := example.get(node.id)) is None:
            continue
        example[node.parent] = row
        skipped = {}
        for rule in filter(None, [node.split, *node.surrogates]):
            column = tree.features[rule.feature].column
            cells = beside([rule.threshold]) if hasattr(rule, "threshold") else []
            probes += [(row, skipped | {column: cell}) for cell in [*cells, None]]
            skipped = skipped | {column: None}
    records = train.to_dict("records")
    rows = pd.concat(
        [case.test.head(1000), pd.DataFrame([records[row] | changes for row, changes in probes])]
    )
    rows = rows.astype(train.dtypes.to_dict()).drop(columns=tree.label.column)
    return tree, pa.Table.from_pandas(rows, preserve_index=False).add_column(0, "id", [np.arange(len(rows))])
