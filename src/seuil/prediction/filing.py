"""Copies of documents, each in the folder of its class. No original is ever opened but to be read."""

import filecmp
import hashlib
import os
import re
import shutil
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from seuil.errors import SeuilError, WarningLog, write_error
from seuil.io.documents import Documents
from seuil.io.table import Table
from seuil.messages import Message, say

REVIEW_FOLDER, NO_LABEL_FOLDER = "_review", "_none"
_UNFINISHED = ".seuil-copying-"  # starts the name of a copy until it is whole
_FORBIDDEN = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*]|^\.+|[. ]+$')  # in a name on some system, or hiding it
_WINDOWS_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)")
_NAME_BYTES = 200


class Filing:
    """Files batch after batch. It keeps no record: a document is filed if the folders hold its name and content."""

    def __init__(self, folder: Path, decisions: Sequence[object], source: object) -> None:
        if isinstance(source, str | os.PathLike):
            _check_apart(folder, Path(source))
        if folder.exists() and not folder.is_dir():
            raise SeuilError("copy_to_is_file", path=folder)
        self._folder, self._names = folder, folder_names(list(map(str, decisions)))
        self._copied = self._in_review = self._skipped = 0
        self._missing: list[str] = []
        self._filed: dict[str, list[Path]] = {}  # by name, case aside
        for name in (*self._names.values(), REVIEW_FOLDER, NO_LABEL_FOLDER):
            for file in filter(Path.is_file, (folder / name).rglob("*")):
                if file.name.startswith(_UNFINISHED):  # of a run that was killed
                    file.unlink(missing_ok=True)
                else:
                    self._filed.setdefault(_comparable(file.name), []).append(file)

    def add(self, table: Table, documents: Documents | None, answers: pl.DataFrame) -> None:
        """Copy the documents of a batch."""
        if documents is None:
            raise SeuilError("copy_to_needs_documents", source=table.source)
        for file, decision in zip(documents.files(table), answers["decision"].to_list(), strict=True):
            if not os.path.isfile(file) or not os.access(file, os.R_OK):  # noqa: PTH113  (it never raises)
                self._missing.append(str(file))
                continue
            if decision is None:
                folders = [REVIEW_FOLDER]
            else:
                labels = decision if isinstance(decision, list) else [decision]
                folders = [self._names[str(label)] for label in labels] or [NO_LABEL_FOLDER]
            try:
                copies = self._file(file, [self._folder / name for name in folders])
            except OSError as error:
                raise write_error(self._folder, error) from None
            self._copied += bool(copies)
            self._in_review += bool(copies) and decision is None
            self._skipped += not copies

    def account(self, warnings: WarningLog) -> Message:
        """What was done."""
        if self._missing:
            warnings.add("not_filed", count=len(self._missing), names=self._missing)
        review = self._folder / REVIEW_FOLDER
        counts = {"count": self._copied, "review": self._in_review, "skipped": self._skipped}
        return say("documents_filed", path=self._folder, review_folder=review, **counts)

    def _file(self, original: Path, folders: list[Path]) -> int:
        """Make the copies that a document lacks, and count them."""
        with original.open("rb") as file:
            mark = hashlib.file_digest(file, "sha256").hexdigest()[:8]
        stem = os.fsencode(original.stem)[:_NAME_BYTES].decode(errors="ignore")
        names = original.name, f"{stem} ({mark}){original.suffix}"  # the second, where another document has the first
        namesakes = [own for name in names for own in self._filed.get(_comparable(name), ())]
        copies = [own for own in namesakes if own.is_file() and filecmp.cmp(original, own, shallow=False)]
        # A copy in another folder was put there by a person, or by another model. A document in review can still go on.
        if any(own.parent not in folders and not own.samefile(original) for own in copies):
            return 0
        lacking = [folder for folder in folders if folder not in {own.parent for own in copies}]
        for folder in lacking:
            taken = {_comparable(own.name) for own in namesakes if own.parent == folder}
            free = (name for name in names if _comparable(name) not in taken and not os.path.lexists(folder / name))
            if (name := next(free, None)) is not None:  # or else its copy is there, and was edited
                _copy(original, folder / name)
                self._filed.setdefault(_comparable(name), []).append(folder / name)
                copies.append(folder / name)
        return sum(own.parent in lacking for own in copies)


def folder_names(classes: Sequence[str]) -> dict[str, str]:
    """For each class, the name of one folder that any system can make, and that no other class has."""
    names, taken = {}, {REVIEW_FOLDER, NO_LABEL_FOLDER}
    # Classes that need no change come first, and so keep their own names.
    for name in sorted(classes, key=lambda name: (_allowed(name) != name, name)):
        folder = _allowed(name)
        if _comparable(folder) in taken:
            folder += f" ({hashlib.sha256(name.encode()).hexdigest()[:6]})"
        names[name] = folder
        taken.add(_comparable(folder))
    return names


def _allowed(name: str) -> str:
    name = _FORBIDDEN.sub("_", name.encode()[:_NAME_BYTES].decode(errors="ignore")) or "_"
    return f"_{name}" if _WINDOWS_DEVICE.match(name) else name


def _comparable(name: str) -> str:
    """Windows and macOS take names for the same that differ only so."""
    return unicodedata.normalize("NFC", name).casefold()


def _check_apart(folder: Path, source: Path) -> None:
    """Refuse a folder whose copies the next run would read as new documents."""
    fixed = next((Path(*source.parts[:k]) for k, part in enumerate(source.parts) if part == "**"), source)
    if os.path.isdir(fixed) and folder.resolve().is_relative_to(fixed.resolve()):  # noqa: PTH112  (it never raises)
        raise SeuilError("copy_to_inside_input", path=folder, source=source)


def _copy(original: Path, copy: Path) -> None:
    """A copy appears whole or not at all, with its original's date."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    unfinished = copy.with_name(f"{_UNFINISHED}{os.getpid()}")
    try:
        with original.open("rb") as source, unfinished.open("xb") as file:
            shutil.copyfileobj(source, file)
            file.flush()
            os.fsync(file.fileno())
        about = original.stat()
        os.utime(unfinished, ns=(about.st_atime_ns, about.st_mtime_ns))
        unfinished.rename(copy)
    finally:
        unfinished.unlink(missing_ok=True)
