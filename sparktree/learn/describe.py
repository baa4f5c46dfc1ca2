"""For the report: why each of the heaviest splits was chosen."""

from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from sparktree.counts.histograms import Histograms
from sparktree.counts.question import Question
from sparktree.counts.tally import SparseTally, Tally
from sparktree.learn.c45_growth import C45Growth
from sparktree.learn.cart_growth import CartGrowth
from sparktree.learn.grower import best_first, log, midpoints, rules_of
from sparktree.learn.source import Source
from sparktree.learn.training_set import TrainingSet
from sparktree.tree.fitted import FittedTree
from sparktree.tree.forest import Forest
from sparktree.tree.nodes import Detail, Rival, read_rule

MOST_SPLITS, N_RIVALS, N_BINS = 1000, 4, 20


class Grown(NamedTuple):
    """A fitted tree, and what it takes to search its nodes again."""

    tree: FittedTree
    growth: CartGrowth | C45Growth
    forest: Forest  # the tree's, with the totals that it was grown with
    root_impurity: float


def describe(source: Source, data: TrainingSet, grown: Grown) -> dict[int, Detail]:
    _, growth, forest, root_impurity = grown
    inner = forest.inner(np.arange(len(forest)))
    weights = forest.totals[inner, : data.n_classes or 1].sum(axis=1)
    nodes = np.sort(inner[np.argsort(-weights, kind="stable")[:MOST_SPLITS]])
    if not len(nodes):
        return {}
    log.info("Describing %d splits", len(nodes))
    features = forest.splits(nodes)["feature"]
    rivals = [
        each
        for batch in source.batches(forest, nodes)
        for each in _rivals(source, forest, batch, growth.question(forest, batch), root_impurity)
    ]
    histograms = Histograms(forest, nodes, features[:, None], data.n_levels > 0)
    lowest, highest = source.run(histograms.ranges).values
    edges = [
        _edges(-low, high, data.features[f].whole)
        for low, high, f in zip(lowest, highest, features, strict=True)
    ]
    cuts = np.array([np.r_[own[1:-1], [np.inf] * (N_BINS + 1 - len(own))] for own in edges])
    counted = source.run(partial(histograms.count, cuts))
    return {
        node: _detail(
            data, counted, slot, None if data.n_levels[features[slot]] else edges[slot], rivals[slot]
        )
        for slot, node in enumerate(nodes.tolist())
    }


def _rivals(
    source: Source, forest: Forest, nodes: ndarray, question: Question, unit: float
) -> list[list[Rival]]:
    asked = question.asked.copy()
    asked[forest.splits(nodes)["feature"], np.arange(len(nodes))] = False
    scoring = question.scoring._replace(is_corrected=False)
    offers = source.search(forest, nodes, replace(question, scoring=scoring, asked=asked, n_best=N_RIVALS))
    features, slots = best_first(offers.gains, question.ties, question.ties, N_RIVALS)
    picks = offers.pick(features, slots, np.maximum(offers.gains[features, slots] - question.ties[slots], 0))
    spare = Forest.empty(0)
    rules = rules_of(
        spare, features, picks, picks.records["below"] + 0.0 if scoring.is_c45 else midpoints(picks.records)
    )
    rivals: list[list[Rival]] = [[] for _ in nodes]
    for slot, rule, gain in zip(slots, rules, picks.records["gain"].tolist(), strict=True):
        n_branches = rule["n_levels"] if scoring.is_c45 else 2
        rivals[slot].append(Rival(read_rule(rule.item(), spare.levels, n_branches), gain / unit))
    return rivals


def _edges(low: float, high: float, is_whole: bool) -> ndarray:
    if not low <= high:
        return np.zeros(2)
    if is_whole and high / 2 - low / 2 < 1e15:  # bins of equally many whole numbers, or the bars would comb
        step = np.ceil((high - low + 1) / N_BINS)
        return low - 0.5 + step * np.arange(np.ceil((high - low + 1) / step) + 1)
    shares = np.linspace(0, 1, N_BINS + 1)
    return np.maximum.accumulate(low * (1 - shares) + high * shares)


def _detail(
    data: TrainingSet, counted: SparseTally, slot: int, edges: ndarray | None, rivals: list[Rival]
) -> Detail:
    codes, tally = counted.of_slot(slot)

    def total(which: ndarray) -> tuple[float, ...]:
        parts = (tally.take(slice(i, i + 1)) for i in which)
        totals = reduce(Tally.merge, parts, Tally.empty(1, data.n_totals)).totals[0]
        if data.n_classes:
            return tuple(totals[: data.n_classes].tolist())
        return float(totals[0]), float(np.ldexp(totals[1], data.codebook.label_exponent))

    missing = total(np.flatnonzero(codes == 0))
    if edges is not None:
        bins = tuple(total(np.flatnonzero(codes == code)) for code in range(1, len(edges)))
        return Detail(tuple(edges.tolist()), (), bins, missing, tuple(rivals))
    order = np.argsort(-tally.totals[:, : data.n_classes or 1].sum(axis=1), kind="stable")
    order = order[codes[order] > 0]
    shown, rest = np.split(order, [N_BINS])
    listed = (*(codes[shown] - 1).tolist(), *[-1] * bool(len(rest)))
    groups = [*shown[:, None], rest][: len(listed)]
    return Detail((), listed, tuple(map(total, groups)), missing, tuple(rivals))
