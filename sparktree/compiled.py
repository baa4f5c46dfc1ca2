"""Compile kernels with numba, and keep the machine code for later processes.

numba's own `cache=True` raises with a read-only home, ignores NUMBA_CACHE_DIR for a zipped package,
and misses a change to a kernel that is called from another file. So the cache is located here.
"""

import gc
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import numba
from numba.core import caching

Kernel = Callable[..., Any]


@cache
def _source_digest() -> str:
    rooms = [resources.files("sparktree") / room for room in ("tree", "counts", "learn")]
    sources = [file.read_bytes() for room in rooms for file in room.iterdir() if file.name.endswith(".py")]
    kernels = sorted(source for source in sources if b"from sparktree.compiled import" in source)
    return hashlib.sha256(b"".join(kernels)).hexdigest()[:16]


@cache
def _cache_folder() -> Path | None:
    """The first writable place that is ours alone: what is loaded from it runs as code."""
    user = os.getuid() if hasattr(os, "getuid") else 0
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    for parent in filter(None, [os.environ.get("NUMBA_CACHE_DIR"), home, tempfile.gettempdir()]):
        folder = Path(parent, f"sparktree-{user}")
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            status = folder.lstat()
            if os.name == "nt" or (status.st_uid == user and not status.st_mode & 0o022):
                tempfile.TemporaryFile(dir=folder).close()
                return folder / _source_digest()
    return None


class _Locator(caching._CacheLocator):
    def get_cache_path(self) -> str:
        return str(_cache_folder())

    def get_source_stamp(self) -> str:
        return _source_digest()

    def get_disambiguator(self) -> str:
        return "0"

    @classmethod
    def from_function(cls, py_func: Kernel, py_file: str) -> "_Locator":
        return cls()


class _CacheImpl(caching.CompileResultCacheImpl):
    _locator_classes: Any = (_Locator,)


class _Cache(caching.FunctionCache):
    _impl_class = _CacheImpl


def _compile(function: Kernel, **options: Any) -> Any:
    # Kernels allocate nothing, so they can do without reference counts, which are slow in inner loops.
    chosen: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
    return numba.njit(function, **(chosen | options))


@contextmanager
def _without_collections() -> Iterator[None]:
    """Compiling makes so many objects that searching them for garbage would take a fifth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def kernel(function: Kernel) -> Kernel:
    """A compiled function that Python calls."""
    compiled = _compile(function)
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return compiled
    compiled.compile = _without_collections()(compiled.compile)
    if _cache_folder():
        compiled._cache = _Cache(function)
    return compiled


def helper(function: Kernel) -> Kernel:
    """A compiled function that only kernels call."""
    return _compile(function, no_cpython_wrapper=True)


def inlined(function: Kernel) -> Kernel:
    """A helper for inner loops, where a call would cost more than its body."""
    return _compile(function, no_cpython_wrapper=True, forceinline=True)


def folded(function: Kernel) -> Kernel:
    """A large helper with one caller. Compiled apart, it would be optimised again at every level above it."""
    return numba.njit(inline="always")(function)
