"""Folders that a fit works in, on any file system that Arrow reaches."""

import os
from urllib.parse import unquote, urlsplit

import pyarrow as pa
from pyarrow import fs

from sparktree.errors import ParameterError


def work_folder(location: str, parameter: str) -> tuple[fs.FileSystem, str]:
    """The folder is made if it is not there."""
    try:
        if location.startswith("file:"):
            files, path = fs.LocalFileSystem(use_mmap=True), unquote(urlsplit(location).path)
        elif "://" in location:
            files, path = fs.FileSystem.from_uri(location.replace("s3a://", "s3://", 1))
        else:
            files, path = fs.LocalFileSystem(use_mmap=True), os.path.abspath(location)
        files.create_dir(path)
    except (OSError, pa.ArrowException) as error:
        raise ParameterError(
            f"{parameter} {location!r} cannot be used ({error}). Give a folder that pyarrow can write to."
        ) from None
    return files, path.rstrip("/")
