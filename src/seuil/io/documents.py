"""Documents as rows: from a folder, or from a table's column of paths."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from seuil import progress
from seuil.arrays import Ints
from seuil.errors import SeuilError
from seuil.io.document_text import extract, is_document
from seuil.io.sources import is_table, named_files
from seuil.io.table import ReadOptions, Table
from seuil.messages import Message, say
from seuil.persistence.schema import stored

PATH, LABEL, TEXT = "path", "label", "text"
_WORTH_PROCESSES = 200  # documents that need a parser
_NAMED = 20


@stored("documents")
@dataclass(frozen=True)
class Documents:
    """The column that holds paths, and the name under which their texts are learnt from."""

    paths: str
    text: str

    def open(self, table: Table) -> tuple[Table, dict[int, Message]]:
        """The table with the texts, and why each of some rows has none."""
        cells = table[self.paths].cast(pl.String).to_list()
        found = _extract_all([_located((cell or "").strip(), table.folder) for cell in cells])
        texts = pl.Series(self.text, [text if isinstance(text, str) else None for text in found], pl.String)
        frame = table.frame.drop([table.find(self.text)] if table.has(self.text) else []).with_columns(texts)
        return replace(table, frame=frame), {row: why for row, why in enumerate(found) if isinstance(why, Message)}

    def readable(self, table: Table) -> Table:
        """The rows that have a text, with it. The others are named in warnings."""
        table, failures = self.open(table)
        reasons = [say("document_because", path=table[self.paths][row] or "", why=why) for row, why in failures.items()]
        if len(failures) == len(table):
            raise SeuilError("no_readable_document", source=table.source, example=reasons[0])
        for reason in reasons[:_NAMED]:
            table.warn("document_skipped", reason=reason)
        if rest := [table[self.paths][row] for row in failures][_NAMED:]:
            table.warn("documents_skipped", count=len(rest), names=rest)
        return table.take(rows_without(failures, len(table))) if failures else table


def rows_without(failures: dict[int, Message], count: int) -> Ints:
    """The numbers of the rows that were read."""
    return np.delete(np.arange(count), list(failures))


def holds_documents(data: Any) -> bool:
    """Whether data are documents rather than a table. A lone .txt file is a table."""
    if isinstance(data, list | tuple):
        return bool(data) and all(isinstance(item, os.PathLike) for item in data)
    if not isinstance(data, str | os.PathLike):
        return False
    files = named_files(Path(data))
    if files == [Path(data)]:
        return is_document(files[0]) and files[0].suffix.lower() != ".txt"
    return sum(map(is_document, files)) > sum(map(is_table, files))


def document_table(data: Any, options: ReadOptions, paths: str = PATH, label: str | None = None) -> Table:
    """A row for each file. With a `label` column, only for those in a subfolder, whose name is their class."""
    listed = isinstance(data, list | tuple)
    files = list(map(Path, data)) if listed else named_files(Path(data))
    table = Table(pl.DataFrame(), "data" if listed else str(data), options, folder=Path())
    columns: dict[str, list[str]] = {}
    if label is not None:
        if listed or not Path(data).is_dir():
            raise SeuilError("no_class_folders", source=table.source)
        if loose := [file.name for file in files if file.parent == Path(data)]:
            table.warn("outside_class_folders", source=table.source, names=loose)
        files = [file for file in files if file.parent != Path(data)]
        if not files:
            raise SeuilError("no_class_folders", source=table.source)
        columns[label] = [file.relative_to(data).parts[0] for file in files]
    columns = {paths: [file.as_posix() for file in files]} | columns
    cells = {name: [os.fsencode(cell).decode(errors="replace") for cell in column] for name, column in columns.items()}
    return replace(table, frame=pl.DataFrame(cells))


def _located(cell: str, folder: Path | None) -> Path:
    """From the table's folder, or else from the current one; with Windows' separators or the others'."""
    tried = [base / name for name in (cell, cell.replace("\\", "/")) for base in (folder or Path(), Path())]
    return next((path for path in tried if os.path.isfile(path)), tried[0])  # noqa: PTH113  (it never raises)


def _extract_all(paths: Sequence[Path]) -> list[str | Message]:
    results: Any = map(extract, paths)
    if sum(path.suffix.lower() not in (".txt", ".md") for path in paths) >= _WORTH_PROCESSES:
        from joblib import Parallel, delayed

        results = Parallel(-1, return_as="generator")(delayed(extract)(path.absolute()) for path in paths)
    found = []
    with progress.stage(say("stage_reading"), len(paths)) as advance:
        for result in results:
            found.append(result)
            advance()
    return found
