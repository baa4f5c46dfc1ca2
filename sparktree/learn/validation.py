"""The error of held-out rows under every pruning of their tree, from one pass over them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from sparktree.counts.blocks import Block
from sparktree.counts.gains import GINI
from sparktree.counts.visits import Route, lineage, marked
from sparktree.learn.objective import Classification, Objective
from sparktree.learn.source import Source
from sparktree.tree.fitted import TIE
from sparktree.tree.forest import Forest
from sparktree.tree.routing import END, PASS

_MOMENTS = 5


@dataclass
class HeldOut:
    """[node, :] of the held-out rows that end there: class weights, or sums of w r^p about its answer."""

    sums: ndarray

    def merge(self, other: "HeldOut") -> "HeldOut":
        return HeldOut(self.sums + other.sums)


def count_held_out(source: Source, forest: Forest, roots: ndarray, objective: Objective) -> HeldOut:
    route = Route(forest, marked(forest, (lineage(forest, roots)[0], PASS | END)), held_out=True)
    n_classes, size = objective.n_classes, len(forest)
    centres = None if n_classes else objective.answers(forest, np.arange(size))[:, 0]

    def count(blocks: Iterable[Block]) -> HeldOut:
        sums = np.zeros((size, n_classes or _MOMENTS))
        for block in blocks:
            for rows, nodes, weights in route.visits(block):
                labels = block.labels[rows]
                weights = block.extras["weight"][rows] if "weight" in block.extras else weights
                if centres is None:
                    np.add.at(sums.ravel(), nodes.astype(np.int64) * n_classes + labels, weights)
                    continue
                residuals = labels - centres[nodes]
                for power in range(_MOMENTS):
                    np.add.at(sums.ravel(), nodes * _MOMENTS + power, weights)
                    weights = weights * residuals
        return HeldOut(sums)

    return source.run(count)


class Validation:
    """Errors under each of `probes`, a descending list of cps, for the trees of one set of folds.

    A held-out row is answered by the first node on its path that the probe prunes. So each node on the path
    answers for a run of probes, and sums over runs are made by differences.
    """

    def __init__(
        self, forest: Forest, roots: ndarray, objective: Objective, held: HeldOut, probes: ndarray
    ) -> None:
        order, self.parents = lineage(forest, roots)
        self.objective, self.n_probes = objective, len(probes)
        self.ends = order[held.sums[order].any(axis=1)]
        self.sums, self.answers = held.sums[self.ends], objective.answers(forest, np.arange(len(forest)))
        self.costs = self._costs(self.answers)
        self.first_kept = np.searchsorted(-(probes + TIE), -forest.nodes["strength"], side="right")
        self.weight = self.sums.sum() if objective.n_classes else self.sums[:, 0].sum()
        self.errors, self.squares = np.zeros((2, self.n_probes + 1))
        for which, nodes, first, stop in self._runs():
            costs = self.costs[nodes]
            self._add(self.errors, first, stop, self._error(which, costs))
            self._add(self.squares, first, stop, self._product(which, costs, costs))
        self.errors, self.squares = np.cumsum(self.errors)[:-1], np.cumsum(self.squares)[:-1]

    @property
    def deviations(self) -> ndarray:
        return self._deviations(self.squares, self.errors)

    def error_under(self, answer: ndarray) -> float:
        """If every held-out row got this one answer."""
        costs = np.repeat(self._costs(answer[None]), len(self.ends), axis=0)
        return float(self._error(np.arange(len(self.ends)), costs).sum())

    def choose(self, unit: float, mean_weight: float) -> int:
        """The first probe within one deviation of the best, pairing each row's errors under the two.

        Pairing cancels the label noise that both trees share, which the classic rule holds against size.
        """
        best = int((self.errors <= self.errors.min() + TIE * unit).argmax())
        under_best = np.zeros(len(self.ends), np.int64)
        for which, nodes, first, stop in self._runs():
            is_best = (first <= best) & (best < stop)
            under_best[which[is_best]] = nodes[is_best]
        crossed = np.zeros(self.n_probes + 1)
        for which, nodes, first, stop in self._runs():
            self._add(
                crossed, first, stop, self._product(which, self.costs[nodes], self.costs[under_best[which]])
            )
        excess = self.errors - self.errors[best]
        margins = self._deviations(self.squares - 2 * np.cumsum(crossed)[:-1] + self.squares[best], excess)
        margins *= np.sqrt(mean_weight)  # or weights that sum to 1 would read as a single row
        return int((excess <= margins + TIE * unit).argmax())

    def _runs(self) -> Iterator[tuple[ndarray, ndarray, ndarray, ndarray]]:
        """Going up from the ends: which of them, the node reached, and the probes that it answers for."""
        which, nodes, stop = np.arange(len(self.ends)), self.ends, np.full(len(self.ends), self.n_probes)
        while len(which):
            parents = self.parents[nodes]
            first = np.where(parents >= 0, self.first_kept[parents], 0)
            some = np.flatnonzero(first < stop)
            yield which[some], nodes[some], first[some], stop[some]
            which, nodes, stop = (array[parents >= 0] for array in (which, parents, first))

    def _add(self, steps: ndarray, first: ndarray, stop: ndarray, amounts: ndarray) -> None:
        steps += np.bincount(first, amounts, len(steps)) - np.bincount(stop, amounts, len(steps))

    def _deviations(self, squares: ndarray, errors: ndarray) -> ndarray:
        return np.sqrt(np.maximum(squares - errors**2 / self.weight, 0))

    def _costs(self, answers: ndarray) -> ndarray:
        """A row's error by its class, or the predicted value."""
        return (
            self.objective.row_costs(answers, GINI) if isinstance(self.objective, Classification) else answers
        )

    def _error(self, which: ndarray, costs: ndarray) -> ndarray:
        """The sum of w e at each of these ends."""
        sums = self.sums[which]
        if self.objective.n_classes:
            return (sums * costs).sum(axis=1)
        shift = self.answers[self.ends[which], 0] - costs[:, 0]
        return sums[:, 2] + shift * (2 * sums[:, 1] + shift * sums[:, 0])

    def _product(self, which: ndarray, costs: ndarray, others: ndarray) -> ndarray:
        """The sum of w e e' at each of these ends."""
        sums = self.sums[which]
        if self.objective.n_classes:
            return (sums * costs * others).sum(axis=1)
        a, b = (self.answers[self.ends[which], 0] - each[:, 0] for each in (costs, others))
        s, p = a + b, a * b  # (r + a)^2 (r + b)^2 = (r^2 + s r + p)^2
        return (
            sums[:, 4]
            + 2 * s * sums[:, 3]
            + (s * s + 2 * p) * sums[:, 2]
            + p * (2 * s * sums[:, 1] + p * sums[:, 0])
        )
