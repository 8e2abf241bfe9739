"""A sweep thinned to a few hundred exact points, for curves and for what needs only their shape."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from seuil.arrays import Floats, Ints
from seuil.metrics.tallies.sweep import Sweep
from seuil.persistence.schema import stored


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
        cells = _kept(sweep, levels, marks)
        return cls(sweep.thresholds[cells], sweep.fp[cells], sweep.tp[cells], sweep.neg[cells] + sweep.pos[cells])

    @classmethod
    def join(cls, ranges: Sequence[Self], levels: Floats | None = None, marks: Floats | None = None) -> Self:
        """Consecutive ranges as one outline, which does not depend on where they were cut."""
        whole = cls(*(np.concatenate(parts) for parts in zip(*(vars(r).values() for r in ranges), strict=True)))
        if levels is None or marks is None:
            return whole
        cells = _kept(replace(whole.sweep(), fp=whole.fp, tp=whole.tp), levels, marks)
        return cls(*(column[cells] for column in vars(whole).values()))

    def sweep(self) -> Sweep:
        """The sweep that these rows would give if scores between two points were tied."""
        return Sweep.of_cells(self.thresholds, *(np.diff(side, prepend=0.0).clip(0) for side in (self.fp, self.tp)))


def outline_levels(points: int) -> Floats:
    """Even shares, with more near 0, where thresholds for rare classes are chosen."""
    return np.concatenate(
        [np.geomspace(1e-4 / points, 1 / points, 24, endpoint=False), np.arange(1, points + 1) / points]
    )


def _kept(sweep: Sweep, levels: Floats, marks: Floats | None) -> Ints:
    kept = []
    if marks is not None:
        rising = sweep.thresholds[::-1]
        first, last = marks.searchsorted([rising[0], rising[-1]], side="right")
        kept += [len(rising) - 1 - rising.searchsorted(marks[first:last]), np.array([len(rising) - 1])]
    for above, cell, total in ((sweep.fp, sweep.neg, sweep.negatives), (sweep.tp, sweep.pos, sweep.positives)):
        reached = levels * (total * (1 - 1e-12))
        first, last = reached.searchsorted([above[0] - cell[0], above[-1]], side="right")
        kept.append(above.searchsorted(reached[first:last]))
    return np.unique(np.concatenate(kept))
