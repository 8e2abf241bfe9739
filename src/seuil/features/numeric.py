"""Numbers and dates as features that any scale, skew or outlier leaves well behaved."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from seuil.arrays import Array, Floats, Singles
from seuil.features.column_encoder import ColumnEncoder
from seuil.persistence.schema import stored

_DAY = 86_400
_FARTHEST = 4.0
_HUGE = 1e150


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
        missing, bounded = np.isnan(values), values.clip(-_HUGE, _HUGE)
        features = np.empty((len(values), self.width), np.float32)
        with np.errstate(over="ignore"):
            features[:, 0] = _FARTHEST * np.tanh((bounded - self.centre) / self.spread / _FARTHEST)
        features[:, 1 : 1 + len(self.means)] = _ramps(bounded, self.edges) - self.means
        features[missing] = 0
        if self.gaps:
            features[:, -1] = missing
        return features

    def term(self, column: str, cell: float | str) -> str:
        """The column's name, with a sign for a high, a low or a missing value."""
        if np.isnan(cell):
            return f"{column} ∅"
        return f"{column} ↑" if float(cell) > self.centre else f"{column} ↓"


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
        return cls(NumberEncoder.fit(values, pieces), bool((values % _DAY > 0).any()))

    @property
    def width(self) -> int:
        """How many features it gives."""
        months, weekdays, day_of_month = 12, 7, 2
        return self.moment.width + months + weekdays + day_of_month + (24 if self.timed else 0)

    def transform(self, values: Floats) -> Singles:
        """A dense row for each moment."""
        seconds = np.nan_to_num(values)
        days = (seconds // _DAY).astype("datetime64[D]")
        months = days.astype("datetime64[M]")
        cycles: list[tuple[Array, int]] = [(months.astype(np.int64), 12), (days.astype(np.int64), 7)]
        if self.timed:
            cycles.append((seconds // 3600, 24))
        angle = (days - months).astype(np.int64) * (2 * np.pi / 31)
        one_hot = [(count % length)[:, None] == np.arange(length) for count, length in cycles]
        calendar = np.column_stack([*one_hot, np.sin(angle) / 2, np.cos(angle) / 2]) * ~np.isnan(values)[:, None]
        return np.hstack([self.moment.transform(values), calendar], dtype=np.float32)


def _ramps(values: Floats, edges: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(((values[:, None] - edges[:-1]) / np.diff(edges)).clip(0, 1))
