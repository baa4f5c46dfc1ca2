"""The columns that scoring adds to a table, and scoring of a pandas table."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from sparktree.errors import ParameterError, SchemaError
from sparktree.tree.fitted import FittedTree
from sparktree.tree.forest import BLEND
from sparktree.tree.values import Values

_LAST_LABEL_SLOT = 999


@dataclass(frozen=True)
class Outputs:
    """The names of the columns to add. None, or an empty name, leaves one out."""

    prediction: str | None = "prediction"
    probability: str | None = None
    raw_prediction: str | None = None
    leaf: str | None = None
    reason: str | None = None

    def names(self, tree: FittedTree, existing: Sequence[str], ignore_case: bool = False) -> dict[str, str]:
        """The name of each column that this tree writes, by field. None of them may be taken."""
        wanted = self if tree.label.classes else replace(self, probability=None, raw_prediction=None)
        names = {role: name for role, name in asdict(wanted).items() if name}
        key = str.lower if ignore_case else str
        taken, written = set(map(key, existing)), [key(name) for name in names.values()]
        for role, name in names.items():
            if written.count(key(name)) > 1:
                raise ParameterError(f"Two output columns are both named {name!r}. Give each its own name.")
            if key(name) in taken:
                parameter = role.replace("_p", "P") + "Col"
                raise SchemaError(
                    f"The table already has a column {name!r}, which scoring would write. "
                    f"Rename or drop it, or set {parameter} to another name."
                )
        return names


def vector_slots(tree: FittedTree) -> list[int]:
    """Where each class sits in a probability vector. Spark's evaluators take a label for its slot."""
    classes = tree.label.classes
    if tree.label.kind == "number" and all(each in range(_LAST_LABEL_SLOT + 1) for each in classes):
        return [int(each) for each in classes]
    return list(range(len(classes)))


def in_slots(tree: FittedTree, probabilities: np.ndarray) -> np.ndarray:
    """[row, class] as [row, slot]. A slot with no class holds 0."""
    slots = vector_slots(tree)
    vectors = np.zeros((len(probabilities), slots[-1] + 1))
    vectors[:, slots] = probabilities
    return vectors


def score(tree: FittedTree, values: Values, roles: Sequence[str]) -> dict[str, np.ndarray | list[str]]:
    """The columns for these fields of `Outputs`. Rows that end at one node share one read-only vector."""
    leaves = tree.leaves(values)
    places, nodes = pd.factorize(leaves)
    answers = tree.answers[nodes]
    divided = np.flatnonzero((tree.forest.nodes["fallback"][nodes] == BLEND)[places])
    if len(divided):
        places[divided] = len(answers) + np.arange(len(divided))
        answers = np.concatenate([answers, tree.answer(values.take(divided))])
    columns: dict[str, np.ndarray | list[str]] = {"leaf": leaves}
    if "prediction" in roles:
        columns["prediction"] = tree.predictions(answers)[places]
    if "probability" in roles or "raw_prediction" in roles:
        vectors = in_slots(tree, answers)
        vectors.flags.writeable = False
        columns["probability"] = columns["raw_prediction"] = np.fromiter(vectors, object, len(vectors))[
            places
        ]
    if "reason" in roles:
        from sparktree.export.reasons import row_reasons

        columns["reason"] = row_reasons(tree, values)
    return {role: columns[role] for role in roles}


def transform_frame(frame: pd.DataFrame, tree: FittedTree, outputs: Outputs) -> pd.DataFrame:
    """A new frame with the same index and columns, then the outputs. A vector is a NumPy array."""
    names = outputs.names(tree, [str(name) for name in frame.columns])
    columns = score(tree, tree.encode(frame), list(names))
    # From pandas 3 on, a shallow copy copies its data when either side is written to.
    scored = frame.copy(deep=pd.__version__.startswith("2."))
    for role, name in names.items():
        scored[name] = columns[role]
    return scored
