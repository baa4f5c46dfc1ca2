"""The gain of a cut, and a bound on the gains of all cuts inside a cell.

A cell sums some rows: [ROWS, WEIGHT, sums...]. The sums are class weights; for VARIANCE the positive and
the negative residuals; for AGREEMENT the weights that the split sends each way. Gains are totals, not
averages, and entropy is in nats.
"""

from math import log
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from sparktree.compiled import folded, helper, inlined

GINI, ENTROPY, VARIANCE, AGREEMENT = range(4)
ROWS, WEIGHT, SUMS = range(3)
NO_GAIN = -np.inf
DUST = 1e-6  # C4.5 takes x log x as 0 below this weight, and weights this close as equal
_DUST_GAIN = 3e-5  # the most that this adds to a gain, for each class

PICK = np.dtype(
    [
        ("gain", "f8"),
        ("below", "f8"),  # the neighbouring values that the cut parts
        ("above", "f8"),  # both are infinite for missing against present
        ("known", "f8"),  # weight of the rows with a value
        ("scatter", "f8"),  # the sum of w log w over the branches' weights
        ("first_level", "i4"),
        ("n_levels", "i4"),
        ("flipped", "i4"),  # AGREEMENT: low values go with the second child
        ("missing_branch", "i4"),  # learnt, or -1
    ]
)


class Scoring(NamedTuple):
    criterion: int
    n_classes: int  # in the training set
    min_side: float  # rows; for C4.5, weight
    learns_missing: bool = False
    is_c45: bool = False
    is_corrected: bool = False  # by C4.5's log(number of candidates)


@inlined
def x_log_x(weight: float) -> float:
    return weight * log(weight) if weight >= DUST else 0.0


@inlined
def size_column(scoring: Scoring) -> int:
    return WEIGHT if scoring.is_c45 or scoring.criterion == AGREEMENT else ROWS


@inlined
def least_side(scoring: Scoring, known: ndarray) -> float:
    """The size that each side of a threshold must reach."""
    if not scoring.is_c45:
        return scoring.min_side
    least = 0.1 * known[WEIGHT] / scoring.n_classes
    least = scoring.min_side if least - scoring.min_side < DUST else min(least, 25.0)
    return np.inf if 2 * least - known[ROWS] > DUST else least - DUST


@inlined
def _entropy_term(left: float, whole: float, left_weight: float, weight: float) -> float:
    """One class's part of the gain, in a form that does not cancel."""
    term, right, right_weight = 0.0, whole - left, weight - left_weight
    if left > 0 and left_weight > 0:
        term += left * log(left * weight / (left_weight * whole))
    if right > 0 and right_weight > 0:
        term += right * log(right * weight / (right_weight * whole))
    return term


@inlined
def _dust(weight: float) -> float:
    return weight * log(weight) if 0 < weight < DUST else 0.0


@inlined
def two_sum_ceiling(
    criterion: int, a: float, b: float, left_weight: float, all_a: float, all_b: float, weight: float
) -> float:
    """The gain of a cut with two sums; for entropy chi-squared, which is no less and needs no logarithm."""
    if criterion == AGREEMENT:
        return max(a + all_b - b, b + all_a - a)
    spread = left_weight * (weight - left_weight) * weight
    if criterion == VARIANCE:
        gap = (a - b) * weight - (all_a - all_b) * left_weight
        return gap * gap / spread if spread > 0 else 0.0
    gap = b * weight - all_b * left_weight
    if criterion == GINI:
        return 2 * (gap * gap) / spread if spread > 0 else 0.0
    spread *= all_a * all_b
    return (gap * weight) ** 2 / spread + 2 * _DUST_GAIN if spread > 0 else 2 * _DUST_GAIN


@folded
def _gain(
    scoring: Scoring, left: ndarray, extra: ndarray, part: float, total: ndarray, n_sums: int, floor: float
) -> float:
    """For the cut that has left + part * extra on one side. Below `floor`, any value below `floor`."""
    left_weight, weight = left[WEIGHT] + part * extra[WEIGHT], total[WEIGHT]
    if n_sums == 2:
        a, b = left[SUMS] + part * extra[SUMS], left[SUMS + 1] + part * extra[SUMS + 1]
        gain = two_sum_ceiling(scoring.criterion, a, b, left_weight, total[SUMS], total[SUMS + 1], weight)
        if scoring.criterion != ENTROPY or gain < floor:
            return gain
    gain = 0.0
    if scoring.criterion == GINI:
        for k in range(SUMS, SUMS + n_sums):
            gap = (left[k] + part * extra[k]) * weight - total[k] * left_weight
            gain += gap * gap
        spread = left_weight * (weight - left_weight) * weight
        return gain / spread if spread > 0 else 0.0
    for k in range(SUMS, SUMS + n_sums):
        if total[k] > 0:
            side = left[k] + part * extra[k]
            gain += _entropy_term(side, total[k], left_weight, weight)
            if scoring.is_c45:
                gain += _dust(total[k]) - _dust(side) - _dust(total[k] - side)
    return gain


@inlined
def _is_in_order(
    scoring: Scoring, left: ndarray, extra: ndarray, part: float, total: ndarray, direction: int
) -> bool:
    side, whole = left[SUMS + 1] + part * extra[SUMS + 1], total[SUMS + 1]
    if scoring.criterion == VARIANCE:
        side, whole = left[SUMS] + part * extra[SUMS] - side, total[SUMS] - whole
    return direction * (whole * (left[WEIGHT] + part * extra[WEIGHT]) - side * total[WEIGHT]) >= 0


class Tile(NamedTuple):
    """One feature at one node."""

    total: ndarray  # the rows that a cut divides: those with a value, and the rest if their side is learnt
    missing: ndarray  # that rest, else zeros
    n_sums: int
    least: float  # see least_side
    direction: int  # a monotone constraint, or 0


@helper
def cut_gain(scoring: Scoring, tile: Tile, left: ndarray, with_missing: float, floor: float) -> float:
    """NO_GAIN if the cut is not allowed. `with_missing` is 1 to add the missing rows to `left`, else 0."""
    column = size_column(scoring)
    size = left[column] + with_missing * tile.missing[column]
    if size < tile.least or tile.total[column] - size < tile.least:
        return NO_GAIN
    if tile.direction and not _is_in_order(
        scoring, left, tile.missing, with_missing, tile.total, tile.direction
    ):
        return NO_GAIN
    return _gain(scoring, left, tile.missing, with_missing, tile.total, tile.n_sums, floor)


@helper
def best_gain(scoring: Scoring, tile: Tile, left: ndarray, floor: float) -> float:
    """With the missing rows on the better side."""
    gain = cut_gain(scoring, tile, left, 0.0, floor)
    return max(gain, cut_gain(scoring, tile, left, 1.0, floor)) if tile.missing[ROWS] else gain


@folded
def _box_bound(
    scoring: Scoring, tile: Tile, left: ndarray, part: float, cell: ndarray, floor: float
) -> float:
    """A gain is convex in the left side's sums, so it is greatest at a corner of their box.

    With many classes each class's term has a box of its own: that class against the rest.
    """
    total, extra, criterion = tile.total, tile.missing, scoring.criterion
    start, weight = left[WEIGHT] + part * extra[WEIGHT], total[WEIGHT]
    bound = 0.0
    if tile.n_sums == 2:
        if criterion == VARIANCE and not 0 < start < start + cell[WEIGHT] < weight * (1 - 1e-12):
            return np.inf
        a, b = left[SUMS] + part * extra[SUMS], left[SUMS + 1] + part * extra[SUMS + 1]
        for corner in range(4):
            more_a, more_b = cell[SUMS] * (corner & 1), cell[SUMS + 1] * (corner >> 1)
            more = more_a + more_b
            if criterion == VARIANCE:
                more_b, more = cell[SUMS + 1] * (~corner & 1), cell[WEIGHT] * (corner >> 1)
            all_a, all_b = total[SUMS], total[SUMS + 1]
            bound = max(
                bound, two_sum_ceiling(criterion, a + more_a, b + more_b, start + more, all_a, all_b, weight)
            )
        if criterion != ENTROPY or bound < floor:
            return bound
        bound = 0.0
    for k in range(SUMS, SUMS + tile.n_sums):
        if total[k] > 0:
            term = 0.0
            for corner in range(4):
                more = cell[k] * (corner & 1)
                side = left[k] + part * extra[k] + more
                side_weight = start + more + (cell[WEIGHT] - cell[k]) * (corner >> 1)
                if criterion == GINI:
                    spread = side_weight * (weight - side_weight) * weight
                    gap = side * weight - total[k] * side_weight
                    term = max(term, gap * gap / spread if spread > 0 else 0.0)
                else:
                    term = max(term, _entropy_term(side, total[k], side_weight, weight))
            bound += term + _DUST_GAIN * scoring.is_c45
    return bound


@helper
def cell_bound(scoring: Scoring, tile: Tile, left: ndarray, cell: ndarray, floor: float) -> float:
    """No allowed cut inside `cell`, which follows `left`, gains more."""
    column, bound = size_column(scoring), NO_GAIN
    for with_missing in range(2 if tile.missing[ROWS] else 1):
        size = left[column] + with_missing * tile.missing[column]
        if size + cell[column] >= tile.least and tile.total[column] - size >= tile.least:
            bound = max(bound, _box_bound(scoring, tile, left, float(with_missing), cell, floor))
    return bound * (1 + 1e-12)


@helper
def describe_cut(scoring: Scoring, tile: Tile, left: ndarray, floor: float, pick: np.void) -> None:
    """Fill in a cut that reaches `floor`. Missing rows go with `left` if that reaches it too."""
    total = tile.total
    pick["gain"], pick["missing_branch"] = cut_gain(scoring, tile, left, 0.0, floor), -1
    if tile.missing[ROWS]:
        with_missing = cut_gain(scoring, tile, left, 1.0, floor)
        pick["missing_branch"] = with_missing < floor
        pick["gain"] = with_missing if with_missing >= floor else pick["gain"]
    pick["known"] = total[WEIGHT]
    pick["scatter"] = x_log_x(left[WEIGHT]) + x_log_x(total[WEIGHT] - left[WEIGHT])
    lead = left[SUMS] - left[SUMS + 1]
    pick["flipped"] = scoring.criterion == AGREEMENT and 2 * lead < total[SUMS] - total[SUMS + 1]


@inlined
def clear(cell: ndarray, n_sums: int) -> None:
    for k in range(SUMS + n_sums):
        cell[k] = 0.0


@inlined
def add(cell: ndarray, more: ndarray, n_sums: int) -> None:
    for k in range(SUMS + n_sums):
        cell[k] += more[k]


@inlined
def keep_the_rest(cell: ndarray, whole: ndarray, n_sums: int) -> None:
    """`cell` becomes what it leaves of `whole`."""
    for k in range(SUMS + n_sums):
        cell[k] = max(whole[k] - cell[k], 0.0)
