"""What the DATA and --output of a command name: a catalog table, or files of some format."""

import glob
import os
import posixpath
import re
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote

from pyspark.sql import DataFrame

from sparktree.errors import DataError
from sparktree.filesystems import Folder, LocalFolder, open_folder
from sparktree.spark.files.text.records import COMPRESSIONS
from sparktree.spark.tables.session import Session

TEXT_FORMATS = ("csv", "tsv", "json")
_FORMATS = {
    "parquet": (".parquet", ".parq", ".pq"),
    "orc": (".orc",),
    "csv": (".csv", ".txt", ".dat"),
    "tsv": (".tsv", ".tab"),
    "json": (".jsonl", ".json", ".ndjson"),
}


def table_name(location: str) -> str | None:
    return location.removeprefix("table:") if location.startswith("table:") else None


def is_url(location: str) -> bool:
    return bool(re.match(r"[A-Za-z][\w+.-]+:/", location)) and not location.startswith("file:")


def is_plain(location: str) -> bool:
    return not (is_url(location) or location.startswith(("file:", "table:")))


def format_of(path: str) -> str | None:
    stem, ending = os.path.splitext(path.rstrip("/").lower())
    ending = os.path.splitext(stem)[1] if ending in COMPRESSIONS else ending
    return next((name for name, endings in _FORMATS.items() if ending in endings), None)


def local_path(location: str, session: Session) -> str | None:
    """The path on this machine, if both the driver and the tasks would find it here."""
    if not is_url(location) and session.is_local and isinstance(folder := open_folder(location), LocalFolder):
        return str(folder.path)
    return None


def local_files(path: str) -> list[str]:
    """The files of a path or a glob. Like Spark, this passes over names that start with _ or a dot."""

    def is_data(name: str) -> bool:
        return not name.startswith(".") and (not name.startswith("_") or "=" in name)

    files = []
    for root in [path] if os.path.exists(path) else glob.glob(path):
        if os.path.isdir(os.path.join(root, "_delta_log")):
            raise DataError(
                f"{root} is a Delta table. Pass --input-format delta, with Delta set up in Spark."
            )
        if not os.path.isdir(root) and (root == path or is_data(os.path.basename(root))):
            files.append(root)
        for folder, below, names in os.walk(root, followlinks=True):
            below[:] = filter(is_data, below)
            files += [os.path.join(folder, name) for name in names if is_data(name)]
    if not files:
        raise DataError(f"There is no data at {path}: no such file, or no file in that folder.")
    return sorted(files)


def partition_of(file: str, root: str) -> dict[str, str | None]:
    """The values of folders named COLUMN=VALUE, apart from those in the path that was asked for."""
    folders = [name for name in Path(file).parent.parts if "=" in name and name not in Path(root).parts]
    pairs = (map(unquote, name.split("=", 1)) for name in folders)
    return {name: None if value == "__HIVE_DEFAULT_PARTITION__" else value for name, value in pairs}


def qualified(location: str, session: Session) -> str:
    """One spelling for each place."""
    folder = open_folder(location, session.spark_if_wanted)
    return os.path.realpath(folder.path) if isinstance(folder, LocalFolder) else folder.path


def open_qualified(path: str, session: Session) -> Folder:
    """A qualified path with no scheme is on this machine, or on a Connect server."""
    is_here = path.startswith("/") and not session.is_connect
    return open_folder(path, None if is_here else session.spark_if_wanted)


def beside(path: str, session: Session) -> tuple[Folder, str]:
    """The folder that holds a qualified path, and its name there."""
    return open_qualified(posixpath.dirname(path), session), posixpath.basename(path)


def folders_of(table: DataFrame, session: Session) -> list[str]:
    return [
        qualified(each, session) for each in {posixpath.dirname(unquote(file)) for file in table.inputFiles()}
    ]


def overlap(path: str, pattern: str) -> bool:
    """Is either qualified path inside the other? The second may be a glob."""
    pairs = zip(path.rstrip("/").split("/"), pattern.rstrip("/").split("/"), strict=False)
    return all(name == wanted or fnmatchcase(name, wanted) for name, wanted in pairs)
