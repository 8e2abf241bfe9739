"""Opening a workbook, in whichever format its content says, or saying what else the file is."""

import io
import logging
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Protocol
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

import fastexcel

from seuil.errors import SeuilError
from seuil.io.layout.grid import Merge
from seuil.io.limits import SHEET_CELLS, checked_zip
from seuil.io.ods import Ods
from seuil.io.sources import OLE_SIGNATURE, start_of
from seuil.io.xls import Xls
from seuil.io.xlsx import Xlsx

_ODS_TYPE = b"application/vnd.oasis.opendocument.spreadsheet"
_START_BYTES = 100  # of an OpenDocument file, which name its type
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, LookupError, OSError, ValueError),
    *(struct.error, ParseError, ExpatError, fastexcel.FastExcelError),
)
# What an archive or a compound file is, by a member that only that kind has.
_DOCUMENTS = {
    "word/document.xml": "Word",
    "WordDocument": "Word",
    "ppt/presentation.xml": "PowerPoint",
    "PowerPoint Document": "PowerPoint",
    "__properties_version1.0": "Outlook",
    "content.xml": "OpenDocument",
    "Index/Document.iwa": "Numbers / Pages",
}

# The reader logs each chart sheet and each empty column, which Python would print if nothing handled it.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())
logging.getLogger("calamine").addHandler(logging.NullHandler())


class WorkbookFile(Protocol):
    """What is known of a workbook before its cells are read."""

    largest_area: int  # of its sheets, in cells
    spells_times: bool  # whether it holds dates or times as ISO text, and not as serial numbers

    def readable(self) -> bytes:
        """Its content, in a form that the reader of cells takes whole."""

    def merges(self, number: int, name: str) -> list[Merge]:
        """The merged cells of a sheet, given its number from 0 and its name."""


@contextmanager
def opened_workbook(file: IO[bytes], source: str) -> Iterator[tuple[fastexcel.ExcelReader, WorkbookFile]]:
    """The reader of a workbook's cells, and what it leaves out. Within the block, its failures mean damage."""
    is_compound = start_of(file).startswith(OLE_SIGNATURE)
    content = file.read()
    kind = "XLS" if is_compound else "ODS" if _ODS_TYPE in content[:_START_BYTES] else "XLSX"
    try:
        workbook = _from_compound_file(content, source) if is_compound else _from_archive(content, source)
        if workbook.largest_area > SHEET_CELLS:
            raise SeuilError("sheet_too_large", source=source, most=SHEET_CELLS)
        yield fastexcel.read_excel(workbook.readable()), workbook
    except SeuilError:
        raise
    except BaseException as error:
        # A panic of the reader's Rust code is no `Exception`, and its class cannot be imported.
        if isinstance(error, _DAMAGE) or type(error).__name__ == "PanicException":
            raise SeuilError("damaged_file", source=source, kind=kind) from None
        raise


def _from_archive(content: bytes, source: str) -> WorkbookFile:
    archive = checked_zip(io.BytesIO(content), source)
    names = archive.namelist()
    if any(name.startswith("xl/") for name in names):
        return Xlsx(archive, content)
    if "mimetype" in names and archive.read("mimetype").startswith(_ODS_TYPE):
        if "encrypted-package" in names or b"encryption-data" in archive.read("META-INF/manifest.xml"):
            raise SeuilError("encrypted_workbook", source=source)
        return Ods(archive)
    _refuse_document(names, source)
    raise SeuilError("archive_for_table", source=source)


def _from_compound_file(content: bytes, source: str) -> WorkbookFile:
    import olefile

    with olefile.OleFileIO(io.BytesIO(content)) as compound:
        if compound.exists("EncryptedPackage"):
            raise SeuilError("encrypted_workbook", source=source)
        for name in ("Workbook", "Book"):  # the second, in Excel 95
            if compound.exists(name):
                return Xls(compound.openstream(name).read(), content, source)
        _refuse_document([path[0] for path in compound.listdir()], source)
    raise SeuilError("other_workbook", source=source)


def _refuse_document(members: list[str], source: str) -> None:
    """Say so if these are the members of a known kind of document."""
    for member, kind in _DOCUMENTS.items():
        if member in members:
            raise SeuilError("document_for_table", source=source, kind=kind)
