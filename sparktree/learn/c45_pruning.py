"""C4.5's collapse, and its error-based pruning with subtree raising (Quinlan 1993, chapter 4)."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy import ndarray

from sparktree.counts.gains import DUST
from sparktree.counts.visits import lineage
from sparktree.learn.c45_nodes import errors_of, weights_of
from sparktree.learn.c45_refill import Refill
from sparktree.learn.source import Source
from sparktree.tree.forest import Forest, offsets

_COLLAPSE_SLACK, _PRUNING_SLACK = 0.001, 0.1


@dataclass(frozen=True)
class Pruner:
    confidence: float | None  # None: collapse only
    raises: bool

    def prune(self, source: Source, forest: Forest, roots: ndarray) -> None:
        """Subtrees that a task has pruned already are taken as they are."""
        self._collapse(forest, roots)
        if self.confidence is not None:
            self._prune_upwards(source, forest, roots)
        forest.nodes["is_pruned"][roots] = 1

    def estimates(self, totals: ndarray) -> ndarray:
        """The pessimistic number of errors of each node, were it a leaf."""
        confidence = self.confidence or 0.5
        weights, errors, z = weights_of(totals), errors_of(totals), NormalDist().inv_cdf(1 - confidence)
        n, e = np.maximum(weights, DUST), np.maximum(errors, 1)
        h = e + 0.5
        upper = n * (h + z * z / 2 + z * np.sqrt(np.maximum(h * (1 - h / n), 0) + z * z / 4)) / (n + z * z)
        upper = np.where(h >= n, np.maximum(n, e), upper)
        below_one = (1 - errors) * n * (1 - confidence ** (1 / n)) + errors * upper
        return np.where(weights < DUST, 0, np.where(errors < 1, below_one, upper))

    def _collapse(self, forest: Forest, roots: ndarray) -> None:
        nodes, generations = forest.nodes, [roots[forest.nodes["is_pruned"][roots] == 0]]
        while len(children := forest.children(generations[-1])):
            generations.append(children[nodes["is_pruned"][children] == 0])
        for generation in generations[::-1]:
            nodes["leaf_errors"][generation] = errors_of(forest.totals[generation])
            if len(inner := forest.inner(generation)):
                below = forest.sum_children(inner, nodes["leaf_errors"][forest.children(inner)])
                forest.make_leaves(inner[below >= nodes["leaf_errors"][inner] - _COLLAPSE_SLACK])
                nodes["leaf_errors"][inner] = below

    def _prune_upwards(self, source: Source, forest: Forest, roots: ndarray) -> None:
        """In rounds. Every node whose children are done is judged in the same round, so they share passes."""
        order = lineage(forest, roots)[0]
        waiting = order[forest.nodes["is_pruned"][order] == 0]
        while len(waiting):
            nodes = forest.nodes
            leaves, waiting = waiting[nodes["n_children"][waiting] == 0], forest.inner(waiting)
            self._close(forest, leaves, self.estimates(forest.totals[leaves]))
            if len(waiting):
                is_ready = forest.sum_children(waiting, 1 - nodes["is_pruned"][forest.children(waiting)]) == 0
                waiting = np.r_[waiting[~is_ready], self._judge(source, forest, waiting[is_ready])]

    def _judge(self, source: Source, forest: Forest, ready: ndarray) -> ndarray:
        """Returns the nodes of the raised subtrees, which must be pruned again."""
        children, starts = forest.children(ready), offsets(forest.nodes["n_children"][ready])
        as_leaf = self.estimates(forest.totals[ready])
        as_tree = forest.sum_children(ready, forest.nodes["estimate"][children])
        as_raised, tried = np.full(len(ready), np.inf), np.zeros(0, np.int64)
        if self.raises:
            weights = weights_of(forest.totals[children])
            is_largest = forest.per_child(ready, np.maximum.reduceat(weights, starts)) - weights < DUST
            largest = np.maximum.reduceat(np.where(is_largest, children, -1), starts)
            as_raised, tried = as_leaf.copy(), np.flatnonzero(forest.nodes["n_children"][largest])
        if len(tried):
            refill = Refill(source, forest, ready[tried], largest[tried])
            as_raised[tried] = self._estimate_refill(refill)
        is_cut = as_leaf - (np.minimum(as_tree, as_raised) + _PRUNING_SLACK) < DUST
        is_raised = ~is_cut & (as_raised - (as_tree + _PRUNING_SLACK) < DUST)
        again = refill.accept(ready[is_raised]) if is_raised.any() else ready[:0]
        forest.make_leaves(ready[is_cut])
        self._close(forest, ready[~is_raised], np.where(is_cut, as_leaf, as_tree)[~is_raised])
        return again

    def _estimate_refill(self, refill: Refill) -> ndarray:
        trial = refill.trial
        owners = np.zeros(len(trial), np.int64)
        owners[refill.tops] = np.arange(len(refill.tops))
        for generation in refill.generations[:-1]:
            owners[trial.children(generation)] = trial.per_child(generation, owners[generation])
        totals = np.r_[trial.totals[refill.leaves], refill.strays.totals]
        return np.bincount(owners[np.r_[refill.leaves, refill.stray_parents]], self.estimates(totals))

    def _close(self, forest: Forest, ids: ndarray, estimates: ndarray) -> None:
        forest.nodes["estimate"][ids], forest.nodes["is_pruned"][ids] = estimates, 1
