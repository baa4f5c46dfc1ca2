"""The three estimators."""

from typing import Any, ClassVar, TypeVar

from pyspark.ml import Estimator

from sparktree.ml import checks
from sparktree.ml.fitting import fit_tree
from sparktree.ml.models import (
    C45ClassificationModel,
    CARTClassificationModel,
    CARTRegressionModel,
    TreeModel,
)
from sparktree.ml.params import C45Params, CARTClassifierParams, CARTRegressorParams
from sparktree.ml.saving import Saveable

M = TypeVar("M", bound=TreeModel)


class TreeEstimator(Estimator[M], Saveable):
    _model_class: ClassVar[type[TreeModel]]

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self._set(**params)

    def _fit(self, dataset: Any) -> M:
        model: Any = self._model_class(fit_tree(checks.table(dataset), self.settings()))
        # With the estimator's uid, as in MLlib, the model answers to the estimator's param maps.
        return self._copyValues(model._resetUid(self.uid))


class C45Classifier(TreeEstimator[C45ClassificationModel], C45Params):
    """Quinlan's C4.5: gain ratio, a branch for each category, fractional rows and error-based pruning.

    Parameters are keywords, listed by `explainParams()`. `fit` takes a Spark or a pandas DataFrame.
    """

    _model_class = C45ClassificationModel


class CARTClassifier(TreeEstimator[CARTClassificationModel], CARTClassifierParams):
    """Breiman's classification tree: binary splits, surrogates and cost-complexity pruning.

    Parameters are keywords, listed by `explainParams()`. `fit` takes a Spark or a pandas DataFrame.
    """

    _model_class = CARTClassificationModel


class CARTRegressor(TreeEstimator[CARTRegressionModel], CARTRegressorParams):
    """Breiman's regression tree: each leaf predicts the weighted mean of its rows.

    Parameters are keywords, listed by `explainParams()`. `fit` takes a Spark or a pandas DataFrame.
    """

    _model_class = CARTRegressionModel
