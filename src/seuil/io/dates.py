"""Cells as moments, in seconds since 1970. Times with an offset are brought to UTC."""

from typing import cast

import numpy as np
import polars as pl

from seuil.errors import SeuilError
from seuil.io.numbers import Parsed, filled_text
from seuil.io.table import DateOrder, Table, first_true

_MONTHS = (
    "jan",
    "f[eé][bv]",
    "mar",
    "a[pv]r",
    "ma[iy]",
    "jun|juin",
    "jul|juil",
    "aug|ao[uû]",
    "sep",
    "oct",
    "nov",
    "d[eé]c",
)
_SHAPE = (
    r"^(?<a>\d{1,4}|\p{L}{3,9})(?:er)?[-/. ]+(?<b>\d{1,2}|\p{L}{3,9})[-/., ]+(?<c>\d{1,4})"
    r"(?:[t, ]+(?<hour>\d{1,2})[:h](?<minute>\d{2})(?::(?<second>\d{2}(?:\.\d+)?))? ?(?<half>[ap]m)?"
    r" ?(?:z|utc|(?<sign>[+-])(?<east>\d{2}):?(?<east_minutes>\d{2})?)?)?$"
)


def date_share(cells: pl.Series) -> float:
    """The share of these texts that read as dates."""
    day_first, month_first = _both_readings(cells)
    return 1 - day_first.fill_null(month_first).null_count() / max(len(cells), 1)


def parse_dates(table: Table, name: str, usual: DateOrder | None = None) -> tuple[Parsed, DateOrder | None]:
    """Read a column as dates, and say which order it has, if that matters.

    The option decides; else a day above 12 anywhere in the column; else the `usual` order, which a model remembers.
    """
    column = table[name]
    if column.dtype in (pl.Date, pl.Datetime):
        return Parsed.clean(column.dt.epoch("us") / 1e6), None
    text = filled_text(column)
    cells = text.unique().drop_nulls()
    day_first, month_first = _both_readings(cells)
    proofs = (day_first.is_not_null() & month_first.is_null(), month_first.is_not_null() & day_first.is_null())
    order = table.options.dates
    if not order and proofs[0].any() and proofs[1].any():
        one, other = (first_true(text.is_in(cells.filter(proof).implode())) for proof in proofs)
        raise SeuilError("mixed_dates", place=table.place(name).at(max(one, other)), one=text[one], other=text[other])
    proven: DateOrder | None = "day-first" if proofs[0].any() else "month-first" if proofs[1].any() else None
    order = order or proven or cast(DateOrder | None, table.settled(name)) or usual
    doubtful = (day_first != month_first).fill_null(False)
    table.settled(name, order if proven or doubtful.any() else None)
    if not order and doubtful.any():
        row = first_true(text.is_in(cells.filter(doubtful).implode()))
        raise SeuilError("ambiguous_date", place=table.place(name).at(row), value=text[row])
    chosen = month_first if order == "month-first" else day_first
    values = text.replace_strict(cells, chosen, default=None, return_dtype=pl.Float64)
    return Parsed(np.asarray(values.to_numpy()), (values.is_null() & text.is_not_null()).to_numpy()), order


def _both_readings(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    parts = cells.str.to_lowercase().str.extract_groups(_SHAPE).struct.unnest()
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")

    def amount(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64, strict=False).fill_null(0)

    hour = pl.when(pl.col("half").is_null()).then(amount("hour")).otherwise(amount("hour") % 12)
    hour = hour + 12 * (pl.col("half") == "pm").fill_null(False)
    offset = (amount("east") * 3600 + amount("east_minutes") * 60) * pl.when(pl.col("sign") == "-").then(-1).otherwise(
        1
    )
    clock = pl.when((hour <= 24) & (amount("minute") < 60)).then(hour * 3600 + amount("minute") * 60 + amount("second"))
    year_first, named = a.str.contains(r"^\d{4}$"), pl.any_horizontal(a.str.contains(r"\D"), b.str.contains(r"\D"))
    century = pl.when(c.str.len_chars() == 4).then(c).when(c.str.len_chars() == 2)
    year = pl.when(year_first).then(a).otherwise(century.then(pl.when(c < "69").then("20" + c).otherwise("19" + c)))

    def reading(month_first: bool) -> pl.Expr:
        swapped = ~year_first & pl.when(named).then(a.str.contains(r"\D")).otherwise(month_first)
        month = pl.when(swapped).then(a).otherwise(b)
        day = pl.when(year_first).then(c).when(swapped).then(b).otherwise(a)
        numbered = [pl.when(month.str.contains(f"^(?:{m})")).then(pl.lit(str(n))) for n, m in enumerate(_MONTHS, 1)]
        date = pl.concat_str(year, pl.coalesce(*numbered, month), day, separator="-").str.to_date(
            "%Y-%m-%d", strict=False
        )
        return (date.dt.epoch("s") + clock - offset).alias(str(month_first))

    day_first, month_first = parts.select(reading(False), reading(True))
    return day_first, month_first
