"""Exact C4.5 and CART decision trees on Spark and pandas."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that serving imports no pyspark and `--help` imports nothing.
_HOMES = {
    "C45Classifier": "ml.estimators",
    "CARTClassifier": "ml.estimators",
    "CARTRegressor": "ml.estimators",
    "C45ClassificationModel": "ml.models",
    "CARTClassificationModel": "ml.models",
    "CARTRegressionModel": "ml.models",
    "explain": "ml.explain",
    "Tree": "export.tree",
    "entropy": "counts.impurity",
    "gini": "counts.impurity",
    "information_gain": "counts.impurity",
    "SparktreeError": "errors",
    "DataError": "errors",
    "LimitError": "errors",
    "ModelError": "errors",
    "ParameterError": "errors",
    "SchemaError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sparktree' has no attribute {name!r}")
    return getattr(import_module(f"sparktree.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *_HOMES])
