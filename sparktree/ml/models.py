"""The three fitted models."""

import json
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pyspark.ml import Model
from pyspark.ml.linalg import DenseVector

from sparktree.errors import ParameterError, SchemaError
from sparktree.export.scored import Outputs, in_slots, transform_frame, vector_slots
from sparktree.export.tree import Tree
from sparktree.ml import checks
from sparktree.ml.params import (
    OUTPUTS,
    C45Params,
    CARTClassifierParams,
    CARTParams,
    CARTRegressorParams,
    ClassifierParams,
)
from sparktree.ml.saving import Saveable
from sparktree.spark import scoring
from sparktree.tree.fitted import FittedTree
from sparktree.tree.stored import read_tree

_SCORING = (*OUTPUTS, "thresholds", "featuresCol")


class TreeModel(Model, Saveable):
    """A fitted tree, with the parameters of the estimator that made it."""

    def __init__(self, tree: FittedTree) -> None:
        super().__init__()
        self._tree = Tree.of(tree)

    @property
    def tree(self) -> Tree:
        """The tree that `transform` scores with. It needs no Spark."""
        return self._tree

    @property
    def depth(self) -> int:
        return self.tree.depth

    @property
    def numNodes(self) -> int:
        return len(self.tree.forest)

    @property
    def numFeatures(self) -> int:
        return len(self.tree.features)

    @property
    def featureImportances(self) -> DenseVector:
        """Follows `tree.features`. `tree.importance` has the same numbers by name."""
        importance = self.tree.importance
        return DenseVector([importance[feature.name] for feature in self.tree.features])

    @property
    def toDebugString(self) -> str:
        return f"{self!r}\n{self.tree}"

    def predict(self, row: Any) -> Any:
        """The prediction for one row: a Vector or list that follows `tree.features`, a Row or a dict."""
        return self.tree.predict(self._frame_of(row)).tolist()[0]

    def predictLeaf(self, row: Any) -> int:
        return int(self.tree.leaves(self.tree.encode(self._frame_of(row)))[0])

    def setParams(self, **params: Any) -> Self:
        for name in params:
            if self.hasParam(name) and name not in _SCORING:
                raise ParameterError(
                    f"{name} cannot change a fitted model. Set it on the estimator and refit."
                )
        return self._set(**params)

    def clear(self, param: Any) -> None:
        self._set(**{param.name: self._defaultParamMap[self._resolveParam(param)]})
        super().clear(param)

    def __repr__(self) -> str:
        sizes = ("depth", "numNodes", "numClasses", "numFeatures")
        listed = ", ".join(f"{size}={getattr(self, size)}" for size in sizes if hasattr(self, size))
        return f"{type(self).__name__}: uid={self.uid}, {listed}"

    def _transform(self, dataset: Any) -> Any:
        outputs = Outputs(*(self.getOrDefault(name) if self.hasParam(name) else None for name in OUTPUTS))
        if isinstance(checks.table(dataset), pd.DataFrame):
            return transform_frame(dataset, self.tree, outputs)
        return scoring.transform(dataset, self.tree, outputs)

    def _set(self, **params: Any) -> Self:
        tree = self._tree
        if "thresholds" in params:
            tree = _with_thresholds(tree, self._checked("thresholds", params["thresholds"]))
        if "featuresCol" in params:
            tree = _reading(tree, self._checked("featuresCol", params["featuresCol"]))
        super()._set(**params)
        self._tree = tree
        return self

    def _frame_of(self, row: Any) -> pd.DataFrame:
        if hasattr(row, "asDict") or isinstance(row, dict | pd.Series):
            return pd.DataFrame([row.asDict() if hasattr(row, "asDict") else dict(row)])
        values = list(row.toArray() if hasattr(row, "toArray") else row)
        if len(values) != self.numFeatures:
            raise SchemaError(f"The model has {self.numFeatures} features, but the row has {len(values)}.")
        cells: dict[str, Any] = {}
        for feature, value in zip(self.tree.features, values, strict=True):
            if feature.slot is None:
                cells[feature.column] = value
            else:
                cells.setdefault(feature.column, []).append(value)
        return pd.DataFrame([cells])

    def _document(self) -> dict[str, Any]:
        return json.loads(self.tree.to_json())

    @classmethod
    def _from_text(cls, text: str, origin: str) -> Self:
        return cls(read_tree(text, origin))


def _with_thresholds(tree: Tree, thresholds: list[float] | None) -> Tree:
    if thresholds is None:
        return tree.with_thresholds(None)
    slots = vector_slots(tree)
    if len(thresholds) == slots[-1] + 1:
        return tree.with_thresholds([thresholds[slot] for slot in slots])
    return tree.with_thresholds(thresholds)  # one for each class, with none for the empty slots


def _reading(tree: Tree, column: str) -> Tree:
    """The same tree, reading its one column under another name."""
    names = {feature.column for feature in tree.features}
    if not column or names == {column}:
        return tree
    if len(names) > 1:
        raise ParameterError(f"featuresCol names one column, but the model was trained on {len(names)}.")
    return replace(tree, features=tuple(replace(feature, column=column) for feature in tree.features))


class ClassificationModel(TreeModel, ClassifierParams):
    @property
    def numClasses(self) -> int:
        """The size of the probability vector: 3 for the labels 1 and 2, as in MLlib."""
        return vector_slots(self.tree)[-1] + 1

    def predictProbability(self, row: Any) -> DenseVector:
        probabilities: np.ndarray = self.tree.predict_proba(self._frame_of(row))
        return DenseVector(in_slots(self.tree, probabilities)[0])

    predictRaw = predictProbability


class CARTModel(TreeModel, CARTParams):
    def prune(self, cp: float) -> Self:
        """A smaller model, with no refit. `tree.cp_table` lists the choices."""
        cp = self._checked("cp", cp)
        smaller = self.copy()
        smaller._tree = self.tree.prune(cp)
        return smaller._set(cp=cp)


class C45ClassificationModel(ClassificationModel, C45Params):
    """Fitted by `C45Classifier`."""


class CARTClassificationModel(ClassificationModel, CARTModel, CARTClassifierParams):
    """Fitted by `CARTClassifier`."""


class CARTRegressionModel(CARTModel, CARTRegressorParams):
    """Fitted by `CARTRegressor`."""
