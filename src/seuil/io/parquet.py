"""Parquet files, whole or a batch at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO

import polars as pl

from seuil.errors import SeuilError

_BATCH_ROWS = 1 << 16


@contextmanager
def _reporting_damage(source: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError, NotImplementedError):
        raise SeuilError("damaged_file", source=source, kind="Parquet") from None


def parquet_columns(file: IO[bytes], source: str) -> list[str]:
    """The names of a Parquet file's columns."""
    with _reporting_damage(source):
        return list(pl.read_parquet_schema(file))


def read_parquet(file: IO[bytes], source: str, columns: Sequence[str]) -> pl.DataFrame:
    """Some columns of a Parquet file, with all their rows."""
    file.seek(0)
    with _reporting_damage(source):
        return pl.read_parquet(file, columns=list(columns))


def row_group_sizes(file: IO[bytes], source: str) -> list[int]:
    """The number of rows in each row group. A group can be read without the others."""
    from pyarrow.parquet import read_metadata

    with _reporting_damage(source):
        metadata = read_metadata(file)
        return [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]


def parquet_batches(
    file: IO[bytes], source: str, columns: Sequence[str], groups: Sequence[int] | None = None
) -> Iterator[pl.DataFrame]:
    """Some columns of some row groups. Unlike Polars, PyArrow reads no further ahead than it is asked to."""
    from pyarrow.parquet import ParquetFile

    with _reporting_damage(source):
        reader = ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        if reader.metadata.num_rows:  # older versions of PyArrow fail on a file with no row group
            for batch in reader.iter_batches(_BATCH_ROWS, groups, list(columns), use_threads=False):
                yield pl.DataFrame(batch)
