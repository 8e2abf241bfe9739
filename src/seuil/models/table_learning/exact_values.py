"""Columns of numbers whose exact values say more than their size does, as a list price or a standard amount may."""

import numpy as np

from seuil.arrays import Array, Singles
from seuil.features.numeric import NumberEncoder
from seuil.models.examples import Examples
from seuil.models.tabular.inputs import SMALL_CATEGORY, as_singles

_SURVEYED_UNITS = 100_000
_TESTED_OUTPUTS = 3
_LEAST_ROWS = 5  # of a value that is compared with the next
_CLEAR_STEP = 3.5  # standard errors
_LEAST_TURNS = 3  # clear steps up, and as many down; and one value in a hundred
_MOST_VALUES = 2_000


def exact_values(examples: Examples) -> dict[int, Singles]:
    """By column's position, the values that recur, where the target's mean leaps up and down from one to the next.

    One row stands for each unit. The test is so strict that chance all but never passes it, so it may read every label.
    """
    rows = np.unique(examples.units_of(np.arange(len(examples))), return_index=True)[1]
    rows = rows[:: 1 + len(rows) // _SURVEYED_UNITS]
    flags, found = examples.commonest_flags(rows, _TESTED_OUTPUTS), {}
    for position, part in enumerate(examples.inputs.encoder.parts):
        if not isinstance(part, NumberEncoder) or position in examples.monotone:
            continue
        cells = as_singles(examples.inputs.cells[position][rows])
        known = np.isfinite(cells)
        values, inverse, counts = np.unique(cells[known], return_inverse=True, return_counts=True)
        often = counts >= _LEAST_ROWS
        hits = (np.bincount(inverse, own[known])[often] for own in flags.T)
        if often.sum() > SMALL_CATEGORY and any(_leaps_about(own, counts[often]) for own in hits):
            commonest = np.argsort(-counts, kind="stable")[: min(_MOST_VALUES, (counts > 1).sum())]
            found[position] = np.sort(values[commonest])
    return found


def _leaps_about(hits: Array, counts: Array) -> bool:
    """Whether the share of hits, from each value to the next, often rises and often falls by more than chance."""
    pooled = (hits[1:] + hits[:-1]) / (counts[1:] + counts[:-1])
    # Half a row is allowed for, since the counts can be small.
    inverse_counts = 1 / counts[1:] + 1 / counts[:-1]
    margins = _CLEAR_STEP * np.sqrt(pooled * (1 - pooled) * inverse_counts) + inverse_counts / 2
    steps = np.diff(hits / counts)
    return bool(min((steps > margins).sum(), (steps < -margins).sum()) >= max(_LEAST_TURNS, len(steps) / 100))
