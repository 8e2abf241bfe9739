"""Frames of any library, dicts of columns and lists of dicts, as Polars frames. No cell is lost to a type."""

import math
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from seuil.arrays import Array, ColumnLike, DataFrameLike
from seuil.errors import SeuilError

_LARGEST_FLOAT = int(sys.float_info.max)

# Rows as users give them: a file, a glob or a folder; a frame or a matrix; a dict of columns; or a list of dicts, of
# documents' paths or of texts.
Data: TypeAlias = (
    str
    | PathLike[str]
    | DataFrameLike
    | Array
    | pl.Series
    | Mapping[str, ColumnLike]
    | Sequence[Mapping[str, object] | PathLike[str] | str | None]
)


def as_frame(data: Any) -> pl.DataFrame:
    """A Polars frame from a Polars, pandas or Arrow one, a matrix, a dict of columns or a list of dicts."""
    if isinstance(data, pl.DataFrame):
        return data
    if isinstance(data, pl.LazyFrame):
        return data.collect()
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        data = {str(name): _from_pandas(column) for name, column in data.items()}
    elif isinstance(data, np.ndarray) and data.ndim == 2:
        data = {str(position): column for position, column in enumerate(data.T, start=1)}
    elif isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        names = dict.fromkeys(name for row in data for name in row)
        data = {name: [row.get(name) for row in data] for name in names}
    elif not isinstance(data, Mapping) and not hasattr(data, "column_names"):
        raise SeuilError("not_a_table", kind=type(data).__name__)
    try:
        if isinstance(data, Mapping):
            return pl.DataFrame({str(name): _series(cells) for name, cells in data.items()})
        return pl.DataFrame(data)
    except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
        raise SeuilError("bad_frame", why=str(error).partition("\n")[0]) from None


def within_floats(cell: Any) -> Any:
    """A cell that is safe to convert. A number too large for a float becomes text, as it would be in a file."""
    if cell is None or isinstance(cell, str | float):
        return cell
    if isinstance(cell, int):
        # `str` refuses an integer of thousands of digits.
        return cell if abs(cell) <= _LARGEST_FLOAT else str(Decimal(cell))
    if isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.size != 1):
        return list(map(within_floats, cell))
    if isinstance(cell, Decimal) and not cell.is_finite():
        return math.nan if cell.is_nan() else float(cell)
    if isinstance(cell, Fraction) and abs(cell) > _LARGEST_FLOAT:
        return within_floats(int(cell))
    if isinstance(cell, Decimal | np.longdouble) and math.isinf(cell) and cell not in (math.inf, -math.inf):
        return str(cell)
    return cell


def _from_pandas(column: Any) -> Any:
    """A pandas column's cells. Unlike the conversion of a whole frame, this survives columns of mixed objects."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy()
    return column.astype(object).where(column.notna(), None).tolist()


def _series(cells: Any) -> pl.Series:
    """A column of these cells. Cells of several types become text."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "mM" and cells.dtype != "M8[D]":
        return pl.Series(_in_microseconds(cells))
    if isinstance(cells, pl.Series) or (isinstance(cells, np.ndarray) and cells.dtype != object):
        return pl.Series(cells)
    if isinstance(cells, str):
        raise TypeError("a column must be a list of cells, not one text")
    items = list(map(plain_cell, cells))
    kinds = {type(cell) for cell in items} - {type(None)}
    if any(issubclass(kind, datetime) for kind in kinds) and any(getattr(cell, "tzinfo", None) for cell in items):
        # Polars would bring these to UTC, and lose the time that their own clocks show.
        zone = _shared_zone(items) if len(kinds) == 1 else None
        if zone is None:
            return pl.Series([None if cell is None else _text(cell) for cell in items], dtype=pl.String)
        return pl.Series(items).dt.convert_time_zone(zone)
    with suppress(pl.exceptions.PolarsError, TypeError, ValueError, OverflowError, RuntimeError):
        if kinds == {int, float}:
            return pl.Series([None if cell is None else float(cell) for cell in items])
        if len(kinds) < 2 and dict not in kinds:
            series = pl.Series(items)
            if series.dtype != pl.Object:
                return series
    if kinds == {list}:
        lists = [None if cell is None else [str(item) for item in cell] for cell in items]
        return pl.Series(lists, dtype=pl.List(pl.String))
    return pl.Series([None if cell is None else _text(cell) for cell in items], dtype=pl.String)


def plain_cell(cell: Any) -> Any:
    """A cell as a built-in value: a collection is a list, NaN is None, and a path is its text."""
    if type(cell) in (int, float):
        return within_floats(cell) if cell == cell else None
    if isinstance(cell, np.datetime64 | np.timedelta64):  # in nanoseconds, it would become an integer
        cell = _in_microseconds(cell)
    if isinstance(cell, np.float32 | np.float16):  # 0.1, and not 0.10000000149
        cell = float(str(cell))
    if isinstance(cell, np.generic | np.ndarray):
        cell = cell.tolist()
    if isinstance(cell, set | frozenset | tuple):
        cell = list(cell)
    cell = within_floats(cell)
    if isinstance(cell, float) and cell != cell:  # NaN
        return None
    return str(cell) if isinstance(cell, PathLike) else cell


def _in_microseconds(times: Any) -> Any:
    return times.astype(f"{times.dtype.kind}8[us]")


def _shared_zone(cells: list[Any]) -> str | None:
    """The name of the one time zone of some moments, if Polars knows it by that name."""
    zones = {str(cell.tzinfo) for cell in cells if cell is not None}
    zone = zones.pop()
    return zone if not zones and (zone == "UTC" or re.fullmatch(r"[A-Z]\w+/[\w/+-]+", zone)) else None


def _text(cell: Any) -> str:
    if not isinstance(cell, float):
        return str(cell)
    text = str(cell).removesuffix(".0")
    # Among cells that were typed with decimal commas, the number 1.125 must not pass for a thousand.
    return f"{text}0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text
