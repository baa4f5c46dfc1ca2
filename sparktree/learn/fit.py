"""From a source of rows to a fitted tree."""

from dataclasses import replace

from sparktree.learn.c45 import fit_c45
from sparktree.learn.cart import CartFit, draws_folds
from sparktree.learn.checkpoint import Checkpoint
from sparktree.learn.describe import describe
from sparktree.learn.grower import Grower
from sparktree.learn.notes import cautions
from sparktree.learn.settings import Settings
from sparktree.learn.source import Source
from sparktree.learn.training_set import TrainingSet
from sparktree.tree.fitted import FittedTree, Summary


def fit(source: Source, data: TrainingSet, settings: Settings) -> FittedTree:
    grower = Grower(source, Checkpoint.of(data, settings))
    is_cart = settings.algorithm == "cart"
    grown = CartFit(grower, data, settings).fit() if is_cart else fit_c45(grower, data, settings)
    tree = (
        replace(grown.tree, details=describe(source, data, grown)) if settings.describe_splits else grown.tree
    )
    notes = (*tree.summary.notes, *cautions(tree, data, draws_folds(settings)))
    summary = Summary(data.survey.rows_read, dict(sorted(data.survey.left_out.items())), notes)
    grower.checkpoint.discard()
    return replace(tree, summary=summary)
