"""How decisions meet the truth: the four counts of each class, and the confusion matrix without its empty cells."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self, final

import numpy as np

from seuil.arrays import Array, Bools, Floats, Ints
from seuil.persistence.schema import stored

# A matrix of up to this many cells is counted whole, however few the rows: finding its occupied cells would cost more.
_SMALL_MATRIX_CELLS = 1 << 12
# Under this share of the total weight, a count found by subtraction has lost too many digits.
_CANCELLATION_SHARE = 1e-3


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
        """The counts with a function applied to each of the four arrays."""
        return type(self)(*map(change, self))

    def pooled(self) -> Self:
        """The counts summed over the classes."""
        return self.map(lambda cell: cell.sum(axis=-1))

    def with_rest(self) -> Self:
        """The counts with a new last axis of two classes: all the others together, then the class itself."""
        return type(self)(
            tp=np.stack((self.tn, self.tp), axis=-1),
            fp=np.stack((self.fn, self.fp), axis=-1),
            fn=np.stack((self.fp, self.fn), axis=-1),
            tn=np.stack((self.tp, self.tn), axis=-1),
        )

    @property
    def total(self) -> Floats:
        """The weight of all the rows."""
        return self.tp + self.fp + self.fn + self.tn

    @property
    def support(self) -> Floats:
        """The weight of the rows that are truly of the class."""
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
        """The confusion matrix of true and decided class codes, among `size` classes."""
        if size == 2 and weights is None:
            return cls._of_two_classes(truth, decided)
        codes = np.multiply(truth, size, dtype=np.int64) + decided
        if size * size <= max(len(codes), _SMALL_MATRIX_CELLS):
            cells = np.arange(size * size)
        else:
            cells, codes = np.unique(codes, return_inverse=True)
        sums = totals(codes, weights, len(cells))
        squares = sums if weights is None else totals(codes, weights * weights, len(cells))
        occupied = np.flatnonzero(sums)
        return cls(size, cells[occupied] // size, cells[occupied] % size, sums[occupied], squares[occupied])

    @classmethod
    def _of_two_classes(cls, truth: Array, decided: Array) -> Self:
        """The confusion matrix of unweighted 0/1 codes, which three quick counts determine."""
        positives = np.count_nonzero(truth)
        flagged = np.count_nonzero(decided)
        tp = np.count_nonzero(truth & decided)
        fp = flagged - tp
        fn = positives - tp
        tn = len(truth) - tp - fp - fn
        sums = np.array([tn, fp, fn, tp], np.float64)
        cells = np.flatnonzero(sums)
        return cls(2, cells // 2, cells % 2, sums[cells], sums[cells])

    def __add__(self, other: Self) -> Self:
        codes = np.concatenate([side.truth * self.size + side.decided for side in (self, other)])
        cells, places = np.unique(codes, return_inverse=True)
        weights = totals(places, np.append(self.weights, other.weights), len(cells))
        squares = totals(places, np.append(self.squares, other.squares), len(cells))
        return type(self)(self.size, cells // self.size, cells % self.size, weights, squares)

    def counts(self, amounts: Floats | None = None) -> Counts:
        """Each class's counts against the rest, from the cells' weights or from other amounts that the cells hold."""
        amounts = self.weights if amounts is None else amounts
        wrong = self.truth != self.decided
        mistaken = amounts * wrong
        tp = totals(self.truth, amounts - mistaken, self.size)
        fp = totals(self.decided, mistaken, self.size)
        fn = totals(self.truth, mistaken, self.size)
        tn = amounts.sum() - tp - fp - fn
        # That subtraction cancels for a class that most of the weight touches, and must give an exact 0 when due.
        for k in np.flatnonzero(tn < _CANCELLATION_SHARE * amounts.sum()):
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
