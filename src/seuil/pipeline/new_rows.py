"""New data, as tables that have what a model needs."""

import os
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from seuil.errors import SeuilError, WarningLog
from seuil.io.documents import (
    PATH,
    Documents,
    document_table,
    has_class_folders,
    has_column,
    holds_documents,
    matches_nothing,
)
from seuil.io.frames import Data
from seuil.io.reader import read_batches, read_table
from seuil.io.sources import named_files
from seuil.io.table import ReadOptions, Table
from seuil.pipeline.fitted_model import FittedModel


def labelled_table(model: FittedModel, data: Data, options: ReadOptions, warnings: WarningLog) -> Table:
    """Rows to evaluate a model on, with the text of their documents."""
    if _are_documents(model, data, options, warnings, labelled=True):
        documents = _documents_alone(model)
        table = document_table(data, options, warnings, documents.paths, model.target.columns[0])
        return documents.readable(table, warnings)
    table = read_table(data, warnings, options)
    listed = documents_in(model, table)
    return table if listed is None else listed.readable(table, warnings)


def new_rows(
    model: FittedModel, data: Data, options: ReadOptions, warnings: WarningLog, whole: bool
) -> Iterator[tuple[Table, Documents | None]]:
    """Rows to decide, in batches unless `whole`, each with the documents that are yet to be opened."""
    if model.documents is not None and _reads_one_text(model) and matches_nothing(data):
        warnings.add("no_document_matches", source=str(data))
        yield document_table([], options, warnings, model.documents.paths), model.documents
        return
    if _are_documents(model, data, options, warnings, labelled=False):
        documents = _documents_alone(model)
        yield document_table(data, options, warnings, documents.paths), documents
        return
    if isinstance(data, pl.Series | list | tuple) and all(cell is None or isinstance(cell, str) for cell in data):
        if len(model.columns) != 1:
            raise SeuilError("text_for_table", names=model.columns)
        data = {model.inputs[0]: pl.Series(data, dtype=pl.String)}
    for table in [read_table(data, warnings, options)] if whole else read_batches(data, warnings, options):
        yield table, documents_in(model, table)


def documents_in(model: FittedModel, table: Table) -> Documents | None:
    """Check a table's columns, and say which holds documents to open. Their texts will do in place of their paths."""
    documents = model.documents
    if documents and not table.has(documents.paths) and table.has(documents.text):
        documents = None
    needed = model.columns if documents else model.inputs
    absent = [name for name in needed if not table.has(name)]
    if len(absent) > 1:
        raise SeuilError("missing_columns", source=table.source, names=absent, present=table.names)
    table.place(*needed)  # a single missing column gets a suggestion
    return documents


def _are_documents(model: FittedModel, data: Data, options: ReadOptions, warnings: WarningLog, labelled: bool) -> bool:
    """Whether to read data as documents. Workbooks are a table if they have the model's column, and else documents."""
    if not _reads_one_text(model) or (labelled and not has_class_folders(data)):
        return holds_documents(data)

    def is_wanted_table() -> bool:
        if has_column(data, options, [*model.columns, *model.inputs]):
            return True
        warnings.add("read_as_documents", source=str(data), name=model.inputs[0])
        return False

    is_empty_inbox = isinstance(data, str | os.PathLike) and not named_files(Path(data))
    expected = model.documents is not None or is_empty_inbox
    return holds_documents(data, expected=expected, is_wanted_table=is_wanted_table)


def _reads_one_text(model: FittedModel) -> bool:
    roles = [column.role for column in model.pipeline.scorer.features if column.required]
    return len(model.columns) == 1 and roles == ["text"]


def _documents_alone(model: FittedModel) -> Documents:
    """Any model of one text can read documents."""
    if not _reads_one_text(model):
        raise SeuilError("documents_for_table", names=model.columns)
    text = model.columns[0]
    return model.documents or Documents(f"{PATH}_" if text == PATH else PATH, text, "reader")
