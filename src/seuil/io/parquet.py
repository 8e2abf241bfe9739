"""Parquet files, whole or a batch at a time. PyArrow reads them if it is installed, and else Polars.

Both give the same cells. PyArrow also reads some rare types, and can read one row group without the others.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import IO, Protocol

import polars as pl

from seuil.errors import SeuilError, WarningLog
from seuil.io.parquet_polars import PolarsFile
from seuil.io.table import column_names
from seuil.messages import say

_BATCH_ROWS = 1 << 16
_ENCRYPTED_SIGNATURE = b"PARE"


class StoredColumns(Protocol):
    """A file as one library reads it. Frames have their columns in the order of the positions that are asked for."""

    names: list[str]
    rows: int
    group_sizes: list[int]  # the rows of each row group that can be read without the others
    pandas_metadata: str | bytes | None

    def no_rows(self) -> pl.DataFrame:
        """Every column, with its type."""

    def frames(self, positions: list[int], groups: Sequence[int] | None, rows: int | None) -> Iterator[pl.DataFrame]:
        """Some columns of some row groups, about so many `rows` at a time; with None, as fast as can be."""


class ParquetReader:
    """An open Parquet file. Its columns go by their `names`, which are trimmed and distinct."""

    def __init__(self, file: IO[bytes], source: str, warnings: WarningLog) -> None:
        self._file, self._source = file, source
        with self._reporting_faults():
            self._stored = _opened(file)
            self._index = _named_ranges(self._stored)
        self.names = column_names([*self._stored.names, *self._index], source, warnings)
        self.group_sizes = self._stored.group_sizes

    def no_rows(self) -> pl.DataFrame:
        """Every column, with its type and no rows."""
        with self._reporting_faults():
            return self._named(self._stored.no_rows(), range(len(self.names)), 0)

    def frames(
        self, names: Sequence[str], groups: Sequence[int] | None = None, offset: int = 0, *, whole: bool = False
    ) -> Iterator[pl.DataFrame]:
        """Some columns of some row groups, which have `offset` rows before them; in one frame if `whole`."""
        wanted = set(names)
        positions = [position for position, name in enumerate(self.names) if name in wanted]
        stored = [position for position in positions if position < len(self._stored.names)] or [0]
        with self._reporting_faults():
            frames = self._stored.frames(stored, groups, None if whole else _BATCH_ROWS)
            if whole:
                held = list(frames)
                frames = iter([pl.concat(held)] if held else [])
            for frame in frames:
                yield self._named(frame, positions, offset)
                offset += frame.height

    def _named(self, frame: pl.DataFrame, positions: Sequence[int], offset: int) -> pl.DataFrame:
        """The columns at some positions under their names, with those that only pandas's metadata holds."""
        ranges, width = list(self._index.values()), len(self._stored.names)
        stored = [position for position in positions if position < width]
        columns = frame.get_columns()[: len(stored)]
        for position in positions[len(stored) :]:
            rows = ranges[position - width][offset : offset + frame.height]
            columns.append(pl.int_range(rows.start, rows.stop, rows.step, eager=True))
        return pl.DataFrame({self.names[at]: column for at, column in zip(positions, columns, strict=True)})

    @contextmanager
    def _reporting_faults(self) -> Iterator[None]:
        """Tell a file that is sound but beyond the reader from one that is damaged."""
        try:
            yield
        except SeuilError:
            raise
        except (NotImplementedError, pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError) as e:
            raise self._fault(e) from None

    def _fault(self, error: BaseException) -> SeuilError:
        self._file.seek(0)
        start, why = self._file.read(4), str(error).partition("\n")[0]
        if start == _ENCRYPTED_SIGNATURE or "decrypt" in why.lower():
            return SeuilError("parquet_encrypted", source=self._source)
        self._file.seek(max(0, self._file.seek(0, 2) - 4))
        is_whole = self._file.read(4) == start == b"PAR1"
        if is_whole and not _has_pyarrow():
            return SeuilError("parquet_unsupported", source=self._source, why=why, hint=say("try_arrow"))
        if is_whole and isinstance(error, NotImplementedError | pl.exceptions.PolarsError):
            return SeuilError("parquet_unsupported", source=self._source, why=why, hint=say("try_plain_types"))
        return SeuilError("damaged_file", source=self._source, kind="Parquet")


def _has_pyarrow() -> bool:
    return find_spec("pyarrow") is not None


def _opened(file: IO[bytes]) -> StoredColumns:
    if _has_pyarrow():
        from seuil.io.parquet_arrow import ArrowFile

        with suppress(NotImplementedError):  # Polars writes integers of 128 bits, and is alone in reading them
            return ArrowFile(file)
    return PolarsFile(file)


def _named_ranges(stored: StoredColumns) -> dict[str, range]:
    """A pandas index that has a name and counts in even steps: pandas writes its bounds, and no column."""
    ranges = {}
    for index in json.loads(stored.pandas_metadata or "{}").get("index_columns", []):
        if isinstance(index, dict) and index.get("name") is not None and str(index["name"]) not in stored.names:
            values = range(index["start"], index["stop"], index["step"])
            if len(values) == stored.rows:  # a part of a data set carries the bounds of the whole
                ranges[str(index["name"])] = values
    return ranges
