"""What a CART node answers, and what its rows cost under an answer (Breiman et al. 1984)."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from sparktree.counts.gains import ENTROPY, GINI, VARIANCE
from sparktree.errors import ParameterError
from sparktree.learn.settings import Settings
from sparktree.learn.training_set import by_class
from sparktree.tree.fitted import cheapest
from sparktree.tree.forest import Forest
from sparktree.tree.schema import Label


def _normalised(weights: ndarray) -> ndarray:
    totals = weights.sum(axis=1, keepdims=True)
    return weights / np.where(totals > 0, totals, 1)


class Regression:
    criterion, n_classes, split_factors, losses = VARIANCE, 0, None, None

    def weights(self, totals: ndarray) -> ndarray:
        return totals[:, 0]

    def impurities(self, totals: ndarray) -> ndarray:
        return totals[:, 2]

    def key_scales(self, totals: ndarray) -> ndarray:
        return np.sqrt(totals[:, 2] / totals[:, 0])

    def answers(self, forest: Forest, ids: ndarray) -> ndarray:
        return np.clip(forest.totals[ids, 1], forest.nodes["low"][ids], forest.nodes["high"][ids])[:, None]

    def risks(self, totals: ndarray, answers: ndarray) -> ndarray:
        return totals[:, 2] + totals[:, 0] * (totals[:, 1] - answers[:, 0]) ** 2


@dataclass(frozen=True)
class Classification:
    criterion: int
    n_classes: int
    prunes_by_error: bool
    risk_factors: ndarray  # prior / share of the training weight
    split_factors: ndarray | None  # those, tilted by the losses; None if all are 1
    losses: ndarray | None

    @classmethod
    def of(cls, label: Label, class_weights: ndarray, settings: Settings) -> "Classification":
        priors = shares = class_weights / class_weights.sum()
        if settings.priors is not None:
            priors = np.array(by_class(settings.priors, label, "priors"), float)
        losses = None if settings.loss_matrix is None else _loss_matrix(label, settings)
        risk_factors = priors / shares
        split_factors = None if settings.priors is None else risk_factors
        if losses is not None:
            split_factors = risk_factors * losses.sum(axis=1) / (priors @ losses.sum(axis=1))
        criterion = ENTROPY if settings.impurity == "entropy" else GINI
        return cls(criterion, len(shares), settings.pruning == "error", risk_factors, split_factors, losses)

    def weights(self, totals: ndarray) -> ndarray:
        return totals[:, : self.n_classes].sum(axis=1)

    def impurities(self, totals: ndarray) -> ndarray:
        weights = self._tilted(totals[:, : self.n_classes])
        shares = _normalised(weights)
        each = 1 - shares if self.criterion == GINI else -np.log(np.where(shares > 0, shares, 1))
        return (weights * each).sum(axis=1)

    def key_scales(self, totals: ndarray) -> ndarray:
        return np.ones(len(totals))

    def answers(self, forest: Forest, ids: ndarray) -> ndarray:
        answers = _normalised(forest.totals[ids, : self.n_classes] * self.risk_factors)
        if self.n_classes == 2:
            clipped = np.clip(answers[:, 1], forest.nodes["low"][ids], forest.nodes["high"][ids])
            moved = clipped != answers[:, 1]
            answers[moved, 0], answers[:, 1] = 1 - clipped[moved], clipped
        return answers

    def risks(self, totals: ndarray, answers: ndarray) -> ndarray:
        return (totals[:, : self.n_classes] * self.row_costs(answers, self.criterion)).sum(axis=1)

    def row_costs(self, answers: ndarray, criterion: int) -> ndarray:
        """[answer, class]: what a row of that class and of weight 1 costs."""
        if self.prunes_by_error:
            if self.losses is None:
                return self.risk_factors * (np.arange(self.n_classes) != cheapest(1 - answers)[:, None])
            return self.risk_factors * self.losses.T[cheapest(answers @ self.losses)]
        shares = answers if self.losses is None else _normalised(answers * self.losses.sum(axis=1))
        if criterion == GINI:
            return self._tilted((1 - shares) ** 2 + ((shares**2).sum(axis=1, keepdims=True) - shares**2))
        return self._tilted(-np.log(np.maximum(shares, np.finfo(float).tiny)))

    def _tilted(self, by_class: ndarray) -> ndarray:
        return by_class if self.split_factors is None else by_class * self.split_factors


Objective = Regression | Classification


def _loss_matrix(label: Label, settings: Settings) -> ndarray:
    rows = by_class(settings.loss_matrix or {}, label, "lossMatrix", {})
    losses = np.array([by_class(row, label, "lossMatrix", np.nan) for row in rows], float)
    losses = np.where(np.isnan(losses), 1 - np.eye(len(rows)), losses)
    if losses.diagonal().any() or (losses < 0).any() or not losses.any(axis=1).all():
        raise ParameterError(
            "lossMatrix[true][predicted] must be 0 for a right prediction, never negative, and positive "
            "for at least one mistake in each row."
        )
    return losses
