"""Probabilities against outcomes: in fixed bins, and pooled by isotonic regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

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
        """Bin probabilities with their outcomes. Bin k holds k/10 ≤ p < (k+1)/10, and the last one also 1."""
        columns = 1 if probabilities.ndim == 1 else probabilities.shape[1]
        bins = np.minimum((probabilities * BINS).astype(np.intp), BINS - 1)
        if probabilities.ndim == 2:
            bins += BINS * np.arange(columns)
            if weights is not None:
                weights = weights.repeat(columns)

        def by_bin(amounts: Array | None) -> Floats:
            return np.bincount(bins.ravel(), amounts, columns * BINS).astype(np.float64).reshape(columns, BINS)

        if weights is None:
            return cls(by_bin(None), by_bin(probabilities.ravel()), by_bin(hits.ravel()))
        return cls(by_bin(weights), by_bin(weights * probabilities.ravel()), by_bin(weights * hits.ravel()))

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
        end_to_end = cls(
            np.concatenate([part.highest for part in ranges]),
            np.concatenate([part.lowest for part in ranges]),
            np.concatenate([part.neg for part in ranges]),
            np.concatenate([part.pos for part in ranges]),
        )
        return end_to_end.fitted()

    def fitted(self) -> "Pools":
        """These pools, merged until the share of positives falls from each pool to the next."""
        weights = self.neg + self.pos
        _, starts = isotonic(self.pos / weights, weights)
        return self._merged(starts)

    @property
    def rates(self) -> Floats:
        """The fitted probability of each pool."""
        return self.pos / (self.pos + self.neg)

    @property
    def brier(self) -> float:
        """The Brier score of the fitted probabilities."""
        return float((self.rates * self.neg).sum() / (self.pos + self.neg).sum())

    def _merged(self, starts: np.ndarray) -> "Pools":
        """Coarser pools, one beginning at each index in `starts`."""
        ends = np.append(starts[1:], len(self.neg)) - 1
        neg = np.add.reduceat(self.neg, starts)
        pos = np.add.reduceat(self.pos, starts)
        return Pools(self.highest[starts], self.lowest[ends], neg, pos)


@dataclass(frozen=True)
class Reliability:
    """What the calibration metrics read: the bins, and the Brier score of three forecasts."""

    bins: Bins
    brier: Floats  # of the probabilities as given
    recalibrated: Floats  # of their isotonic fit
    constant: Floats  # of the classes' shares


def isotonic(values: Floats, weights: Floats) -> tuple[Floats, np.ndarray]:
    """The non-increasing least-squares fit, and where each of its constant runs starts."""
    from scipy.optimize import isotonic_regression

    fit = isotonic_regression(values, weights=weights, increasing=False)
    return fit.x, fit.blocks[:-1]
