"""Numbers and dates in a few named bins."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, Self, get_args

import numpy as np

from seuil.arrays import Floats, Label
from seuil.inputs.labels import Labels

Period = Literal["day", "week", "month", "quarter", "year"]
PERIODS: tuple[Period, ...] = get_args(Period)
FEW_VALUES = 20  # a column with no more has a slice for each

_DAY = 86_400
_KEPT_DIGITS = 6


@dataclass(frozen=True)
class Histogram:
    """Coarse values and their counts. Those of several batches add up to that of all the rows."""

    values: Floats
    counts: Floats

    @classmethod
    def of(cls, values: Floats, dates: bool) -> Self:
        """Numbers to six digits, or moments in seconds as their days."""
        known = values[np.isfinite(values)]
        distinct, counts = np.unique(known // _DAY if dates else _rounded(known, _KEPT_DIGITS), return_counts=True)
        return cls(distinct, counts.astype(np.float64))

    def __add__(self, other: "Histogram") -> "Histogram":
        distinct, which = np.unique(np.append(self.values, other.values), return_inverse=True)
        return Histogram(distinct, np.bincount(which, np.append(self.counts, other.counts)).astype(np.float64))


@dataclass(frozen=True)
class NumberBins:
    """Each bin starts at an edge, and ends just before the next."""

    edges: tuple[float, ...]

    @classmethod
    def fit(cls, histogram: Histogram, count: int) -> Self:
        """So many bins of about as many rows, with edges as round as that allows."""
        values, below = histogram.values, np.append(0, histogram.counts.cumsum()) / histogram.counts.sum()
        starts = np.unique(np.abs(below[1:-1, None] - np.arange(1, count) / count).argmin(axis=0) + 1)
        edges = []
        for start in starts:
            rounds = (float(f"{values[start]:.{digits}g}") for digits in range(1, _KEPT_DIGITS + 1))
            near = (edge for edge in rounds if abs(below[values.searchsorted(edge)] - below[start]) <= 0.2 / count)
            edges.append(next((edge for edge in near if values[0] < edge <= values[-1]), float(values[start])))
        return cls(tuple(sorted(set(edges))))

    def labels(self, values: Floats) -> Labels:
        """Each value's bin, such as `[25, 40)`."""
        written = [np.format_float_positional(e, trim="-") if 1e-6 < abs(e) < 1e15 else f"{e:g}" for e in self.edges]
        names: list[Label] = [f"< {written[0]}", *(f"[{a}, {b})" for a, b in pairwise(written)), f"≥ {written[-1]}"]
        # A value on an edge may fall just under it in a file of single precision.
        edges = np.array([edge if edge.is_integer() else min(edge, float(np.float32(edge))) for edge in self.edges])
        return Labels(names, np.where(np.isnan(values), -1, edges.searchsorted(values, "right"))).without_unused()


@dataclass(frozen=True)
class DateBins:
    """Periods of the calendar. A week starts on Monday, and a bin of years may hold several."""

    period: Period
    years: int = 1

    @classmethod
    def fit(cls, histogram: Histogram, most: int) -> Self:
        """The shortest period that gives at most so many bins."""
        ladder = [*map(cls, PERIODS), *(cls("year", years) for years in (2, 5, 10, 20, 50, 100))]
        few = (bins for bins in ladder if len(np.unique(bins._numbers(histogram.values))) <= most)
        return next(few, ladder[-1])

    def labels(self, moments: Floats) -> Labels:
        """Each moment's period, such as `2024-03` or `2024-W10`."""
        known, codes = np.isfinite(moments), np.full(len(moments), -1)
        numbers, codes[known] = np.unique(self._numbers(moments[known] // _DAY), return_inverse=True)
        return Labels([self._name(number) for number in numbers.tolist()], codes)

    def _numbers(self, days: Floats) -> Floats:
        whole = days.astype(np.int64)
        if self.period in ("day", "week"):
            return np.asarray(whole if self.period == "day" else whole - (whole + 3) % 7)
        months = whole.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) + 12 * 1970
        length = {"month": 1, "quarter": 3, "year": 12 * self.years}[self.period]
        return np.asarray(months - months % length)

    def _name(self, number: int) -> str:
        if self.period in ("day", "week"):
            if self.period == "day":
                return str(np.datetime64(number, "D"))
            thursday = np.datetime64(number + 3, "D")  # a week belongs to the year of its Thursday
            its_year = thursday.astype("datetime64[Y]")
            return f"{its_year}-W{(thursday - its_year).astype(np.int64) // 7 + 1:02}"
        year, month = divmod(number, 12)
        if self.period == "year":
            return f"{year}–{year + self.years - 1}" if self.years > 1 else str(year)
        return f"{year}-{month + 1:02}" if self.period == "month" else f"{year}-Q{month // 3 + 1}"


def _rounded(values: Floats, digits: int) -> Floats:
    """To so many significant digits."""
    with np.errstate(divide="ignore"):
        steps = 10.0 ** (np.floor(np.log10(np.abs(values))).clip(-290) + 1 - digits)
    return np.asarray((values / steps).round() * steps)
