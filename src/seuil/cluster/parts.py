"""A table's files, cut into pieces that a worker reads alone."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from seuil.errors import SeuilError
from seuil.io.documents import holds_documents
from seuil.io.parquet import row_group_sizes
from seuil.io.reader import Part, Wanted, aligned, find_parts, part_batches, stack_tables
from seuil.io.sources import STANDARD_INPUT, opened
from seuil.io.table import Notation, ReadOptions, Table
from seuil.messages import Message
from seuil.metrics.tallies.sweep import tie_starts

CHUNK_CELLS = 1_000_000
_OF_THE_WHOLE = ("learnt_rows_scored", "weightless_rows", "unreadable_rows", "overlap_unchecked")


@dataclass(frozen=True)
class Parts:
    """`head` is the table's first row; `blank` holds what its parts share."""

    files: list[Part]
    blank: Table
    head: Table
    wanted: Wanted | None
    chunk_rows: int

    @classmethod
    def find(cls, data: Any, options: ReadOptions, wanted: Wanted | None = None) -> "Parts":
        """Paths are made absolute, since workers have their own folders."""
        if not isinstance(data, str | os.PathLike) or Path(data) == STANDARD_INPUT or holds_documents(data):
            raise SeuilError("cluster_needs_files")
        found, blank = find_parts(Path(data), options)
        files = [replace(part, path=part.path.absolute()) for part in found]
        tables = chain.from_iterable(part_batches(part, _own(blank), wanted) for part in files)
        first = next(aligned(tables, blank.source))
        return cls(
            files,
            blank,
            replace(first.take(np.arange(1)), warnings=[], notation=Notation(), lines=None),
            wanted,
            max(1, CHUNK_CELLS // first.frame.width),
        )

    def pieces(self) -> list[Part]:
        """A Parquet file is cut between its row groups; any other file is one piece."""
        pieces = []
        for part in self.files:
            sizes = []
            if part.path.suffix.lower() in (".parquet", ".pq") and part.path.stat().st_size:
                with opened(part.path) as file:
                    sizes = row_group_sizes(file, str(part.path))
            starts = np.cumsum([0, *sizes])
            cuts = [*tie_starts(starts[:-1] // self.chunk_rows).tolist(), len(sizes)]
            own = [replace(part, groups=tuple(range(a, b)), offset=int(starts[a])) for a, b in pairwise(cuts)]
            pieces += own or [part]
        return pieces

    def batches(self, piece: Part) -> Iterator[Table]:
        """A piece's rows, with the first part's columns."""
        tables = chain([self.head], part_batches(piece, _own(self.blank), self.wanted))
        first = self.head.frame.schema
        for table in islice(aligned(tables, self.blank.source), 1, None):
            # Read whole, true would become 1; read apart, they would be two labels.
            kinds = {name: (kind, first[name]) for name, kind in table.frame.schema.items()}
            if odd := [
                name for name, pair in kinds.items() if pl.Boolean in pair and any(k.is_numeric() for k in pair)
            ]:
                raise SeuilError("part_types_differ", one=self.head.source, other=table.source, names=odd)
            yield table

    def chunks(self, piece: Part) -> Iterator[Table]:
        """The same, in tables large enough to be worth a tally."""
        held: list[Table] = []
        for table in self.batches(piece):
            held.append(table)
            if sum(map(len, held)) >= self.chunk_rows:
                yield stack_tables(held)
                held = []
        yield from [stack_tables(held)] if held else []

    def of_the_whole(self, warnings: list[Message]) -> list[Message]:
        """A chunk's warnings, with those that count rows made to speak of the whole table."""
        source, own = {"source": self.blank.source}, [w for w in warnings if w.code != "labels_merged"]
        return [Message(w.code, {**w.values, **source}) if w.code in _OF_THE_WHOLE else w for w in own]


def _own(blank: Table) -> Table:
    return replace(blank, warnings=[], notation=Notation(marks={}))
