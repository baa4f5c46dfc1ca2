"""The fitted tree: its structure, its answers, and smaller trees made from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd

from sparktree.errors import ParameterError
from sparktree.tree.encoder import Encoder, Frame
from sparktree.tree.forest import Forest
from sparktree.tree.nodes import Detail, Node, read_nodes
from sparktree.tree.routing import END, PASS, Visits, walk
from sparktree.tree.schema import Feature, Label, Level
from sparktree.tree.values import Values

TIE = 1e-10  # scores this close, relative to their scale, are equal
WEIGHT_TIE = 1e-6  # C4.5's tolerance on weights and probabilities
ROOT = np.zeros(1, np.int64)


@dataclass(frozen=True)
class Summary:
    """What the fit saw."""

    rows_read: int
    left_out: Mapping[str, int] = field(default_factory=dict)  # rows, by reason
    notes: tuple[str, ...] = ()

    @property
    def rows_used(self) -> int:
        return self.rows_read - sum(self.left_out.values())


def cheapest(costs: np.ndarray) -> np.ndarray:
    """For each row of costs, the first that ties with the lowest."""
    return (costs <= costs.min(axis=1, keepdims=True) + TIE * costs.max(axis=1, keepdims=True)).argmax(axis=1)


@dataclass(frozen=True, eq=False, repr=False)
class FittedTree:
    algorithm: Literal["cart", "c45"]
    features: tuple[Feature, ...]
    label: Label
    forest: Forest  # breadth first from node 0; a regression's totals are weight, mean and deviation
    answers: np.ndarray  # [node, :]: class probabilities, or the one predicted value
    summary: Summary
    losses: np.ndarray | None = None  # [true class, predicted class]
    thresholds: tuple[float, ...] | None = None  # follow `classes`; they overrule `losses`
    cp: float | None = None  # at which the tree was pruned
    cp_columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    details: Mapping[int, Detail] = field(default_factory=dict)

    @property
    def classes(self) -> list[Level]:
        return list(self.label.classes)

    @cached_property
    def nodes(self) -> list[Node]:
        """Breadth first: a parent comes before its children."""
        return read_nodes(self.forest, self.answers, len(self.label.classes))

    @property
    def depth(self) -> int:
        return int(self.forest.nodes["depth"].max())

    @property
    def n_leaves(self) -> int:
        """For C4.5 this counts the branches that no training row took, although they are not stored."""
        inner = self.forest.inner(np.arange(len(self.forest)))
        if self.algorithm == "cart":
            return len(inner) + 1
        branches = np.array([len(feature.levels or "lr") for feature in self.features])
        return int((branches[self.forest.splits(inner)["feature"]] - 1).sum()) + 1

    @property
    def importance(self) -> dict[str, float]:
        nodes, rules = self.forest.nodes, self.forest.rules
        credit = np.repeat(nodes["gain"], nodes["n_rules"]) * rules["agreement"]
        sums = np.bincount(rules["feature"], credit, len(self.features))
        shares = sums / (sums.sum() or 1)
        return {feature.name: share for feature, share in zip(self.features, shares.tolist(), strict=True)}

    @property
    def cp_table(self) -> pd.DataFrame:
        return pd.DataFrame(
            dict(self.cp_columns) or dict.fromkeys(["cp", "nsplit", "rel_error"], np.zeros(0))
        )

    @cached_property
    def used_features(self) -> list[int]:
        """Those that a split or a surrogate reads. Scoring needs no other column."""
        return np.unique(self.forest.rules["feature"]).tolist()

    def encode(self, frame: Frame) -> Values:
        return self._encoder.encode(frame)

    def predict(self, frame: Frame) -> np.ndarray:
        return self.predictions(self.answer(self.encode(frame)))

    def predict_proba(self, frame: Frame) -> np.ndarray:
        """[row, class], following `classes`."""
        if not self.label.classes:
            raise ParameterError("A regression tree has no class probabilities. Use predict.")
        return self.answer(self.encode(frame))

    def answer(self, values: Values) -> np.ndarray:
        """[row, :]: the answer of the node where the row ends, or the blend of several."""
        answers = np.zeros((values.n_rows, self.answers.shape[1]))
        for ends, _ in walk(self.forest, values, Visits.whole(np.arange(values.n_rows), 0), self._marks):
            if len(ends.row) == values.n_rows and (ends.fraction == 1).all():
                return self.answers.take(ends.node, axis=0)
            np.add.at(answers, ends.row, self.answers[ends.node] * ends.fraction[:, None])
        return answers

    def leaves(self, values: Values) -> np.ndarray:
        """The node where each row stops or is first divided."""
        start = Visits.whole(np.arange(values.n_rows), 0)
        return next(walk(self._unblended, values, start, self._marks))[0].node

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """For each row of probabilities, the predicted class as a place in `classes`."""
        if self.thresholds is not None:
            with np.errstate(divide="ignore", invalid="ignore"):
                return np.nan_to_num(probabilities / self.thresholds).argmax(axis=1)
        if self.algorithm == "c45":
            return (probabilities >= probabilities.max(axis=1, keepdims=True) - WEIGHT_TIE).argmax(axis=1)
        return cheapest(1 - probabilities if self.losses is None else probabilities @ self.losses)

    def predictions(self, answers: np.ndarray) -> np.ndarray:
        """Doubles for a numeric label, else values of the label's type."""
        if not self.label.classes:
            return answers[:, 0]
        dtype = {"number": float, "boolean": bool}.get(self.label.kind, object)
        return np.array(self.label.classes, dtype)[self.decide(answers)]

    def with_thresholds(self, thresholds: Sequence[float] | None) -> Self:
        """The same tree, predicting the class with the highest probability / threshold."""
        if thresholds is None:
            return replace(self, thresholds=None)
        chosen = tuple(map(float, thresholds))
        if len(chosen) != len(self.classes) or not all(t >= 0 for t in chosen) or chosen.count(0) > 1:
            raise ParameterError(
                f"thresholds needs one number for each of the {len(self.classes)} classes, none negative "
                f"and at most one 0, but is {list(chosen)}."
            )
        return replace(self, thresholds=chosen)

    def prune(self, cp: float) -> Self:
        """The subtree that a fit at this `cp` would keep."""
        if self.algorithm != "cart":
            raise ParameterError(
                "Only a CART tree is pruned by cp. For C4.5, lower confidenceFactor and refit."
            )
        if isinstance(cp, str) or not cp >= (self.cp or 0) - TIE:
            raise ParameterError(
                f"cp must be a number no less than {self.cp or 0:g}, at which this tree is already pruned, "
                f"but is {cp!r}. Refit for a larger tree."
            )
        forest = self.forest.copy()
        forest.make_leaves(np.flatnonzero(forest.nodes["strength"] <= cp + TIE))
        kept = forest.below(ROOT)
        pruned = forest.extract(ROOT)
        inner = pruned.inner(np.arange(len(kept))).tolist()
        details = {new: self.details[kept[new]] for new in inner if kept[new] in self.details}
        return replace(self, forest=pruned, answers=self.answers[kept], cp=float(cp), details=details)

    def __getstate__(self) -> dict:
        """Tasks get the arrays, not the objects that were made from them."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self.features, self.used_features)

    @cached_property
    def _marks(self) -> np.ndarray:
        return np.full(len(self.forest), PASS | END, np.uint8)

    @cached_property
    def _unblended(self) -> Forest:
        return self.forest.unblended()
