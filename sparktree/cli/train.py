"""sparktree train: fit, judge, and publish if the model passes."""

from sparktree import storage
from sparktree.cli import judging, learning
from sparktree.cli.failures import BelowBar
from sparktree.cli.job import Job, started
from sparktree.cli.parsing import Options
from sparktree.errors import ParameterError
from sparktree.export.outcomes import remarks, size, title
from sparktree.export.tree import Tree
from sparktree.ml.estimators import TreeEstimator
from sparktree.spark.files import locations
from sparktree.spark.tables import shaping
from sparktree.spark.tables.table import Table, for_estimator, without

_MOST_NODES = 200  # in a tree that is printed


def run(options: Options) -> None:
    with started(options, learning.spark_parameters(options)) as job:
        estimator = learning.estimator_of(options)
        _check(job)
        current = _current_tree(job)
        table, left_out = learning.read_labelled(job, estimator)
        table, held = _split(job, table, estimator)
        table = job.spread(without(table, left_out))
        with job.timed("fit"):
            model = estimator.fit(for_estimator(table))
        tree = model.tree
        _describe(job, estimator, tree)
        metrics = None
        if held is not None or options.validate:
            metrics = _judge(job, held, tree, current)
        with job.timed("save"):
            report = tree.to_html(metrics) if options.report else None
            model.write().overwrite().keepPrevious().save(options.model)
            job.summary["published"] = True
            if report:
                job.write_side_file(options.report, report)
        job.say(
            f"\nSaved the model to {options.model}" + (f" and its report to {options.report}" * bool(report))
        )


def _check(job: Job) -> None:
    options = job.options
    job.summary["published"] = False
    judging.check_bars(options, options.task == "regression")
    n_ways = sum(map(bool, (options.holdout, options.validate_where, options.validate)))
    if n_ways > 1 or (not n_ways and (options.min or options.max or options.beat)):
        raise ParameterError("To judge the model, give one of --holdout, --validate-where and --validate.")
    is_files = options.validate and not locations.table_name(options.validate)
    if is_files and (path := locations.local_path(options.validate, job.session)):
        locations.local_files(path)  # a slip in its name should not cost a fit
    folder = locations.qualified(options.model, job.session)
    if any(locations.overlap(folder, each) for each in job.inputs()):
        raise ParameterError(f"The model's folder {options.model} overlaps the data. Choose another path.")
    storage.check_destination(options.model, job.session.spark_if_wanted)


def _current_tree(job: Job) -> Tree | None:
    options = job.options
    if not (options.beat and storage.holds_model(options.model, job.session.spark_if_wanted)):
        return None
    current = job.load_tree()
    is_same_task = bool(current.classes) != (options.task == "regression")
    if not is_same_task or current.label.column.casefold() != options.label.casefold():
        raise ParameterError(
            f"--beat cannot compare with the model at {options.model}, which has another label or task."
        )
    return current


def _split(job: Job, table: Table, estimator: TreeEstimator) -> tuple[Table, Table | None]:
    if job.options.holdout:
        return shaping.split_at_random(table, job.options.holdout, estimator.getSeed())
    if job.options.validate_where:
        return shaping.split_where(table, job.options.validate_where, job.session)
    return table, None


def _describe(job: Job, estimator: TreeEstimator, tree: Tree) -> None:
    learning.note_odd_categories(job, tree)
    job.summary["notes"] += tree.summary.notes
    job.summary |= {
        "estimator": type(estimator).__name__,
        "parameters": {param.name: value for param, value in estimator.extractParamMap().items()},
        "rows_read": tree.summary.rows_read,
        "rows_used": tree.summary.rows_used,
        "left_out": dict(tree.summary.left_out),
        "tree": {"leaves": tree.n_leaves, "depth": tree.depth, "cp": tree.cp, "importance": tree.importance},
    }
    if len(tree.forest) <= _MOST_NODES:
        job.say(str(tree))
    else:
        job.say("\n".join([f"{title(tree)}: {size(tree)}. `sparktree show` prints it.", *remarks(tree)]))


def _judge(job: Job, held: Table | None, tree: Tree, current: Tree | None) -> judging.Metrics:
    """Raises BelowBar, before anything is saved."""
    options = job.options
    if held is None:
        held = job.read(options.validate, judging.judged_columns(*filter(None, (current, tree))))
    description = options.validate or "held-out rows"
    metrics = job.summary["metrics"] = judging.judge(job, held, tree, description)
    rival = None
    if current:
        rival = job.summary["current_metrics"] = judging.judge(job, held, current, description)
    job.say("\n" + judging.scores_text(metrics, rival))
    if missed := judging.missed_bars(options, metrics, rival):
        raise BelowBar(f"The new model was not published: {'; '.join(missed)}.")
    return metrics
