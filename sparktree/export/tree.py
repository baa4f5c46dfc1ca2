"""The public tree: a fitted tree with every way to write it out."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from os import PathLike, fspath
from typing import Any, Self

import pandas as pd

from sparktree.export import dot, nested, outcomes, reasons, report, svg, tables, text
from sparktree.tree.encoder import Frame
from sparktree.tree.fitted import FittedTree
from sparktree.tree.stored import read_tree, write_tree

_NOTEBOOK_LEAVES = 10  # about as many as stay legible in a cell


class Tree(FittedTree):
    """A fitted tree. Nothing here needs Spark or the training rows."""

    @classmethod
    def of(cls, fitted: FittedTree) -> Self:
        return cls(**{each.name: getattr(fitted, each.name) for each in fields(fitted)})

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls.of(read_tree(text))

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """The tree of a saved model."""
        from sparktree.storage import read_model_text

        return cls.of(read_tree(read_model_text(fspath(folder)), f"The model in {fspath(folder)}"))

    def to_json(self) -> str:
        return write_tree(self)

    def to_dict(self) -> dict[str, Any]:
        """The root, with the other nodes nested under `children`."""
        return nested.nested(self)

    def rules(self) -> pd.DataFrame:
        """One row for each leaf: its merged conditions, prediction, rates, share of rows and lift."""
        return tables.rules_table(self)

    def node_table(self) -> pd.DataFrame:
        """One row for each node, by id."""
        return tables.node_table(self)

    def reasons(self, frame: Frame) -> pd.Series:
        """The path that each row takes, in words."""
        index = frame.index if isinstance(frame, pd.DataFrame) else None
        return pd.Series(reasons.row_reasons(self, self.encode(frame)), index, name="reason")

    def to_dot(self, max_leaves: int | None = None) -> str:
        """For Graphviz. With `max_leaves`, the branches with the fewest rows are folded."""
        return dot.tree_dot(self, max_leaves)

    def to_svg(self, max_leaves: int | None = None) -> str:
        """A picture. With `max_leaves`, the branches with the fewest rows are folded."""
        return svg.tree_svg(self, max_leaves)

    def to_html(self, metrics: Mapping[str, Any] | None = None) -> str:
        """A report in one offline page. `metrics` is what `sparktree evaluate` measured."""
        return report.tree_html(self, metrics)

    def to_sql(self, dialect: str, table: str | Sequence[str] = "data", **options: Any) -> str:
        """A SELECT that adds the prediction to the columns of `table`.

        The options are `probabilities`, `leaf`, `prefix` and `columns`.
        """
        from sparktree.export.sql import tree_sql

        return tree_sql(self, dialect, table, **options)

    def to_pmml(self) -> str:
        from sparktree.export.pmml import tree_pmml

        return tree_pmml(self)

    def _repr_svg_(self) -> str:
        return self.to_svg(_NOTEBOOK_LEAVES)

    def __str__(self) -> str:
        return text.tree_text(self)

    def __repr__(self) -> str:
        return f"<{outcomes.title(self)}: {outcomes.size(self)}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tree) and self.to_json() == other.to_json()

    def __hash__(self) -> int:
        return hash(self.to_json())
