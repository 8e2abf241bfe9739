"""The inner loops of training: stochastic descent on sparse rows, and Adam's update."""

import numpy as np

from seuil.arrays import Array, Ints, Singles
from seuil.kernels.jit import kernel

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
    """One step for each of `rows`, on features that each show with the chance `keep`; return the summed weighted loss.

    With `codes` the link is a softmax; otherwise `flags` holds a 0/1 target for each sigmoid.
    """
    width = weights.shape[1]
    outputs = len(bias)
    longest = 1
    for row in rows:
        longest = max(longest, starts[row + 1] - starts[row])
    kept, amounts = np.empty(longest + 4, np.uint32), np.empty(longest + 4, np.float32)
    z = np.zeros(width, np.float32)
    state, loss = seed, 0.0
    for step in range(len(rows)):
        row, count = rows[step], 0
        for at in range(starts[row], starts[row + 1]):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            column = np.uint32(columns[np.uint64(at)])
            kept[np.uint64(count)], amounts[np.uint64(count)] = column, values[np.uint64(at)]
            count += int(np.float32(np.int32(state >> np.uint64(40))) < keep[column] * np.float32(1 << 24))
        for i in range(count):
            amounts[i] /= keep[kept[i]]
        kept[count : count + 4], amounts[count : count + 4] = 0, 0
        z[:outputs] = bias
        for i in range(0, count, 4):
            a, b, c, d = kept[i], kept[i + 1], kept[i + 2], kept[i + 3]
            p, q, r, s = amounts[i], amounts[i + 1], amounts[i + 2], amounts[i + 3]
            for k in range(width):
                z[k] += p * weights[a, k] + q * weights[b, k] + r * weights[c, k] + s * weights[d, k]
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
                a, p = kept[i], amounts[i]
                for k in range(width):
                    weights[a, k] -= p * z[k]
    return loss


@kernel(reorder=True)
def _softmax_gradient(z: Singles, code: int) -> float:
    """Turn logits into p − y in place, and return the loss."""
    top = z.max()
    own, total = z[code] - top, np.float32(0)
    for k in range(len(z)):
        z[k] = np.exp(z[k] - top) if z[k] - top > -16 else 0
        total += z[k]
    for k in range(len(z)):
        z[k] /= total
    z[code] -= 1
    return float(np.log(total) - own)


@kernel(reorder=True)
def _sigmoid_gradient(z: Singles, targets: Array) -> float:
    """Turn logits into p − y in place, and return the loss."""
    loss, product = 0.0, 1.0
    for k in range(len(z)):
        small = np.exp(-min(abs(z[k]), np.float32(30)))
        loss += max(z[k], 0) - z[k] * targets[k]
        product *= 1 + small  # one logarithm for many labels
        if product > 1e200:
            loss, product = loss + np.log(product), 1.0
        z[k] = (1 if z[k] >= 0 else small) / (1 + small) - targets[k]
    return float(loss + np.log(product))


@kernel(reorder=True)
def adam_step(
    values: Singles, gradient: Singles, mean: Singles, square: Singles, rate: float, shrink: float, step: int
) -> None:
    """AdamW on flat arrays, with β = (0.9, 0.99). `shrink` is the share of each value that decay leaves."""
    pace, keep = np.float32(rate * np.sqrt(1 - 0.99**step) / (1 - 0.9**step)), np.float32(shrink)
    tiny = np.float32(1e-16)
    for i in range(len(values)):
        # The tiny terms keep idle units out of the subnormal range, where arithmetic is very slow.
        mean[i] = np.float32(0.9) * mean[i] + np.float32(0.1) * (gradient[i] + tiny)
        square[i] = np.float32(0.99) * square[i] + np.float32(0.01) * (gradient[i] * gradient[i] + tiny)
        values[i] = keep * values[i] - pace * mean[i] / np.sqrt(square[i])
