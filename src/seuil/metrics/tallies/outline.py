"""A sweep thinned to a few hundred exact points, for curves and for what needs only their shape."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from seuil.arrays import Floats, Ints
from seuil.metrics.tallies.sweep import Sweep
from seuil.persistence.schema import stored

# A running sum that rounding leaves short of a level by this share still reaches it.
_ROUNDING = 1e-12


@stored("outline")
@dataclass(frozen=True)
class Outline:
    """Thresholds, best first, with the weight of negative and of positive rows at or above each."""

    thresholds: Floats
    fp: Floats
    tp: Floats
    tied: Floats  # the weight at the threshold itself

    @classmethod
    def of(cls, sweep: Sweep, levels: Floats | None, marks: Floats | None = None) -> Self:
        """The points of a range at which either class first reaches one of the levels, which are shares of it.

        `marks` are rising scores: the last point at or above each is kept too, so that no step spans a wide range.
        """
        if levels is None:
            return cls(sweep.thresholds, sweep.fp, sweep.tp, sweep.neg + sweep.pos)
        cells = _outline_cells(sweep, levels, marks)
        return cls(sweep.thresholds[cells], sweep.fp[cells], sweep.tp[cells], sweep.neg[cells] + sweep.pos[cells])

    @classmethod
    def join(cls, ranges: Sequence[Self], levels: Floats | None = None, marks: Floats | None = None) -> Self:
        """Consecutive ranges as one outline, which does not depend on where they were cut."""
        whole = cls(
            np.concatenate([part.thresholds for part in ranges]),
            np.concatenate([part.fp for part in ranges]),
            np.concatenate([part.tp for part in ranges]),
            np.concatenate([part.tied for part in ranges]),
        )
        if levels is None or marks is None:
            return whole
        # Each range also brought its own last point, so the points are chosen again over the whole.
        cells = _outline_cells(replace(whole.sweep(), fp=whole.fp, tp=whole.tp), levels, marks)
        return cls(whole.thresholds[cells], whole.fp[cells], whole.tp[cells], whole.tied[cells])

    def sweep(self) -> Sweep:
        """The sweep that these rows would give if scores between two points were tied."""
        neg = np.diff(self.fp, prepend=0.0).clip(0)
        pos = np.diff(self.tp, prepend=0.0).clip(0)
        return Sweep.of_cells(self.thresholds, neg, pos)


def outline_levels(points: int) -> Floats:
    """The shares of a class at which an outline has a point.

    They are even, with more near 0, where thresholds for rare classes are chosen.
    """
    near_zero = np.geomspace(1e-4 / points, 1 / points, 24, endpoint=False)
    even = np.arange(1, points + 1) / points
    return np.concatenate([near_zero, even])


def _outline_cells(sweep: Sweep, levels: Floats, marks: Floats | None) -> Ints:
    """The indices of the thresholds that the outline of a sweep, or of a range of one, has as points."""
    chosen = []
    if marks is not None:
        rising = sweep.thresholds[::-1]
        last_cell = len(rising) - 1
        first, last = marks.searchsorted([rising[0], rising[-1]], side="right")
        chosen.append(last_cell - rising.searchsorted(marks[first:last]))
        chosen.append(np.array([last_cell]))
    sides = ((sweep.fp, sweep.neg, sweep.negatives), (sweep.tp, sweep.pos, sweep.positives))
    for cumulative, by_cell, total in sides:
        level_weights = levels * (total * (1 - _ROUNDING))
        before_range = cumulative[0] - by_cell[0]
        first, last = level_weights.searchsorted([before_range, cumulative[-1]], side="right")
        chosen.append(cumulative.searchsorted(level_weights[first:last]))
    return np.unique(np.concatenate(chosen))
