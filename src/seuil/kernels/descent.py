"""The inner loops of training: stochastic descent on sparse rows, and Adam's update."""

import numpy as np

from seuil.arrays import Array, Ints, Singles
from seuil.kernels.jit import kernel

# A row whose gradient is no larger than this for any logit moves the bias only.
_NEGLIGIBLE = np.float32(1e-3)


@kernel(reorder=True)
def sparse_epoch(
    starts: Ints,
    columns: Array,
    values: Singles,
    rows: Ints,
    codes: Array,
    flags: Array,
    importance: Singles,
    weights: Singles,
    bias: Singles,
    first_rate: float,
    last_rate: float,
    keep: Singles,
    bias_share: float,
    seed: np.uint64,
) -> float:
    """Take a gradient step for each of `rows`, in place, and return the summed weighted loss.

    `starts`, `columns` and `values` are a CSR matrix. Dropout leaves each feature in with the chance `keep[column]`.
    `importance` weighs the rows. The rate goes linearly from `first_rate` to `last_rate`, and the bias moves at
    `bias_share` of it.

    With `codes` the link is a softmax; otherwise `flags` holds a 0/1 target for each sigmoid.
    """
    width = weights.shape[1]
    outputs = len(bias)
    longest = 1
    for row in rows:
        if starts[row + 1] - starts[row] > longest:
            longest = starts[row + 1] - starts[row]
    active, amounts = np.empty(longest + 4, np.uint32), np.empty(longest + 4, np.float32)
    z = np.empty(width, np.float32)
    for k in range(width):
        z[k] = 0
    state, loss = seed, 0.0
    for step in range(len(rows)):
        row, count = rows[step], 0
        # Dropout, from a linear congruential generator. Each feature is written, and stays only if `count` advances.
        for at in range(starts[row], starts[row + 1]):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            column = np.uint32(columns[np.uint64(at)])
            active[np.uint64(count)], amounts[np.uint64(count)] = column, values[np.uint64(at)]
            count += int(np.float32(np.int32(state >> np.uint64(40))) < keep[column] * np.float32(1 << 24))
        for i in range(count):
            amounts[i] /= keep[active[i]]
        # The logits take four features at a time, so the list is padded with zeros.
        for i in range(count, count + 4):
            active[i], amounts[i] = 0, 0
        for k in range(outputs):
            z[k] = bias[k]
        for i in range(0, count, 4):
            a, b, c, d = active[i], active[i + 1], active[i + 2], active[i + 3]
            p, q, r, s = amounts[i], amounts[i + 1], amounts[i + 2], amounts[i + 3]
            for k in range(width):
                z[k] += p * weights[a, k] + q * weights[b, k] + r * weights[c, k] + s * weights[d, k]
        # From here on, `z` holds the gradient of the loss by each logit.
        if len(codes):
            loss += importance[row] * _softmax_gradient(z[:outputs], codes[row])
        else:
            loss += importance[row] * _sigmoid_gradient(z[:outputs], flags[row])
        rate = np.float32((first_rate + (last_rate - first_rate) * step / len(rows)) * importance[row])
        largest = np.float32(0)
        for k in range(outputs):
            largest = max(largest, abs(z[k]))
            z[k] *= rate
            bias[k] -= np.float32(bias_share) * z[k]
        if largest > _NEGLIGIBLE:
            for i in range(count):
                a, p = active[i], amounts[i]
                for k in range(width):
                    weights[a, k] -= p * z[k]
    return loss


@kernel(reorder=True, inner=True)
def _softmax_gradient(z: Singles, code: int) -> float:
    """Turn a softmax's logits into p − y in place, and return the cross-entropy for the true class `code`."""
    top = z[0]
    for k in range(len(z)):
        top = max(top, z[k])
    true_logit, total = z[code] - top, np.float32(0)
    for k in range(len(z)):
        z[k] = np.exp(z[k] - top) if z[k] - top > -16 else 0
        total += z[k]
    for k in range(len(z)):
        z[k] /= total
    z[code] -= 1
    return float(np.log(total) - true_logit)


@kernel(reorder=True, inner=True)
def _sigmoid_gradient(z: Singles, targets: Array) -> float:
    """Turn independent sigmoids' logits into p − y in place, and return the summed binary cross-entropy."""
    loss, product = 0.0, 1.0
    for k in range(len(z)):
        exp_negative = np.exp(-min(abs(z[k]), np.float32(30)))
        loss += max(z[k], 0) - z[k] * targets[k]
        product *= 1 + exp_negative  # one logarithm for many labels
        if product > 1e200:
            loss, product = loss + np.log(product), 1.0
        z[k] = (1 if z[k] >= 0 else exp_negative) / (1 + exp_negative) - targets[k]
    return float(loss + np.log(product))


@kernel(reorder=True)
def adam_step(
    values: Singles, gradient: Singles, mean: Singles, square: Singles, rate: float, shrink: float, step: int
) -> None:
    """One AdamW step on flat arrays, with β = (0.9, 0.99). `shrink` is the share of each value that decay leaves."""
    step_size, keep = np.float32(rate * np.sqrt(1 - 0.99**step) / (1 - 0.9**step)), np.float32(shrink)
    tiny = np.float32(1e-16)
    for i in range(len(values)):
        # The tiny terms keep idle units out of the subnormal range, where arithmetic is very slow.
        mean[i] = np.float32(0.9) * mean[i] + np.float32(0.1) * (gradient[i] + tiny)
        square[i] = np.float32(0.99) * square[i] + np.float32(0.01) * (gradient[i] * gradient[i] + tiny)
        values[i] = keep * values[i] - step_size * mean[i] / np.sqrt(square[i])
