"""The mean of a value over rows, with what its error bar needs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from seuil.arrays import Floats
from seuil.persistence.schema import stored


@stored("moments")
@dataclass(frozen=True)
class Moments:
    """Weighted sums of a value x, taken about `origin` so that a large constant does not swamp the variance."""

    origin: float
    sums: Floats  # Σw, Σw·d, Σw², Σw²·d, Σw²·d², with d = x − origin
    least: float
    most: float

    @classmethod
    def of(cls, values: Floats, weights: Floats | None = None) -> Self:
        """Tally the rows whose value is not NaN."""
        if np.isnan(values.min(initial=0.0)):
            counted = ~np.isnan(values)
            values = values[counted]
            if weights is not None:
                weights = weights[counted]
        least = float(values.min(initial=np.inf))
        most = float(values.max(initial=-np.inf))
        origin = least if np.isfinite(least) else 0.0
        gaps = values - origin
        with np.errstate(over="ignore"):
            if weights is None:
                total = gaps.sum()
                sums = [len(gaps), total, len(gaps), total, dot(gaps, gaps)]
            else:
                gaps *= weights
                sums = [weights.sum(), gaps.sum(), dot(weights, weights), dot(weights, gaps), dot(gaps, gaps)]
        return cls(origin, np.array(sums, dtype=np.float64), least, most)

    def __add__(self, other: Self) -> Self:
        if self.sums[0] == 0:
            return other
        if other.sums[0] == 0:
            return self
        origin = min(self.origin, other.origin)
        sums = self.about(origin) + other.about(origin)
        return type(self)(origin, sums, min(self.least, other.least), max(self.most, other.most))

    def scaled(self, factor: float) -> Self:
        """The moments of the values multiplied by a positive factor."""
        powers = np.array([1, factor, 1, factor, factor * factor])
        return type(self)(self.origin * factor, self.sums * powers, self.least * factor, self.most * factor)

    @property
    def mean(self) -> float:
        """The weighted mean; NaN when no row counts."""
        return float(self.origin + self.sums[1] / self.sums[0]) if self.sums[0] else np.nan

    @property
    def variance(self) -> float:
        """The variance of the mean; NaN if the squares of the values overflow."""
        return float(np.maximum(self.about(self.mean)[4] / self.sums[0] ** 2, 0.0))

    @property
    def rows(self) -> float:
        """Kish's effective sample size."""
        return float(self.sums[0] ** 2 / self.sums[2])

    def about(self, origin: float) -> Floats:
        """The five sums, taken about another origin."""
        w, wd, ww, wwd, wwdd = self.sums
        step = self.origin - origin
        with np.errstate(invalid="ignore", over="ignore"):
            return np.array([w, wd + step * w, ww, wwd + step * ww, wwdd + step * (2 * wwd + step * ww)])


def dot(a: Floats, b: Floats) -> Floats:
    """Σ a·b along the last axis, without BLAS, whose sums depend on its thread count."""
    product: Floats = np.einsum("...i,...i->...", a, b)
    return product
