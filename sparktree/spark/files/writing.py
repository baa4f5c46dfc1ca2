"""Where predictions go. They are written aside and then moved into place, and replace only predictions."""

import json
import os
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, get_args
from urllib.parse import quote
from uuid import uuid4

import pyarrow as pa

from sparktree.errors import ParameterError, SchemaError
from sparktree.filesystems import Folder
from sparktree.spark.files import formats, locations, swapping
from sparktree.spark.tables.session import Session
from sparktree.spark.tables.table import Table, schema_of
from sparktree.tree.schema import Feature, Kind

_KINDS: dict[str, Kind] = {"bigint": "number", "double": "number", **{each: each for each in get_args(Kind)}}
MARKER = "_sparktree"  # marks a folder as ours, and records its format and columns
_OUR_FILE = re.compile(
    r"part-.*|_SUCCESS|_(started|committed)_.*|_sparktree|\..*\.crc|\.sparktree-.*|\.DS_Store"
)


@dataclass
class PathOutput:
    location: str
    format: str
    append: bool
    partition: Mapping[str, str]
    session: Session

    def __post_init__(self) -> None:
        """Refuse now what `write` would, before any work is done."""
        is_local = locations.local_path(self.location, self.session) is not None
        self.root = locations.qualified(self.location, self.session)
        is_folder = self.append or self.partition or self.location.endswith("/") or os.path.isdir(self.root)
        self.is_file = is_local and not is_folder and locations.format_of(self.location) is not None
        if self.is_file and self.location.lower().endswith(tuple(locations.COMPRESSIONS)):
            raise ParameterError(f"predict does not compress {self.location}. Name a plain file, or Parquet.")
        self.folders = [f"{name}={quote(value, safe='')}" for name, value in self.partition.items()]
        self.target = posixpath.join(self.root, *self.folders)
        self.parent, self.name = locations.beside(self.target, self.session)
        if not self.parent.can_rename:
            if self.append or self._open(self.target).find("*"):
                raise ParameterError(
                    f"Spark Connect cannot move files, so it cannot safely change {self.location}. Write to "
                    "a new path or a new --partition, or to a catalog table."
                )
        elif self.is_file:
            self._check_file()
        else:
            swapping.recover(self.parent, self.name)
            self._check_folder()

    def write(self, table: Table) -> None:
        marker = self._marker(table)
        if not self.parent.can_rename:
            formats.write_parts(table, self.target, self.format)
            return
        if self.is_file and not isinstance(table, pa.Table):
            table = table.coalesce(1)
        draft = f".sparktree-draft-{uuid4().hex}"
        try:
            formats.write_parts(table, self._spark_path(draft), self.format)
            parts = self.parent.find(f"{draft}/part-*")
            if self.is_file:
                self.parent.rename(parts[0], self.name)
                return
            if (self.append or self.partition) and not self._open(self.root).read(MARKER):
                self._open(self.root).write(MARKER, marker)
            if self.append:
                for part in parts:
                    self.parent.rename(part, f"{self.name}/part-{draft[-12:]}{posixpath.basename(part)[4:]}")
            else:
                self.parent.write(f"{draft}/{MARKER}", marker)
                swapping.swap(self.parent, draft, self.name)
        finally:
            self.parent.remove(draft)

    def _spark_path(self, name: str) -> str:
        path = f"{self.parent.path}/{name}"
        return path if self.session.is_local or not path.startswith("/") else f"file:{path}"

    def _open(self, path: str) -> Folder:
        return locations.open_qualified(path, self.session)

    def _check_file(self) -> None:
        is_taken = os.path.exists(self.root) and (not os.path.isfile(self.root) or os.path.getsize(self.root))
        names = formats.first_names(self.root, self.format) if os.path.isfile(self.root) else ""
        if is_taken and not re.search(r"prediction\b", names):
            raise self._not_ours("has no column of predictions")

    def _check_folder(self) -> None:
        root = self._open(self.root)
        if root.is_file():
            raise self._not_ours("is a file, and these predictions are a folder")
        if any(not name.startswith(".sparktree-") for name in root.find("*")) and root.read(MARKER) is None:
            raise self._not_ours("was not written by sparktree predict")
        for depth, wanted in enumerate([*self.partition, None]):
            names = self._open(posixpath.join(self.root, *self.folders[:depth])).find("*")
            layouts = {
                name.partition("=")[0] for name in names if "=" in name and not _OUR_FILE.fullmatch(name)
            }
            if layouts - {wanted}:
                raise self._not_ours(
                    f"is partitioned by {min(layouts - {wanted})}, which --partition must name"
                )
            if wanted and any(name.startswith("part-") for name in names):
                raise self._not_ours(f"is not partitioned by {wanted}")
        if not self.append and (others := [name for name in names if not _OUR_FILE.fullmatch(name)]):
            raise self._not_ours(f"also holds {others[0]}")

    def joined_columns(self) -> list[Feature]:
        """The columns of the rows that these will join, so that text is read with the same types."""
        types = self._joined().get("columns", {})
        return [
            Feature(name, _KINDS[each], whole=each == "bigint")
            for name, each in types.items()
            if each in _KINDS
        ]

    def _joined(self) -> dict[str, Any]:
        stored = (self.append or self.partition) and self._open(self.root).read(MARKER)
        return json.loads(stored) if stored else {}

    def _marker(self, table: Table) -> bytes:
        """Rows that join others must have their format and columns, or the folder could not be read."""
        is_typed = self.format in ("parquet", "orc")
        columns = {each.name: each.dataType.simpleString() * is_typed for each in schema_of(table)}
        marker: dict[str, Any] = {"format": self.format, "columns": columns}
        mine, theirs = (
            [each["format"], *(f"{name} {kind}".strip() for name, kind in each["columns"].items())]
            for each in (marker, self._joined() or marker)
        )
        if mine != theirs:
            changed = [each for each in mine + theirs if (each in mine) != (each in theirs)]
            raise SchemaError(
                f"These predictions differ from those in {self.location} in "
                f"{', '.join(changed[:6]) or 'the order of their columns'}. "
                "Write them to another folder, or make them match."
            )
        return json.dumps(marker).encode()

    def _not_ours(self, why: str) -> ParameterError:
        return ParameterError(f"{self.location} {why}, so it was left as it is. Choose another --output.")
