"""The files that `--corrections` names, each as rows with a person's answers."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from seuil.errors import SeuilError, WarningLog, suggest
from seuil.inputs.labels import Labels
from seuil.inputs.options import listed
from seuil.io.annotations import annotated
from seuil.io.class_lists import class_key
from seuil.io.documents import LABEL, PATH, Documents
from seuil.io.frames import Data
from seuil.io.own_output import answer_prefixes
from seuil.io.reader import read_table
from seuil.io.review_sheet import lost_its_rows, read_review_sheet
from seuil.io.selection import CHOSEN, DECIDED, REVIEW, SKIPPED, how_chosen, written_lists
from seuil.io.sources import is_table, named_files
from seuil.io.table import ReadOptions, Table, as_text
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.target import LabelOptions, Target

CorrectionsLike: TypeAlias = Data | Sequence[Data]  # a file, a folder, a glob or a frame; or a list of those
Answers: TypeAlias = list[list[str] | None]  # each row's labels, or None where it has no answer
_LEAST_FOR_A_NEW_CLASS = 3


@dataclass(frozen=True)
class Corrections:
    """The rows of one file. Its table says how each was chosen."""

    table: Table
    answers: Answers
    target: str  # the column of labels that they are meant for
    multilabel: bool
    documents: Documents | None = None  # if the table holds their texts already
    classes: Sequence[str] = ()  # that the person chose among, if known
    lines: Mapping[int, int] | None = None  # of each answer, if they were typed in a review sheet


def read_corrections(
    given: CorrectionsLike, labels: LabelOptions, reading: ReadOptions, like: FittedModel | None, warnings: WarningLog
) -> list[Corrections]:
    """In the order given; the files of a folder or of a glob, in the order of their names."""
    # The options that settle the training file's layout are not those of a file that seuil wrote.
    reading = ReadOptions(
        dates=reading.dates, exact_labels=reading.exact_labels, ocr=reading.ocr, model_columns=reading.model_columns
    )
    found = []
    for data in _each(given):
        sheet = read_review_sheet(data) if isinstance(data, Path) else None
        if sheet is None:
            found.append(_of_table(read_table(data, warnings, reading), labels, like, warnings))
        else:
            own = sheet.queue.header
            table = sheet.queue.table(str(data))
            found.append(
                Corrections(table, sheet.answers, own.target, own.multilabel, own.documents, own.classes, sheet.lines)
            )
    return found


def without_slips(files: Sequence[Corrections], listed: Iterable[str], warnings: WarningLog) -> list[Corrections]:
    """A name that was typed in a sheet, and is no class, is a slip or a remark unless it recurs or is `listed`."""
    uses = Counter(class_key(name) for file in files for answer in file.answers for name in answer or ())
    known = {class_key(name) for name in (*listed, *(name for file in files for name in file.classes))}
    kept = []
    for file in files:
        answers = list(file.answers)
        for row, line in (file.lines or {}).items():
            new = [name for name in answers[row] or () if class_key(name) not in known]
            if slips := [name for name in new if uses[class_key(name)] < _LEAST_FOR_A_NEW_CLASS]:
                hint = suggest(slips[0], file.classes)
                place = {"source": file.table.source, "line": line, "hint": hint if hint.code == "did_you_mean" else ""}
                warnings.add("answer_is_no_class", name=slips[0], least=_LEAST_FOR_A_NEW_CLASS, **place)
                answers[row] = None
        kept.append(replace(file, answers=answers))
    return kept


def answers_of(target: Target, table: Table, warnings: WarningLog, known: Sequence[str] = ()) -> Answers:
    """Each row's labels, spelt as the `known` ones are."""
    (truth,) = target.read(table, warnings, known=known)
    names, is_labelled = list(map(str, truth.names)), annotated(table, target.columns[0])
    if isinstance(truth, Labels):
        lists = [None if code < 0 else [names[code]] for code in truth.codes.tolist()]
    else:
        lists = [sorted(names[k] for k in np.flatnonzero(row)) for row in truth.flags]
    return [own if flag else None for own, flag in zip(lists, is_labelled, strict=True)]


def _each(given: CorrectionsLike) -> Iterator[Any]:
    is_list = isinstance(given, list | tuple) and not (given and all(_is_one_row(item) for item in given))
    seen = set()
    for data in given if is_list else [given]:  # type: ignore[union-attr]
        if not isinstance(data, str | os.PathLike):
            yield data
            continue
        files = named_files(Path(data))
        if files != [Path(data)] and not (files := list(filter(is_table, files))):
            raise SeuilError("no_table_in_folder", path=data)
        for file in files:
            if file.resolve() not in seen:
                seen.add(file.resolve())
                yield file


def _is_one_row(item: Any) -> bool:
    return isinstance(item, dict) and not all(
        hasattr(cell, "__len__") and not isinstance(cell, str) for cell in item.values()
    )


def _of_table(table: Table, labels: LabelOptions, like: FittedModel | None, warnings: WarningLog) -> Corrections:
    """The output of `label`, that of `predict` once corrected, or any table of rows and labels."""
    if lost_its_rows(table.names):
        raise SeuilError("review_sheet_flattened", source=table.source)
    named = list(map(str, listed(labels.target))) or [LABEL]
    classes = [] if like is None else list(map(str, like.space.classes))
    prefixes = answer_prefixes(table)
    has_target = all(table.has(name) for name in named)
    if not has_target and prefixes and like is not None and table.has(f"{prefixes[-1]}decision"):
        return _of_predictions(table, prefixes[-1], like, warnings)
    if not has_target and table.has(CHOSEN) and table.has(LABEL):
        named = [LABEL]
    multilabel = labels.multilabel or (like is not None and like.target.multilabel)
    own = LabelOptions(named, multilabel=multilabel, label_separator=labels.label_separator)
    target = Target.find(table, own, warnings, classes)
    answers = answers_of(target, table, warnings, classes)
    if not table.has(CHOSEN):  # nothing says that they were drawn at random
        table = replace(table, frame=table.frame.with_columns(pl.lit(REVIEW).alias(CHOSEN)))
    answers = [None if way == SKIPPED else answer for answer, way in zip(answers, how_chosen(table), strict=True)]
    return Corrections(table, answers, target.columns[0], target.multilabel, classes=classes)


def _of_predictions(table: Table, prefix: str, model: FittedModel, warnings: WarningLog) -> Corrections:
    """A decision is a person's if the model left it to one, or gave another. The others are the model's own."""
    documents, classes = model.documents, list(map(str, model.space.classes))
    if documents is None and not all(map(table.has, model.inputs)) and table.has(PATH) and len(model.inputs) == 1:
        documents = Documents(PATH, model.inputs[0])
    if documents is not None and table.has(documents.paths):
        table = documents.readable(table, warnings)
    column = f"{prefix}decision"
    written = answers_of(Target((table.find(column),), model.target.multilabel, "|"), table, warnings, classes)
    outcome = model.run(table, WarningLog())
    decided = model.pipeline.guessed_labels(outcome)
    reviewed = np.zeros(len(table), np.bool_) if outcome.decisions.review is None else outcome.decisions.review
    actions = set(map(str, model.pipeline.rule.actions)) - set(classes)
    is_filled = as_text(table[column]).is_not_null()
    answers = [
        answer if (filled if doubtful else answer != own) and not actions & set(answer or ()) else None
        for answer, own, doubtful, filled in zip(written, decided, reviewed, is_filled, strict=True)
    ]
    frame = table.frame.with_columns(pl.lit(REVIEW).alias(CHOSEN), written_lists(decided).alias(DECIDED))
    return Corrections(
        replace(table, frame=frame), answers, model.target.columns[0], model.target.multilabel, documents, classes
    )
