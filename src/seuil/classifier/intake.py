"""New data, as tables that have what a model needs."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import polars as pl

from seuil.errors import SeuilError
from seuil.io.documents import PATH, Documents, document_table, holds_documents
from seuil.io.reader import read_batches, read_table
from seuil.io.table import ReadOptions, Table

if TYPE_CHECKING:
    from seuil.classifier.model import Classifier


def reading_options(model: "Classifier", given: Mapping[str, Any]) -> ReadOptions:
    """Files are taken to have a header if the training file had."""
    remembered = ReadOptions(no_header=model.reading.no_header, exact_labels=model.reading.exact_labels)
    return replace(remembered, **{name: value for name, value in given.items() if value is not None})


def labelled_table(model: "Classifier", data: Any, options: ReadOptions) -> Table:
    """Rows to judge the model on, with the text of their documents."""
    if holds_documents(data):
        documents = _documents_alone(model)
        return documents.readable(document_table(data, options, documents.paths, model.target.columns[0]))
    table = read_table(data, options)
    listed = documents_in(model, table)
    return listed.readable(table) if listed else table


def new_rows(
    model: "Classifier", data: Any, options: ReadOptions, whole: bool
) -> Iterator[tuple[Table, Documents | None]]:
    """Rows to decide, in batches unless `whole`, each with the documents that are yet to be opened."""
    if holds_documents(data):
        documents = _documents_alone(model)
        yield document_table(data, options, documents.paths), documents
        return
    if isinstance(data, pl.Series | list | tuple) and all(cell is None or isinstance(cell, str) for cell in data):
        if len(model.columns) != 1:
            raise SeuilError("text_for_table", names=model.columns)
        data = {model.inputs[0]: pl.Series(data, dtype=pl.String)}
    for table in [read_table(data, options)] if whole else read_batches(data, options):
        yield table, documents_in(model, table)


def documents_in(model: "Classifier", table: Table) -> Documents | None:
    """Check a table's columns. A model of documents takes either their paths or their texts."""
    documents = model.documents
    if documents and not table.has(documents.paths) and table.has(documents.text):
        documents = None
    needed = model.columns if documents else model.inputs
    if len(absent := [name for name in needed if not table.has(name)]) > 1:
        raise SeuilError("missing_columns", source=table.source, names=absent, present=table.names)
    table.place(*needed)
    return documents


def _documents_alone(model: "Classifier") -> Documents:
    """Any model of one text can read documents."""
    if len(model.columns) != 1 or model.scorer.roles != ["text"]:
        raise SeuilError("documents_for_table", names=model.columns)
    return model.documents or Documents(PATH + "_" * (model.columns[0] == PATH), model.columns[0])
