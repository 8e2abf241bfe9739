"""Training, stage by stage: read, split, cross-fit, calibrate and choose the rule, summarise."""

from dataclasses import replace

import numpy as np

from seuil import progress
from seuil.decisions.refusal import counted_in
from seuil.errors import SeuilError, WarningLog
from seuil.evaluation.details import Explained, TrainingSummary
from seuil.evaluation.evaluation_result import EvaluationResult
from seuil.inspection.boundary import boundary_plane
from seuil.inspection.explaining.column_summaries import ExplainedRows, column_summaries
from seuil.inspection.explaining.strongest_terms import StrongestTerms, strongest_terms
from seuil.inspection.explaining.survey import ContributionSurvey
from seuil.inspection.mistakes import with_mistakes
from seuil.io.class_lists import ListedClass, read_classes
from seuil.io.frames import Data
from seuil.io.numbers import decimal_mark
from seuil.io.selection import CORRECTED, read_lists
from seuil.io.table import name_key
from seuil.messages import Message, say
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.pipeline import Pipeline
from seuil.pipeline.recognition import recognise
from seuil.pipeline.reference import Reference
from seuil.training.checks import class_counts, conflicting_labels, data_warnings
from seuil.training.corrections import corrected_source
from seuil.training.cross_fit import CrossFit, Learnt, cross_fit
from seuil.training.date_features import Timeline
from seuil.training.decision_validation import Validation, fit_out_of_fold
from seuil.training.described_classes import as_recorded, class_texts, spelt_as_labels
from seuil.training.extras import Extras, empty_labels, extras_not_given_again
from seuil.training.labelled_rows import LabelledRows
from seuil.training.monotone import flat_columns, signs_by_position
from seuil.training.options import TrainOptions
from seuil.training.provenance import data_digest, now
from seuil.training.row_identity import known_training_rows
from seuil.training.row_times import time_column
from seuil.training.split import Split
from seuil.training.training_data import (
    Source,
    Survey,
    TrainingData,
    read_source,
    read_training_data,
    split_training_data,
)
from seuil.training.unlabelled import LEAST_ROWS, MOST_ROWS, Unlabelled, unlabelled_batches
from seuil.training.unsealed import Unsealed, settle
from seuil.training.without_labels import can_validate, train_without_labels

_CURVE_POINTS = 100


def train_model(given: Data | None, options: TrainOptions, like: FittedModel | None) -> FittedModel:
    """Train a model, on the split of an older one if it is made `like` one."""
    options.check()
    warnings = WarningLog()
    reading = options
    if like is not None:  # objects are opened into fields, or kept whole, as they were for that model
        reading = replace(options, reading=like.reading_like(options.reading))
        warnings.extend(extras_not_given_again(like, options))
    classes = options.extras.classes
    listed = [] if classes is None else read_classes(classes, warnings)
    if given is None and not listed and options.extras.corrections is None:
        raise SeuilError("nothing_to_learn_from")
    source = None if given is None else read_source(given, reading, warnings)
    if options.extras.corrections is not None:
        source = corrected_source(source, reading, like, warnings)
    if given is None and like is not None:
        _check_holds_old_rows(source, like, options)
    may_go_without = bool(listed) or (options.extras.unlabelled is not None and bool(options.model.embeddings))
    keeps_a_seal = like is not None and len(like.known_rows.sealed) > 0
    if source is None or (may_go_without and not keeps_a_seal and not can_validate(source, options)):
        return train_without_labels(source, listed, options, warnings)
    return _train_on_labels(read_training_data(source, reading, like, warnings), listed, options, like, warnings)


def _check_holds_old_rows(source: Source | None, like: FittedModel, options: TrainOptions) -> None:
    """Corrections alone would make a model that has forgotten what the older one learnt."""
    if source is None or not like.is_measured:
        return
    rows = read_training_data(source, options, like, WarningLog()).rows
    if not recognise(like, rows.table, rows.labels)[1].same_file:
        raise SeuilError("corrections_need_data", count=len(like.known_rows.learnt))


def _train_on_labels(
    data: TrainingData, listed: list[ListedClass], options: TrainOptions, like: FittedModel | None, warnings: WarningLog
) -> FittedModel:
    if listed:
        listed = spelt_as_labels(listed, data.rows.labels.names, warnings)
    survey = Survey(data)
    split = split_training_data(data, survey, options, like, warnings)
    unsealed = settle(data, survey, split, listed, options, like, warnings)
    known_rows = known_training_rows(data.rows, survey.reader, split, unsealed.features, unsealed.left_out)
    picked = data.selection.picked[split.learnt]
    known_rows = replace(known_rows, added=_added_rows(data, split))
    warnings.extend(_unused_answers(data, split))
    cells = list(map(survey.reader.values, unsealed.features))
    warnings.extend(conflicting_labels(unsealed.features, cells, data.rows.as_corrected().truth, data.rows.table))
    digest = data_digest(data.rows.as_corrected(), survey.hashes.values())
    del survey, cells  # they hold every cell several times over
    rows, features, space = unsealed.learnt, unsealed.features, unsealed.space

    monotone = signs_by_position(data.plan.monotone, features, space)
    extras = _extras(data, unsealed, listed, options, warnings)
    learnt = Learnt(rows, space, features, unsealed.cells, split, _timeline(data, split, rows), monotone, extras)
    fitted = cross_fit(learnt, options.model, options.decisions.seed, warnings)
    fitted = replace(fitted, out_of_fold=fitted.out_of_fold.among(~picked))
    with progress.stage(say("stage_deciding")), counted_in(len(data.rows)):
        validation = _fit_decision_stage(fitted, unsealed, warnings)
        pipeline = Pipeline(fitted.scorer, validation.calibrator, validation.rule)
        usual = np.flatnonzero(~picked) if picked.any() else slice(None)
        reference = Reference.fit(fitted.scorer, [own[usual] for own in fitted.cells], rows.truth[usual], space)
        explained, strongest = _explain(pipeline, fitted, learnt, reference, validation.result.confidence)
        result = replace(validation.result, explained=explained)
        result = result.with_warnings(*flat_columns(data.plan.monotone, explained, space))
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
        data_digest=digest,
    )
    reads_documents = data.documents is not None and data.documents.text in model.inputs
    return replace(model, documents=data.documents) if reads_documents else model


def _extras(
    data: TrainingData, unsealed: Unsealed, listed: list[ListedClass], options: TrainOptions, warnings: WarningLog
) -> Extras:
    """Describe the listed classes, and read the unlabelled rows. None of those is a labelled row, sealed or not."""
    features, unlabelled = unsealed.features, None
    if options.extras.unlabelled is not None:
        text = features[0].name if [column.role for column in features] == ["text"] else None
        batches = unlabelled_batches(options.extras.unlabelled, text, data.documents, options.reading, warnings)
        unlabelled = Unlabelled.sample(batches, features, data.rows, options.decisions.seed)
    warnings.extend(empty_labels(data.rows, options, warnings))
    may_help = unlabelled is not None and len(unlabelled.table) >= LEAST_ROWS and len(unsealed.learnt) <= MOST_ROWS
    described = class_texts(listed, unsealed.space) if listed else None
    return Extras(options.model.encoder_name, listed, described, unlabelled, may_help)


def _added_rows(data: TrainingData, split: Split) -> int:
    """The unsealed rows that a test of the training file would not meet: the picked ones, and any other corrections."""
    selection = data.selection.take(split.unsealed)
    has_own_rows = bool(data.corrections) and selection.ordinary.any()
    return int((~selection.ordinary if has_own_rows else selection.picked).sum())


def _unused_answers(data: TrainingData, split: Split) -> list[Message]:
    """Warnings of the answers that the model does not learn, to keep its test and its promises honest."""
    aside, warnings = np.append(split.sealed, split.promise), []
    if corrected := sum(own is not None for own in read_lists(data.rows.table.take(aside), CORRECTED)):
        warnings.append(say("corrections_of_sealed_rows", count=corrected))
    if twins := len(data.rows) - len(aside) - len(split.learnt):
        warnings.append(say("twins_of_sealed_rows", count=twins))
    return warnings


def _timeline(data: TrainingData, split: Split, learnt: LabelledRows) -> Timeline | None:
    """When the learnt rows happened, if that is known."""
    if data.times is None:
        return None
    return Timeline(data.times[split.learnt], split.folds, time_column(learnt.table, data.plan.time))


def _fit_decision_stage(fitted: CrossFit, unsealed: Unsealed, warnings: WarningLog) -> Validation:
    """Calibrate and choose the rule out of fold. Rows set aside for promises certify them."""
    stage, scorer, space, held_out = unsealed.stage, fitted.scorer, unsealed.space, fitted.out_of_fold
    if not stage.objective.promises:
        if stage.objective.capacity is not None:
            stage = replace(stage, final_scores=scorer.scores(unsealed.cells, space)[held_out.rows])
        outliers = None
        if stage.objective.reviews:
            outliers = scorer.held_out_outliers(unsealed.cells, held_out.far)[held_out.rows]
        return fit_out_of_fold(stage, unsealed.costed(held_out.rows, held_out.logits, outliers), None)
    set_aside = np.arange(len(unsealed.learnt), len(unsealed.rows))
    cells = scorer.read(unsealed.rows.table.take(set_aside), space, warnings)
    promise_rows = unsealed.costed(set_aside, scorer.scores(cells, space), scorer.outliers(cells))
    return fit_out_of_fold(stage, unsealed.costed(held_out.rows, held_out.logits), promise_rows)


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
    stages: Learnt,
    strongest: StrongestTerms,
    options: TrainOptions,
) -> EvaluationResult:
    """Add to the figures what was trained on, what the model goes by, where it errs, and what to beware of."""
    split = stages.split
    learnt, space, held_out = unsealed.learnt, unsealed.space, unsealed.rows.take(fitted.out_of_fold.rows)
    calibrated = unsealed.stage.as_seen_by_rule(held_out.beside(fitted.out_of_fold.logits, space), pipeline.calibrator)
    result = with_mistakes(result, calibrated, held_out.table, [*data.plan.paths, *fitted.scorer.column_names])
    plane = boundary_plane(pipeline, learnt.table, learnt.truth, options.columns.boundary, strongest.number_effects)
    roles: dict[str, str] = {column.name: column.role for column in fitted.scorer.features}
    truth = np.concatenate([learnt.truth, unsealed.rows.truth[len(learnt) :]])
    training: TrainingSummary = {
        "columns": roles,
        "left_out": {name: why for name, why in unsealed.left_out.items() if name not in roles and why != "selection"},
        "class_counts": dict(zip(map(str, space.classes), class_counts(truth, space).tolist(), strict=True)),
        "split": {
            "method": split.method,
            "learnt": len(split.learnt),
            "validation": len(held_out),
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
    if extras := stages.extras.summary(fitted.scorer):
        training["model"]["extras"] = extras
    times = None if data.times is None else data.times[split.learnt]
    warnings = data_warnings(unsealed.features, unsealed.cells, learnt.truth, space, unsealed.left_out, times)
    if times is not None and unsealed.stage.objective.promises:
        warnings.append(say("promise_over_time"))
    return replace(result, training=training, number_effects=strongest.number_effects, plane=plane).with_warnings(
        *warnings
    )
