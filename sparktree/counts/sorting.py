"""Keep a level's visits sorted by every feature, within each node.

order[feature] lists the visits node by node, in ascending value with the missing last. Each entry carries
two flags, so that a search never reads a value. One sort is made; each later level is a stable partition.
"""

import numpy as np
from numpy import ndarray

from sparktree.compiled import inlined, kernel
from sparktree.tree.routing import Values, value_of

IS_NEW = np.uint32(1 << 31)  # its value differs from the one before
IS_MISSING = np.uint32(1 << 30)
VISIT = np.uint32((1 << 30) - 1)
MOST_VISITS = 1 << 30
_TOP = np.uint64(1 << 63)


@inlined
def _sort_key(value: float) -> int:
    """Unsigned integers in the order of the values, NaN last."""
    bits = np.float64(value + 0.0).view(np.uint64)
    key = bits ^ (np.uint64(np.int64(bits) >> 63) | _TOP)
    return key if value == value else ~np.uint64(0)


@kernel
def _pack_keys(values: Values, feature: int, rows: ndarray, mask: int, keys: ndarray) -> None:
    for visit in range(len(rows)):
        keys[visit] = _sort_key(value_of(values, feature, rows[visit])) & ~mask | np.uint64(visit)


@kernel
def _unpack_keys(
    values: Values, feature: int, rows: ndarray, mask: int, keys: ndarray, is_exact: bool, out: ndarray
) -> bool:
    """The visit took the low bits of each key. Put right the few values that differ only there, or give up."""
    moves = 0
    for i in range(len(keys)):
        key, visit = keys[i], np.uint32(keys[i] & mask)
        if key | mask == ~np.uint64(0):
            out[i] = visit | IS_MISSING
        elif is_exact or i == 0 or (key ^ keys[i - 1]) > mask:
            out[i] = visit | IS_NEW * np.uint32(i == 0 or (key ^ keys[i - 1]) > mask)
        else:
            value, at, before = value_of(values, feature, rows[visit]), i, 0.0
            while at:
                before = value_of(values, feature, rows[out[at - 1] & VISIT])
                if before <= value:
                    break
                out[at] = out[at - 1]
                at -= 1
            out[at] = visit | IS_NEW * np.uint32(at == 0 or before != value)
            moves += i - at
            if moves > 4 * len(keys):
                return False
    return True


def sort_visits(values: Values, feature: int, rows: ndarray, keys: ndarray, out: ndarray) -> None:
    """Sorting packed integers is several times faster than an argsort."""
    n_bits = max(len(rows) - 1, 1).bit_length()
    mask = np.uint64((1 << n_bits) - 1)
    _pack_keys(values, feature, rows, mask, keys)
    keys.sort()
    is_exact = bool(values.place[feature] >= 0) and n_bits <= 29  # a float32 leaves 29 bits unused
    if not _unpack_keys(values, feature, rows, mask, keys, is_exact, out):
        column = values.column(feature)[rows]
        order = np.argsort(column)
        column = column[order]
        out[:] = order.astype(np.uint32) | np.where(np.isnan(column), IS_MISSING, 0)
        out[np.r_[True, column[1:] != column[:-1]] & ~np.isnan(column)] |= IS_NEW


@kernel
def group_by_slot(
    slots: ndarray, starts: ndarray, cursors: ndarray, places: ndarray, sources: ndarray
) -> None:
    """A stable counting sort. `starts` comes in as zeros; `places` and `sources` are inverses."""
    for slot in slots:
        starts[np.uint32(slot + 1)] += 1
    for slot in range(len(cursors)):
        cursors[slot] = starts[slot]
        starts[slot + 1] += starts[slot]
    for i in range(len(slots)):
        slot = np.uint32(slots[i])
        places[i] = cursors[slot]
        sources[np.uint32(cursors[slot])] = i
        cursors[slot] += 1


@kernel
def split_in_two(order: ndarray, features: ndarray, plans: ndarray, places: ndarray, spare: ndarray) -> None:
    """In place, where each visit goes to places[visit] in one of two children, or is dropped (-1).

    A plan is a parent's old start and stop, and its children's start, middle and stop.
    """
    for feature in features:
        column = order[feature]
        for plan in range(len(plans)):
            start, stop, first, middle, end = plans[plan]
            n_first, n_second, first_is_new, second_is_new = 0, 0, IS_NEW, IS_NEW
            # Both sides are written each time and only one advances: a branch here is a coin toss.
            for i in range(start, stop):
                entry = column[np.uint32(i)]
                place = places[entry & VISIT]
                moved = np.uint32(place) | entry & IS_MISSING
                first_is_new, second_is_new = (
                    np.uint32(first_is_new | entry),
                    np.uint32(second_is_new | entry),
                )
                column[np.uint32(first + n_first)] = moved | first_is_new & IS_NEW
                spare[np.uint32(n_second)] = moved | second_is_new & IS_NEW
                is_first, is_second = np.uint32(np.uint32(place) < middle), np.uint32(place >= middle)
                n_first, n_second = n_first + is_first, n_second + is_second
                first_is_new = np.uint32(first_is_new & np.uint32(is_first - 1))
                second_is_new = np.uint32(second_is_new & np.uint32(is_second - 1))
            for i in range(end - middle):
                column[np.uint32(middle + i)] = spare[i]


@kernel
def split_in_many(
    old: ndarray,
    new: ndarray,
    firsts: ndarray,
    slots: ndarray,
    places: ndarray,
    cursors: ndarray,
    ranks: ndarray,
) -> None:
    """One feature, where an old visit becomes the new ones firsts[visit] to firsts[visit + 1]."""
    rank = 0
    for entry in old:
        rank += np.int64(entry >> 31)
        visit = entry & VISIT
        for i in range(firsts[visit], firsts[visit + 1]):
            slot = np.uint32(slots[np.uint32(i)])
            flags = entry & IS_MISSING | IS_NEW * np.uint32(ranks[slot] != rank)
            new[np.uint32(cursors[slot])] = np.uint32(places[np.uint32(i)]) | flags
            cursors[slot] += 1
            ranks[slot] = rank
