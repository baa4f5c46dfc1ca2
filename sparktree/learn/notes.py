"""What the user should be told about a fit."""

import re

import numpy as np
from numpy import ndarray

from sparktree.counts.subsets import EXHAUSTIVE_LEVELS
from sparktree.learn.c45_growth import C45Growth
from sparktree.learn.c45_nodes import errors_of, weights_of
from sparktree.learn.cart_growth import CartGrowth
from sparktree.learn.complexity import CpTable
from sparktree.learn.settings import Settings
from sparktree.learn.training_set import TrainingSet
from sparktree.tree.fitted import FittedTree
from sparktree.tree.forest import Forest
from sparktree.tree.schema import Feature

_ONE_LEAF = "The tree is one leaf because "
_PURE = _ONE_LEAF + "every row has the same label. Check the label column and any filter."
_NO_DEPTH = _ONE_LEAF + "maxDepth is 0. Raise it."
_ID_NAME = re.compile(r"(^|[\W_])(?i:id|key|uuid|index)$|[a-z]I[dD]$")
_DATE_NAME = re.compile(r"(?i)^(year|month|day|week)$|(^|[\W_])date($|[\W_])")
_ID_ROWS = 30  # fewer rows are often all distinct by chance


def why_one_cart_leaf(
    growth: CartGrowth, forest: Forest, table: CpTable, settings: Settings, is_automatic: bool
) -> str:
    rows = forest.nodes["rows"][0]
    if not growth.objective.impurities(forest.totals)[0] > 0:
        return _PURE
    if not growth.max_depth:
        return _NO_DEPTH
    if rows < growth.min_split:
        return _ONE_LEAF + (
            f"a split needs {growth.min_split:,} rows and there are {rows:,}. "
            "Lower minInstancesPerSplit and minInstancesPerNode."
        )
    if len(table.cp) > 1:
        if settings.max_leaves and settings.max_leaves <= table.nsplit[1]:
            return _ONE_LEAF + f"the next larger subtree has {table.nsplit[1] + 1} leaves. Raise maxLeaves."
        return _ONE_LEAF + (
            "no split predicted held-out rows clearly better than a constant. Add rows or better features, "
            f"or set cp below {table.cp[0]:.3g} to see the splits anyway."
        )
    remedy = "Lower minInstancesPerNode, or add features that vary."
    if growth.cp is None or is_automatic:
        return _ONE_LEAF + f"no split with enough rows on both sides improves on it. {remedy}"
    by_error = ' Use pruning="impurity" to keep splits that change only the probabilities.' * (
        settings.pruning == "error"
    )
    return (
        _ONE_LEAF
        + f"no split improves on it by more than cp={growth.cp:g}. Lower cp or minInstancesPerNode.{by_error}"
    )


def why_one_c45_leaf(growth: C45Growth, forest: Forest, was_split: bool) -> str:
    weight, needed = weights_of(forest.totals)[0], 2 * growth.scoring.min_side
    if not errors_of(forest.totals)[0] > 0:
        return _PURE
    if not growth.max_depth:
        return _NO_DEPTH
    if weight < needed:
        return _ONE_LEAF + (
            f"a split needs a weight of {needed:g} and the rows weigh {weight:g}. "
            "Lower minInstancesPerNode, or scale the weights up: C4.5 reads them as numbers of rows."
        )
    if was_split:
        return _ONE_LEAF + (
            "its splits did not lower the estimated number of errors. Raise confidenceFactor; "
            'for a rare class set classWeight="balanced" or use CARTClassifier.'
        )
    return _ONE_LEAF + "no feature gains any information. Lower minInstancesPerNode, or add better features."


def left_out_by_validation(data: TrainingSet, kept: ndarray, error_with: float, error_without: float) -> str:
    named = ", ".join(
        f"{data.features[i].name!r} ({data.n_levels[i]:,} levels)" for i in np.flatnonzero(~kept)
    )
    return (
        f"Validation left out {named}: with few rows for each level, such a column fits noise. "
        f"The held-out error, relative to a constant's, fell from {error_with:.3f} to {error_without:.3f}. "
        "Set a numeric cp to keep it."
    )


def _looks_like_id(feature: Feature, data: TrainingSet) -> bool:
    if feature.levels is not None:
        return len(feature.levels) >= 0.95 * data.n_rows
    if feature.kind != "number" or not feature.whole or feature.low is None or feature.high is None:
        return False
    span = feature.high - feature.low + 1
    is_counter = feature.low in (0, 1) and span == data.survey.rows_read
    return is_counter or (span >= 0.95 * data.n_rows and bool(_ID_NAME.search(feature.name)))


def cautions(tree: FittedTree, data: TrainingSet, has_random_folds: bool) -> list[str]:
    found, inner = [], tree.forest.inner(np.arange(len(tree.forest)))
    removed = np.bincount(
        tree.forest.splits(inner)["feature"], tree.forest.nodes["gain"][inner], len(data.features)
    )
    for index, feature in enumerate(data.features):
        name = f"Column {feature.name!r}"
        if data.n_rows >= _ID_ROWS and _looks_like_id(feature, data):
            found.append(f"{name} looks like a row id, which says nothing about new rows. Leave it out.")
        elif data.n_rows >= _ID_ROWS and removed[index] >= 0.98:
            found.append(
                f"{name} gives the label away almost alone. Leave it out unless it is known when predicting."
            )
        is_date = feature.kind in ("date", "timestamp", "timestamp_ntz")
        if has_random_folds and (
            is_date or (index in tree.used_features and _DATE_NAME.search(feature.name))
        ):
            found.append(
                f"{name} {'is' if is_date else 'looks like'} a date, "
                "and random folds flatter a tree on time-ordered data. "
                "Validate on the latest rows with validationIndicatorCol."
            )
        if tree.algorithm == "cart" and data.n_classes > 2 and data.n_levels[index] > EXHAUSTIVE_LEVELS:
            found.append(
                f"{name} has over {EXHAUSTIVE_LEVELS} levels, and there are over two classes: its levels are "
                "grouped by each class's share in turn, which may miss the best grouping."
            )
    return found
