"""The rows that a person is to label: a table, a folder of documents, or the queue of a review sheet."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from seuil.arrays import Hashes
from seuil.errors import SeuilError, WarningLog
from seuil.features.columns import Column, Role
from seuil.features.fingerprints import numbered, row_hashes
from seuil.features.roles import infer_column
from seuil.features.tolerant_cells import CellReader
from seuil.io.class_lists import ListedClass, read_classes
from seuil.io.documents import LABEL, PATH, TEXT, Documents, document_table, encodable, holds_documents
from seuil.io.frames import Data
from seuil.io.reader import read_table
from seuil.io.review_queue import ReviewQueue, text_cells
from seuil.io.review_sheet import AnsweredSheet, read_review_sheet
from seuil.io.selection import CHOSEN, OWN_COLUMNS
from seuil.io.table import Table, as_text
from seuil.pipeline.known_rows import column_hashes
from seuil.pipeline.target import Target
from seuil.training.column_plan import find_roles, plan_columns
from seuil.training.correction_files import answers_of
from seuil.training.described_classes import forgotten_target, spelt_as_labels
from seuil.training.options import TrainOptions


@dataclass(frozen=True)
class Heap:
    """Rows, with the text of any documents, and what is known of them before any is asked about."""

    table: Table
    documents: Documents | None
    features: list[Column]
    shown: list[str]  # the columns that the person sees
    identity: dict[str, Role]  # the columns that tell rows apart, from one sitting to the next
    target: str
    multilabel: bool
    classes: list[ListedClass]
    given: dict[int, list[str]] = field(default_factory=dict)  # the labels that rows came with
    queue: ReviewQueue | None = None  # if the rows are those of a review sheet, which are asked in their order

    def __len__(self) -> int:
        return len(self.table)

    @property
    def has_text(self) -> bool:
        """Whether a column that is learnt from holds text."""
        return any(column.role == "text" for column in self.features)

    @cached_property
    def contents(self) -> Hashes:
        """A hash of what a model reads in each row."""
        return row_hashes(column_hashes(self.features, CellReader(self.table), folded=True))

    def keys(self, identity: Mapping[str, Role]) -> Hashes:
        """A name for each row, which outlasts a change of the rows' order or of the file's format."""
        if absent := [name for name in identity if not self.table.has(name)]:
            raise SeuilError("missing_columns", source=self.table.source, names=absent, present=self.table.names)
        columns = [infer_column(self.table, self.table.find(name), role)[0] for name, role in identity.items()]
        return numbered(row_hashes(column_hashes(columns, CellReader(self.table), folded=True)))

    @cached_property
    def files(self) -> list[Path]:
        """Each row's document."""
        return [] if self.documents is None else self.documents.files(self.table)

    def written_cells(self, folder: Path) -> pl.DataFrame:
        """The rows for a file in that folder: as text, without their labels, and with documents by their paths."""
        left_out = [self.target, CHOSEN] if self.queue else [self.target, *OWN_COLUMNS]
        frame = self.table.frame.drop(map(self.table.find, filter(self.table.has, left_out)))
        if self.documents is not None:
            paths = pl.Series(self.documents.paths, [_from(folder, file) for file in self.files], pl.String)
            frame = frame.with_columns(paths)
            if self.queue is None:  # the documents of a review may be moved before it is learnt from
                frame = frame.drop(self.documents.text)
        return text_cells(frame)


def read_heap(data: Data, options: TrainOptions, warnings: WarningLog) -> Heap:
    """The options are those of the `train` that will follow."""
    listed = [] if options.extras.classes is None else read_classes(options.extras.classes, warnings)
    if isinstance(data, str | os.PathLike) and (sheet := read_review_sheet(Path(data))):
        return _of_sheet(sheet, str(data), listed)
    own, paths = options.columns, options.columns.documents
    if paths is None and holds_documents(data):
        table, paths = document_table(data, options.reading, warnings), PATH
    else:
        table = read_table(data, warnings, options.reading)
    if table.has(CHOSEN):
        raise SeuilError("heap_is_labels", source=table.source)
    documents = None
    if paths is not None:
        documents = Documents(table.find(paths), f"{paths}_{TEXT}" if table.has(TEXT) else TEXT)
        table = documents.readable(table, warnings)

    name, given, multilabel = str(options.labels.target or LABEL), {}, bool(options.labels.multilabel)
    if table.has(name):
        name = table.find(name)
        if (is_filled := as_text(table[name]).is_not_null()).any():
            target = Target.find(table, replace(options.labels, target=name), warnings)
            answers = enumerate(answers_of(target, table, warnings))
            given, multilabel = (
                {row: own for row, own in answers if own is not None and is_filled[row]},
                target.multilabel,
            )
    if len(given) == len(table):
        raise SeuilError("nothing_to_label", source=table.source, name=name)
    labels = sorted({label for own in given.values() for label in own})
    classes = spelt_as_labels(listed, labels, warnings) if listed else list(map(ListedClass, labels))

    reserved = {name: "target"} if table.has(name) else {}
    plan = plan_columns(table, reserved, own.ignore, own.use, own.type, documents)
    roles = [(column, flaw) for column, flaw in find_roles(table, plan) if flaw in (None, "identifier")]
    features = [column for column, flaw in roles if flaw is None]
    if not features:
        raise SeuilError("no_features", source=table.source)
    warnings.extend(forgotten_target(table, [column.name for column in features], classes, "is_learnt_like_target"))
    identity = {column.name: column.role for column, _ in roles}
    return Heap(table, documents, features, list(identity), identity, name, multilabel, classes, given)


def _of_sheet(sheet: AnsweredSheet, source: str, listed: Sequence[ListedClass]) -> Heap:
    own, table = sheet.queue.header, sheet.queue.table(source)
    if not len(table):
        raise SeuilError("no_rows", place=source)
    given = {row: answer for row, answer in enumerate(sheet.answers) if answer is not None}
    names = [*own.classes, *(entry.name for entry in listed), *(name for answer in given.values() for name in answer)]
    identity: dict[str, Role] = {name: "category" for name in (*own.shown, own.paths) if name}
    classes = list(map(ListedClass, dict.fromkeys(names)))
    return Heap(table, own.documents, [], own.shown, identity, own.target, own.multilabel, classes, given, sheet.queue)


def _from(folder: Path, file: Path) -> str:
    try:
        return encodable(Path(os.path.relpath(file.absolute(), folder.resolve())).as_posix())
    except ValueError:  # on another drive
        return encodable(file.absolute().as_posix())
