"""A C4.5 fit: grow, collapse, prune, then move each threshold onto a value of the training set."""

from collections.abc import Iterable

import numpy as np
from numpy import ndarray

from sparktree.counts.blocks import Block
from sparktree.counts.gains import DUST, ENTROPY, Scoring
from sparktree.counts.histograms import Greatest
from sparktree.learn import notes
from sparktree.learn.c45_growth import C45Growth
from sparktree.learn.c45_nodes import class_weights, information, weights_of
from sparktree.learn.c45_pruning import Pruner
from sparktree.learn.describe import Grown
from sparktree.learn.grower import Grower, log, plant
from sparktree.learn.settings import Settings
from sparktree.learn.source import Source
from sparktree.learn.training_set import TrainingSet
from sparktree.tree.fitted import ROOT, FittedTree, Summary
from sparktree.tree.forest import Forest
from sparktree.tree.values import values_at


def growth_of(data: TrainingSet, settings: Settings) -> C45Growth:
    is_nominal = np.array([feature.is_nominal for feature in data.features])
    is_many_valued = is_nominal & (0.3 * data.n_rows - data.n_levels < DUST)
    is_corrected, least = settings.criterion == "gain_ratio", float(settings.min_instances_per_node)
    return C45Growth(
        Scoring(ENTROPY, data.n_classes, least, is_c45=True, is_corrected=is_corrected),
        max_depth=np.inf if settings.max_depth is None else settings.max_depth,
        is_nominal=is_nominal,
        is_many_valued=is_many_valued & ~is_many_valued.all(),
        pruner=Pruner(
            None if settings.pruning == "none" else settings.confidence_factor, settings.subtree_raising
        ),
    )


def training_values(source: Source, features: ndarray, limits: ndarray) -> ndarray:
    """Each feature's greatest value within its limit, which routes training rows as the limit does."""

    def greatest(blocks: Iterable[Block]) -> Greatest:
        found = np.full(len(limits), -np.inf)
        for block in blocks:
            for feature in np.unique(features):
                own = np.flatnonzero(features == feature)
                column = np.r_[-np.inf, np.sort(values_at(block.values, feature, block.row_ids))]
                found[own] = np.maximum(found[own], column[np.searchsorted(column, limits[own], "right") - 1])
        return Greatest(found)

    return source.run(greatest).values + 0.0 if len(limits) else limits


def fit_c45(grower: Grower, data: TrainingSet, settings: Settings) -> Grown:
    source, growth = grower.source, growth_of(data, settings)
    forest = plant(source, data.n_totals, [-1])
    is_open = growth.still_open(forest, ROOT)
    grower.descend(forest, is_open, growth, "Growing")
    was_split = len(forest) > 1
    log.info("Pruning")
    growth.pruner.prune(source, forest, ROOT)
    forest = forest.extract(ROOT)
    rules = forest.rules
    cuts = rules["n_levels"] == 0
    rules["threshold"][cuts] = training_values(source, rules["feature"][cuts], rules["threshold"][cuts])
    remarks = () if len(forest) > 1 else (notes.why_one_c45_leaf(growth, forest, was_split),)
    root_impurity = float(information(forest.totals[:1])[0]) or 1.0
    return Grown(_fitted(data, forest.copy(), root_impurity, remarks), growth, forest, root_impurity)


def _fitted(data: TrainingSet, forest: Forest, root_impurity: float, remarks: tuple[str, ...]) -> FittedTree:
    nodes, weights = forest.nodes, weights_of(forest.totals)
    nodes["gain"] = np.maximum(nodes["gain"], 0) / root_impurity
    answers = class_weights(forest.totals) / np.where(weights > 0, weights, 1)[:, None]
    parents = forest.parents(np.arange(len(forest)))
    for depth, generation in enumerate(forest.generations(ROOT)):
        nodes["depth"][generation] = depth  # raising moved some up
        if depth:
            empty = generation[weights[generation] < DUST]
            answers[empty] = answers[parents[empty]]
    nodes["share"][1:] = np.where(weights >= DUST, weights / np.maximum(weights[parents], DUST), 0)[1:]
    return FittedTree("c45", data.features, data.label, forest, answers, Summary(0, notes=remarks))
