"""What a search is asked, and what it answers. Sorted rows and counted rows answer alike."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy import ndarray

from sparktree.compiled import inlined
from sparktree.counts.blocks import Block
from sparktree.counts.gains import AGREEMENT, ENTROPY, ROWS, SUMS, VARIANCE, WEIGHT, Scoring
from sparktree.tree.forest import Forest
from sparktree.tree.routing import Visits, step_down

_NONE = np.zeros(0)
NEITHER = 2


class Target(NamedTuple):
    """What each visit adds to a cell: `amounts` to the sum `sums`, and `sizes` to WEIGHT."""

    sums: ndarray  # int16
    amounts: ndarray  # empty: all 1
    sizes: ndarray  # empty: all 1 for VARIANCE, else the same as the amounts
    sides: ndarray = np.zeros(0, np.int8)  # if every amount is 0 or 1: the sum, or NEITHER


@inlined
def amount_and_size(criterion: int, target: Target, visit: int) -> tuple[float, float]:
    amount = target.amounts[visit] if len(target.amounts) else 1.0
    if len(target.sizes):
        return amount, target.sizes[visit]
    return amount, 1.0 if criterion == VARIANCE else amount


@inlined
def add_visit(cell: ndarray, criterion: int, target: Target, visit: int) -> None:
    amount, size = amount_and_size(criterion, target, visit)
    cell[ROWS] += 1
    cell[WEIGHT] += size
    cell[np.uint32(SUMS + target.sums[visit])] += amount


@dataclass(frozen=True)
class Question:
    """Tables are [feature, slot], where a slot is a node's place in its level."""

    scoring: Scoring
    asked: ndarray
    floors: ndarray  # [slot]: lower gains are of no interest
    ties: ndarray  # [slot]: gains this close are equal
    key_ties: ndarray  # [slot]: the same for the keys that rank levels
    n_best: int  # how many features' gains must be exact; the others may be too low
    class_factors: ndarray | None = None
    directions: ndarray | None = None  # [feature]: monotone constraints
    counts_candidates: bool = False  # exactly, where bounds would be cheaper

    @property
    def n_sums(self) -> int:
        return 2 if self.scoring.criterion in (VARIANCE, AGREEMENT) else max(self.scoring.n_classes, 2)

    @property
    def monotone(self) -> ndarray:
        return np.zeros(len(self.asked), np.int64) if self.directions is None else self.directions

    def target(self, forest: Forest, block: Block, visits: Visits, branches: ndarray | None = None) -> Target:
        """`branches` are those of `step_down`, if they are at hand."""
        weights = block.extras["weight"].take(visits.row) if "weight" in block.extras else None
        if self.scoring.criterion == AGREEMENT:
            branches = step_down(forest, block.values, visits)[0] if branches is None else branches
            sums = (branches == 1).astype(np.int16)
            if weights is not None:
                is_placed = (branches >= 0).astype(float)
                return Target(sums, weights * is_placed, is_placed)
            sides = np.where(branches < 0, NEITHER, sums).astype(np.int8)
            return Target(
                sums, _NONE if branches.min(initial=0) >= 0 else (branches >= 0) * 1.0, _NONE, sides
            )
        labels = block.labels.take(visits.row)
        if self.scoring.criterion == VARIANCE:
            labels -= forest.totals[:, 1][visits.node]  # residuals do not cancel as raw labels would
            sums, amounts = (labels < 0).astype(np.int16), np.abs(labels, out=labels)
            return (
                Target(sums, amounts, _NONE) if weights is None else Target(sums, amounts * weights, weights)
            )
        if self.class_factors is not None:
            weights = self.class_factors[labels] * (1 if weights is None else weights)
        if self.scoring.criterion == ENTROPY and not (visits.fraction == 1).all():
            weights = visits.fraction * (1 if weights is None else weights)
        return Target(labels, _NONE if weights is None else weights, _NONE)


class Picks(NamedTuple):
    records: ndarray  # of gains.PICK
    levels: ndarray  # of forest.LEVEL


class Offers(Protocol):
    gains: ndarray  # of each feature's best split, or NO_GAIN
    fewest: ndarray  # C4.5: the number of candidate thresholds lies between these two
    most: ndarray

    def pick(self, features: ndarray, slots: ndarray, floors: ndarray) -> Picks:
        """For each of these tiles, its first candidate that reaches the floor."""
