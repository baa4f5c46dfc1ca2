"""A column of vectors, read without writing out the zeros of those that are sparse."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from sparktree.errors import DataError
from sparktree.tree import columns
from sparktree.tree.forest import offsets
from sparktree.tree.values import SPARSE, Cells, Values


def read_vectors(array: pa.Array, features: range, column: str) -> ndarray | Cells:
    """[slot, row], or the cells if any vector came sparse. A null vector is missing in every slot."""
    width = len(features)
    if not pa.types.is_struct(array.type):
        return columns.vector_values(array, width, column)
    kinds, sizes, indices, lists = array.flatten()  # as Spark keeps a Vector; kind 0 is sparse
    is_sparse, is_valid = kinds.fill_null(1).to_numpy() == 0, array.is_valid().to_numpy(zero_copy_only=False)
    if not is_sparse.any():
        return columns.vector_values(lists, width, column)
    stored = pc.list_value_length(lists).fill_null(width).to_numpy().astype(np.int64)
    columns.check_sizes(np.where(is_sparse, sizes.fill_null(0).to_numpy(), stored), width, column)
    rows = np.repeat(np.arange(len(array)), stored)
    slots, numbers = np.arange(len(rows)) - offsets(stored)[rows], np.full(len(rows), np.nan)
    slots[is_sparse[rows]] = indices.filter(is_sparse).flatten().to_numpy()
    numbers[is_valid[rows]] = lists.flatten().to_numpy(zero_copy_only=False)
    if ((slots < 0) | (slots >= width)).any() or (np.diff(rows * width + slots) <= 0).any():
        raise DataError(
            f"Column {column!r} holds a sparse vector whose indices do not rise from 0 to below {width}. "
            "Build it again with Vectors.sparse."
        )
    return Cells(rows, slots + features.start, numbers).take(numbers != 0)


def lacks_every_slot(vectors: ndarray | Cells, width: int, n_rows: int) -> ndarray:
    if isinstance(vectors, Cells):
        return np.bincount(vectors.rows[np.isnan(vectors.numbers)], minlength=n_rows) == width
    return np.isnan(vectors).all(axis=0) if np.isnan(vectors[0]).any() else np.zeros(n_rows, bool)


def sparse_columns(values: Values) -> Iterator[ndarray]:
    """Each sparse feature in turn, with its zeros, in one array that is used again."""
    cells, column = values.sparse.cells(np.arange(values.n_rows)), np.zeros(values.n_rows)
    cells = cells.take(np.argsort(cells.features.astype(np.uint16), kind="stable"))
    features = np.flatnonzero(values.place == SPARSE)
    starts, stops = np.searchsorted(cells.features, features), np.searchsorted(cells.features, features + 1)
    for start, stop in zip(starts, stops, strict=True):
        column[cells.rows[start:stop]] = cells.numbers[start:stop]
        yield column
        column[cells.rows[start:stop]] = 0
