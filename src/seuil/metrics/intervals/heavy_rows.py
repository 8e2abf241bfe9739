"""Room in an interval for the heavy row that a sample lacks.

Where weights have a long tail, most samples miss the heaviest mistakes, so their figure is too good and its variance
too small. As in Fay and Feuer's interval for weighted rates, each end moves by what one more heavy row would do. That
row weighs nothing when the weights are equal, and little when none stands out.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from seuil.arrays import Floats
from seuil.metrics.intervals.closed_form import Bounds, z_score
from seuil.metrics.tallies.confusion import Counts
from seuil.metrics.tallies.moments import Moments

# How much of the heaviest weight's excess is allowed for at 95%. Fay and Feuer take it all, which with ordinary
# lognormal weights covers 99% of the time. A rate needs less than a mean, whose rows also differ in value.
# benchmarks/intervals.py measures both.
_SHARE_FOR_MEANS = 0.75
_SHARE_FOR_RATES = 0.5
# Costs by row have no known ceiling: the next row may cost this many times the most that one has.
_BEYOND_LARGEST = 2.5
_Z_95 = z_score(0.95)


def excess(heaviest: float, total: float, squares: float) -> float:
    """By how many typical weights, Σw² / Σw, the heaviest exceeds the typical one."""
    return max(float(heaviest * (total / squares)) - 1, 0.0)


def unseen_rows(weight_excess: float, z: Any) -> Any:
    """The most weight to allow for, in typical weights. Like the skew of a score interval, it grows with z²."""
    return weight_excess * (z / _Z_95) ** 2


def around_mean(bounds: Bounds, moments: Moments, floor: float, ceiling: float, unseen: float) -> Bounds:
    """The interval of a mean, with room for part of `unseen` typical weights near each extreme."""
    if not unseen:
        return bounds

    def move(start: float, extreme: float) -> float:
        """What such a row does. It is like those that lie far from `start`, and halfway from them to the extreme."""
        w, wd, ww, wwd, wwdd = moments.about(start)
        weight = _SHARE_FOR_MEANS * unseen * np.fmax(wwd / wd, ww / w)
        value = (start + wwdd / wwd + extreme) / 2 if wwd else extreme
        return float((value - moments.mean) * (weight / (w + weight)))

    low = bounds.low + min(move(ceiling, floor), 0.0)
    high = bounds.high + max(move(floor, ceiling), 0.0)
    return Bounds(max(low, floor), min(high, ceiling), bounds.method)


def around_rate(
    bounds: Bounds, rate: Callable[[Counts], Floats], counts: Counts, squares: Counts, unseen: Any
) -> Bounds:
    """The interval of a metric of the four counts, with room for part of `unseen` typical weights in a cell."""
    if not np.any(unseen):
        return bounds
    tp, fp, fn, tn = (square / cell for square, cell in zip(squares, counts, strict=True))  # NaN for an empty cell
    # A row that was decided rightly could as well have been a mistake.
    fn, fp = np.fmax(fn, tp), np.fmax(fp, tn)
    typical = Counts(np.fmin(tp, fn), fp, fn, np.fmin(tn, fp))
    value = rate(counts)
    moves = [
        rate(replace(counts, **{name: getattr(counts, name) + _SHARE_FOR_RATES * unseen * weight})) - value
        for name, weight in vars(typical).items()
    ]
    low = bounds.low + np.fmin.reduce(moves, initial=0.0)
    high = bounds.high + np.fmax.reduce(moves, initial=0.0)
    return Bounds(low, high, bounds.method)


def open_range(floor: float, ceiling: float, moments: Moments) -> tuple[float, float]:
    """The range of costs or gains that differ by row, with room for a row beyond the largest one seen."""
    return min(floor, _BEYOND_LARGEST * moments.least), max(ceiling, _BEYOND_LARGEST * moments.most)
