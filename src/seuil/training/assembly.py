"""The last stages of training: calibrate and choose the rule out of fold, explain, and summarise."""

from dataclasses import replace

import numpy as np

from seuil import progress
from seuil.decisions.refusal import counted_in
from seuil.decisions.rules import decided
from seuil.errors import WarningLog
from seuil.evaluation.details import Explained, TrainingSummary
from seuil.evaluation.evaluation_result import EvaluationResult
from seuil.inputs.predictions import Predictions
from seuil.inspection.boundary import boundary_plane
from seuil.inspection.explaining.column_summaries import ExplainedRows, column_summaries
from seuil.inspection.explaining.strongest_terms import StrongestTerms, strongest_terms
from seuil.inspection.explaining.survey import ContributionSurvey
from seuil.inspection.mistakes import with_mistakes
from seuil.io.numbers import decimal_mark
from seuil.io.table import name_key
from seuil.messages import say
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.known_rows import KnownRows
from seuil.pipeline.pipeline import Pipeline
from seuil.pipeline.reference import Reference
from seuil.training.checks import class_counts, data_warnings
from seuil.training.costed_rows import CostedRows
from seuil.training.cross_fit import CrossFit, Learnt
from seuil.training.decision_validation import Validation, fit_out_of_fold
from seuil.training.described_classes import as_recorded
from seuil.training.monotone import flat_columns
from seuil.training.options import TrainOptions
from seuil.training.provenance import now
from seuil.training.training_data import TrainingData
from seuil.training.unsealed import Unsealed

_CURVE_POINTS = 100


def assemble_model(
    data: TrainingData,
    unsealed: Unsealed,
    learnt: Learnt,
    fitted: CrossFit,
    known_rows: KnownRows,
    options: TrainOptions,
    like: FittedModel | None,
    warnings: WarningLog,
) -> FittedModel:
    """The whole model around a fitted scorer."""
    rows, space, listed = learnt.rows, learnt.space, learnt.extras.listed
    picked = data.selection.picked[learnt.split.learnt]
    fitted = replace(fitted, out_of_fold=fitted.out_of_fold.among(~picked))
    with progress.stage(say("stage_deciding")), counted_in(len(data.rows)):
        out_of_fold = _out_of_fold(fitted, unsealed)
        validation = _fit_decision_stage(fitted, unsealed, out_of_fold, warnings)
        pipeline = Pipeline(fitted.scorer, validation.calibrator, validation.rule)
        usual = np.flatnonzero(~picked) if picked.any() else slice(None)
        reference = Reference.fit(fitted.scorer, [own[usual] for own in fitted.cells], rows.truth[usual], space)
        explained, strongest = _explain(pipeline, fitted, learnt, reference, validation.result.confidence)
        result = replace(validation.result, explained=explained)
        result = result.with_warnings(*flat_columns(data.plan.monotone, explained, space))
        held_out = unsealed.rows.table.take(fitted.out_of_fold.rows)
        shown = [*data.plan.paths, *fitted.scorer.column_names]
        result = with_mistakes(
            result, _decided(pipeline, unsealed, out_of_fold), held_out, shown, data.documents is not None
        )
        result = _summarise(result, pipeline, fitted, unsealed, data, learnt, strongest, options)

    result = result.with_warnings(*warnings)
    if like is not None:
        before = set(map(name_key, like.pipeline.scorer.column_names))
        if added := [name for name in fitted.scorer.column_names if name_key(name) not in before]:
            result = result.with_warnings(say("new_features", names=added))
    model = FittedModel(
        pipeline,
        unsealed.stage.objective,
        data.rows.target,
        replace(options.reading, usual_decimal=decimal_mark(rows.table)),
        known_rows,
        unsealed.stage.prevalence,
        result,
        validation.decision_counts,
        options={"classes": as_recorded(listed)} if listed else {},
        reference=reference,
        created=now(),
    )
    reads_documents = data.documents is not None and data.documents.text in model.inputs
    return replace(model, documents=data.documents) if reads_documents else model


def _out_of_fold(fitted: CrossFit, unsealed: Unsealed) -> CostedRows:
    """The validation rows. Where there is a review, they tell which of them are unlike the rows of their fit."""
    held_out, outliers = fitted.out_of_fold, None
    if unsealed.stage.objective.reviews:
        outliers = fitted.scorer.held_out_outliers(fitted.cells, held_out.far)[held_out.rows]
    return unsealed.costed(held_out.rows, held_out.logits, outliers)


def _decided(pipeline: Pipeline, unsealed: Unsealed, rows: CostedRows) -> Predictions:
    """Rows under the model's own calibrator and rule."""
    calibrated = unsealed.stage.as_seen_by_rule(rows.predictions, pipeline.calibrator)
    decisions = pipeline.rule.decide(calibrated.given_scores, rows.cost_matrix)
    return decided(calibrated, decisions.also_reviewing(rows.outliers), None)


def _fit_decision_stage(
    fitted: CrossFit, unsealed: Unsealed, out_of_fold: CostedRows, warnings: WarningLog
) -> Validation:
    """Calibrate and choose the rule out of fold. Rows set aside for promises certify them."""
    stage, scorer, space, held_out = unsealed.stage, fitted.scorer, unsealed.space, fitted.out_of_fold
    if not stage.objective.promises:
        if stage.objective.capacity is not None:
            stage = replace(stage, final_scores=scorer.scores(fitted.cells, space)[held_out.rows])
        return fit_out_of_fold(stage, out_of_fold, None)
    set_aside = np.arange(len(unsealed.learnt), len(unsealed.rows))
    cells = scorer.read(unsealed.rows.table.take(set_aside), space, warnings)
    promise_rows = unsealed.costed(set_aside, scorer.scores(cells, space), scorer.outliers(cells))
    return fit_out_of_fold(stage, replace(out_of_fold, outliers=None), promise_rows)


def _explain(
    pipeline: Pipeline, fitted: CrossFit, learnt: Learnt, reference: Reference, confidence: float
) -> tuple[Explained, StrongestTerms]:
    """What the model goes by. Each row is explained by the fit that held it out."""
    rows, split = learnt.rows, learnt.split
    fits = list(zip(fitted.fold_predictors, (fold.held_out for fold in split.folds), strict=True))
    survey = ContributionSurvey.of(fitted.scorer.encoder, fits, fitted.cells, rows.truth, rows.weights)
    explained = ExplainedRows(fitted.cells, rows.truth, rows.weights, split.units)
    return (
        column_summaries(pipeline, explained, survey, reference.distributions, confidence),
        strongest_terms(fitted.scorer, fitted.cells, rows.truth, learnt.space, survey),
    )


def _summarise(
    result: EvaluationResult,
    pipeline: Pipeline,
    fitted: CrossFit,
    unsealed: Unsealed,
    data: TrainingData,
    learnt: Learnt,
    strongest: StrongestTerms,
    options: TrainOptions,
) -> EvaluationResult:
    """Add to the figures what was trained on, what the model goes by, and what to beware of."""
    rows, split, space = learnt.rows, learnt.split, learnt.space
    plane = boundary_plane(pipeline, rows.table, rows.truth, options.columns.boundary, strongest.number_effects)
    roles: dict[str, str] = {column.name: column.role for column in fitted.scorer.features}
    truth = np.concatenate([rows.truth, unsealed.rows.truth[len(rows) :]])
    training: TrainingSummary = {
        "columns": roles,
        "left_out": {name: why for name, why in unsealed.left_out.items() if name not in roles and why != "selection"},
        "class_counts": dict(zip(map(str, space.classes), class_counts(truth, space).tolist(), strict=True)),
        "split": {
            "method": split.method,
            "learnt": len(split.learnt),
            "validation": len(fitted.out_of_fold.rows),
            "promise": len(split.promise),
            "sealed": len(split.sealed),
        },
        "model": {
            "algorithm": fitted.algorithm,
            "features": fitted.scorer.encoder.width,
            "settings": fitted.settings,
            "members": fitted.members,
            "monotone": data.plan.monotone,
            "validation_loss": fitted.held_out_losses,
            "loss_curve": fitted.training_losses[:: max(1, len(fitted.training_losses) // _CURVE_POINTS)],
            "strongest": strongest.by_class,
            "dates": fitted.dates,
        },
    }
    if picked := int(data.selection.picked[split.learnt].sum()):
        training["split"]["picked"] = picked
    if data.corrections:
        training["corrections"] = list(data.corrections)
    if extras := learnt.extras.summary(fitted.scorer):
        training["model"]["extras"] = extras
    times = None if data.times is None else data.times[split.learnt]
    warnings = data_warnings(unsealed.features, unsealed.cells, rows.truth, space, unsealed.left_out, times)
    if times is not None and unsealed.stage.objective.promises:
        warnings.append(say("promise_over_time"))
    return replace(result, training=training, number_effects=strongest.number_effects, plane=plane).with_warnings(
        *warnings
    )
