"""The few file operations that saving needs, on a local disk, a Hadoop file system or a Connect server."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

_SCHEME = re.compile(r"[A-Za-z][\w+.-]+:(?=/)")


def escape_glob(path: str) -> str:
    """Spark and Hadoop read a path as a glob."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", path)


class LocalFolder:
    can_rename = True

    def __init__(self, path: str) -> None:
        self.path = Path(path)

    def find(self, pattern: str) -> list[str]:
        """The names that match a glob. Here and below, a name is relative to the folder."""
        try:
            return [found.relative_to(self.path).as_posix() for found in self.path.glob(pattern)]
        except FileNotFoundError:  # a save is tidying up
            return []

    def is_file(self) -> bool:
        return self.path.is_file()

    def read(self, name: str) -> bytes | None:
        try:
            return (self.path / name).read_bytes()
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None

    def write(self, name: str, content: bytes) -> None:
        with open(self._with_parent(name), "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())

    def rename(self, name: str, new_name: str) -> None:
        target = self._with_parent(new_name)
        # Hadoop would check the new file against the old one's checksum.
        target.with_name(f".{target.name}.crc").unlink(missing_ok=True)
        os.replace(self.path / name, target)

    def remove(self, name: str) -> None:
        path = self.path / name
        with suppress(FileNotFoundError):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()

    def _with_parent(self, name: str) -> Path:
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        return self.path / name


class HadoopFolder:
    can_rename = True

    def __init__(self, path: str, spark: Any) -> None:
        self._new_path = spark._jvm.org.apache.hadoop.fs.Path
        self._files = self._new_path(path).getFileSystem(spark._jsparkSession.sessionState().newHadoopConf())
        self.path: str = self._files.makeQualified(self._new_path(path)).toString()

    def find(self, pattern: str) -> list[str]:
        found = self._files.globStatus(self._new_path(f"{escape_glob(self.path)}/{pattern}")) or []
        return [_last_parts(status.getPath().toString(), pattern) for status in found]

    def is_file(self) -> bool:
        return self._files.isFile(self._new_path(self.path))

    def read(self, name: str) -> bytes | None:
        if not self._files.isFile(self._at(name)):
            return None
        stream = self._files.open(self._at(name))
        try:
            return bytes(stream.readAllBytes())
        finally:
            stream.close()

    def write(self, name: str, content: bytes) -> None:
        stream = self._files.create(self._at(name), True)
        try:
            stream.write(content)
        finally:
            stream.close()

    def rename(self, name: str, new_name: str) -> None:
        """Hadoop's rename does not replace a file, so for a moment `new_name` is absent."""
        self._files.mkdirs(self._at(new_name).getParent())
        self._files.delete(self._at(new_name), False)
        if not self._files.rename(self._at(name), self._at(new_name)):
            raise OSError(f"Could not rename {self.path}/{name} to {new_name}.")

    def remove(self, name: str) -> None:
        self._files.delete(self._at(name), True)

    def _at(self, name: str) -> Any:
        return self._new_path(f"{self.path}/{name}")


class ConnectFolder:
    """A Connect client can only read and write tables: it neither names nor renames a file."""

    can_rename = False

    def __init__(self, path: str, spark: Any) -> None:
        self.path, self._spark = path.rstrip("/"), spark

    def find(self, pattern: str) -> list[str]:
        return [_last_parts(unquote(row[0]), pattern) for row in self._column(pattern, "path")]

    def is_file(self) -> bool:
        return False  # unknown; writing below a file fails and harms nothing

    def read(self, name: str) -> bytes | None:
        rows = self._column(escape_glob(name), "content")
        return bytes(rows[0][0]) if rows else None

    def write(self, name: str, content: bytes) -> None:
        """Replace the folder of `name` by one that holds `content`, a line of text, in a file part-*."""
        self._write_lines(name.rpartition("/")[0], [content.decode().rstrip("\n")])

    def rename(self, name: str, new_name: str) -> None:
        raise OSError("Spark Connect cannot rename a file.")

    def remove(self, name: str) -> None:
        """Empty the folder `name`."""
        self._write_lines(name, [])

    def _write_lines(self, name: str, lines: list[str]) -> None:
        table = self._spark.createDataFrame([(line,) for line in lines], "value string").coalesce(1)
        table.write.mode("overwrite").text(f"{self.path}/{name}", compression="none")

    def _column(self, pattern: str, column: str) -> list:
        from pyspark.errors import AnalysisException

        reader = self._spark.read.format("binaryFile").option("recursiveFileLookup", True)
        try:
            return reader.load(f"{escape_glob(self.path)}/{pattern}").select(column).collect()
        except AnalysisException as error:
            if "PATH_NOT_FOUND" in str(error):
                return []
            raise


Folder = LocalFolder | HadoopFolder | ConnectFolder


def _last_parts(path: str, pattern: str) -> str:
    return "/".join(path.split("/")[-1 - pattern.count("/") :])


def open_folder(path: str | os.PathLike, spark: Any = None) -> Folder:
    """With a session, a path means what it means to Spark. Without one, only a remote URL starts Spark."""
    path = os.fspath(path)
    if spark is None and _SCHEME.match(path) and not path.startswith("file:"):
        from pyspark.sql import SparkSession

        spark = SparkSession.builder.getOrCreate()
    if spark is not None:
        if ".connect." in type(spark).__module__:
            return ConnectFolder(path, spark)
        folder = HadoopFolder(path, spark)
        if not folder.path.startswith("file:"):
            return folder
        path = folder.path
    return LocalFolder(re.sub(r"^file:(//(localhost)?)?(?=/)", "", path))
