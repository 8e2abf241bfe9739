"""The ways in which people and programs write a date, in English and in French."""

import re

import numpy as np

from seuil.arrays import Array, Floats
from seuil.io.shapes import SameShape

DAY = 86_400
POSIX_CENTURY = 1969  # a year of two digits is from 1969 to 2068

# How each month's name starts.
_MONTHS = ("jan", "f[eé][bv]", "mar", "a[pv]r", "ma[iy]", "jun|juin", "jul|juil", "aug|ao[uû]", "sep", "oct", "nov")
_MONTH_STARTS = tuple(re.compile(start, re.IGNORECASE) for start in (*_MONTHS, "d[eé]c"))
# Beside a year alone, a month must be spelt rightly: `Market 2024` is no date.
_MONTH_NAME = (
    r"jan(?:v|vier|uary)?|feb(?:ruary)?|f[eé]v(?:r|rier)?|mar(?:s|ch)?|a[pv]r(?:il)?|ma[iy]|june?|juin|july?"
    r"|juil(?:l|let)?|aug(?:ust)?|ao[uû]t?|sep(?:t|tember|tembre)?|oct(?:ober|obre)?|nov(?:ember|embre)?"
    r"|d[eé]c(?:ember|embre)?"
)
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "est": -5, "edt": -4, "pst": -8, "pdt": -7}

_WORD = r"[^\W\d_]{3,9}"
_WEEKDAY = r"(?:le\s+)?(?:(?:mon|tue|wed|thu|fri|sat|sun|lun|mar|mer|jeu|ven|sam|dim)[a-z]*\.?,?\s+)?"
_ORDINAL = r"(?:er|st|nd|rd|th)?"
_ZONE = (
    rf"\s?(?P<zone>{'|'.join(_ZONE_HOURS)})?"
    r"(?:(?P<sign>[+-])(?P<zone_hours>\d\d?):?(?P<zone_minutes>\d\d)?)?(?:\s?utc|\s?\[[\w/+-]+\]|\s\(\D+\))?"
)
_CLOCK = (
    r"(?P<hour>\d\d?)(?:(?::|\s?h\s?)(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?|\s?h|(?=\s?[ap]\.?m))"
    rf"\s?(?:(?P<half>[ap])\.?m\.?)?{_ZONE}"
)
_TIME = rf"(?:(?:[t,:_\s]+|,?\s(?:à|at|-)\s){_CLOCK})?"
# Left for `re` to compile when a date or a duration is met, which spares other jobs the time.
_FORMS = (
    # The day, the month and the year, in some order.
    rf"{_WEEKDAY}(?P<left>\d{{1,4}}|{_WORD}){_ORDINAL}(?:[-/.\s]+|\sof\s)(?P<middle>\d\d?|{_WORD}){_ORDINAL}"
    rf"[-/.,\s]+(?P<right>\d{{1,4}}){_TIME}",
    rf"(?P<day>\d\d?)(?P<month>{_MONTH_NAME})(?P<year>\d{{4}}|\d\d){_TIME}",
    rf"(?P<year>\d{{4}})\s?[年년]\s?(?P<month>\d\d?)\s?[月월]\s?(?P<day>\d\d?)\s?[日일]{_TIME}",
    rf"{_WEEKDAY}(?P<month>{_MONTH_NAME})\s+(?P<day>\d\d?)\s{_CLOCK}\s(?P<year>\d{{4}})",
    # In the forms that a code could have too, the year must be a near one.
    r"(?P<near_year>\d{4})(?P<month>\d\d)(?P<day>\d\d)"
    rf"(?:(?:[t_\s]|(?=\d{{6}}))(?P<hour>\d\d):?(?P<minute>\d\d):?(?P<second>\d\d)?{_ZONE})?",
    rf"(?P<near_year>\d{{4}})(?:[-/m]|\s(?=\D))(?P<month>\d\d|{_MONTH_NAME})",
    rf"(?P<month>\d\d?(?=[-/])|{_MONTH_NAME})\.?[-/,\s]+(?P<near_year>\d{{4}})",
    rf"(?P<month>{_MONTH_NAME})\.?-(?P<year>\d\d)",
    r"(?P<near_year>\d{4})[-/\s]?[qt](?P<quarter>\d)",
    r"[qt](?P<quarter>\d)[-/\s](?P<near_year>\d{4})",
    r"(?P<near_year>\d{4})-?w(?P<week>\d\d)",
)
_NEAR_YEARS = (1900, 2100)
_LONGEST = 100


def date_readings(
    cells: SameShape, century: int = POSIX_CENTURY, year_first: bool = False
) -> tuple[Floats, Floats, Floats | float] | None:
    """The cells' clock times in seconds since 1970, day first and month first; and their seconds ahead of UTC.

    A month, a quarter or a week is its first day. A year of two digits is one of the hundred from `century`.
    It is the last field of `01/02/03`, unless `year_first`.
    """
    matches = (re.fullmatch(form, cells.example, re.IGNORECASE) for form in _FORMS if len(cells.example) <= _LONGEST)
    match = next(filter(None, matches), None)
    if match is None:
        return None
    fields = _Fields(cells, match)
    time, offset = fields.time_of_day(), fields.utc_offset()
    if not fields.has("left"):
        moments = fields.midnight("near_year" if fields.has("near_year") else "year", "month", "day", century) + time
        return moments, moments, offset
    left, middle = match["left"], match["middle"]
    day_first, month_first = ("right", "middle", "left"), ("right", "left", "middle")
    if left.isdigit() and (len(left) == 4 or (year_first and len(left) == 2 and len(match["right"]) <= 2)):
        orders = [("left", "middle", "right")]
    elif left.isdigit() and middle.isdigit():
        orders = [day_first, month_first]
    else:
        orders = [day_first if left.isdigit() else month_first]
    readings = [fields.midnight(*order, century) + time for order in orders]
    return readings[0], readings[-1], offset


class _Fields:
    """The fields that a form found in some cells."""

    def __init__(self, cells: SameShape, match: re.Match[str]) -> None:
        self.cells = cells
        self.match = match
        self.written = {name: text for name, text in match.groupdict().items() if text is not None}

    def has(self, name: str) -> bool:
        """Whether the cells have a field."""
        return name in self.written

    def number(self, name: str, absent: float = 0.0) -> Floats:
        """A field's value in each cell: NaN for a word."""
        if not self.has(name):
            return np.full(len(self.cells), absent)
        if not self.written[name][0].isdigit():
            return np.full(len(self.cells), np.nan)
        return self.cells.numbers(self.match.span(name))

    def midnight(self, year_field: str, month_field: str, day_field: str, century: int) -> Floats:
        """The start of each date; NaN for one that no calendar has."""
        year, day = self._year(year_field, century), self.number(day_field, absent=1)
        if self.has("week"):  # ISO's first week holds the 4th of January, and 1970 began on a Thursday
            week, fourth = self.number("week"), _days(year, 1.0) + 3
            return np.where((week >= 1) & (week <= 53), (fourth - (fourth + 3) % 7 + 7 * (week - 1)) * DAY, np.nan)
        month = 3 * self.number("quarter") - 2 if self.has("quarter") else self._month(month_field)
        days = _days(year, month) + day - 1
        exists = (month >= 1) & (month <= 12) & (day >= 1) & (days < _days(year, month + 1))
        return np.where(exists, days * DAY, np.nan)

    def time_of_day(self) -> Floats | float:
        """Seconds since midnight; NaN for a time that no clock shows."""
        if not self.has("hour"):
            return 0.0
        hour, minute = self.number("hour"), self.number("minute")
        if self.has("half"):
            half_day = 12 if self.written["half"].lower() == "p" else 0
            # `14:30 PM` says the same thing twice, while `14:30 AM` contradicts itself.
            hour = np.where(hour <= (23 if half_day else 12), hour % 12 + half_day, np.nan)
        return np.where((hour <= 24) & (minute < 60), hour * 3600 + minute * 60 + self.number("second"), np.nan)

    def utc_offset(self) -> Floats | float:
        """Seconds ahead of UTC; NaN if the cells do not say."""
        if self.has("sign"):
            seconds = self.number("zone_hours") * 3600 + self.number("zone_minutes") * 60
            return -seconds if self.written["sign"] == "-" else seconds
        return 3600.0 * _ZONE_HOURS[self.written["zone"].lower()] if self.has("zone") else np.nan

    def _year(self, name: str, century: int) -> Floats:
        year, digits = self.number(name), len(self.written[name])
        if name == "near_year":  # databases put 9999 for "never"
            return np.where(((year >= _NEAR_YEARS[0]) & (year <= _NEAR_YEARS[1])) | (year == 9999), year, np.nan)
        if digits == 2:
            return century + (year - century) % 100
        return year if digits == 4 else year * np.nan

    def _month(self, name: str) -> Floats:
        for number, start in enumerate(_MONTH_STARTS, start=1):
            if start.match(self.written[name]):
                return np.full(len(self.cells), float(number))
        return self.number(name)


def _days(year: Floats, month: Floats | float) -> Floats:
    """The days from 1970 to the start of each month."""
    months: Array = (year - 1970) * 12 + month - 1
    known = ~np.isnan(months)
    days = np.where(known, months, 0).astype(np.int64).astype("datetime64[M]").astype("datetime64[D]")
    return np.where(known, days.astype(np.int64), np.nan)
