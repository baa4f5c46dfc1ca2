"""The public tree: a fitted tree with every way to write it out."""

from dataclasses import fields
from os import PathLike, fspath
from typing import Any, Self

from sparktree.export import nested, outcomes, text
from sparktree.tree.fitted import FittedTree
from sparktree.tree.stored import read_tree, write_tree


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

    def to_sql(self, dialect: str, table: str = "data", **options: Any) -> str:
        """A SELECT that adds the prediction to the columns of `table`."""
        from sparktree.export.sql import tree_sql

        return tree_sql(self, dialect, table, **options)

    def to_pmml(self) -> str:
        from sparktree.export.pmml import tree_pmml

        return tree_pmml(self)

    def __str__(self) -> str:
        return text.tree_text(self)

    def __repr__(self) -> str:
        return f"<{outcomes.title(self)}: {outcomes.size(self)}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tree) and self.to_json() == other.to_json()

    def __hash__(self) -> int:
        return hash(self.to_json())
