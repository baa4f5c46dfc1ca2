"""Run kernels, which release the GIL, on the cores that the caller was given."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def shares(items: Any, count: int) -> list[Any]:
    """A list or an array dealt into at most `count` parts, none empty. Kernels want each contiguous."""
    return [items[first::count].copy() for first in range(min(count, len(items)))]


def in_threads(work: Callable[[Item], Result], items: Sequence[Item], n_threads: int) -> list[Result]:
    if n_threads == 1 or len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(work, items))
