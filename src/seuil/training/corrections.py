"""A person's answers, added to the training rows or put in place of their labels.

A row that a model picked for correction keeps its former label wherever it judges a model, and teaches with the new
one. If only the labels that a model disputes were mended, the mistakes that it shares would stay, and flatter it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from seuil.errors import SeuilError, WarningLog, suggest
from seuil.evaluation.details import CorrectionsSummary, SpotCheck
from seuil.features.columns import Column
from seuil.features.fingerprints import distinctive, row_hashes
from seuil.features.roles import infer_column
from seuil.features.tolerant_cells import CellReader
from seuil.inputs.options import listed
from seuil.io.class_lists import class_key, read_classes
from seuil.io.documents import PATH, TEXT, Documents, names_documents
from seuil.io.selection import (
    CHOSEN,
    CORRECTED,
    DECIDED,
    FORMER,
    OWN_COLUMNS,
    PICKED,
    SPOT_CHECK,
    how_chosen,
    read_lists,
    written_lists,
)
from seuil.io.table import Table, as_text
from seuil.metrics.intervals.closed_form import wilson, z_score
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.known_rows import column_hashes
from seuil.pipeline.target import Target
from seuil.training.column_plan import find_roles
from seuil.training.correction_files import Answers, Corrections, answers_of, read_corrections, without_slips
from seuil.training.options import TrainOptions
from seuil.training.respelling import stacked, with_labels
from seuil.training.training_data import Source, plan_source


def corrected_source(
    source: Source | None, options: TrainOptions, like: FittedModel | None, warnings: WarningLog
) -> Source:
    """The training rows after each file of corrections in turn. With no other rows, the first file gives them."""
    assert options.extras.corrections is not None
    files = read_corrections(options.extras.corrections, options.labels, options.reading, like, warnings)
    named = [] if options.extras.classes is None else read_classes(options.extras.classes, WarningLog())
    files, summaries = without_slips(files, [entry.name for entry in named], warnings), []
    for file in files:
        if source is None or not _has_labels(source, options):
            if any(answer is not None for answer in file.answers):
                source = _as_source(file, source, options, warnings)
            summaries.append(_summary(file, options, added=sum(answer is not None for answer in file.answers)))
            continue
        target, plan = plan_source(source, options, like, WarningLog())
        known = answers_of(target, source.table, WarningLog())
        file = _spelt_as(file, {name for own in known for name in own or ()}, target, warnings)
        roles = [(column, flaw) for column, flaw in find_roles(source.table, plan) if flaw != "unsupported"]
        source, counts = _merged(source, known, target, roles, file, options, warnings)
        summaries.append(_summary(file, options, **counts))
    if source is None:
        raise SeuilError("corrections_are_empty", source=files[0].table.source)
    for summary in summaries:
        if not summary["answered"]:
            warnings.add("corrections_are_empty", source=summary["source"])
    return source._replace(corrections=summaries)


def _has_labels(source: Source, options: TrainOptions) -> bool:
    names = [str(name) for name in listed(source.target)]
    if not names and source.documents is None:
        return options.extras.classes is None and not source.table.has(PATH)  # it is then asked for its target
    return any(source.table.has(name) and as_text(source.table[name]).is_not_null().any() for name in names)


def _as_source(file: Corrections, unlabelled: Source | None, options: TrainOptions, warnings: WarningLog) -> Source:
    """A file's answered rows, as the only labelled ones."""
    rows = np.flatnonzero([answer is not None for answer in file.answers])
    names = [str(name) for name in listed(options.labels.target)] or [file.target]
    table, documents = file.table.take(rows), file.documents
    blank = [pl.lit(None, pl.String).alias(table.find(name) if table.has(name) else name) for name in names]
    table = replace(table, frame=table.frame.with_columns(blank))
    target = Target(tuple(map(table.find, names)), file.multilabel)
    table = with_labels(table, target, {k: file.answers[row] or [] for k, row in enumerate(rows)})
    if documents is not None:
        table = _with_text(table, documents, warnings)
    elif paths := options.columns.documents or (PATH if names_documents(table) else None):
        documents = Documents(table.find(paths), TEXT, "ocr" if options.reading.ocr else "reader")
        table = documents.readable(table, warnings)
    if unlabelled is not None and unlabelled.documents is None and documents is None:
        # A table that has rows and no label says which columns there are.
        kept = [name for name in table.frame.columns if unlabelled.table.has(name) or name in (*OWN_COLUMNS, *names)]
        table = replace(table, frame=table.frame[kept])
    return Source(table, documents, names if len(names) > 1 else names[0])


def _with_text(table: Table, documents: Documents, warnings: WarningLog) -> Table:
    """The rows of a review sheet whose document had some text."""
    has_text = table[documents.text].is_not_null().to_numpy()
    if not has_text.all():
        warnings.add("answers_without_text", source=table.source, count=int((~has_text).sum()))
    return table.take(np.flatnonzero(has_text))


def _spelt_as(file: Corrections, classes: set[str], target: Target, warnings: WarningLog) -> Corrections:
    """Answers under the spelling of the training labels, with a warning of each class that is new."""
    if not target.multilabel and any(answer is not None and len(answer) != 1 for answer in file.answers):
        raise SeuilError("corrections_are_lists", source=file.table.source)
    spelling = {class_key(name): name for name in classes} | {name: name for name in classes}
    for name in (name for answer in file.answers for name in answer or ()):
        spelling.setdefault(name, spelling.setdefault(class_key(name), name))
    answers = [None if answer is None else sorted({spelling[name] for name in answer}) for answer in file.answers]
    given = [name for answer in answers for name in answer or ()]
    for name in sorted(set(given) - classes):
        hint = suggest(name, classes)
        hint_text = hint if hint.code == "did_you_mean" else ""
        warnings.add(
            "corrections_new_class", source=file.table.source, name=name, count=given.count(name), hint=hint_text
        )
    return replace(file, answers=answers)


@dataclass(frozen=True)
class _Matches:
    """Finds the training rows that a corrected row is."""

    rows: dict[int, list[int]]  # by hash
    hashes: list[int]  # of the corrected rows
    by_chance: bool  # whether different rows often have equal cells

    @classmethod
    def of(cls, table: Table, others: Table, roles: Sequence[tuple[Column, object]], target: Target) -> Self:
        """By the named id if both tables have it, and else by all the cells that they share."""
        shared = [(column, flaw) for column, flaw in roles if others.has(column.name)]
        if target.id is not None and others.has(target.id):
            shared = [(Column(target.id, "category"), "identifier")]
        absent = [column.name for column, flaw in roles if flaw is None and not others.has(column.name)]
        is_named = any(flaw == "identifier" for _, flaw in shared)
        if absent and not is_named:
            raise SeuilError("corrections_lack_columns", source=others.source, names=absent, present=others.names)
        columns = [column for column, _ in shared]
        cells = column_hashes(columns, CellReader(table), folded=True)
        hashes, rows = row_hashes(column_hashes(columns, CellReader(others), folded=True)), dict[int, list[int]]()
        own = row_hashes(cells)
        for row in np.flatnonzero(np.isin(own, hashes)).tolist():
            rows.setdefault(int(own[row]), []).append(row)
        is_text = any(column.role == "text" for column in columns)
        return cls(rows, hashes.tolist(), not (is_named or is_text or distinctive(cells)))

    def take(self, row: int, former: list[str] | None, known: Answers) -> list[int]:
        """The labelled rows that it is, or else one that has no label. A row is given once if equal ones differ."""
        equal = self.rows.get(self.hashes[row], [])
        if not self.by_chance and (labelled := [own for own in equal if known[own] is not None]):
            return labelled
        found = next((own for own in equal if known[own] == former), None)
        if found is None:
            return []
        equal.remove(found)
        return [found]


def _merged(
    source: Source,
    known: Answers,
    target: Target,
    roles: Sequence[tuple[Column, object]],
    file: Corrections,
    options: TrainOptions,
    warnings: WarningLog,
) -> tuple[Source, dict[str, int]]:
    """The rows after one file, and how many it added, relabelled and confirmed."""
    table, features = source.table, [column for column, flaw in roles if flaw is None]
    others, answers = _answered_rows(file, source.documents, features, options, warnings)
    counts = {"added": 0, "relabelled": 0, "confirmed": 0}
    if not answers:
        return source, counts
    matches = _Matches.of(table, others, roles, target)
    ways, corrected = how_chosen(table).to_list(), read_lists(table, CORRECTED)
    labels: dict[int, list[str]] = {}
    new = []
    for row, (answer, way, former) in enumerate(
        zip(answers, how_chosen(others), read_lists(others, FORMER), strict=True)
    ):
        equal = matches.take(row, former, known)
        if not equal:
            new.append(row)
            labels[len(ways)] = answer
            ways.append(way)
            corrected.append(None)
        before = [known[own] if corrected[own] is None else corrected[own] for own in equal]
        counts[
            "added" if before in ([], [None]) else "confirmed" if before == [answer] * len(equal) else "relabelled"
        ] += 1
        for own in equal:
            if known[own] is not None and way in PICKED and ways[own] not in PICKED:
                corrected[own] = None if answer == known[own] else answer
            else:
                labels[own], corrected[own] = answer, None
                ways[own] = way if known[own] is None or ways[own] in PICKED else ways[own]
    if new:
        if absent := [column.name for column in features if not others.has(column.name)]:
            place = others.place(*(column.name for column, _ in roles if others.has(column.name))).at(new[0])
            raise SeuilError("correction_not_found", place=place, count=len(new), names=absent)
        added = others.take(np.array(new))
        added = replace(added, frame=added.frame.drop(map(added.find, filter(added.has, target.columns))))
        table = stacked(table, _with_usual_cells(added, table, target, options), features, warnings)
    recorded = pl.Series(CHOSEN, ways, pl.String), written_lists(corrected).alias(CORRECTED)
    table = with_labels(replace(table, frame=table.frame.with_columns(recorded)), target, labels)
    return source._replace(table=table), counts


def _answered_rows(
    file: Corrections,
    documents: Documents | None,
    features: Sequence[Column],
    options: TrainOptions,
    warnings: WarningLog,
) -> tuple[Table, list[list[str]]]:
    """The rows that have an answer, with the text of any documents under the name that training gives it."""
    table = replace(file.table, rows=np.arange(len(file.table)) if file.table.rows is None else file.table.rows)
    answer_of = dict(zip(table.rows.tolist(), file.answers, strict=True))  # type: ignore[union-attr]
    table = table.take(np.flatnonzero([answer is not None for answer in file.answers]))
    texts = [column.name for column in features if column.role == "text" and not table.has(column.name)]
    if len(table) and file.documents is not None:
        table = _with_text(table, file.documents, warnings)
        if len(texts) == 1:
            table = replace(table, frame=table.frame.with_columns(table[file.documents.text].alias(texts[0])))
    elif len(table) and len(texts) == 1 and table.has(paths := documents.paths if documents else PATH):
        table = Documents(table.find(paths), texts[0]).readable(table, warnings)
    return table, [answer_of[row] or [] for row in table.rows.tolist()]  # type: ignore[union-attr]


def _with_usual_cells(added: Table, table: Table, target: Target, options: TrainOptions) -> Table:
    """New rows that lack a weight or a cost get a middling one, and those that lack a time get the latest."""
    costs, time = options.decisions.objective.costs, options.split.time
    filled = []
    for name in filter(None, [target.weights, time, *(costs.columns if costs else ())]):
        if not added.has(name):
            order = np.argsort(np.nan_to_num(infer_column(table, table.find(name))[0].read(table), nan=-np.inf))
            row = int(order[-1 if name == time else len(order) // 2])
            filled.append(table[name].new_from_index(row, len(added)).alias(table.find(name)))
    return replace(added, frame=added.frame.with_columns(filled))


def _summary(
    file: Corrections, options: TrainOptions, added: int, relabelled: int = 0, confirmed: int = 0
) -> CorrectionsSummary:
    """What a file changed, and what it says of the model that made it."""
    rows = list(zip(file.answers, read_lists(file.table, DECIDED), how_chosen(file.table), strict=True))
    judged = [(sorted(own) != answer, way) for answer, own, way in rows if answer is not None and own is not None]
    answered = sum(answer is not None for answer in file.answers)
    summary: CorrectionsSummary = {
        "source": file.table.source,
        "answered": answered,
        "blank": len(rows) - answered,
        "added": added,
        "relabelled": relabelled,
        "confirmed": confirmed,
    }
    if doubtful := [is_wrong for is_wrong, way in judged if way != SPOT_CHECK]:
        summary["doubtful"] = {"rows": len(doubtful), "wrong": sum(doubtful)}
    if checked := [is_wrong for is_wrong, way in judged if way == SPOT_CHECK]:
        rate = float(np.mean(checked))
        bounds = wilson(rate, len(checked), z_score(options.decisions.confidence))
        blank = sum(answer is None and way == SPOT_CHECK for answer, _, way in rows)
        low, high = max(0.0, float(bounds.low)), min(1.0, float(bounds.high))
        summary["spot_check"] = SpotCheck(
            rows=len(checked), wrong=sum(checked), blank=blank, value=rate, low=low, high=high
        )
    return summary
