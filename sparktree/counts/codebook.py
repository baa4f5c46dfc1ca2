"""Bring a block into line with the whole table, once that has been surveyed."""

from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray

from sparktree.counts.blocks import Block
from sparktree.counts.roles import Roles
from sparktree.tree import columns
from sparktree.tree.values import read_only


@dataclass(frozen=True)
class Codebook:
    """Gives a block the whole table's layout, codes, class weights and label scale."""

    roles: Roles
    place: ndarray  # as in Values
    codes: dict[str, dict]  # by column, each level's code
    class_weights: ndarray | None
    label_exponent: int  # a regression's labels are divided by 2 to this power, so their squares are finite

    def decode(self, block: Block) -> Block:
        roles, values, extras = self.roles, block.values.laid_out(self.place), dict(block.extras)
        codes = {
            name: columns.level_codes(own.to_pylist(), self.codes[name])
            for name, own in block.dictionaries.items()
        }
        if nominal := [(i, each.column) for i, each in enumerate(roles.features) if each.is_nominal]:
            narrow = values.narrow.copy()
            for index, column in nominal:
                narrow[values.place[index]] = codes[column].take(values.column(index).astype(np.int32))
            values = values._replace(narrow=read_only(narrow))
        if not roles.is_regression:
            extras["label"] = np.nan_to_num(codes[roles.label.column]).astype(np.int16).take(extras["label"])
        elif self.label_exponent:
            extras["label"] = np.ldexp(extras["label"], -self.label_exponent)
        if self.class_weights is not None:
            extras["weight"] = self.class_weights.take(extras["label"]) * extras.get("weight", 1.0)
        if folds := roles.fold or roles.validation:
            extras["fold"] = np.nan_to_num(codes[folds]).astype(np.int32).take(extras["fold"])
        return replace(
            block, values=values, extras={k: read_only(v) for k, v in extras.items()}, dictionaries={}
        )
