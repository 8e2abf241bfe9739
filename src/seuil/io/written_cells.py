"""Cells of any type, as the types that delimited text, JSON and sheets can hold."""

from collections.abc import Callable
from typing import Any

import polars as pl

from seuil.io.clock_text import clock_text, ticks_per_second

_CALENDAR_DAYS = 95_000_000  # from 1970, past which Polars cannot spell a date; databases keep infinity out there
_DAY_SECONDS = 86_400


def each_column(frame: pl.DataFrame, convert: Callable[[pl.Series], pl.Series]) -> pl.DataFrame:
    """A frame with each column converted. `convert` gets it under a plain name: Polars takes `*` for a pattern."""
    converted = pl.DataFrame([convert(column.alias("cell")).alias(str(index)) for index, column in enumerate(frame)])
    converted.columns = frame.columns
    return converted


def for_json(column: pl.Series) -> pl.Series:
    """A column with text in place of the types that JSON cannot hold, at any depth."""
    if column.dtype == pl.Object:
        return pl.Series([None if cell is None else str(cell) for cell in column], dtype=pl.String)
    if isinstance(column.dtype, pl.BaseExtension):
        return for_json(column.ext.storage())
    if isinstance(column.dtype, pl.Array):
        return for_json(column.arr.to_list())
    if isinstance(column.dtype, pl.List):
        return _with_items(column, for_json)
    if isinstance(column.dtype, pl.Struct):
        return _with_fields(column, for_json)
    if column.dtype.is_nested():  # a map, which is kept as a list of keys and values
        return for_json(column.to_physical())
    if column.dtype in (pl.Time, pl.Duration):
        return pl.select(clock_text(pl.lit(column), column.dtype)).to_series()
    if column.dtype in (pl.Date, pl.Datetime):
        return _with_infinite_dates(column)
    return column.bin.encode("hex") if column.dtype == pl.Binary else column


def for_text(column: pl.Series) -> pl.Series:
    """A column with no nested type: a list is its items between bars, and anything deeper is JSON."""
    column = for_json(column)
    if isinstance(column.dtype, pl.List) and not column.dtype.inner.is_nested():
        return column.cast(pl.List(pl.String)).list.join("|")
    if column.dtype.is_nested():
        wrapped = column.to_frame("cell").to_struct().struct.json_encode()
        return wrapped.str.strip_prefix('{"cell":').str.strip_suffix("}").set(column.is_null(), None)
    return column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column


def for_parquet(column: pl.Series) -> pl.Series:
    """A column with text in place of the types that Parquet cannot hold, at any depth."""
    if isinstance(column.dtype, pl.Array) and (column.dtype.inner.is_nested() or _is_foreign(column.dtype.inner)):
        return for_parquet(column.arr.to_list())
    if isinstance(column.dtype, pl.List):
        return _with_items(column, for_parquet)
    if isinstance(column.dtype, pl.Struct) and column.dtype.fields:
        return _with_fields(column, for_parquet)
    return for_text(column).cast(pl.String) if _is_foreign(column.dtype) else column


def write_sheet_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> None:
    """Write a text in a sheet of XlsxWriter's, so that it stays that text."""
    if text.startswith("<r>") and text.endswith("</r>"):  # in one piece, XlsxWriter would take it for markup
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], *style)
    else:
        sheet.write_string(row, column, text, *style)


def _is_foreign(dtype: object) -> bool:
    """Whether Parquet has no such type."""
    return dtype in (pl.Int128, pl.UInt128, pl.Object) or (isinstance(dtype, pl.Struct) and not dtype.fields)


def _with_items(lists: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """A column of lists with their items converted."""
    items = lists.explode(empty_as_null=False, keep_nulls=False)
    converted = convert(items)
    if converted.dtype == items.dtype:
        return lists
    lengths = lists.list.len().cast(pl.Int64)
    starts = lengths.fill_null(0).cum_sum() - lengths
    positions = pl.int_ranges(starts, starts + lengths, eager=True)
    return pl.select(pl.lit(converted).implode().list.gather(pl.lit(positions))).to_series()


def _with_fields(structs: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """A column of structs with their fields converted."""
    if not structs.struct.fields:
        return structs
    converted = each_column(structs.struct.unnest(), convert).to_struct("cell")
    return pl.select(pl.when(structs.is_not_null()).then(converted)).to_series()


def days_from_1970(column: pl.Series) -> pl.Series:
    """Dates or datetimes as numbers, which every one of them can be."""
    per_day = 1 if column.dtype == pl.Date else _DAY_SECONDS * ticks_per_second(column.dtype)
    return column.to_physical().cast(pl.Float64) / per_day


def _with_infinite_dates(column: pl.Series) -> pl.Series:
    """Dates or datetimes as they are; or as text if some are past the calendar, with `infinity` for those."""
    days = days_from_1970(column)
    is_far = (days.abs() > _CALENDAR_DAYS).fill_null(False)
    if not is_far.any():
        return column
    texts = pl.select(pl.when(~is_far).then(column)).to_series().dt.to_string("iso:strict")
    return texts.set(is_far & (days > 0), "infinity").set(is_far & (days < 0), "-infinity")
