"""Cells as moments, in seconds since 1970. Times with an offset are brought to UTC."""

from typing import cast

import polars as pl

from seuil.errors import SeuilError
from seuil.io.numbers import Parsed, filled_text
from seuil.io.table import DateOrder, Table, first_row_among

# How each month's name starts, in English or in French.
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
# Three fields that are the day, the month and the year in some order; then perhaps a time, and its offset from UTC.
_DATE_PATTERN = (
    r"^(?<left>\d{1,4}|\p{L}{3,9})(?:er)?[-/. ]+(?<middle>\d{1,2}|\p{L}{3,9})[-/., ]+(?<right>\d{1,4})"
    r"(?:[t, ]+(?<hour>\d{1,2})[:h](?<minute>\d{2})(?::(?<second>\d{2}(?:\.\d+)?))? ?(?<am_pm>[ap]m)?"
    r" ?(?:z|utc|(?<offset_sign>[+-])(?<offset_hours>\d{2}):?(?<offset_minutes>\d{2})?)?)?$"
)
_CENTURY_PIVOT = "69"  # as in POSIX, a year of two digits is from 1969 to 2068


def date_share(cells: pl.Series) -> float:
    """The share of these texts that read as dates."""
    day_first, month_first = _both_readings(cells)
    return 1 - day_first.fill_null(month_first).null_count() / max(len(cells), 1)


def parse_dates(table: Table, name: str, default_order: DateOrder | None = None) -> tuple[Parsed, DateOrder | None]:
    """Read a column as dates, and say which order it has, if that matters.

    The option decides; else a day above 12 anywhere in the column; else `default_order`, which a model remembers.
    """
    column = table[name]
    if column.dtype in (pl.Date, pl.Datetime):
        return Parsed.clean(column.dt.epoch("us") / 1e6), None
    text = filled_text(column)
    cells = text.unique().drop_nulls()
    day_first, month_first = _both_readings(cells)
    only_day_first = day_first.is_not_null() & month_first.is_null()
    only_month_first = month_first.is_not_null() & day_first.is_null()
    if not table.options.dates and only_day_first.any() and only_month_first.any():
        one = first_row_among(text, cells.filter(only_day_first))
        other = first_row_among(text, cells.filter(only_month_first))
        raise SeuilError("mixed_dates", place=table.place(name).at(max(one, other)), one=text[one], other=text[other])

    proven: DateOrder | None = None
    if only_day_first.any():
        proven = "day-first"
    elif only_month_first.any():
        proven = "month-first"
    earlier = cast(DateOrder | None, table.earlier_notation(name))
    order = table.options.dates or proven or earlier or default_order
    ambiguous = (day_first != month_first).fill_null(False)
    if not order and ambiguous.any():
        row = first_row_among(text, cells.filter(ambiguous))
        raise SeuilError("ambiguous_date", place=table.place(name).at(row), value=text[row])
    if order and (proven or ambiguous.any()):
        table.record_notation(name, order)

    chosen = month_first if order == "month-first" else day_first
    return Parsed.from_distinct(text, cells, chosen), order


def _both_readings(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each cell's moment with the day first, and with the month first; null where it has no such reading."""
    fields = cells.str.to_lowercase().str.extract_groups(_DATE_PATTERN).struct.unnest()
    time_of_day = _time_of_day()
    utc_offset = _utc_offset()
    day_first, month_first = fields.select(
        day_first=_midnight(month_first=False) + time_of_day - utc_offset,
        month_first=_midnight(month_first=True) + time_of_day - utc_offset,
    )
    return day_first, month_first


def _midnight(*, month_first: bool) -> pl.Expr:
    """The start of a date, in seconds. A leading year or a month in letters overrides `month_first`."""
    left, middle, right = pl.col("left"), pl.col("middle"), pl.col("right")
    year_is_left = left.str.contains(r"^\d{4}$")
    left_is_word = left.str.contains(r"\D")
    has_month_name = pl.any_horizontal(left_is_word, middle.str.contains(r"\D"))
    month_is_left = ~year_is_left & pl.when(has_month_name).then(left_is_word).otherwise(month_first)

    year = pl.when(year_is_left).then(left).otherwise(_full_year(right))
    month = pl.when(month_is_left).then(left).otherwise(middle)
    day = pl.when(year_is_left).then(right).when(month_is_left).then(middle).otherwise(left)
    written = pl.concat_str(year, _month_number(month), day, separator="-")
    return written.str.to_date("%Y-%m-%d", strict=False).dt.epoch("s")


def _full_year(year: pl.Expr) -> pl.Expr:
    """A year of two or four digits, in four digits; null for any other length."""
    with_century = pl.when(year < _CENTURY_PIVOT).then("20" + year).otherwise("19" + year)
    digits = year.str.len_chars()
    return pl.when(digits == 4).then(year).when(digits == 2).then(with_century)


def _month_number(month: pl.Expr) -> pl.Expr:
    """A month's name as its number, in text. Anything else stays as it is."""
    by_name = [
        pl.when(month.str.contains(f"^(?:{start})")).then(pl.lit(str(number)))
        for number, start in enumerate(_MONTHS, start=1)
    ]
    return pl.coalesce(*by_name, month)


def _time_of_day() -> pl.Expr:
    """Seconds since midnight; null for a time that no clock shows."""
    hour, minute, second = _number_or_zero("hour"), _number_or_zero("minute"), _number_or_zero("second")
    am_pm = pl.col("am_pm")
    hour = pl.when(am_pm.is_null()).then(hour).when(am_pm == "am").then(hour % 12).otherwise(hour % 12 + 12)
    return pl.when((hour <= 24) & (minute < 60)).then(hour * 3600 + minute * 60 + second)


def _utc_offset() -> pl.Expr:
    """Seconds ahead of UTC."""
    sign = pl.when(pl.col("offset_sign") == "-").then(-1).otherwise(1)
    return (_number_or_zero("offset_hours") * 3600 + _number_or_zero("offset_minutes") * 60) * sign


def _number_or_zero(field: str) -> pl.Expr:
    return pl.col(field).cast(pl.Float64, strict=False).fill_null(0)
