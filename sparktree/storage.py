"""A model's folder, which holds the old model or the new one wherever a save is killed.

One file, TREE_FILE, is the whole model. Few file systems can replace a file in one step, but all can add
one. So a save first adds the file under SAVES, where the highest number overrules TREE_FILE, and then moves
it into place. Spark Connect cannot move files, and leaves it there.

Every function takes the session through which the path is reached; see `open_folder`.
"""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from posixpath import basename, dirname
from typing import Any
from uuid import uuid4

from sparktree.errors import ModelError, ParameterError
from sparktree.filesystems import Folder, open_folder
from sparktree.tree.stored import FORMAT, TREE_FILE, read_tree

Location = str | os.PathLike
SAVES = "sparktree-saves"
PREVIOUS = "previous"  # a model's folder, inside that of the model that replaced it
_METADATA = "metadata/part-00000"  # where a Pipeline looks for the class of a stage
_DRAFT = ".sparktree-draft-"
_CHECKSUM = re.compile(rb'\{"sha256":"([0-9a-f]{64})",')


def read_model_text(path: Location, spark: Any = None) -> str:
    """The JSON of the model in a folder, which `Tree.from_json` reads."""
    content = _current(_open(path, spark))
    if content is None:
        raise ModelError(f"There is no sparktree model at {path}: no {TREE_FILE} was found in that folder.")
    signed = _CHECKSUM.match(content)
    if not content.isascii() or (signed and signed[1] != _digest(content[signed.end() :])):
        read_tree(content, f"The model at {path}")  # may name a more exact cause
        if signed:
            raise ModelError(f"The model at {path} is damaged (wrong checksum). Restore it or train again.")
    return content.decode()


def holds_model(path: Location, spark: Any = None) -> bool:
    return _current(_open(path, spark)) is not None


def check_destination(path: Location, spark: Any = None, *, overwrite: bool = True) -> None:
    """Raise what a save would, so that a job can fail before it trains."""
    folder = _open(path, spark)
    if folder.is_file():
        raise ModelError(f"{path} is a file, but a model is a folder. Choose another path.")
    names = [name for name in folder.find("*") if _DRAFT not in name]
    content = _current(folder) if names else None
    if names and SAVES not in names and not _is_ours(folder, content):
        raise ModelError(
            f"{path} holds something other than a sparktree model, and was left as it is. "
            "Choose another path, or remove that folder."
        )
    if content is not None and not overwrite:
        raise ModelError(f"{path} already exists. To replace it, use write().overwrite().save(path).")


def write_model(
    path: Location,
    document: Mapping[str, Any],
    spark: Any = None,
    *,
    overwrite: bool = False,
    keep_previous: bool = False,
    files: Mapping[str, str] | None = None,
) -> None:
    """Save `document`, whose "stage" is Spark ML's metadata, and text `files` that belong to it.

    The old model's files go with it. Anything else in the folder stays.
    """
    check_destination(path, spark, overwrite=overwrite)
    folder = _open(path, spark)
    extras = {name: text.encode() for name, text in (files or {}).items()}
    if extras and not folder.can_rename:
        raise ParameterError(
            "Spark Connect cannot put other files in a model's folder. Write them elsewhere."
        )
    if refused := [name for name in extras if not _is_extra_name(name)]:
        raise ParameterError(
            f"A file in a model's folder cannot be named {refused[0]!r}. Choose another name."
        )
    old = _sound_document(path, spark)
    if keep_previous and old:
        kept = {name: text.decode() for name in _extra_names(old) if (text := folder.read(name)) is not None}
        kept = kept if folder.can_rename else {}
        write_model(f"{os.fspath(path)}/{PREVIOUS}", old, spark, overwrite=True, files=kept)
    body = _line({**document, "files": sorted(extras)})[1:]
    content = b'{"sha256":"%s",%s' % (_digest(body), body)
    if "stage" in document:
        extras[_METADATA] = _line(document["stage"])
    _publish(folder, content, extras, stale=[name for name in _extra_names(old) if name not in extras])


def write_file(path: Location, text: str, spark: Any = None) -> None:
    """Put one text file in place, such as a report. No reader sees a part of it."""
    parent, name = os.path.split(os.fspath(path))
    folder = open_folder(parent or ".", spark)
    if not folder.can_rename:
        raise ParameterError(f"Spark Connect cannot write the single file {path}. Write it on this machine.")
    _put(folder, {name: text.encode()})


def _put(folder: Folder, contents: dict[str, bytes]) -> None:
    """All the writing comes before any renaming, so a full disk changes nothing."""
    drafts = {name: _DRAFT + uuid4().hex for name in contents}
    try:
        for name, draft in drafts.items():
            folder.write(draft, contents[name])
        for name, draft in drafts.items():
            folder.rename(draft, name)
    except BaseException:
        for draft in drafts.values():
            with suppress(OSError):
                folder.remove(draft)
        raise


def _publish(folder: Folder, content: bytes, extras: dict[str, bytes], stale: list[str]) -> None:
    earlier = _saves(folder)
    number = int(basename(dirname(earlier[-1]))[:9]) + 1 if earlier else 1
    saved = f"{SAVES}/{number:09}-{uuid4().hex[:8]}/part-00000"
    if folder.can_rename:
        _put(folder, {saved: content, **extras})
    else:
        folder.write(saved, content)
        for name, extra in extras.items():
            folder.write(name, extra)
    for name in earlier:
        folder.remove(dirname(name))
    if folder.can_rename:
        folder.rename(saved, TREE_FILE)
        other_parts = set(folder.find("metadata/part-*")) - {_METADATA}
        for name in (SAVES, *stale, *other_parts, *folder.find(f"{_DRAFT}*")):
            folder.remove(name)


def _open(path: Location, spark: Any) -> Folder:
    if not (isinstance(path, str | os.PathLike) and os.fspath(path)):
        raise ParameterError(f"A model's path must name a folder, but is {path!r}.")
    return open_folder(path, spark)


def _saves(folder: Folder) -> list[str]:
    return sorted(folder.find(f"{SAVES}/{'[0-9]' * 9}-*/part-*"))


def _current(folder: Folder) -> bytes | None:
    for _ in range(2):  # a save under way may move the file between our look and our read
        for name in (*_saves(folder)[-1:], TREE_FILE):
            if (content := folder.read(name)) is not None:
                return content
    return None


def _is_ours(folder: Folder, content: bytes | None) -> bool:
    """A damaged model counts, so that training again mends it."""
    if re.search(rb'"format":\s*"%s"' % FORMAT.encode(), content or b""):
        return True
    return any(
        b'"class":"sparktree.' in (folder.read(name) or b"") for name in folder.find("metadata/part-*")
    )


def _sound_document(path: Location, spark: Any) -> dict[str, Any]:
    """Empty if the model is absent or damaged."""
    with suppress(ValueError, RecursionError):
        if isinstance(document := json.loads(read_model_text(path, spark)), dict):
            return {key: value for key, value in document.items() if key != "sha256"}
    return {}


def _is_extra_name(name: Any) -> bool:
    taken = (TREE_FILE, SAVES, PREVIOUS, dirname(_METADATA))
    return isinstance(name, str) and bool(re.fullmatch(r"\w[\w. -]*", name)) and name not in taken


def _extra_names(document: Mapping[str, Any]) -> list[str]:
    return [name for name in document.get("files", ()) if _is_extra_name(name)]


def _line(document: Mapping[str, Any]) -> bytes:
    return json.dumps(document, allow_nan=False, separators=(",", ":")).encode() + b"\n"


def _digest(body: bytes) -> bytes:
    return hashlib.sha256(body.rstrip()).hexdigest().encode()
