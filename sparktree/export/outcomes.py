"""What each node predicts and how many rows it holds: the figures that every format shows."""

import numpy as np

from sparktree.export.wording import counted, digits_to_tell_apart, figure, visible, word
from sparktree.tree.fitted import FittedTree


class Outcomes:
    """Arrays and lists by node."""

    def __init__(self, tree: FittedTree) -> None:
        n_classes, totals = len(tree.classes), tree.forest.totals
        self.class_names = [word(level) for level in tree.classes]
        self.counts, self.raw_counts = totals[:, :n_classes], totals[:, n_classes : 2 * n_classes]
        # Where C4.5 divides rows, only the raw counts add up to the parent's.
        self.rows = self.raw_counts.sum(axis=1) if n_classes else tree.forest.nodes["rows"].astype(float)
        self.shares = self.rows / (self.rows[0] or 1)
        self.weights = totals[:, : n_classes or 1].sum(axis=1)
        weighed, plain = (self.counts, self.raw_counts) if n_classes else (self.weights, self.rows)
        self.is_weighted = not np.allclose(weighed, plain, rtol=1e-9, atol=0)
        self.decisions = tree.decide(tree.answers) if n_classes else np.zeros(len(totals), int)
        # The probability of the predicted class, or the predicted value.
        self.values = tree.answers[np.arange(len(totals)), self.decisions]
        self._digits = 4 if n_classes else digits_to_tell_apart(self.values)

    def prediction(self, node: int) -> str:
        if self.class_names:
            return self.class_names[self.decisions[node]]
        return self.value_text(self.values[node])

    def value_text(self, value: float) -> str:
        return figure(value, self._digits)


def title(tree: FittedTree) -> str:
    kind = "classification" if tree.classes else "regression"
    return f"{'CART' if tree.algorithm == 'cart' else 'C4.5'} {kind} tree for {word(tree.label.column)}"


def size(tree: FittedTree) -> str:
    leaves, rows = counted(tree.n_leaves, "leaf", "leaves"), counted(tree.summary.rows_used, "row")
    return f"{leaves}, depth {tree.depth}, {rows}"


def remarks(tree: FittedTree) -> list[str]:
    """What the fit left out or wants its reader to know."""
    left_out = [
        f"Left out {counted(count, 'row')} of {tree.summary.rows_read:,}: {reason}."
        for reason, count in tree.summary.left_out.items()
        if count
    ]
    return [visible(line) for line in (*left_out, *tree.summary.notes)]
