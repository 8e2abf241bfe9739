"""Map a function over pieces, and add up what it gives."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import dask

from seuil.kernels.threads import blocks

_AT_ONCE = 8

Sums = dict[Any, Any]  # its values add up: numbers, arrays, tallies, lists, and more such dicts


@dataclass(frozen=True)
class First:
    """A value that every piece could give: adding keeps the first."""

    value: Any

    def __add__(self, other: "First") -> "First":
        return self


def added(parts: Iterable[Sums]) -> Sums:
    """Key by key."""

    def add(one: Any, other: Any) -> Any:
        if not isinstance(one, dict):
            return one + other
        return one | {key: add(one[key], value) if key in one else value for key, value in other.items()}

    total: Sums = reduce(add, parts, {})
    return total


def mapped(work: Callable[[Any, int], Any], pieces: Sequence[Any]) -> list[Any]:
    """Tasks of `work(piece, its number)`. The function, with all that it holds, is sent once."""
    shared = dask.delayed(_Boxed(work), traverse=False)
    return [dask.delayed(_call)(shared, piece, turn) for turn, piece in enumerate(pieces)]


def fold(work: Callable[[Any, int], Sums], pieces: Sequence[Any]) -> Sums:
    """The sum over the pieces, always in the same order."""
    tasks = mapped(work, pieces)
    while len(tasks) > 1:
        tasks = [dask.delayed(added)(tasks[span]) for span in blocks(len(tasks), _AT_ONCE)]
    total: Sums = tasks[0].compute()
    return total


class _Boxed:
    """Dask looks inside dataclasses and partial functions, and not inside this."""

    def __init__(self, work: Callable[[Any, int], Any]) -> None:
        self.work = work


def _call(boxed: _Boxed, piece: Any, turn: int) -> Any:
    return boxed.work(piece, turn)
