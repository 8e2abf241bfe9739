"""What has changed in some rows, as far as they tell with no label: their inputs, or the shares of their classes."""

import numpy as np
from scipy.special import chdtrc, log_softmax

from seuil.arrays import Floats
from seuil.inspection.monitoring.column_drift import ColumnCounts, expected_counts, follows_time
from seuil.inspection.monitoring.estimation import Assumptions, Questions, ShareShift
from seuil.inspection.monitoring.shares import chi_squared
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.scorers import ModelScorer

_CALIBRATION_SLACK = 2.0  # a calibrator is kept if it is within chance of the best, so it errs more than a fitted one
_SHIFT_SLACK = 8.0  # how much more it errs for each unit of chi-squared distance from the training rows
_RATIO_SLACK = 0.12  # of each log ratio: the error that a slightly wrong slope of calibration makes in it
_REFUTED = 1e-3
_UNTESTED_LEAN = 0.75  # where no column tells one kind of change from the other
_MOST_CLASSES = 300
_FITTED_SCORES = 400_000


def assumptions(model: FittedModel, questions: Questions, counts: tuple[ColumnCounts, ...]) -> Assumptions:
    """Those under which to estimate the figures of these rows."""
    validated = (model.validation.curves.effective_rows or model.validation.rows) / _CALIBRATION_SLACK
    unchanged = _misfits(model, counts, model.prevalence)
    excess = np.maximum(unchanged[:, 0] - unchanged[:, 1], 0)
    distance = float((excess / unchanged[:, 2]).max(initial=0))
    calibrated_on = validated / (1 + _SHIFT_SLACK * distance)
    if model.space.task == "multilabel" or model.space.size > _MOST_CLASSES:
        return Assumptions(calibrated_on, validated, None)

    before = validation_shares(model)
    log_ratios = _likeliest_ratios(questions, before)
    shifted = questions.with_odds(log_ratios)
    misfits = _misfits(model, counts, shifted.weights @ shifted.probabilities)
    if len(misfits) and chdtrc(misfits[:, 1], misfits[:, 0]).min() * len(misfits) < _REFUTED:
        return Assumptions(calibrated_on, validated, None)

    noise = 1 / questions.effective_rows + 1 / validated
    moved, freedom = questions.weights @ questions.probabilities - before, model.space.size - 1
    evidence = float(moved @ _inverse_spread(questions) @ moved) / noise
    left, margin = max(0, (misfits[:, 0] - misfits[:, 1]).sum()), 1 + np.sqrt(2 * unchanged[:, 1].sum())
    total = max(0, (unchanged[:, 0] - unchanged[:, 1]).sum())
    explained = np.clip((total - left + _UNTESTED_LEAN * margin) / (total + margin), 0, 1)
    lean = explained * max(0.0, 1 - (freedom + np.sqrt(2 * freedom)) / max(evidence, 1e-300))
    centred = log_ratios - log_ratios.mean()
    covariance = _inverse_spread(shifted) * noise + _RATIO_SLACK**2 * np.outer(centred, centred)
    calibrated_on = validated / (1 + _SHIFT_SLACK * distance * (1 - lean))
    return Assumptions(calibrated_on, validated, ShareShift(log_ratios, covariance, lean))


def validation_shares(model: FittedModel) -> Floats:
    """The mean probability of each class in validation, or else its share there; in multilabel, each label's share."""
    space, support = model.space, model.validation.support
    if space.task == "multilabel":
        counts = model.validation.counts
        return np.asarray(support / (model.validation.rows if counts is None else counts.total))
    if space.task == "binary" and model.target.weights is None:
        positive = model.decision_counts[-2, 0] / model.decision_counts[-2, 1]
        return np.array([1 - positive, positive] if space.positive else [positive, 1 - positive]).clip(1e-9)
    return np.asarray((support / support.sum()).clip(1e-9))


def _likeliest_ratios(questions: Questions, before: Floats) -> Floats:
    """The log of each class's share over its earlier one, by maximum likelihood. One row a class keeps it from 0."""
    from scipy.optimize import minimize  # late, since prediction does without it

    sample = questions.take(np.arange(0, len(questions.weights), 1 + questions.probabilities.size // _FITTED_SCORES))
    likelihoods, weights = sample.probabilities / before, sample.weights * sample.effective_rows
    prior = before * len(before) / 2

    def objective(theta: Floats) -> tuple[float, Floats]:
        logs = log_softmax(theta)
        shares = np.exp(logs)
        mixtures = np.maximum(likelihoods @ shares, 1e-300)
        found = shares * ((weights / mixtures) @ likelihoods) + prior
        return -float(weights @ np.log(mixtures) + prior @ logs), shares * found.sum() - found

    best = minimize(objective, np.log(before), jac=True, method="L-BFGS-B").x
    return np.asarray(log_softmax(best) - np.log(before))


def _inverse_spread(questions: Questions) -> Floats:
    """The inverse of the covariance of the probabilities, which is what one row tells of the log ratios."""
    centred = questions.probabilities - questions.weights @ questions.probabilities
    return np.asarray(np.linalg.inv((centred.T * questions.weights) @ centred + 1e-9 * np.eye(centred.shape[1])))


def _misfits(model: FittedModel, counts: tuple[ColumnCounts, ...], shares: Floats | None) -> Floats:
    """How badly training rows with some mix of classes explain each column: chi-squared, its freedom, and its scale."""
    scorer, found = model.pipeline.scorer, []
    if isinstance(scorer, ModelScorer) and model.reference is not None:
        for part, distribution, own in zip(scorer.encoder.parts, model.reference.distributions, counts, strict=True):
            can_mix = shares is None or distribution.counts.shape[1] == len(shares)
            if own.bins is not None and can_mix and not follows_time(part):
                expected = expected_counts(distribution, shares)
                statistic, freedom = chi_squared(own.bins, expected)
                if freedom:
                    found.append((statistic, freedom, 1 / (1 / own.bins.sum() + 1 / expected.sum())))
    return np.array(found).reshape(-1, 3)
