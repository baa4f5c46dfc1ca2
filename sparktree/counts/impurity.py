"""Impurities of class counts, for people: the kernels in gains.py work in totals instead."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from sparktree.errors import ParameterError


def _shares(counts: ArrayLike) -> np.ndarray:
    array = np.asarray(counts, float)
    if array.ndim != 1 or not (np.isfinite(array) & (array >= 0)).all():
        raise ParameterError(
            f"Counts must be a flat list of finite numbers, none negative, but are {counts!r}."
        )
    return array / (array.sum() or 1)


def entropy(counts: ArrayLike, base: float = 2) -> float:
    """In bits by default. With n classes, base n scales it to 0..1."""
    if not base > 1:
        raise ParameterError(f"base must be above 1, but is {base!r}.")
    shares = _shares(counts)
    shares = shares[shares > 0]
    return float(-(shares * np.log2(shares)).sum() / np.log2(base)) + 0.0


def gini(counts: ArrayLike) -> float:
    """The chance that two rows, drawn with replacement, differ in class."""
    shares = _shares(counts)
    return float((shares * (1 - shares)).sum())


def weighted_impurity(sizes: ArrayLike, impurities: ArrayLike) -> float:
    """The children's impurities, averaged by their sizes."""
    return float(_shares(sizes) @ np.asarray(impurities, float))


def information_gain(
    parent_counts: ArrayLike, children_counts: ArrayLike, impurity: Callable[[ArrayLike], float] = entropy
) -> float:
    """The parent's impurity less the children's, each child given as its class counts."""
    children = np.asarray(children_counts, float)
    if children.ndim != 2 or children.shape[1:] != np.shape(parent_counts):
        raise ParameterError("Give each child as a list of counts, with the same classes as the parent.")
    return impurity(parent_counts) - weighted_impurity(
        children.sum(axis=1), [impurity(child) for child in children]
    )
