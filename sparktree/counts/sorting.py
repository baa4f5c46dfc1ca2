"""Sort visits by a feature.

A sorted list holds the visits in ascending value, with the missing last. Each entry carries flags, so that
a search never reads a value, and with two classes not even a label.
"""

import numpy as np
from numpy import ndarray

from sparktree.compiled import inlined, kernel
from sparktree.tree.values import Values, read_column, value_of

NEW_BIT, MISSING_BIT, ODD_BIT = 31, 30, 29
IS_NEW = np.uint32(1 << NEW_BIT)  # its value differs from the one before
IS_MISSING = np.uint32(1 << MISSING_BIT)
IS_ODD = np.uint32(1 << ODD_BIT)  # its class is the second of two
VISIT = np.uint32(IS_ODD - 1)
MOST_VISITS = int(VISIT)
_TOP = np.uint64(1 << 63)


@kernel
def _pack_keys(
    values: Values, feature: int, rows: ndarray, is_odd: ndarray, mask: int, keys: ndarray, floats: ndarray
) -> bool:
    """Unsigned integers in the order of the values, NaN last, with the visit and IS_ODD in the `mask` bits.

    `floats` is a view of `keys`. Returns whether no value had a use for those bits.
    """
    read_column(values, feature, rows, floats)
    lost = np.uint64(0)
    for visit in range(len(rows)):
        value = np.uint64(keys[visit]).view(np.float64)
        bits = np.float64(value + 0.0).view(np.uint64)
        key = bits ^ (np.uint64(np.int64(bits) >> 63) | _TOP) if value == value else ~np.uint64(0)
        keys[visit], lost = key & ~mask | np.uint64(2 * visit + is_odd[visit]), lost | bits & mask
    return not lost


@inlined
def _entry(key: int, previous: int, mask: int) -> np.uint32:
    flags = IS_NEW * np.uint32(key ^ previous > mask) | IS_MISSING * np.uint32(key | mask == ~np.uint64(0))
    return np.uint32(key & mask) >> 1 | IS_ODD * np.uint32(key & np.uint64(1)) | flags


@kernel
def _unpack_keys(mask: int, keys: ndarray, out: ndarray) -> None:
    out[0], later = _entry(keys[0], ~keys[0], mask), out[1:]
    for i in range(len(later)):
        later[i] = _entry(keys[i + 1], keys[i], mask)


@kernel
def _mend_ties(values: Values, feature: int, rows: ndarray, entries: ndarray, numbers: ndarray) -> bool:
    """The visit took each key's low bits. Put right the few values that differ only there, or give up."""
    for i in range(len(entries)):
        if min(entries[i], entries[min(i + 1, len(entries) - 1)]) < IS_MISSING:
            numbers[i] = value_of(values, feature, rows[entries[i] & VISIT])
    first = n_moves = 0
    for i in range(len(entries)):
        entry, value, at = entries[i], numbers[i], i
        if entry >= IS_MISSING:
            first = i
            continue
        while at > first and numbers[at - 1] > value:
            entries[at], numbers[at] = entries[at - 1], numbers[at - 1]
            at -= 1
        entries[at], numbers[at] = entry | IS_NEW * np.uint32(at == first or numbers[at - 1] != value), value
        n_moves += i - at
        if n_moves > 4 * len(entries):
            return False
    return True


def sort_visits(
    values: Values, feature: int, rows: ndarray, is_odd: ndarray, keys: ndarray, out: ndarray
) -> None:
    """Sorting packed integers is several times faster than an argsort."""
    mask = np.uint64((2 << (len(rows) - 1).bit_length()) - 1)
    is_exact = _pack_keys(values, feature, rows, is_odd, mask, keys, keys.view(float))
    keys.sort()
    _unpack_keys(mask, keys, out)
    if not (is_exact or _mend_ties(values, feature, rows, out, keys.view(float))):
        column = values.column(feature)[rows]
        order = np.argsort(column)
        out[:] = entries_of(order, column[order], is_odd)


def entries_of(visits: ndarray, numbers: ndarray, is_odd: ndarray) -> ndarray:
    """For visits that are in order already, with these values."""
    is_missing = np.isnan(numbers)
    entries = visits.astype(np.uint32) | IS_MISSING * is_missing | IS_ODD * is_odd[visits]
    entries[(numbers != np.r_[np.nan, numbers[:-1]]) & ~is_missing] |= IS_NEW
    return entries
