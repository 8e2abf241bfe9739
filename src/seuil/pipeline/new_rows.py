"""New data, as tables that have what a model needs."""

from collections.abc import Iterator

import polars as pl

from seuil.errors import SeuilError, WarningLog
from seuil.io.documents import PATH, Documents, document_table, holds_documents
from seuil.io.frames import Data
from seuil.io.reader import read_batches, read_table
from seuil.io.table import ReadOptions, Table
from seuil.pipeline.fitted_model import FittedModel


def labelled_table(model: FittedModel, data: Data, options: ReadOptions, warnings: WarningLog) -> Table:
    """Rows to evaluate a model on, with the text of their documents."""
    if holds_documents(data):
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
    if holds_documents(data):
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


def _documents_alone(model: FittedModel) -> Documents:
    """Any model of one text can read documents."""
    roles = [column.role for column in model.pipeline.scorer.features if column.required]
    if len(model.columns) != 1 or roles != ["text"]:
        raise SeuilError("documents_for_table", names=model.columns)
    text = model.columns[0]
    return model.documents or Documents(f"{PATH}_" if text == PATH else PATH, text)
