"""How CART splits a level of nodes."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from sparktree.counts.gains import Scoring
from sparktree.counts.question import Question
from sparktree.learn.complexity import prune
from sparktree.learn.grower import fill, midpoints, rules_of, split
from sparktree.learn.objective import Objective
from sparktree.learn.source import Level, Source
from sparktree.learn.surrogates import HERE, Surrogates
from sparktree.tree.fitted import TIE
from sparktree.tree.forest import STOP, Forest


@dataclass(frozen=True)
class CartGrowth:
    objective: Objective
    scoring: Scoring
    surrogates: Surrogates
    min_split: int
    max_depth: float
    cp: float | None  # None: no pruning
    units: ndarray  # [tree]: the risk that cp is a share of
    allowed: ndarray  # [feature, tree]
    directions: ndarray  # [feature]
    eager: ndarray  # [feature, tree]: a split on it gets its surrogates at once, needed yet or not

    def question(self, forest: Forest, nodes: ndarray, n_best: int = 1) -> Question:
        totals = forest.totals[nodes]
        return Question(
            self.scoring,
            asked=self.allowed[:, forest.nodes["tree"][nodes]],
            floors=np.zeros(len(nodes)),
            ties=TIE * self.objective.impurities(totals),
            key_ties=TIE * self.objective.key_scales(totals),
            n_best=n_best,
            class_factors=self.objective.split_factors,
            directions=self.directions,
        )

    def __call__(self, level: Level) -> ndarray:
        forest, question = level.forest, self.question(level.forest, level.nodes)
        offers = level.search(question)
        best = offers.gains.max(axis=0)
        slots = np.flatnonzero(best > question.ties)
        if not len(slots):
            return slots
        floors = np.maximum(best - question.ties, 0)[slots]
        features = (offers.gains[:, slots] >= floors).argmax(axis=0)
        picks = offers.pick(features, slots, floors)
        del offers

        parents = level.nodes[slots]
        rules = rules_of(forest, features, picks, midpoints(picks.records))
        children = split(forest, parents, rules, np.full(len(parents), 2))
        forest.nodes["gain"][parents] = picks.records["gain"]
        forest.nodes["fallback"][parents] = np.where(
            picks.records["missing_branch"] < 0, STOP, picks.records["missing_branch"]
        )
        self._route(level, slots, children)
        if self.directions.any():
            self._bound_values(forest, parents, children)
        forest.nodes["allowance"][children] = np.repeat(forest.nodes["allowance"][parents] - 1, 2)
        return self.still_open(forest, children)

    def still_open(self, forest: Forest, ids: ndarray) -> ndarray:
        """Those worth searching. A subtree of n splits is pruned unless its top risks over n times cp."""
        nodes, totals = forest.nodes, forest.totals[ids]
        is_open = (nodes["rows"][ids] >= self.min_split) & (nodes["depth"][ids] < self.max_depth)
        is_open &= self.objective.impurities(totals) > 0
        if self.cp is not None:
            risks = self.objective.risks(totals, self.objective.answers(forest, ids))
            with np.errstate(all="ignore"):
                affordable = risks / ((self.cp + TIE) * self.units[nodes["tree"][ids]])
            nodes["allowance"][ids] = np.minimum(nodes["allowance"][ids], affordable)
            is_open &= nodes["allowance"][ids] > 1
        return ids[is_open]

    def close(self, source: Source, forest: Forest, roots: ndarray) -> None:
        prune(forest, roots, self.objective, self.units, self.cp)

    def _route(self, level: Level, slots: ndarray, children: ndarray) -> None:
        """Settle where rows without the split's feature go, and fill the children."""
        forest, parents = level.forest, level.nodes[slots]
        placed, stopped = level.tally(parents)
        fill(forest, children, placed)
        first, second = self.objective.weights(placed.totals).reshape(-1, 2).T
        is_even = np.abs(first - second) <= TIE * (first + second)
        fallbacks = forest.nodes["fallback"][parents]
        if self.scoring.learns_missing:
            forest.nodes["fallback"][parents] = np.where(
                fallbacks == STOP, (second > first) & ~is_even, fallbacks
            )
        elif self.surrogates.most:
            forest.nodes["fallback"][parents] = np.where(is_even, STOP, second > first)
            forest.nodes["lacks_surrogates"][parents] = HERE
            is_needed = stopped.rows > 0
            is_due = is_needed | self.eager[forest.splits(parents)["feature"], forest.nodes["tree"][parents]]
            if is_due.any():
                self.surrogates.find(level, slots[is_due])
            if is_needed.any():
                fill(forest, forest.children(parents[is_needed]), level.tally(parents[is_needed])[0])

    def _bound_values(self, forest: Forest, parents: ndarray, children: ndarray) -> None:
        """Below a constrained split, the midpoint of the children's values parts the two sides."""
        nodes = forest.nodes
        for bound in ("low", "high"):
            nodes[bound][children] = np.repeat(nodes[bound][parents], 2)
        middles = self.objective.answers(forest, children)[:, -1].reshape(-1, 2).mean(axis=1)
        directions = self.directions[forest.splits(parents)["feature"]]
        at, first = np.flatnonzero(directions), nodes["first_child"][parents]
        nodes["high"][(first + (directions < 0))[at]] = middles[at]
        nodes["low"][(first + (directions > 0))[at]] = middles[at]
