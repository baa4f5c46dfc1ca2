"""Every option of every command. A flag --some-name is the key some_name in a configuration file."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

COMMANDS = {
    "train": "Fit a tree and save it.",
    "predict": "Add a model's predictions to a table.",
    "evaluate": "Score a model on labelled rows.",
    "explain": "Show the candidate splits of a node, and why one wins.",
    "show": "Print a saved model as text, rules, SQL or a picture. Starts no Spark.",
}
FILE_FORMATS = ("parquet", "orc", "csv", "tsv", "json")
SHOW_FORMATS = ("text", "rules", "json", "sql", "dot", "svg", "html", "pmml")


class Option(NamedTuple):
    """`shape`: "names" are comma-separated; they, "list" and "pairs" (NAME=VALUE) may be repeated."""

    name: str
    commands: str
    metavar: str
    help: str
    type: Callable[[str], Any] = str
    shape: Literal["one", "switch", "names", "list", "pairs"] = "one"
    choices: Sequence[str] = ()
    default: Any = None

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")


def parameter(text: str) -> str:
    """Marks values that a configuration file may give in any type."""
    return text


def _switch(name: str, commands: str, help: str) -> Option:
    return Option(name, commands, "", help, bool, "switch", default=False)


def _names(name: str, commands: str, help: str) -> Option:
    return Option(name, commands, "COLUMNS", help, shape="names")


_FITS, _JUDGES, _JOBS = "train explain", "train evaluate", "train predict evaluate"
_READS = f"{_JOBS} explain"

SECTIONS = {
    "model": [
        Option("data", _READS, "DATA", "a file, a folder, a glob, a URL that Spark reads, or table:NAME"),
        Option("model", f"{_READS} show", "DIR", "the model's folder"),
        Option("label", f"{_FITS} evaluate", "COLUMN", "what to predict: a column or a SQL expression"),
        Option("algorithm", _FITS, "", "default: cart", choices=("cart", "c45")),
        Option("task", _FITS, "", "default: classification", choices=("classification", "regression")),
        Option("param", _FITS, "NAME=VALUE", "a parameter, such as maxDepth=6", parameter, "pairs"),
        Option("node", "explain", "ID", "the node to explain; default: the root", int, default=0),
        Option("top", "explain", "N", "list only the best N splits of each feature", int),
        Option("format", "show", "", "default: text", choices=SHOW_FORMATS, default="text"),
        Option("max_leaves", "show", "N", "in a picture, fold the lightest branches to leave N", int),
        Option("dialect", "show", "NAME", "of SQL: spark, postgresql, duckdb or sqlite", default="spark"),
        Option("table", "show", "NAME", "the table that the SQL reads; default: data", default="data"),
    ],
    "rows and columns": [
        _names("features", _FITS, "the features; default: every column with no other role"),
        _names("exclude", f"{_FITS} predict", "columns to leave out"),
        _names("categorical", _FITS, "columns of numbers that are categories"),
        Option("weight", _FITS, "COLUMN", "row weights"),
        Option("where", _READS, "SQL", "keep the rows that meet this condition"),
        Option("derive", _READS, "NAME=SQL", "add a column", shape="pairs"),
    ],
    "judging": [
        Option("holdout", "train", "SHARE", "judge the model on this random share of the rows", float),
        Option("validate_where", "train", "SQL", "or on the rows that meet this condition"),
        Option("validate", "train", "DATA", "or on other data"),
        Option("min", _JUDGES, "METRIC=SCORE", "fail below this score", float, "pairs"),
        Option("max", _JUDGES, "METRIC=SCORE", "fail above this loss", float, "pairs"),
        Option("beat", "train", "METRIC", "publish only if no worse than the current model"),
    ],
    "output": [
        Option("output", "predict", "PATH", "a file (by its ending), a folder, or table:NAME"),
        Option("output_format", "predict", "", "default: by the ending, else parquet", choices=FILE_FORMATS),
        _switch("append", "predict", "add to the predictions that are there"),
        Option("partition", "predict", "NAME=VALUE", "write only this partition", shape="pairs"),
        _names("keep", "predict", "the input columns to write; default: all"),
        Option("prefix", "predict show", "TEXT", "put this before the names of the new columns", default=""),
        _switch("probabilities", "show", "in SQL, add each class's probability"),
        _switch("leaf", "predict show", "add each row's leaf"),
        _switch("reason", "predict", "add each row's path, in words"),
        _switch("raw_text", "predict", "in CSV, put no apostrophe before text that looks like a formula"),
        Option("report", _JUDGES, "FILE", "write the HTML report"),
        Option("summary", _JOBS, "FILE", "write the run's summary as JSON; - for standard output"),
        _switch("quiet", f"{_READS} show", "print no progress"),
        _switch("verbose", f"{_READS} show", "print all progress, Spark's log and tracebacks"),
    ],
    "files": [
        Option("input_format", _READS, "NAME", f"{', '.join(FILE_FORMATS)} or a Spark data source"),
        Option("encoding", _READS, "NAME", "such as cp1252 or shift_jis; default: utf-8", default="utf-8"),
        Option("delimiter", _READS, "CHAR", r"between fields, \t for a tab; default: detected"),
        Option("skip", _READS, "N", "the number of lines above the header; default: detected", int),
        Option("decimal", _READS, "CHAR", "the decimal mark; default: detected", choices=(".", ",")),
        Option("thousands", _READS, "CHAR", "the mark between thousands", choices=(",", ".", " ", "'")),
        Option("date_format", _READS, "FORMAT", "such as %%d/%%m/%%Y; default: ISO 8601"),
        Option("missing", _READS, "TEXT", "a cell that stands for no value", shape="list"),
        _names("text", _READS, "columns to read as text"),
        _names("number", _READS, "columns to read as numbers"),
    ],
    "Spark": [
        Option("master", _READS, "URL", "run on this Spark, even for a small table"),
        Option("conf", _READS, "KEY=VALUE", "a Spark setting", parameter, "pairs"),
        Option("partitions", _READS, "N", "spread the rows over this many partitions", int),
    ],
}
OPTIONS = {option.name: option for section in SECTIONS.values() for option in section}
REQUIRED = {
    "train": ("data", "label", "model"),
    "predict": ("data", "model", "output"),
    "evaluate": ("data", "model"),
    "explain": ("data",),
    "show": ("model",),
}


def options_of(command: str) -> dict[str, Option]:
    return {name: option for name, option in OPTIONS.items() if command in option.commands.split()}
