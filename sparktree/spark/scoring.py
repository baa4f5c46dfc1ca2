"""Score a Spark DataFrame in the JVM. Only reasons, and trees too large for a query, go through Python."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from uuid import uuid4

import numpy as np
import pandas as pd
from pyspark.ml.functions import array_to_vector
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sparktree.export.scored import Outputs, in_slots, score, vector_slots
from sparktree.spark.scoring_constants import Constants, literal, own_method
from sparktree.spark.scoring_inputs import Row, read_inputs
from sparktree.spark.scoring_steps import Steps, compile_steps
from sparktree.spark.scoring_walk import blend, blend_arrays, decide, end_of, take_all_steps, take_step
from sparktree.tree.fitted import FittedTree
from sparktree.tree.forest import BLEND
from sparktree.tree.values import Values

_VECTORS = ("probability", "raw_prediction")
_MOST_PROJECTIONS = 32
_MOST_FUSED_COLUMNS = 96  # from 100 on, Spark copies the whole row for each projection


class _Scratch:
    """The caller's table with working columns, whose names none of theirs can have."""

    def __init__(self, table: DataFrame) -> None:
        self.table, self._prefix, self._names = table, f"sparktree_{uuid4().hex[:8]}_", set[str]()

    def put(self, name: str, value: Column) -> Column:
        self._names.add(self._prefix + name)
        self.table = self.table.withColumn(self._prefix + name, value)
        return F.col(self._prefix + name)

    def finish(self, added: Sequence[Column]) -> DataFrame:
        return self.table.select("*", *added).drop(*self._names)


def transform(table: DataFrame, tree: FittedTree, outputs: Outputs) -> DataFrame:
    """The table's own columns, then the outputs. It checks the columns at once and runs no job."""
    is_case_sensitive = str(table.sparkSession.conf.get("spark.sql.caseSensitive")).lower() == "true"
    names = outputs.names(tree, table.columns, ignore_case=not is_case_sensitive)
    constants = Constants(table)
    inputs = read_inputs(table, tree, constants)
    if not names:
        return table
    scratch = _Scratch(inputs.table)

    steps = compile_steps(tree.forest, inputs.places, np.array([len(f.levels or ()) for f in tree.features]))
    width = vector_slots(tree)[-1] + 1 if tree.label.classes else 1
    is_fused = len(table.columns) <= _MOST_FUSED_COLUMNS
    stage_ends = steps.stage_ends if is_fused and len(steps.stage_ends) <= _MOST_PROJECTIONS else []
    n_staged = max(stage_ends, default=0)
    looped = list(steps.arrays().values()) if n_staged < len(steps) else []
    looped += blend_arrays(tree, steps).values() if _blends(tree) else []
    array_bytes = sum(array.nbytes for array in steps.arrays(0, n_staged).values())
    array_bytes += 8 * len(tree.forest) * (1 + width * sum(role in _VECTORS for role in names))
    fits = constants.can_hold(array_bytes, sum(array.nbytes for array in looped))

    in_python = [role for role in names if role == "reason" or not fits]
    columns = {}
    if len(in_python) < len(names):
        row = inputs.row.held_in({name: scratch.put(name, each) for name, each in inputs.row.columns.items()})
        end = _reach_end(scratch, row, steps, stage_ends, constants)
        columns = _answers_in_jvm(scratch, row, tree, steps, end, constants, list(names))
    if in_python:
        columns |= _answers_in_python(scratch, tree, inputs.dense, inputs.places, in_python)

    sized = {"ml_attr": {"num_attrs": width}}  # VectorAssembler needs the size on a stream
    scored = scratch.finish(
        [
            columns[role].alias(name, metadata=sized if role in _VECTORS else {})
            for role, name in names.items()
        ]
    )
    return scored if inputs.table is table else scored.toDF(*table.columns, *names.values())


def _blends(tree: FittedTree) -> bool:
    return bool((tree.forest.nodes["fallback"] == BLEND).any())


def _reach_end(
    scratch: _Scratch, row: Row, steps: Steps, stage_ends: list[int], constants: Constants
) -> Column:
    """The node where the row stops, or the number of nodes plus that where it is divided.

    These stages are one projection each, which Spark fuses into straight code. A loop takes the rest.
    """
    at, stop = scratch.put("at", F.lit(steps.entries[0])), 0
    for start, stop in pairwise([0, *stage_ends]):
        arrays = {name: constants.array(cells) for name, cells in steps.arrays(start, stop).items()}
        scratch.put("at", own_method(take_step(at, row, steps, arrays, start, stop)))
    if stop < len(steps):
        scratch.put("at", take_all_steps(at, row, steps))
    # Spark would push a filter on the prediction down through the projections, multiplying its size at each.
    # It stops at a generator, while filters on the caller's columns still pass.
    return scratch.put("end", F.explode_outer(F.array(end_of(at, steps))))


def _answers_in_jvm(
    scratch: _Scratch,
    row: Row,
    tree: FittedTree,
    steps: Steps,
    end: Column,
    constants: Constants,
    roles: Sequence[str],
) -> dict[str, Column]:
    if not tree.label.classes:
        return {"leaf": end, "prediction": constants.array(tree.answers[:, 0])[end]}
    n_nodes, has_vectors = len(tree.forest), any(role in _VECTORS for role in roles)
    choice = constants.array(tree.decide(tree.answers).astype(np.int32))[end]
    vector = constants.vectors(in_slots(tree, tree.answers))[end] if has_vectors else F.lit(None)
    if _blends(tree):
        blended = scratch.put("blended", F.when(end >= n_nodes, blend(end - n_nodes, row, tree, steps)))
        choice = F.when(end < n_nodes, choice).otherwise(decide(blended, tree))
        if has_vectors:
            vector = F.when(end < n_nodes, vector).otherwise(array_to_vector(_spread(tree, blended)))
    labels = np.array(tree.classes, {"number": float, "boolean": bool}.get(tree.label.kind, object))
    return {"leaf": end % n_nodes, "prediction": literal(labels)[choice]} | dict.fromkeys(_VECTORS, vector)


def _spread(tree: FittedTree, probabilities: Column) -> Column:
    """`in_slots` for one row."""
    places = {slot: place for place, slot in enumerate(vector_slots(tree))}
    if max(places) < len(places):
        return probabilities
    return F.array(*(probabilities[places[i]] if i in places else F.lit(0.0) for i in range(max(places) + 1)))


def _answers_in_python(
    scratch: _Scratch, tree: FittedTree, values: Column, places: np.ndarray, roles: Sequence[str]
) -> dict[str, Column]:
    """Only the features go through Arrow. The caller's other columns wait in the JVM."""
    sent = list(dict.fromkeys("probability" if role in _VECTORS else role for role in roles))

    @F.pandas_udf(", ".join(f"{role} {_type_name(tree, role)}" for role in sent))  # type: ignore[call-overload]
    def run(batches: Iterator[pd.Series]) -> Iterator[pd.DataFrame]:
        for batch in batches:
            wide = np.concatenate(batch.to_numpy()).reshape(len(batch), -1).T
            yield pd.DataFrame(score(tree, Values.of_doubles(wide, ~places), sent))

    answers = scratch.put("answers", run(values))
    return {
        role: array_to_vector(answers["probability"]) if role in _VECTORS else answers[role] for role in roles
    }


def _type_name(tree: FittedTree, role: str) -> str:
    label = "double" if tree.label.kind == "number" else tree.label.kind
    return {"prediction": label, "probability": "array<double>", "leaf": "int", "reason": "string"}[role]
