"""Surrogate splits: other features' stand-ins for a split, for rows that lack its feature."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from sparktree.counts.gains import AGREEMENT, Scoring
from sparktree.counts.question import Question
from sparktree.counts.visits import marked, with_paths
from sparktree.learn.grower import Grower, best_first, midpoints, rules_of
from sparktree.learn.objective import Objective
from sparktree.learn.source import Level, Source
from sparktree.tree.fitted import TIE
from sparktree.tree.forest import Forest

HERE, BELOW = 1, 2  # values of a node's lacks_surrogates


@dataclass(frozen=True)
class Surrogates:
    objective: Objective
    most: int
    allowed: ndarray  # [feature, tree]

    def find(self, level: Level, slots: ndarray) -> None:
        """For these nodes of the level, whose children hold just the rows that the split itself places."""
        forest, ids, n_slots = level.forest, level.nodes[slots], len(level.nodes)
        sides = self.objective.weights(forest.totals[forest.children(ids)]).reshape(-1, 2)
        splits, placed, majority = forest.splits(ids), sides.sum(axis=1), sides.max(axis=1)
        asked = np.zeros((len(self.allowed), n_slots), bool)
        ties, floors = np.zeros((2, n_slots))
        asked[:, slots] = self.allowed[:, forest.nodes["tree"][ids]]
        asked[splits["feature"], slots] = False
        ties[slots], floors[slots] = TIE * placed, majority
        offers = level.search(Question(Scoring(AGREEMENT, 2, 2.0), asked, floors, ties, ties, self.most))

        features, owners = best_first(offers.gains[:, slots], (floors + ties)[slots], ties[slots], self.most)
        at = slots[owners]
        picks = offers.pick(features, at, offers.gains[features, at] - ties[at])
        rules = rules_of(forest, features, picks, midpoints(picks.records))
        rules["agreement"] = (picks.records["gain"] - majority[owners]) / sides.min(axis=1)[owners]
        order = np.argsort(np.r_[np.arange(len(ids)), owners], kind="stable")
        forest.set_rules(
            ids, 1 + np.bincount(owners, minlength=len(ids)), np.concatenate([splits, rules])[order]
        )
        forest.nodes["lacks_surrogates"][ids] = 0

    def find_postponed(self, grower: Grower, forest: Forest) -> None:
        """Go down a pruned tree again for the nodes where no row needed a surrogate."""
        lacking = np.flatnonzero(forest.nodes["lacks_surrogates"])
        on_the_way = np.flatnonzero(with_paths(forest, marked(forest, (lacking, HERE))))
        forest.nodes["lacks_surrogates"][on_the_way] = BELOW
        forest.nodes["lacks_surrogates"][lacking] = HERE
        grower.descend(forest, on_the_way[:1], self, "Finding surrogates")

    def __call__(self, level: Level) -> ndarray:
        forest = level.forest
        if len(slots := np.flatnonzero(forest.nodes["lacks_surrogates"][level.nodes] == HERE)):
            self.find(level, slots)
        children = forest.children(level.nodes)
        return children[forest.nodes["lacks_surrogates"][children] > 0]

    def close(self, source: Source, forest: Forest, roots: ndarray) -> None:
        """Nothing is left to do."""
