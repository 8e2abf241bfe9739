"""The first stage of training: from the user's data to labelled rows, a plan for their columns, and a split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from seuil.arrays import Bools, ColumnNames, Floats
from seuil.errors import SeuilError, WarningLog
from seuil.evaluation.details import CorrectionsSummary
from seuil.features.fingerprints import cell_hashes
from seuil.features.tolerant_cells import CellReader
from seuil.inputs.options import listed
from seuil.io.documents import (
    LABEL,
    PATH,
    TEXT,
    Documents,
    document_table,
    has_class_folders,
    has_column,
    holds_documents,
    names_documents,
)
from seuil.io.frames import Data
from seuil.io.own_output import answer_prefixes
from seuil.io.reader import read_table, stack_tables
from seuil.io.selection import CHOSEN, OWN_COLUMNS, Selection
from seuil.io.table import Table, name_key
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.recognition import Recognised, recognise
from seuil.pipeline.target import Target
from seuil.training.column_plan import ColumnPlan, find_roles, plan_columns
from seuil.training.labelled_rows import LabelledRows
from seuil.training.options import TrainOptions
from seuil.training.row_identity import check_model_columns, row_ids, warn_of_ids
from seuil.training.row_times import row_times
from seuil.training.split import FOLD_PLANS, FoldPlan, Split, SplitRequest, identify, split_rows
from seuil.training.unlabelled import are_texts, as_column


class Source(NamedTuple):
    """A table, its documents if it has any, and its target: a folder's is the name of each subfolder."""

    table: Table
    documents: Documents | None
    target: ColumnNames | None
    corrections: Sequence[CorrectionsSummary] = ()  # that the table has had


_NEGLIGIBLE_OVERLAP = 0.01  # of the rows of a validation file


@dataclass(frozen=True)
class TrainingData:
    """All the usable rows, before any is sealed."""

    rows: LabelledRows
    plan: ColumnPlan
    documents: Documents | None
    times: Floats | None  # when each row happened, if validation runs forward in time
    from_validation_file: Bools | None
    selection: Selection
    corrections: Sequence[CorrectionsSummary]


class Survey:
    """The roles that all the rows suggest, and a reader of their cells. They tell rows apart, and settle no feature."""

    def __init__(self, data: TrainingData) -> None:
        self.roles = find_roles(data.rows.table, data.plan)
        self.reader = CellReader(data.rows.table)
        readable = (column for column, flaw in self.roles if flaw != "unsupported")
        self.hashes = {column.name: cell_hashes(column.name, self.reader.values(column)) for column in readable}


def plan_source(
    source: Source, options: TrainOptions, like: FittedModel | None, warnings: WarningLog
) -> tuple[Target, ColumnPlan]:
    """Find the truth, and plan the other columns."""
    table, documents, target_name, _ = source
    ignore = options.columns.ignore if like is None else _still_ignored(like, table, options.columns.ignore)
    known = () if like is None else like.space.classes
    labels = replace(options.labels, target=target_name)
    target = Target.find(table, labels, warnings, known, may_be_single=lambda: not (like and like.target.multilabel))
    time = None if options.split.time is None else table.find(options.split.time)
    jobs = {target.id: "id", target.weights: "weights", target.groups: "groups", time: "time"}
    reserved = {name: job for name, job in jobs.items() if name} | dict.fromkeys(target.columns, "target")
    columns = options.columns
    plan = plan_columns(table, reserved, ignore, columns.use, columns.type, documents, options.model.monotone)
    if plan.bookkeeping:
        warnings.add("bookkeeping_left_out", source=table.source, names=plan.bookkeeping)
    if target.columns[0] in [f"{prefix}decision" for prefix in answer_prefixes(table)]:
        warnings.add("target_is_own_decision", source=table.source, name=target.columns[0])
    return target, plan


def read_training_data(
    source: Source, options: TrainOptions, like: FittedModel | None, warnings: WarningLog
) -> TrainingData:
    """The rows that have a label, with those of any validation file, and a plan for their columns."""
    target, plan = plan_source(source, options, like, warnings)
    table, own_rows = source.table, len(source.table)
    if options.split.validation is not None:
        costs = options.decisions.objective.costs
        reserved = [target.id, target.weights, target.groups, options.split.time, *target.columns]
        own = list(filter(table.has, OWN_COLUMNS))
        needed = [*plan.candidates, *filter(None, reserved), *(costs.columns if costs else ()), *own]
        other = read_source(options.split.validation, options, warnings).table
        blank = [pl.lit(None, pl.String).alias(name) for name in own if not other.has(name)]
        table = stack_tables([table, replace(other, frame=other.frame.with_columns(blank))], needed)
    rows, numbers = LabelledRows.read(
        table, target, warnings, () if like is None else like.space.classes, to_learn=True
    )
    from_validation_file = None if options.split.validation is None else numbers >= own_rows
    times = row_times(rows.table, options.split.time, options.split.ordered)
    selection = Selection.of(rows.table)
    return TrainingData(rows, plan, source.documents, times, from_validation_file, selection, source.corrections)


def split_training_data(
    data: TrainingData, survey: Survey, options: TrainOptions, like: FittedModel | None, warnings: WarningLog
) -> Split:
    """Seal some rows, and deal the others into folds. Rows stay on the side that an older model gave them."""
    rows, times = data.rows, data.times
    columns = [(column, flaw, survey.reader.values(column)) for column, flaw in survey.roles if flaw != "unsupported"]
    warn_of_ids(rows, warnings)
    identity = identify(
        columns, list(survey.hashes.values()), rows.truth, [rows.groups, row_ids(rows)], times, options.decisions.seed
    )
    old = None if like is None else _old_parts(like, rows, warnings)
    promised = bool(options.decisions.objective.promises)
    # More folds pay only where their fits make the final model, and are quick: not with a text, nor in time.
    bags = times is None and options.model.algorithm != "linear" and all(c.role != "text" for c, _, _ in columns)
    plan = FOLD_PLANS[options.model.effort] if bags else FoldPlan()
    request = SplitRequest(options.split.sealed_share, promised, plan)
    split = split_rows(identity, rows.truth, request, data.from_validation_file, old, data.selection)
    if (given := data.from_validation_file) is not None:
        repeated = int(np.isin(identity.units[given], identity.units[~given]).sum())
        if repeated > _NEGLIGIBLE_OVERLAP * given.sum():
            warnings.add("validation_overlaps", count=repeated, rows=int(given.sum()))
    if times is not None and (earlier := int((times[split.sealed] < times[split.learnt].max()).sum())):
        if old is not None or data.selection.picked.any():
            warnings.add("sealed_in_the_past", count=earlier)
        elif earlier > _NEGLIGIBLE_OVERLAP * len(split.sealed):
            warnings.add("groups_span_the_seal", count=earlier, rows=len(split.sealed))
    return split


def _old_parts(old: FittedModel, rows: LabelledRows, warnings: WarningLog) -> Recognised:
    """The part that each row played in an older model, with a warning if some of its rows cannot be told."""
    recognised, seal = recognise(old, rows.table, rows.labels)
    source = rows.table.source
    # New rows may repeat learnt ones, so that more are recognised than there were.
    if (lost := min(old.known_rows.added, len(old.known_rows.learnt) - int(recognised.learnt.sum()))) > 0:
        warnings.add("earlier_corrections_missing", count=lost)
    if not seal.holds:
        warnings.add("old_split_lost", source=source, unknown=seal.unknown)
    elif not seal.same_file and (absent := old.known_rows.absent(rows.table)):
        warnings.add("overlap_unchecked", source=source, names=absent)
    seal.warn_of_ids(source, warnings)
    return recognised


def read_source(data: Data, options: TrainOptions, warnings: WarningLog) -> Source:
    """Read a table, or a folder of documents. Beside classes or corrections, a folder needs no subfolders."""
    target, paths = options.labels.target, options.columns.documents
    may_lack_labels = options.extras.classes is not None or options.extras.corrections is not None
    if may_lack_labels and are_texts(data):
        data = as_column(data, TEXT)
    if _are_documents(data, options):
        target, paths = listed(target)[0] if target else LABEL, PATH
        if may_lack_labels and not has_class_folders(data):
            target = None
        table = document_table(data, options.reading, warnings, PATH, target)
    else:
        table = read_table(data, warnings, options.reading)
        paths = paths or (PATH if names_documents(table) else None)
        target = target or (LABEL if table.has(CHOSEN) and table.has(LABEL) else target)
    if paths is None:
        return Source(table, None, target)
    paths = table.find(paths)
    text = f"{paths}_{TEXT}" if table.has(TEXT) else TEXT
    documents = Documents(paths, text, "ocr" if options.reading.ocr else "reader")
    return Source(documents.readable(table, warnings), documents, target)


def _are_documents(data: Data, options: TrainOptions) -> bool:
    """Whether to read data as documents. Workbooks in class folders are, unless they have the target's column."""
    targets = [str(name) for name in listed(options.labels.target)]
    if options.columns.documents is not None or not has_class_folders(data):
        return holds_documents(data)
    expected = targets in ([], [LABEL])  # a model of class folders hands `label` on to one that is made like it
    return holds_documents(
        data, expected=expected, is_wanted_table=lambda: bool(targets) and has_column(data, options.reading, targets)
    )


def _still_ignored(old: FittedModel, table: Table, ignore: ColumnNames | None) -> ColumnNames:
    """Refuse what cannot be retrained. Give `ignore` without the old model's columns that have since gone."""
    if not old.pipeline.scorer.features:
        raise SeuilError("like_needs_training")
    check_model_columns(old, table, [str(name) for name in listed(ignore)])
    former = {name_key(str(name)) for name in (*old.inputs, *listed(old.options.get("ignore")))}
    names = map(str, listed(ignore))
    return [name for name in names if table.has(name) or table.fields(name) or name_key(name) not in former]
