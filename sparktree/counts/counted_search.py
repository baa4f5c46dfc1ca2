"""Find each feature's best split by counting passes, without sorting the rows or collecting them.

The first pass counts every tile in coarse bins. A bin whose bound reaches the best gain known becomes a
window. Later passes divide a window into bins again or, once few rows are left, fetch its values.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy import ndarray

from sparktree.counts.bin_scans import (
    Binned,
    Found,
    Tiles,
    bin_by_value,
    score_cuts,
    score_edges,
    score_levels,
    sift,
)
from sparktree.counts.bins import CELL, FETCHED, CountingPass, Counts, Layout, Rules, Spread
from sparktree.counts.gains import ENTROPY, GINI, NO_GAIN, PICK, ROWS, SUMS, WEIGHT
from sparktree.counts.question import Picks, Question
from sparktree.counts.subsets import Scratch
from sparktree.counts.tally import Tally
from sparktree.counts.visits import Route, marked, slots_of
from sparktree.tree.forest import LEVEL, Forest, offsets, spans
from sparktree.tree.routing import ARRIVE

_TABLES = 6  # a pass's table shares the budget with its copies in transit and with what is made from it
_FETCH_ROWS = 1_000_000  # more take longer to sort than a further pass would
_FEW_ROWS = 12  # a window this small is not worth dividing


class CountedSearch:
    """The `Offers` of nodes that may lie at any depths. `shortlist` keeps that many cuts of each tile."""

    def __init__(
        self,
        run: Callable[[CountingPass], Counts],
        spread: Spread,
        budget: int,
        forest: Forest,
        nodes: ndarray,
        question: Question,
        shortlist: int = 1,
    ) -> None:
        self.run, self.spread, self.budget, self.forest, self.nodes = run, spread, budget, forest, nodes
        self.question, self.shortlist, self.width = question, shortlist, SUMS + question.n_sums
        self.most_bins = max(budget // _TABLES // (8 * (CELL + self.width)), 64)
        shape, size = question.asked.shape, question.asked.size
        self.tiles = Tiles(
            np.zeros((size, self.width)),
            np.zeros((size, self.width)),
            np.repeat(question.monotone, len(nodes)),
            np.tile(question.floors - question.counts_candidates, shape[0]),  # below any bound
            np.full(size, NO_GAIN),
            np.zeros(size),
            np.zeros(size),
        )
        self.cuts = self.windows = Found.blank(0, self.width)
        self.level_picks, self.levels = np.zeros(size, PICK), np.zeros(0, LEVEL)
        self._search()
        self.gains, self.fewest = self.tiles.best.reshape(shape), self.tiles.n_candidates.reshape(shape)
        self.most = self.fewest + self.tiles.n_unseen.reshape(shape)

    def pick(self, features: ndarray, slots: ndarray, floors: ndarray) -> Picks:
        tiles = features * len(self.nodes) + slots
        picks, levels = self.level_picks[tiles], self.levels
        ordered = np.flatnonzero(~self._is_nominal(tiles))
        wanted = np.full(len(self.level_picks), np.inf)
        wanted[tiles] = floors
        cuts = self.cuts.take(self.cuts.scores >= wanted[self.cuts.tiles])
        cuts = cuts.take(np.lexsort((cuts.highs, cuts.lows, cuts.tiles)))
        records = np.zeros(len(ordered), PICK)
        first = cuts.take(np.searchsorted(cuts.tiles, tiles[ordered]))
        score_cuts(self.question.scoring, self.tiles, first, floors[ordered], records)
        picks[ordered] = records
        # A subset that ties with its feature's best can miss the best of all features by a hair.
        for i in np.flatnonzero(self._is_nominal(tiles) & (picks["gain"] < floors)):
            asked = np.zeros_like(self.question.asked)
            asked[features[i], slots[i]] = True
            question = replace(self.question, asked=asked, floors=np.full(len(self.nodes), floors[i]))
            again = CountedSearch(self.run, self.spread, self.budget, self.forest, self.nodes, question)
            picks[i] = again.level_picks[tiles[i]]
            picks["first_level"][i] += len(levels)
            levels = np.concatenate([levels, again.levels])
        return Picks(picks, levels)

    def children(self, parents: ndarray) -> Tally | None:
        """For unweighted rows, the totals of these nodes' children if the search has seen them."""
        forest, n_classes, rules = self.forest, self.question.scoring.n_classes, self.forest.splits(parents)
        tiles = rules["feature"] * len(self.nodes) + slots_of(forest, self.nodes)[parents]
        whole, rows = self.tiles.totals[tiles] - self.tiles.missing[tiles], forest.nodes["rows"][parents]
        counts_classes = (
            self.question.scoring.criterion in (GINI, ENTROPY) and self.question.class_factors is None
        )
        if not counts_classes or rules["n_levels"].any() or (whole[:, [ROWS, WEIGHT]] != rows[:, None]).any():
            return None
        thresholds = np.full(len(self.level_picks), np.nan)
        thresholds[tiles] = rules["threshold"]
        at = thresholds[self.cuts.tiles]
        cuts = self.cuts.take((self.cuts.lows <= at) & (at < self.cuts.highs))
        left = cuts.before[np.argsort(cuts.tiles)[np.argsort(np.argsort(tiles))]]
        sides = np.stack([left, whole - left], axis=1).reshape(-1, self.width)
        return Tally(sides[:, ROWS].astype(np.int64), np.tile(sides[:, SUMS : SUMS + n_classes], 2))

    def _is_nominal(self, tiles: ndarray) -> ndarray:
        return self.spread.n_levels[tiles // len(self.nodes)] > 0

    def _search(self) -> None:
        slots, features = np.nonzero(self.question.asked.T)  # a node's features together, to share a floor
        tiles, n_bins = features * len(self.nodes) + slots, self._first_bins(features, slots)
        while len(tiles) or len(self.windows.tiles):
            if len(tiles) and len(self.windows.tiles) < self.most_bins // 4:
                count = _how_many_fit(n_bins, self.most_bins)
                order = np.argsort(tiles[:count])
                self._count_tiles(tiles[order], n_bins[order])
                tiles, n_bins = tiles[count:], n_bins[count:]
            else:
                self._refine()

    def _first_bins(self, features: ndarray, slots: ndarray) -> ndarray:
        """With random labels a bound decides nothing until bins hold about the square root of the rows."""
        rows, n_levels = self.forest.nodes["rows"][self.nodes[slots]], self.spread.n_levels[features]
        wanted = np.clip(2 * np.sqrt(rows * self.spread.densities[features]), 4, 1024)
        squeeze = np.clip(0.9 * self.most_bins / max(wanted.sum(), 1), 0.25, 1)  # rather than a second pass
        ordered = np.maximum(np.ceil(wanted * squeeze), 3)  # below the centre, at it, and above
        n_bins = np.where(n_levels, np.where(n_levels <= rows, n_levels, 1), ordered)
        return n_bins.astype(np.int64) + 1

    def _pass(self, windows: Found, n_bins: ndarray, is_first: bool) -> Counts:
        shape = self.question.asked.shape
        counts = np.bincount(windows.tiles, minlength=shape[0] * shape[1]).astype(np.int32)
        firsts = np.where(counts, offsets(counts), 0).astype(np.int32)
        layout = Layout(
            firsts.reshape(shape), counts.reshape(shape), windows.lows, windows.highs, offsets(n_bins), n_bins
        )
        route = Route(self.forest, marked(self.forest, (self.nodes[layout.counts.any(axis=0)], ARRIVE)))
        slots, n_fetched = slots_of(self.forest, self.nodes), int(windows.rows[n_bins == 0].sum())
        rules = Rules(layout, self.spread, is_first, self.question.scoring.criterion)
        return self.run(CountingPass(route, slots, self.question, rules, n_fetched))

    def _count_tiles(self, tiles: ndarray, n_bins: ndarray) -> None:
        unbounded, zeros = np.full(len(tiles), np.inf), np.zeros((len(tiles), self.width))
        whole = Found(tiles, unbounded, -unbounded, unbounded, np.zeros(len(tiles)), zeros)
        table = self._pass(whole, n_bins, is_first=True).table
        starts, stops = offsets(n_bins), np.cumsum(n_bins) - 1
        present = np.add.reduceat(table[:, CELL:], np.column_stack([starts, stops]).ravel())[::2]
        self.tiles.totals[tiles] = present
        if self.question.scoring.learns_missing:
            self.tiles.missing[tiles] = table[stops, CELL:]
            self.tiles.totals[tiles] += table[stops, CELL:]
            self._try_missing_against_present(
                whole._replace(lows=unbounded, before=np.ascontiguousarray(present))
            )
        # With more levels than rows, the rows themselves are the smaller table.
        is_fetched = n_bins - 1 < self.spread.n_levels[tiles // len(self.nodes)]
        is_fetched &= self._is_nominal(tiles)
        self.windows = self.windows.followed_by(whole._replace(rows=present[:, ROWS]).take(is_fetched))
        self._scan(Binned(table, *(array[~is_fetched] for array in (tiles, zeros, starts, stops))))

    def _try_missing_against_present(self, cuts: Found) -> None:
        cuts = cuts.take((self.tiles.missing[cuts.tiles, ROWS] > 0) & ~self._is_nominal(cuts.tiles))
        picks = np.zeros(len(cuts.tiles), PICK)
        score_cuts(self.question.scoring, self.tiles, cuts, self.tiles.floors[cuts.tiles], picks)
        cuts = cuts._replace(scores=picks["gain"].copy()).take(picks["gain"] >= self.tiles.floors[cuts.tiles])
        self.tiles.best[cuts.tiles] = cuts.scores
        self.cuts = self.cuts.followed_by(cuts)

    def _refine(self) -> None:
        """Newest windows first, which keeps the list of those waiting short."""
        rows, is_nominal = self.windows.rows, self._is_nominal(self.windows.tiles)
        row_cost = 1 + FETCHED.itemsize / (8 * (CELL + self.width))
        most_rows = min(self.most_bins * 2 / row_cost, _FETCH_ROWS)
        small = most_rows if rows.sum() <= most_rows or self.question.counts_candidates else _FEW_ROWS
        wanted = np.clip(2 * np.sqrt(rows), 8, 1024)
        squeeze = np.clip(self.most_bins / wanted.sum(), 0.125, 1)
        n_bins = np.where((rows <= small) | is_nominal, 0, np.maximum(wanted * squeeze, 6)).astype(np.int64)
        costs = np.where(n_bins, n_bins, rows * self.most_bins / most_rows)
        first = len(rows) - _how_many_fit(costs[::-1], self.most_bins * 1.001)
        order = first + np.lexsort((self.windows.lows[first:], self.windows.tiles[first:]))
        windows, n_bins = self.windows.take(order), n_bins[order]
        self.windows = self.windows.take(np.arange(first))

        counts = self._pass(windows, n_bins, is_first=False)
        table, sizes = _bin_by_value(counts.fetched, len(n_bins), CELL + self.width)
        for bins, lengths in ((table, sizes), (counts.table, n_bins)):
            parts = windows.tiles, windows.before, offsets(lengths), np.cumsum(lengths)
            self._scan(Binned(bins, *(array[lengths > 0] for array in parts)))

    def _scan(self, binned: Binned) -> None:
        scoring, is_nominal = self.question.scoring, self._is_nominal(binned.tiles)
        if is_nominal.any():
            self._scan_levels(Binned(binned.table, *(array[is_nominal] for array in binned[1:])))
            binned = Binned(binned.table, *(array[~is_nominal] for array in binned[1:]))
        gains, left = np.empty(len(binned.table)), np.empty(self.width)
        score_edges(scoring, self.tiles, binned, gains, left)
        self._raise_floors(binned, gains)
        cuts, windows = Found.blank(len(gains), self.width), Found.blank(len(gains), self.width)
        n_cuts, n_windows = sift(scoring, self.tiles, binned, gains, self.shortlist > 1, left, cuts, windows)
        floors, n_cuts = self.tiles.floors, 0 if self.question.counts_candidates else n_cuts
        is_open = self.windows.scores >= floors[self.windows.tiles]
        np.add.at(self.tiles.n_unseen, self.windows.tiles[~is_open], self.windows.rows[~is_open] - 1)
        self.windows = self.windows.take(is_open).followed_by(windows.take(np.arange(n_windows)))
        self.cuts = self.cuts.take(self.cuts.scores >= floors[self.cuts.tiles]).followed_by(
            cuts.take(np.arange(n_cuts))
        )

    def _scan_levels(self, binned: Binned) -> None:
        question, slots, sizes = self.question, binned.tiles % len(self.nodes), binned.stops - binned.starts
        picks, levels = np.zeros(len(slots), PICK), np.empty(sizes.sum(), LEVEL)
        ties, scratch = (
            (question.ties[slots], question.key_ties[slots]),
            Scratch.of(sizes.max(), question.n_sums),
        )
        score_levels(question.scoring, self.tiles, binned, *ties, picks, levels, scratch)
        picks["first_level"] += len(self.levels)
        self.level_picks[binned.tiles] = picks
        self.levels = np.concatenate([self.levels, levels[: picks["n_levels"].sum()]])

    def _raise_floors(self, binned: Binned, gains: ndarray) -> None:
        question, shape = self.question, self.question.asked.shape
        if question.counts_candidates:
            return
        best, floors = self.tiles.best.reshape(shape), self.tiles.floors.reshape(shape)
        if self.shortlist > 1:
            best = self._last_of_shortlist(binned, gains).reshape(shape)
        np.maximum(floors, best - question.ties, out=floors, where=self.spread.n_levels[:, None] == 0)
        if question.n_best < len(best):
            np.maximum(floors, np.sort(best, axis=0)[-question.n_best] - question.ties, out=floors)
        if question.scoring.is_corrected:
            np.maximum(floors, np.log(np.maximum(self.tiles.n_candidates.reshape(shape), 1)), out=floors)

    def _last_of_shortlist(self, binned: Binned, gains: ndarray) -> ndarray:
        sizes = binned.stops - binned.starts
        tiles = np.r_[self.cuts.tiles, np.repeat(binned.tiles, sizes)]
        scores = np.r_[self.cuts.scores, gains[spans(binned.starts, sizes)]]
        order = np.lexsort((-scores, tiles))
        last = order[
            np.arange(len(order)) - np.searchsorted(tiles[order], tiles[order]) == self.shortlist - 1
        ]
        found = np.full(len(self.tiles.best), NO_GAIN)
        found[tiles[last]] = scores[last]
        return found


def _how_many_fit(costs: ndarray, room: float) -> int:
    return max(int(np.searchsorted(np.cumsum(costs), room, side="right")), 1)


def _bin_by_value(fetched: ndarray, n_windows: int, width: int) -> tuple[ndarray, ndarray]:
    by_value = np.argsort(np.ascontiguousarray(fetched["value"]))
    keys = np.sort(fetched["window"][by_value].astype(np.int64) << 32 | np.arange(len(fetched)))
    table, sizes = np.zeros((len(fetched), width)), np.zeros(n_windows, np.int64)
    return table[: bin_by_value(fetched, by_value[keys & 0xFFFFFFFF], table, sizes)], sizes
