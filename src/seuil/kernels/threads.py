"""Work spread over threads, in fixed blocks, so that results do not depend on how many there are."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Marks a pool's own threads with their share of the cores, so that work spread from within one starts no second pool.
_inside = threading.local()


def thread_count() -> int:
    """The cores that this process may use, or `SEUIL_THREADS`."""
    if (asked := os.environ.get("SEUIL_THREADS", "")).isdecimal():
        return max(1, int(asked))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def own_threads() -> int:
    """The cores that the calling job may use: its share of them, if it is one of several that were spread."""
    return int(getattr(_inside, "share", 0)) or thread_count()


def spread(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """The results of `work` on each item, in order. The pool lives for one call, which keeps a later fork safe."""
    items = list(items)
    if len(items) < 2 or hasattr(_inside, "share") or (threads := thread_count()) == 1:
        return [work(item) for item in items]
    workers = min(threads, len(items))
    pool = ThreadPoolExecutor(workers, initializer=setattr, initargs=(_inside, "share", threads // workers))
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


def blocks(length: int, size: int) -> list[slice]:
    """Consecutive slices that cover a length."""
    size = max(1, size)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


@contextmanager
def serial_blas() -> Iterator[None]:
    """Run BLAS on one thread: its sums then have one order, and our own threads have the cores."""
    with _blas().limit(limits=1, user_api="blas"):
        yield


@cache
def _blas() -> Any:
    """The controller of the loaded BLAS libraries' thread counts."""
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
