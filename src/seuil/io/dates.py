"""Cells as moments, in seconds since 1970."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Self, cast

import numpy as np
import polars as pl

from seuil.arrays import Bools, Floats
from seuil.errors import SeuilError
from seuil.io.date_grammar import DAY, POSIX_CENTURY, date_readings
from seuil.io.numbers import NumberFormat, Parsed, filled_text
from seuil.io.shapes import Grammar, read_text, read_texts
from seuil.io.table import DateOrder, ReadOptions, Table, first_row_among, within_calendar
from seuil.messages import Message, say
from seuil.persistence.schema import stored

_YEAR = 365.25 * DAY
_REACH = 30 * _YEAR  # a bare number is a date if it lies this near those of training
_SPREADSHEET_1970 = 25_569
_JULIAN_1970 = 2_440_587.5
_LAST_SERIAL = 2_958_466  # the end of 9999
_UNIX_UNITS = (1.0, 1e3, 1e6, 1e9)
_SHORT_DATE = r"^\d\d[-/.]\d\d[-/.]\d\d(?:$|\D)"
_PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?")


@stored("date_format")
@dataclass(frozen=True)
class DateFormat:
    """How a column of dates was written in training. With its defaults, times with an offset are brought to UTC."""

    first: float = -10 * _YEAR
    last: float = 70 * _YEAR
    century: int = POSIX_CENTURY  # the first of the hundred years that two digits can mean
    whole_days: bool = False
    local: bool = False  # whether times had no offset from UTC, so that an offset is now set aside
    utc_offset: float | None = None  # if they had: the commonest, in seconds, which a time without one is given

    @classmethod
    def fit(cls, table: Table, name: str) -> tuple[Self, DateOrder | None]:
        """The format of a table's column, and its order of day and month if that matters."""
        clock, offsets = cls()._clock_times(table, name, None)
        if (century := _earlier_century(clock.values)) is not None:
            clock, offsets = cls(century=century)._clock_times(table, name, None)
        known = np.isfinite(clock.values)
        if not known.any():
            return cls(), None
        moments, stated = clock.values[known], offsets[known & ~np.isnan(offsets)]
        first, last = float(moments.min()), float(moments.max())
        century = POSIX_CENTURY if last - first > 98 * _YEAR else int(1970 + (first + last) / 2 / _YEAR - 49.5)
        found = cls(first, last, century, not (moments % DAY).any(), local=2 * len(stated) < len(moments))
        if not found.local:
            values, counts = np.unique(stated, return_counts=True)
            found = replace(found, utc_offset=float(values[counts.argmax()]))
        return found, cast(DateOrder | None, clock.notation)

    def parse(self, table: Table, name: str, order: DateOrder | None = None) -> Parsed:
        """A column's cells, as moments. The option says whether the day comes first; else the cells; else `order`."""
        clock, offsets = self._clock_times(table, name, order)
        doubt = clock.doubt or self._zone_doubt(table, name, offsets[~np.isnan(clock.values)])
        return replace(clock, values=self._moments(clock.values, offsets), doubt=doubt)

    def parse_one(self, cell: str | float, options: ReadOptions, order: DateOrder | None = None) -> float:
        """One cell, as a moment; NaN if it is none, or could be two."""
        text = cell if isinstance(cell, str) else repr(cell).removesuffix(".0")
        if _PLAIN_ISO.fullmatch(text):  # what most programs send, read several times faster than by the grammar
            with suppress(ValueError):
                return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp() - (self.utc_offset or 0.0)
        day_first, month_first, offsets = read_text(text, self._grammar(options.dates or order), 3)
        order = options.dates or _proven_order(day_first, month_first) or order
        if order in (None, "year-first") and abs(day_first[0] - month_first[0]) > 0:
            return np.nan
        clock = month_first if order == "month-first" else day_first
        is_short = not options.dates and re.match(_SHORT_DATE, text)
        if is_short and self._fit_better(read_text(text, self._grammar("year-first"), 3)[0], clock):
            return np.nan
        if np.isnan(clock[0]):
            clock, offsets = self._of_numbers(np.array([NumberFormat(small=True).parse_one(cell, options)]))
        return float(self._moments(clock, offsets)[0])

    def _grammar(self, order: DateOrder | None) -> Grammar:
        return partial(date_readings, century=self.century, year_first=order == "year-first")

    def _fit_better(self, others: Floats, moments: Floats) -> bool:
        """Whether another reading keeps within the years of training, while many of these moments come before them."""
        within = (others > self.first - _YEAR) & (others < self.last + 5 * _YEAR)
        return bool(within.all() and (moments < self.first - _YEAR).mean() > 1 / 3)

    def _year_first_doubt(self, table: Table, name: str, cells: pl.Series, moments: Floats) -> Message | None:
        """A warning if dates such as 23-05-12 seem to start with their year: by training, or by their own spread."""
        is_short = cells.str.contains(_SHORT_DATE)
        if table.options.dates or not is_short.any():
            return None
        short, moments = cells.filter(is_short), moments[is_short.to_numpy()]
        others = read_texts(short, self._grammar("year-first"), 3)[0]
        ends_in_days = short.str.slice(6, 2).n_unique() >= 20 and 3 * np.ptp(others) < np.ptp(moments)
        if ends_in_days or self._fit_better(others, moments):
            return say("maybe_year_first", place=table.place(name).whole(), value=short.min())
        return None

    def _moments(self, clock: Floats, offsets: Floats) -> Floats:
        return clock if self.local else clock - np.where(np.isnan(offsets), self.utc_offset or 0.0, offsets)

    def _zone_doubt(self, table: Table, name: str, offsets: Floats) -> Message | None:
        if self.local and not self.whole_days and (np.abs(offsets) > 0).any():
            return say("offset_set_aside", place=table.place(name).whole())
        if self.utc_offset and np.isnan(offsets).any():
            hours, minutes = divmod(round(abs(self.utc_offset) / 60), 60)
            offset = f"{'-' if self.utc_offset < 0 else '+'}{hours:02}:{minutes:02}"
            return say("offset_assumed", place=table.place(name).whole(), offset=offset)
        return None

    def _clock_times(self, table: Table, name: str, learnt: DateOrder | None) -> tuple[Parsed, Floats]:
        """The time that each cell's own clock shows, and its seconds ahead of UTC: NaN if it does not say."""
        column = table[name]
        if column.dtype in (pl.Date, pl.Datetime):
            return _typed_clock_times(within_calendar(column))
        text = filled_text(column)
        cells = text.unique().drop_nulls()
        day_first, month_first, offsets = read_texts(cells, self._grammar(table.options.dates or learnt), 3)
        order, doubt = _order(table, name, text, cells, day_first, month_first, learnt)
        moments = month_first if order == "month-first" else day_first
        doubt = doubt or self._year_first_doubt(table, name, cells, moments)
        clock = Parsed.from_distinct(text, cells, moments)
        if np.isnan(offsets).all():
            offsets = np.full(len(text), np.nan)
        else:
            offsets = Parsed.from_distinct(text, cells, offsets).values
        if clock.strays.any():
            moments, their_offsets = self._of_numbers(NumberFormat(small=True).parse(table, name).values)
            clock, offsets = clock.completed(moments), np.where(clock.strays, their_offsets, offsets)
        return replace(clock, notation=order, doubt=doubt), offsets

    def _of_numbers(self, numbers: Floats) -> tuple[Floats, Floats]:
        """Bare numbers as a spreadsheet's serial days, Julian days or Unix times: whichever is most like training."""
        days = np.where((numbers > 60) & (numbers < _LAST_SERIAL), numbers, np.nan)
        counted = [np.round((days - start) * DAY, 3) for start in (_SPREADSHEET_1970, _JULIAN_1970)]
        unix = [np.where(np.abs(numbers) >= max(1e7, DAY * unit), numbers / unit, np.nan) for unit in _UNIX_UNITS]
        candidates = np.nan_to_num(np.column_stack([*counted, *unix]), nan=1e300, posinf=1e300, neginf=1e300)
        distances = np.maximum(self.first - candidates, candidates - self.last).clip(0)
        if self.whole_days:
            distances += np.where(candidates % DAY > 0, _REACH / 2, 0)
        rows, best = np.arange(len(numbers)), distances.argmin(axis=1)
        moments = np.where(distances[rows, best] <= _REACH, candidates[rows, best], np.nan)
        return moments, np.where(best > 0, 0.0, np.nan)  # only a spreadsheet counts in local time


def date_share(cells: pl.Series) -> float:
    """The share of these texts that read as dates."""
    return float((~np.isnan(read_texts(cells, date_readings, 3)[:2]).all(axis=0)).mean()) if len(cells) else 1.0


def clocks_as_dates(column: pl.Series) -> Parsed:
    """A sheet's times or durations as moments of 1900, which is how the models of format 1 learnt them."""
    days = column.cast(pl.Duration("ms")).dt.total_milliseconds().cast(pl.Float64).to_numpy() / (1000 * DAY)
    # Spreadsheets count a 29 February 1900, their day 60.
    return Parsed.clean(np.round((days + (days < 60) - _SPREADSHEET_1970) * DAY, 3))


def _earlier_century(moments: Floats) -> int | None:
    """Where to start counting years of two digits, if they run across the usual limit as birth dates do."""
    years = np.unique(1970 + np.floor(moments[np.isfinite(moments)] / _YEAR))
    if len(years) < 2 or not POSIX_CENTURY + 85 < years[-1] < POSIX_CENTURY + 100:
        return None
    gaps = np.diff(years)
    return int(years[gaps.argmax() + 1]) - 101 if gaps.max() > max(5, 2 * (years[0] + 100 - years[-1])) else None


def _typed_clock_times(column: pl.Series) -> tuple[Parsed, Floats]:
    def seconds(moments: pl.Series) -> Floats:
        unit = moments.dtype.time_unit if isinstance(moments.dtype, pl.Datetime) else "s"
        if unit == "ms":  # in which a far date may not fit as microseconds
            return np.asarray(moments.dt.epoch("ms").cast(pl.Float64).to_numpy() / 1e3)
        return np.asarray(moments.dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6)

    if not isinstance(column.dtype, pl.Datetime) or column.dtype.time_zone is None:
        return Parsed.clean(seconds(column)), np.full(len(column), np.nan)
    clock = seconds(column.dt.replace_time_zone(None))
    return Parsed.clean(clock), np.round(clock - seconds(column))


def _order(
    table: Table,
    name: str,
    text: pl.Series,
    cells: pl.Series,
    day_first: Floats,
    month_first: Floats,
    learnt: DateOrder | None,
) -> tuple[DateOrder | None, Message | None]:
    """A column's order of day and month, and a warning if cells that could have either do not get that of training."""

    def first_row(among: Bools) -> int:
        return first_row_among(text, cells.filter(pl.Series(among)))

    only_day_first = ~np.isnan(day_first) & np.isnan(month_first)
    only_month_first = ~np.isnan(month_first) & np.isnan(day_first)
    if not table.options.dates and only_day_first.any() and only_month_first.any():
        one, other = first_row(only_day_first), first_row(only_month_first)
        raise SeuilError("mixed_dates", place=table.place(name).at(max(one, other)), one=text[one], other=text[other])

    proven = _proven_order(day_first, month_first)
    order = table.options.dates or proven or cast(DateOrder | None, table.earlier_notation(name)) or learnt
    ambiguous = np.abs(day_first - month_first) > 0
    if order in (None, "year-first") and ambiguous.any():
        row = first_row(ambiguous)
        raise SeuilError("ambiguous_date", place=table.place(name).at(row), value=text[row])
    if order and (proven or ambiguous.any()):
        table.record_notation(name, order)
    if ambiguous.any() and learnt and order != learnt and not table.options.dates:
        return order, say("other_date_order", place=table.place(name).whole(), now=order, before=learnt)
    return order, None


def _proven_order(day_first: Floats, month_first: Floats) -> DateOrder | None:
    """The order that some cell needs in order to be a date."""
    if (~np.isnan(day_first) & np.isnan(month_first)).any():
        return "day-first"
    return "month-first" if (~np.isnan(month_first) & np.isnan(day_first)).any() else None
