"""Probabilities against outcomes: in fixed bins, and pooled by isotonic regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from seuil.arrays import Array, Floats
from seuil.metrics.tallies.sweep import Sweep
from seuil.persistence.schema import stored

BINS = 10


@stored("bins")
@dataclass(frozen=True)
class Bins:
    """By (score column, bin): the rows' weight, the weight expected to be hits, and the weight that was."""

    weights: Floats
    expected: Floats
    hits: Floats

    @classmethod
    def of(cls, hits: Array, probabilities: Floats, weights: Floats | None) -> Self:
        """Bin k holds k/10 ≤ p < (k+1)/10, and the last one also 1."""
        columns = 1 if probabilities.ndim == 1 else probabilities.shape[1]
        bins = np.minimum((probabilities * BINS).astype(np.intp), BINS - 1)
        if probabilities.ndim == 2:
            bins += BINS * np.arange(columns)
            weights = None if weights is None else weights.repeat(columns)
        amounts: list[Any] = [None, probabilities.ravel(), hits.ravel()]
        if weights is not None:
            amounts = [weights, weights * amounts[1], weights * amounts[2]]
        sums = (np.bincount(bins.ravel(), amount, columns * BINS) for amount in amounts)
        return cls(*(part.astype(np.float64).reshape(columns, BINS) for part in sums))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.weights + other.weights, self.expected + other.expected, self.hits + other.hits)


@stored("pools")
@dataclass(frozen=True)
class Pools:
    """Runs of scores, best first, within which the isotonic fit is constant."""

    highest: Floats
    lowest: Floats
    neg: Floats
    pos: Floats

    @classmethod
    def of(cls, sweep: Sweep) -> "Pools":
        """Pool a sweep, or a range of one."""
        # A pool can end only where the share of positives falls: merging the rest first leaves the fit far less to do.
        falls = sweep.pos[:-1] * sweep.neg[1:] > sweep.pos[1:] * sweep.neg[:-1]
        starts = np.concatenate([[0], np.flatnonzero(falls) + 1])
        return cls(sweep.thresholds, sweep.thresholds, sweep.neg, sweep.pos)._merged(starts).fitted()

    @classmethod
    def join(cls, ranges: Sequence["Pools"]) -> "Pools":
        """The pools of consecutive ranges, pooled across their borders."""
        return cls(*(np.concatenate(parts) for parts in zip(*(vars(r).values() for r in ranges), strict=True))).fitted()

    def fitted(self) -> "Pools":
        """Merge until the share of positives falls from each pool to the next."""
        weights = self.neg + self.pos
        return self._merged(isotonic(self.pos / weights, weights)[1])

    @property
    def rates(self) -> Floats:
        """The fitted probability of each pool."""
        return self.pos / (self.pos + self.neg)

    @property
    def brier(self) -> float:
        """The Brier score of those probabilities."""
        return float((self.rates * self.neg).sum() / (self.pos + self.neg).sum())

    def _merged(self, starts: np.ndarray) -> "Pools":
        ends = np.append(starts[1:], len(self.neg)) - 1
        sums = (np.add.reduceat(side, starts) for side in (self.neg, self.pos))
        return Pools(self.highest[starts], self.lowest[ends], *sums)


@dataclass(frozen=True)
class Reliability:
    """What the calibration metrics read: the bins, and the Brier score of three forecasts."""

    bins: Bins
    brier: Floats
    recalibrated: Floats
    constant: Floats


def isotonic(values: Floats, weights: Floats) -> tuple[Floats, np.ndarray]:
    """The non-increasing least-squares fit, and where each of its constant runs starts."""
    from scipy.optimize import isotonic_regression

    fit = isotonic_regression(values, weights=weights, increasing=False)
    return fit.x, fit.blocks[:-1]
