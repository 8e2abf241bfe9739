"""Forward validation of a level: from earlier rows, which forecast comes nearest to the level of later ones?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from seuil.arrays import Bools, Floats, Ints
from seuil.features.level import Forecast
from seuil.models.examples import Fold
from seuil.training.residuals import Residuals

AVERAGE = Forecast("average")
TREND = Forecast("trend")

# From the most cautious to the boldest.
_CANDIDATES = (Forecast("recent", 1 / 2), Forecast("recent", 1 / 4), Forecast("recent", 1 / 8), TREND)
_LEAST_ROWS = 64
_BLOCKS = 32  # of as many rows each. They are the observations, since the rows of one week err together
_FIRST_JUDGED = 12  # block
_HORIZON = 8  # blocks: each is forecast from just before it, and from up to so far back
_LEAST_T = 1.75  # one-sided 5%. A gain in a single block, however large, has a t of 1
_LATEST = 6  # blocks, which choose among the forecasts
_NEARLY_BEST = 0.1  # of the best gain, which a more cautious forecast may give up
_LONGEST_PASSING = 4  # blocks: a new level that is no older than this has not shown that it lasts
_PASSING_Z = 3.0


def choose_forecast(times: Floats, residuals: Residuals, folds: Sequence[Fold] = ()) -> Forecast:
    """The best forecast, if one beats the average of all earlier rows steadily, block after block; else that average.

    `folds` are given if they run forward in time, since the calibrator then learns a level from them too.
    """
    if len(times) < _LEAST_ROWS:
        return AVERAGE
    elapsed = times / 2 - times.min() / 2  # halved, so that no difference overflows
    for values in (residuals.levels, residuals.sharpness):
        rows = _Series(elapsed / (elapsed.max() or 1.0), values, residuals.weights)
        blocks = rows.in_blocks()
        passing = _passing_blocks(blocks.values)
        blocks = blocks.take(slice(_BLOCKS - passing))
        forecast = _best_forecast(blocks)
        if forecast is None:
            continue
        if not folds:
            return replace(forecast, passing=passing / _BLOCKS)
        if (simpler := _for_forward_folds(forecast, blocks, rows, folds)) is not None:
            return simpler
    return AVERAGE


@dataclass(frozen=True)
class _Line:
    """A level for each output, at any time."""

    intercept: Floats
    slope: Floats

    def at(self, times: Floats | float) -> Floats:
        """Times × outputs."""
        return np.asarray(self.intercept + np.multiply.outer(times, self.slope))


@dataclass(frozen=True)
class _Series:
    """Weighted values, at times from 0 to 1."""

    times: Floats
    values: Floats  # points × outputs
    weights: Floats

    @property
    def mean(self) -> Floats:
        """The weighted mean of each output."""
        return np.asarray(self.weights @ self.values / self.weights.sum())

    def take(self, points: Ints | Bools | slice) -> Self:
        """Some of the points."""
        return type(self)(self.times[points], self.values[points], self.weights[points])

    def in_blocks(self) -> Self:
        """A point for each block of successive points: their median time, and their mean."""
        blocks = [self.take(own) for own in np.array_split(np.argsort(self.times, kind="stable"), _BLOCKS)]
        times = [block.times[len(block.times) // 2] for block in blocks]
        return type(self)(np.array(times), np.array([block.mean for block in blocks]), np.ones(_BLOCKS))

    def line(self, forecast: Forecast, total: int) -> _Line:
        """A forecast from these points, which are the earlier ones of a `total`."""
        recent = min(len(self.times), max(1, round(forecast.share * total)))
        window = self.take(self.times >= np.sort(self.times)[-recent])
        middle, slope = np.average(window.times, weights=window.weights), np.zeros(self.values.shape[1])
        if forecast.kind == "trend" and np.ptp(window.times) > 1e-9:
            leverage = (window.times - middle) * window.weights
            slope = leverage @ window.values / (leverage @ (window.times - middle))
        return _Line(window.mean - slope * middle, slope)

    def less(self, line: _Line) -> Self:
        """What a line leaves unexplained."""
        return replace(self, values=self.values - line.at(self.times))


def _passing_blocks(levels: Floats) -> int:
    """How many of the last blocks stand out from the half that came before, if they are few; else 0."""
    # The noise of one block, from the steps between neighbours: a median, which a few real steps leave alone.
    noise = np.median((np.diff(levels, axis=0) ** 2).sum(axis=1))
    lengths = range(1, 2 * _LONGEST_PASSING + 1)
    usual = (np.median(levels[-length - _BLOCKS // 2 : -length], axis=0) for length in lengths)
    departures = [
        length * ((levels[-length:].mean(axis=0) - own) ** 2).sum() for length, own in zip(lengths, usual, strict=True)
    ]
    length = lengths[int(np.argmax(departures))]
    return length if length <= _LONGEST_PASSING and max(departures) > _PASSING_Z**2 * noise else 0


def _best_forecast(blocks: _Series) -> Forecast | None:
    """The most cautious of the forecasts that did best lately; None if none gains steadily on the average."""
    errors = _forward_errors(AVERAGE, blocks)
    candidates = [forecast for forecast in _CANDIDATES if forecast != TREND or _is_more_line_than_step(blocks)]
    gains = np.array([errors - _forward_errors(forecast, blocks) for forecast in candidates])
    noise = gains.std(axis=1, ddof=1) / gains.shape[1] ** 0.5
    lately = gains[:, -_LATEST:].mean(axis=1)
    if lately.max() <= 1e-12 or not (gains.mean(axis=1) > _LEAST_T * noise).any():
        return None
    return candidates[int(np.argmax(lately >= (1 - _NEARLY_BEST) * lately.max()))]


def _forward_errors(forecast: Forecast, blocks: _Series) -> Floats:
    """For each of the later blocks, the summed squared errors of its forecasts from earlier times."""
    errors = np.zeros(len(blocks.times))
    for origin in range(_FIRST_JUDGED - _HORIZON + 1, len(errors)):
        past, ahead = blocks.take(blocks.times < blocks.times[origin]), slice(origin, origin + _HORIZON)
        if len(past.times):
            errors[ahead] += (blocks.take(ahead).less(past.line(forecast, _BLOCKS)).values ** 2).sum(axis=1)
    return errors[_FIRST_JUDGED:]


def _is_more_line_than_step(blocks: _Series) -> bool:
    """Whether a line fits the blocks better than any one step does. After a step, a line overshoots."""
    return bool((blocks.less(blocks.line(TREND, _BLOCKS)).values ** 2).sum() < _step_errors(blocks).min())


def _step_errors(blocks: _Series) -> Floats:
    """The squared error of one level before a block and another from it on, for each block but the first."""
    splits = (np.split(blocks.values, [step]) for step in range(1, len(blocks.times)))
    return np.array([sum(len(side) * side.var(axis=0).sum() for side in sides) for sides in splits])


def _for_forward_folds(forecast: Forecast, blocks: _Series, rows: _Series, folds: Sequence[Fold]) -> Forecast | None:
    """The forecast as a line or a single step; None if a model without it would do as well, once calibrated.

    The calibrator adds the level that the folds' models missed. So those models must freeze no finer detail, and a step
    that came too late for them would count twice.
    """
    coming = blocks.line(forecast, _BLOCKS).at(1 + _HORIZON / _BLOCKS)
    if forecast.kind == "recent":
        forecast = Forecast("recent", 1 - (1 + int(_step_errors(blocks).argmin())) / _BLOCKS)
    step = forecast.start(rows.times)

    def learnt(some: _Series, kind: str) -> _Line:
        if kind == "recent" and (some.times >= step).any():
            some = some.take(some.times >= step)
        return some.line(TREND if kind == "trend" else AVERAGE, len(some.times))

    def calibrated_error(kind: str) -> float:
        misses = [rows.take(held_out).less(learnt(rows.take(train_rows), kind)) for train_rows, held_out in folds]
        missed = np.average([own.mean for own in misses], axis=0, weights=[own.weights.sum() for own in misses])
        return float(((learnt(rows, kind).at(1 + _HORIZON / _BLOCKS) + missed - coming) ** 2).sum())

    return forecast if calibrated_error(forecast.kind) < calibrated_error("average") else None
