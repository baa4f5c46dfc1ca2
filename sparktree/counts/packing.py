"""Turn Arrow columns into blocks. A block's categories have codes of its own until the table's are known."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from sparktree.counts.blocks import Block
from sparktree.counts.hashing import absorb_levels, absorb_numbers, scrambled
from sparktree.counts.roles import Roles
from sparktree.counts.survey import MOST_CLASSES, Survey, continuous_label
from sparktree.counts.threads import in_threads
from sparktree.counts.vectors import lacks_every_slot, read_vectors, sparse_columns
from sparktree.errors import DataError
from sparktree.tree import columns
from sparktree.tree.values import SPARSE, Cells, Values

_HEAVIEST = 1e50  # gains hold fourth powers of total weights


def _is_missing(array: pa.Array) -> ndarray:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    return pc.is_null(array, nan_is_null=True).to_numpy(zero_copy_only=False)


def _numbers(array: pa.Array, column: str) -> ndarray:
    values = columns.ordered_values(array)
    if array.type in (pa.int64(), pa.uint64()) and len(large := np.flatnonzero(np.abs(values) >= 2**53)):
        for number in array.take(large).to_pylist():
            if float(number) != number:
                raise DataError(
                    f"Column {column!r} holds {number}, which a double cannot tell from its neighbours. "
                    "Subtract an offset, cast the column to double, or leave it out."
                )
    return values


def _weights(array: pa.Array, column: str) -> ndarray:
    weights = columns.ordered_values(array).astype(float, copy=False)
    if len(wrong := weights[~((weights >= 0) & (weights <= _HEAVIEST))]):
        found = "a missing weight" if np.isnan(wrong[0]) else f"the weight {wrong[0]:g}"
        raise DataError(
            f"Column {column!r} holds {found}, but a weight must be a number from 0 to {_HEAVIEST:g}, never "
            "negative. Correct or filter those rows."
        )
    return weights


class Packer:
    """Packs one batch, given as its arrays in the order of `roles.columns`."""

    def __init__(
        self, roles: Roles, arrays: Sequence[pa.Array], n_threads: int = 1, packed: Values | None = None
    ) -> None:
        """`packed` are the features of those arrays, if they lie in memory as they would be packed."""
        self.roles, self.n_threads, self.packed = roles, n_threads, packed
        self.arrays = dict(zip(roles.columns, arrays, strict=True))
        self.survey = Survey.blank(len(arrays[0]), len(roles.features))
        self.vectors: dict[str, ndarray | Cells] = {}
        self.dictionaries: dict[str, pa.Array] = {}

    def pack(self, hashes_rows: bool) -> tuple[Block | None, Survey]:
        roles = self.roles
        self._leave_out("no label", _is_missing(self.arrays[roles.label.column]))
        if roles.weight and roles.drops_weightless:
            self._leave_out("weight 0", _weights(self.arrays[roles.weight], roles.weight) == 0)
        if roles.drops_featureless:
            self._leave_out("every feature missing", self._featureless())
        if not self.survey.n_rows:
            return None, self.survey
        extras = self._extras()
        self.survey.check_limits(roles.label.column, roles.fold)
        values = self._values()
        self.survey.check_limits(roles.label.column, roles.fold)
        if hashes_rows:
            extras["hash"] = self._hashes(values, extras)
            self.survey.checksum = int(
                scrambled(extras["hash"] + extras.get("fold hash", np.uint64(0))).sum()
            )
        extras.pop("fold hash", None)
        block = replace(
            Block.of(values, extras), dictionaries=self.dictionaries, checksum=self.survey.checksum
        )
        return block, self.survey

    def _leave_out(self, reason: str, unwanted: ndarray) -> None:
        if unwanted.any():
            self.survey.left_out[reason] += int(unwanted.sum())
            wanted = pa.array(~unwanted)
            self.arrays = {name: array.filter(wanted) for name, array in self.arrays.items()}
            self.vectors, self.packed = {}, None

    def _vector(self, name: str) -> ndarray | Cells:
        if name not in self.vectors:
            self.vectors[name] = read_vectors(self.arrays[name], self.roles.vectors[name], name)
        return self.vectors[name]

    def _featureless(self) -> ndarray:
        lacking = np.ones(self.survey.n_rows, bool)
        for name in dict.fromkeys(feature.column for feature in self.roles.features):
            if slots := self.roles.vectors.get(name):
                lacking &= lacks_every_slot(self._vector(name), len(slots), len(lacking))
            else:
                lacking &= _is_missing(self.arrays[name])
            if not lacking.any():
                break
        return lacking

    def _own_codes(self, column: str) -> ndarray:
        places, dictionary = columns.dictionary_of(self.arrays[column])
        self.dictionaries[column] = dictionary
        used = np.flatnonzero(np.bincount(places, minlength=len(dictionary))[: len(dictionary)])
        found = dictionary.take(used).to_pylist()
        self.survey.levels[column] = {level for level in found if level is not None and level == level}
        return places

    def _extras(self) -> dict[str, ndarray]:
        roles, label, extras = self.roles, self.roles.label.column, {}
        if roles.weight:
            extras["weight"] = _weights(self.arrays[roles.weight], roles.weight)
        if roles.is_regression:
            extras["label"] = _numbers(self.arrays[label], label).astype(float, copy=False)
            self.survey.note_values(-1, extras["label"])
            if np.isinf([self.survey.lows[-1], self.survey.highs[-1]]).any():
                raise DataError(
                    f"Label {label!r} holds an infinity, which has no mean. Filter or cap those rows."
                )
        else:
            if (
                roles.label.kind == "number"
                and len(self.arrays[label][: 8 * MOST_CLASSES].unique()) > MOST_CLASSES + 1
            ):
                raise continuous_label(label)
            extras["label"] = self._own_codes(label)
            weights = np.bincount(extras["label"], extras.get("weight"))
            for level, weight in zip(self.dictionaries[label].to_pylist(), weights.tolist(), strict=False):
                if level in self.survey.levels[label]:
                    self.survey.class_weights[level] += weight
        if column := roles.fold or roles.validation:
            if _is_missing(self.arrays[column]).any():
                raise DataError(
                    f"Column {column!r} has a missing value, but must place every row. Fill it in."
                )
            extras["fold"] = self._own_codes(column)
            extras["fold hash"] = np.zeros(self.survey.n_rows, np.uint64)
            absorb_levels(extras["fold hash"], extras["fold"], self.dictionaries[column].to_pylist())
        return extras

    def _values(self) -> Values:
        roles, survey, n_rows = self.roles, self.survey, self.survey.n_rows
        vectors = {name: self._vector(name) for name in roles.vectors}
        cells = {name: each for name, each in vectors.items() if isinstance(each, Cells)}
        values = self.packed or Values.blank(roles.place(cells), n_rows)

        def fill(index: int) -> None:
            feature = roles.features[index]
            name, array = feature.column, self.arrays[feature.column]
            if name in cells:
                survey.note_cells(roles.vectors[name], cells[name])
            elif name in vectors:
                slots, out = roles.vectors[name], values.columns(index, len(roles.vectors[name]))
                out[:] = vectors[name]
                survey.note_values(slots, out)
                survey.n_zeros[slots] = n_rows - np.count_nonzero(out, axis=1)
            elif feature.is_nominal:
                values.column(index)[:] = self._own_codes(name)
                survey.has_missing[index] = _is_missing(array).any()
            else:
                if not self.packed:
                    values.column(index)[:] = _numbers(array, name)
                survey.note_values(index, values.column(index))

        in_threads(fill, [i for i, each in enumerate(roles.features) if not each.slot], self.n_threads)
        values = values.finished(list(cells.values()))
        survey.take_sample(values)
        return values.laid_out(roles.best_place(survey.densities))

    def _hashes(self, values: Values, extras: dict[str, ndarray]) -> ndarray:
        hashes, label = np.zeros(values.n_rows, np.uint64), self.roles.label.column
        sparse = sparse_columns(values)
        for index, feature in enumerate(self.roles.features):
            column = next(sparse) if values.place[index] == SPARSE else values.column(index)
            if feature.is_nominal:
                levels = self.dictionaries[feature.column].to_pylist()
                absorb_levels(hashes, column.astype(np.int32), levels)
            else:
                absorb_numbers(hashes, column, self.survey.has_missing[index])
        if self.roles.is_regression:
            absorb_numbers(hashes, extras["label"])
        else:
            absorb_levels(hashes, extras["label"], self.dictionaries[label].to_pylist())
        if "weight" in extras:
            absorb_numbers(hashes, extras["weight"])
        return hashes
