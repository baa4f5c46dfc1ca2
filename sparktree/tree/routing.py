"""Send rows down a forest. Training, validation and scoring all route here."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from sparktree.compiled import inlined, kernel
from sparktree.tree.forest import BLEND, Forest

UNKNOWN, ABSENT = -1, -2  # what a rule makes of a missing value, and of a level that it does not list

# Marks on nodes steer a walk.
ARRIVE = 1  # report rows that come here
PASS = 2  # let rows go on
END = 4  # report rows that can go no further


class Values(NamedTuple):
    """Features by rows. NaN is missing. Those that a float32 holds exactly take half the room."""

    narrow: ndarray  # float32
    wide: ndarray  # float64
    place: ndarray  # [feature]: i for narrow[i], ~i for wide[i]

    @classmethod
    def of(cls, narrow: ndarray, wide: ndarray, place: ndarray) -> "Values":
        return cls(read_only(narrow), read_only(wide), read_only(place))

    @property
    def n_rows(self) -> int:
        return self.narrow.shape[1]

    def column(self, feature: int) -> ndarray:
        place = self.place[feature]
        return self.narrow[place] if place >= 0 else self.wide[~place]

    def take(self, rows: ndarray) -> "Values":
        return Values.of(self.narrow.take(rows, axis=1), self.wide.take(rows, axis=1), self.place)


class Visits(NamedTuple):
    """Rows, or fractions of rows, at nodes."""

    row: ndarray  # int32
    node: ndarray  # int32
    fraction: ndarray

    @classmethod
    def whole(cls, rows: ndarray, nodes: ndarray | int) -> "Visits":
        at = np.empty(len(rows), np.int32)
        at[:] = nodes
        return cls(rows.astype(np.int32, copy=False), at, np.ones(len(rows)))

    @classmethod
    def join(cls, parts: list["Visits"]) -> "Visits":
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, which: ndarray | slice) -> "Visits":
        return Visits(self.row[which], self.node[which], self.fraction[which])


def read_only(array: ndarray) -> ndarray:
    """Mapped files are read-only, and numba would compile each kernel again for writable arrays."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@inlined
def value_of(values: Values, feature: int, row: int) -> float:
    place = values.place[np.uint32(feature)]
    if place >= 0:
        return np.float64(values.narrow[np.uint32(place), np.uint32(row)])
    return values.wide[np.uint32(~place), np.uint32(row)]


@inlined
def _branch(rule: np.void, levels: ndarray, values: Values, row: int) -> int:
    value = value_of(values, rule["feature"], row)
    if value != value:
        return UNKNOWN
    if rule["n_levels"] == 0:
        return (value > rule["threshold"]) ^ rule["flipped"]
    at, span, code = np.int64(rule["first_level"]), np.int64(rule["n_levels"]), np.int32(value)
    while span > 1:
        half = span >> 1
        at += half * (levels[np.uint32(at + half)]["code"] <= code)
        span -= half
    return levels[at]["branch"] if levels[at]["code"] == code else ABSENT


@kernel
def _walk(
    nodes: ndarray,
    rules: ndarray,
    levels: ndarray,
    values: Values,
    marks: ndarray,
    start: Visits,
    first: int,
    out: Visits,
    origins: ndarray,
    stack: Visits,
) -> tuple[int, int]:
    """Walk from start[first] on until `out` is full. Returns the next to walk and the number reported."""
    n_out = 0
    for origin in range(first, len(start.row)):
        row, at, fraction = start.row[origin], np.int64(start.node[origin]), start.fraction[origin]
        n_before, n_stacked = n_out, 0
        while True:
            node, mark = nodes[np.uint32(at)], marks[np.uint32(at)]
            branch = UNKNOWN
            if mark & PASS and node["n_children"]:
                rule = node["first_rule"]
                while True:
                    branch = _branch(rules[np.uint32(rule)], levels, values, row)
                    rule += 1
                    if branch >= 0 or rule == node["first_rule"] + node["n_rules"]:
                        break
                if branch < 0 and node["fallback"] >= 0:
                    branch = node["fallback"]
                elif branch == UNKNOWN and node["fallback"] == BLEND:
                    mark &= ~END
                    for child in range(node["first_child"], node["first_child"] + node["n_children"]):
                        if marks[child] and nodes[child]["share"] > 0:
                            stack.node[n_stacked] = child
                            stack.fraction[n_stacked] = fraction * nodes[child]["share"]
                            n_stacked += 1
            if mark & ARRIVE or (mark & END and branch < 0):
                if n_out == len(origins):
                    return origin, n_before
                slot = np.uint32(n_out)
                out.row[slot], out.node[slot], out.fraction[slot], origins[slot] = row, at, fraction, origin
                n_out += 1
            if branch >= 0:
                at = node["first_child"] + branch
            elif n_stacked:
                n_stacked -= 1
                at, fraction = stack.node[n_stacked], stack.fraction[n_stacked]
            else:
                break
    return len(start.row), n_out


def _blank_visits(size: int) -> Visits:
    return Visits(np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size))


def walk(forest: Forest, values: Values, start: Visits, marks: ndarray) -> Iterator[tuple[Visits, ndarray]]:
    """The visits that the marks report, and which of `start` each came from, in order.

    They come in pieces, at least one, because a blended row can reach every node.
    """
    room, first = max(len(start.row), len(forest)), 0
    stack = _blank_visits(len(forest))
    while True:
        out, origins = _blank_visits(room), np.empty(room, np.int32)
        first, n_out = _walk(
            forest.nodes, forest.rules, forest.levels, values, marks, start, first, out, origins, stack
        )
        yield out.take(slice(n_out)), origins[:n_out]
        if first == len(start.row):
            return
        room = max(room, 1 << 16)


@kernel
def _split_branches(
    nodes: ndarray, rules: ndarray, levels: ndarray, values: Values, visits: Visits, out: ndarray
) -> None:
    for i in range(len(out)):
        out[i] = _branch(rules[nodes[visits.node[i]]["first_rule"]], levels, values, visits.row[i])


def split_branches(forest: Forest, values: Values, visits: Visits) -> ndarray:
    """The branch that each visit takes by its node's split alone, or UNKNOWN or ABSENT."""
    out = np.empty(len(visits.row), np.int32)
    _split_branches(forest.nodes, forest.rules, forest.levels, values, visits, out)
    return out


def values_at(values: Values, features: ndarray, rows: ndarray) -> ndarray:
    """The value of features[i] in rows[i]."""
    place = values.place[features]
    is_narrow = place >= 0
    found = np.empty(len(rows))
    found[is_narrow] = values.narrow[place[is_narrow], rows[is_narrow]]
    found[~is_narrow] = values.wide[~place[~is_narrow], rows[~is_narrow]]
    return found
