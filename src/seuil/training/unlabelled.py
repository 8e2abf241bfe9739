"""Rows that have no label, from any number of which a bounded sample is learnt from."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from seuil.arrays import Bools, Hashes
from seuil.errors import SeuilError, WarningLog
from seuil.features.columns import Column
from seuil.features.fingerprints import row_hashes, text_hashes
from seuil.features.tolerant_cells import FINEST, CellReader
from seuil.inputs.columns import is_missing
from seuil.inputs.options import listed
from seuil.io.documents import PATH, Documents, document_table, has_column, holds_documents
from seuil.io.frames import Data
from seuil.io.reader import read_batches, stack_tables
from seuil.io.sources import opened, text_blocks
from seuil.io.table import Notation, ReadOptions, Table
from seuil.kernels.hashing import mix
from seuil.pipeline.hash_split import seed_salt
from seuil.pipeline.known_rows import column_hashes
from seuil.training.labelled_rows import LabelledRows

MOST_ROWS = 50_000
LEAST_ROWS = 20
_MOST_DOCUMENTS = 20_000
_MOST_CHARACTERS = 30_000_000
_COUNTED_CHARACTERS = 40_000  # of a text, since an encoder reads no more


@dataclass(frozen=True)
class Unlabelled:
    """A sample of different rows, in an order that does not depend on the file's."""

    table: Table
    given: int  # how many rows there were
    labelled: int  # how many were left out because they are labelled rows, or of their groups

    @classmethod
    def sample(
        cls,
        batches: Iterator[Table],
        columns: Sequence[Column],
        labelled: LabelledRows | None,
        seed: int,
    ) -> Self:
        """Keep the rows with the lowest hashes. No `labelled` row is kept, be it sealed or not."""
        is_labelled = _finder(columns, labelled)
        salt = seed_salt(seed)
        kept: list[tuple[Table, Hashes]] = []
        given = left_out = 0
        for table in batches:
            if absent := [column.name for column in columns if not table.has(column.name)]:
                raise SeuilError("unlabelled_lacks_columns", source=table.source, names=absent, present=table.names)
            reader = CellReader(table)
            known = is_labelled(reader)
            rows = np.flatnonzero(~known & _has_content(reader, columns))
            kept.append((table.take(rows), mix(row_hashes(column_hashes(columns, reader))[rows] ^ salt)))
            given, left_out = given + len(table), left_out + int(known.sum())
            if sum(len(own) for own, _ in kept) > 3 * MOST_ROWS:
                kept = [_lowest(kept)]
        table, _ = _lowest(kept)
        sizes = [own.read(table).str.len_chars().to_numpy() for own in columns if own.role == "text"]
        within = np.cumsum(np.sum(np.minimum(sizes, _COUNTED_CHARACTERS), axis=0)) <= _MOST_CHARACTERS
        return cls(table if not sizes or within.all() else table.take(np.flatnonzero(within)), given, left_out)


def unlabelled_batches(
    data: Data, text: str | None, documents: Documents | None, reading: ReadOptions, warnings: WarningLog
) -> Iterator[Table]:
    """Tables of the rows, with any documents opened. Bare texts and documents go in the column named `text`."""
    if text is not None and isinstance(data, str | os.PathLike) and _is_text_file(Path(data), text, reading):
        with opened(Path(data)) as file:
            data = "".join(text_blocks(file, str(data), reading.encoding)).splitlines()
    if are_texts(data) or _are_documents(data, text, reading):
        if text is None:
            raise SeuilError("unlabelled_needs_table")
        if are_texts(data):
            data = as_column(data, text)
        else:
            documents = Documents(f"{PATH}_" if text == PATH else PATH, text)
            yield _with_texts([document_table(data, reading, warnings, documents.paths)], documents, warnings)
            return
    batches = read_batches(data, warnings, reading)
    first = next(batches)
    if documents is not None and first.has(documents.paths):
        yield _with_texts([first, *batches], documents, warnings)
    else:
        yield first
        yield from batches


def main_text(columns: Sequence[Column], table: Table) -> int | None:
    """The position of the column of text that holds the most, if there is any."""
    sizes = {k: own.read(table).str.len_chars().sum() for k, own in enumerate(columns) if own.role == "text"}
    return max(sizes, key=sizes.__getitem__, default=None)


def as_column(texts: Data, name: str) -> dict[str, pl.Series]:
    """Bare texts, as a table of one column."""
    return {name: pl.Series([cell if isinstance(cell, str) else None for cell in listed(texts)], dtype=pl.String)}


def _is_text_file(path: Path, text: str, reading: ReadOptions) -> bool:
    """Whether a file has a text on each line, rather than a table with that column."""
    return path.suffix.lower() == ".txt" and path.is_file() and not has_column(path, reading, [text])


def are_texts(data: Data) -> bool:
    """Whether data are a list or a series of texts, some of which may be missing."""
    is_sequence = isinstance(data, pl.Series | list | tuple) or getattr(data, "ndim", None) == 1
    return is_sequence and all(isinstance(cell, str) or is_missing(cell) for cell in listed(data))


def _are_documents(data: Data, text: str | None, reading: ReadOptions) -> bool:
    return holds_documents(data, is_wanted_table=lambda: text is None or has_column(data, reading, [text]))


def _with_texts(tables: list[Table], documents: Documents, warnings: WarningLog) -> Table:
    """The documents that some tables name. Of very many, only a sample is opened."""
    table = stack_tables(tables) if len(tables) > 1 else tables[0]
    if not len(table):
        raise SeuilError("no_rows", place=table.source)
    if len(table) > _MOST_DOCUMENTS:
        paths = text_hashes(table[documents.paths].cast(pl.String).fill_null(""))
        table = table.take(np.argsort(paths, kind="stable")[:_MOST_DOCUMENTS])
    return documents.readable(table, warnings)


def _lowest(kept: list[tuple[Table, Hashes]]) -> tuple[Table, Hashes]:
    table = kept[0][0]
    if len(kept) > 1:
        table = replace(stack_tables([own for own, _ in kept]), notation=Notation(table.notation.sample))
    hashes, rows = np.unique(np.concatenate([own for _, own in kept]), return_index=True)
    return table.take(rows[:MOST_ROWS]), hashes[:MOST_ROWS]


def _has_content(reader: CellReader, columns: Sequence[Column]) -> Bools:
    filled = (reader.cells(column, FINEST) for column in columns)
    return np.asarray(np.any([cells.hashes != cells.blank for cells in filled], axis=0))


def _finder(columns: Sequence[Column], labelled: LabelledRows | None) -> Callable[[CellReader], Bools]:
    """Finds the labelled rows: by their text, or else by all their cells, spelling aside; and by any id or group."""
    if labelled is None:
        return lambda reader: np.zeros(len(reader.table), np.bool_)
    own, text = CellReader(labelled.table), main_text(columns, labelled.table)
    telling = columns if text is None else [columns[text]]
    contents = np.unique(row_hashes(column_hashes(telling, own, folded=True)))
    named = [Column(name, "category") for name in (labelled.target.id, labelled.target.groups) if name]
    names = {column: np.setdiff1d(own.names(column, FINEST), np.zeros(1, np.uint64)) for column in named}

    def find(reader: CellReader) -> Bools:
        found = np.isin(row_hashes(column_hashes(telling, reader, folded=True)), contents)
        for column, hashes in names.items():
            if reader.table.has(column.name):
                found |= np.isin(reader.names(column, FINEST), hashes)
        return found

    return find
