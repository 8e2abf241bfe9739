"""Cells of one table, written as another writes them, so that the rows of both can be read as one table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from seuil.arrays import Floats
from seuil.errors import SeuilError, WarningLog
from seuil.features.columns import Column
from seuil.io.dates import DateFormat
from seuil.io.durations import DurationFormat
from seuil.io.numbers import NumberFormat, decimal_mark
from seuil.io.reader import stack_tables
from seuil.io.review_queue import text_cells
from seuil.io.selection import written_lists
from seuil.io.table import Notation, Table, as_text
from seuil.pipeline.target import Target


def stacked(table: Table, others: Table, features: Sequence[Column], warnings: WarningLog) -> Table:
    """A table, then other rows under its columns. Those that they lack are empty there.

    The other rows' numbers and dates are read as a model of the table would read them, and keep that value.
    """
    values = {own.name: own.read_checked(others, warnings) for own in features if own.is_quantity}
    columns = []
    for name, dtype in table.frame.schema.items():
        if name in values:
            cells = _written(values[name], next(own for own in features if own.name == name), table)
        elif others.has(name):
            cells = _as_type(others[name], dtype)
        else:
            cells = pl.Series(dtype=dtype).clear(len(others))
        if dtype != pl.String and cells.dtype == pl.String:
            table = replace(table, frame=table.frame.with_columns(as_text(table[name]).alias(name)))
        columns.append(cells.alias(name))
    both = stack_tables([table, replace(others, frame=pl.DataFrame(columns))])
    both = replace(both, notation=Notation(table.notation.sample))
    for column in features:
        if column.is_quantity:
            read = column.read(both)[len(table) :]
            if not np.allclose(read, values[column.name], rtol=1e-6, atol=0, equal_nan=True):
                raise SeuilError("corrections_spelt_otherwise", source=others.source, name=column.name)
    return both


def with_labels(table: Table, target: Target, labels: dict[int, list[str]]) -> Table:
    """A table in which some rows have other labels, written in the form of its own."""
    if not labels:
        return table
    rows, lists = list(labels), list(labels.values())
    if len(target.columns) > 1:
        if unknown := sorted({name for own in lists for name in own} - set(target.columns)):
            raise SeuilError("corrected_label_has_no_column", names=unknown, source=table.source)
        flags = [
            as_text(table[name]).scatter(rows, [str(int(name in own)) for own in lists]) for name in target.columns
        ]
        return replace(table, frame=table.frame.with_columns(flags))
    column = table[target.columns[0]]
    if column.dtype.is_nested():
        cells = column.cast(pl.List(pl.String)).to_list()
        new = pl.Series([labels.get(row, cell) for row, cell in enumerate(cells)], dtype=pl.List(pl.String))
    else:
        written = written_lists(lists) if target.multilabel else pl.Series([own[0] for own in lists], dtype=pl.String)
        text = as_text(column).str.to_titlecase() if column.dtype == pl.Boolean and table.in_memory else as_text(column)
        new = text.scatter(rows, written)
    is_native = table.in_memory and column.dtype != pl.Null
    new = _as_type(new, column.dtype) if is_native else new
    return replace(table, frame=table.frame.with_columns(new.alias(target.columns[0])))


def _as_type(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Cells of a type if they all have such a value, and else as text."""
    if cells.dtype == dtype:
        return cells
    text = cells if dtype.is_nested() and cells.dtype.is_nested() else text_cells(cells.to_frame("cell")).to_series()
    if dtype == pl.Boolean:
        typed = text.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None, return_dtype=dtype)
    elif dtype.is_nested() and not text.dtype.is_nested():
        typed = text.str.split(" ").cast(dtype, strict=False) if isinstance(dtype, pl.List) else text.clear(len(text))
    else:
        typed = text.cast(dtype, strict=False) if dtype != pl.Null and not dtype.is_temporal() else text
    return typed if typed.null_count() == text.null_count() or text.dtype.is_nested() else text


def _written(values: Floats, column: Column, table: Table) -> pl.Series:
    """Quantities in the type of a table's column; or, in one of text, with its decimal mark."""
    dtype, numbers = table[column.name].dtype, pl.Series(values, nan_to_null=True)
    microseconds = (numbers * 1e6).round().cast(pl.Int64, strict=False)
    if isinstance(column.format, DateFormat):
        moments = microseconds.cast(pl.Datetime("us"))
        if isinstance(dtype, pl.Datetime) and dtype.time_zone:
            local = moments.dt.replace_time_zone(dtype.time_zone, ambiguous="earliest", non_existent="null")
            return (local if column.format.local else moments.dt.replace_time_zone("UTC")).cast(dtype)
        if dtype.is_temporal():
            return moments.cast(dtype) if dtype != pl.Date or not (values % 86_400 > 0).any() else moments
        if not (values % 86_400 > 0).any() and not column.format.utc_offset:
            return moments.dt.to_string("%Y-%m-%d")
        return moments.dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + ("Z" if column.format.utc_offset else ""))
    if isinstance(column.format, DurationFormat):
        if dtype.is_temporal():
            return (
                (microseconds * 1000).cast(pl.Time)
                if dtype == pl.Time
                else microseconds.cast(pl.Duration("us")).cast(dtype)
            )
        return pl.Series([None if own is None else f"{own:f} s" for own in numbers], dtype=pl.String)
    if dtype != pl.String:
        typed = numbers.cast(dtype, strict=False)
        return typed if typed.cast(pl.Float64).equals(numbers) else numbers
    assert isinstance(column.format, NumberFormat)
    mark = table.options.decimal or column.format.decimal or decimal_mark(table) or "."
    factor, sign = (100, " %") if "%" in column.format.signs else (1, "")
    texts = (np.format_float_positional(factor * value, 12, fractional=False, trim="-") for value in values)
    return pl.Series([None if text == "nan" else text.replace(".", mark) + sign for text in texts], dtype=pl.String)
