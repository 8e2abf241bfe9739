"""The ranking metrics in many resamples at once, side by side in vector registers."""

import numpy as np

from seuil.arrays import Array, Bools, Floats
from seuil.kernels.jit import kernel

METRICS = ("roc_auc", "average_precision", "gini", "ks")


@kernel()
def resampled_ranking(units: Array, weights: Floats, ends: Bools, draws: Array) -> Floats:
    """Metric × resample: the value of each of `METRICS` in each resample.

    Rows come best first; a negative row has a negative weight, and `ends` marks the last row of each cell.
    `draws[unit, b]` is how many times a row's unit is in resample b.
    """
    resamples = draws.shape[1]
    pos, neg, tp, fp = np.zeros(resamples), np.zeros(resamples), np.zeros(resamples), np.zeros(resamples)
    area, precision = np.zeros(resamples), np.zeros(resamples)
    positives, negatives = _side_totals(units, weights, draws)
    per_positive, per_negative = 1 / positives, 1 / negatives
    widest_gap = np.zeros(resamples)
    has_positive = False
    for row in range(len(units)):
        unit, weight = units[row], weights[row]
        if weight > 0:
            has_positive = True
            for b in range(resamples):
                pos[b] += weight * draws[unit, b]
        else:
            for b in range(resamples):
                neg[b] -= weight * draws[unit, b]
        if ends[row]:
            for b in range(resamples):
                area[b] += neg[b] * (tp[b] + pos[b] / 2)
                fp[b] += neg[b]
                neg[b] = 0
            if has_positive:
                has_positive = False
                for b in range(resamples):
                    tp[b] += pos[b]
                    precision[b] += pos[b] * tp[b] / (tp[b] + fp[b] + 1e-300)
                    pos[b] = 0
            for b in range(resamples):
                widest_gap[b] = max(widest_gap[b], abs(tp[b] * per_positive[b] - fp[b] * per_negative[b]))
    values = np.empty((4, resamples))
    for b in range(resamples):
        values[0, b], values[1, b] = area[b] / (tp[b] * fp[b]), precision[b] / tp[b]
        values[2, b] = 2 * values[0, b] - 1
        values[3, b] = widest_gap[b] if tp[b] > 0 and fp[b] > 0 else np.nan
    return values


@kernel()
def _side_totals(units: Array, weights: Floats, draws: Array) -> tuple[Floats, Floats]:
    """The weight of the positive rows in each resample, and that of the negative ones."""
    totals = np.zeros((2, draws.shape[1]))
    for row in range(len(units)):
        side, times, weight = totals[0 if weights[row] > 0 else 1], draws[units[row]], abs(weights[row])
        for b in range(len(side)):
            side[b] += weight * times[b]
    return totals[0], totals[1]
