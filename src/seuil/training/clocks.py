"""Which columns run with time, so that the rows to be predicted will lie beyond the training values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from seuil.arrays import Floats
from seuil.features.columns import Column, Values

_IN_STEP = 0.95  # the rank correlation of two columns that tell the same time
_LOOSELY = {"date": 0.2, "number": 0.8}  # the rank correlation with time from which a column may leave its range
_LEAST_VALUES = 4  # a number with fewer is a flag or a grade, even if it changed with time
_SURVEYED_ROWS = 20_000
_LAST_TENTH = 0.18  # of a clock's range, the most that its last tenth of rows takes: 0.09 if even, 0.22 if normal
_UNIX_SECONDS = (6e8, 2.5e9)  # 1989 to 2049
_COMPACT_DATES = (1989_01_01, 2049_12_31)
_BIRTH_NAME = re.compile(r"birth|naissance|(?:^| )(?:born|dob)(?: |$)")
_TIME_NAME = re.compile(
    r"(?:^| )(?:t|ts|timestamp|time|datetime|date|epoch|day|week|month|quarter|year|period|step|seq|sequence|counter"
    r"|horodatage|jour|semaine|mois|trimestre|ann[ée]e|p[ée]riode|compteur)(?: (?:no|num|number|index|of year))?$"
)


@dataclass(frozen=True)
class Clock:
    """How a column runs with time."""

    certain: bool  # it keeps step with the rows' own time. If not, new rows may as well fall within its range
    direction: int = 1  # −1 if it falls


def find_clocks(columns: Sequence[Column], cells: Sequence[Values], times: Floats | None) -> dict[int, Clock]:
    """By position, the columns that run with the rows' `times`; without those, the columns that may run with time."""
    numeric = [k for k, column in enumerate(columns) if column.role in ("date", "number") and _varies(cells[k])]
    if times is not None:
        found = {k: _against_time(columns[k], cells[k], times) for k in numeric}
        return {k: clock for k, clock in found.items() if clock is not None}
    dates = [k for k in numeric if columns[k].role == "date" and not _BIRTH_NAME.search(_words(columns[k].name))]
    numbers = [
        k
        for k in numeric
        if columns[k].role == "number"
        and (_reads_as_time(columns[k].name, cells[k]) or any(in_step(cells[k], cells[date]) for date in dates))
    ]
    return dict.fromkeys(sorted(dates + numbers), Clock(certain=False))


def in_step(one: Floats, other: Floats) -> bool:
    """Whether two columns rise together so closely that they tell the same time."""
    return _rank_correlation(one, other) >= _IN_STEP


def _against_time(column: Column, values: Floats, times: Floats) -> Clock | None:
    correlation = _rank_correlation(values, times)
    if abs(correlation) < _LOOSELY[column.role]:
        return None
    if column.role == "number" and not _named_as_time(column.name) and _distinct(values) < _LEAST_VALUES:
        return None
    # A date never runs backwards, though a file's rows may.
    return Clock(abs(correlation) >= _IN_STEP, -1 if correlation < 0 and column.role == "number" else 1)


def _reads_as_time(name: str, values: Floats) -> bool:
    """Whether numbers are Unix times or dates such as 20240131; or are named as a time, and spread as evenly as one."""
    known = values[~np.isnan(values)]
    low, high = known.min(), known.max()
    if _COMPACT_DATES[0] <= low and high <= _COMPACT_DATES[1] and (known % 10_000 <= 12_31).all():
        return True
    unix = any(_UNIX_SECONDS[0] * unit <= low and high <= _UNIX_SECONDS[1] * unit for unit in (1, 1e3, 1e6, 1e9))
    if not (unix or _named_as_time(name)):
        return False
    # A duration or an amount thins out towards its largest values. The readings of a clock go on to the last.
    first, upper_decile, last = np.quantile(known, [0.01, 0.9, 0.99])
    return bool(last - upper_decile <= _LAST_TENTH * (last - first))


def _named_as_time(name: str) -> bool:
    words = _words(name)
    return bool(_TIME_NAME.search(words)) and not _BIRTH_NAME.search(words)


def _words(name: str) -> str:
    """A name such as `orderDate` or `order_date`, as lower-case words."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def _varies(values: Floats) -> bool:
    return bool(np.fmin.reduce(values) < np.fmax.reduce(values))


def _distinct(values: Floats) -> int:
    return len(np.unique(values[~np.isnan(values)]))


def _rank_correlation(one: Floats, other: Floats) -> float:
    """Spearman's, over the rows that have both values; 0 where it is undefined."""
    step = 1 + len(one) // _SURVEYED_ROWS
    pairs = pl.DataFrame({"one": one[::step], "other": other[::step]}).drop_nans()
    correlation = pairs.select(pl.corr("one", "other", method="spearman")).item()
    return float(np.nan_to_num(correlation or 0.0))
