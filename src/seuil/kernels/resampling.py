"""AUC and average precision in many resamples at once, side by side in vector registers."""

import numpy as np

from seuil.arrays import Array, Bools, Floats
from seuil.kernels.jit import kernel

METRICS = ("roc_auc", "average_precision")


@kernel()
def resampled_ranking(units: Array, weights: Floats, ends: Bools, draws: Array) -> Floats:
    """Metric × resample: the value of each of `METRICS` in each resample.

    Rows come best first; a negative row has a negative weight, and `ends` marks the last row of each cell.
    `draws[unit, b]` is how many times a row's unit is in resample b.
    """
    resamples = draws.shape[1]
    pos, neg, tp, fp = np.zeros(resamples), np.zeros(resamples), np.zeros(resamples), np.zeros(resamples)
    area, precision = np.zeros(resamples), np.zeros(resamples)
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
    values = np.empty((2, resamples))
    for b in range(resamples):
        values[0, b], values[1, b] = area[b] / (tp[b] * fp[b]), precision[b] / tp[b]
    return values
