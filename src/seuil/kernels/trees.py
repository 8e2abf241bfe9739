"""Rows down decision trees. A split asks whether an input lies in an interval, which a missing one never does."""

import numpy as np

from seuil.arrays import Array, Floats, Ints, Singles
from seuil.kernels.jit import Twin, kernel

ABREAST = 8  # trees that a row goes down at once, so that the processor need not wait for one's memory or branches
_BLOCK_ROWS = 256


def _add_leaves_in_numpy(
    x: Singles, roots: Ints, outputs: Ints, links: Array, bounds: Singles, values: Singles, logits: Floats
) -> None:
    nodes, cells = np.tile(roots, len(x)), x.ravel()  # a node for each row and tree
    moving, row_starts = np.arange(len(nodes)), np.repeat(np.arange(len(x)) * x.shape[1], len(roots))
    while len(moving):
        at = nodes[moving]
        (inputs, children), (lows, highs) = links.take(at, axis=0).T, bounds.take(at, axis=0).T
        value = cells[row_starts[moving] + inputs]
        nodes[moving] = children = children + ((value >= lows) & (value <= highs))
        moving = moving[children != at]
    leaves = values[nodes].reshape(len(x), len(roots))
    for output, sums in enumerate(logits.T):
        sums[:] = np.column_stack([sums, leaves[:, outputs == output]]).cumsum(axis=1)[:, -1]  # in the trees' order


@kernel(twin=Twin(_add_leaves_in_numpy, lambda x, roots, *_: 4_000 + 0.25 * len(x) * len(roots)))
def add_leaves(
    x: Singles, roots: Ints, outputs: Ints, links: Array, bounds: Singles, values: Singles, logits: Floats
) -> None:
    """Add to each row's logits the value of its leaf in each tree, always in the same order.

    Nodes are splits and leaves alike. `links` holds a node's input and its first child, which the other one follows.
    A leaf is its own first child, and has an empty interval. The trees come in whole groups of eight.
    """
    nodes = np.empty(ABREAST, np.uint32)
    for start in range(0, len(x), _BLOCK_ROWS):
        for first in range(0, len(roots), ABREAST):
            for row in range(start, min(start + _BLOCK_ROWS, len(x))):
                for k in range(ABREAST):
                    nodes[k] = roots[first + k]
                moving = True
                while moving:
                    moving = False
                    for k in range(ABREAST):
                        node = nodes[k]
                        value = x[row, links[node, 0]]
                        child = links[node, 1] + np.uint32((value >= bounds[node, 0]) & (value <= bounds[node, 1]))
                        moving |= child != node
                        nodes[k] = child
                for k in range(ABREAST):
                    logits[row, outputs[first + k]] += values[nodes[k]]
