"""The figures to expect of decisions on rows with no label, from their calibrated probabilities.

Two things can have changed since validation. If the inputs did, the probabilities still hold. If the classes' shares
did, each class's rows look as before, and Bayes' rule corrects the probabilities. The estimate leans toward the second
as far as the rows bear it out, and the interval covers both unless they refute it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from seuil.arrays import Bools, Floats, Ints
from seuil.evaluation.estimates import Estimate
from seuil.inputs.space import LabelSpace
from seuil.metrics.intervals.closed_form import wilson

_METHOD = "expected from probabilities"


@dataclass(frozen=True)
class Questions:
    """Decided rows, each a choice among classes. A multilabel row makes one yes/no question for each label."""

    probabilities: Floats  # questions × classes
    guess: Ints
    weights: Floats  # they sum to 1
    costs: Floats | None  # questions × classes: what the decision costs if that is the truth
    review: Bools | None

    def take(self, rows: Ints) -> Self:
        """Some of the questions."""
        costs = None if self.costs is None else self.costs[rows]
        review = None if self.review is None else self.review[rows]
        weights = self.weights[rows] / self.weights[rows].sum()
        return type(self)(self.probabilities[rows], self.guess[rows], weights, costs, review)

    def with_odds(self, log_ratios: Floats) -> Self:
        """The questions, if each class is commoner than in validation by some ratio."""
        scaled = self.probabilities * np.exp(log_ratios - log_ratios.max())
        return replace(self, probabilities=scaled / scaled.sum(axis=1, keepdims=True))

    @property
    def effective_rows(self) -> float:
        """Kish's effective sample size."""
        return float(1 / (self.weights @ self.weights))


@dataclass(frozen=True)
class ShareShift:
    """How the classes' shares would have moved, if they are what changed."""

    log_ratios: Floats
    covariance: Floats
    lean: float  # from 0 to 1: how far estimates go by it


@dataclass(frozen=True)
class Assumptions:
    """How far the probabilities can be trusted."""

    calibrated_on: float  # the number of rows whose labels would tell as much of these as validation does
    validated_on: float  # the same, if these were like the training rows
    shift: ShareShift | None  # None if the rows refute it, or if it does not apply


class _Expected(NamedTuple):
    """A figure's expected value, and how far it moves if each question turns out to be of each class."""

    value: float
    influence: Floats
    other_variance: float = 0.0  # from which classes turn out to be present


def estimate_figures(questions: Questions, space: LabelSpace, assumed: Assumptions, z: float) -> dict[str, Estimate]:
    """Each interval is for the figure that the labels of these very rows would give."""
    plain = dict(_figures(questions, space))
    shifted = questions if assumed.shift is None else questions.with_odds(assumed.shift.log_ratios)
    corrected = {} if assumed.shift is None else dict(_figures(shifted, space))
    estimates = {}
    for name, expected in plain.items():
        bounds = _of_mean if name == "cost" else _of_share
        sides = [bounds(expected.value, _variance(questions, expected, assumed, None), z)]
        if assumed.shift is not None and name in corrected:
            variance = _variance(shifted, corrected[name], assumed, assumed.shift)
            sides.append(bounds(corrected[name].value, variance, z))
        estimates[name] = _combined(sides, assumed)
    if questions.costs is not None:
        least, most = (float(questions.weights @ end(questions.costs, axis=1)) for end in (np.min, np.max))
        cost = estimates["cost"]
        estimates["cost"] = replace(cost, low=max(cost.low, least), high=min(cost.high, most))
    return estimates


def estimate_shares(questions: Questions, assumed: Assumptions, z: float) -> list[Estimate]:
    """The share of each class among these rows."""

    def under(own: Questions, shift: ShareShift | None) -> Iterator[tuple[float, float, float]]:
        p, weights = own.probabilities, own.weights
        variances = weights**2 @ (p * (1 - p)) * (1 + own.effective_rows / assumed.calibrated_on)
        if shift is not None:
            slopes = np.diag(weights @ p) - (p.T * weights) @ p
            variances += np.einsum("ij,ij->i", slopes @ shift.covariance, slopes)
        return (_of_share(value, variance, z) for value, variance in zip(weights @ p, variances, strict=True))

    sides = [under(questions, None)]
    if assumed.shift is not None:
        sides.append(under(questions.with_odds(assumed.shift.log_ratios), assumed.shift))
    return [_combined(list(own), assumed) for own in zip(*sides, strict=True)]


def _figures(questions: Questions, space: LabelSpace) -> Iterator[tuple[str, _Expected]]:
    p, weights = questions.probabilities, questions.weights
    guessed = questions.guess[:, None] == np.arange(p.shape[1])

    def mean(values: Floats | Bools, among: Floats) -> _Expected:
        influence = values * (among / among.sum())[:, None]
        return _Expected(float((p * influence).sum()), influence)

    if questions.costs is not None:
        yield "cost", mean(questions.costs, weights)
    yield "accuracy", mean(guessed, weights)
    if questions.review is not None and not questions.review.all():
        yield "accuracy_decided", mean(guessed, weights * ~questions.review)
    hits, flagged, support = weights @ (p * guessed), weights @ guessed, weights @ p
    judged = np.ones(p.shape[1], np.bool_) if space.task == "multiclass" else np.arange(2) == space.positive
    suffix = {"binary": "", "multiclass": "_macro", "multilabel": "_micro"}[space.task]
    # An average runs over the classes that are decided or present, and an undefined rate counts 0 in it.
    present = -np.expm1(-support * questions.effective_rows) if space.task == "multiclass" else np.ones(2)
    counted = judged * np.where(flagged > 0, 1, present)
    for name, totals, defined in (("precision", flagged, 1.0), ("recall", support, present)):
        scales = judged * defined * np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0) / counted.sum()
        if scales.any():
            value, rates = float(hits @ scales), hits / np.maximum(totals, 1e-300)
            influence = guessed * scales if name == "precision" else (guessed - rates) * scales
            of_presence = value**2 * (counted * (1 - counted)).sum() / counted.sum() ** 2
            yield name + suffix, _Expected(value, influence * weights[:, None], float(of_presence))


def _variance(questions: Questions, expected: _Expected, assumed: Assumptions, shift: ShareShift | None) -> float:
    """From the chance in the labels, from the errors of calibration, and from those of the classes' shares."""
    p, influence = questions.probabilities, expected.influence
    departures = influence - (p * influence).sum(axis=1, keepdims=True)
    variance = float((p * departures**2).sum()) * (1 + questions.effective_rows / assumed.calibrated_on)
    variance, slopes = variance + expected.other_variance, (p * departures).sum(axis=0)
    return variance if shift is None else variance + float(slopes @ shift.covariance @ slopes)


def _of_mean(value: float, variance: float, z: float) -> tuple[float, float, float]:
    """A mean of costs is skewed like a count, so its interval reaches farther from 0 than toward it."""
    margin = z * variance**0.5
    pull = np.sign(value) * min(margin**2 / (2 * abs(value) + 1e-300), margin) / 2
    return value, value + pull - margin, value + pull + margin


def _of_share(value: float, variance: float, z: float) -> tuple[float, float, float]:
    bounds = wilson(value, max(value * (1 - value), 1e-12) / max(variance, 1e-24), z)
    margin = z * variance**0.5
    return value, max(0.0, min(float(bounds.low), value - margin)), min(1.0, max(float(bounds.high), value + margin))


def _combined(sides: list[tuple[float, float, float]], assumed: Assumptions) -> Estimate:
    values, lows, highs = zip(*sides, strict=True)
    lean = 0.0 if assumed.shift is None else assumed.shift.lean
    return Estimate(float(values[0] + lean * (values[-1] - values[0])), float(min(lows)), float(max(highs)), _METHOD)
