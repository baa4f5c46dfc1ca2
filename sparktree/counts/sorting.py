"""Keep a level's visits sorted by every feature, within each node.

order[feature] lists the visits node by node, in ascending value with the missing last. Each entry carries
two flags, so that a search never reads a value. One sort is made; each later level is a stable partition.
"""

import numpy as np
from numpy import ndarray

from sparktree.compiled import kernel
from sparktree.tree.routing import Values, Visits, read_column, value_of

IS_NEW = np.uint32(1 << 31)  # its value differs from the one before
IS_MISSING = np.uint32(1 << 30)
VISIT = np.uint32((1 << 30) - 1)
MOST_VISITS = DROPPED = int(VISIT)
_TOP = np.uint64(1 << 63)


@kernel
def _pack_keys(
    values: Values, feature: int, rows: ndarray, mask: int, keys: ndarray, floats: ndarray
) -> bool:
    """Unsigned integers in the order of the values, NaN last, with the visit in the bits of `mask`.

    `floats` is a view of `keys`. Returns whether no value had a use for those bits.
    """
    read_column(values, feature, rows, floats)
    lost = np.uint64(0)
    for visit in range(len(rows)):
        value = np.uint64(keys[visit]).view(np.float64)
        bits = np.float64(value + 0.0).view(np.uint64)
        key = bits ^ (np.uint64(np.int64(bits) >> 63) | _TOP) if value == value else ~np.uint64(0)
        keys[visit], lost = key & ~mask | np.uint64(visit), lost | bits & mask
    return not lost


@kernel
def _unpack_keys(
    values: Values, feature: int, rows: ndarray, mask: int, keys: ndarray, is_exact: bool, out: ndarray
) -> bool:
    """The visit took each key's low bits. Put right the few values that differ only there, or give up."""
    previous = ~keys[0]
    for i in range(len(keys)):
        key = keys[i]
        flags = IS_NEW * np.uint32(key ^ previous > mask) | IS_MISSING * np.uint32(
            key | mask == ~np.uint64(0)
        )
        out[i], previous = key & mask | flags, key
    moves = 0
    for i in range(0 if is_exact else len(keys)):
        visit = out[i]
        if visit <= VISIT:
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
    mask = np.uint64((1 << max(len(rows) - 1, 1).bit_length()) - 1)
    is_exact = _pack_keys(values, feature, rows, mask, keys, keys.view(float))
    keys.sort()
    if not _unpack_keys(values, feature, rows, mask, keys, is_exact, out):
        column = values.column(feature)[rows]
        order = np.argsort(column)
        column = column[order]
        out[:] = order.astype(np.uint32) | np.where(np.isnan(column), IS_MISSING, 0)
        out[np.r_[True, column[1:] != column[:-1]] & ~np.isnan(column)] |= IS_NEW


@kernel
def _count_slots(slots: ndarray, starts: ndarray) -> None:
    """Where each slot's visits will start. Slot -1 is dropped."""
    for slot in slots:
        starts[np.uint32(slot + 1)] += 1
    starts[0] = 0
    for slot in range(1, len(starts)):
        starts[slot] += starts[slot - 1]


@kernel
def _group_by_slot(slots: ndarray, cursors: ndarray, visits: Visits, places: ndarray, out: Visits) -> None:
    """A stable counting sort, which notes the place that each visit goes to."""
    for i in range(len(slots)):
        places[i] = DROPPED
        if slots[i] >= 0:
            places[i] = cursors[np.uint32(slots[i])]
            cursors[np.uint32(slots[i])] += 1
    for i in range(len(slots)):
        place = places[i]
        if place != DROPPED:
            out.row[place], out.node[place], out.fraction[place] = (
                visits.row[i],
                visits.node[i],
                visits.fraction[i],
            )


def grouped_by_slot(slots: ndarray, n_slots: int, visits: Visits) -> tuple[Visits, ndarray, ndarray]:
    """The visits in order of slot, where each slot starts, and the place that each visit went to."""
    starts, places = np.zeros(n_slots + 1, np.int64), np.empty(len(slots), np.uint32)
    _count_slots(slots, starts)
    grouped = Visits.blank(starts[-1])
    _group_by_slot(slots, starts.copy(), visits, places, grouped)
    return grouped, starts, places


@kernel
def split_in_two(
    order: ndarray, features: ndarray, plans: ndarray, places: ndarray, spare: ndarray, strip: ndarray
) -> None:
    """In place, where each visit goes to places[visit] in one of two children, or is DROPPED.

    A plan is a parent's old start and stop, and its children's start, middle and stop.
    """
    for feature in features:
        column = order[feature]
        for plan in range(len(plans)):
            start, stop, first = plans[plan, 0], plans[plan, 1], plans[plan, 2]
            middle, n_above = np.uint32(plans[plan, 3]), np.uint32(plans[plan, 4] - plans[plan, 3])
            n_second, first_is_new, second_is_new = 0, IS_NEW, IS_NEW
            for begin in range(start, stop, len(strip)):
                part = column[begin : min(begin + len(strip), stop)]
                all_new = IS_NEW
                for i in range(len(part)):  # apart, so that the cache misses overlap
                    strip[i], all_new = (
                        places[part[i] & VISIT] | part[i] & ~VISIT,
                        np.uint32(all_new & part[i]),
                    )
                # Both sides are written each time and only one advances: a branch here is a coin toss.
                n_plain = len(part) - 1 if all_new else 0  # with no ties, no flag needs handing on
                for i in range(n_plain):
                    entry, place = strip[i], np.uint32(strip[i] & VISIT)
                    column[np.uint64(first)] = spare[np.uint64(n_second)] = entry
                    first, n_second = (
                        first + (place < middle),
                        n_second + (np.uint32(place - middle) < n_above),
                    )
                for i in range(n_plain, len(part)):
                    entry, place = strip[np.uint32(i)], strip[np.uint32(i)] & VISIT
                    first_is_new, second_is_new = (
                        np.uint32(first_is_new | entry),
                        np.uint32(second_is_new | entry),
                    )
                    column[np.uint64(first)] = entry | first_is_new & IS_NEW
                    spare[np.uint64(n_second)] = entry | second_is_new & IS_NEW
                    is_first, is_second = (
                        np.uint32(place < middle),
                        np.uint32(np.uint32(place - middle) < n_above),
                    )
                    first, n_second = first + is_first, n_second + is_second
                    first_is_new = np.uint32(first_is_new & np.uint32(is_first - 1))
                    second_is_new = np.uint32(second_is_new & np.uint32(is_second - 1))
            second = column[middle:]
            for i in range(n_second):
                second[i] = spare[i]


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
