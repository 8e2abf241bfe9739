"""What the calibration figures would show if the probabilities were exactly right.

They are biased upwards, by an amount that depends on the sample, so an interval around them would mislead. Instead,
outcomes are drawn from the probabilities themselves.
"""

import numpy as np

from seuil.arrays import Floats, Scale
from seuil.links import sigmoid
from seuil.metrics.catalog import CATALOG
from seuil.metrics.intervals.closed_form import Bounds, z_score
from seuil.metrics.tallies.outline import Outline
from seuil.metrics.tallies.reliability import Bins, Reliability, isotonic
from seuil.metrics.tally import Tally

_METHOD = "simulated under calibration"


def calibrated_ranges(result: Tally, scale: Scale, confidence: float, seed: int) -> dict[str, Bounds]:
    """The range of each calibration metric."""
    assert result.reliability is not None
    rng, z, bins = np.random.default_rng(seed), z_score(confidence), result.reliability.bins
    sizes = (bins.weights * (result.effective_rows / bins.weights[0].sum())).round().astype(np.int64)
    chances = np.divide(bins.expected, bins.weights, out=np.zeros(sizes.shape), where=sizes > 0).clip(0, 1)
    hits = rng.binomial(sizes, chances, (max(50, 1000 // len(sizes)), *sizes.shape)).astype(np.float64)
    blank = np.zeros(())
    gaps = CATALOG["ece"].formula(
        Reliability(Bins(sizes.astype(np.float64), sizes * chances, hits), blank, blank, blank)
    )
    low, high = np.quantile(gaps, [0.5 - confidence / 2, 0.5 + confidence / 2])
    ranges = {"ece": Bounds(low, high, _METHOD)}

    columns = [forecast.outline for forecast in result.forecasts if forecast.outline]
    multiclass, count = result.sums.space.task == "multiclass", len(columns)
    trials = int(np.clip(100_000 // sum(len(column.tp) for column in columns), 3, 300))
    parts = np.array([_briers(*simulate(c, scale, result.effective_rows, trials, rng)) for c in columns])
    parts[:, 1] -= np.array([_unseen_fit(column, scale, result.effective_rows) for column in columns])[:, None]
    drawn = Reliability(bins, *parts.transpose(1, 0, 2))
    for name in ("miscalibration", "discrimination", "uncertainty"):
        values = CATALOG[name].formula(drawn) / (1 if multiclass else count)
        # Classes that compete are simulated apart; their errors mirror each other wholly when there are two.
        variance = values.var(axis=1, ddof=1).sum() * (count / (count - 1) if multiclass else 1)
        mean = values.mean(axis=1).sum()
        skew = variance / (9 * mean**2) if mean > 0 else 0.0
        # Wilson and Hilferty's quantiles of a gamma law.
        low, high = (mean * max(1 - skew + side * z * skew**0.5, 0) ** 3 for side in (-1, 1))
        ranges[name] = Bounds(low, high, _METHOD)
    return ranges


def simulate(
    outline: Outline, scale: Scale, rows: float, trials: int, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats, Floats]:
    """At each point of an outline: its probability, its rows, and by trial the rate drawn and the isotonic fit."""
    reached = outline.fp + outline.tp
    sizes = np.diff((reached * (rows / reached[-1])).round(), prepend=0.0)
    chances = sigmoid(outline.thresholds) if scale == "logit" else outline.thresholds
    # Rows between two points lie halfway, unless that step is wider than its neighbours, which means a gap in scores.
    steps = -np.diff(chances, prepend=chances[0])
    steps = np.minimum(steps, 2 * np.maximum(np.roll(steps, 1), np.roll(steps, -1)))
    between = 1 - outline.tied / np.maximum(np.diff(reached, prepend=0.0), outline.tied)
    chances, sizes = (chances + between * steps / 2)[sizes > 0], sizes[sizes > 0]
    rates = rng.binomial(sizes.astype(np.int64), chances, (trials, len(sizes))) / sizes
    # Each trial is set wholly under the one before it, so that one fit serves them all.
    drops = 2.0 * np.arange(trials)[:, None]
    return (
        chances,
        sizes,
        rates,
        isotonic((rates - drops).ravel(), np.tile(sizes, trials))[0].reshape(rates.shape) + drops,
    )


def _unseen_fit(outline: Outline, scale: Scale, rows: float) -> float:
    """What an isotonic fit gains by ending its steps between an outline's points, which a simulation on them misses.

    Watched only every m rows, a random walk's peak is lower by 0.5826 σ √m (Siegmund's correction).
    """
    reached = outline.fp + outline.tp
    untied = (np.diff(reached, prepend=0.0) - outline.tied).clip(0) * (rows / reached[-1])
    chances = sigmoid(outline.thresholds) if scale == "logit" else outline.thresholds
    spread = np.sqrt(chances * (1 - chances)) * (np.sqrt(untied + 1) - 1)
    return float(2 * 0.5826 * (-np.diff(chances, prepend=chances[0]) * spread).sum() / rows)


def _briers(chances: Floats, sizes: Floats, rates: Floats, fitted: Floats) -> list[Floats]:
    shares = sizes / sizes.sum()
    forecasts = (chances, fitted, (rates * shares).sum(axis=1, keepdims=True))
    return [((rates * (1 - 2 * forecast) + forecast**2) * shares).sum(axis=1) for forecast in forecasts]
