"""Look keys up in sorted tables."""

from itertools import pairwise

import numpy as np

from seuil.arrays import Array, Floats, Ints, Singles
from seuil.kernels.jit import Twin, kernel


@kernel(inner=True)
def first_above(values: Array, low: int, high: int, value: float) -> int:
    """The first position from `low` to `high` at which rising values pass `value`, or else `high`."""
    while low < high:
        middle = (low + high) // 2
        if values[middle] <= value:
            low = middle + 1
        else:
            high = middle
    return low


def _gather_in_numpy(wanted: Array, bounds: Ints, keys: Array, numbers: Singles) -> Singles:
    found = np.zeros((*wanted.shape, numbers.shape[1]), np.float32)
    for table, (low, high) in enumerate(pairwise(bounds)):
        at = low + keys[low:high].searchsorted(wanted[:, table])
        known = np.flatnonzero(at < high)
        known = known[keys[at[known]] == wanted[known, table]]
        found[known, table] = numbers[at[known]]
    return found.reshape(len(wanted), wanted.shape[1] * numbers.shape[1])


@kernel(twin=Twin(_gather_in_numpy, lambda wanted, *_: 2_000 + 0.1 * wanted.size))
def gather_statistics(wanted: Array, bounds: Ints, keys: Array, numbers: Singles) -> Singles:
    """For each row, the numbers of its key in each table, side by side; zeros for a key that a table lacks.

    `wanted` is rows × tables. Table t has the rising `keys` from `bounds[t]` to `bounds[t + 1]`.
    """
    width = numbers.shape[1]
    found = np.zeros((len(wanted), wanted.shape[1] * width), np.float32)
    for table in range(wanted.shape[1]):
        for row in range(len(wanted)):
            at = first_above(keys, bounds[table], bounds[table + 1], wanted[row, table]) - 1
            if at >= bounds[table] and keys[at] == wanted[row, table]:
                for k in range(width):
                    found[row, table * width + k] = numbers[at, k]
    return found


def row_slopes(starts: Array, features: Array, weights: Array, pull: Floats) -> Floats:
    """For each cell of a CSR matrix, the product of its feature's `weights` with its row's `pull`."""
    slopes = np.empty(len(features))
    _fill_slopes(starts, features, weights, pull, slopes)
    return slopes


@kernel(reorder=True)
def _fill_slopes(starts: Array, features: Array, weights: Array, pull: Floats, slopes: Floats) -> None:
    for row in range(len(pull)):
        for at in range(starts[row], starts[row + 1]):
            slope = 0.0
            for k in range(pull.shape[1]):
                slope += weights[features[at], k] * pull[row, k]
            slopes[at] = slope
