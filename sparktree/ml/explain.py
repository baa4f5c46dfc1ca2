"""A table that shows why a node splits as it does."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sparktree.counts.gains import NO_GAIN
from sparktree.counts.impurity import entropy, gini, weighted_impurity
from sparktree.errors import ParameterError, SchemaError
from sparktree.learn.candidates import Candidate, NodeSplits
from sparktree.learn.settings import Settings
from sparktree.ml.fitting import loaded
from sparktree.tree.fitted import TIE, FittedTree
from sparktree.tree.nodes import Cut, Rule
from sparktree.tree.schema import Feature

_SHOWN_LEVELS = 8
_CLASS_COLUMNS = [
    "entropy_before",
    "gini_before",
    "entropy_after",
    "gini_after",
    "information_gain",
    "gini_gain",
    "gain_ratio",
]
_VALUE_COLUMNS = ["variance_before", "variance_after", "variance_gain"]


def explain(data: Any, estimator: Any, node: int = 0, top: int | None = None) -> pd.DataFrame:
    """One row for each candidate split of `node`, on the rows of `data` that reach it.

    `estimator` is an estimator, for the root, or a fitted model, for any node. A node of up to 200 rows lists
    every threshold, a larger one the best three of each feature; `top` asks for that many.
    """
    if not hasattr(estimator, "settings"):
        raise ParameterError(
            f"explain needs a sparktree estimator or model, but got {type(estimator).__name__}."
        )
    if top is not None and not (isinstance(top, int) and top > 0):
        raise ParameterError(f"top must be a whole number from 1 up, but is {top!r}.")
    tree = getattr(estimator, "tree", None)
    with loaded(data, _for_one_node(estimator.settings(), tree)) as (source, table):
        _check_features(tree, table.features)
        splits = NodeSplits(source, table, estimator.settings(), tree, node)
        candidates = splits.candidates(top)
        penalties = splits.penalties(candidates) if splits.question.scoring.is_corrected else None
    scale = 2.0**table.codebook.label_exponent
    rows = [
        _identity(each.rule, table.features[each.rule.feature])
        | (
            _class_scores(each.sides, splits.totals)
            if table.n_classes
            else _value_scores(each.sides, splits.totals, scale)
        )
        for each in candidates
    ]
    scores = _CLASS_COLUMNS if table.n_classes else _VALUE_COLUMNS
    frame = pd.DataFrame(
        rows, columns=["feature", "threshold", "split", "left", "right", "counts", "missing", *scores]
    )
    frame["allowed"] = [each.score > NO_GAIN or each.is_winner for each in candidates]
    ratios = np.zeros(len(frame))
    if penalties is not None:
        frame.insert(frame.columns.get_loc("allowed"), "mdl_penalty", penalties)
        ratios = (frame["gain_ratio"] * (1 - penalties / frame["information_gain"])).to_numpy()
    frame["chosen"] = _verdicts(candidates, ratios, splits.question.ties[0])
    frame.attrs["classes"] = list(table.label.classes)
    return frame


def _for_one_node(settings: Settings, tree: FittedTree | None) -> Settings:
    """No folds are needed, and a model fixes the features."""
    folds = [name for name in (settings.fold_col, settings.validation_indicator_col) if name]
    inputs = list(dict.fromkeys(each.column for each in tree.features)) if tree else settings.input_cols
    return replace(
        settings,
        input_cols=inputs,
        output_cols=[*settings.output_cols, *folds],
        fold_col=None,
        validation_indicator_col=None,
        checkpoint_dir=None,
        pruning="none",
    )


def _check_features(tree: FittedTree | None, features: tuple[Feature, ...]) -> None:
    for i, trained in enumerate(tree.features if tree else ()):
        if i >= len(features) or (trained.kind, trained.slot) != (features[i].kind, features[i].slot):
            raise SchemaError(
                f"Column {trained.column!r} differs in type from the one the model was trained on. Cast it."
            )


def _identity(rule: Rule, feature: Feature) -> dict[str, Any]:
    if isinstance(rule, Cut):
        value = feature.value_at(rule.threshold)
        shown = f"{value:.15g}" if isinstance(value, float) else value
        return {"feature": feature.name, "threshold": value, "split": f"{feature.name} <= {shown}"}

    def listed(texts: list[str], joint: str) -> str:
        return joint.join(texts[:_SHOWN_LEVELS] + ["..."] * (len(texts) > _SHOWN_LEVELS))

    levels = feature.levels or ()
    branches = [listed([str(levels[code]) for code in branch if code >= 0], ", ") for branch in rule.branches]
    return {
        "feature": feature.name,
        "threshold": np.nan,
        "split": f"{feature.name}: {listed(branches, ' | ')}",
    }


def _sides(sides: np.ndarray, missing: float) -> dict[str, Any]:
    counts = tuple(
        tuple(int(count) if count.is_integer() else count for count in side) for side in sides.tolist()
    )
    left, right = counts if len(counts) == 2 else (None, None)
    return {"left": left, "right": right, "counts": counts, "missing": missing}


def _class_scores(sides: np.ndarray, totals: np.ndarray) -> dict[str, Any]:
    """Impurities are of the rows with a value. Both algorithms discount a gain by those rows' share."""
    sizes, weight = sides.sum(axis=1), totals[: sides.shape[1]].sum()
    missing = weight - sizes.sum() if weight - sizes.sum() > TIE * weight else 0.0
    scores = _sides(sides, missing)
    for name, gain, impurity in (("entropy", "information_gain", entropy), ("gini", "gini_gain", gini)):
        before, after = (
            impurity(sides.sum(axis=0)),
            weighted_impurity(sizes, [impurity(side) for side in sides]),
        )
        scores |= {
            f"{name}_before": before,
            f"{name}_after": after,
            gain: max(before - after, 0) * (1 - missing / weight),
        }
    return scores | {"gain_ratio": scores["information_gain"] / (entropy([*sizes, missing]) or 1)}


def _value_scores(sides: np.ndarray, totals: np.ndarray, scale: float) -> dict[str, Any]:
    """A side is its weight and its mean."""
    weight, sizes, means = totals[0], sides[:, 0], sides[:, 1] * scale
    gain = sizes.prod() / sizes.sum() * (means[0] - means[1]) ** 2 / weight
    before = totals[2] / weight * scale * scale
    missing = weight - sizes.sum() if weight - sizes.sum() > TIE * weight else 0.0
    return _sides(np.column_stack([sizes, means]), missing) | dict(
        zip(_VALUE_COLUMNS, (before, before - gain, gain), strict=True)
    )


def _verdicts(candidates: list[Candidate], ratios: np.ndarray, tie: float) -> list[str]:
    """C4.5 chooses among one feature's thresholds by gain, but among features by corrected ratio."""
    at = next((i for i, each in enumerate(candidates) if each.is_winner), None)
    verdicts = [""] * len(candidates)
    for i, each in enumerate(candidates if at is not None else []):
        winner = candidates[at or 0]
        is_level = each.rule.feature == winner.rule.feature or abs(ratios[i] - ratios[at]) <= TIE
        if each.is_winner or (each.score > NO_GAIN and abs(each.score - winner.score) <= tie and is_level):
            verdicts[i] = "winner" if each.is_winner else "tie"
    return verdicts
