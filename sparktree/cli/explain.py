"""sparktree explain: the candidate splits of one node, on the rows given."""

from typing import Any

from sparktree.cli import learning
from sparktree.cli.job import started
from sparktree.cli.options import OPTIONS
from sparktree.cli.parsing import Options
from sparktree.errors import ParameterError
from sparktree.export.text import format_table
from sparktree.ml.explain import explain
from sparktree.ml.models import TreeModel
from sparktree.spark.files.text.survey import Expected
from sparktree.spark.tables import shaping
from sparktree.spark.tables.metrics import label_feature
from sparktree.spark.tables.table import for_estimator, without

_OF_A_FIT = ("label", "algorithm", "task", "param", "features", "categorical", "weight")


def run(options: Options) -> None:
    if not (options.model or options.label):
        raise ParameterError("explain needs --label COLUMN for a new tree, or --model DIR for a saved one.")
    given = [OPTIONS[name].flag for name in _OF_A_FIT if getattr(options, name)]
    if options.model and given and not options.config:  # a job's file may hold both; the model then rules
        raise ParameterError(f"A saved model has its own settings. Leave out {given[0]} or --model.")
    with started(options, learning.spark_parameters(options)) as job:
        subject: Any
        if options.model:
            subject = TreeModel.load(options.model)
            tree = subject.tree
            table = job.read(options.data, Expected([label_feature(tree), *tree.features]))
            table, _ = shaping.with_label(table, tree.label.column, job.session)
        else:
            subject = learning.estimator_of(options)
            table = without(*learning.read_labelled(job, subject))
        with job.timed("fit"):
            splits = explain(for_estimator(job.spread(table)), subject, options.node, options.top)
        job.say(format_table(splits))
