"""Training, stage by stage: read, split, cross-fit, calibrate and choose the rule, summarise."""

from dataclasses import dataclass, replace

import numpy as np

from seuil import progress
from seuil.arrays import Floats, Ints
from seuil.decisions.cost_matrix import CostMatrix
from seuil.decisions.refusal import counted_in
from seuil.errors import SeuilError, WarningLog
from seuil.evaluation.details import Explained, TrainingSummary
from seuil.evaluation.evaluation_result import EvaluationResult
from seuil.features.columns import Column
from seuil.inputs.space import LabelSpace
from seuil.inspection.boundary import boundary_plane, named_axes
from seuil.inspection.explaining.column_summaries import ExplainedRows, column_summaries
from seuil.inspection.explaining.strongest_terms import StrongestTerms, strongest_terms
from seuil.inspection.explaining.survey import ContributionSurvey
from seuil.inspection.mistakes import with_mistakes
from seuil.io.class_lists import ListedClass, read_classes
from seuil.io.frames import Data
from seuil.io.limits import TRAINED_CLASSES
from seuil.io.numbers import decimal_mark
from seuil.io.table import name_key
from seuil.messages import say
from seuil.pipeline.fitted_model import FittedModel, table_cost_matrix
from seuil.pipeline.pipeline import Pipeline
from seuil.pipeline.reference import Reference
from seuil.pipeline.scorers import Cells
from seuil.training.checks import class_counts, data_warnings
from seuil.training.column_plan import find_roles
from seuil.training.costed_rows import CostedRows
from seuil.training.cross_fit import CrossFit, Learnt, cross_fit
from seuil.training.date_features import Timeline
from seuil.training.decision_stage import DecisionStage
from seuil.training.decision_validation import Validation, fit_out_of_fold
from seuil.training.described_classes import as_recorded, class_texts, spelt_as_labels, with_listed_classes
from seuil.training.extras import Extras, empty_labels, extras_not_given_again
from seuil.training.label_roles import settle_by_labels
from seuil.training.labelled_rows import LabelledRows
from seuil.training.monotone import flat_columns, signs_by_position
from seuil.training.options import TrainOptions
from seuil.training.provenance import data_digest, now
from seuil.training.row_identity import known_training_rows
from seuil.training.row_times import time_column
from seuil.training.split import Split
from seuil.training.training_data import Survey, TrainingData, read_source, read_training_data, split_training_data
from seuil.training.unlabelled import LEAST_ROWS, MOST_ROWS, Unlabelled, unlabelled_batches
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
    if given is None and not listed:
        raise SeuilError("nothing_to_learn_from")
    source = None if given is None else read_source(given, reading, warnings)
    may_go_without = bool(listed) or (options.extras.unlabelled is not None and bool(options.model.embeddings))
    keeps_a_seal = like is not None and len(like.known_rows.sealed) > 0
    if source is None or (may_go_without and not keeps_a_seal and not can_validate(source, options)):
        return train_without_labels(source, listed, options, warnings)
    return _train_on_labels(read_training_data(source, reading, like, warnings), listed, options, like, warnings)


def _train_on_labels(
    data: TrainingData, listed: list[ListedClass], options: TrainOptions, like: FittedModel | None, warnings: WarningLog
) -> FittedModel:
    if listed:
        listed = spelt_as_labels(listed, data.rows.labels.names, warnings)
    survey = Survey(data)
    split = split_training_data(data, survey, options, like, warnings)
    unsealed = _unsealed(data, survey, split, listed, options, like, warnings)
    known_rows = known_training_rows(data.rows, survey.reader, split, unsealed.features, unsealed.left_out)
    digest = data_digest(data.rows, survey.hashes.values())
    del survey  # it holds every cell several times over
    rows, features, space = unsealed.learnt, unsealed.features, unsealed.space

    monotone = signs_by_position(data.plan.monotone, features, space)
    extras = _extras(data, unsealed, listed, options, warnings)
    learnt = Learnt(rows, space, features, unsealed.cells, split, _timeline(data, split, rows), monotone, extras)
    fitted = cross_fit(learnt, options.model, options.decisions.seed, warnings)
    with progress.stage(say("stage_deciding")), counted_in(len(data.rows)):
        validation = _fit_decision_stage(fitted, unsealed, warnings)
        pipeline = Pipeline(fitted.scorer, validation.calibrator, validation.rule)
        reference = Reference.fit(fitted.scorer, fitted.cells, rows.truth, space)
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


@dataclass(frozen=True)
class _Unsealed:
    """The rows that may choose something, and what they settle before any fit. Of sealed rows, it holds nothing."""

    rows: LabelledRows  # the learnt rows, then those that only certify promises
    learnt: LabelledRows
    space: LabelSpace
    stage: DecisionStage
    cost_matrix: CostMatrix | None
    features: list[Column]
    cells: Cells  # of the features, in the learnt rows
    left_out: dict[str, str]  # the other columns, each with its reason

    def costed(self, rows: Ints, scores: Floats, outliers: Ints | None = None) -> CostedRows:
        """Some of the rows, beside a model's scores of them."""
        cost_matrix = None if self.cost_matrix is None else self.cost_matrix.take(rows)
        return CostedRows(self.rows.take(rows).beside(scores, self.space), cost_matrix, outliers)


def _unsealed(
    data: TrainingData,
    survey: Survey,
    split: Split,
    listed: list[ListedClass],
    options: TrainOptions,
    like: FittedModel | None,
    warnings: WarningLog,
) -> _Unsealed:
    """Settle the classes and the columns' roles, and check the options against them."""
    positive = options.labels.positive
    labelled = data.rows.take(split.unsealed).without_empty_classes()
    rows, decisions = with_listed_classes(labelled, listed, warnings), options.decisions
    if rows is not labelled and decisions.calibration == "auto":  # a class's own term would silence one with no row
        decisions = replace(decisions, calibration="temperature")
    classes = max(len(data.rows.labels.names), len(rows.labels.names))
    if like is not None and positive == like.space.positive_class and classes > 2:
        positive = None  # new classes have come
    space = rows.label_space(positive, options.decisions.needs_positive or bool(data.plan.monotone), warnings)
    if space.size > TRAINED_CLASSES:
        place = rows.table.place(*rows.target.columns).whole()
        raise SeuilError("too_many_labels", place=place, count=space.size, most=TRAINED_CLASSES)
    rows = rows.in_order_of(space)
    stage = DecisionStage.of(decisions, space, weighted=rows.weighted, grouped=rows.groups is not None)
    cost_matrix = table_cost_matrix(stage.objective.costs, space, rows.table)

    learnt = rows.take(np.arange(len(split.learnt)))
    roles = survey.roles if len(learnt) == len(data.rows) else find_roles(learnt.table, data.plan)
    features = [column for column, flaw in roles if flaw is None]
    if not features:
        raise SeuilError("no_features", source=rows.table.source)
    cells = [column.read_checked(learnt.table, warnings) for column in features]
    axes = [features[k].name for k in named_axes(features, options.columns.boundary) or ()]
    settled = [*data.plan.roles, *data.plan.monotone, *axes]
    for k, column in enumerate(settle_by_labels(features, cells, learnt.truth, split, settled)):
        if column.role != features[k].role:
            cells[k] = column.read(learnt.table)
        features[k] = column
    left_out = {column.name: flaw for column, flaw in roles if flaw} | data.plan.set_aside
    return _Unsealed(rows, learnt, space, stage, cost_matrix, features, cells, left_out)


def _extras(
    data: TrainingData, unsealed: _Unsealed, listed: list[ListedClass], options: TrainOptions, warnings: WarningLog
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


def _timeline(data: TrainingData, split: Split, learnt: LabelledRows) -> Timeline | None:
    """When the learnt rows happened, if that is known."""
    if data.times is None:
        return None
    return Timeline(data.times[split.learnt], split.folds, time_column(learnt.table, data.plan.time))


def _fit_decision_stage(fitted: CrossFit, unsealed: _Unsealed, warnings: WarningLog) -> Validation:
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
    unsealed: _Unsealed,
    data: TrainingData,
    stages: Learnt,
    strongest: StrongestTerms,
    options: TrainOptions,
) -> EvaluationResult:
    """Add to the figures what was trained on, what the model goes by, where it errs, and what to beware of."""
    split = stages.split
    learnt, space, held_out = unsealed.learnt, unsealed.space, unsealed.learnt.take(fitted.out_of_fold.rows)
    calibrated = unsealed.stage.as_seen_by_rule(held_out.beside(fitted.out_of_fold.logits, space), pipeline.calibrator)
    result = with_mistakes(result, calibrated, held_out.table, [*data.plan.paths, *fitted.scorer.column_names])
    plane = boundary_plane(pipeline, learnt.table, learnt.truth, options.columns.boundary, strongest.number_effects)
    roles: dict[str, str] = {column.name: column.role for column in fitted.scorer.features}
    training: TrainingSummary = {
        "columns": roles,
        "left_out": {name: why for name, why in unsealed.left_out.items() if name not in roles},
        "class_counts": dict(
            zip(map(str, space.classes), class_counts(unsealed.rows.truth, space).tolist(), strict=True)
        ),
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
    if extras := stages.extras.summary(fitted.scorer):
        training["model"]["extras"] = extras
    times = None if data.times is None else data.times[split.learnt]
    warnings = data_warnings(unsealed.features, unsealed.cells, learnt.truth, space, unsealed.left_out, times)
    if times is not None and unsealed.stage.objective.promises:
        warnings.append(say("promise_over_time"))
    return replace(result, training=training, number_effects=strongest.number_effects, plane=plane).with_warnings(
        *warnings
    )
