"""A table as batches: read whole in this process, or as files cut into pieces that workers read alone."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, Protocol, Self, TypeAlias

import numpy as np
import polars as pl

from seuil.errors import Place, SeuilError, WarningLog, needing
from seuil.execution.batches import Batches, InMemory, OnDask, Other, Position
from seuil.inputs.label_counts import LabelCounts
from seuil.inputs.spelling import SPELLING_WARNINGS, spellings
from seuil.io.documents import holds_documents
from seuil.io.frames import Data
from seuil.io.reader import Part, Wanted, aligned, find_parts, is_named_parquet, part_batches, stack_tables
from seuil.io.sources import STANDARD_INPUT, is_parquet, opened, start_of
from seuil.io.table import Notation, ReadOptions, Table
from seuil.io.text_spans import Scan, Span, scan, spans
from seuil.messages import Message, merged
from seuil.metrics.tallies.sweep import tie_starts
from seuil.pipeline.target import Target


class DaskClient(Protocol):
    """A `distributed.Client`, which the caller keeps."""

    def as_current(self) -> Any: ...


Cluster: TypeAlias = str | DaskClient  # as text, "local" or a scheduler's address

CHUNK_CELLS = 1_000_000
SPAN_BYTES = 1 << 25  # of a delimited file, for one task
_CHUNK_BYTES = 1 << 25
_DELIMITED = (".csv", ".tsv", ".tab", ".txt")
# Warnings that name a source, and that speak of the whole table once those of its files have been added up.
_OF_THE_WHOLE = ("learnt_rows_scored", "weightless_rows", "unreadable_rows", "overlap_unchecked")
# A part of a table can lack what the whole must have. For each such error, the warning that counts the part's rows.
_NO_ROWS = {"no_labels": "unlabelled_rows", "all_weights_zero": "weightless_rows"}


@dataclass(frozen=True)
class Tables:
    """A table's batches. `head` has its columns: it is the table itself in memory, and else its first row."""

    batches: Batches[Table]
    head: Table
    source: str

    @classmethod
    def in_memory(cls, table: Table, warnings: WarningLog) -> Self:
        """A table that has been read, with the warnings from reading it."""
        return cls(InMemory(table, warnings), table, table.source)

    @property
    def on_dask(self) -> bool:
        """Whether each batch is only a part of the table."""
        return self.batches.whole is None

    def place(self, *names: str) -> Place:
        """Where some columns of the whole table are, for messages."""
        return replace(self.head.place(*names), source=self.source)

    def map_labelled(
        self, target: Target, step: Callable[[Table, WarningLog], Other | None], *, as_written: bool = False
    ) -> Batches[Other]:
        """Map a step that reads the truth. A part of the table that has no usable row is counted and left out.

        A part cannot tell which spelling of a label is the commonest, so for a survey it gives them `as_written`.
        """
        return self.batches.map(partial(on_part, target, step, as_written) if self.on_dask else step)

    def respelt(self, counts: LabelCounts, known: list[str], warnings: WarningLog) -> LabelCounts:
        """Surveyed labels, with those that differ only in spelling merged as in a table that is read whole."""
        if self.head.options.exact_labels:
            return counts
        sides = (counts.truth, counts.predicted or {})
        uses = [{str(name): int(amounts[0]) for name, amounts in side.items()} for side in sides]
        return counts.respelt(spellings(uses, known, self.source, warnings))

    def restated(self, warnings: list[Message]) -> list[Message]:
        """The warnings of a pass, made to speak of the whole table."""
        if not self.on_dask:
            return warnings
        return merged(
            Message(warning.code, {**warning.values, "source": self.source})
            if warning.code in _OF_THE_WHOLE
            else warning
            for warning in warnings
        )


@contextmanager
def tables_on_cluster(data: Data, options: ReadOptions, wanted: Wanted | None, cluster: Cluster) -> Iterator[Tables]:
    """The wanted columns of a table's files, as batches that a cluster's workers read while the block lasts."""
    with needing("cluster"):
        from seuil.execution.dask_cluster import connected

    warnings = WarningLog()
    files, reader = PartReader.find(data, options, warnings, wanted)
    with connected(cluster):
        yield Tables(OnDask(reader.pieces(files), reader.chunks, warnings), reader.head, reader.blank.source)


@dataclass(frozen=True)
class PartReader:
    """Reads any one file of a table, or piece of one, as a part of that table."""

    blank: Table  # with no rows: what the parts share
    head: Table  # the first row
    wanted: Wanted | None
    chunk_rows: int

    @classmethod
    def find(
        cls, data: Data, options: ReadOptions, warnings: WarningLog, wanted: Wanted | None = None
    ) -> tuple[list[Part], Self]:
        """A table's files, and their reader. Paths are made absolute, since workers have their own folders."""
        if not isinstance(data, str | os.PathLike) or Path(data) == STANDARD_INPUT or holds_documents(data):
            raise SeuilError("cluster_needs_files")
        found, blank = find_parts(Path(data), options, warnings)
        files = [replace(part, path=part.path.absolute()) for part in found]
        # The warnings of the first rows come again when a worker reads them.
        tables = chain.from_iterable(part_batches(part, _afresh(blank), WarningLog(), wanted) for part in files)
        first = next(aligned(tables, blank.source))
        head = replace(first.take(np.arange(1)), notation=Notation(), lines=None)
        return files, cls(blank, head, wanted, max(1, CHUNK_CELLS // first.frame.width))

    def pieces(self, files: list[Part]) -> list[Part]:
        """A Parquet file is cut between its row groups, and a large delimited one between records."""
        pieces, by_path = [], self._spans(files)
        for part in files:
            if part.path in by_path:
                pieces += [replace(part, span=span) for span in by_path[part.path]]
                continue
            sizes = _row_group_sizes(part.path) if is_named_parquet(part.path) else []
            starts = np.cumsum([0, *sizes])
            cuts = [*tie_starts(starts[:-1] // self.chunk_rows).tolist(), len(sizes)]
            own = [replace(part, groups=tuple(range(a, b)), offset=int(starts[a])) for a, b in pairwise(cuts)]
            pieces += own or [part]
        return pieces

    def _spans(self, files: list[Part]) -> dict[Path, list[Span]]:
        """Those of the large delimited files, which the workers scan."""
        if self.head.separator is None:
            return {}
        sizes = {part.path: part.path.stat().st_size for part in files if part.path.suffix.lower() in _DELIMITED}
        starts = {path: range(0, size, SPAN_BYTES) for path, size in sizes.items() if size > SPAN_BYTES}
        ranges = [(path, start) for path, own in starts.items() for start in own]
        scans = iter(OnDask.of(ranges).reduce(partial(_scan, SPAN_BYTES, self.head.separator)).state or ())
        found = {path: spans(list(islice(scans, len(own))), sizes[path]) for path, own in starts.items()}
        return {path: own for path, own in found.items() if len(own) > 1}

    def batches(self, piece: Part, warnings: WarningLog) -> Iterator[Table]:
        """A piece's rows, with the first part's columns."""
        tables = chain([self.head], part_batches(piece, _afresh(self.blank), warnings, self.wanted))
        first = self.head.frame.schema
        for table in islice(aligned(tables, self.blank.source), 1, None):
            # Read whole, true would become 1; read apart, they would be two labels.
            mixed = [name for name, kind in table.frame.schema.items() if _boolean_and_number(kind, first[name])]
            if mixed:
                raise SeuilError("part_types_differ", one=self.head.source, other=table.source, names=mixed)
            yield table

    def chunks(self, piece: Part) -> Iterator[tuple[Table, WarningLog]]:
        """A piece's rows in tables large enough to be worth a tally, each with a log of its own."""
        warnings = WarningLog()
        held: list[Table] = []
        for table in self.batches(piece, warnings):
            held.append(table)
            is_large = sum(own.frame.estimated_size() for own in held) >= _CHUNK_BYTES
            if is_large or sum(map(len, held)) >= self.chunk_rows:
                yield stack_tables(held), WarningLog(warnings)
                held = []
        if held:
            yield stack_tables(held), warnings


def _scan(size: int, separator: str, byte_range: tuple[Path, int], _: Position) -> list[Scan]:
    try:
        return [scan(*byte_range, size, separator)]
    except OSError as error:
        raise SeuilError("cannot_read", path=byte_range[0], why=error.strerror or str(error)) from None


def _row_group_sizes(path: Path) -> list[int]:
    from seuil.io.parquet import ParquetReader

    with opened(path) as file:
        return ParquetReader(file, str(path), WarningLog()).group_sizes if is_parquet(start_of(file)) else []


def on_part(
    target: Target,
    step: Callable[[Table, WarningLog], Other | None],
    as_written: bool,
    table: Table,
    warnings: WarningLog,
) -> Other | None:
    """A step that reads the truth, on a part of a table: None if that has no usable row."""
    if as_written:
        table = replace(table, options=replace(table.options, exact_labels=True))
    try:
        found = step(table, warnings)
    except SeuilError as error:
        if error.message.code not in _NO_ROWS:
            raise
        place = table.place(*target.columns).at(0)
        warnings.add(_NO_ROWS[error.message.code], place=place, source=table.source, count=len(table))
        return None
    warnings[:] = [warning for warning in warnings if warning.code not in SPELLING_WARNINGS]  # `respelt` tells, once
    return found


def _boolean_and_number(one: pl.DataType, other: pl.DataType) -> bool:
    return pl.Boolean in (one, other) and (one.is_numeric() or other.is_numeric())


def _afresh(blank: Table) -> Table:
    """Each piece settles its own decimal marks and date orders."""
    return replace(blank, notation=Notation(marks={}))
