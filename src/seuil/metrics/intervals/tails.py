"""Tails of the beta and chi-squared laws. Those of small counts are summed here, sooner than SciPy could load."""

import math

import numpy as np
import scipy

from seuil.arrays import Floats

_SMALL = 1_000
_PRECISION, _TINY = 1e-15, 1e-300


def beta_below(a: Floats, b: Floats, x: Floats) -> Floats:
    """The chance that Beta(a, b) is under x: that of at least a successes in a + b − 1 trials of chance x."""
    if np.minimum(a, b).max(initial=0) > _SMALL or np.maximum(a, b).max(initial=0) > _SMALL**2:
        return np.asarray(scipy.special.betainc(a, b, x))
    return np.array(list(map(_beta_below, a.tolist(), b.tolist(), x.tolist())))


def chi_squared_above(freedom: int, statistic: float) -> float:
    """The chance that a chi-squared variable is over the statistic."""
    half = statistic / 2
    if half <= 0:
        return 1.0
    shapes = (k + freedom % 2 / 2 for k in range(freedom // 2))
    terms = (math.exp(shape * math.log(half) - half - math.lgamma(shape + 1)) for shape in shapes)
    return min(1.0, math.fsum(terms) + freedom % 2 * math.erfc(math.sqrt(half)))


def _beta_below(a: float, b: float, x: float) -> float:
    """By Lentz's evaluation of the continued fraction, on the side of the mean where it converges quickly."""
    if not 0 < x < 1:
        return float(x >= 1)
    flipped = x > (a + 1) / (a + b + 2)
    if flipped:
        a, b, x = b, a, 1 - x
    front = math.exp(math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b) + a * math.log(x) + b * math.log1p(-x)) / a
    fraction, upper, lower = 1.0, 1.0, 0.0
    for step in range(1, 10 * _SMALL):
        m = step // 2
        term = x * (-(a + m) * (a + b + m) if step % 2 else m * (b - m)) / ((a + step - 1) * (a + step))
        lower, upper = 1 / (1 + term * lower or _TINY), 1 + term / upper or _TINY
        fraction *= upper * lower
        if step % 2 and abs(upper * lower - 1) < _PRECISION:
            break
    return 1 - front / fraction if flipped else front / fraction
