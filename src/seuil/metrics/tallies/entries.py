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
    """`squares` sums the squared weights of the rows merged; it is None when each weighed 1."""

    positive: Bools
    scores: Floats
    weights: Floats
    squares: Floats | None

    def __len__(self) -> int:
        return len(self.scores)

    @classmethod
    def of(cls, sweep: Sweep, weighted: bool) -> "Entries":
        """Best score first."""
        amounts = np.column_stack([sweep.neg, sweep.pos])
        held = amounts > 0
        held[:, 0] |= ~held[:, 1]  # a score of no weight still bounds a cut
        places = np.flatnonzero(held)
        squares = np.column_stack([sweep.neg_squares, sweep.pos_squares]).ravel()[places] if weighted else None
        return cls((places & 1).astype(np.bool_), sweep.thresholds[places >> 1], amounts.ravel()[places], squares)

    @classmethod
    def of_rows(cls, positive: Bools, scores: Floats, weights: Floats | None) -> "Entries":
        """From rows."""
        return cls.of(Sweep.of(positive, scores, weights), weights is not None)

    @classmethod
    def joined(cls, parts: Sequence["Entries"]) -> "Entries":
        """Of the rows of them all, with a score still repeated from one part to another."""
        weighted = any(part.squares is not None for part in parts)
        columns = zip(
            *((e.positive, e.scores, e.weights, e.weights if e.squares is None else e.squares) for e in parts),
            strict=True,
        )
        positive, scores, weights, squares = map(np.concatenate, columns)
        return cls(positive, scores, weights, squares if weighted else None)

    def merged(self) -> "Entries":
        """With each score once on each side."""
        return self.of(self.sweep(), self.squares is not None)

    def sweep(self, above: Floats | None = None, below: Floats | None = None) -> Sweep:
        """For a range of a larger sweep, `above` and `below` are the weights of (negatives, positives) outside it."""
        plain = self.squares is None and (self.weights == 1).all()
        whole = Sweep.of(self.positive, self.scores, None if plain else self.weights)
        squares = [] if self.squares is None else [Sweep.of(self.positive, self.scores, self.squares)]
        s = Sweep.of_cells(whole.thresholds, whole.neg, whole.pos, *(side for t in squares for side in (t.neg, t.pos)))
        if above is None or below is None:
            return s
        fp, tp = s.fp + above[0], s.tp + above[1]
        return replace(s, fp=fp, tp=tp, negatives=fp[-1] + below[0], positives=tp[-1] + below[1])
