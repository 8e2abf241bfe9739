"""Whether shares have moved between two samples."""

from typing import NamedTuple

import numpy as np

from seuil.arrays import Floats, Ints
from seuil.metrics.intervals.tails import beta_below, chi_squared_above

LEAST_ROWS = 20
_LEAST_EXPECTED = 10  # rows in a bin, for the chi-squared test


class Changes(NamedTuple):
    """For each of several shares, how it has moved."""

    p_values: Floats
    size: Floats  # Cohen's h
    now: Floats
    before: Floats


def changes(now: Floats | Ints, before: Floats | Ints) -> Changes:
    """Compare pairs of (rows found, rows looked at). Too few rows give a p-value of 1.

    If nothing has moved, the rows on the rarer side fall between the two samples binomially: a cautious test.
    """
    (found, rows), (known, total) = now.T, before.T
    shares = found / np.maximum(rows, 1)
    earlier = (known / np.maximum(total, 1)).clip(0, 1)
    flip = found + known > (rows + total) / 2
    here = np.where(flip, rows - found, found)
    there = np.where(flip, total - known, known).clip(0)
    weight = rows / np.maximum(rows + total, 1)

    def tail(count: Floats, rest: Floats, chance: Floats) -> Floats:
        """The chance of at least that count."""
        return np.where(count > 0, beta_below(np.where(count > 0, count, 1), rest + 1, chance), 1)

    p_values = np.minimum(1, 2 * np.minimum(tail(here, there, weight), tail(there, here, 1 - weight)))
    size = 2 * np.abs(np.arcsin(np.sqrt(shares)) - np.arcsin(np.sqrt(earlier)))
    return Changes(np.where(rows >= LEAST_ROWS, p_values, 1.0), size, shares, earlier)


def bin_changes(now: Floats | Ints, before: Floats) -> Changes:
    """Compare the share of each bin, from the counts of two samples."""
    return changes(*(np.column_stack([counts, np.full(len(counts), counts.sum())]) for counts in (now, before)))


def chi_squared(now: Floats | Ints, before: Floats) -> tuple[float, int]:
    """Pearson's statistic for two samples' counts, and its degrees of freedom. Small bins are pooled, or left out."""
    both = np.array([now, before], np.float64)
    least = _LEAST_EXPECTED * both.sum() / max(both.sum(axis=1).min(), 1e-300)
    is_small = both.sum(axis=0) < least
    both = np.column_stack([both[:, ~is_small], both[:, is_small].sum(axis=1)])
    both = both[:, both.sum(axis=0) >= least]
    if both.shape[1] < 2 or not both.sum(axis=1).all():
        return 0.0, 0
    expected = np.outer(both.sum(axis=1), both.sum(axis=0)) / both.sum()
    return float(((both - expected) ** 2 / expected).sum()), both.shape[1] - 1


def histogram_p_value(now: Floats | Ints, before: Floats) -> float:
    """The chance of so large a change, over all the bins or in any one, between two samples of one source."""
    statistic, freedom = chi_squared(now, before)
    overall = chi_squared_above(freedom, statistic) if freedom else 1.0
    return min(1.0, 2 * min(overall, np.count_nonzero(now + before) * float(bin_changes(now, before).p_values.min())))


def psi(now: Floats | Ints, before: Floats) -> float:
    """The population stability index. A bin that one sample lacks is given half a row of it, or its share if less."""
    p, q = (counts[now + before > 0] / max(counts.sum(), 1e-300) for counts in (now, before))
    p, q = (
        np.where(own > 0, own, np.minimum(0.5 / max(counts.sum(), 1), other))
        for own, other, counts in ((p, q, now), (q, p, before))
    )
    return float((p - q) @ np.log(p / q))
