"""Documents as rows: from a folder, or from a table's column of paths."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from seuil.arrays import Ints
from seuil.errors import SeuilError, WarningLog
from seuil.io.document_text import first_release_text, is_document, read_documents
from seuil.io.extraction.formats import PICTURE_SUFFIXES, WORKBOOK_SUFFIXES
from seuil.io.reader import read_batches
from seuil.io.selection import CHOSEN
from seuil.io.sources import is_table, named_files
from seuil.io.table import ReadOptions, Table
from seuil.messages import Message, say
from seuil.persistence.schema import stored

PATH, LABEL, TEXT = "path", "label", "text"
_ESCAPED_BYTE = re.compile(r"\\x([89a-f][0-9a-f])")
_MAX_DETAILED_WARNINGS = 20  # further unreadable documents share one warning


@stored("documents")
@dataclass(frozen=True)
class Documents:
    """The column that holds paths, and the name under which their texts are learnt from."""

    paths: str
    text: str
    learnt_with: Literal["first reader", "reader", "ocr"] = "first reader"  # a file that does not say is that old

    def open(self, table: Table) -> "OpenedDocuments":
        """Read the documents that a table names."""
        documents = read_documents(self.files(table), table.options.ocr)
        texts = pl.Series(self.text, [document.text for document in documents], pl.String)
        problems = {row: document.problem for row, document in enumerate(documents) if document.problem}
        frame = table.frame.drop(table.find(self.text)) if table.has(self.text) else table.frame
        return OpenedDocuments(
            replace(table, frame=frame.with_columns(texts)),
            self._cells(table),
            unreadable={row: why for row, why in problems.items() if documents[row].text is None},
            partly_read={row: why for row, why in problems.items() if documents[row].text is not None},
        )

    def readable(self, table: Table, warnings: WarningLog) -> Table:
        """The rows whose document has some text, with a column of it. Warnings name those not read whole."""
        opened = self.open(table)
        reasons = opened.named(opened.unreadable)
        if len(reasons) == len(table):
            raise SeuilError("no_readable_document", source=table.source, example=reasons[0])
        for reason in reasons[:_MAX_DETAILED_WARNINGS]:
            warnings.add("document_skipped", reason=reason)
        other_paths = [opened.paths[row] for row in opened.unreadable][_MAX_DETAILED_WARNINGS:]
        if other_paths:
            warnings.add("documents_skipped", count=len(other_paths), names=other_paths)
        if partly_read := opened.named(opened.partly_read):
            warnings.add("partly_read_used", source=table.source, count=len(partly_read), example=partly_read[0])
        return opened.table.take(opened.rows_with_text) if reasons else opened.table

    def as_learnt(self, table: Table) -> Table:
        """An opened table with the texts that training would have got, by which a model knows its own documents.

        More of a document may be read now, by a later release or by character recognition.
        """
        reads_more = self.learnt_with == "first reader" or (self.learnt_with == "reader" and table.options.ocr)
        if not (reads_more and table.has(self.paths) and table.has(self.text)):
            return table
        if self.learnt_with == "first reader":
            texts = [first_release_text(path) for path in self.files(table)]
        else:
            texts = [document.text for document in read_documents(self.files(table))]
        learnt = pl.Series(table.find(self.text), texts, pl.String).fill_null(table[self.text].cast(pl.String))
        return replace(table, frame=table.frame.with_columns(learnt))

    def _cells(self, table: Table) -> list[str]:
        return table[self.paths].cast(pl.String).fill_null("").to_list()

    def files(self, table: Table) -> list[Path]:
        """The file that each row names."""
        return [_resolve_path(cell.strip(), table.folder) for cell in self._cells(table)]


@dataclass(frozen=True)
class OpenedDocuments:
    """A table with a column of its documents' texts; and, by row, why a document was not read whole."""

    table: Table
    paths: list[str]
    unreadable: dict[int, Message]
    partly_read: dict[int, Message]

    @property
    def rows_with_text(self) -> Ints:
        """The indices of the rows whose document was read, whole or in part."""
        return np.delete(np.arange(len(self.table)), list(self.unreadable))

    def warn_of_unreadable(self, warnings: WarningLog) -> None:
        """Count the documents that cannot be read, of which there are some, and name the first."""
        warnings.add("documents_unreadable", count=len(self.unreadable), example=self.named(self.unreadable)[0])

    def named(self, reasons: dict[int, Message]) -> list[Message]:
        """Reasons, each after its document's path."""
        return [say("document_because", path=self.paths[row], why=why) for row, why in reasons.items()]


def holds_documents(data: Any, *, expected: bool = False, is_wanted_table: Callable[[], bool] | None = None) -> bool:
    """Whether data are documents rather than a table. A lone .txt file is a table.

    A folder holds documents if it has more of them than tables. Pictures, which may be the charts of a table, are
    counted only where documents are `expected`. A workbook can be either: it is a table, unless `is_wanted_table` is
    given and says that the data are not the table that the work needs.
    """
    if isinstance(data, list | tuple):
        return bool(data) and all(isinstance(item, os.PathLike) for item in data)
    if not isinstance(data, str | os.PathLike):
        return False
    files = named_files(Path(data))
    workbooks = [file for file in files if file.suffix.lower() in WORKBOOK_SUFFIXES]
    tables = {*filter(is_table, files), *workbooks}
    documents = [file for file in files if is_document(file) and file not in tables]
    if files == [Path(data)] and not workbooks:
        return bool(documents) and files[0].suffix.lower() != ".txt"
    if not tables:
        return bool(documents) or (expected and Path(data).is_dir())
    if sum(expected or file.suffix.lower() not in PICTURE_SUFFIXES for file in documents) > len(tables):
        return True
    may_be_documents = bool(workbooks) if expected and not documents else len(documents + workbooks) > len(tables)
    return may_be_documents and is_wanted_table is not None and not is_wanted_table()


def names_documents(table: Table) -> bool:
    """Whether a table is the output of `label` on documents, which has their paths and not their texts."""
    if not (table.has(CHOSEN) and table.has(PATH)) or table.has(TEXT):
        return False
    return all(is_document(Path(cell)) for cell in table[PATH].cast(pl.String).drop_nulls())


def has_class_folders(data: Any) -> bool:
    """Whether data are a folder with several subfolders, none of which names a column as `year=2025` does."""
    if not isinstance(data, str | os.PathLike) or not os.path.isdir(data):  # noqa: PTH112  (it never raises)
        return False
    names = {file.relative_to(data).parts[0] for file in named_files(Path(data)) if file.parent != Path(data)}
    return len(names) > 1 and not any("=" in name for name in names)


def matches_nothing(data: Any) -> bool:
    """Whether data are a pattern such as `inbox/*.pdf`, in a folder that exists and has no such file."""
    if not isinstance(data, str | os.PathLike) or "*" not in Path(data).name or not Path(data).parent.is_dir():
        return False
    try:
        return not named_files(Path(data))
    except SeuilError as error:
        return error.message.code == "missing_file"


def has_column(data: Any, options: ReadOptions, names: Iterable[str]) -> bool:
    """Whether data can be read as a table that has one of these columns. Only its start is read."""
    try:
        first = next(read_batches(data, WarningLog(), options))
    except SeuilError as error:
        if error.message.code == "would_overwrite":
            raise
        return options.sheet is not None  # whoever names a sheet means a table, and should see what is wrong with it
    return any(map(first.has, names))


def document_table(
    data: Any, options: ReadOptions, warnings: WarningLog, paths: str = PATH, label: str | None = None
) -> Table:
    """A row for each file. With a `label` column, only for those in a subfolder, whose name is their class."""
    is_list = isinstance(data, list | tuple)
    files = list(map(Path, data)) if is_list else named_files(Path(data))
    table = Table(pl.DataFrame(), "data" if is_list else str(data), options, folder=Path())
    labels: dict[str, list[str]] = {}
    if label is not None:
        if is_list or not Path(data).is_dir():
            raise SeuilError("no_class_folders", source=table.source)
        files = _in_class_folders(files, Path(data), table.source, warnings)
        labels[label] = [encodable(file.relative_to(data).parts[0]) for file in files]
    columns = {paths: [encodable(file.as_posix()) for file in files], **labels}
    return replace(table, frame=pl.DataFrame(columns, dict.fromkeys(columns, pl.String)))


def _in_class_folders(files: list[Path], folder: Path, source: str, warnings: WarningLog) -> list[Path]:
    """The files that are in a subfolder of `folder`. The others are named in a warning."""
    outside = [file.name for file in files if file.parent == folder]
    if outside:
        warnings.add("outside_class_folders", source=source, names=outside)
    inside = [file for file in files if file.parent != folder]
    if not inside:
        raise SeuilError("no_class_folders", source=source)
    return inside


def encodable(name: str) -> str:
    """A file's name as valid UTF-8, which the file system does not promise. A stray byte is written as `\\xe9`."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _resolve_path(cell: str, folder: Path | None) -> Path:
    """The file that a cell names, from the table's folder or else the current one. Windows' separators are read too."""
    with_bytes = _ESCAPED_BYTE.sub(lambda byte: chr(0xDC00 + int(byte[1], 16)), cell)  # as Python holds stray bytes
    names = (cell, with_bytes, cell.replace("\\", "/"))
    candidates = [base / name for name in names for base in (folder or Path(), Path())]
    return next((path for path in candidates if os.path.isfile(path)), candidates[0])  # noqa: PTH113  (it never raises)
