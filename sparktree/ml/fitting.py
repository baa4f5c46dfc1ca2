"""Fit a tree on a Spark or pandas DataFrame."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

from sparktree.errors import SchemaError
from sparktree.export.tree import Tree
from sparktree.learn.fit import fit
from sparktree.learn.frames import load_frame
from sparktree.learn.settings import Settings
from sparktree.learn.source import Source
from sparktree.learn.training_set import TrainingSet
from sparktree.spark.loading import load_table


@contextmanager
def loaded(dataset: Any, settings: Settings) -> Iterator[tuple[Source, TrainingSet]]:
    if isinstance(dataset, pd.DataFrame):
        yield load_frame(dataset, settings)
    elif hasattr(dataset, "sparkSession"):
        with load_table(dataset, settings) as both:
            yield both
    else:
        raise SchemaError(
            f"Expected a Spark or pandas DataFrame, but got {type(dataset).__name__}. Convert it to one."
        )


def fit_tree(dataset: Any, settings: Settings) -> Tree:
    with loaded(dataset, settings) as (source, data):
        return Tree.of(fit(source, data, settings))
