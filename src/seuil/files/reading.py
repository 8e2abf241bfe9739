"""From a path or a frame to a `Table`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from seuil.errors import SeuilError, suggest
from seuil.files.delimited import read_delimited
from seuil.files.table import ReadOptions, Table, as_text, column_names
from seuil.messages import Message


def read_table(data: Any, options: ReadOptions | None = None) -> Table:
    """Read a file, or take a Polars, pandas or Arrow frame, a dict of columns or a list of dicts."""
    options = options or ReadOptions()
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return _read_file(Path(data), options)
    return _from_frame(_frame(data), "data", options, in_memory=True)


def _read_file(path: Path, options: ReadOptions) -> Table:
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        near = suggest(path.name, (other.name for other in path.parent.glob("*")))
        raise SeuilError("missing_file", path=path, hint=near if near.code == "did_you_mean" else "") from None
    except OSError as error:
        raise SeuilError("cannot_read", path=path, why=error.strerror) from None
    if not content:
        raise SeuilError("empty_file", source=path)
    if content.startswith(b"PAR1") or path.suffix.lower() == ".parquet":
        try:
            return _from_frame(pl.read_parquet(content), str(path), options)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
            raise SeuilError("damaged_file", source=path, kind="Parquet") from None
    return read_delimited(content, str(path), options)


def _from_frame(frame: pl.DataFrame, source: str, options: ReadOptions, *, in_memory: bool = False) -> Table:
    if not frame.height and not in_memory:
        raise SeuilError("header_only", source=source)
    warnings: list[Message] = []
    names = dict(zip(frame.columns, column_names(frame.columns, source, warnings), strict=True))
    return Table(frame.rename(names), source, options, in_memory=in_memory, warnings=warnings)


def _frame(data: Any) -> pl.DataFrame:
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.collect() if isinstance(data, pl.LazyFrame) else data
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        data = {str(name): _from_pandas(column) for name, column in data.items()}
    elif isinstance(data, np.ndarray) and data.ndim == 2:
        data = {str(position): column for position, column in enumerate(data.T, start=1)}
    elif isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        data = {name: [row.get(name) for row in data] for name in {name: None for row in data for name in row}}
    elif not isinstance(data, Mapping) and not hasattr(data, "column_names"):
        raise SeuilError("not_a_table", kind=type(data).__name__)
    try:
        if isinstance(data, Mapping):
            return pl.DataFrame({str(name): _series(cells) for name, cells in data.items()})
        return pl.DataFrame(data)
    except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
        raise SeuilError("bad_frame", why=str(error).partition("\n")[0]) from None


def _from_pandas(column: Any) -> Any:
    """Column by column, which needs no PyArrow and survives columns of mixed objects."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy()
    return column.astype(object).where(column.notna(), None).tolist()


def _series(cells: Any) -> pl.Series:
    if isinstance(cells, pl.Series) or (isinstance(cells, np.ndarray) and cells.dtype != object):
        return pl.Series(cells)
    if isinstance(cells, str):
        raise TypeError("a column must be a list of cells, not one text")
    items = [list(cell) if isinstance(cell, set | frozenset | tuple | np.ndarray) else cell for cell in cells]
    items = [None if isinstance(cell, float) and cell != cell else cell for cell in items]
    if len({isinstance(cell, str) for cell in items if cell is not None}) > 1:
        items = [cell if cell is None else str(cell) for cell in items]
    return pl.Series(items, strict=False)


def stack_tables(tables: Sequence[Table], columns: Sequence[str] | None = None) -> Table:
    """Tables one under the other, with the first one's columns or with those named."""
    first = tables[0]
    names = first.frame.columns if columns is None else list(dict.fromkeys(map(first.find, columns)))
    frames = [pl.DataFrame([table[name].alias(name) for name in names]) for table in tables]
    mixed = [name for name in names if len({frame.schema[name] == pl.String for frame in frames}) > 1]
    frames = [frame.with_columns(as_text(frame[name]) for name in mixed) for frame in frames]
    warnings = [warning for table in tables for warning in table.warnings]
    try:
        frame = pl.concat(frames, how="vertical_relaxed")
    except pl.exceptions.PolarsError as error:
        raise SeuilError("bad_frame", why=str(error).partition("\n")[0]) from None
    return replace(first, frame=frame, parts=tuple(tables), warnings=warnings)
