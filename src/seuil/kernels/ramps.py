"""Numbers as ramps: each rises from 0 to 1 across an interval, less its mean. A missing number gives zeros."""

import numpy as np

from seuil.arrays import Floats, Ints, Singles
from seuil.kernels.jit import Twin, kernel
from seuil.kernels.threads import blocks

_CACHED_NUMBERS = 50_000  # as many as a processor's cache holds


def _fill_in_numpy(values: Floats, bounds: Ints, starts: Ints, ramps: Floats, matrix: Singles) -> None:
    owners = np.repeat(np.arange(len(starts)), np.diff(bounds))
    places, (lows, lengths, means) = np.arange(len(owners)) + (starts - bounds[:-1])[owners], ramps
    for span in blocks(len(matrix), _CACHED_NUMBERS // max(1, len(owners))):
        own = values[span].take(owners, axis=1)
        with np.errstate(over="ignore"):
            heights = ((own - lows) / lengths).clip(0, 1) - means
        matrix[span, places] = np.where(np.isnan(own), 0, heights)


@kernel(twin=Twin(_fill_in_numpy, lambda values, bounds, *_: 20 + 0.006 * len(values) * bounds[-1]))
def fill_ramps(values: Floats, bounds: Ints, starts: Ints, ramps: Floats, matrix: Singles) -> None:
    """Write the ramps of `values`, which is rows × columns, into the matrix from each column's place in `starts`.

    `ramps` holds every ramp's low end, then its length, then its mean. Those of column j are from `bounds[j]` to
    `bounds[j + 1]`.
    """
    for row in range(len(values)):
        for j in range(len(starts)):
            value, first, start = values[row, j], np.uint64(bounds[j]), np.uint64(starts[j])
            for k in range(np.uint64(bounds[j + 1] - bounds[j])):
                height = (value - ramps[0, first + k]) / ramps[1, first + k]
                height = 0.0 if height < 0 else 1.0 if height > 1 else height
                matrix[row, start + k] = height - ramps[2, first + k] if value == value else 0.0
