"""Tuning: a calibrator and a rule for scores that exist already, in a table's columns or from a trained model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from seuil import progress
from seuil.arrays import Floats, Hashes, Ints, Scale
from seuil.calibration.fit import exceeds_sample
from seuil.errors import SeuilError, WarningLog
from seuil.evaluation.decided_rows import GivenRows
from seuil.evaluation.details import TrainingSummary
from seuil.execution.scored_rows import ScoredRows
from seuil.execution.tables import Cluster, Tables
from seuil.features.columns import Column
from seuil.features.fingerprints import cell_hashes
from seuil.inputs.gather import gather
from seuil.inputs.options import listed
from seuil.inputs.space import LabelSpace
from seuil.inspection.answer_columns import AnswerOptions, ScoreColumns, answered_rows
from seuil.inspection.answer_table import AnswerTableOptions, answer_tables, find_target, given_rows, told_warnings
from seuil.inspection.explaining.column_summaries import ExplainedRows, explain_columns
from seuil.inspection.test_rows import of_known_classes
from seuil.io.frames import Data
from seuil.io.numbers import decimal_mark, strict_numbers
from seuil.io.table import ReadOptions
from seuil.messages import Message, say
from seuil.pipeline.fitted_model import FittedModel, table_cost_matrix
from seuil.pipeline.known_rows import KnownRows
from seuil.pipeline.new_rows import labelled_table
from seuil.pipeline.pipeline import Pipeline
from seuil.pipeline.recognition import recognise
from seuil.pipeline.scorers import ColumnScorer, Scorer
from seuil.pipeline.target import Target
from seuil.training.costed_rows import CostedRows, costed_rows
from seuil.training.decision_stage import DecisionStage
from seuil.training.decision_validation import Validation, cross_validate
from seuil.training.labelled_rows import LabelledRows
from seuil.training.options import TuneOptions
from seuil.training.provenance import data_digest, now
from seuil.training.row_identity import check_model_columns, known_tuning_rows, warn_of_ids, with_tuning_rows

_FEW_ROWS = 200


def tune_model(data: Data, options: TuneOptions, old: FittedModel | None, cluster: Cluster | None) -> FittedModel:
    """Tune the scores of an `old` model if seuil trained it, and else those in the columns that the options name."""
    options.decisions.check()
    if old is not None and old.pipeline.scorer.features:
        if cluster is not None:
            raise SeuilError("cluster_needs_scores")
        return _tune_trained(old, data, options)
    answers = AnswerOptions(options.scores.score, options.scores.score_prefix)
    if not listed(answers.score) and answers.score_prefix is None:
        raise SeuilError("name_the_scores")
    reading = AnswerTableOptions(options.labels, options.reading, options.scores.scale, cluster=cluster)
    with answer_tables(data, [answers], reading, options.decisions.objective.costs) as tables:
        if not tables.on_dask:
            return _tune_table(tables, answers, options)
        given, target = given_rows(tables, answers, reading)
        if exceeds_sample(given.count, given.space):
            return _tune_parts(tables, given, target, answers, options)
    # The calibrator's sample would be all the rows: one process then does better, since it can cross-validate.
    return tune_model(data, options, old, None)


def _tune_table(tables: Tables, answers: AnswerOptions, options: TuneOptions) -> FittedModel:
    """Tune score columns that are in memory, and remember their rows."""
    table, warnings, scale = tables.head, WarningLog(tables.batches.warnings), options.scores.scale
    target = find_target(table, [answers], options.labels, warnings)
    columns = _score_columns(tables, answers, target)
    rows, _ = LabelledRows.read(
        answered_rows(table, target, columns.names[:1], warnings), target, warnings, columns.twins
    )
    space = _space(rows, columns, options, warnings)
    rows, scorer = rows.in_order_of(space), ColumnScorer(columns.names, scale)
    scores = scorer.scores(scorer.read(rows.table, space, warnings), space)
    stage, validation = _fit(rows, scores, space, scale, None, options)
    warn_of_ids(rows, warnings)
    known_rows = known_tuning_rows(rows, [Column(name, "number") for name in columns.names])
    reading = replace(options.reading, usual_decimal=decimal_mark(table))
    digest = data_digest(rows, (cell_hashes(name, strict_numbers(rows.table, name)) for name in columns.names))
    return replace(_model(scorer, stage, validation, target, reading, known_rows, warnings), data_digest=digest)


def _tune_parts(
    tables: Tables, given: ScoredRows[GivenRows], target: Target, answers: AnswerOptions, options: TuneOptions
) -> FittedModel:
    """Tune score columns that lie on a cluster, and are too many to remember."""
    stage = DecisionStage.of(options.decisions, given.space, weighted=given.weighted, grouped=given.grouped)
    objective = stage.objective
    validation = cross_validate(stage, costed_rows(given, objective.costs, stage.seed, even=bool(objective.promises)))
    scorer = ColumnScorer(_score_columns(tables, answers, target).names, options.scores.scale)
    reading = replace(options.reading, usual_decimal=decimal_mark(tables.head))
    return _model(
        scorer, stage, validation, target, reading, KnownRows.none(), told_warnings(tables, validation.batch_warnings)
    )


def _tune_trained(old: FittedModel, data: Data, options: TuneOptions) -> FittedModel:
    """Tune a trained model's own scores, on rows that it neither learnt nor sealed."""
    for name, value in (("score", options.scores.score), ("score-prefix", options.scores.score_prefix)):
        if value is not None:
            raise SeuilError("options_clash", one=name, other="from")
    space, scorer, positive = old.space, old.pipeline.scorer, options.labels.positive
    if positive is not None and space.find(positive, "positive") != space.positive:
        raise SeuilError("positive_is_fixed", positive=space.positive_class)
    warnings = WarningLog()
    rows, fingerprints = _fresh_rows(old, data, options, warnings)
    cells = scorer.read(rows.table, space, warnings)
    stage, validation = _fit(rows, scorer.scores(cells, space), space, "logit", scorer.outliers(cells), options)

    trained = old.validation.training
    assert trained is not None, "a trained model tells what it was trained on"
    training: TrainingSummary = {
        "columns": trained["columns"],
        "left_out": trained["left_out"],
        "model": trained["model"],
    }
    pipeline, confidence = Pipeline(scorer, validation.calibrator, validation.rule), validation.result.confidence
    explained = explain_columns(pipeline, ExplainedRows(cells, rows.truth, rows.weights, rows.groups), confidence)
    effects = old.validation.number_effects
    result = replace(validation.result, training=training, number_effects=effects, explained=explained)
    warn_of_ids(rows, warnings)
    known_rows = with_tuning_rows(old, rows, fingerprints)
    reading = replace(old.reading, ocr=options.reading.ocr)
    model = _model(scorer, stage, replace(validation, result=result), rows.target, reading, known_rows, warnings)
    digest = data_digest(rows, map(cell_hashes, (column.name for column in scorer.features), cells))
    classes = {name: value for name, value in old.options.items() if name == "classes"}
    return replace(model, documents=old.documents, options=classes, reference=old.reference, data_digest=digest)


def _fresh_rows(
    old: FittedModel, data: Data, options: TuneOptions, warnings: WarningLog
) -> tuple[LabelledRows, Hashes]:
    """The rows of known classes that a model has not used, nor any of their groups; and their fingerprints."""
    table = labelled_table(old, data, old.reading_like(options.reading), warnings)
    check_model_columns(old, table)
    classes = old.space.classes
    target = Target.find(table, options.labels, warnings, classes, may_be_single=lambda: not old.target.multilabel)
    table, labels, _ = target.usable(table, warnings, classes)
    # Rows that only tuned the old model may serve again, since its calibrator and rule are replaced.
    known, seal = recognise(replace(old, known_rows=old.known_rows.without_tuned()), table, labels)
    used, groups, fingerprints = known.seen | known.sealed, target.row_groups(table), known.fingerprints
    if groups is not None:
        used = np.isin(groups, groups[used])
    if used.all():
        raise SeuilError("nothing_to_tune", source=table.source)
    fresh = np.flatnonzero(of_known_classes(old, table, labels, ~used, warnings))
    fresh = fresh[np.argsort(fingerprints[fresh], kind="stable")]  # so that the file's order changes nothing
    rows = LabelledRows(table, target, labels, target.row_weights(table), groups).take(fresh).without_empty_classes()
    if len(rows.labels.names) < (1 if target.multilabel else 2):
        raise SeuilError("nothing_to_tune", source=table.source)
    if not seal.same_file and (absent := old.known_rows.absent(table)):
        warnings.add("overlap_unchecked", source=table.source, names=absent)
    seal.warn(table.source, warnings)
    if used.any():
        warnings.add("used_rows_left_out", source=table.source, count=int(used.sum()))
    if len(fresh) < min(_FEW_ROWS, old.validation.rows):
        warnings.add("few_tuning_rows", count=len(fresh), before=old.validation.rows)
    return rows.in_order_of(old.space), fingerprints[fresh]


def _fit(
    rows: LabelledRows, scores: Floats, space: LabelSpace, scale: Scale, outliers: Ints | None, options: TuneOptions
) -> tuple[DecisionStage, Validation]:
    """Choose and cross-validate the calibrator and the rule, on rows in memory."""
    stage = DecisionStage.of(options.decisions, space, weighted=rows.weighted, grouped=rows.groups is not None)
    cost_matrix = table_cost_matrix(stage.objective.costs, space, rows.table)
    with progress.stage(say("stage_deciding")):
        return stage, cross_validate(stage, CostedRows(rows.beside(scores, space, scale), cost_matrix, outliers))


def _model(
    scorer: Scorer,
    stage: DecisionStage,
    validation: Validation,
    target: Target,
    reading: ReadOptions,
    known_rows: KnownRows,
    warnings: Sequence[Message],
) -> FittedModel:
    return FittedModel(
        Pipeline(scorer, validation.calibrator, validation.rule),
        stage.objective,
        target,
        reading,
        known_rows,
        stage.prevalence,
        validation.result.with_warnings(*warnings),
        validation.decision_counts,
        created=now(),
    )


def _score_columns(tables: Tables, answers: AnswerOptions, target: Target) -> ScoreColumns:
    columns = ScoreColumns.find(tables.head, answers, target)
    assert columns is not None, "the options name some"
    return columns


def _space(rows: LabelledRows, columns: ScoreColumns, options: TuneOptions, warnings: WarningLog) -> LabelSpace:
    """The classes, in the order of the score columns."""
    table = rows.table
    places = {"truth": table.place(*rows.target.columns), "scores": table.place(*columns.names)}
    classes, positive = columns.classes_and_positive(rows.labels, options.labels.positive)
    space = gather(
        rows.labels, columns.read(table), classes=classes, positive=positive, scale=options.scores.scale, places=places
    ).space
    columns.check_direction(space, warnings)
    return replace(space, classes=tuple(rows.native_classes(space.classes)))
