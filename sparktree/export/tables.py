"""A tree as pandas tables: one of rules and one of nodes."""

from typing import Any

import numpy as np
import pandas as pd

from sparktree.export.conditions import Condition, Phrases, empty_branches, extended, n_empty_branches
from sparktree.export.outcomes import Outcomes
from sparktree.export.wording import counted
from sparktree.tree.fitted import FittedTree
from sparktree.tree.nodes import Cut

_LISTED_EMPTY = 100  # a split with more empty branches than this gets one rule for them all


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.nan)


def _by_class(prefix: str, table: np.ndarray, tree: FittedTree) -> dict[str, np.ndarray]:
    names = (str(level).lower() if isinstance(level, bool) else level for level in tree.classes)
    return {f"{prefix}_{name}": table[:, k] for k, name in enumerate(names)}


def _leaves(tree: FittedTree, phrases: Phrases) -> list[tuple[int, str, bool]]:
    """Each leaf's id and conditions, and whether it has rows. An empty one has its parent's id."""
    leaves, empty = [], []
    for node, path in phrases.paths():
        if not node.split:
            leaves.append((node.id, phrases.of_path(path), True))
        elif (n_empty := n_empty_branches(tree, node)) > _LISTED_EMPTY:
            others = f"{phrases.names[node.split.feature]} is one of {counted(n_empty, 'other value')}"
            empty.append((node.id, f"{phrases.of_path(path)} and {others}" if path else others, False))
        else:
            steps = (Condition(node.split.feature, codes=(code,)) for code in empty_branches(tree, node))
            empty += [(node.id, phrases.of_path(extended(path, step)), False) for step in steps]
    return leaves + empty


def rules_table(tree: FittedTree, brief: bool = False) -> pd.DataFrame:
    outcomes = Outcomes(tree)
    ids, conditions, has_rows = zip(*_leaves(tree, Phrases(tree, brief)), strict=True)
    at, filled = np.array(ids), np.array(has_rows)
    table: dict[str, Any] = {"leaf": at, "conditions": conditions}
    table["prediction"] = tree.predictions(tree.answers[at])
    sizes = {"rows": _whole_if_possible(outcomes.rows[at] * filled), "share": outcomes.shares[at] * filled}
    if not tree.classes:
        lift = _ratio(outcomes.values[at], outcomes.values[:1])
        return pd.DataFrame(table | {"deviation": tree.forest.totals[at, 2]} | sizes | {"lift": lift})
    rates = _ratio(outcomes.raw_counts[at], (outcomes.rows[at] * filled)[:, None])
    lifts = _ratio(rates, outcomes.raw_counts[0] / outcomes.rows[0])
    table |= {"probability": outcomes.values[at]} | sizes
    table |= {"lift": lifts[np.arange(len(at)), outcomes.decisions[at]]} | _by_class("rate", rates, tree)
    # A rare event is seldom the predicted class, yet its lift is the one that matters.
    return pd.DataFrame(table | _by_class("lift", lifts, tree) if len(tree.classes) == 2 else table)


def _whole_if_possible(counts: np.ndarray) -> np.ndarray:
    return counts.astype(np.int64) if (counts % 1 == 0).all() else counts


def node_table(tree: FittedTree) -> pd.DataFrame:
    nodes, phrases, outcomes = tree.nodes, Phrases(tree), Outcomes(tree)
    splits = [node.split for node in nodes]
    thresholds = [
        tree.features[split.feature].value_at(split.threshold) if isinstance(split, Cut) else None
        for split in splits
    ]
    table: dict[str, Any] = {
        "node": np.arange(len(nodes)),
        "parent": pd.array([node.parent for node in nodes], "Int64"),
        "depth": [node.depth for node in nodes],
        "is_leaf": [split is None for split in splits],
        "condition": [phrases.of_branch(node) for node in nodes],
        "prediction": tree.predictions(tree.answers),
        "rows": _whole_if_possible(outcomes.rows),
        "share": outcomes.shares,
        "weight": outcomes.weights,
        "feature": [split and tree.features[split.feature].name for split in splits],
        "threshold": thresholds,
        "gain": [node.gain if node.split else np.nan for node in nodes],
        "if_missing": [node.split and ", else ".join(phrases.of_missing(node)) for node in nodes],
    }
    if not tree.classes:
        return pd.DataFrame(table | {"deviation": tree.forest.totals[:, 2]})
    table |= _by_class("probability", tree.answers, tree) | _by_class("count", outcomes.counts, tree)
    return pd.DataFrame(table | _by_class("raw_count", outcomes.raw_counts, tree))
