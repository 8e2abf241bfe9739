"""The level of a column that runs with time: learnt over the training period, and forecast beyond it.

Ramps alone would give every later row the level of the last few training rows, however passing that was.
"""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from seuil.arrays import Floats, Singles
from seuil.features.column_encoder import ColumnEncoder
from seuil.features.cycles import PHASES, phase_shares, phase_table, position_in
from seuil.features.numeric import NumberEncoder
from seuil.persistence.schema import stored

_FADE = 1 / 32  # of the training period: how long the last level takes to give way to the forecast
_STRAY_GAP = 0.1  # of the training period: the last few values are slips if they come after so long a gap
_SURVEYED_ROWS = 20_000


@dataclass(frozen=True)
class Forecast:
    """What level later rows get: the mean of all the training rows, that of the latest ones, or their linear trend."""

    kind: Literal["average", "recent", "trend"]
    share: float = 1.0  # of the rows, that count as recent
    passing: float = 0.0  # the share of the rows, at the very end, whose odd level is left out

    def start(self, times: Floats) -> float:
        """The first of these times that counts as recent."""
        return float(np.quantile(times, 1 - self.share, method="higher"))


@stored("level_encoder")
@dataclass(frozen=True)
class LevelEncoder(ColumnEncoder):
    """A number's features up to the end of the training period, and a forecast of those features after it.

    The forecast is a regression of the features, so a linear model's level follows the same regression.
    """

    role = "number"

    number: NumberEncoder
    end: float  # of the training period
    fade: float  # how far past the end the forecast takes over; negative for a column that falls with time
    intercepts: Floats  # of the forecast: a row of features, or one for each month of the year
    slopes: Floats  # of the forecast, against the standardised value
    is_clock: bool  # whether the column is known to tell the rows' time, so that new rows are expected past the end

    def __post_init__(self) -> None:
        width = self.number.width
        if self.intercepts.shape not in ((1, width), (PHASES["month"], width)) or self.slopes.shape != (width,):
            raise ValueError("the forecast does not fit the features")
        if not self.fade:
            raise ValueError("the forecast has no direction")

    @classmethod
    def fit(
        cls,
        values: Floats,
        number: NumberEncoder,
        forecast: Forecast,
        *,
        direction: int = 1,
        seasonal: bool = False,
        is_clock: bool = False,
    ) -> Self:
        """Forecast the features that `number` gives. `direction` is −1 for a column that falls with time.

        If the values are `seasonal` moments, what the features owe to the month comes back each year.
        """
        times = training_period(direction * values)
        fade = _FADE * float(times[-1] - times[0]) or 1.0
        sample = times[:: 1 + len(times) // _SURVEYED_ROWS]
        sample = sample[: len(sample) - int(forecast.passing * len(sample))]
        features = number.transform(direction * sample).astype(np.float64)
        by_month = phase_table(phase_shares("month", values)) if seasonal else np.zeros((1, 1))
        seasons = by_month[position_in("month", sample).phase] if seasonal else np.zeros((len(sample), 1))
        # Without a trend, the regressor marks the older rows, so that the intercepts are those of the recent ones.
        regressor = features[:, 0] if forecast.kind == "trend" else sample < forecast.start(sample)
        design = np.column_stack([np.ones(len(sample)), regressor, seasons]).astype(np.float64)
        coefficients = np.linalg.lstsq(design, features, rcond=1e-9)[0]
        intercepts, slopes = coefficients[0] + by_month @ coefficients[2:], coefficients[1]
        if forecast.kind != "trend":
            slopes = np.zeros(number.width)
        return cls(number, direction * float(times[-1]), direction * fade, intercepts, slopes, is_clock)

    @property
    def width(self) -> int:
        """How many features it gives."""
        return self.number.width

    def transform(self, values: Floats) -> Singles:
        """A dense row for each value. An empty cell of a clock that had none in training is taken to be the end."""
        features = self.number.transform(values)
        with np.errstate(over="ignore"):
            ahead = np.nan_to_num(((values - self.end) / self.fade).clip(0, 1))
        if len(later := np.flatnonzero(ahead)):
            seasons = position_in("month", values[later]).phase if len(self.intercepts) > 1 else 0
            forecast = self.intercepts[seasons] + features[later, :1] * self.slopes
            features[later] += ahead[later, None] * (forecast - features[later])
        if self.is_clock and not self.number.gaps and (missing := np.isnan(values)).any():
            standardised_end = self.number.transform(np.array([self.end]))[0, 0]
            features[missing] = self.intercepts.mean(axis=0) + standardised_end * self.slopes
        return features

    def measure(self, cells: Floats, leave_one_out: bool = False) -> Floats:
        """The value; but 0 for a clock, whose later values are neither outliers nor drift."""
        return np.where(np.isnan(cells), np.nan, 0.0) if self.is_clock else cells

    def term(self, column: str, cell: float | str) -> str:
        """The column's name, with a sign for a high, a low or a missing value."""
        return self.number.term(column, cell)


def training_period(times: Floats) -> Floats:
    """The known times in order, without the last few if they lie far beyond the others, as a mistyped year does."""
    known = np.sort(times[~np.isnan(times)])
    tail = len(known) // 100
    body = known[-1 - tail] - known[tail]
    gaps = np.flatnonzero(np.diff(known[-1 - tail :]) > _STRAY_GAP * body)
    return known[: len(known) - tail + gaps[0]] if len(gaps) and body else known
