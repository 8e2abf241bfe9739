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
# Trials for the ECE: the total over all score columns, and the least.
_ECE_TRIALS = 1_000
_LEAST_ECE_TRIALS = 50
# Trials for the parts of the Brier score: the budget of outline points × trials, the least and the most.
_SIMULATED_POINTS = 100_000
_LEAST_TRIALS = 3
_MOST_TRIALS = 300
# Watched only every m steps, a random walk's peak is lower by this many times σ √m.
_SIEGMUND = 0.5826


def calibrated_ranges(result: Tally, scale: Scale, confidence: float, seed: int) -> dict[str, Bounds]:
    """The range that each calibration metric would fall in if the probabilities were right, by the metric's name."""
    assert result.reliability is not None
    bins = result.reliability.bins
    rng = np.random.default_rng(seed)
    ranges = {"ece": _ece_range(bins, result.effective_rows, confidence, rng)}

    outlines = [forecast.outline for forecast in result.forecasts if forecast.outline]
    simulated = _simulated_reliability(bins, outlines, scale, result.effective_rows, rng)
    multiclass = result.sums.space.task == "multiclass"
    for name in ("miscalibration", "discrimination", "uncertainty"):
        ranges[name] = _brier_part_range(CATALOG[name].formula(simulated), multiclass, confidence)
    return ranges


def simulate(
    outline: Outline, scale: Scale, rows: float, trials: int, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats, Floats]:
    """Draw the outcomes of `rows` rows from an outline's own probabilities.

    At each point, this gives its probability, its rows, and by trial the rate drawn and the isotonic fit.
    """
    reached = outline.fp + outline.tp
    sizes = np.diff((reached * (rows / reached[-1])).round(), prepend=0.0)
    chances = _probabilities(outline, scale)
    # Rows between two points lie halfway, unless that step is wider than its neighbours, which means a gap in scores.
    steps = -np.diff(chances, prepend=chances[0])
    steps = np.minimum(steps, 2 * np.maximum(np.roll(steps, 1), np.roll(steps, -1)))
    share_between = 1 - outline.tied / np.maximum(np.diff(reached, prepend=0.0), outline.tied)
    occupied = sizes > 0
    chances = (chances + share_between * steps / 2)[occupied]
    sizes = sizes[occupied]
    rates = rng.binomial(sizes.astype(np.int64), chances, (trials, len(sizes))) / sizes
    # Each trial is set wholly under the one before it, so that one fit serves them all.
    offsets = 2.0 * np.arange(trials)[:, None]
    fitted, _ = isotonic((rates - offsets).ravel(), np.tile(sizes, trials))
    return chances, sizes, rates, fitted.reshape(rates.shape) + offsets


def _ece_range(bins: Bins, rows: float, confidence: float, rng: np.random.Generator) -> Bounds:
    """The central range of the ECE when each bin's hits are drawn from its mean probability."""
    sizes = (bins.weights * (rows / bins.weights[0].sum())).round().astype(np.int64)
    chances = np.divide(bins.expected, bins.weights, out=np.zeros(sizes.shape), where=sizes > 0).clip(0, 1)
    trials = max(_LEAST_ECE_TRIALS, _ECE_TRIALS // len(sizes))
    hits = rng.binomial(sizes, chances, (trials, *sizes.shape)).astype(np.float64)
    drawn = Bins(sizes.astype(np.float64), sizes * chances, hits)
    unused = np.zeros(())
    values = CATALOG["ece"].formula(Reliability(drawn, brier=unused, recalibrated=unused, constant=unused))
    low, high = np.quantile(values, [0.5 - confidence / 2, 0.5 + confidence / 2])
    return Bounds(low, high, _METHOD)


def _simulated_reliability(
    bins: Bins, outlines: list[Outline], scale: Scale, rows: float, rng: np.random.Generator
) -> Reliability:
    """The three Brier scores by (score column, trial), with outcomes drawn from each column's probabilities."""
    points = sum(len(outline.tp) for outline in outlines)
    trials = int(np.clip(_SIMULATED_POINTS // points, _LEAST_TRIALS, _MOST_TRIALS))
    scores = np.array([_brier_scores(*simulate(outline, scale, rows, trials, rng)) for outline in outlines])
    brier, recalibrated, constant = scores.transpose(1, 0, 2)
    recalibrated -= np.array([_unseen_fit(outline, scale, rows) for outline in outlines])[:, None]
    return Reliability(bins, brier, recalibrated, constant)


def _brier_part_range(values: Floats, multiclass: bool, confidence: float) -> Bounds:
    """The range of a part of the Brier score, from its simulated values by (score column, trial)."""
    columns = len(values)
    if not multiclass:
        values = values / columns  # labels are averaged, where classes are summed
    mean = values.mean(axis=1).sum()
    variance = values.var(axis=1, ddof=1).sum()
    if multiclass:
        # Classes that compete are simulated apart; their errors mirror each other wholly when there are two.
        variance *= columns / (columns - 1)
    # Wilson and Hilferty's quantiles of a gamma law.
    skew = variance / (9 * mean**2) if mean**2 > 0 else 0.0
    half = z_score(confidence) * skew**0.5
    low = mean * max(1 - skew - half, 0) ** 3
    high = mean * max(1 - skew + half, 0) ** 3
    return Bounds(low, high, _METHOD)


def _unseen_fit(outline: Outline, scale: Scale, rows: float) -> float:
    """What an isotonic fit gains by ending its steps between an outline's points, which a simulation on them misses.

    This is Siegmund's correction for a random walk that is watched only at those points.
    """
    reached = outline.fp + outline.tp
    untied = (np.diff(reached, prepend=0.0) - outline.tied).clip(0) * (rows / reached[-1])
    chances = _probabilities(outline, scale)
    steps = -np.diff(chances, prepend=chances[0])
    spread = np.sqrt(chances * (1 - chances)) * (np.sqrt(untied + 1) - 1)
    return float(2 * _SIEGMUND * (steps * spread).sum() / rows)


def _probabilities(outline: Outline, scale: Scale) -> Floats:
    """An outline's thresholds as probabilities."""
    return sigmoid(outline.thresholds) if scale == "logit" else outline.thresholds


def _brier_scores(chances: Floats, sizes: Floats, rates: Floats, fitted: Floats) -> list[Floats]:
    """By trial, the Brier scores of the probabilities, of their isotonic fit and of a constant forecast."""
    shares = sizes / sizes.sum()
    constant = (rates * shares).sum(axis=1, keepdims=True)
    forecasts = (chances, fitted, constant)
    return [((rates * (1 - 2 * forecast) + forecast**2) * shares).sum(axis=1) for forecast in forecasts]
