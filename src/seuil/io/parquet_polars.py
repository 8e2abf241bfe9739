"""A Parquet file as Polars reads it."""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import polars as pl

from seuil.io.byte_cells import SAMPLE_ROWS, are_text, decoded_cell

# Polars decodes each row group that a slice touches, and does not tell where they end. So a slice is several batches.
_SLICE_BATCHES = 4


class PolarsFile:
    """The `StoredColumns` of a file."""

    def __init__(self, file: IO[bytes]) -> None:
        # Polars moves a file's descriptor behind the back of Python's buffer. So it is given a path, or the bytes.
        is_plain = isinstance(file, io.BufferedReader) and isinstance(file.name, str)
        file.seek(0)
        self._content: Path | bytes = Path(file.name).resolve() if is_plain else file.read()
        self._asked: pl.Schema | None = None
        self._schema = self._scan().collect_schema()
        self.names = self._schema.names()
        self.rows: int = self._scan().select(pl.len()).collect().item()
        self.group_sizes: list[int] = []
        self.pandas_metadata: str | bytes | None = _metadata(self._content).get("pandas")
        # Spark's INT96 times would be read in nanoseconds, which end in 2262. No other type can be asked for so.
        asked = {name: pl.Datetime("us") if kind == pl.Datetime("ns") else kind for name, kind in self._schema.items()}
        if asked != dict(self._schema):
            with suppress(pl.exceptions.PolarsError):
                self._scan(pl.Schema(asked)).head(1).collect()
                self._asked = self._schema = pl.Schema(asked)

    def no_rows(self) -> pl.DataFrame:
        """Every column, with its type."""
        return self._plain(pl.DataFrame(schema=self._schema), range(len(self.names)))

    def frames(self, positions: list[int], groups: Sequence[int] | None, rows: int | None) -> Iterator[pl.DataFrame]:
        """Some columns, so many `rows` at a time, or else all at once. It has no row groups to choose among."""
        size = rows or max(1, self.rows)
        for start in range(0, self.rows, size * _SLICE_BATCHES):
            yield from self._plain(self._slice(positions, start, size * _SLICE_BATCHES), positions).iter_slices(size)

    def _scan(self, schema: pl.Schema | None = None) -> pl.LazyFrame:
        return pl.scan_parquet(self._content, schema=schema or self._asked, glob=False, hive_partitioning=False)

    def _slice(self, positions: Sequence[int], start: int, rows: int) -> pl.DataFrame:
        return self._scan().select(pl.nth(at).alias(str(at)) for at in positions).slice(start, rows).collect()

    def _plain(self, frame: pl.DataFrame, positions: Sequence[int]) -> pl.DataFrame:
        """Each column in the nearest plain type, named by its position in the file."""
        columns = {}
        for position, column in zip(positions, frame, strict=True):
            kind: Any = column.dtype
            if position in self._text_columns:
                text = pl.String if kind == pl.Binary else pl.List(pl.String)
                column = pl.Series(list(map(decoded_cell, column.to_list())), dtype=text)
            elif isinstance(kind, pl.BaseExtension):
                column = column.ext.storage()
                column = column.cast(pl.Boolean) if kind.ext_name() == "arrow.bool8" else column
            elif kind == pl.Float16:
                column = column.cast(pl.Float32)
            columns[str(position)] = column
        return pl.DataFrame(columns)

    @cached_property
    def _text_columns(self) -> set[int]:
        """The columns of bytes that are text. The file's first rows decide, whichever rows are asked for."""
        positions = [at for at, kind in enumerate(self._schema.dtypes()) if kind in (pl.Binary, pl.List(pl.Binary))]
        first = self._slice(positions, 0, SAMPLE_ROWS) if positions else pl.DataFrame()
        return {position for position, own in zip(positions, first, strict=True) if are_text(own.to_list())}


def _metadata(content: Path | bytes) -> dict[str, str]:
    """A path would be taken for a glob here, so the file is opened anew."""
    with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as file:
        return pl.read_parquet_metadata(file)
