"""Intervals in closed form. Each works on arrays, and gives NaN where the value is undefined."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from seuil.arrays import Floats
from seuil.metrics.tallies.confusion import Counts
from seuil.metrics.tallies.moments import Moments, dot
from seuil.metrics.tallies.sweep import Sweep


@dataclass(frozen=True)
class Bounds:
    """An interval, or one for each class, and the name of its method."""

    low: Any
    high: Any
    method: str

    def __getitem__(self, index: Any) -> "Bounds":
        return Bounds(self.low[index], self.high[index], self.method)

    def widened(self, other: "Bounds | None") -> "Bounds":
        """The outer ends of two intervals, under this one's name."""
        return (
            self if other is None else Bounds(np.fmin(self.low, other.low), np.fmax(self.high, other.high), self.method)
        )


def z_score(confidence: float) -> float:
    """The normal quantile of a two-sided interval."""
    return NormalDist().inv_cdf(0.5 + confidence / 2)


def wilson(share: Any, trials: Any, z: float) -> Bounds:
    """Wilson's score interval for a proportion."""
    pull = z * z / trials
    centre, half = share + pull / 2, np.sqrt(pull * (np.maximum(share * (1 - share), 0) + pull / 4))
    return Bounds((centre - half) / (1 + pull), (centre + half) / (1 + pull), "wilson")


def proportion(
    rate: Callable[[Counts], Floats], trials: Callable[[Counts], Floats], c: Counts, squares: Counts, z: float
) -> Bounds:
    """Wilson's interval, at the smaller of Kish's sample size and the one that the weighted variance implies."""
    share, other = rate(c), rate(squares)
    variance = trials(squares) * (other * (1 - share) ** 2 + (1 - other) * share**2) / trials(c) ** 2
    return wilson(share, np.fmin(trials(c) ** 2 / trials(squares), share * (1 - share) / variance), z)


def smoothed_delta(rate: Callable[[Counts], Floats], c: Counts, squares: Counts, z: float) -> Bounds:
    """The delta method, with half a row added to each cell so that an empty one still counts as uncertain."""
    row = squares.total / c.total
    cells, added = [cell + row * z * z / 8 for cell in c], row * row * z * z / 8
    centre, variance = rate(Counts(*cells)), np.zeros_like(row)
    for i, square in enumerate(squares):
        up, down = (
            rate(Counts(*(cell * (1 + step * (i == j)) for j, cell in enumerate(cells)))) for step in (1e-4, -1e-4)
        )
        variance = variance + ((up - down) / (2e-4 * cells[i])) ** 2 * (square + added)
    return Bounds(centre - z * np.sqrt(variance), centre + z * np.sqrt(variance), "smoothed delta")


def mean(moments: Moments, floor: float, ceiling: float, z: float) -> Bounds:
    """A score interval for a mean of bounded values, which leans away from the nearer bound as Wilson's does.

    Each end allows for one more row at that extreme: a sample that lacks the rare, costly row looks surer than it is.
    """
    span, rows = ceiling - floor, moments.rows
    if not span > 0:
        return Bounds(moments.mean, moments.mean, "score")
    share, variance = np.clip((moments.mean - floor) / span, 0, 1), moments.variance / span**2

    def size(extreme: float) -> Floats:
        moved = (share * rows + extreme / 2) / (rows + 0.5)
        return np.asarray(np.fmax(moved * (1 - moved) / (variance + (extreme - share) ** 2 / (2 * rows * rows)), rows))

    return Bounds(floor + span * wilson(share, size(0), z).low, floor + span * wilson(share, size(1), z).high, "score")


def delong_variance(auc: Floats, totals: Floats, placements: Floats) -> Floats:
    """DeLong's variance, from the sums of placements by (…, class, power)."""
    squares, first, second = np.moveaxis(placements, -1, 0)
    spread = second - 2 * auc[..., None] * first + auc[..., None] ** 2 * squares
    return np.asarray((np.maximum(spread, 0) / (totals**2 - squares)).sum(axis=-1))


def auc_bounds(auc: Floats, totals: Floats, placements: Floats, z: float) -> Bounds:
    """The outer ends of DeLong's interval on the logit scale, and of Newcombe's, which holds up in small samples."""
    negatives, positives = np.moveaxis(totals**2 / placements[..., 0], -1, 0)
    rarer = np.minimum(negatives, positives)
    middle = (negatives + positives) / 2 - 1

    def end(limit: float) -> Floats:
        inside, outside = auc, np.full_like(auc, limit)
        for _ in range(40):
            t = (inside + outside) / 2
            variance = t * (1 - t) * (1 + middle * ((1 - t) / (2 - t) + t / (1 + t))) / (negatives * positives)
            # With hundreds of rows in each class DeLong's variance is reliable, and Newcombe's model-based one fades.
            far = (t - auc) ** 2 > z * z * variance * np.minimum(1, 200 / rarer)
            inside, outside = np.where(far, inside, t), np.where(far, t, outside)
        return inside

    delong = logit_bounds(auc, delong_variance(auc, totals, placements), z)
    return Bounds(end(0), end(1), "delong-newcombe").widened(delong)


def precision_variance(s: Sweep) -> Floats:
    """The variance of average precision, from each row's influence on it."""
    flagged = np.maximum(s.tp + s.fp, 1e-300)
    precision = s.tp / flagged
    lifts, drags = ((s.pos * side / flagged)[::-1].cumsum()[::-1] for side in (1 - precision, precision))
    own = precision - dot(s.pos, precision) / s.positives + lifts
    return (dot(s.pos_squares, own**2) + dot(s.neg_squares, drags**2)) / s.positives**2


def precision_bounds(value: Floats, variance: Floats, positives: Floats, z: float) -> Bounds:
    """Average precision on the logit scale. With few positives, no narrower than a proportion of that many rows."""
    few = wilson(value, positives * np.maximum(1, positives / 60), z)
    return Bounds(few.low, few.high, "logit delta").widened(logit_bounds(value, variance, z))


def logit_bounds(value: Floats, variance: Floats, z: float) -> Bounds:
    """A normal interval on the logit scale; NaN at 0 and 1."""
    factor = np.exp(np.minimum(z * np.sqrt(variance) / (value * (1 - value)), 50))
    inside = (value > 1e-12) & (value < 1 - 1e-12)
    low, high = (np.where(inside, value / (value + (1 - value) * f), np.nan) for f in (factor, 1 / factor))
    return Bounds(low, high, "logit")
