"""A model from a list of classes, where there is no label or too few to validate on. Nothing in it is measured."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from seuil import progress
from seuil.arrays import Array, Floats
from seuil.calibration.calibrator import Calibrator
from seuil.decisions.counts import decision_counts
from seuil.decisions.rule import Rule
from seuil.errors import SeuilError, WarningLog
from seuil.evaluation.curves import Curves
from seuil.evaluation.details import Term, TrainingSummary
from seuil.evaluation.evaluation_result import EvaluationResult
from seuil.features.columns import Column
from seuil.features.encoded_rows import EncodedRows
from seuil.features.novelty import Novelty
from seuil.features.profiles import ColumnProfile
from seuil.features.tolerant_cells import CellReader
from seuil.inputs.labels import Labels, sorted_labels
from seuil.inputs.options import listed as as_list
from seuil.inputs.predictions import Predictions
from seuil.inputs.space import LabelSpace, obvious_positive
from seuil.inspection.explaining.strongest_terms import strongest_terms
from seuil.inspection.explaining.survey import ContributionSurvey
from seuil.io.annotations import annotated
from seuil.io.class_lists import ListedClass
from seuil.io.documents import LABEL, PATH, TEXT, Documents, holds_documents
from seuil.io.selection import Selection
from seuil.io.table import Table
from seuil.kernels.threads import serial_blas
from seuil.messages import say
from seuil.metrics.figures import Settings
from seuil.models.examples import Examples
from seuil.models.text_learning.candidates import extra_spaces
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.known_rows import KnownRows
from seuil.pipeline.pipeline import Pipeline
from seuil.pipeline.reference import Reference
from seuil.pipeline.scorers import Cells, ModelScorer
from seuil.pipeline.target import Target
from seuil.training.checks import class_counts
from seuil.training.column_plan import find_roles, plan_columns
from seuil.training.costed_rows import CostedRows
from seuil.training.decision_stage import DecisionStage
from seuil.training.described_classes import as_recorded, class_texts, forgotten_target, spelt_as_labels, vague_names
from seuil.training.extras import Extras
from seuil.training.labelled_rows import LabelledRows
from seuil.training.options import TrainOptions
from seuil.training.provenance import now
from seuil.training.row_identity import known_training_rows
from seuil.training.split import LEAST_CALIBRATING, Split
from seuil.training.training_data import Source
from seuil.training.unlabelled import LEAST_ROWS, Unlabelled, main_text, unlabelled_batches

_LEAST_LABELS_A_CLASS = 3  # to validate on
_NEED_LABELS = ("require", "costs", "gains", "maximize", "review_cost", "capacity", "prevalence")
_PARTS = 5  # in turn held out, to tell how far a text may be from the others


def can_validate(source: Source | None, options: TrainOptions) -> bool:
    """Whether the data have labels enough to split, calibrate and measure on."""
    rows = None if source is None else _labelled_rows(source, options, WarningLog())
    if rows is None:
        return False
    classes = len(rows.labels.without_unused().names)
    labels = len(rows) if rows.truth.ndim == 1 else int(rows.truth.sum())
    is_varied = classes > 1 or rows.target.multilabel
    selection = Selection.of(rows.table)
    judging = int((selection.ordinary | selection.shown).sum())
    return is_varied and judging >= LEAST_CALIBRATING and labels >= _LEAST_LABELS_A_CLASS * classes


def train_without_labels(
    source: Source | None, listed: Sequence[ListedClass], options: TrainOptions, warnings: WarningLog
) -> FittedModel:
    """The few labelled rows of `source` are examples of their classes, and its others are unlabelled rows."""
    labelled = None if source is None else _labelled_rows(source, options, warnings)
    if labelled is not None:
        listed = spelt_as_labels(
            listed or list(map(ListedClass, map(str, labelled.labels.names))), labelled.labels.names, warnings
        )
    elif not listed:
        raise SeuilError("nothing_to_learn_from")
    _check_options(options, labelled, len(listed))
    columns, documents, unlabelled, left_out = _texts(source, labelled, options, warnings)
    split = None if labelled is None else _examples_and_sealed(labelled, options)
    examples = None if labelled is None or split is None else labelled.take(split.learnt)
    described = listed if examples is None else _with_examples(listed, examples, columns)
    warnings.extend(vague_names(described))
    if source is not None and source.target is None:
        warnings.extend(forgotten_target(source.table, left_out, listed, "looks_like_target"))
    target = _target(labelled, options)
    space = _space(listed, target.multilabel, options, warnings)
    is_enough = unlabelled is not None and len(unlabelled.table) >= LEAST_ROWS
    extras = Extras(options.model.encoder_name, listed, class_texts(described, space), unlabelled, is_enough)

    with progress.stage(say("stage_fitting")):
        scorer, cells, algorithm = _fit(columns, extras, space, options.decisions.seed, warnings)
        scores = scorer.scores(cells, space)
        guesses = _likeliest(scores, space)
        stage = DecisionStage.of(replace(options.decisions, calibration="none"), space, weighted=False, grouped=False)
        calibrator, rule = stage.fit(CostedRows(Predictions(space, guesses, scores=scores, scale="logit"), None, None))
        final = _with_novelty(scorer, cells, guesses) if is_enough else scorer
        pipeline = Pipeline(final, calibrator, rule)
        outcome = pipeline.run(cells, None)
        counts = decision_counts(outcome.decisions, outcome.logits, rule)

    training: TrainingSummary = {
        "columns": {column.name: column.role for column in columns},
        "left_out": left_out,
        "model": {
            "algorithm": algorithm,
            "features": scorer.encoder.width,
            "settings": {},
            "validation_loss": {},
            "loss_curve": [],
            "strongest": _strongest_words(scorer, cells, guesses, space) if is_enough else {},
            "members": [{"algorithm": algorithm, "share": 1.0, "settings": {}}],
            "extras": extras.summary(final),
        },
    }
    if source is not None and source.corrections:
        training["corrections"] = list(source.corrections)
    if is_enough:
        training["guessed_counts"] = dict(
            zip(map(str, space.classes), class_counts(guesses, space).tolist(), strict=True)
        )
    why = say("made_without_labels") if examples is None else say("made_with_examples", count=len(examples))
    advice = [] if extras.embeddings else [say("names_need_encoder")]
    result = _unmeasured(training, calibrator, rule, stage.objective.confidence)
    return FittedModel(
        pipeline,
        stage.objective,
        target,
        options.reading,
        _known_rows(labelled, split, columns),
        None,
        result.with_warnings(why, *advice, *warnings),
        counts if is_enough else np.zeros_like(counts),
        documents,
        {"classes": as_recorded(listed)},
        reference=Reference.fit(scorer, cells, guesses, space),
        created=now(),
    )


def _labelled_rows(source: Source, options: TrainOptions, warnings: WarningLog) -> LabelledRows | None:
    """The rows that have a label, if any has."""
    if source.target is None:
        return None
    target = Target.find(source.table, replace(options.labels, target=source.target), warnings)
    (truth,) = target.read(source.table, warnings)
    has_label = truth.codes >= 0 if isinstance(truth, Labels) else truth.flags.any(axis=1)
    rows = np.flatnonzero(has_label & annotated(source.table, target.columns[0]))
    return (
        LabelledRows(source.table.take(rows), target, truth.take(rows), None, None).as_corrected()
        if len(rows)
        else None
    )


def _check_options(options: TrainOptions, labelled: LabelledRows | None, classes: int) -> None:
    """Refuse what would rest on probabilities that mean nothing yet, or on rows that are not there."""
    stated = {name: getattr(options.decisions, name) for name in _NEED_LABELS}
    stated |= {"validation": options.split.validation, "time": options.split.time, "hidden": options.model.hidden}
    stated["calibration"] = None if options.decisions.calibration in ("auto", "none") else True
    stated["algorithm"] = None if options.model.algorithm in ("auto", "linear") else True
    for name, value in stated.items():
        if value is not None:
            least = max(LEAST_CALIBRATING, _LEAST_LABELS_A_CLASS * classes)
            raise SeuilError(
                "option_needs_labels", option=name.replace("_", "-"), count=len(labelled or ()), least=least
            )


def _texts(
    source: Source | None, labelled: LabelledRows | None, options: TrainOptions, warnings: WarningLog
) -> tuple[list[Column], Documents | None, Unlabelled | None, dict[str, str]]:
    """The columns of text and their documents, the unlabelled rows, and why each other column is left out."""
    own, data = options.columns, options.extras.unlabelled
    named = str(as_list(own.use)[0]) if as_list(own.use) else TEXT
    documents = None if source is None else source.documents
    if source is None and data is not None and (own.documents or holds_documents(data)):
        named, documents = TEXT, Documents(own.documents or PATH, TEXT, "ocr" if options.reading.ocr else "reader")
    if source is not None:
        first, rest = source.table, None
    elif data is not None:
        rest = unlabelled_batches(data, named, documents, options.reading, warnings)
        first = next(rest)
    else:
        return [Column(name, "text") for name in map(str, as_list(own.use) or [TEXT])], None, None, {}
    columns, left_out = _text_columns(first, documents, options)
    if rest is None:
        only = columns[0].name if len(columns) == 1 else None
        rest = iter(()) if data is None else unlabelled_batches(data, only, documents, options.reading, warnings)
    batches = (_only(table, columns) for table in chain([first], rest))
    return columns, documents, Unlabelled.sample(batches, columns, labelled, options.decisions.seed), left_out


def _text_columns(
    table: Table, documents: Documents | None, options: TrainOptions
) -> tuple[list[Column], dict[str, str]]:
    own, names = options.columns, [*as_list(options.labels.target), *([LABEL] if documents else [])]
    reserved = {table.find(name): "target" for name in map(str, names) if table.has(name)}
    documents = documents if documents and table.has(documents.paths) else None
    plan = plan_columns(table, reserved, own.ignore, own.use, own.type, documents)
    roles = [column for column, flaw in find_roles(table, plan) if flaw is None]
    # A column that is alone or asked for is the text, however short its cells are.
    texts = [own for own in roles if own.role == "text"] or [
        Column(name, "text") for name in plan.candidates if name in plan.wanted or len(plan.candidates) == 1
    ]
    if not texts:
        raise SeuilError("classes_need_text")
    others = [name for name in plan.candidates if name not in {column.name for column in texts}]
    set_aside = {name: why for name, why in plan.set_aside.items() if why != "selection"}
    return texts, set_aside | dict.fromkeys(others, "not_text")


def _only(table: Table, columns: Sequence[Column]) -> Table:
    """A table with these columns alone and under their names, so that those of two files can be stacked."""
    if not all(table.has(column.name) for column in columns):
        return table
    return replace(table, frame=pl.DataFrame([column.read(table).alias(column.name) for column in columns]))


def _with_examples(listed: Sequence[ListedClass], rows: LabelledRows, columns: Sequence[Column]) -> list[ListedClass]:
    texts, names = columns[main_text(columns, rows.table) or 0].read(rows.table), list(map(str, rows.labels.names))
    flags = rows.truth if rows.truth.ndim == 2 else rows.truth[:, None] == np.arange(len(names))
    by_class = {name: sorted(set(texts.filter(own)) - {""}) for name, own in zip(names, flags.T, strict=True)}
    return [replace(entry, examples=(*entry.examples, *by_class.get(entry.name, ()))) for entry in listed]


def _target(labelled: LabelledRows | None, options: TrainOptions) -> Target:
    """Where `test` will look for the labels, once there are some."""
    if labelled is not None:
        return labelled.target
    own = options.labels
    columns = tuple(map(str, as_list(own.target))) or (LABEL,)
    return Target(columns, own.multilabel or own.label_separator is not None or len(columns) > 1, own.label_separator)


def _space(listed: Sequence[ListedClass], multilabel: bool, options: TrainOptions, warnings: WarningLog) -> LabelSpace:
    classes, positive = tuple(sorted_labels([entry.name for entry in listed])), options.labels.positive
    if len(classes) < 2:
        raise SeuilError("too_few_listed_classes", source="classes", count=len(classes))
    if multilabel or len(classes) > 2:
        if positive is not None:
            raise SeuilError("positive_needs_binary", count=len(classes), classes=classes)
        return LabelSpace("multilabel" if multilabel else "multiclass", classes)
    space = LabelSpace("binary", classes)
    index = obvious_positive(classes) if positive is None else space.find(positive, "positive")
    if index is None:
        index = classes.index(listed[0].name)
        warnings.add("positive_is_first", positive=listed[0].name)
    return replace(space, positive=index)


def _fit(
    columns: Sequence[Column], extras: Extras, space: LabelSpace, seed: int, warnings: WarningLog
) -> tuple[ModelScorer, Cells, str]:
    """The scorer, the texts that stand for those it will meet, and the name of its algorithm."""
    assert extras.class_texts is not None
    no_cells = [pl.Series(dtype=pl.String)] * len(columns)
    encoder = extras.fit_encoder(columns, no_cells, space.outputs, warnings)
    targets = np.zeros(0, np.int64) if space.task == "multiclass" else np.zeros((0, space.outputs), np.bool_)
    examples = extras.added_to(Examples(EncodedRows(encoder, no_cells), targets, space.outputs, np.zeros(0)), warnings)
    *_, (algorithm, best) = extra_spaces(examples).items()
    with serial_blas():
        predictor = best.combine([best.start.fit(examples, np.zeros(0, np.int64), seed).predictor])
    stand_ins = [pl.Series(extras.class_texts.texts)] * len(columns)
    cells = stand_ins if examples.unlabelled is None else examples.unlabelled.cells
    usual = no_cells if examples.unlabelled is None else cells
    return ModelScorer(encoder, predictor, tuple(map(ColumnProfile.fit, encoder.parts, usual))), cells, algorithm


def _likeliest(scores: Floats, space: LabelSpace) -> Array:
    """Class codes, or in multilabel a yes/no matrix."""
    if space.task == "multilabel":
        return scores > 0
    return np.asarray(scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0) == space.positive, np.int64)


def _with_novelty(scorer: ModelScorer, cells: Cells, guesses: Array) -> ModelScorer:
    parts = np.arange(len(guesses)) % _PARTS
    folds = [(np.flatnonzero(parts != k), np.flatnonzero(parts == k)) for k in range(_PARTS)]
    return replace(scorer, novelty=Novelty.of_rows(scorer.encoder, cells, guesses, folds)[0])


def _strongest_words(scorer: ModelScorer, cells: Cells, guesses: Array, space: LabelSpace) -> dict[str, list[Term]]:
    """By which a person can see what each class was taken to mean."""
    survey = ContributionSurvey.of(scorer.encoder, [(scorer.predictor, np.arange(len(guesses)))], cells, guesses, None)
    return strongest_terms(scorer, cells, guesses, space, survey).by_class


def _examples_and_sealed(labelled: LabelledRows, options: TrainOptions) -> Split:
    """Only rows that `label` held back are sealed."""
    is_sealed = Selection.of(labelled.table).held_back & bool(options.split.sealed_share)
    rows = np.flatnonzero(~is_sealed)
    return Split(rows, [], rows[:0], np.flatnonzero(is_sealed), "none", rows)


def _known_rows(labelled: LabelledRows | None, split: Split | None, columns: Sequence[Column]) -> KnownRows:
    """`test` leaves out the rows whose labels served as examples."""
    if labelled is None or split is None:
        return replace(KnownRows.none(), columns=tuple(columns))
    known = known_training_rows(labelled, CellReader(labelled.table), split, columns, {})
    return replace(known, added=int(Selection.of(labelled.table).picked.sum()))


def _unmeasured(training: TrainingSummary, calibrator: Calibrator, rule: Rule, confidence: float) -> EvaluationResult:
    """A result of no rows and no figures."""
    return EvaluationResult(
        space=rule.space,
        rows=0,
        metrics={},
        by_class={},
        support=np.zeros(rule.space.size),
        cells=None,
        counts=None,
        curves=Curves(),
        confidence=confidence,
        settings=Settings(),
        rule=rule.to_dict(),
        sample="none",
        training=training,
        calibration={"method": calibrator.method, "log_loss": None},
    )
