"""Turn Arrow columns into blocks. A block's categories have codes of its own until the table's are known."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from sparktree.counts.blocks import Block
from sparktree.counts.hashing import absorb_levels, absorb_numbers, scrambled
from sparktree.counts.survey import MOST_CLASSES, SAMPLE_ROWS, Survey, continuous_label
from sparktree.counts.threads import in_threads
from sparktree.errors import DataError
from sparktree.tree import columns
from sparktree.tree.routing import Values, read_only
from sparktree.tree.schema import Feature, Label

_HEAVIEST = 1e50  # gains hold fourth powers of total weights


@dataclass(frozen=True)
class Roles:
    """What each column is for. A nominal feature's levels are empty, as they are not yet known."""

    features: tuple[Feature, ...]
    place: ndarray  # as in Values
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
    def widths(self) -> dict[str, int]:
        return {each.column: each.slot + 1 for each in self.features if each.slot is not None}

    @property
    def value_bytes(self) -> int:
        return int(np.where(self.place >= 0, 4, 8).sum())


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

    def __init__(self, roles: Roles, arrays: Sequence[pa.Array], n_threads: int = 1) -> None:
        self.roles, self.n_threads = roles, n_threads
        self.arrays = dict(zip(roles.columns, arrays, strict=True))
        size = len(roles.features) + 1
        lows, highs, flags = np.full(size, np.nan), np.full(size, np.nan), np.zeros((2, size), bool)
        self.survey = Survey(
            len(arrays[0]), Counter(), {}, Counter(), lows, highs, flags[0], flags[1], np.zeros((size - 1, 0))
        )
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

    def _featureless(self) -> ndarray:
        lacking = np.ones(self.survey.n_rows, bool)
        for name in dict.fromkeys(feature.column for feature in self.roles.features):
            if name in self.roles.widths:
                lacking &= np.isnan(
                    columns.vector_values(self.arrays[name], self.roles.widths[name], name)
                ).all(axis=0)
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
            self._note_range(-1, extras["label"])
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
        roles, n_rows = self.roles, self.survey.n_rows
        n_narrow = int((roles.place >= 0).sum())
        narrow, wide = (
            np.empty((n_narrow, n_rows), np.float32),
            np.empty((len(roles.place) - n_narrow, n_rows)),
        )
        writable = Values(narrow, wide, roles.place)
        vectors = {
            name: columns.vector_values(self.arrays[name], size, name) for name, size in roles.widths.items()
        }

        def fill(index: int) -> None:
            feature, out = roles.features[index], writable.column(index)
            if feature.is_nominal:
                out[:] = self._own_codes(feature.column)
                self.survey.has_missing[index] = _is_missing(self.arrays[feature.column]).any()
                return
            is_slot = feature.slot is not None
            out[:] = (
                vectors[feature.column][feature.slot]
                if is_slot
                else _numbers(self.arrays[feature.column], feature.column)
            )
            self._note_range(index, out)

        in_threads(fill, range(len(roles.features)), self.n_threads)
        sampled = np.linspace(0, n_rows - 1, min(SAMPLE_ROWS, n_rows)).astype(int)
        places = np.where(roles.place >= 0, roles.place, n_narrow + ~roles.place)
        self.survey.sample = np.vstack([narrow[:, sampled], wide[:, sampled]])[places]
        return Values.of(narrow, wide, roles.place)

    def _note_range(self, index: int, values: ndarray) -> None:
        survey, low, high = self.survey, values.min(), values.max()
        if low != low:
            survey.has_missing[index], low, high = True, np.fmin.reduce(values), np.fmax.reduce(values)
        survey.lows[index], survey.highs[index] = low + 0.0, high + 0.0
        survey.has_fractions[index] = any((np.floor(part) < part).any() for part in (values[:64], values))

    def _hashes(self, values: Values, extras: dict[str, ndarray]) -> ndarray:
        hashes, label = np.zeros(values.n_rows, np.uint64), self.roles.label.column
        for index, feature in enumerate(self.roles.features):
            if feature.is_nominal:
                levels = self.dictionaries[feature.column].to_pylist()
                absorb_levels(hashes, values.column(index).astype(np.int32), levels)
            else:
                absorb_numbers(hashes, values.column(index), self.survey.has_missing[index])
        if self.roles.is_regression:
            absorb_numbers(hashes, extras["label"])
        else:
            absorb_levels(hashes, extras["label"], self.dictionaries[label].to_pylist())
        if "weight" in extras:
            absorb_numbers(hashes, extras["weight"])
        return hashes


@dataclass(frozen=True)
class Codebook:
    """Gives a block the whole table's codes, class weights and label scale."""

    roles: Roles
    codes: dict[str, dict]  # by column, each level's code
    class_weights: ndarray | None
    label_exponent: int  # a regression's labels are divided by 2 to this power, so their squares are finite

    def decode(self, block: Block) -> Block:
        roles, values, extras = self.roles, block.values, dict(block.extras)
        codes = {
            name: columns.level_codes(own.to_pylist(), self.codes[name])
            for name, own in block.dictionaries.items()
        }
        if nominal := [(i, each.column) for i, each in enumerate(roles.features) if each.is_nominal]:
            narrow = values.narrow.copy()
            for index, column in nominal:
                narrow[values.place[index]] = codes[column].take(values.column(index).astype(np.int32))
            values = Values.of(narrow, values.wide, values.place)
        if not roles.is_regression:
            extras["label"] = np.nan_to_num(codes[roles.label.column]).astype(np.int16).take(extras["label"])
        elif self.label_exponent:
            extras["label"] = np.ldexp(extras["label"], -self.label_exponent)
        if self.class_weights is not None:
            extras["weight"] = self.class_weights.take(extras["label"]) * extras.get("weight", 1.0)
        if folds := roles.fold or roles.validation:
            extras["fold"] = np.nan_to_num(codes[folds]).astype(np.int32).take(extras["fold"])
        return replace(
            block, values=values, extras={k: read_only(v) for k, v in extras.items()}, dictionaries={}
        )
