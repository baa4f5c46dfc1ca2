"""The features of some rows, as the numbers that rules compare. NaN is missing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from sparktree.compiled import inlined, kernel
from sparktree.tree.forest import spans

SPARSE = np.iinfo(np.int32).min  # the place of a feature whose zeros are not stored


def read_only(array: ndarray) -> ndarray:
    """Mapped files are read-only, and numba would compile each kernel again for writable arrays."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


class Cells(NamedTuple):
    """Values that are not zero, in order of row and then of feature."""

    rows: ndarray
    features: ndarray
    numbers: ndarray

    def take(self, which: ndarray) -> "Cells":
        return Cells(self.rows[which], self.features[which], self.numbers[which])


class Sparse(NamedTuple):
    """`Cells`, with a way to find those of a row."""

    starts: ndarray  # [row], and the end
    features: ndarray
    numbers: ndarray

    @classmethod
    def of(cls, n_rows: int, parts: Sequence[Cells]) -> "Sparse":
        cells = Cells(*map(np.concatenate, zip(*parts, strict=True)))
        if len(parts) > 1 and (np.diff(keys := cells.rows << 32 | cells.features) < 0).any():
            cells = cells.take(np.argsort(keys, kind="stable"))
        starts = np.r_[0, np.cumsum(np.bincount(cells.rows, minlength=n_rows))]
        return cls(starts, cells.features.astype(np.int32), cells.numbers.astype(float, copy=False))

    def cells(self, rows: ndarray) -> Cells:
        """Those of these rows, which are numbered afresh."""
        lengths = self.starts[rows + 1] - self.starts[rows]
        at = spans(self.starts[rows], lengths)
        return Cells(np.repeat(np.arange(len(rows)), lengths), self.features[at], self.numbers[at])


NOT_SPARSE = Sparse(np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(0))


class Values(NamedTuple):
    """Features by rows. Those that a float32 holds exactly take half the room."""

    narrow: ndarray  # float32
    wide: ndarray  # float64
    place: ndarray  # [feature]: i for narrow[i], ~i for wide[i], or SPARSE
    sparse: Sparse

    @classmethod
    def of(cls, narrow: ndarray, wide: ndarray, place: ndarray, sparse: Sparse = NOT_SPARSE) -> "Values":
        return cls(read_only(narrow), read_only(wide), read_only(place), Sparse(*map(read_only, sparse)))

    @classmethod
    def of_doubles(cls, wide: ndarray, place: ndarray) -> "Values":
        return cls.of(np.empty((0, wide.shape[1]), np.float32), wide, place)

    @classmethod
    def blank(cls, place: ndarray, n_rows: int) -> "Values":
        """To be written to, and then `finished`."""
        n_narrow, n_dense = (place >= 0).sum(), (place != SPARSE).sum()
        narrow, wide = np.empty((n_narrow, n_rows), np.float32), np.empty((n_dense - n_narrow, n_rows))
        return cls(narrow, wide, place, NOT_SPARSE)

    def finished(self, cells: Sequence[Cells]) -> "Values":
        sparse = Sparse.of(self.n_rows, cells) if (self.place == SPARSE).any() else NOT_SPARSE
        return Values.of(self.narrow, self.wide, self.place, sparse)

    @property
    def n_rows(self) -> int:
        return self.narrow.shape[1]

    def columns(self, first: int, count: int) -> ndarray:
        """A view of neighbouring features that are stored alike, and not SPARSE."""
        place = self.place[first]
        return self.narrow[place : place + count] if place >= 0 else self.wide[~place : ~place + count]

    def column(self, feature: int) -> ndarray:
        return self.columns(feature, 1)[0]

    def cells(self, rows: ndarray) -> list[Cells]:
        return [self.sparse.cells(rows)] if len(self.sparse.starts) else []

    def take(self, rows: ndarray) -> "Values":
        taken = self._replace(narrow=self.narrow.take(rows, axis=1), wide=self.wide.take(rows, axis=1))
        return taken.finished(self.cells(rows))

    def laid_out(self, place: ndarray) -> "Values":
        """The same values in other places."""
        if np.array_equal(place, self.place):
            return self
        moved, cells = Values.blank(place, self.n_rows), []
        moved.narrow[:] = moved.wide[:] = 0
        for old in self.cells(np.arange(self.n_rows)):
            to = place[old.features]
            cells.append(old.take(to == SPARSE))
            moved.narrow[to[to >= 0], old.rows[to >= 0]] = old.numbers[to >= 0]
            is_wide = (to < 0) & (to != SPARSE)
            moved.wide[~to[is_wide], old.rows[is_wide]] = old.numbers[is_wide]
        for feature in np.flatnonzero(self.place != SPARSE).tolist():
            column = self.column(feature)
            if place[feature] == SPARSE:
                rows = np.flatnonzero(column != 0)
                cells.append(Cells(rows, np.full(len(rows), feature), column[rows]))
            else:
                moved.column(feature)[:] = column
        return moved.finished(cells)


@inlined
def _sparse_value(sparse: Sparse, feature: int, row: int) -> float:
    at = sparse.starts[np.uint32(row)]
    span = sparse.starts[np.uint32(row + 1)] - at
    while span > 1:
        half = span >> 1
        at += half * (sparse.features[np.uint64(at + half)] <= feature)
        span -= half
    return sparse.numbers[at] if span and sparse.features[np.uint64(at)] == feature else 0.0


@inlined
def value_of(values: Values, feature: int, row: int) -> float:
    place = values.place[np.uint32(feature)]
    if place >= 0:
        return np.float64(values.narrow[np.uint32(place), np.uint32(row)])
    if place != SPARSE:
        return values.wide[np.uint32(~place), np.uint32(row)]
    return _sparse_value(values.sparse, feature, row)


@inlined
def read_column(values: Values, feature: int, rows: ndarray, out: ndarray) -> None:
    """In a loop that does nothing else, cache misses overlap."""
    place = values.place[feature]
    if place >= 0:
        narrow = values.narrow[place]
        for i in range(len(rows)):
            out[i] = narrow[np.uint32(rows[i])]
    elif place != SPARSE:
        wide = values.wide[~place]
        for i in range(len(rows)):
            out[i] = wide[np.uint32(rows[i])]
    else:
        for i in range(len(rows)):
            out[i] = _sparse_value(values.sparse, feature, rows[i])


@kernel
def _read_each(values: Values, features: ndarray, rows: ndarray, out: ndarray) -> None:
    for i in range(len(out)):
        out[i] = value_of(values, features[i], rows[i])


def values_at(values: Values, features: ndarray | int, rows: ndarray) -> ndarray:
    """The value of features[i] in rows[i]."""
    found = np.empty(len(rows))
    _read_each(values, np.broadcast_to(features, len(rows)).astype(np.int32), rows.astype(np.int32), found)
    return found
