"""How C4.5 splits a level of nodes (Quinlan 1993, chapters 2 and 3; Quinlan 1996 for the correction)."""

from dataclasses import dataclass, replace
from math import log

import numpy as np
from numpy import ndarray

from sparktree.counts.gains import DUST, NO_GAIN, Scoring
from sparktree.counts.question import Offers, Question
from sparktree.learn.c45_nodes import errors_of, share_out, weights_of, x_log_x
from sparktree.learn.c45_pruning import Pruner
from sparktree.learn.grower import midpoints, rules_of, split
from sparktree.learn.source import Level, Source
from sparktree.tree.fitted import TIE
from sparktree.tree.forest import Forest

_AVERAGE_SLACK = 0.001
LIMIT_SLACK = 1e-6  # a midpoint can round to just under a training value that it equals on paper
_NATS = log(2)  # in a bit


@dataclass(frozen=True)
class C45Growth:
    scoring: Scoring
    max_depth: float
    is_nominal: ndarray  # [feature]
    is_many_valued: ndarray
    pruner: Pruner

    def question(self, forest: Forest, nodes: ndarray, n_best: int = 1) -> Question:
        n_features, zeros = len(self.is_nominal), np.zeros(len(nodes))
        ties = TIE * _NATS * weights_of(forest.totals[nodes])
        n_best = n_features if self.scoring.is_corrected else n_best  # the average needs them all
        return Question(self.scoring, np.ones((n_features, len(nodes)), bool), zeros, ties, zeros, n_best)

    def __call__(self, level: Level) -> ndarray:
        forest, question = level.forest, self.question(level.forest, level.nodes)
        offers = level.search(question)
        if self.scoring.is_corrected:
            winners = self._highest_ratios(level, question, offers)
        else:
            winners = _pick(offers.gains / (_NATS * weights_of(forest.totals[level.nodes])))
        slots = np.flatnonzero(winners >= 0)
        if not len(slots):
            return slots
        features, parents = winners[slots], level.nodes[slots]
        picks = offers.pick(
            features, slots, np.maximum(offers.gains[features, slots] - question.ties[slots], 0)
        )
        rules = rules_of(forest, features, picks, midpoints(picks.records, LIMIT_SLACK))
        children = split(forest, parents, rules, np.where(rules["n_levels"], rules["n_levels"], 2))
        share_out(forest, parents, *level.tally(parents))
        return self.still_open(forest, children)

    def still_open(self, forest: Forest, ids: ndarray) -> ndarray:
        totals = forest.totals[ids]
        is_open = (2 * self.scoring.min_side - weights_of(totals) <= DUST) & (errors_of(totals) >= DUST)
        return ids[is_open & (forest.nodes["depth"][ids] < self.max_depth)]

    def close(self, source: Source, forest: Forest, roots: ndarray) -> None:
        self.pruner.prune(source, forest, roots)

    def _highest_ratios(self, level: Level, question: Question, offers: Offers) -> ndarray:
        """Each node's winning feature, or -1.

        Counted rows give only bounds on the number of candidates, and so on each corrected gain. That
        number is counted exactly just where the choice hangs on it.
        """
        weights = weights_of(level.forest.totals[level.nodes])
        is_numeric, fewest, most = ~self.is_nominal[:, None], offers.fewest.copy(), offers.most.copy()
        gains = offers.gains / (_NATS * weights)

        def corrected(n_candidates: ndarray) -> ndarray:
            return gains - is_numeric * np.log2(np.maximum(n_candidates, 1)) / weights

        features, slots = np.nonzero(corrected(fewest) > np.where(is_numeric, TIE, 0))
        floors = np.maximum(offers.gains[features, slots] - question.ties[slots], 0)
        records, total = offers.pick(features, slots, floors).records, weights[slots]
        spread = (x_log_x(total) - records["scatter"] - x_log_x(total - records["known"])) / _NATS
        per_split_bit = np.zeros(gains.shape)
        per_split_bit[features, slots] = np.divide(total, spread, out=0 * total, where=np.abs(spread) >= DUST)
        is_nil = np.abs(gains[features, slots] * records["known"]) < DUST
        gains[features[is_nil], slots[is_nil]] = 0

        while True:
            winners, doubts = self._judge(corrected(most), corrected(fewest), per_split_bit)
            if not doubts.any():
                return winners
            exact = level.search(replace(question, asked=doubts, counts_candidates=True))
            fewest[doubts] = most[doubts] = exact.fewest[doubts]

    def _judge(self, low: ndarray, high: ndarray, per_split_bit: ndarray) -> tuple[ndarray, ndarray]:
        """The winners if the gains lie in [low, high], and which gains must be narrowed to be sure."""
        least = np.where(self.is_nominal, NO_GAIN, TIE)[:, None]
        offers, may_offer = low > least, high > least
        low, high = np.where(offers, low, 0), np.where(may_offer, high, 0)
        counted, in_doubt = (mask & ~self.is_many_valued[:, None] for mask in (offers, may_offer & ~offers))
        n_counted, n_in_doubt = counted.sum(axis=0), in_doubt.sum(axis=0)
        lowest_average = (low * counted).sum(axis=0) / np.maximum(n_counted + n_in_doubt, 1)
        highest_average = (high * counted).sum(axis=0) / np.maximum(n_counted, 1)
        highest_average = np.maximum(highest_average, (high * in_doubt).max(axis=0))

        may_pass = may_offer & (high >= lowest_average - _AVERAGE_SLACK) & (n_counted + n_in_doubt > 0)
        passes = offers & (low >= highest_average - _AVERAGE_SLACK) & (n_counted > 0)
        ratios = np.where(may_pass, high * per_split_bit, 0)
        winners, slots = _pick(ratios), np.arange(low.shape[1])
        assured = (passes * low * per_split_bit)[winners, slots]
        ratios[winners, slots] = 0
        is_sure = (winners < 0) | (assured - TIE > ratios.max(axis=0))
        inexact = may_offer & (low < high) & ~is_sure
        return winners, inexact & (in_doubt | (n_in_doubt == 0))


def _pick(scores: ndarray) -> ndarray:
    """For each column, the first score that ties with the best, or -1 if none is positive."""
    best = scores.max(axis=0)
    return np.where(best > TIE, (scores >= best - TIE).argmax(axis=0), -1)
