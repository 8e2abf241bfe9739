"""A sweep's rows, with those of one score and one side merged: the least from which exact rankings follow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import final

import numpy as np

from seuil.arrays import Bools, Floats
from seuil.metrics.tallies.sweep import Sweep
from seuil.persistence.schema import stored


@final
@stored("entries")
@dataclass(frozen=True)
class Entries:
    """Scores, each with a side (positive or negative) and the weight of the rows merged into it.

    `squares` sums the squared weights of those rows; it is None when each weighed 1.
    """

    positive: Bools
    scores: Floats
    weights: Floats
    squares: Floats | None

    def __len__(self) -> int:
        return len(self.scores)

    @classmethod
    def of(cls, sweep: Sweep, weighted: bool) -> "Entries":
        """The entries of a sweep, best score first."""
        amounts = np.column_stack([sweep.neg, sweep.pos])
        occupied = amounts > 0
        occupied[:, 0] |= ~occupied[:, 1]  # a score of no weight still bounds a cut
        places = np.flatnonzero(occupied)  # each is 2 × the score's index, plus 1 on the positive side
        positive = (places & 1).astype(np.bool_)
        squares = np.column_stack([sweep.neg_squares, sweep.pos_squares]).ravel()[places] if weighted else None
        return cls(positive, sweep.thresholds[places >> 1], amounts.ravel()[places], squares)

    @classmethod
    def of_rows(cls, positive: Bools, scores: Floats, weights: Floats | None) -> "Entries":
        """The entries of rows given in any order."""
        return cls.of(Sweep.of(positive, scores, weights), weighted=weights is not None)

    @classmethod
    def joined(cls, parts: Sequence["Entries"]) -> "Entries":
        """The entries of several parts end to end, so that a score may be repeated from one part to another."""
        squares = None
        if any(part.squares is not None for part in parts):
            squares = np.concatenate([part.weights if part.squares is None else part.squares for part in parts])
        return cls(
            np.concatenate([part.positive for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.weights for part in parts]),
            squares,
        )

    def merged(self) -> "Entries":
        """These entries with each score once on each side."""
        return self.of(self.sweep(), weighted=self.squares is not None)

    def sweep(self, above: Floats | None = None, below: Floats | None = None) -> Sweep:
        """The sweep of these entries.

        For a range of a larger sweep, `above` and `below` are the weights of (negatives, positives) outside it.
        """
        single_rows = self.squares is None and (self.weights == 1).all()
        cells = Sweep.of(self.positive, self.scores, None if single_rows else self.weights)
        if self.squares is None:
            sweep = Sweep.of_cells(cells.thresholds, cells.neg, cells.pos)
        else:
            squares = Sweep.of(self.positive, self.scores, self.squares)
            sweep = Sweep.of_cells(cells.thresholds, cells.neg, cells.pos, squares.neg, squares.pos)
        if above is None or below is None:
            return sweep
        fp = sweep.fp + above[0]
        tp = sweep.tp + above[1]
        return replace(sweep, fp=fp, tp=tp, negatives=fp[-1] + below[0], positives=tp[-1] + below[1])
