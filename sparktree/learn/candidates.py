"""The splits that one node could take, with the totals on each side."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy import ndarray

from sparktree.counts.bin_scans import Found
from sparktree.counts.counted_search import CountedSearch
from sparktree.counts.gains import NO_GAIN, SUMS, WEIGHT
from sparktree.counts.histograms import Histograms
from sparktree.counts.question import Question
from sparktree.errors import DataError, ParameterError
from sparktree.learn import c45, cart
from sparktree.learn.c45_growth import LIMIT_SLACK, C45Growth
from sparktree.learn.cart_growth import CartGrowth
from sparktree.learn.grower import fill, midpoints, plant, rules_of
from sparktree.learn.settings import Settings
from sparktree.learn.source import CountedLevel, Source
from sparktree.learn.training_set import TrainingSet
from sparktree.tree.fitted import FittedTree
from sparktree.tree.forest import Forest
from sparktree.tree.nodes import Cut, Grouping, Rule, read_rule

SMALL_NODE, FEW = 200, 3  # up to this many rows every threshold is listed; above, this many of each feature
_COUNTED_NODE = 100_000
_ALL = 1 << 30


@dataclass(frozen=True)
class Candidate:
    rule: Rule
    sides: ndarray  # [branch, :] of the rows with a value: class weights, or weight and mean
    score: float  # the gain that the algorithm goes by; NO_GAIN if its limits forbid the split
    is_winner: bool = False


class NodeSplits:
    """Of the root or, given a tree, of any of its nodes."""

    def __init__(
        self, source: Source, data: TrainingSet, settings: Settings, tree: FittedTree | None, node: int
    ) -> None:
        if node not in range(len(tree.forest) if tree else 1):
            known = (
                f"The tree's nodes are 0 to {len(tree.forest) - 1}."
                if tree
                else "Without a model there is only node 0."
            )
            raise ParameterError(f"There is no node {node!r}. {known}")
        self.source, self.data, self.nodes = source, data, np.array([node])
        root = plant(source, data.n_totals, [-1])
        self.growth: C45Growth | CartGrowth = c45.growth_of(data, settings)
        if settings.algorithm == "cart":
            allowed = np.ones((len(data.features), 1), bool)
            self.growth = cart.growth_of(
                data, replace(settings, max_surrogates=0), root, allowed, None, root.totals[0]
            )
        self.forest = forest = root if tree is None else _recoded(tree, data)
        fill(forest, self.nodes, source.count_ends(forest, self.nodes, self.nodes[:0]).at_nodes)
        if not forest.nodes["rows"][node]:
            raise DataError(
                f"No row of this table reaches node {node}. Use the rows that the model was trained on."
            )
        self.totals, self.question = forest.totals[node].copy(), self.growth.question(forest, self.nodes)
        if tree is None and len(self.growth.still_open(forest, self.nodes)):
            self.growth(CountedLevel(source, forest, self.nodes))
        self.winner = None
        if n_branches := forest.nodes["n_children"][node]:
            self.winner = read_rule(forest.splits(self.nodes)[0].item(), forest.levels, n_branches)

    def candidates(self, top: int | None) -> list[Candidate]:
        """In column order, then by threshold."""
        lists_all = top is None and self.forest.nodes["rows"][self.nodes[0]] <= SMALL_NODE
        scoring = self.question.scoring._replace(is_corrected=False)
        question = replace(
            self.question, scoring=scoring, floors=np.array([-1.0]), n_best=len(self.data.features)
        )
        count = _ALL if lists_all else top or FEW
        search = self._search(question, count)
        cuts = _best_of_each(search.cuts, count)
        scores = dict(
            zip(zip(cuts.tiles.tolist(), cuts.lows.tolist(), strict=True), cuts.scores.tolist(), strict=True)
        )
        found = self._by_rules(self._groupings(search), search)
        if lists_all:
            unlimited = scoring._replace(min_side=1.0, is_c45=False, learns_missing=False)
            search = self._search(replace(question, scoring=unlimited, directions=None), count)
            cuts = _best_of_each(search.cuts, count)
        known = search.tiles.totals[cuts.tiles] - search.tiles.missing[cuts.tiles]
        for i, threshold in enumerate(self._thresholds(cuts).tolist()):
            feature, low = int(cuts.tiles[i]), float(cuts.lows[i])
            sides = self._sides(np.array([cuts.before[i], known[i] - cuts.before[i]]))
            winner = self.winner
            wins = (
                isinstance(winner, Cut)
                and winner.feature == feature
                and low <= winner.threshold < cuts.highs[i]
            )
            found.append(
                Candidate(Cut(feature, threshold), sides, scores.get((feature, low), NO_GAIN), bool(wins))
            )
        if self.winner and not any(each.is_winner for each in found):
            found += self._by_rules([self.winner], search)
        return sorted(found, key=lambda each: (each.rule.feature, getattr(each.rule, "threshold", 0)))

    def penalties(self, candidates: list[Candidate]) -> ndarray:
        """What C4.5 takes off each feature's gain for its number of thresholds, in bits.

        Counting them sorts a column, so a large node does it only to tell a tie; elsewhere it is NaN.
        """
        asked = self.question.asked & (self.data.n_levels == 0)[:, None]
        penalties = np.where(asked[:, 0], np.nan, 0)
        if self.forest.nodes["rows"][self.nodes[0]] > _COUNTED_NODE:
            best = max((each.score for each in candidates if each.is_winner), default=np.inf)
            level = {
                each.rule.feature for each in candidates if abs(each.score - best) <= self.question.ties[0]
            }
            asked[:, 0] &= np.isin(np.arange(len(asked)), list(level)) & (len(level) > 1)
        counted = self._search(replace(self.question, asked=asked, counts_candidates=True), 1).fewest[asked]
        penalties[asked[:, 0]] = np.log2(np.maximum(counted, 1)) / self.totals[: self.data.n_classes].sum()
        return penalties[[each.rule.feature for each in candidates]]

    def _search(self, question: Question, count: int) -> CountedSearch:
        return self.source.search(self.forest, self.nodes, question, shortlist=max(count, 2))

    def _thresholds(self, cuts: Found) -> ndarray:
        neighbours = {"below": cuts.lows, "above": cuts.highs}
        if isinstance(self.growth, CartGrowth):
            return midpoints(neighbours)
        return c45.training_values(self.source, cuts.tiles, midpoints(neighbours, LIMIT_SLACK))

    def _sides(self, cells: ndarray) -> ndarray:
        if not self.data.n_classes:
            means = self.totals[1] + (cells[:, SUMS] - cells[:, SUMS + 1]) / cells[:, WEIGHT]
            return np.column_stack([cells[:, WEIGHT], means])
        factors = 1 if self.question.class_factors is None else self.question.class_factors
        return np.maximum(cells[:, SUMS : SUMS + self.data.n_classes], 0) / factors

    def _groupings(self, search: CountedSearch) -> list[Rule]:
        features = np.flatnonzero((self.data.n_levels > 0) & (search.gains[:, 0] > NO_GAIN))
        picks = search.pick(features, 0 * features, search.gains[features, 0] - self.question.ties[0])
        spare = Forest.empty(0)
        rules = rules_of(spare, features, picks, np.zeros(len(features)))
        is_multiway = self.question.scoring.is_c45
        return [
            read_rule(rule.item(), spare.levels, rule["n_levels"] if is_multiway else 2) for rule in rules
        ]

    def _by_rules(self, rules: list[Rule], search: CountedSearch) -> list[Candidate]:
        if not rules:
            return []
        features = np.array([[rule.feature for rule in rules]])
        histograms = Histograms(self.forest, self.nodes, features, self.data.n_levels > 0)
        cuts = np.array([[getattr(rule, "threshold", 0.0)] for rule in rules])
        counted, found = self.source.run(partial(histograms.count, cuts)), []
        for slot, rule in enumerate(rules):
            codes, tally = counted.of_slot(slot)
            groups = rule.branches if isinstance(rule, Grouping) else ((0,), (1,))
            branch_of = {code + 1: branch for branch, group in enumerate(groups) for code in group}
            branches = np.array([branch_of.get(code, -1) for code in codes.tolist()])
            sums, totals = np.zeros((len(groups) + 1, self.data.n_classes or 2)), tally.totals
            if self.data.n_classes:
                np.add.at(sums, branches, totals[:, : self.data.n_classes])
            else:
                np.add.at(sums, branches, np.column_stack([totals[:, 0], totals[:, 0] * totals[:, 1]]))
                sums[:, 1] /= np.where(sums[:, 0] > 0, sums[:, 0], 1)
            found.append(Candidate(rule, sums[:-1], search.gains[rule.feature, 0], rule == self.winner))
        return found


def _best_of_each(cuts: Found, count: int) -> Found:
    cuts = cuts.take(np.isfinite(cuts.lows) | (cuts.lows < cuts.highs))
    cuts = cuts.take(np.lexsort((cuts.lows, -cuts.scores, cuts.tiles)))
    return cuts.take(np.arange(len(cuts.tiles)) - np.searchsorted(cuts.tiles, cuts.tiles) < count)


def _recoded(tree: FittedTree, data: TrainingSet) -> Forest:
    """The tree's splits, with this table's codes for their levels and room for its totals."""
    forest = tree.forest.copy()
    owners = np.repeat(np.arange(len(forest.rules)), forest.rules["n_levels"])
    features = forest.rules["feature"][owners]
    for index in np.unique(features):
        feature, own = tree.features[index], features == index
        codes = data.codebook.codes[data.features[index].column]
        forest.levels["code"][own] = np.array([codes.get(level, -1) for level in feature.levels or ()])[
            forest.levels["code"][own]
        ]
    levels = forest.levels[np.lexsort((forest.levels["code"], owners))]
    return Forest(forest.nodes, np.zeros((len(forest), data.n_totals)), forest.rules, levels)
