"""How many rows a mean rests on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from seuil.arrays import Floats
from seuil.metrics.tallies.moments import Moments, dot
from seuil.persistence.schema import stored


@stored("carriers")
@dataclass(frozen=True)
class Carriers:
    """What rows add to a sum, as it is and as it would be if no row were heavier or costlier than another."""

    actual: Floats  # Σa and Σa², a being the size of what a row adds
    even: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats | None, *, costs: bool) -> Self:
        """Tally the rows' values, whatever their sign. Values that are `costs` are as uneven as weights can be."""
        sizes = np.abs(values)
        actual = _sums(sizes if weights is None else sizes * weights)
        if costs:
            return cls(actual, np.full(2, float(np.count_nonzero(sizes))))
        return cls(actual, _sums(sizes))

    @classmethod
    def of_even_rows(cls, moments: Moments, origin: float) -> Self:
        """The carriers of unweighted values that all lie on one side of `origin`, without another pass over them."""
        _, total, _, _, squares = moments.about(origin)
        sums = np.array([abs(total), squares])
        return cls(sums, sums)

    def __add__(self, other: Self) -> Self:
        return type(self)(self.actual + other.actual, self.even + other.even)

    def effective_rows(self) -> tuple[float, float]:
        """Kish's effective number of the rows that add something: as they are, and if they were even."""
        with np.errstate(all="ignore"):
            actual, even = (float(total * (total / squares)) for total, squares in (self.actual, self.even))
        return actual, even


def _sums(amounts: Floats) -> Floats:
    return np.array([amounts.sum(), dot(amounts, amounts)])
