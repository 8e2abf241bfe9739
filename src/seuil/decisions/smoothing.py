"""How often rows of each score are truly positive, judged from their probabilities and their labels together.

The true logit is taken to be the stated one plus a departure, which is a Gaussian process along the scores. Several
sizes of departure are tried, from none to large, and each counts as much as it explains the labels. So a few rows
leave the probabilities nearly as they are, and many rows overrule them wherever the two disagree.
"""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np

from seuil.arrays import Floats, Ints
from seuil.links import logit, sigmoid
from seuil.metrics.tallies.confusion import totals
from seuil.metrics.tallies.sweep import Sweep

_BINS = 40
_STRETCH = 0.35
# An uncertain logit is drawn towards even odds: by 0 not at all, and by 1 as far as its mean probability is.
_CAUTION = 0.3
_FARTHEST_LOGIT = 12.0
_NEWTON_STEPS = 40
_LONGEST_STEP = 2.0  # in logits


class Departure(NamedTuple):
    """A way for true logits to differ from stated ones, as standard deviations, and how likely it is beforehand."""

    prior: float
    shift: float  # of all the logits
    slope: float
    wiggle: float
    span: float = 1.0  # how far along the scores a wiggle reaches


class Trust(Enum):
    """How far stated logits are believed before any label is seen. Each has the departures that it allows."""

    PROBABILITIES = (
        Departure(0.45, 0.0, 0.0, 0.0),
        Departure(0.1, 0.3, 0.1, 0.3, 2.0),
        Departure(0.05, 2.0, 0.7, 0.3, 2.0),
        Departure(0.25, 0.2, 0.0, 0.9, 0.8),
        Departure(0.12, 0.2, 0.0, 1.8, 0.8),
        Departure(0.03, 2.0, 0.7, 2.0, 3.0),
    )
    # Scores that no straight line could calibrate: the curve that did has rounded off their sharp turns.
    CURVE = (Departure(0.5, 0.3, 0.1, 1.0), Departure(0.5, 0.5, 0.2, 2.0))
    # Nothing is believed but the order of the rows.
    ORDER = (
        Departure(0.7, 4.0, 2.0, 0.0),
        Departure(0.2, 4.0, 2.0, 0.8),
        Departure(0.1, 4.0, 2.0, 2.0),
    )


@dataclass(frozen=True)
class Smoothed:
    """For each score of a sweep, best first: the log odds, by weight, that a row is positive."""

    logits: Floats
    errors: Floats  # their standard deviations


def smooth(sweep: Sweep, stated: Floats, row_weights: Floats, trust: Trust) -> Smoothed:
    """Correct the `stated` logit of each score. `row_weights` are those of a typical negative and positive row."""
    negative_weight, positive_weight = np.where(row_weights > 0, row_weights, row_weights.max())
    # Weights become numbers of rows, which moves all the odds by one factor.
    to_rows = np.log(negative_weight / positive_weight)
    pos = sweep.pos / positive_weight
    rows = pos + sweep.neg / negative_weight
    bounded = stated.clip(-_FARTHEST_LOGIT, _FARTHEST_LOGIT)
    # A rising axis, which is stretched at both ends of the rows, and wherever the logits move fast.
    places = -rank_logits(rows) - _STRETCH * bounded
    bins = _bins(places)
    bin_pos, bin_rows = totals(bins, pos, bins[-1] + 1), totals(bins, rows, bins[-1] + 1)

    def by_bin(values: Floats) -> Floats:
        return np.asarray(np.bincount(bins, rows * values) / bin_rows)

    bin_places, bin_logits = by_bin(places), _finite_logit(by_bin(sigmoid(bounded + to_rows)))
    covariances = np.array([_covariance(own, bin_places, bin_logits - to_rows) for own in trust.value])
    means, variances, log_evidence = _posteriors(covariances, bin_logits, bin_pos, bin_rows)
    shares = np.exp(log_evidence - log_evidence.max()) * [own.prior for own in trust.value]
    shares /= shares.sum()
    chances = shares @ sigmoid((bin_logits + means) / (1 + np.pi * variances / 8) ** (_CAUTION / 2))
    departures = _finite_logit(chances) - bin_logits
    errors = np.sqrt(shares @ (variances + (means - shares @ means) ** 2))
    return Smoothed(stated + np.interp(places, bin_places, departures), np.interp(places, bin_places, errors))


def rank_logits(weights: Floats) -> Floats:
    """Logits that keep only the order of a sweep's scores: those of the share of the rows under each."""
    shares_over = (weights.cumsum() - weights / 2) / weights.sum()
    return -logit(shares_over.clip(1e-9, 1 - 1e-9))


def _finite_logit(chances: Floats) -> Floats:
    return logit(chances.clip(1e-15, 1 - 1e-15))


def _bins(places: Floats) -> Ints:
    """Number the occupied ones of equally wide bins."""
    edges = np.linspace(places[0], places[-1], _BINS + 1)[1:-1]
    return np.asarray(np.unique(edges.searchsorted(places), return_inverse=True)[1])


def _covariance(departure: Departure, places: Floats, logits: Floats) -> Floats:
    distances = np.sqrt(3) * np.abs(places[:, None] - places) / departure.span
    matern = (1 + distances) * np.exp(-distances)
    lines = departure.shift**2 + departure.slope**2 * np.outer(logits, logits)
    return np.asarray(lines + departure.wiggle**2 * matern)


def _posteriors(covariances: Floats, logits: Floats, pos: Floats, rows: Floats) -> tuple[Floats, Floats, Floats]:
    """Under each covariance, by Laplace's method: each bin's departure, its variance, and the labels' log evidence."""
    identity = np.eye(len(rows))
    departures = np.zeros(covariances.shape[:2])
    for _ in range(_NEWTON_STEPS):
        chances = sigmoid(logits + departures)
        curvature = rows * chances * (1 - chances)
        system = identity + curvature[..., None] * covariances
        pulls = np.linalg.solve(system, (curvature * departures + pos - rows * chances)[..., None])
        steps = (covariances @ pulls)[..., 0] - departures
        longest = np.abs(steps).max(axis=1, keepdims=True)
        departures += steps * _LONGEST_STEP / np.maximum(longest, _LONGEST_STEP)
        if longest.max() < 1e-6:
            break
    fitted = logits + departures
    log_likelihood = (pos * fitted - rows * np.logaddexp(0, fitted)).sum(axis=1)
    complexity = (pulls[..., 0] * departures).sum(axis=1) + np.linalg.slogdet(system)[1]
    variances = np.einsum("hij,hji->hi", covariances, np.linalg.inv(system))
    return departures, variances.clip(0), log_likelihood - complexity / 2
