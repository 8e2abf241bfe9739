"""Sizes past which a file is refused, quickly and by name. Each is well above real use."""

import zipfile
from typing import IO

from seuil.errors import SeuilError

CELL_CHARACTERS = 20_000_000
COLUMNS = 20_000
LABELS = 20_000
TRAINED_CLASSES = 5_000
SHEET_CELLS = 40_000_000
DOCUMENT_BYTES = 200_000_000
DOCUMENT_CHARACTERS = 5_000_000
DOCUMENT_DEPTH = 10  # of files within files
DOCUMENT_FILES = 1_000  # within a document, at any depth
ATTACHED_BYTES = 500_000_000  # of those files, once expanded
SCANNED_PAGES = 500  # of a document
PICTURE_PIXELS = 80_000_000  # A3 at 600 dpi has 70 million
_EXPANDED_BYTES = 256_000_000
_EXPANSION_RATIO = 100


def check_expansion(packed: int, expanded: int, source: str) -> None:
    """Refuse an archive that is both large once expanded, and far larger than it looks."""
    if expanded > max(_EXPANDED_BYTES, _EXPANSION_RATIO * packed):
        raise SeuilError("expands_too_much", source=source, megabytes=_EXPANDED_BYTES // 10**6, times=_EXPANSION_RATIO)


def checked_zip(file: IO[bytes], source: str) -> zipfile.ZipFile:
    """A workbook or a document as the archive that it is, unless it would expand too much."""
    archive = zipfile.ZipFile(file)
    members = archive.infolist()
    packed = sum(member.compress_size for member in members)
    expanded = sum(member.file_size for member in members)
    check_expansion(packed, expanded, source)
    return archive


def check_columns(count: int, source: str) -> None:
    """Refuse a table that is too wide."""
    if count > COLUMNS:
        raise SeuilError("too_many_columns", source=source, count=count, most=COLUMNS)
