"""Put a finished folder in the place of another."""

import ctypes
import os
import sys

from sparktree.filesystems import Folder, LocalFolder

_CURRENT_FOLDER, _EXCHANGE = -100, 2  # AT_FDCWD; RENAME_EXCHANGE on Linux and RENAME_SWAP on macOS


def swap(parent: Folder, draft: str, name: str) -> None:
    """One step where the system can exchange two folders. Elsewhere two renames, which `recover` mends."""
    if isinstance(parent, LocalFolder) and _exchange(parent.path / draft, parent.path / name):
        return
    if exists(parent, name):
        parent.rename(name, _aside(name))
    try:
        parent.rename(draft, name)
    finally:
        recover(parent, name)


def recover(parent: Folder, name: str) -> None:
    """Bring the old folder back if a swap stopped between its two renames."""
    if not exists(parent, _aside(name)):
        return
    if exists(parent, name):
        parent.remove(_aside(name))
    else:
        parent.rename(_aside(name), name)


def exists(parent: Folder, name: str) -> bool:
    if isinstance(parent, LocalFolder):
        return (parent.path / name).exists()
    return name in parent.find("*")


def _aside(name: str) -> str:
    return f".sparktree-old-{name}"


def _exchange(one: os.PathLike, other: os.PathLike) -> bool:
    if sys.platform not in ("linux", "darwin"):
        return False
    system, first, second = ctypes.CDLL(None), os.fsencode(one), os.fsencode(other)
    if hasattr(system, "renameat2"):
        return system.renameat2(_CURRENT_FOLDER, first, _CURRENT_FOLDER, second, _EXCHANGE) == 0
    return hasattr(system, "renamex_np") and system.renamex_np(first, second, _EXCHANGE) == 0
