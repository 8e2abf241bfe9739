"""AUC and average precision in many resamples at once, side by side in vector registers."""

import numpy as np

from seuil.arrays import Array, Bools, Floats
from seuil.kernels.jit import kernel

METRICS = ("roc_auc", "average_precision")


@kernel()
def resampled_ranking(units: Array, weights: Floats, ends: Bools, draws: Array) -> Floats:
    """Metric × resample. Rows come best first; a negative row has a negative weight, and `ends` closes each cell.

    `draws[unit, b]` is how many times a row's unit is in resample b.
    """
    width = draws.shape[1]
    pos, neg, tp, fp = np.zeros(width), np.zeros(width), np.zeros(width), np.zeros(width)
    area, precision = np.zeros(width), np.zeros(width)
    hit = False
    for row in range(len(units)):
        unit, weight = units[row], weights[row]
        if weight > 0:
            hit = True
            for b in range(width):
                pos[b] += weight * draws[unit, b]
        else:
            for b in range(width):
                neg[b] -= weight * draws[unit, b]
        if ends[row]:
            for b in range(width):
                area[b] += neg[b] * (tp[b] + pos[b] / 2)
                fp[b] += neg[b]
                neg[b] = 0
            if hit:
                hit = False
                for b in range(width):
                    tp[b] += pos[b]
                    precision[b] += pos[b] * tp[b] / (tp[b] + fp[b] + 1e-300)
                    pos[b] = 0
    values = np.empty((2, width))
    for b in range(width):
        values[0, b], values[1, b] = area[b] / (tp[b] * fp[b]), precision[b] / tp[b]
    return values
