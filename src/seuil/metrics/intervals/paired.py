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
from seuil.metrics.tally import row_values, tally

_RESAMPLES = 2_000
_RIGHT_OR_WRONG = ("accuracy", "error_rate")


@dataclass(frozen=True)
class Gap:
    """Another model's figure, and how far it lies above the first model's."""

    other: float
    value: float
    low: float = np.nan
    high: float = np.nan
    p_value: float = np.nan
    method: str | None = None


def differences(
    first: Predictions,
    others: Sequence[Predictions],
    figures: Sequence[Figure],
    settings: Settings,
    options: IntervalOptions,
) -> list[dict[str, Gap]]:
    """For each other model, its gap in each figure. Calibration figures, which have no interval, get no test."""
    tallies = [tally(p, figures, settings) for p in (first, *others)]
    gaps = [{f.name: Gap(t.value(f), t.value(f) - tallies[0].value(f)) for f in figures} for t in tallies[1:]]
    if options.intervals == "none":
        return gaps
    z = z_score(options.confidence)
    testable = [figure for figure in figures if figure.metric.reads != "reliability"]
    exact = {f.name for f in testable if options.intervals == "auto" and _has_closed_test(f, first)}
    drawn = [figure for figure in testable if figure.name not in exact]
    if drawn:
        sweeps = any(figure.metric.reads == "sweep" for figure in drawn)
        work = min(len(first), MOST_UNITS) * 10 + len(first) * first.space.outputs * sweeps
        draws, units = Draws.of(first, options.count(work, _RESAMPLES), options.seed), effective_units(first)
        base, *rivals = (resample(p, drawn, settings, draws) for p in (first, *others))
    for i, (other, found) in enumerate(zip(others, gaps, strict=True)):
        for figure in testable:
            if not np.isfinite((gap := found[figure.name]).value):
                continue
            if figure.name in exact and figure.is_mean:
                change = mean_change(figure, (first, other), settings)
                found[figure.name] = tested_mean(gap, figure, change, first.weights is not None, options.confidence)
            elif figure.name in exact:
                found[figure.name] = _delong(gap, (first, other), z)
            else:
                values = rivals[i].value(figure) - base.value(figure)
                found[figure.name] = _resampled(gap, values[~np.isnan(values)], options.confidence, units, draws.method)
                if figure.metric.needs in ("decisions", "costs"):
                    found[figure.name] = _few_changes(found[figure.name], figure, (first, other), settings, options)
    return gaps


def holm(p_values: Floats) -> Floats:
    """Adjust for testing several models, so that the chance of any false alarm stays at the stated level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * (np.isfinite(p_values).sum() - np.arange(len(order))))
    return np.minimum(adjusted, 1.0)


def mean_change(figure: Figure, pair: tuple[Predictions, Predictions], settings: Settings) -> Moments:
    """Row by row, the second model's value of a mean less the first one's."""
    return Moments.of(row_values(pair[1], figure, settings) - row_values(pair[0], figure, settings), pair[0].weights)


def tested_mean(gap: Gap, figure: Figure, change: Moments, weighted: bool, confidence: float) -> Gap:
    """For accuracy, the exact test on the rows where the models differ, and Bonett and Price's interval."""
    z = z_score(confidence)
    if weighted or figure.name not in _RIGHT_OR_WRONG:
        unseen = (max(-change.least, change.most) / change.rows) ** 2 / 2  # half a row more of the largest change
        return _normal(gap, change.variance + unseen, z, "paired normal")
    from scipy.special import bdtr

    rows = change.rows
    net, changed = round(change.mean * rows), round((change.variance * rows + change.mean**2) * rows)
    centre = net / (rows + 2)
    half = z * np.sqrt(((changed + 2) / (rows + 2) - centre**2) / (rows + 2))
    p_value = min(1.0, 2 * float(bdtr((changed - abs(net)) // 2, changed, 0.5)))
    low, high = max(min(centre - half, gap.value), -1), min(max(centre + half, gap.value), 1)
    return replace(gap, low=float(low), high=float(high), p_value=p_value, method="mcnemar")


def _has_closed_test(figure: Figure, p: Predictions) -> bool:
    if p.groups is not None:
        return False
    if figure.name == "roc_auc":
        return p.weights is None and min(p.targets.sum(), (~p.targets).sum()) > 1
    every_row_counts = figure.metric.reads == "rows" and figure.name != "accuracy_decided"
    return (p.weights is None and figure.name in _RIGHT_OR_WRONG) or (every_row_counts and len(p) > MOST_UNITS)


def _delong(gap: Gap, pair: tuple[Predictions, Predictions], z: float) -> Gap:
    positive = pair[0].targets
    change = _placements(pair[1]) - _placements(pair[0])
    return _normal(
        gap, sum(side.var(ddof=1) / len(side) for side in (change[positive], change[~positive])), z, "delong"
    )


def _placements(p: Predictions) -> Floats:
    order = p.ordering.argsort()[::-1]
    hits, starts = p.targets[order], tie_starts(p.ordering[order])
    cells = (np.add.reduceat(side, starts, dtype=np.float64) for side in (~hits, hits))
    sizes = np.diff(starts, append=len(p))
    of_negatives, of_positives = placement_values(Sweep.of_cells(p.ordering[order[starts]], *cells))
    values = np.empty(len(p))
    values[order] = np.where(hits, of_positives.repeat(sizes), of_negatives.repeat(sizes))
    return values


def _normal(gap: Gap, variance: float, z: float, method: str) -> Gap:
    error = float(np.sqrt(variance))
    p_value = 2 * NormalDist().cdf(-abs(gap.value) / error) if error > 0 else float(abs(gap.value) < 1e-12)
    return replace(gap, low=gap.value - z * error, high=gap.value + z * error, p_value=p_value, method=method)


def _resampled(gap: Gap, values: Floats, confidence: float, units: float, method: str) -> Gap:
    """The p-value is the confidence at which the interval would just reach 0."""
    if not len(values):
        return gap
    bounds, middle = percentile(values, confidence, units, f"paired {method}"), np.median(values)
    stretched = middle + inflation(confidence, units) * (values - middle)
    beyond = min(np.count_nonzero(stretched <= 1e-12), np.count_nonzero(stretched >= -1e-12))
    low, high = min(float(bounds.low), gap.value), max(float(bounds.high), gap.value)
    return replace(
        gap, low=low, high=high, p_value=min(1.0, 2 * (beyond + 1) / (len(values) + 1)), method=bounds.method
    )


def _few_changes(
    gap: Gap, figure: Figure, pair: tuple[Predictions, Predictions], settings: Settings, options: IntervalOptions
) -> Gap:
    """Guards for models that decide few rows differently, where resampling those rows is too sure of itself."""
    changed = (pair[0].decisions != pair[1].decisions).reshape(len(pair[0]), -1).any(axis=1)
    if figure.metric.needs == "costs":
        change = row_values(pair[1], figure, settings) - row_values(pair[0], figure, settings)
        moments, changed = Moments.of(change, pair[0].weights), change != 0
        # Allow for half a row more of the costliest change, which a small sample easily lacks.
        unseen = (np.ptp(pair[0].cost_range) / moments.rows) ** 2 / 2 * changed.any()
        floor = _normal(gap, moments.variance + unseen, z_score(options.confidence), "")
        gap = replace(
            gap, low=min(gap.low, floor.low), high=max(gap.high, floor.high), p_value=max(gap.p_value, floor.p_value)
        )
    # m tosses of a coin all fall the same way with probability 2^(1 − m).
    tosses = np.count_nonzero(changed) if pair[0].groups is None else len(np.unique(pair[0].groups[changed]))
    p_value = max(gap.p_value, min(1.0, 2.0 ** (1 - int(tosses))))
    if p_value > 1 - options.confidence:
        gap = replace(gap, low=min(gap.low, 0.0), high=max(gap.high, 0.0))
    return replace(gap, p_value=p_value)
