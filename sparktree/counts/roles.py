"""What each column of a training table is for, and where its values are kept."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from sparktree.tree.schema import Feature, Label
from sparktree.tree.values import SPARSE

_DENSEST = 0.1  # a vector column with more of its slots set is quicker to work on with its zeros


class RowSize(NamedTuple):
    """Of an average row."""

    n_features: int
    n_dense: int
    n_cells: float  # values of sparse features that are not zero
    value_bytes: int


@dataclass(frozen=True)
class Roles:
    """What each column is for. A nominal feature's levels are empty, as they are not yet known."""

    features: tuple[Feature, ...]
    is_narrow: ndarray  # [feature]: a float32 holds it exactly
    label: Label
    is_regression: bool
    weight: str | None
    fold: str | None
    validation: str | None
    drops_weightless: bool
    drops_featureless: bool

    @cached_property
    def columns(self) -> list[str]:
        named = [
            *(each.column for each in self.features),
            self.label.column,
            self.weight,
            self.fold,
            self.validation,
        ]
        return [name for name in dict.fromkeys(named) if name is not None]

    @cached_property
    def vectors(self) -> dict[str, range]:
        """The features of each vector column."""
        return {
            each.column: range(i - each.slot, i + 1)
            for i, each in enumerate(self.features)
            if each.slot is not None
        }

    def best_place(self, densities: ndarray) -> ndarray:
        return self.place(name for name, own in self.vectors.items() if densities[own].mean() <= _DENSEST)

    def place(self, sparse_vectors: Iterable[str]) -> ndarray:
        """As in `Values`."""
        is_dense = np.ones(len(self.features), bool)
        for name in sparse_vectors:
            is_dense[self.vectors[name]] = False
        narrow, wide = np.cumsum(is_dense & self.is_narrow) - 1, -np.cumsum(is_dense & ~self.is_narrow)
        return np.where(is_dense, np.where(self.is_narrow, narrow, wide), SPARSE).astype(np.int32)

    def row_size(self, densities: ndarray | None = None) -> RowSize:
        """With no densities, every feature counts as dense."""
        densities = np.ones(len(self.features)) if densities is None else densities
        is_dense = self.best_place(densities) != SPARSE
        n_cells, dense_bytes = densities[~is_dense].sum(), np.where(self.is_narrow, 4, 8)[is_dense].sum()
        sparse_bytes = 0 if is_dense.all() else 8 + 12 * n_cells
        return RowSize(len(is_dense), int(is_dense.sum()), float(n_cells), ceil(dense_bytes + sparse_bytes))
