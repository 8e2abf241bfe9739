"""Parquet files, whole or a batch at a time. One reader does both, so that they give the same cells."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import IO, Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from seuil.errors import SeuilError, WarningLog
from seuil.io.arrow_types import as_polars, holds_bytes, is_text
from seuil.io.table import column_names

_BATCH_ROWS = 1 << 16
_WHOLE_BATCH_ROWS = 1 << 20
_SAMPLE_ROWS = 1_000  # that tell whether a column of bytes is text
_ENCRYPTED_SIGNATURE = b"PARE"


class ParquetReader:
    """An open Parquet file. Its columns go by their `names`, which are trimmed and distinct."""

    def __init__(self, file: IO[bytes], source: str, warnings: WarningLog) -> None:
        self._file, self._source = file, source
        self._arrow: Any = None
        with self._reporting_faults():
            try:
                # Spark's INT96 times would be read in nanoseconds, which wrap around outside the years 1677 to 2262.
                self._arrow = pq.ParquetFile(
                    file, buffer_size=1 << 20, pre_buffer=False, coerce_int96_timestamp_unit="us"
                )
            except pa.ArrowNotImplementedError:  # Polars writes integers of 128 bits, and is alone in reading them
                self._stored = self._scan().collect_schema().names()
                self._index = {}
            else:
                self._schema = self._arrow.schema_arrow
                self._stored = self._schema.names
                self._index = _named_ranges(self._schema, self._arrow.metadata.num_rows)
        self.names = column_names([*self._stored, *self._index], source, warnings)

    @property
    def group_sizes(self) -> list[int]:
        """The number of rows in each row group that can be read without the others."""
        if self._arrow is None:
            return []
        metadata = self._arrow.metadata
        return [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]

    def no_rows(self) -> pl.DataFrame:
        """Every column, with its type and no rows."""
        with self._reporting_faults():
            if self._arrow is None:
                frame = pl.DataFrame(schema=self._scan().collect_schema())
            else:
                columns = [pa.nulls(0, field.type) for field in self._schema]
                frame = self._frame(pa.Table.from_arrays(columns, schema=self._schema), range(len(self._stored)))
        return self._named(frame, range(len(self.names)), 0)

    def frames(
        self, names: Sequence[str], groups: Sequence[int] | None = None, offset: int = 0, *, whole: bool = False
    ) -> Iterator[pl.DataFrame]:
        """Some columns of some row groups, which have `offset` rows before them; in one frame if `whole`."""
        wanted = set(names)
        positions = [position for position, name in enumerate(self.names) if name in wanted]
        stored = [position for position in positions if position < len(self._stored)] or [0]
        with self._reporting_faults():
            frames = self._read_with_polars(stored) if self._arrow is None else self._read(stored, groups, whole)
            if whole:
                held = list(frames)
                frames = iter([pl.concat(held)] if held else [])
            for frame in frames:
                yield self._named(frame, positions, offset)
                offset += frame.height

    def _read(self, positions: list[int], groups: Sequence[int] | None, whole: bool) -> Iterator[pl.DataFrame]:
        """Columns by position. Unlike Polars, PyArrow reads no further ahead than it is asked to."""
        if not self._arrow.metadata.num_rows:  # older versions of PyArrow fail on a file with no row group
            return
        for batch in self._batches(positions, groups, _WHOLE_BATCH_ROWS if whole else _BATCH_ROWS, threads=whole):
            yield self._frame(pa.Table.from_batches([batch]), positions)

    def _batches(self, positions: list[int], groups: Sequence[int] | None, rows: int, threads: bool) -> Iterator[Any]:
        names = [self._stored[position] for position in positions]
        # PyArrow takes a name for all the columns that bear it, and `a.b` for the field `b` of `a` too.
        by_name = len(set(self._stored)) == len(self._stored)
        # It cannot join the dictionaries of two row groups inside a list or a struct.
        types = [self._schema.field(position).type for position in positions] if by_name else self._schema.types
        runs = [groups]
        if any(pa.types.is_nested(kind) and "dictionary<" in str(kind) for kind in types):
            runs = [[group] for group in groups or range(self._arrow.num_row_groups)]
        for run in runs:
            for batch in self._arrow.iter_batches(rows, run, names if by_name else None, use_threads=threads):
                yield batch.select(names if by_name else positions)

    def _scan(self) -> pl.LazyFrame:
        self._file.seek(0)
        return pl.scan_parquet(self._file)

    def _read_with_polars(self, positions: list[int]) -> Iterator[pl.DataFrame]:
        columns = (pl.nth(position).alias(str(position)) for position in positions)
        scan = self._scan().select(columns)
        for start in range(0, scan.select(pl.len()).collect().item(), _WHOLE_BATCH_ROWS):
            yield scan.slice(start, _WHOLE_BATCH_ROWS).collect()

    def _frame(self, table: Any, positions: Sequence[int]) -> pl.DataFrame:
        """Arrow columns in Polars, each named by its position in the file."""
        table = table.rename_columns([str(position) for position in positions])
        as_text = [str(at) for at in positions if holds_bytes(table.field(str(at)).type) and at in self._text_columns]
        return as_polars(table, as_text)

    def _named(self, frame: pl.DataFrame, positions: Sequence[int], offset: int) -> pl.DataFrame:
        """The columns at some positions under their names, with those that only pandas's metadata holds."""
        ranges = list(self._index.values())
        stored = [position for position in positions if position < len(self._stored)]
        columns = frame.get_columns()[: len(stored)]
        for position in positions[len(stored) :]:
            rows = ranges[position - len(self._stored)][offset : offset + frame.height]
            columns.append(pl.int_range(rows.start, rows.stop, rows.step, eager=True))
        return pl.DataFrame({self.names[at]: column for at, column in zip(positions, columns, strict=True)})

    @cached_property
    def _text_columns(self) -> set[int]:
        """The columns of bytes that are text, as Impala and old versions of Spark write it.

        The file's first rows decide, whichever rows are asked for.
        """
        positions = [position for position, field in enumerate(self._schema) if holds_bytes(field.type)]
        if not self._arrow.metadata.num_rows:
            return set(positions)
        # A reader of its own, since the file's may be in the middle of a row group.
        first = next(
            ParquetReader(self._file, self._source, WarningLog())._batches(positions, None, _SAMPLE_ROWS, False)
        )
        return {position for position, column in zip(positions, first.columns, strict=True) if is_text(column)}

    @contextmanager
    def _reporting_faults(self) -> Iterator[None]:
        """Tell a file that is sound but beyond the reader from one that is damaged."""
        try:
            yield
        except SeuilError:
            raise
        except (NotImplementedError, pa.ArrowCapacityError, pl.exceptions.PolarsError) as error:
            raise SeuilError("parquet_unsupported", source=self._source, why=str(error).partition("\n")[0]) from None
        except (pl.exceptions.PanicException, OSError, ValueError) as error:
            self._file.seek(0)
            if self._file.read(4) == _ENCRYPTED_SIGNATURE or "decrypt" in str(error).lower():
                raise SeuilError("parquet_encrypted", source=self._source) from None
            raise SeuilError("damaged_file", source=self._source, kind="Parquet") from None


def _named_ranges(schema: Any, rows: int) -> dict[str, range]:
    """A pandas index that has a name and counts in even steps: pandas writes its bounds, and no column."""
    ranges = {}
    for index in (schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index.get("name") is not None and str(index["name"]) not in schema.names:
            values = range(index["start"], index["stop"], index["step"])
            if len(values) == rows:  # a part of a data set carries the bounds of the whole
                ranges[str(index["name"])] = values
    return ranges
