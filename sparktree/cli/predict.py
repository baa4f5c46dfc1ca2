"""sparktree predict: the input's rows with a model's predictions."""

from dataclasses import replace
from typing import Any

from sparktree.cli.job import Job, started
from sparktree.cli.parsing import Options
from sparktree.errors import DataError, ParameterError
from sparktree.export.wording import counted, listing, percent, word
from sparktree.spark.files import formats, locations
from sparktree.spark.files.catalog import CatalogOutput
from sparktree.spark.files.text.survey import Expected
from sparktree.spark.files.writing import PathOutput
from sparktree.spark.tables.drift import drift
from sparktree.spark.tables.metrics import used_features
from sparktree.spark.tables.predictions import with_predictions
from sparktree.spark.tables.table import Table, names_of, on_spark, other_value
from sparktree.tree.columns import find_column
from sparktree.tree.fitted import FittedTree
from sparktree.tree.schema import Feature

_DRIFTS = {
    "unseen_categories": "a category unseen in training",
    "outside_training_range": "a value outside the training range",
}


def run(options: Options) -> None:
    with started(options) as job:
        tree, output = job.load_tree(), _output(job)
        is_csv = output.format in formats.DELIMITERS
        # Columns that only pass from text to text keep their spelling, unless SQL needs their values.
        verbatim = is_csv and not (options.where or options.derive)
        expected = Expected(_known_columns(tree, output), verbatim=verbatim)
        table = job.spread(job.read(options.data, expected))
        _check_not_input(job, table)
        kept = _kept_columns(job, table)
        scored = with_predictions(table, tree, kept, options.prefix, options.leaf, options.reason)
        with job.timed("check"):
            found = drift(table, tree)
        with job.timed("write"):
            is_guarded = not options.raw_text and isinstance(output, PathOutput)
            output.write(formats.for_csv(scored, is_guarded) if is_csv else scored)
        n_rows = found.pop("rows")
        job.summary |= {"output": options.output, "rows_read": n_rows, "left_out": {}, **found}
        job.say(f"Wrote {counted(n_rows, 'prediction')} to {options.output}")
        for key, what in _DRIFTS.items():
            job.say(_drift_text(found[key], what))


def _output(job: Job) -> PathOutput | CatalogOutput:
    options = job.options
    name = locations.table_name(options.output)
    format = options.output_format or (not name and locations.format_of(options.output)) or "parquet"
    if name:
        return CatalogOutput(name, format, options.append, options.partition, job.session)
    place = locations.qualified(options.output, job.session)
    if any(locations.overlap(place, each) for each in job.inputs()):
        raise ParameterError(f"--output {options.output} overlaps the input. Choose another path.")
    return PathOutput(options.output, format, options.append, options.partition, job.session)


def _known_columns(tree: FittedTree, output: PathOutput | CatalogOutput) -> list[Feature]:
    joined = {each.column: each for each in output.joined_columns()} if isinstance(output, PathOutput) else {}
    used = [replace(each, whole=joined.get(each.column, each).whole) for each in used_features(tree)]
    return [*joined.values(), *used]


def _check_not_input(job: Job, table: Table) -> None:
    """A catalog table, or a view, may stand for the very files that would be replaced."""
    options, session = job.options, job.session
    name = locations.table_name(options.output)
    if not (name or locations.table_name(options.data)):
        return
    if not name:
        places = [locations.qualified(options.output, session)]
    elif session.spark.catalog.tableExists(name):
        places = locations.folders_of(session.spark.table(name), session)
    else:
        return
    read = (
        locations.folders_of(on_spark(table, session), session)
        if locations.table_name(options.data)
        else job.inputs()
    )
    if options.data.lower() == options.output.lower() or any(
        locations.overlap(a, b) for a in places for b in read
    ):
        raise ParameterError(f"--output {options.output} overlaps the input. Choose another.")


def _kept_columns(job: Job, table: Table) -> list[int]:
    """A partition's own column is not written: the folder's name holds its value."""
    options, names = job.options, names_of(table)
    dropped = {find_column(name, names, "--exclude") for name in options.exclude}
    for name, value in options.partition.items():
        if name.casefold() in map(str.casefold, names):
            dropped.add(at := find_column(name, names, "--partition"))
            if other := other_value(table, at, value):
                raise DataError(
                    f"--partition writes {name}={value}, but a row has {name}={other}. "
                    "Select the partition's rows with --where."
                )
    chosen = [find_column(name, names, "--keep") for name in options.keep] or range(len(names))
    return [at for at in dict.fromkeys(chosen) if at not in dropped]


def _drift_text(found: dict[str, Any], what: str) -> str:
    columns = sorted(found["columns"].items(), key=lambda each: -each[1])
    named = listing([f"{word(name)} {rows:,}" for name, rows in columns[:5]], len(columns))
    return f"{percent(found['share'])} of rows have {what}" + (f" ({named})" if columns else "")
