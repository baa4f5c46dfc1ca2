"""Made-up customers, for the tests of the estimators and of deployment."""

import numpy as np
import pandas as pd

from sparktree import C45Classifier, CARTClassifier, CARTRegressor

FEATURES = ["age", "spend", "plan"]
KINDS = ["c45", "cart", "regression"]


def customers(n_rows=300, seed=0):
    """`label` is 0 or 1, `churned` says the same in words, and `value` is a whole number."""
    random = np.random.default_rng(seed)
    age = random.integers(18, 80, n_rows).astype(float)
    spend = random.normal(50, 20, n_rows).round(2)
    plan = random.choice(["basic", "plus", "family"], n_rows)
    risk = 0.1 + 0.45 * (age < 40) + 0.35 * ((plan == "basic") & (spend < 60))
    label = (random.random(n_rows) < risk).astype(int)
    return pd.DataFrame(
        {
            "age": age,
            "spend": spend,
            "plan": plan,
            "label": label,
            "churned": np.where(label, "yes", "no"),
            "value": (100 * risk + random.normal(0, 5, n_rows)).round(),
        }
    )


def estimator_of(kind, **params):
    if kind == "c45":
        return C45Classifier(**{"inputCols": FEATURES, "minInstancesPerNode": 10} | params)
    if kind == "cart":
        return CARTClassifier(**{"inputCols": FEATURES, "cp": 0.005} | params)
    return CARTRegressor(**{"inputCols": FEATURES, "labelCol": "value", "cp": 0.005} | params)


def to_spark(spark, frame):
    """From Python rows, so that it is the same with any versions of pandas and Arrow."""
    types = {"f": "double", "i": "long", "b": "boolean"}
    schema = ", ".join(f"`{name}` {types.get(dtype.kind, 'string')}" for name, dtype in frame.dtypes.items())
    return spark.createDataFrame(frame.astype(object).where(frame.notna(), None).to_numpy().tolist(), schema)


def column_of(table, name):
    return [row[0] for row in table.select(name).collect()]


def splits_of(tree):
    """A tree apart from its sums of floats, which depend on the order of adding."""
    return [(node.split, node.rows) for node in tree.nodes]
