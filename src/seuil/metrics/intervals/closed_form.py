"""Intervals in closed form. Each works on arrays, and gives NaN where the value is undefined."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from seuil.arrays import Floats
from seuil.metrics.tallies.confusion import Counts
from seuil.metrics.tallies.moments import Moments, dot
from seuil.metrics.tallies.sweep import TINY_WEIGHT, Sweep

# The relative change of a cell from which the delta method takes its derivatives.
_STEP = 1e-4
_BISECTIONS = 40
# Above this many rows in the rarer class, DeLong's variance is reliable, and Newcombe's model-based one fades.
_NEWCOMBE_FADES_FROM = 200
# Above this many positives, the delta method is reliable for average precision, and Wilson's floor under it fades.
_WILSON_FADES_FROM = 60
# The cap on half an interval's width in logits, which keeps its exponential finite.
_WIDEST_LOGIT = 50
# A gap within this many standard errors of the widest one could be the widest in another sample.
_RIVAL_ERRORS = 2.0
# With fewer rows in the rarer class, the rates at the widest gap look too sure for the upper end to be lowered in full.
_STEADY_PEAK_FROM = 200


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
        if other is None:
            return self
        return Bounds(np.fmin(self.low, other.low), np.fmax(self.high, other.high), self.method)


def z_score(confidence: float) -> float:
    """The normal quantile of a two-sided interval."""
    return NormalDist().inv_cdf(0.5 + confidence / 2)


def wilson(share: Any, trials: Any, z: float) -> Bounds:
    """Wilson's score interval for a proportion."""
    pull = z * z / trials
    centre = share + pull / 2
    half = np.sqrt(pull * (np.maximum(share * (1 - share), 0) + pull / 4))
    return Bounds((centre - half) / (1 + pull), (centre + half) / (1 + pull), "wilson")


def proportion(
    rate: Callable[[Counts], Floats], trials: Callable[[Counts], Floats], counts: Counts, squares: Counts, z: float
) -> Bounds:
    """Wilson's interval, at the smaller of Kish's sample size and the one that the weighted variance implies."""
    share = rate(counts)
    share_of_squares = rate(squares)
    deviation = share_of_squares * (1 - share) ** 2 + (1 - share_of_squares) * share**2
    variance = trials(squares) * deviation / trials(counts) ** 2
    kish_size = trials(counts) ** 2 / trials(squares)
    implied_size = share * (1 - share) / variance
    return wilson(share, np.fmin(kish_size, implied_size), z)


def smoothed_delta(rate: Callable[[Counts], Floats], counts: Counts, squares: Counts, z: float) -> Bounds:
    """The delta method, with half a row added to each cell so that an empty one still counts as uncertain."""
    row_weight = squares.total / counts.total
    cells = [cell + row_weight * z * z / 8 for cell in counts]  # z²/8 is about a half at 95%
    added_square = row_weight * row_weight * z * z / 8

    def rate_with_cell_scaled(index: int, factor: float) -> Floats:
        scaled = cells.copy()
        scaled[index] = cells[index] * factor
        return rate(Counts(*scaled))

    variance = np.zeros_like(row_weight)
    for i, square in enumerate(squares):
        rise = rate_with_cell_scaled(i, 1 + _STEP) - rate_with_cell_scaled(i, 1 - _STEP)
        derivative = rise / (2 * _STEP * cells[i])
        variance = variance + derivative**2 * (square + added_square)
    centre = rate(Counts(*cells))
    half = z * np.sqrt(variance)
    return Bounds(centre - half, centre + half, "smoothed delta")


def log_delta(ratio: Callable[[Counts], Floats], counts: Counts, squares: Counts, z: float) -> Bounds:
    """The smoothed delta method on the logarithm of a ratio, which has a floor at 0 and no ceiling."""
    of_logarithm = smoothed_delta(lambda cells: np.log(ratio(cells)), counts, squares, z)
    return Bounds(np.exp(of_logarithm.low), np.exp(of_logarithm.high), "log delta")


def mean(moments: Moments, floor: float, ceiling: float, z: float, unseen: float = 0.5) -> Bounds:
    """A score interval for a mean of bounded values, which leans away from the nearer bound as Wilson's does.

    Each end allows for `unseen` more rows at that extreme: a sample that lacks the rare, costly row looks too sure.
    """
    span = np.float64(ceiling - floor)
    rows = moments.rows
    if not span > 0:
        return Bounds(moments.mean, moments.mean, "score")
    share = np.clip((moments.mean - floor) / span, 0, 1)
    variance = moments.variance / span**2
    # Where the heavy rows are the extreme ones, the sample is worth fewer rows than its weights alone tell.
    least_size = np.fmin(rows, share * (1 - share) / variance) if 0 < share < 1 else rows

    def sample_size(extreme: float) -> Floats:
        """The size of a yes/no sample that is as precise as this one with the row at that extreme."""
        moved_share = (share * rows + extreme * unseen) / (rows + unseen)
        moved_variance = variance + unseen * (extreme - share) ** 2 / (rows * rows)
        return np.asarray(np.fmax(moved_share * (1 - moved_share) / moved_variance, least_size))

    low = wilson(share, sample_size(0), z).low
    high = wilson(share, sample_size(1), z).high
    return Bounds(floor + span * low, floor + span * high, "score")


def delong_variance(auc: Floats, totals: Floats, placements: Floats) -> Floats:
    """DeLong's variance, from the sums of placements by (…, class, power)."""
    squares, first, second = np.moveaxis(placements, -1, 0)
    spread = second - 2 * auc[..., None] * first + auc[..., None] ** 2 * squares
    return np.asarray((np.maximum(spread, 0) / (totals**2 - squares)).sum(axis=-1))


def auc_bounds(auc: Floats, totals: Floats, placements: Floats, z: float) -> Bounds:
    """The outer ends of DeLong's interval on the logit scale, and of Newcombe's, which holds up in small samples."""
    negatives, positives = np.moveaxis(totals**2 / placements[..., 0], -1, 0)
    rarer = np.minimum(negatives, positives)
    mean_size = (negatives + positives) / 2 - 1

    def newcombe_end(limit: float) -> Floats:
        """By bisection towards `limit`, the AUC from which the observed one lies z standard errors away."""
        inside = auc
        outside = np.full_like(auc, limit)
        for _ in range(_BISECTIONS):
            t = (inside + outside) / 2
            variance = t * (1 - t) * (1 + mean_size * ((1 - t) / (2 - t) + t / (1 + t))) / (negatives * positives)
            too_far = (t - auc) ** 2 > z * z * variance * np.minimum(1, _NEWCOMBE_FADES_FROM / rarer)
            inside = np.where(too_far, inside, t)
            outside = np.where(too_far, t, outside)
        return inside

    delong = logit_bounds(auc, delong_variance(auc, totals, placements), z)
    return Bounds(newcombe_end(0), newcombe_end(1), "delong-newcombe").widened(delong)


def ks_bounds(value: float, sweep: Sweep, sizes: Floats, z: float) -> tuple[float, float]:
    """Newcombe's interval for the gap between two rates where it is widest, lowered for the luck of that place.

    The widest of many gaps is too wide by about the noise between it and the furthest threshold that rivals it.
    `sizes` are the effective numbers of negative and of positive rows.
    """
    rates = np.array([np.append(0.0, sweep.fp) / sweep.negatives, np.append(0.0, sweep.tp) / sweep.positives])
    gaps = np.abs(rates[1] - rates[0])
    peak = rates[:, gaps.argmax()]
    between = np.abs(rates - peak[:, None])
    noise = np.sqrt((between * (1 - between) / sizes[:, None]).sum(axis=0))
    luck = noise[gaps.max() - gaps <= _RIVAL_ERRORS * noise].max(initial=0.0) * z / z_score(0.95)

    of_rates = wilson(peak, sizes, z)
    under, over = peak - of_rates.low, of_rates.high - peak
    lower, upper = peak.argsort()
    low = value - np.hypot(under[upper], over[lower]) - luck
    high = value + np.hypot(over[upper], under[lower]) - luck / 2 * min(1.0, sizes.min() / _STEADY_PEAK_FROM)
    return float(low), float(high)


def precision_variance(sweep: Sweep) -> Floats:
    """The variance of average precision, from each row's influence on it."""
    flagged = np.maximum(sweep.tp + sweep.fp, TINY_WEIGHT)
    precision = sweep.tp / flagged
    # At every positive scored at or below it, a positive row raises the precision and a negative row lowers it.
    raised = _sums_to_end(sweep.pos * (1 - precision) / flagged)
    lowered = _sums_to_end(sweep.pos * precision / flagged)
    average_precision = dot(sweep.pos, precision) / sweep.positives
    positive_influence = precision - average_precision + raised
    return (dot(sweep.pos_squares, positive_influence**2) + dot(sweep.neg_squares, lowered**2)) / sweep.positives**2


def precision_bounds(value: Floats, variance: Floats, positives: Floats, z: float) -> Bounds:
    """Average precision's interval on the logit scale; with few positives, no narrower than Wilson's on that many."""
    floor = wilson(value, positives * np.maximum(1, positives / _WILSON_FADES_FROM), z)
    return Bounds(floor.low, floor.high, "logit delta").widened(logit_bounds(value, variance, z))


def logit_bounds(value: Floats, variance: Floats, z: float) -> Bounds:
    """A normal interval on the logit scale; NaN at 0 and 1."""
    factor = np.exp(np.minimum(z * np.sqrt(variance) / (value * (1 - value)), _WIDEST_LOGIT))
    inside = (value > 1e-12) & (value < 1 - 1e-12)
    low = np.where(inside, value / (value + (1 - value) * factor), np.nan)
    high = np.where(inside, value / (value + (1 - value) * (1 / factor)), np.nan)
    return Bounds(low, high, "logit")


def _sums_to_end(values: Floats) -> Floats:
    """At each index, the sum of the values from there to the last."""
    return values[::-1].cumsum()[::-1]
