"""How far the slices of a column differ in each figure, and whether by more than chance.

It needs only each slice's figures and intervals, which allow for weights and groups already.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from seuil.evaluation.estimates import Estimate
from seuil.metrics.intervals.closed_form import wilson, z_score
from seuil.metrics.tallies.reliability import Bins

_MEANS = ("cost", "overprediction")  # the other figures are shares
_LISTED_PAIRS = 15  # of each column and figure: the clearest
_PAIRED_SLICES = 60  # of more, only the surest highs and lows are paired
_UNSEEN_ROWS = 2.0  # as wrong as can be, added to the variance of a slice's overprediction


class _Side(NamedTuple):
    """One slice's figure, with its interval at the level that allows for all the comparisons."""

    name: str
    value: float
    low: float
    high: float
    trials: float  # of a share: the number of independent rows that would give its interval


def slice_gaps(
    figures: Mapping[str, Mapping[str, Estimate]], columns: Sequence[str], confidence: float
) -> list[dict[str, Any]]:
    """For each column and figure, the pairs of slices that differ most clearly. `figures` goes by slice.

    The intervals hold all at once, and the p-values allow for every pair and figure, by Bonferroni's correction.
    """
    families: dict[tuple[str, str], dict[str, Estimate]] = {}
    for name, own in figures.items():
        column = columns[0] if len(columns) == 1 else max((c for c in columns if name.startswith(f"{c}=")), key=len)
        for metric, figure in own.items():
            if math.isfinite(figure.value + figure.low + figure.high):
                families.setdefault((column, metric), {})[name] = figure
    tests = sum(math.comb(len(family), 2) for family in families.values())
    z, gaps = z_score(confidence), []
    strict = z_score(1 - (1 - confidence) / max(tests, 1))
    for (column, metric), family in families.items():
        sides = [_side(name, figure, metric not in _MEANS, z, strict) for name, figure in family.items()]
        if len(sides) > _PAIRED_SLICES:
            highest, lowest = sorted(sides, key=lambda side: -side.low), sorted(sides, key=lambda side: side.high)
            sides = list(dict.fromkeys([*highest[: _PAIRED_SLICES // 2], *lowest[: _PAIRED_SLICES // 2]]))
        pairs = [(a, b) if a.value >= b.value else (b, a) for a, b in combinations(sides, 2)]
        for higher, lower in sorted(pairs, key=lambda pair: -_clearness(*pair))[:_LISTED_PAIRS]:
            if metric in _MEANS:
                p_value = math.erfc(strict * _clearness(higher, lower) / math.sqrt(2))
            else:
                p_value = fisher_p_value(*((round(s.value * s.trials), round(s.trials)) for s in (higher, lower)))
            p_value, difference = min(1.0, tests * p_value), _difference(higher, lower)
            gaps.append(
                {
                    "by": column,
                    "metric": metric,
                    "higher": higher.name,
                    "lower": lower.name,
                    "values": [higher.value, lower.value],
                    "difference": difference,
                    "ratio": None if metric == "overprediction" else _ratio(lower, higher),
                    "p_value": p_value,
                    "real": p_value < 1 - confidence and difference["low"] > 0,
                }
            )
    return gaps


def overprediction(bins: Bins, metrics: Mapping[str, Estimate], rows: float, confidence: float) -> Estimate:
    """The mean probability of the positive class, less its share: above 0 where the model expects too many."""
    value, z = float((bins.expected - bins.hits).sum() / bins.weights.sum()), z_score(confidence)
    brier = metrics["brier"]
    if not math.isfinite(brier.low):
        return Estimate(value)
    for share in (metrics[name] for name in ("accuracy", "flagged") if name in metrics):
        rows = min(rows, _trials(share, z))  # fewer, where rows come in groups
    margin = z * math.sqrt((max(brier.value - value**2, 0) + _UNSEEN_ROWS / rows) / rows)
    return Estimate(value, max(-1.0, value - margin), min(1.0, value + margin), "normal")


def fisher_p_value(higher: tuple[int, int], lower: tuple[int, int]) -> float:
    """Fisher's exact test of two (hits, trials): twice the chance that the first has so many of the hits, or more."""
    from scipy.special import gammaln

    def log_ways(n: Any, k: Any) -> Any:
        return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)

    hits, trials = higher[0] + lower[0], higher[1] + lower[1]
    far_enough = higher[0] + 50 + 10 * math.isqrt(hits)
    own = np.arange(higher[0], min(hits, higher[1], far_enough) + 1)
    chances = np.exp(log_ways(higher[1], own) + log_ways(lower[1], hits - own) - log_ways(trials, hits))
    return min(1.0, 2 * float(chances.sum()))


def _side(name: str, figure: Estimate, is_share: bool, z: float, strict: float) -> _Side:
    if not is_share:
        low, high = (figure.value + (end - figure.value) * strict / z for end in (figure.low, figure.high))
        return _Side(name, figure.value, low, high, math.inf)
    trials = _trials(figure, z)
    bounds = wilson(figure.value, trials, strict)
    return _Side(name, figure.value, max(0.0, float(bounds.low)), min(1.0, float(bounds.high)), trials)


def _trials(share: Estimate, z: float) -> float:
    """The number of trials for which Wilson's interval reaches as far toward one half as a share's interval does."""
    end = share.high if share.value < 0.5 else share.low
    return max(1.0, z * z * end * (1 - end) / max((end - share.value) ** 2, 1e-24))


def _clearness(higher: _Side, lower: _Side) -> float:
    """The difference over its margin toward 0."""
    margin = math.hypot(higher.value - higher.low, lower.high - lower.value)
    return (higher.value - lower.value) / margin if margin else 0.0


def _difference(one: _Side, other: _Side) -> dict[str, float]:
    """Newcombe's interval, which adds the squares of the two margins."""
    value = one.value - other.value
    below, above = (one.value - one.low, other.high - other.value), (one.high - one.value, other.value - other.low)
    return {"value": value, "low": value - math.hypot(*below), "high": value + math.hypot(*above)}


def _ratio(one: _Side, other: _Side) -> dict[str, float] | None:
    """The ratios r for which the interval of one − r × other holds 0. None unless both are known to be 0 or more."""
    if one.value < 0 or other.low <= 0:
        return None
    product, low = one.value * other.value, max(one.low, 0.0)

    def root(own: float, others: float) -> float:
        return math.sqrt(max(0.0, product**2 - own * (2 * one.value - own) * others * (2 * other.value - others)))

    lowest = low * (2 * one.value - low) / (product + root(low, other.high)) if low else 0.0
    highest = (product + root(one.high, other.low)) / (other.low * (2 * other.value - other.low))
    return {"value": one.value / other.value, "low": lowest, "high": highest}
