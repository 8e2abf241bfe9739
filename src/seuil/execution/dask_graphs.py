"""Dask's tasks for a function of pieces, and for the sum of what it gives."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import add
from typing import Any, TypeVar

import dask

from seuil.kernels.threads import blocks

Total = TypeVar("Total")

_ADDED_AT_ONCE = 8


def tasks(work: Callable[[Any, int], Any], pieces: Sequence[Any]) -> list[Any]:
    """A task of `work(piece, its number)` for each piece. The function, with all that it holds, is sent once."""
    shared = dask.delayed(_Boxed(work), traverse=False)
    return [dask.delayed(_call)(shared, piece, number) for number, piece in enumerate(pieces)]


def add_up(work: Callable[[Any, int], Total], pieces: Sequence[Any]) -> Total:
    """The sum of `work` over the pieces, in a tree whose shape does not depend on the workers."""
    level = tasks(work, pieces)
    while len(level) > 1:
        level = [dask.delayed(_sum)(level[span]) for span in blocks(len(level), _ADDED_AT_ONCE)]
    total: Total = level[0].compute()
    return total


class _Boxed:
    """Dask looks inside dataclasses and partial functions, and not inside this."""

    def __init__(self, work: Callable[[Any, int], Any]) -> None:
        self.work = work


def _call(boxed: _Boxed, piece: Any, number: int) -> Any:
    return boxed.work(piece, number)


def _sum(parts: Sequence[Any]) -> Any:
    return reduce(add, parts)
