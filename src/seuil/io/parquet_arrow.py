"""A Parquet file as PyArrow reads it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import IO, Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from seuil.io.arrow_types import as_polars, holds_bytes
from seuil.io.byte_cells import SAMPLE_ROWS, are_text

_LARGE_BATCH_ROWS = 1 << 20


class ArrowFile:
    """The `StoredColumns` of a file. PyArrow reads no further ahead than it is asked to."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        # Spark's INT96 times would be read in nanoseconds, which wrap around outside the years 1677 to 2262.
        self._arrow = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False, coerce_int96_timestamp_unit="us")
        self._schema, metadata = self._arrow.schema_arrow, self._arrow.metadata
        self.names: list[str] = self._schema.names
        self.rows: int = metadata.num_rows
        self.group_sizes = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
        self.pandas_metadata: str | bytes | None = (self._schema.metadata or {}).get(b"pandas")

    def no_rows(self) -> pl.DataFrame:
        """Every column, with its type."""
        columns = [pa.nulls(0, field.type) for field in self._schema]
        return self._frame(pa.Table.from_arrays(columns, schema=self._schema), range(len(self.names)))

    def frames(self, positions: list[int], groups: Sequence[int] | None, rows: int | None) -> Iterator[pl.DataFrame]:
        """Some columns of some row groups, so many `rows` at a time; with None, in large batches and on threads."""
        if not self.rows:  # older versions of PyArrow fail on a file with no row group
            return
        try:
            for batch in self._batches(positions, groups, rows or _LARGE_BATCH_ROWS, threads=rows is None):
                yield self._frame(pa.Table.from_batches([batch]), positions)
        except pa.ArrowCapacityError as error:
            raise NotImplementedError(error) from None

    def _batches(self, positions: list[int], groups: Sequence[int] | None, rows: int, threads: bool) -> Iterator[Any]:
        names = [self.names[position] for position in positions]
        # PyArrow takes a name for all the columns that bear it, and `a.b` for the field `b` of `a` too.
        by_name = len(set(self.names)) == len(self.names)
        # It cannot join the dictionaries of two row groups inside a list or a struct.
        types = [self._schema.field(position).type for position in positions] if by_name else self._schema.types
        runs = [groups]
        if any(pa.types.is_nested(kind) and "dictionary<" in str(kind) for kind in types):
            runs = [[group] for group in groups or range(self._arrow.num_row_groups)]
        for run in runs:
            for batch in self._arrow.iter_batches(rows, run, names if by_name else None, use_threads=threads):
                yield batch.select(names if by_name else positions)

    def _frame(self, table: Any, positions: Sequence[int]) -> pl.DataFrame:
        """Arrow columns in Polars, each named by its position in the file."""
        table = table.rename_columns([str(position) for position in positions])
        as_text = [str(at) for at in positions if holds_bytes(table.field(str(at)).type) and at in self._text_columns]
        return as_polars(table, as_text)

    @cached_property
    def _text_columns(self) -> set[int]:
        """The columns of bytes that are text. The file's first rows decide, whichever rows are asked for."""
        positions = [position for position, field in enumerate(self._schema) if holds_bytes(field.type)]
        if not self.rows:
            return set(positions)
        # A reader of its own, since the file's may be in the middle of a row group.
        first = next(ArrowFile(self._file)._batches(positions, None, SAMPLE_ROWS, False))
        return {position for position, own in zip(positions, first.columns, strict=True) if are_text(own.to_pylist())}
