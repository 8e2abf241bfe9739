"""The audit of a table's labels: those that are probably wrong, those that contradict each other, and twin classes."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit, softmax
from scipy.stats import mannwhitneyu

from seuil.arrays import Array, Floats, Ints
from seuil.errors import WarningLog
from seuil.inputs.folds import positions, strata
from seuil.inputs.space import LabelSpace
from seuil.io.frames import Data
from seuil.io.review_queue import QueueHeader, ReviewQueue, text_cells, with_absolute_paths
from seuil.io.review_sheet import MOST_ROWS
from seuil.io.selection import AUDIT, CHOSEN, FORMER, OWN_COLUMNS, written_lists
from seuil.labelling.label_noise import Doubts, doubts
from seuil.messages import Message
from seuil.models.examples import Fold
from seuil.pipeline.fitted_model import FittedModel
from seuil.training.checks import conflicts
from seuil.training.corrections import corrected_source
from seuil.training.cross_fit import Learnt, cross_fit
from seuil.training.extras import Extras
from seuil.training.labelled_rows import LabelledRows
from seuil.training.options import TrainOptions
from seuil.training.split import Split
from seuil.training.training_data import Survey, TrainingData, read_source, read_training_data, split_training_data
from seuil.training.unsealed import Unsealed, settle

_FOLDS, _FEWER_FOLDS_FROM = 5, 50_000
_LISTED_FROM = 0.1  # a chance of being wrong
_TWIN_AUC, _TWIN_ROWS, _TWIN_CONFUSION = 0.65, 10, 0.2


@dataclass(frozen=True)
class AuditResult:
    """The listed rows, most suspect first, and what holds for the whole table."""

    rows: pl.DataFrame
    queue: ReviewQueue  # of the rows that are worth a person's time
    summary: dict[str, Any]
    warnings: list[Message]


def audit_labels(given: Data, options: TrainOptions, like: FittedModel | None, all_rows: bool) -> AuditResult:
    """The model gives no opinion of the rows that `train` would seal or keep for a promise, with these options."""
    options.check()
    warnings = WarningLog()
    if like is not None:
        options = replace(options, reading=like.reading_like(options.reading))
    source = read_source(given, options, warnings)
    if options.extras.corrections is not None:
        source = corrected_source(source, options, like, warnings)
    data = read_training_data(source, options, like, warnings)
    survey = Survey(data)
    split = split_training_data(data, survey, options, like, warnings)
    split = replace(split, folds=_folds_of_all(split, data.rows.truth[split.learnt]))
    unsealed = settle(data, survey, split, [], options, like, warnings)
    logits = _out_of_fold_logits(unsealed, split, options, warnings)
    found = doubts(unsealed.learnt.truth, logits)

    corrected = data.rows.as_corrected()
    cells = [column.read(data.rows.table) for column in unsealed.features]
    frame = _evidence(
        corrected, split.learnt, unsealed, logits, found, conflicts(unsealed.features, cells, corrected.truth)
    )
    estimated = round(float(found.wrong.sum()))
    in_conflict, is_likely = pl.col("conflict").is_not_null(), pl.int_range(pl.len()) < estimated
    is_listed = (
        in_conflict | is_likely | (pl.col("p_wrong") >= _LISTED_FROM) | (pl.col("p_wrong").is_not_null() & all_rows)
    )
    frame = frame.sort("p_wrong", "row", descending=[True, False], nulls_last=True)
    worth_time = frame.filter(in_conflict | is_likely | (pl.col("p_wrong") >= 0.5))
    twins = _twin_classes(unsealed.learnt.truth, logits, unsealed.space)
    summary = {
        "result": "audit",
        "rows": len(split.learnt),
        "sealed": len(data.rows) - len(split.learnt),
        "estimated_wrong": estimated,
        "to_review": worth_time.height,
        "conflicts": frame.filter(in_conflict)
        .sort("row")
        .group_by("conflict", maintain_order=True)
        .agg("row")["row"]
        .to_list(),
        "twin_classes": twins,
    }
    queue = _queue(data, unsealed, worth_time.head(MOST_ROWS))
    return AuditResult(frame.filter(is_listed).drop("position"), queue, summary, list(warnings))


def _folds_of_all(split: Split, truth: Array) -> list[Fold]:
    """Folds that hold out every learnt row once, however many there are and whenever they happened."""
    _, first, units = np.unique(split.units, return_index=True, return_inverse=True)
    count = _FOLDS if len(truth) < _FEWER_FOLDS_FROM else 3
    turns = positions(strata(truth), units, np.arange(len(truth)))[1] % min(count, len(first))
    return [Fold(np.flatnonzero(turns != k), np.flatnonzero(turns == k)) for k in np.unique(turns)]


def _out_of_fold_logits(unsealed: Unsealed, split: Split, options: TrainOptions, warnings: WarningLog) -> Floats:
    """Learnt rows × classes, in the order of those rows."""
    extras = Extras(options.model.encoder_name, [], None, None, False)
    learnt = Learnt(unsealed.learnt, unsealed.space, unsealed.features, unsealed.cells, split, None, {}, extras)
    held_out = cross_fit(learnt, options.model, options.decisions.seed, warnings).out_of_fold
    logits = held_out.logits[np.argsort(held_out.rows)]
    if unsealed.space.task != "binary":
        return logits
    return np.outer(logits / 2, [-1, 1] if unsealed.space.positive else [1, -1])


def _evidence(
    rows: LabelledRows, audited: Ints, unsealed: Unsealed, logits: Floats, found: Doubts, sets: Ints
) -> pl.DataFrame:
    """A row for each labelled row. Those that were not `audited` have nothing from the model."""
    truth, classes = unsealed.learnt.truth, unsealed.space.classes
    if truth.ndim == 1:
        of_label = softmax(logits, axis=1)[np.arange(len(truth)), truth]
    else:
        of_label = expit(np.where(truth, logits, -logits)).prod(axis=1)
    every = pl.DataFrame(
        {
            "position": np.arange(len(rows)),
            "row": [rows.table.number(k) for k in range(len(rows))],
            "label": _named(rows.truth, rows.native_classes(rows.labels.names)),
        }
    )
    of_model = {"suggested": _named(found.suggested, classes), "p_wrong": found.wrong, "p_suggested": found.chance}
    judged = pl.DataFrame({"position": audited, **of_model, "p_label": of_label})
    conflict = pl.Series("conflict", sets + 1).replace(0, None)
    return every.join(judged, "position", "left", maintain_order="left").with_columns(conflict)


def _named(truth: Array, classes: Any) -> pl.Series:
    names = pl.Series(list(classes))
    if truth.ndim == 1:
        return names.gather(truth)
    return pl.Series([[classes[k] for k in np.flatnonzero(row)] for row in truth], dtype=pl.List(names.dtype))


def _twin_classes(truth: Array, logits: Floats, space: LabelSpace) -> list[dict[str, Any]]:
    """Pairs of classes that are often taken for each other, and that the model orders little better than chance."""
    if truth.ndim == 2:
        return _twin_labels(truth, space)
    counts = np.zeros((space.size, space.size), np.int64)
    np.add.at(counts, (truth, logits.argmax(axis=1)), 1)
    sizes, twins = counts.sum(axis=1), []
    is_confused = counts + counts.T >= _TWIN_CONFUSION * np.minimum.outer(sizes, sizes)
    for one, other in np.argwhere(np.triu(is_confused & (np.minimum.outer(sizes, sizes) >= _TWIN_ROWS), 1)):
        lead = logits[:, one] - logits[:, other]
        auc = float(mannwhitneyu(lead[truth == one], lead[truth == other]).statistic / (sizes[one] * sizes[other]))
        if auc < _TWIN_AUC:
            names = [space.classes[one], space.classes[other]]
            twins.append({"classes": names, "rows": int(sizes[one] + sizes[other]), "auc": auc})
    return sorted(twins, key=lambda twin: twin["auc"])


def _twin_labels(truth: Array, space: LabelSpace) -> list[dict[str, Any]]:
    """Pairs of labels that nearly always go together."""
    both, twins = truth.T.astype(np.float32) @ truth.astype(np.float32), []
    for one, other in combinations(range(space.size), 2):
        either = both[one, one] + both[other, other] - both[one, other]
        if either >= _TWIN_ROWS and both[one, other] >= 0.95 * either:
            twins.append({"classes": [space.classes[one], space.classes[other]], "rows": int(either), "auc": None})
    return twins


def _queue(data: TrainingData, unsealed: Unsealed, listed: pl.DataFrame) -> ReviewQueue:
    table, target, documents = data.rows.table.take(listed["position"].to_numpy()), data.rows.target, data.documents

    def lists(name: str) -> list[list[str]]:
        cells = listed[name].to_list()
        return [[] if own is None else list(map(str, own if isinstance(own, list) else [own])) for own in cells]

    frame = table.frame if documents is None else with_absolute_paths(table, documents)
    cells = text_cells(frame.drop([*target.columns, *OWN_COLUMNS], strict=False))
    cells = cells.with_columns(pl.lit(AUDIT).alias(CHOSEN), written_lists(lists("label")).alias(FORMER))
    header = QueueHeader(
        sorted({*map(str, unsealed.space.classes), *map(str, data.rows.labels.names)}),
        target.multilabel,
        target.columns[0] if len(target.columns) == 1 else "label",
        list(dict.fromkeys(filter(None, [target.id, *(column.name for column in unsealed.features)]))),
        None if documents is None else documents.paths,
        None if documents is None else documents.text,
        separator=table.separator,
        decimal=table.options.decimal,
        dates=table.options.dates,
    )
    return ReviewQueue(header, cells, lists("suggested"), listed["row"].to_list())
