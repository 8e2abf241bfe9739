"""The figures of a calibrator and a rule: on given rows, or cross-validated on the rows that chose them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from seuil.arrays import Floats, Ints
from seuil.calibration.calibrator import Calibrator
from seuil.calibration.prevalence import reweighted
from seuil.decisions.cost_matrix import Decisions
from seuil.decisions.counts import decision_counts
from seuil.decisions.rule import Rule
from seuil.decisions.rules import decided
from seuil.errors import SeuilError, WarningLog
from seuil.evaluation.baselines import BaselineRequest
from seuil.evaluation.decided_rows import DecidedRows
from seuil.evaluation.details import Sample
from seuil.evaluation.evaluation_result import EvaluationResult
from seuil.evaluation.options import EvaluationOptions
from seuil.execution.batches import Batches, InMemory
from seuil.execution.evaluate import DecidedBatch, evaluate_batches
from seuil.inputs.folds import assign_folds
from seuil.inputs.predictions import Predictions
from seuil.messages import Message, say
from seuil.metrics.figures import Settings
from seuil.metrics.intervals.methods import IntervalOptions
from seuil.training.costed_rows import CostedRows
from seuil.training.decision_stage import DecisionStage

_FOLDS = 5
_SETTLED_FROM = 100_000  # scores: with so many, picking the method again in each fold changes nothing
_TRAINED_SETTLED_FROM = 2_000  # rows: likewise, for logits that were fitted by their log loss and need little mending

Fit = Callable[[DecisionStage, CostedRows], tuple[Calibrator, Rule]]


@dataclass(frozen=True)
class Validation:
    """A calibrator and a rule, with their figures and how often each decision is to be expected."""

    calibrator: Calibrator
    rule: Rule
    result: EvaluationResult
    decision_counts: Floats
    batch_warnings: list[Message]  # from reading the rows, where that is done in each pass


def validate(stage: DecisionStage, rows: CostedRows, calibrator: Calibrator, rule: Rule, sample: Sample) -> Validation:
    """The figures of rows, or of all those that they are a sample of, under a calibrator and a rule."""
    batches = rows.batches.map(partial(_decide, stage, calibrator, rule, rows.class_weights))
    return _validation(stage, rows, batches, calibrator, rule, sample)


def cross_validate(stage: DecisionStage, rows: CostedRows) -> Validation:
    """The calibrator and rule of all the rows. For the figures, each row is decided by a pair that lacked it."""
    calibrator, rule = fit_apart(stage, rows)
    if rows.population is not None:
        found = validate(stage, rows, calibrator, rule, "tuning")
        return replace(found, batch_warnings=[*found.batch_warnings, say("cluster_not_crossed")])
    return cross_fitted(stage, rows, calibrator, rule, fit_apart, "cross-validation")


def cross_fitted(
    stage: DecisionStage, rows: CostedRows, calibrator: Calibrator, rule: Rule, fit: Fit, sample: Sample
) -> Validation:
    """The figures of a calibrator and a rule that these rows chose: `fit` chooses again without each fold in turn."""
    scores = rows.predictions.given_scores
    # A capacity reads no label, so it flatters nothing, and holds over all the rows as it does for the final rule.
    inner = replace(stage, all_rows=stage.all_rows or rows, final_scores=None)
    if scores.size >= _SETTLED_FROM:
        inner = replace(inner, calibration=calibrator.method)
    folds = assign_folds(rows.predictions, _FOLDS, stage.seed)
    logits, by_fold = np.empty(scores.shape), []
    try:
        for fold in np.unique(folds):
            held_out = rows.take(folds == fold)
            its_calibrator, its_rule = fit(inner, rows.take(folds != fold))
            its_logits = its_calibrator.logits(held_out.predictions.given_scores)
            logits[folds == fold] = its_logits
            by_fold.append(its_rule.decide(its_logits, held_out.cost_matrix))
    except SeuilError:  # all the rows could, where four fifths of them cannot
        found = validate(stage, rows, calibrator, rule, "tuning" if sample == "cross-validation" else sample)
        warnings = (say("not_cross_validated"), *found.result.warnings)
        return replace(found, result=replace(found.result, warnings=warnings))
    calibrated = replace(stage.as_seen_by_rule(rows.predictions, calibrator), scores=logits)
    batch = _batch(stage, calibrator, rule, None, rows, calibrated, _in_row_order(by_fold, folds))
    return _validation(stage, rows, InMemory(batch), calibrator, rule, sample)


def fit_out_of_fold(stage: DecisionStage, out_of_fold: CostedRows, promise_rows: CostedRows | None) -> Validation:
    """For a trained model: choose on its out-of-fold scores. Any rows set aside for promises give the figures."""
    if promise_rows is None:
        calibrator, rule = stage.fit(out_of_fold)
        if len(out_of_fold) >= _TRAINED_SETTLED_FROM:
            stage = replace(stage, calibration=calibrator.method)
        return cross_fitted(stage, out_of_fold, calibrator, rule, DecisionStage.fit, "validation")
    # The share that a capacity limits is that of the final model's scores, which only these rows have.
    stage = replace(stage, all_rows=promise_rows)
    calibrator, rule = stage.fit(out_of_fold, promise_rows)

    def certify(inner: DecisionStage, rows: CostedRows) -> tuple[Calibrator, Rule]:
        return calibrator, inner.fit_rule(out_of_fold, calibrator, rows)

    return cross_fitted(stage, promise_rows, calibrator, rule, certify, "validation")


def fit_apart(stage: DecisionStage, rows: CostedRows) -> tuple[Calibrator, Rule]:
    """With promises, a third of the rows fits the calibrator, and the others only certify the promises."""
    if not len(rows):
        raise SeuilError("no_rows", place="")
    if not stage.objective.promises:
        return stage.fit(rows)
    fitted = assign_folds(rows.predictions, 3, stage.seed) == 0
    calibrator, rule = replace(stage, all_rows=stage.all_rows or rows).fit(rows.take(fitted), rows.take(~fitted))
    return calibrator, rule.with_warnings(*stage.sampling_warnings(rows))


def _decide(
    stage: DecisionStage, calibrator: Calibrator, rule: Rule, support: Floats | None, rows: CostedRows, _: WarningLog
) -> DecidedBatch[Floats]:
    calibrated = stage.as_seen_by_rule(rows.predictions, calibrator, support)
    decisions = rule.decide(calibrated.given_scores, rows.cost_matrix)
    return _batch(stage, calibrator, rule, support, rows, calibrated, decisions)


def _batch(
    stage: DecisionStage,
    calibrator: Calibrator,
    rule: Rule,
    support: Floats | None,
    rows: CostedRows,
    calibrated: Predictions,
    decisions: Decisions,
) -> DecidedBatch[Floats]:
    """Decided rows, with the counts of their decisions at the classes' shares in use."""
    decisions = decisions.also_reviewing(rows.outliers)
    uncalibrated = None
    if calibrator.method != "none" or stage.prevalence is not None:
        uncalibrated = reweighted(rows.predictions, stage.prevalence, support)
    charged = decided(calibrated, decisions, rows.cost_matrix)
    weights = reweighted(replace(calibrated, weights=None), stage.prevalence, support).weights
    counts = decision_counts(decisions, calibrated.given_scores, rule, weights)
    return DecidedBatch(DecidedRows(charged, rule, rows.cost_matrix, uncalibrated=uncalibrated), counts)


def _validation(
    stage: DecisionStage,
    rows: CostedRows,
    batches: Batches[DecidedBatch[Floats]],
    calibrator: Calibrator,
    rule: Rule,
    sample: Sample,
) -> Validation:
    """Evaluate decided batches, and tell how the calibrator and the rule were chosen."""
    objective, space, population = stage.objective, rows.predictions.space, rows.population
    options = EvaluationOptions(Settings(objective.beta), IntervalOptions(objective.confidence, seed=stage.seed))
    shares = stage.prevalence
    if shares is None and population is not None:
        shares = population.class_shares
    grouped = population is not None and population.grouped
    found = evaluate_batches(batches, options, BaselineRequest.of(objective, space, shares), grouped)
    prevalence = None
    if stage.prevalence is not None:
        prevalence = dict(zip(map(str, space.classes), stage.prevalence.tolist(), strict=True))
    absent = [name for name, weight in zip(space.classes, found.result.support, strict=False) if not weight]
    uncovered = [say("promise_lacks_classes", names=absent)] if absent and objective.promises else []
    result = replace(
        found.result.with_warnings(*calibrator.warnings, *rule.warnings, *uncovered),
        sample=sample,
        rule=rule.to_dict(),
        calibration={"method": calibrator.method, "log_loss": calibrator.losses},
        costs=None if objective.costs is None else objective.costs.to_dict(),
        prevalence=prevalence,
    )
    return Validation(calibrator, rule, result, found.totals, found.warnings)


def _in_row_order(by_fold: Sequence[Decisions], folds: Ints) -> Decisions:
    """The decisions of each fold in turn, put back in the order of the rows."""
    back = np.argsort(np.argsort(folds, kind="stable"))

    def joined(parts: list[Any]) -> Any:
        return None if parts[0] is None else np.concatenate(parts)[back]

    return Decisions(
        joined([own.guess for own in by_fold]),
        joined([own.review for own in by_fold]),
        joined([own.action for own in by_fold]),
        joined([own.doubtful for own in by_fold]),
    )
