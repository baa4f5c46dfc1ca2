"""The public tree: a fitted tree with every way to write it out."""

from dataclasses import fields
from typing import Self

from sparktree.tree.fitted import FittedTree
from sparktree.tree.stored import read_tree, write_tree


class Tree(FittedTree):
    @classmethod
    def of(cls, fitted: FittedTree) -> Self:
        return cls(**{each.name: getattr(fitted, each.name) for each in fields(fitted)})

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls.of(read_tree(text))

    def to_json(self) -> str:
        return write_tree(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tree) and self.to_json() == other.to_json()

    def __hash__(self) -> int:
        return hash(self.to_json())
