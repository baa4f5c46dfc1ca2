"""Hashes of rows by content, and the folds that are drawn from them."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy import ndarray

from sparktree.compiled import kernel
from sparktree.tree.schema import Level, plain_level

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@kernel
def _absorb(hashes: ndarray, words: ndarray) -> None:
    for row in range(len(hashes)):
        mixed = (hashes[row] ^ words[row]) * _GOLDEN
        hashes[row] = mixed ^ (mixed >> np.uint64(29))


def absorb_numbers(hashes: ndarray, numbers: ndarray, has_missing: bool = False) -> None:
    """By value, so that the column's type plays no part."""
    doubles = np.add(numbers, 0.0, dtype=np.float64)  # -0.0 becomes 0.0
    if has_missing:
        doubles[np.isnan(doubles)] = np.nan
    _absorb(hashes, doubles.view(np.uint64))


def absorb_levels(hashes: ndarray, places: ndarray, levels: list[Level | None]) -> None:
    """`places` index `levels`; one past the end is missing."""
    texts = [
        repr(None if level is None or level != level else plain_level(level)) for level in [*levels, None]
    ]
    _absorb(hashes, pd.util.hash_array(np.array(texts, object), categorize=False)[places])


def scrambled(words: ndarray) -> ndarray:
    """The finaliser of SplitMix64 (Steele, Lea and Flood, 2014)."""
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))


@dataclass
class FoldDealer:
    """A row's fold is a hash of the seed, its content, and its number among identical rows.

    Identical rows must all come to the same dealer, in any number of calls.
    """

    n_folds: int
    seed: int
    seen: ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))  # sorted
    copies: ndarray = field(default_factory=lambda: np.zeros(0, np.int64))

    def deal(self, hashes: ndarray) -> ndarray:
        order = np.argsort(hashes)
        ordered = hashes[order]
        starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])
        distinct, copies = ordered[starts], np.diff(starts, append=len(hashes))
        at = np.searchsorted(self.seen, distinct)
        is_old = at < len(self.seen)
        is_old[is_old] = self.seen[at[is_old]] == distinct[is_old]
        starts[is_old] -= self.copies[at[is_old]]
        self.copies[at[is_old]] += copies[is_old]
        self.seen = np.insert(self.seen, at[~is_old], distinct[~is_old])
        self.copies = np.insert(self.copies, at[~is_old], copies[~is_old])

        numbers = (np.arange(len(hashes)) - np.repeat(starts, copies)).astype(np.uint64)
        salt = scrambled(np.array([self.seed % 2**64], np.uint64) + _GOLDEN)
        folds = np.empty(len(hashes), np.int32)
        folds[order] = scrambled((ordered ^ salt) + numbers * _GOLDEN) % np.uint64(self.n_folds)
        return folds
