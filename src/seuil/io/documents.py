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
from seuil.errors import SeuilError, WarningLog
from seuil.io.document_text import extract, is_document
from seuil.io.sources import is_table, named_files
from seuil.io.table import ReadOptions, Table
from seuil.messages import Message, say
from seuil.persistence.overwrite_guard import note_input
from seuil.persistence.schema import stored

PATH, LABEL, TEXT = "path", "label", "text"
_MIN_PARALLEL_DOCUMENTS = 200  # of those that need a parser; fewer are not worth starting processes for
_MAX_DETAILED_WARNINGS = 20  # further unreadable documents share one warning


@stored("documents")
@dataclass(frozen=True)
class Documents:
    """The column that holds paths, and the name under which their texts are learnt from."""

    paths: str
    text: str

    def open(self, table: Table) -> tuple[Table, dict[int, Message]]:
        """The table with a column of the documents' texts; and, by row, why a document has no text."""
        cells = table[self.paths].cast(pl.String).to_list()
        results = _extract_all([_resolve_path((cell or "").strip(), table.folder) for cell in cells])
        texts = pl.Series(self.text, [text if isinstance(text, str) else None for text in results], pl.String)
        failures = {row: why for row, why in enumerate(results) if isinstance(why, Message)}
        frame = table.frame.drop(table.find(self.text)) if table.has(self.text) else table.frame
        return replace(table, frame=frame.with_columns(texts)), failures

    def readable(self, table: Table, warnings: WarningLog) -> Table:
        """The rows whose document could be read, with a column of their texts. The others are named in warnings."""
        table, failures = self.open(table)
        paths = table[self.paths]
        reasons = [say("document_because", path=paths[row] or "", why=why) for row, why in failures.items()]
        if len(failures) == len(table):
            raise SeuilError("no_readable_document", source=table.source, example=reasons[0])
        for reason in reasons[:_MAX_DETAILED_WARNINGS]:
            warnings.add("document_skipped", reason=reason)
        other_paths = [paths[row] for row in failures][_MAX_DETAILED_WARNINGS:]
        if other_paths:
            warnings.add("documents_skipped", count=len(other_paths), names=other_paths)
        return table.take(rows_without(failures, len(table))) if failures else table


def rows_without(failures: dict[int, Message], count: int) -> Ints:
    """The indices, among `count` rows, of those whose document was read."""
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
        labels[label] = [_encodable(file.relative_to(data).parts[0]) for file in files]
    columns = {paths: [_encodable(file.as_posix()) for file in files], **labels}
    return replace(table, frame=pl.DataFrame(columns))


def _in_class_folders(files: list[Path], folder: Path, source: str, warnings: WarningLog) -> list[Path]:
    """The files that are in a subfolder of `folder`. The others are named in a warning."""
    outside = [file.name for file in files if file.parent == folder]
    if outside:
        warnings.add("outside_class_folders", source=source, names=outside)
    inside = [file for file in files if file.parent != folder]
    if not inside:
        raise SeuilError("no_class_folders", source=source)
    return inside


def _encodable(name: str) -> str:
    """A file's name as valid UTF-8, which the file system does not promise."""
    return os.fsencode(name).decode(errors="replace")


def _resolve_path(cell: str, folder: Path | None) -> Path:
    """The file that a cell names, from the table's folder or else the current one. Windows' separators are read too."""
    candidates = [base / name for name in (cell, cell.replace("\\", "/")) for base in (folder or Path(), Path())]
    return next((path for path in candidates if os.path.isfile(path)), candidates[0])  # noqa: PTH113  (it never raises)


def _extract_all(paths: Sequence[Path]) -> list[str | Message]:
    for path in filter(is_document, paths):  # here, since other processes may read them
        note_input(path)
    results: Any = map(extract, paths)
    if sum(path.suffix.lower() not in (".txt", ".md") for path in paths) >= _MIN_PARALLEL_DOCUMENTS:
        from joblib import Parallel, delayed

        results = Parallel(n_jobs=-1, return_as="generator")(delayed(extract)(path.absolute()) for path in paths)
    found = []
    with progress.stage(say("stage_reading"), len(paths)) as advance:
        for result in results:
            found.append(result)
            advance()
    return found
