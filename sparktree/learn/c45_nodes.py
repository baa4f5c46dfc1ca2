"""The arithmetic of C4.5's nodes, which growing and pruning share."""

import numpy as np
from numpy import ndarray

from sparktree.counts.gains import DUST
from sparktree.counts.tally import Tally
from sparktree.learn.grower import fill
from sparktree.tree.forest import BLEND, Forest


def class_weights(totals: ndarray) -> ndarray:
    return totals[:, : totals.shape[1] // 2]


def weights_of(totals: ndarray) -> ndarray:
    return class_weights(totals).sum(axis=1)


def errors_of(totals: ndarray) -> ndarray:
    return weights_of(totals) - class_weights(totals).max(axis=1, initial=0)


def x_log_x(weights: ndarray) -> ndarray:
    return weights * np.log(np.where(weights >= DUST, weights, 1))


def information(totals: ndarray) -> ndarray:
    """Weight times entropy, in nats."""
    return x_log_x(weights_of(totals)) - x_log_x(class_weights(totals)).sum(axis=1)


def with_unknowns(known: Tally, owners: ndarray, unknown: Tally) -> tuple[Tally, ndarray, ndarray]:
    """Give each branch its share of the rows with an unknown value. owners[branch] is its place in `unknown`.

    Returns the branches' totals and shares, and each owner's gain.
    """
    size, weights = len(unknown.rows), weights_of(known.totals)
    whole = np.zeros_like(unknown.totals)
    np.add.at(whole, owners, known.totals)
    all_known, even = weights_of(whole)[owners], 1 / np.bincount(owners, minlength=size)[owners]
    shares = np.divide(weights, all_known, out=even, where=all_known >= DUST)
    shares[shares <= DUST] = 0
    filled = Tally(
        known.rows + (shares > 0) * unknown.rows[owners],
        known.totals + shares[:, None] * unknown.totals[owners],
    )
    return filled, shares, information(whole) - np.bincount(owners, information(known.totals), size)


def share_out(forest: Forest, parents: ndarray, known: Tally, unknown: Tally) -> None:
    """Fill these nodes' children, and let later rows with an unknown value through."""
    children = forest.children(parents)
    filled, shares, gains = with_unknowns(known, forest.per_child(parents, np.arange(len(parents))), unknown)
    fill(forest, children, filled)
    forest.nodes["share"][children] = shares
    forest.nodes["gain"][parents], forest.nodes["fallback"][parents] = gains, BLEND
