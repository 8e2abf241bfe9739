"""Rows as batches, which lie either in this process or in pieces that Dask's workers read."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

from seuil.arrays import Floats
from seuil.errors import WarningLog
from seuil.messages import Message, merged
from seuil.metrics.tallies.sweep import Sweep


class Addable(Protocol):
    """What a step gives for a batch. The sum of two is what it would give for the rows of both."""

    def __add__(self, other: Self, /) -> Self: ...


Batch = TypeVar("Batch")
Other = TypeVar("Other")
State = TypeVar("State", bound=Addable)
Key = TypeVar("Key", bound=Hashable)


class Position(NamedTuple):
    """Where a batch stands among all of them. It is the same in every pass."""

    piece: int
    batch: int


@dataclass(frozen=True)
class Reduced(Generic[State]):
    """The sum of the states of some batches, None if there was no batch, and the warnings of all steps so far."""

    state: State | None
    warnings: list[Message]

    def __add__(self, other: "Reduced[State]") -> "Reduced[State]":
        return Reduced(add_present(self.state, other.state), merged([*self.warnings, *other.warnings]))


class Batches(ABC, Generic[Batch]):
    """Rows that a workflow maps steps over, without knowing where they lie."""

    warnings: Sequence[Message]  # those known so far. On Dask, the steps have yet to raise theirs

    @property
    @abstractmethod
    def whole(self) -> Batch | None:
        """The one batch, if it is all the rows. They then allow what does not add up, such as a bootstrap."""

    @abstractmethod
    def map(self, step: Callable[[Batch, WarningLog], Other | None]) -> "Batches[Other]":
        """The batches that a step makes of these. For a part of the rows, it may give None to leave that part out."""

    @abstractmethod
    def reduce(self, step: Callable[[Batch, Position], State]) -> Reduced[State]:
        """One pass: add up what a step gives for each batch, always in the same order."""

    def warned_of(self, warnings: Sequence[Message]) -> Self:
        """The same batches, with these as the warnings known so far."""
        return replace(self, warnings=warnings)  # type: ignore[type-var]  # both kinds are dataclasses


@dataclass(frozen=True)
class InMemory(Batches[Batch]):
    """All the rows as one batch. A step runs at once, and only once."""

    batch: Batch
    warnings: Sequence[Message] = ()

    @property
    def whole(self) -> Batch:
        return self.batch

    def map(self, step: Callable[[Batch, WarningLog], Other | None]) -> "InMemory[Other]":
        warnings = WarningLog(self.warnings)
        batch = step(self.batch, warnings)
        assert batch is not None, "a step that has no rows left of them all raises an error that says why"
        return InMemory(batch, warnings)

    def reduce(self, step: Callable[[Batch, Position], State]) -> Reduced[State]:
        return Reduced(step(self.batch, Position(0, 0)), list(self.warnings))


# Gives each batch of a piece, or None in its place, with the warnings that it has raised.
PieceReader = Callable[[Any], Iterable[tuple[Any, WarningLog]]]


@dataclass(frozen=True)
class OnDask(Batches[Batch]):
    """Pieces that workers read a batch at a time, on Dask's current scheduler. Each pass runs the steps again."""

    pieces: Sequence[Any]
    read: PieceReader
    warnings: Sequence[Message] = ()

    @classmethod
    def of(cls, batches: Sequence[Other]) -> "OnDask[Other]":
        """A piece for each batch. A batch may be or hold Dask's delayed values."""
        return OnDask(batches, _one_batch)

    @property
    def whole(self) -> None:
        return None

    def map(self, step: Callable[[Batch, WarningLog], Other | None]) -> "OnDask[Other]":
        return OnDask(self.pieces, partial(_mapped, self.read, step), self.warnings)

    def reduce(self, step: Callable[[Batch, Position], State]) -> Reduced[State]:
        from seuil.execution.dask_graphs import add_up

        nothing: Reduced[State] = Reduced(None, list(self.warnings))
        return nothing + add_up(partial(_reduce_piece, self.read, step), self.pieces) if self.pieces else nothing

    def shuffled(
        self,
        deal: Callable[[Batch], Iterable[tuple[int, Other]]],
        join: Callable[[list[Other]], Batch],
        partitions: int,
    ) -> "OnDask[Batch]":
        """Batches made of the parcels that `deal` sends to each partition. The workers keep them for later passes."""
        import dask

        from seuil.execution.dask_shuffle import shuffled

        parcels = shuffled(self.pieces, partial(_dealt, self.read, deal), partitions)
        kept = dask.persist(*(dask.delayed(_joined)(join, own) for own in parcels))
        return OnDask(kept, _kept_batch)


@dataclass(frozen=True)
class SweepPlan:
    """A sweep over the scores of many batches: its number of rows, a sample of them, and what to read of each range."""

    rows: int
    sample: Floats
    read: Callable[[Sweep], Any]


def add_present(one: State | None, other: State | None) -> State | None:
    """The sum of two states, either of which may be missing."""
    if one is None or other is None:
        return other if one is None else one
    return one + other


def add_by_key(one: Mapping[Key, State], other: Mapping[Key, State]) -> dict[Key, State]:
    """The sum of two mappings of states, key by key."""
    return {**one, **{key: one[key] + state if key in one else state for key, state in other.items()}}


def _one_batch(piece: Any) -> Iterator[tuple[Any, WarningLog]]:
    yield piece, WarningLog()


def _dealt(read: PieceReader, deal: Callable[[Any], Iterable[Any]], piece: Any) -> Iterator[Any]:
    for batch, _ in read(piece):
        if batch is not None:
            yield from deal(batch)


def _joined(join: Callable[[list[Any]], Any], parcels: list[Any]) -> bytes:
    """As bytes, whose size Dask can tell, so that it moves them to disk when memory runs short."""
    return pickle.dumps(join(parcels) if parcels else None, pickle.HIGHEST_PROTOCOL)


def _kept_batch(piece: bytes) -> Iterator[tuple[Any, WarningLog]]:
    yield pickle.loads(piece), WarningLog()


def _mapped(read: PieceReader, step: Callable[[Any, WarningLog], Any], piece: Any) -> Iterator[tuple[Any, WarningLog]]:
    for batch, warnings in read(piece):
        yield (None if batch is None else step(batch, warnings)), warnings


def _reduce_piece(read: PieceReader, step: Callable[[Any, Position], State], piece: Any, number: int) -> Reduced[State]:
    total: Reduced[State] = Reduced(None, [])
    for index, (batch, warnings) in enumerate(read(piece)):
        total += Reduced(None if batch is None else step(batch, Position(number, index)), warnings)
    return total
