"""A pandas frame as a source of rows."""

from functools import cache

import numba
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sparktree.counts.packing import Packer
from sparktree.counts.roles import Roles
from sparktree.learn.cart import draws_folds
from sparktree.learn.held_rows import HeldRows
from sparktree.learn.roles import Column, assign_roles
from sparktree.learn.settings import Settings
from sparktree.learn.source import Room
from sparktree.learn.training_set import TrainingSet, training_set
from sparktree.tree.columns import from_pandas, is_vector
from sparktree.tree.values import Values


def own_threads() -> int:
    """The cores that this process may use; NUMBA_NUM_THREADS lowers it."""
    return numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


def _as_packed(frame: pd.DataFrame, positions: list[int], roles: Roles) -> Values | None:
    """pandas keeps neighbouring floats of one type as [column, row], so they need no copy."""
    types = set(frame.dtypes.iloc[positions])
    if types not in ({np.dtype("f4")}, {np.dtype("f8")}) or any(each.is_nominal for each in roles.features):
        return None
    floats, place = frame.iloc[:, positions].to_numpy().T, roles.place(())
    if not floats.flags.c_contiguous:
        return None
    if floats.dtype == float:
        return Values.of_doubles(floats, place)
    return Values.of(floats, np.empty((0, len(frame))), place)


def load_frame(frame: pd.DataFrame, settings: Settings) -> tuple[HeldRows, TrainingSet]:
    names = [str(name) for name in frame.columns]
    positions = {name: i for i, name in enumerate(names)}

    @cache
    def array_of(name: str) -> pa.Array:
        return from_pandas(frame.iloc[:, positions[name]])

    def look_at(name: str) -> Column:
        array = array_of(name)
        width = pc.max(pc.list_value_length(array)).as_py() if is_vector(array.type) else 0
        return Column(array.type, str(array.type), width or 0)

    roles = assign_roles(names, look_at, settings)
    packed = _as_packed(frame, [positions[feature.column] for feature in roles.features], roles)
    packer = Packer(roles, [array_of(name) for name in roles.columns], own_threads(), packed)
    block, survey = packer.pack(hashes_rows=draws_folds(settings) or bool(settings.checkpoint_dir))
    data = training_set(roles, survey, settings)
    assert block  # or training_set would have raised
    room = Room.of(settings, data.row_size._replace(value_bytes=0))  # the values are held anyway
    return HeldRows(data.codebook.decode(block), data.spread, room, own_threads()), data
