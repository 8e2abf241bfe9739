"""How decisions meet the truth: the four counts of each class, and the confusion matrix without its empty cells."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self, final

import numpy as np

from seuil.arrays import Array, Bools, Floats, Ints
from seuil.persistence.schema import stored


@stored("counts")
@dataclass(frozen=True)
class Counts:
    """Four arrays of one shape: `()` for a value, `(K,)` by class, `(T,)` by threshold, `(B, K)` for resamples."""

    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats

    @classmethod
    def of_flags(cls, truth: Bools, decided: Bools, weights: Floats | None = None, axis: int = 0) -> Self:
        """Count along one axis of yes/no arrays."""
        states = (truth & decided, decided & ~truth, truth & ~decided, ~(truth | decided))
        if weights is not None:
            return cls(*(np.einsum("i,i...->...", weights, state) for state in states))
        if truth.ndim == 1:
            return cls(*np.array([np.count_nonzero(state) for state in states], dtype=np.float64))
        return cls(*(state.sum(axis=axis, dtype=np.float64) for state in states))

    def __iter__(self) -> Iterator[Floats]:
        return iter((self.tp, self.fp, self.fn, self.tn))

    def __getitem__(self, index: Any) -> Self:
        return self.map(lambda cell: cell[index])

    def __add__(self, other: Self) -> Self:
        return type(self)(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))

    def map(self, change: Callable[[Floats], Any]) -> Self:
        """The same change made to each of the four."""
        return type(self)(*map(change, self))

    def pooled(self) -> Self:
        """Summed over the classes."""
        return self.map(lambda cell: cell.sum(axis=-1))

    def with_rest(self) -> Self:
        """With a last axis of two classes: the rest, then this one."""
        pairs = ((self.tn, self.tp), (self.fn, self.fp), (self.fp, self.fn), (self.tp, self.tn))
        return type(self)(*(np.stack(pair, axis=-1) for pair in pairs))

    @property
    def total(self) -> Floats:
        """N."""
        return self.tp + self.fp + self.fn + self.tn

    @property
    def support(self) -> Floats:
        """The rows that are truly of the class."""
        return self.tp + self.fn


@final
@stored("confusion")
@dataclass(frozen=True)
class Confusion:
    """The occupied cells of a confusion matrix, so that 10,000 classes take no 10,000 × 10,000 array."""

    size: int
    truth: Ints
    decided: Ints
    weights: Floats
    squares: Floats  # of the rows' weights, for effective sample sizes

    @classmethod
    def of(cls, truth: Array, decided: Array, size: int, weights: Floats | None = None) -> Self:
        """Tally class codes."""
        if size == 2 and weights is None:
            actual, flagged, both = (
                np.count_nonzero(truth),
                np.count_nonzero(decided),
                np.count_nonzero(truth & decided),
            )
            sums = np.array([len(truth) - actual - flagged + both, flagged - both, actual - both, both], np.float64)
            cells = np.flatnonzero(sums)
            return cls(size, cells >> 1, cells & 1, sums[cells], sums[cells])
        codes = np.multiply(truth, size, dtype=np.int64) + decided
        if size * size <= max(len(codes), 1 << 12):
            cells = np.arange(size * size)
        else:
            cells, codes = np.unique(codes, return_inverse=True)
        sums = totals(codes, weights, len(cells))
        squares = sums if weights is None else totals(codes, weights * weights, len(cells))
        kept = np.flatnonzero(sums)
        return cls(size, cells[kept] // size, cells[kept] % size, sums[kept], squares[kept])

    def __add__(self, other: Self) -> Self:
        codes = np.concatenate([side.truth * self.size + side.decided for side in (self, other)])
        cells, places = np.unique(codes, return_inverse=True)
        sums = (
            totals(places, np.append(a, b), len(cells))
            for a, b in ((self.weights, other.weights), (self.squares, other.squares))
        )
        return type(self)(self.size, cells // self.size, cells % self.size, *sums)

    def counts(self, amounts: Floats | None = None) -> Counts:
        """Each class against the rest, from the cells' weights or from other amounts that the cells hold."""
        amounts = self.weights if amounts is None else amounts
        wrong = self.truth != self.decided
        mistaken = amounts * wrong
        tp = totals(self.truth, amounts - mistaken, self.size)
        fp, fn = totals(self.decided, mistaken, self.size), totals(self.truth, mistaken, self.size)
        tn = amounts.sum() - tp - fp - fn
        # That subtraction cancels for a class that most of the weight touches, and must give an exact 0 when due.
        for k in np.flatnonzero(tn < 1e-3 * amounts.sum()):
            tn[k] = amounts[(self.truth != k) & (self.decided != k)].sum()
        return Counts(tp, fp, fn, tn)

    def dense(self) -> Floats:
        """The full matrix: true classes in rows, decisions in columns."""
        matrix = np.zeros((self.size, self.size))
        matrix[self.truth, self.decided] = self.weights
        return matrix


def totals(codes: Array, weights: Floats | None, size: int) -> Floats:
    """The weight of each code."""
    return np.bincount(codes, weights, size).astype(np.float64, copy=False)
