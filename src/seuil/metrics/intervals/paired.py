"""Differences between models on the same rows. Most of a sample's luck is common to both, and cancels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from seuil.arrays import Floats
from seuil.inputs.predictions import Predictions
from seuil.metrics.figures import Figure, Settings
from seuil.metrics.intervals.bootstrap import MOST_UNITS, Draws, inflation, percentile, resample
from seuil.metrics.intervals.closed_form import z_score
from seuil.metrics.intervals.methods import IntervalOptions, effective_units
from seuil.metrics.ranking import placement_values
from seuil.metrics.tallies.moments import Moments
from seuil.metrics.tallies.sweep import Sweep, tie_starts
from seuil.metrics.tally import Tally, row_values, tally

_RESAMPLES = 2_000
_RIGHT_OR_WRONG = ("accuracy", "error_rate")
# The figures that DeLong's test serves, each with how far it moves when the AUC moves by 1.
_AUC_SLOPES = {"roc_auc": 1.0, "gini": 2.0}
# A difference smaller than this share of the figures is rounding.
_ROUNDING = 1e-12

Pair = tuple[Predictions, Predictions]  # the first model's, then another's, on the same rows


@dataclass(frozen=True)
class Gap:
    """Another model's figure, and how far it lies above the first model's."""

    other: float
    value: float
    low: float = np.nan
    high: float = np.nan
    p_value: float = np.nan
    method: str | None = None

    @property
    def rounding(self) -> float:
        """The largest gap that rounding alone could make, in the figure's own unit."""
        sizes = np.abs([self.other, self.other - self.value])
        return _ROUNDING * float(sizes.max(initial=0.0, where=np.isfinite(sizes)))


def differences(
    first: Predictions,
    others: Sequence[Predictions],
    figures: Sequence[Figure],
    settings: Settings,
    options: IntervalOptions,
) -> list[dict[str, Gap]]:
    """For each other model, its gap in each figure. Calibration figures, which have no interval, get no test."""
    first_tally = tally(first, figures, settings)
    gaps = []
    for other in others:
        other_tally = tally(other, figures, settings)
        gaps.append({figure.name: _untested_gap(figure, first_tally, other_tally) for figure in figures})
    if options.intervals == "none":
        return gaps

    testable = [figure for figure in figures if figure.metric.reads != "reliability"]
    closed = [figure for figure in testable if options.intervals == "auto" and _has_closed_test(figure, first)]
    to_resample = [figure for figure in testable if figure not in closed]
    for other, model_gaps in zip(others, gaps, strict=True):
        for figure in closed:
            gap = model_gaps[figure.name]
            if np.isfinite(gap.value):
                model_gaps[figure.name] = _closed_test(gap, figure, (first, other), settings, options.confidence)
    if to_resample:
        _add_bootstrap_tests(gaps, first, others, to_resample, settings, options)
    return gaps


def holm(p_values: Floats) -> Floats:
    """Adjust for testing several models, so that the chance of any false alarm stays at the stated level."""
    order = np.argsort(p_values)
    tests_left = np.isfinite(p_values).sum() - np.arange(len(order))
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * tests_left)
    return np.minimum(adjusted, 1.0)


def mean_change(figure: Figure, pair: Pair, settings: Settings) -> Moments:
    """The moments of the second model's value less the first one's, row by row, for a figure that is a mean."""
    return Moments.of(_row_changes(figure, pair, settings), pair[0].weights)


def tested_mean(gap: Gap, figure: Figure, change: Moments, weighted: bool, confidence: float) -> Gap:
    """A gap in a mean with its test: McNemar's for unweighted accuracy or error rate, and else a paired normal one."""
    z = z_score(confidence)
    if not weighted and figure.name in _RIGHT_OR_WRONG:
        return _mcnemar_test(gap, change, z)
    largest_change = max(-change.least, change.most)
    unseen_variance = np.square(largest_change / change.rows) / 2  # half a row more of the largest change
    return _normal_test(gap, change.variance + unseen_variance, z, "paired normal")


def _untested_gap(figure: Figure, first: Tally, other: Tally) -> Gap:
    value = other.value(figure)
    return Gap(value, value - first.value(figure))


def _row_changes(figure: Figure, pair: Pair, settings: Settings) -> Floats:
    """Each row's value under the second model, less its value under the first."""
    first, other = pair
    return row_values(other, figure, settings) - row_values(first, figure, settings)


def _has_closed_test(figure: Figure, predictions: Predictions) -> bool:
    """Whether a gap in a figure can be tested on these rows without resampling."""
    if predictions.groups is not None:
        return False
    unweighted = predictions.weights is None
    if figure.name in _AUC_SLOPES:
        return unweighted and min(predictions.targets.sum(), (~predictions.targets).sum()) > 1
    if unweighted and figure.name in _RIGHT_OR_WRONG:
        return True
    every_row_counts = figure.metric.reads == "rows" and figure.name != "accuracy_decided"
    return every_row_counts and len(predictions) > MOST_UNITS


def _closed_test(gap: Gap, figure: Figure, pair: Pair, settings: Settings, confidence: float) -> Gap:
    """A gap in a mean or in the AUC, with its test in closed form."""
    if figure.is_mean:
        weighted = pair[0].weights is not None
        return tested_mean(gap, figure, mean_change(figure, pair, settings), weighted, confidence)
    return _delong_test(gap, pair, _AUC_SLOPES[figure.name], z_score(confidence))


def _mcnemar_test(gap: Gap, change: Moments, z: float) -> Gap:
    """A gap with the exact test on the rows where the models differ, and Bonett and Price's interval."""
    from scipy.special import bdtr

    rows = change.rows
    # Each row's change is −1, 0 or 1, so the sum of their squares counts the rows that changed.
    net = round(change.mean * rows)
    changed = round((change.variance * rows + change.mean**2) * rows)
    minority = (changed - abs(net)) // 2
    p_value = min(1.0, 2 * float(bdtr(minority, changed, 0.5)))
    centre = net / (rows + 2)
    half = z * np.sqrt(((changed + 2) / (rows + 2) - centre**2) / (rows + 2))
    low = max(min(centre - half, gap.value), -1)
    high = min(max(centre + half, gap.value), 1)
    return replace(gap, low=float(low), high=float(high), p_value=p_value, method="mcnemar")


def _delong_test(gap: Gap, pair: Pair, slope: float, z: float) -> Gap:
    """A gap in a figure that is `slope` times the AUC plus a constant, with DeLong's paired test."""
    first, other = pair
    change = _row_placements(other) - _row_placements(first)
    variance = sum(side.var(ddof=1) / len(side) for side in (change[first.targets], change[~first.targets]))
    return _normal_test(gap, slope**2 * variance, z, "delong")


def _row_placements(predictions: Predictions) -> Floats:
    """Each row's DeLong placement: the share of the other class that it is rightly ranked against."""
    scores = predictions.ordering
    order = scores.argsort()[::-1]
    hits = predictions.targets[order]
    starts = tie_starts(scores[order])
    neg = np.add.reduceat(~hits, starts, dtype=np.float64)
    pos = np.add.reduceat(hits, starts, dtype=np.float64)
    of_negatives, of_positives = placement_values(Sweep.of_cells(scores[order[starts]], neg, pos))
    tie_sizes = np.diff(starts, append=len(predictions))
    values = np.empty(len(predictions))
    values[order] = np.where(hits, of_positives.repeat(tie_sizes), of_negatives.repeat(tie_sizes))
    return values


def _normal_test(gap: Gap, variance: float, z: float, method: str) -> Gap:
    """A gap with the interval and the p-value of a normal law of that variance."""
    error = float(np.sqrt(variance))
    if np.isnan(error):
        return gap
    if error > 0:
        p_value = 2 * NormalDist().cdf(-abs(gap.value) / error)
    elif abs(gap.value) <= gap.rounding:
        p_value = 1.0
    else:
        p_value = 0.0
    return replace(gap, low=gap.value - z * error, high=gap.value + z * error, p_value=p_value, method=method)


def _add_bootstrap_tests(
    gaps: list[dict[str, Gap]],
    first: Predictions,
    others: Sequence[Predictions],
    figures: Sequence[Figure],
    settings: Settings,
    options: IntervalOptions,
) -> None:
    """Test each other model's gaps in these figures, in place, on resamples that all the models share."""
    work = 10 * min(len(first), MOST_UNITS)
    if any(figure.metric.reads == "sweep" for figure in figures):
        work += len(first) * first.space.outputs
    draws = Draws.of(first, options.count(work, _RESAMPLES), options.seed)
    first_sums = resample(first, figures, settings, draws)
    for other, model_gaps in zip(others, gaps, strict=True):
        other_sums = resample(other, figures, settings, draws)
        for figure in figures:
            gap = model_gaps[figure.name]
            if not np.isfinite(gap.value):
                continue
            values = other_sums.value(figure) - first_sums.value(figure)
            units = _differing_units(figure, (first, other), settings)
            gap = _bootstrap_test(gap, values[~np.isnan(values)], options.confidence, units, draws.method)
            if figure.metric.needs in ("decisions", "costs"):
                gap = _allow_for_few_changes(gap, figure, (first, other), settings, options.confidence)
            model_gaps[figure.name] = gap


def _differing_units(figure: Figure, pair: Pair, settings: Settings) -> float:
    """The effective number of rows or groups that a gap rests on.

    With weights or groups, the few heavy ones on which the models differ can make up most of it.
    """
    first, other = pair
    if first.weights is None and first.groups is None:
        return len(first)
    if figure.is_mean:
        changes = _row_changes(figure, pair, settings)
    elif figure.reads_counts:
        changes = _decided_differently(pair)
    elif first.space.task == "binary":
        with np.errstate(invalid="ignore"):  # rows of one class have no placement
            changes = _row_placements(other) - _row_placements(first)
    else:
        return effective_units(first)
    changes = np.nan_to_num(np.abs(changes))
    return effective_units(first, changes if changes.any() else 1.0)


def _decided_differently(pair: Pair) -> Floats:
    """1 for each row that the two models do not decide alike, and 0 for the others."""
    first, other = pair
    return np.asarray((first.decisions != other.decisions).reshape(len(first), -1).any(axis=1), np.float64)


def _bootstrap_test(gap: Gap, values: Floats, confidence: float, units: float, method: str) -> Gap:
    """A gap with the interval of its resampled values. The p-value is the level at which that would just reach 0."""
    if not len(values):
        return gap
    bounds = percentile(values, confidence, units, f"paired {method}")
    low = min(float(bounds.low), gap.value)
    high = max(float(bounds.high), gap.value)
    median = np.median(values)
    stretched = median + inflation(confidence, units) * (values - median)
    beyond_zero = min(np.count_nonzero(stretched <= gap.rounding), np.count_nonzero(stretched >= -gap.rounding))
    p_value = min(1.0, 2 * (beyond_zero + 1) / (len(values) + 1))
    return replace(gap, low=low, high=high, p_value=p_value, method=bounds.method)


def _allow_for_few_changes(gap: Gap, figure: Figure, pair: Pair, settings: Settings, confidence: float) -> Gap:
    """A resampled gap, widened for models that decide few rows differently, where a bootstrap is too sure of itself."""
    first, _ = pair
    if figure.metric.needs == "costs":
        change = _row_changes(figure, pair, settings)
        changed = change != 0
        moments = Moments.of(change, first.weights)
        variance = moments.variance
        if changed.any():
            # Allow for half a row more of the costliest change, which a small sample easily lacks.
            variance += (np.ptp(first.cost_range) / moments.rows) ** 2 / 2
        floor = _normal_test(gap, variance, z_score(confidence), "")
        gap = replace(
            gap, low=min(gap.low, floor.low), high=max(gap.high, floor.high), p_value=max(gap.p_value, floor.p_value)
        )
    else:
        changed = _decided_differently(pair) > 0
    # m tosses of a coin all fall the same way with probability 2^(1 − m).
    tosses = np.count_nonzero(changed) if first.groups is None else len(np.unique(first.groups[changed]))
    p_value = max(gap.p_value, min(1.0, 2.0 ** (1 - int(tosses))))
    if p_value > 1 - confidence:
        gap = replace(gap, low=min(gap.low, 0.0), high=max(gap.high, 0.0))
    return replace(gap, p_value=p_value)
