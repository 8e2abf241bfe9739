"""The inner loop of a linear support vector machine: dual coordinate descent, for all the classes at once."""

import numpy as np

from seuil.arrays import Array, Ints, Singles
from seuil.kernels.jit import kernel


@kernel(reorder=True)
def hinge_epoch(
    starts: Ints,
    columns: Array,
    values: Singles,
    order: Ints,
    signs: Singles,
    softness: Singles,
    freedom: Singles,
    duals: Singles,
    weights: Singles,
) -> float:
    """Solve for the dual variables of each row in turn, in place, and return the summed squared hinge loss.

    `starts`, `columns` and `values` are a CSR matrix. `signs` and `duals` are rows × outputs: a sign is 1 where the row
    has the class, and −1 where it has not. A row's `softness` is 1 / 2C. A feature's weights are penalised by their
    square over its `freedom`. The last row of `weights` is the bias.
    """
    outputs, bias = weights.shape[1], weights.shape[0] - 1
    z, loss = np.empty(outputs, np.float32), 0.0
    for row in order:
        for k in range(outputs):
            z[k] = weights[bias, k]
        curvature = 1 + softness[row]
        for at in range(starts[row], starts[row + 1]):
            column, value = np.uint32(columns[np.uint64(at)]), values[np.uint64(at)]
            curvature += value * value * freedom[column]
            for k in range(outputs):
                z[k] += value * weights[column, k]
        # From here on, `z` holds how far each output's weights move along the row.
        moves = False
        for k in range(outputs):
            shortfall = 1 - signs[row, k] * z[k]
            loss += max(shortfall, 0) ** 2
            step = max((shortfall - softness[row] * duals[row, k]) / curvature, -duals[row, k])
            duals[row, k] += step
            z[k] = step * signs[row, k]
            weights[bias, k] += z[k]
            moves |= step != 0
        if moves:
            for at in range(starts[row], starts[row + 1]):
                column = np.uint32(columns[np.uint64(at)])
                value = values[np.uint64(at)] * freedom[column]
                for k in range(outputs):
                    weights[column, k] += value * z[k]
    return loss
