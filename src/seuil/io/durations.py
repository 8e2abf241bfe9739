"""Durations and times of day, in seconds: 09:30, 9:30 PM, 2h15, 45 min, 1 day, 2:00:00 or P1DT2H."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from seuil.arrays import Floats
from seuil.io.clock_text import ticks_per_second
from seuil.io.date_grammar import DAY
from seuil.io.numbers import NumberFormat, Parsed, distinct_texts, filled_text
from seuil.io.shapes import SameShape, read_text, read_texts
from seuil.io.table import ReadOptions, Table
from seuil.persistence.schema import stored

_UNITS = {
    365.25 * DAY: r"y|yrs?|years?|ans?|années?",
    365.25 * DAY / 12: r"months?|mois",
    7.0 * DAY: r"w|wks?|weeks?|semaines?",
    1.0 * DAY: r"d|days?|j|jours?",
    3600.0: r"h|hrs?|hours?|heures?",
    60.0: r"m|mn|mins?|minutes?",
    1.0: r"s|secs?|seconds?|secondes?",
    1e-3: r"ms",
}
_AMOUNT = r"\d+(?:\.\d+|,(?:\d\d?|\d{4,})(?!\d))?"
_CLOCK = r"(?P<hour>\d+):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
# Left for `re` to compile when a date or a duration is met, which spares other jobs the time.
_FORMS = (
    # Python and pandas write minus one hour as `-1 day, 23:00:00`.
    rf"(?P<days>-?\d+)\s*(?:days?|jours?|[dj]),?\s+\+?{_CLOCK}",
    rf"(?P<minus>-)?{_CLOCK}",
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d))?)?\s?(?P<half>[ap])\.?m\.?",
    r"(?P<minus>-)?(?P<hour>\d+)\s?(?-i:h|H(?=\d\d$))\s?(?P<minute>\d\d)",
    rf"(?P<minus>-)?P(?:(?P<days>{_AMOUNT})D|(?=T\d))"
    rf"(?:T(?:(?P<hour>{_AMOUNT})H)?(?:(?P<minute>{_AMOUNT})M)?(?:(?P<second>{_AMOUNT})S)?)?",
)
_FIELDS = {"days": DAY, "hour": 3600, "minute": 60, "second": 1}
# A unit of one letter is a small one: `3D` and `4S` are codes.
_TERM = re.compile(rf"({_AMOUNT})\s?([a-zé]|[^\W\d_]{{2,8}})(?![^\W\d_])\.?,?\s*(?:(?:and|et)\s)?")
# What a spreadsheet, a database and pandas count a duration in, once it is a bare number.
_MACHINE_UNITS = np.array([DAY, 1, 1e-3, 1e-6, 1e-9])
_SLACK = 2.0


@stored("duration_format")
@dataclass(frozen=True)
class DurationFormat:
    """How a column of durations or times of day was written in training."""

    unit: float | None = None  # the seconds in the one unit that all its cells had, as in `45 min`
    shortest: float = 0.0  # of those that are not 0
    longest: float = 0.0
    whole_minutes: bool = False

    @classmethod
    def fit(cls, table: Table, name: str) -> Self:
        """The format of a table's column."""
        column = table[name]
        if column.dtype in (pl.Duration, pl.Time):
            seconds, units = _typed_seconds(column), np.empty(0)
        else:
            seconds, units = read_texts(distinct_texts(column), duration_readings, 2)
            units = np.unique(units[~np.isnan(seconds)])
        sizes = np.abs(seconds[np.abs(seconds) > 0])
        unit = float(units[0]) if len(units) == 1 and not np.isnan(units[0]) else None
        if not len(sizes):
            return cls(unit)
        return cls(unit, float(sizes.min()), float(sizes.max()), not (sizes % 60).any())

    def parse(self, table: Table, name: str) -> Parsed:
        """A column's cells, in seconds."""
        column = table[name]
        if column.dtype in (pl.Duration, pl.Time):
            return Parsed.clean(_typed_seconds(column))
        text = filled_text(column)
        cells = text.unique().drop_nulls()
        parsed = Parsed.from_distinct(text, cells, read_texts(cells, duration_readings, 2)[0])
        if not parsed.strays.any():
            return parsed
        numbers = NumberFormat().parse(table, name).values
        seconds = self.of_numbers(numbers)
        bare = np.abs(numbers) > 0
        # If many fit no unit, the column is in one of its own, and the others fit by chance.
        return parsed if 4 * np.isnan(seconds[bare]).sum() > bare.sum() else parsed.completed(seconds)

    def parse_one(self, cell: str | float, options: ReadOptions) -> float:
        """One cell, in seconds; NaN if it is no duration."""
        if isinstance(cell, str) and not np.isnan(seconds := read_text(cell, duration_readings, 2)[0, 0]):
            return float(seconds)
        return float(self.of_numbers(np.array([NumberFormat().parse_one(cell, options)]))[0])

    def of_numbers(self, numbers: Floats) -> Floats:
        """Bare numbers, in the unit of training, or else in the only one that makes them like its durations."""
        if self.unit is not None:
            return numbers * self.unit
        with np.errstate(over="ignore"):
            candidates = np.round(numbers[:, None] * _MACHINE_UNITS, 6)
        fits = (np.abs(candidates) >= self.shortest / _SLACK) & (np.abs(candidates) <= self.longest * _SLACK)
        if self.whole_minutes and DAY / 2 < self.longest < DAY:  # times of day, which people also write as 1530
            fits[(numbers % 1 == 0) & (numbers < 2400)] = False
        seconds = np.where(fits, candidates, 0).sum(axis=1)
        return np.where((fits.sum(axis=1) == 1) | (numbers == 0), seconds, np.nan)


def duration_share(cells: pl.Series) -> float:
    """The share of these texts that read as durations. Amounts in `m` alone are taken for metres."""
    seconds = read_texts(cells, duration_readings, 2)[0]
    return float((~np.isnan(seconds) & ~cells.str.contains(r"^[\d.,]+\s?m$").to_numpy()).mean())


def duration_readings(cells: SameShape) -> tuple[Floats, float] | None:
    """The cells in seconds; and the seconds in their unit, if they have just one."""
    match = next(filter(None, (re.fullmatch(form, cells.example, re.IGNORECASE) for form in _FORMS)), None)
    if match is None:
        return _sum_of_terms(cells)
    written = {name: text for name, text in match.groupdict().items() if text is not None}
    amounts = {name: cells.numbers(match.span(name)) for name in _FIELDS if name in written}
    if "half" in written:
        hour = amounts["hour"] % 12 + (12 if written["half"].lower() == "p" else 0)
        amounts["hour"] = np.where(amounts["hour"] <= 12, hour, np.nan)
    seconds = sum((amount * _FIELDS[name] for name, amount in amounts.items()), np.zeros(len(cells)))
    if ":" in cells.example and "minute" in amounts:
        seconds[amounts["minute"] >= 60] = np.nan
    return -seconds if "minus" in written else seconds, np.nan


def _sum_of_terms(cells: SameShape) -> tuple[Floats, float] | None:
    """Cells such as `1 day 3 hours`."""
    text, seconds, units = cells.example, np.zeros(len(cells)), []
    position = int(text.startswith("-"))
    while position < len(text):
        term = _TERM.match(text, position)
        unit = term and next((size for size, names in _UNITS.items() if re.fullmatch(names, term[2].lower())), None)
        if not term or not unit:
            return None
        seconds += cells.numbers(term.span(1)) * unit
        units.append(unit)
        position = term.end()
    if not units:
        return None
    return -seconds if text.startswith("-") else seconds, units[0] if len(units) == 1 else np.nan


def _typed_seconds(column: pl.Series) -> Floats:
    return np.asarray(column.to_physical().cast(pl.Float64).to_numpy() / ticks_per_second(column.dtype))
