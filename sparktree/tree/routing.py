"""Send rows down a forest. Training, validation and scoring all route here."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from sparktree.compiled import inlined, kernel
from sparktree.tree.forest import BLEND, Forest
from sparktree.tree.values import Values, read_column, value_of

UNKNOWN, ABSENT = -1, -2  # what a rule makes of a missing value, and of a level that it does not list
AT_LEAF = -3

# Marks on nodes steer a walk.
ARRIVE = 1  # report rows that come here
PASS = 2  # let rows go on
END = 4  # report rows that can go no further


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
    def blank(cls, size: int) -> "Visits":
        return cls(np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size))

    @classmethod
    def join(cls, parts: list["Visits"]) -> "Visits":
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, which: ndarray | slice) -> "Visits":
        return Visits(self.row[which], self.node[which], self.fraction[which])


@inlined
def _branch(rule: np.void, levels: ndarray, value: float) -> int:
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
                    value = value_of(values, rules[np.uint32(rule)]["feature"], row)
                    branch = _branch(rules[np.uint32(rule)], levels, value)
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


def walk(forest: Forest, values: Values, start: Visits, marks: ndarray) -> Iterator[tuple[Visits, ndarray]]:
    """The visits that the marks report, and which of `start` each came from, in order.

    They come in pieces, at least one, because a blended row can reach every node.
    """
    room, first = max(len(start.row), len(forest)), 0
    stack = Visits.blank(len(forest))
    while True:
        out, origins = Visits.blank(room), np.empty(room, np.int32)
        first, n_out = _walk(
            forest.nodes, forest.rules, forest.levels, values, marks, start, first, out, origins, stack
        )
        yield out.take(slice(n_out)), origins[:n_out]
        if first == len(start.row):
            return
        room = max(room, 1 << 16)


@kernel
def _step_down(
    nodes: ndarray,
    rules: ndarray,
    levels: ndarray,
    values: Values,
    visits: Visits,
    branches: ndarray,
    children: ndarray,
    strip: ndarray,
) -> None:
    start = 0
    while start < len(branches):
        node, stop = nodes[visits.node[start]], start + 1
        while stop < min(start + len(strip), len(branches)) and visits.node[stop] == visits.node[start]:
            stop += 1
        own_branches, own_children = branches[start:stop], children[start:stop]
        if node["n_children"]:
            rule, first_child = rules[node["first_rule"]], node["first_child"]
            read_column(values, rule["feature"], visits.row[start:stop], strip)
            for i in range(stop - start):
                own_branches[i] = branch = _branch(rule, levels, strip[i])
                own_children[i] = first_child + branch if branch >= 0 else -1
        else:
            for i in range(stop - start):
                own_branches[i], own_children[i] = AT_LEAF, -1
        start = stop


def step_down(forest: Forest, values: Values, visits: Visits, out: ndarray | None = None) -> ndarray:
    """Where each visit goes by its node's split alone. Quickest if each node's visits lie together.

    Returns the branches, or UNKNOWN, ABSENT or AT_LEAF; and the children, or -1.
    """
    out = np.empty((2, len(visits.row)), np.int32) if out is None else out
    _step_down(forest.nodes, forest.rules, forest.levels, values, visits, out[0], out[1], np.empty(512))
    return out


@kernel
def _head_start(
    nodes: ndarray,
    rules: ndarray,
    levels: ndarray,
    values: Values,
    marks: ndarray,
    visits: Visits,
    spare: ndarray,
) -> None:
    """`spare` is [3, :]: room for the second child's rows, for those that stay, and for a stack of runs."""
    rows, column, seconds, staying, stack = visits.row, visits.fraction, spare[0], spare[1], spare[2]
    stack[0], stack[1], stack[2], top = visits.node[0], 0, len(rows), 3
    while top:
        top -= 3
        at, start, stop = stack[top], stack[top + 1], stack[top + 2]
        node, own, n_first, n_second = nodes[at], rows[start:stop], 0, 0
        if marks[at] & (PASS | ARRIVE) == PASS and node["n_children"] == 2 and len(own) > 8:
            rule, n_staying = rules[node["first_rule"]], 0
            read_column(values, rule["feature"], own, column)
            for i in range(len(own)):  # written to every side and kept on one, as a branch is a coin toss
                row, branch = own[i], _branch(rule, levels, column[i])
                own[np.uint32(n_first)] = seconds[np.uint32(n_second)] = staying[np.uint32(n_staying)] = row
                n_first, n_second, n_staying = (
                    n_first + (branch == 0),
                    n_second + (branch == 1),
                    n_staying + (branch < 0),
                )
            for i in range(n_second):
                own[np.uint32(n_first + i)] = seconds[i]
            for i in range(n_staying):
                own[np.uint32(n_first + n_second + i)] = staying[i]
            for branch, begin, size in ((1, start + n_first, n_second), (0, start + 0, n_first)):
                if size:
                    stack[top], stack[top + 1], stack[top + 2] = (
                        node["first_child"] + branch,
                        begin,
                        begin + size,
                    )
                    top += 3
        for i in range(start + n_first + n_second, stop):
            visits.node[np.uint32(i)] = at


def head_start(forest: Forest, values: Values, rows: ndarray, root: int, marks: ndarray) -> Visits:
    """Where to start a walk of these rows: as far down as two-way splits alone take them unreported.

    Parting all of a node's rows at once is several times quicker than following each row.
    """
    visits = Visits.whole(rows.copy(), root)
    if len(rows) and len(forest.rules):
        spare = np.empty((3, 3 * len(rows)), np.int32)
        _head_start(forest.nodes, forest.rules, forest.levels, values, marks, visits, spare)
        visits.fraction[:] = 1  # the kernel borrowed it
    return visits
