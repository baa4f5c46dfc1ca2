"""The path that each row takes, in words.

The router says where a row ends. From there the rows climb to the root together, and each distinct step and
each distinct rest of a path is worded once.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from sparktree.export.conditions import Condition, Path, Phrases, extended
from sparktree.export.wording import listing, percent
from sparktree.tree.fitted import FittedTree
from sparktree.tree.nodes import Cut, Node
from sparktree.tree.routing import END, PASS, Visits, step_down, walk
from sparktree.tree.values import Values, values_at

_NONE = -1  # no rule placed the row; no level; no child
_BLEND_PARTS = 3  # a blended row can reach every leaf, so its reason names the heaviest


def row_reasons(tree: FittedTree, values: Values) -> np.ndarray:
    """A string for each row."""
    if len(tree.forest) == 1:
        return np.full(values.n_rows, "the tree has no split", object)
    steps, ends = _Steps(tree, values), tree.leaves(values)
    parents = tree.forest.parents(np.arange(len(tree.forest)))
    reasons, rows = np.empty(values.n_rows, object), np.arange(values.n_rows)
    at, (places, texts) = ends, steps.endings(ends)
    while len(rows):
        if (is_done := at == 0).any():
            reasons[rows[is_done]] = texts[places[is_done]]
            rows, at, places = rows[~is_done], at[~is_done], places[~is_done]
        step_places, step_texts = steps.taken(rows, parents[at], at)
        joined, samples = _distinct(step_places, places)
        rest = texts[places[samples]]
        texts = step_texts[step_places[samples]] + np.where(rest == "", rest, "; " + rest)
        places, at = joined, parents[at]
    return reasons


def _distinct(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A number for each row's combination of values, which are at least -1, and a row for each number."""
    places = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        if len(column) and column.min() < (highest := int(column.max())):
            places = pd.factorize(places * (highest + 2) + column)[0]
    samples = np.empty(places.max(initial=-1) + 1, np.int64)
    samples[places] = np.arange(len(places))
    return places, samples


def _worded(write: Callable[..., str], *columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    places, samples = _distinct(*columns)
    return places, np.array(list(map(write, *(column[samples].tolist() for column in columns))), object)


class _Steps:
    def __init__(self, tree: FittedTree, values: Values) -> None:
        self.tree, self.values = tree, values
        self.phrases, self.brief = Phrases(tree), Phrases(tree, brief=True)
        self.is_nominal = np.array([feature.is_nominal for feature in tree.features])
        self.step_text, self.part_text = cache(self._step_text), cache(self._part_text)

    def taken(self, rows: np.ndarray, at: np.ndarray, to: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How these rows left these nodes: each row's place among the texts, and the texts."""
        forest = self.tree.forest
        first, n_rules = forest.nodes["first_rule"][at], forest.nodes["n_rules"][at]
        ranks, waiting = np.full(len(rows), _NONE), np.arange(len(rows))
        for rank in range(n_rules.max(initial=0)):
            # Without its first rules, each node has this surrogate for its split.
            shifted = replace(forest, rules=forest.rules[rank:])
            is_placed = step_down(shifted, self.values, Visits.whole(rows[waiting], at[waiting]))[0] >= 0
            ranks[waiting[is_placed]] = rank
            waiting = waiting[~is_placed & (n_rules[waiting] > rank + 1)]
        own, stand_in = self._codes(rows, first), np.full(len(rows), _NONE)
        stand_in[ranks > 0] = self._codes(rows[ranks > 0], (first + ranks)[ranks > 0])
        return _worded(self.step_text, at, to, ranks, own, stand_in)

    def endings(self, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For all rows, likewise: nothing at a leaf, else why they stopped or how they were blended."""
        rows = np.flatnonzero(self.tree.forest.nodes["n_children"][ends])
        places, texts = np.zeros(len(ends), np.int64), [np.array([""], object)]
        whys, why_texts = self.taken(rows, ends[rows], np.full(len(rows), _NONE))
        marks = np.full(len(self.tree.forest), PASS | END, np.uint8)
        for visits, origins in walk(self.tree.forest, self.values, Visits.whole(rows, ends[rows]), marks):
            order = np.lexsort((visits.node, -visits.fraction, origins))
            which, starts, sizes = np.unique(origins[order], return_index=True, return_counts=True)
            parts = []
            for rank in range(_BLEND_PARTS):
                part = visits.take(order[starts + np.minimum(rank, sizes - 1)])
                parts += [part.node, pd.factorize(part.fraction)[0]]
            found, samples = _distinct(whys[which], sizes, *parts)
            places[rows[which]] = found + sum(map(len, texts))
            heaviest = (visits.take(order[starts[i] :][: min(sizes[i], _BLEND_PARTS)]) for i in samples)
            outcomes = list(map(self._outcome, ends[rows[which[samples]]].tolist(), heaviest, sizes[samples]))
            texts.append(why_texts[whys[which[samples]]] + np.array(outcomes, object))
        return places, np.concatenate(texts)

    def _codes(self, rows: np.ndarray, rules: np.ndarray) -> np.ndarray:
        """Each row's level of its rule's feature."""
        features, codes = self.tree.forest.rules["feature"][rules], np.full(len(rows), _NONE)
        some = self.is_nominal[features]
        codes[some] = np.nan_to_num(values_at(self.values, features[some], rows[some]), nan=_NONE)
        return codes

    def _step_text(self, at: int, to: int, rank: int, own: int, stand_in: int) -> str:
        node = self.tree.nodes[at]
        assert node.split
        branch = to - node.children.start
        if rank == 0:
            return self._fact(Condition.of(node.split, branch), own)
        why = self._why_unplaced(node, own)
        if rank > 0:
            surrogate = Condition.of(node.surrogates[rank - 1], branch)
            return f"{why}, so the surrogate {self._fact(surrogate, stand_in)} decides"
        if node.surrogates:
            why += " and no surrogate applies"
        if to == _NONE:
            return why
        condition = Condition.of(node.split, branch)
        if condition.is_missing:
            return why if own == _NONE else f"{why}, so it counts as missing"
        others = "the majority," if self.phrases.has_surrogates else "the rows"
        phrases = self.phrases if isinstance(node.split, Cut) else self.brief
        return f"{why}, so it goes with {others} where {phrases.of(condition)}"

    def _fact(self, condition: Condition, code: int) -> str:
        """Of a list of levels, only the row's own."""
        return self.phrases.of(condition if code == _NONE else replace(condition, codes=(code,)))

    def _why_unplaced(self, node: Node, code: int) -> str:
        assert node.split
        feature = node.split.feature
        if code != _NONE:
            return f"{self.phrases.of(Condition(feature, codes=(code,)))} (no training row here had that)"
        return f"{self.phrases.names[feature]} is missing{' or unseen' if self.is_nominal[feature] else ''}"

    def _outcome(self, at: int, heaviest: Visits, n_parts: int) -> str:
        if heaviest.node[0] == at:
            return f", so it stops at node {at}"
        pairs = zip(heaviest.node.tolist(), heaviest.fraction.tolist(), strict=True)
        parts = [f"{percent(fraction, 0)} of {self.part_text(at, end)}" for end, fraction in pairs]
        return f", so the answer blends {listing(parts, n_parts)}"

    def _part_text(self, top: int, end: int) -> str:
        steps, node = [], self.tree.nodes[end]
        while node.id != top:
            steps.append(self.phrases.step(node))
            node = self.tree.nodes[node.parent or 0]
        path: Path = {}
        for step in reversed(steps):
            path = extended(path, step)
        return f"node {end} (as if {self.phrases.of_path(path)})"
