"""Numbers and dates as features that any scale, skew or outlier leaves well behaved."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from seuil.arrays import Array, Floats, Singles
from seuil.features.column_encoder import ColumnEncoder
from seuil.io.date_grammar import DAY
from seuil.kernels.ramps import fill_ramps
from seuil.kernels.threads import blocks
from seuil.persistence.schema import stored

FARTHEST = 4.0
_HUGE = 1e150
_CACHED_NUMBERS = 10_000  # whose features a processor's cache holds


@stored("number_encoder")
@dataclass(frozen=True)
class NumberEncoder(ColumnEncoder):
    """A standardised value, a ramp from 0 to 1 across each of several intervals, and a flag if values were missing.

    A weighted sum of ramps is any piecewise-linear function of the number, so even a linear model can bend.
    """

    role = "number"

    centre: float
    spread: float
    edges: Floats
    means: Floats  # of the ramps: they are centred, and so a missing value is 0 everywhere
    gaps: bool  # whether values were missing

    def __post_init__(self) -> None:
        if self.means.shape != (max(len(self.edges) - 1, 0),) or (np.diff(self.edges) <= 0).any() or self.spread <= 0:
            raise ValueError("the intervals do not fit")

    @classmethod
    def fit(cls, values: Floats, pieces: int) -> Self:
        """Edges are quantiles of the rows, and of the distinct values, which finds the detail beside a spike."""
        known = np.sort(values[~np.isnan(values)]).clip(-_HUGE, _HUGE)
        gaps = len(known) < len(values)
        distinct = np.unique(known)
        if len(distinct) < 2:
            return cls(float(distinct[0]) if len(distinct) else 0.0, np.inf, np.empty(0), np.empty(0), gaps)
        shares = np.linspace(0, 1, pieces // 2 + 1)
        edges = np.unique([side[(shares * (len(side) - 1)).round().astype(int)] for side in (known, distinct)])
        edges = _apart(edges, known, distinct, 0.5 / pieces)
        if len(edges) <= 2:  # a lone ramp would repeat the standardised value
            edges = edges[:0]
        # An outlier must not flatten the other values.
        low, high = known[[len(known) // 200, -1 - len(known) // 200]]
        body = known.clip(low, high) if low < high else known
        scale = np.abs(body).max()
        spread = float((body / scale).std() * scale) or np.inf
        means = _ramps(known[:: max(1, len(known) // 20_000)], edges).mean(axis=0)
        return cls(float(body.mean()), spread, edges, means, gaps)

    @classmethod
    def of_step(cls, values: Floats, low: float, high: float) -> Self:
        """An encoder that tells only the values up to `low` from those from `high` on."""
        known, edges = values[~np.isnan(values)], np.array([low, high])
        return cls(high, np.inf, edges, _ramps(known, edges).mean(axis=0), len(known) < len(values))

    @property
    def width(self) -> int:
        """How many features it gives."""
        return 1 + len(self.means) + int(self.gaps)

    def transform(self, values: Floats) -> Singles:
        """A dense row for each value."""
        features = np.empty((len(values), self.width), np.float32)
        self._alone.fill(features, [values])
        return features

    @cached_property
    def _alone(self) -> "NumberColumns":
        return NumberColumns([self], [0])

    def term(self, column: str, cell: float | str) -> str:
        """The column's name, with a sign for a high, a low or a missing value."""
        if math.isnan(float(cell)):
            return f"{column} ∅"
        return f"{column} ↑" if float(cell) > self.centre else f"{column} ↓"


class NumberColumns:
    """The encoders of several columns, applied together, so that one row costs no more steps than one cell."""

    def __init__(self, parts: Sequence[NumberEncoder], starts: Sequence[int]) -> None:
        """`starts` says where each one's features begin in a matrix."""
        ramps = np.array([len(part.means) for part in parts])
        self._starts = np.array(starts)
        self._centres, self._spreads = np.array([(part.centre, part.spread) for part in parts]).T
        self._gaps = np.flatnonzero([part.gaps for part in parts])
        self._flag_places = (self._starts + 1 + ramps)[self._gaps]
        self._bounds = np.cumsum([0, *ramps])
        self._ramps = np.hstack([np.array([part.edges[:-1], np.diff(part.edges), part.means]) for part in parts])

    def fill(self, matrix: Singles, cells: Sequence[Floats]) -> None:
        """Write the features of the columns' cells into a matrix."""
        for span in blocks(len(matrix), _CACHED_NUMBERS // len(self._starts)):
            values = np.array([own[span] for own in cells], np.float64).T.clip(-_HUGE, _HUGE).copy(order="C")
            missing = np.isnan(values)
            with np.errstate(over="ignore"):
                standardised = FARTHEST * np.tanh((values - self._centres) / self._spreads / FARTHEST)
            standardised[missing] = 0
            fill_ramps(values, self._bounds, self._starts + 1, self._ramps, matrix[span])
            matrix[span, self._starts] = standardised
            matrix[span, self._flag_places] = missing[:, self._gaps]


@stored("date_encoder")
@dataclass(frozen=True)
class DateEncoder(ColumnEncoder):
    """A moment as a number, with its month, its day of the week, and its hour when there are times."""

    role = "date"

    moment: NumberEncoder
    timed: bool  # whether some moments have a time of day

    @classmethod
    def fit(cls, values: Floats, pieces: int) -> Self:
        """Learn the range of the dates."""
        return cls(NumberEncoder.fit(values, pieces), bool((values % DAY > 0).any()))

    @property
    def width(self) -> int:
        """How many features it gives."""
        months, weekdays, day_of_month = 12, 7, 2
        return self.moment.width + months + weekdays + day_of_month + (24 if self.timed else 0)

    def transform(self, values: Floats) -> Singles:
        """A dense row for each moment."""
        seconds = np.nan_to_num(values)
        days = (seconds // DAY).astype("datetime64[D]")
        months = days.astype("datetime64[M]")
        cycles: list[tuple[Array, int]] = [(months.astype(np.int64), 12), (days.astype(np.int64), 7)]
        if self.timed:
            cycles.append((seconds // 3600, 24))
        angle = (days - months).astype(np.int64) * (2 * np.pi / 31)
        one_hot = [(count % length)[:, None] == np.arange(length) for count, length in cycles]
        calendar = np.column_stack([*one_hot, np.sin(angle) / 2, np.cos(angle) / 2]) * ~np.isnan(values)[:, None]
        return np.hstack([self.moment.transform(values), calendar], dtype=np.float32)


def _apart(edges: Floats, known: Floats, distinct: Floats, least: float) -> Floats:
    """Without the edges that leave under a share both of the rows and of the values between them and a neighbour.

    A ramp across so few would be a cliff.
    """
    ranks, kept = np.array([side.searchsorted(edges) / len(side) for side in (known, distinct)]).T, [0]
    for k in range(1, len(edges) - 1):
        if min((ranks[k] - ranks[kept[-1]]).max(), (ranks[-1] - ranks[k]).max()) >= least:
            kept.append(k)
    return np.asarray(edges[[*kept, len(edges) - 1]])


def _ramps(values: Floats, edges: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(((values[:, None] - edges[:-1]) / np.diff(edges)).clip(0, 1))
