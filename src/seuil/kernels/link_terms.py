"""The cross-entropy of logits with its derivatives, for a softmax and for sigmoids alike.

With `codes`, one class for each row, the link is a softmax. Otherwise `flags` holds a 0/1 target for each sigmoid.
"""

import numpy as np

from seuil.arrays import Array, Singles
from seuil.kernels.jit import kernel


@kernel(reorder=True)
def link_terms(
    logits: Singles, codes: Array, flags: Array, weights: Singles, slopes: Singles, curves: Singles
) -> float:
    """The weighted sum of the rows' losses. Its first and second derivatives go into `slopes` and `curves`.

    Far logits are bounded, to stay clear of subnormal numbers, on which arithmetic is very slow.
    """
    loss, outputs, one, far = 0.0, logits.shape[1], np.float32(1), np.float32(30)
    for row in range(len(logits)):
        weight = weights[row]
        if len(codes):
            top, total = logits[row, 0], np.float32(0)
            for k in range(outputs):
                top = max(top, logits[row, k])
            for k in range(outputs):
                slopes[row, k] = np.exp(max(logits[row, k] - top, -far))
                total += slopes[row, k]
            loss += weight * (np.log(total) + top - logits[row, codes[row]])
            for k in range(outputs):
                p = slopes[row, k] / total
                slopes[row, k], curves[row, k] = weight * (p - np.float32(k == codes[row])), weight * p * (one - p)
        else:
            for k in range(outputs):
                z, y = logits[row, k], np.float32(flags[row, k])
                small = np.exp(-min(abs(z), far))
                large = one / (one + small)
                loss += weight * (max(z, np.float32(0)) - z * y - np.log(large))
                slopes[row, k] = weight * ((large if z >= 0 else small * large) - y)
                curves[row, k] = weight * small * large * large
    return loss
