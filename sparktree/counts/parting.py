"""Hand a level's visits, and their sorted lists, on to its children. Every step keeps the order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from sparktree.compiled import inlined, kernel
from sparktree.counts.sorting import IS_NEW, NEW_BIT, VISIT
from sparktree.counts.threads import in_threads
from sparktree.tree.routing import Visits

DROPPED = int(VISIT)
STRIP = 512
_TIE_STRIP = 64
_FIRST, _SECOND = np.uint32(2), np.uint32(1)
_BOTH = _FIRST | _SECOND


@kernel
def _count_slots(slots: ndarray, nodes: ndarray, sizes: ndarray) -> None:
    for node in nodes:
        if slots[node] >= 0:
            sizes[np.uint32(slots[node])] += 1


@kernel
def _group_by_slot(slots: ndarray, visits: Visits, cursors: ndarray, places: ndarray, out: Visits) -> None:
    for i in range(len(places)):
        slot, place = slots[visits.node[i]], np.uint32(DROPPED)
        if slot >= 0:
            place = np.uint32(cursors[np.uint32(slot)])
            cursors[np.uint32(slot)] = place + 1
            out.row[place], out.node[place] = visits.row[i], visits.node[i]
            out.fraction[place] = visits.fraction[i]
        places[i] = place


def grouped_by_slot(
    slots: ndarray, n_slots: int, visits: Visits, parts: Sequence[slice] = (slice(None),)
) -> tuple[Visits, ndarray, ndarray]:
    """The visits in order of slots[node], where each slot starts, and the place that each visit went to.

    Slot -1 is dropped. Each of the `parts` of the visits gets a thread.
    """
    sizes, places = np.zeros((len(parts), n_slots), np.int64), np.empty(len(visits.row), np.uint32)
    in_threads(lambda i: _count_slots(slots, visits.node[parts[i]], sizes[i]), range(len(parts)), len(parts))
    starts = np.r_[0, np.cumsum(sizes.sum(axis=0))]
    cursors, grouped = starts[:-1] + np.cumsum(sizes, axis=0) - sizes, Visits.blank(starts[-1])
    in_threads(
        lambda i: _group_by_slot(slots, visits.take(parts[i]), cursors[i], places[parts[i]], grouped),
        range(len(parts)),
        len(parts),
    )
    return grouped, starts, places


@inlined
def _hand_on_flags(entries: ndarray, sides: ndarray, waiting: np.uint32) -> np.uint32:
    """A value is new once on each side. `waiting` is the sides that have not had the latest value."""
    all_new, any_new = IS_NEW, np.uint32(0)
    for i in range(len(entries)):
        all_new, any_new = np.uint32(all_new & entries[i]), np.uint32(any_new | entries[i])
    if all_new:
        return np.uint32(_BOTH & ~sides[len(entries) - 1])
    for i in range(len(entries) if waiting or any_new >= IS_NEW else 0):
        waiting = np.uint32((waiting | np.uint32(np.int32(entries[i]) >> NEW_BIT)) & _BOTH)
        entries[i] |= np.uint32(waiting & sides[i] != 0) << NEW_BIT
        waiting = np.uint32(waiting & ~sides[i])
    return waiting


@kernel
def split_in_two(
    order: ndarray,
    lists: ndarray,
    plans: ndarray,
    batches: ndarray,
    places: ndarray,
    spare: ndarray,
    sides: ndarray,
) -> None:
    """In place, where each visit goes to places[visit] in one of two children, or is DROPPED.

    A plan is a parent's old start and stop, and its children's start, middle and stop. Each stage goes over
    a whole strip, so that cache misses overlap and the rest is vectorised.
    """
    for batch in range(len(batches) - 1):
        for index in lists:
            column = order[index]
            for plan in range(batches[batch], batches[batch + 1]):
                start, stop, first = plans[plan, 0], plans[plan, 1], np.uint64(plans[plan, 2])
                middle, n_above = np.uint32(plans[plan, 3]), np.uint32(plans[plan, 4] - plans[plan, 3])
                n_second, waiting = np.uint64(0), np.uint32(_BOTH)
                for begin in range(start, stop, STRIP):
                    part = column[begin : min(begin + STRIP, stop)]
                    for i in range(len(part)):
                        sides[i] = places[part[i] & VISIT]
                    for i in range(len(part)):
                        place = sides[i]
                        part[i] = part[i] & ~VISIT | place
                        sides[i] = _FIRST * (place < middle) | _SECOND * (np.uint32(place - middle) < n_above)
                    for at in range(0, len(part), _TIE_STRIP):
                        waiting = _hand_on_flags(part[at : at + _TIE_STRIP], sides[at:], waiting)
                    for i in range(len(part)):  # written to both and kept on one, as a branch is a coin toss
                        entry, side = part[i], sides[i]
                        column[first] = spare[n_second] = entry
                        first, n_second = first + np.uint64(side >> 1), n_second + np.uint64(side & _SECOND)
                second = column[middle:]
                for i in range(n_second):
                    second[i] = spare[i]


class Moves(NamedTuple):
    """The old visit origins[i] becomes places[i], in slots[i]. Those from `visit` start at firsts[visit]."""

    origins: ndarray
    slots: ndarray
    places: ndarray
    firsts: ndarray

    @classmethod
    def of(cls, origins: ndarray, slots: ndarray, places: ndarray, n_old: int) -> "Moves":
        """Slot -1 is dropped."""
        origins, slots, places = (array[slots >= 0] for array in (origins, slots, places))
        firsts = np.r_[0, np.cumsum(np.bincount(origins, minlength=n_old))].astype(np.int32)
        return cls(origins, slots, places, firsts)

    @classmethod
    def into_slots(cls, starts: ndarray) -> "Moves":
        """For a list that mixes the visits of these slots. Each visit keeps its place."""
        visits, slots = np.arange(starts[-1] + 1), np.arange(len(starts) - 1, dtype=np.int32)
        return cls(
            visits[:-1], slots.repeat(np.diff(starts)), visits[:-1].astype(np.uint32), visits.astype(np.int32)
        )

    def apply(self, old: ndarray, new: ndarray, starts: ndarray) -> None:
        """To one sorted list, where each slot's entries are to begin at its start."""
        _split_in_many(old, new, self, starts.copy(), np.full(len(starts), -1))


@kernel
def _split_in_many(old: ndarray, new: ndarray, moves: Moves, cursors: ndarray, ranks: ndarray) -> None:
    rank = 0
    for entry in old:
        rank += bool(entry & IS_NEW)
        visit, flags = entry & VISIT, entry ^ entry & (IS_NEW | VISIT)
        for i in range(moves.firsts[visit], moves.firsts[visit + 1]):
            slot, place = np.uint32(moves.slots[np.uint32(i)]), moves.places[np.uint32(i)]
            new[np.uint64(cursors[slot])] = place | flags | IS_NEW * np.uint32(ranks[slot] != rank)
            cursors[slot] += 1
            ranks[slot] = rank
