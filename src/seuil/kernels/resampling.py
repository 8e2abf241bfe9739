"""The bootstrap's draws, and the ranking metrics in many resamples at once, side by side in vector registers."""

import math
from functools import cache

import numpy as np

from seuil.arrays import Array, Bools, Floats
from seuil.kernels.jit import Twin, kernel
from seuil.kernels.threads import blocks

METRICS = ("roc_auc", "average_precision", "gini", "ks")
_ROWS_IN_CACHE, _RUN_ROWS = 8_192, 256
# Poisson(1) is above k for a uniform 16-bit number from the k-th of these on.
_STEPS = np.ceil(np.cumsum([math.exp(-1) / math.factorial(k) for k in range(8)]) * 2**16 - 0.5).astype(np.uint16)


@cache
def _poisson_table() -> Array:
    return np.array(_STEPS.searchsorted(np.arange(2**16), side="right"), np.uint8)


def _poisson_in_numpy(uniform: Array, times: Array) -> None:
    _poisson_table().take(uniform, out=times, mode="wrap")


@kernel(twin=Twin(_poisson_in_numpy, lambda uniform, _: 0.004 * len(uniform)))
def poisson(uniform: Array, times: Array) -> None:
    """Write the Poisson(1) value that each uniform 16-bit number stands for."""
    for i in range(len(uniform)):
        count = np.uint16(0)
        for k in range(8):
            count = np.uint16(count + np.uint16(uniform[i] >= _STEPS[k]))
        times[i] = count


def resampled_auc(units: Array, weights: Array, draws: Array) -> Floats:
    """The ROC AUC in each resample. `draws[unit, b]` is how many times a row's unit is in resample b.

    Rows come best first, with no tie between the classes; a negative row has a negative weight. Weights of 1 and ½
    may be in single precision, which holds the sums of a run of them exactly.
    """
    sums = np.zeros((3, draws.shape[1]))
    for span in blocks(len(units), _ROWS_IN_CACHE):
        _add_area(weights[span], draws.take(units[span], axis=0), sums)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(sums[0] / (sums[1] * sums[2]))


@kernel(reorder=True)
def _add_area(weights: Array, draws: Array, sums: Floats) -> None:
    """Add to `sums` the area under the curve before it is scaled, the positives' weight and the negatives'."""
    resamples = draws.shape[1]
    area, tp, fp = (
        np.empty(resamples, weights.dtype),
        np.empty(resamples, weights.dtype),
        np.empty(resamples, weights.dtype),
    )
    for first in range(0, len(weights), _RUN_ROWS):
        for b in range(resamples):
            area[b] = tp[b] = fp[b] = 0
        for row in range(np.uint64(first), np.uint64(min(first + _RUN_ROWS, len(weights)))):
            up, across = max(weights[row], np.float32(0)), max(-weights[row], np.float32(0))
            for b in range(resamples):
                times = np.float32(draws[row, b])
                tp[b] += up * times
                fp[b] += across * times
                area[b] += across * times * tp[b]
        for b in range(resamples):
            sums[0, b] += area[b] + fp[b] * sums[1, b]
            sums[1, b] += tp[b]
            sums[2, b] += fp[b]


def resampled_ranking(units: Array, weights: Floats, ends: Bools, draws: Array) -> Floats:
    """Metric × resample: the value of each of `METRICS` in each resample.

    Rows come best first; a negative row has a negative weight, and `ends` marks the last row of each cell.
    `draws[unit, b]` is how many times a row's unit is in resample b.
    """
    totals, sums = np.zeros((2, draws.shape[1])), np.zeros((7, draws.shape[1]))
    _sweep(units, weights, ends, draws, totals, sums)
    _, _, tp, fp, area, precision, widest_gap = sums
    with np.errstate(invalid="ignore", divide="ignore"):
        auc = area / (tp * fp)
        return np.array([auc, precision / tp, 2 * auc - 1, np.where((tp > 0) & (fp > 0), widest_gap, np.nan)])


@kernel()
def _sweep(units: Array, weights: Floats, ends: Bools, draws: Array, totals: Floats, sums: Floats) -> None:
    pos, neg, tp, fp, area, precision, widest_gap = sums[0], sums[1], sums[2], sums[3], sums[4], sums[5], sums[6]
    resamples, has_positive = draws.shape[1], False
    for row in range(len(weights)):
        side, weight, unit = np.uint8(weights[row] <= 0), abs(weights[row]), units[row]
        for b in range(resamples):
            totals[side, b] += weight * draws[unit, b]
    for b in range(resamples):
        totals[0, b], totals[1, b] = 1 / totals[0, b], 1 / totals[1, b]
    for row in range(len(weights)):
        side, weight, unit = np.uint8(weights[row] <= 0), abs(weights[row]), units[row]
        has_positive |= side == 0
        for b in range(resamples):
            sums[side, b] += weight * draws[unit, b]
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
                widest_gap[b] = max(widest_gap[b], abs(tp[b] * totals[0, b] - fp[b] * totals[1, b]))
