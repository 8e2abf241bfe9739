"""Training, stage by stage: read, split, cross-fit, calibrate and choose the rule, summarise."""

from dataclasses import replace

import numpy as np

from seuil.errors import SeuilError, WarningLog
from seuil.io.class_lists import ListedClass, read_classes
from seuil.io.frames import Data
from seuil.io.selection import CORRECTED, read_lists
from seuil.messages import Message, say
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.recognition import recognise
from seuil.training.assembly import assemble_model
from seuil.training.checks import conflicting_labels
from seuil.training.corrections import corrected_source
from seuil.training.cross_fit import Learnt, cross_fit
from seuil.training.date_features import Timeline
from seuil.training.described_classes import class_texts, spelt_as_labels
from seuil.training.extras import Extras, empty_labels, extras_not_given_again
from seuil.training.labelled_rows import LabelledRows
from seuil.training.monotone import signs_by_position
from seuil.training.options import TrainOptions
from seuil.training.provenance import data_digest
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
    keeps_a_seal = like is not None and like.known_rows.seals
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
    return replace(
        assemble_model(data, unsealed, learnt, fitted, known_rows, options, like, warnings), data_digest=digest
    )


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
