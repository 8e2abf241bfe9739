"""What the reader of XLSX workbooks does not do: bound their size, list merged cells, and bear with newer errors."""

import io
import posixpath
import re
import zipfile
from datetime import datetime, timedelta
from xml.etree import ElementTree

from seuil.io.layout.grid import Merge
from seuil.io.limits import SHEET_CELLS

_WORKBOOK = "xl/workbook.xml"
_LINKS = "xl/_rels/workbook.xml.rels"
_STYLES = "xl/styles.xml"
_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
_START_BYTES = 1 << 16  # of a sheet, in which it states its size
_DIMENSION = re.compile(rb'dimension ref="(?:\w+:)([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c (?:[^>]*? )?r="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_MERGE = re.compile(rb'mergeCell\s+ref=["\']\$?([A-Z]+)\$?(\d+):\$?([A-Z]+)\$?(\d+)')
# The reader knows the errors of Excel 2003, and gives up on a sheet with another, such as #SPILL! or #CALC!.
_NEWER_ERROR = re.compile(
    rb'( t="e"[^>]*(?<!/)>(?:(?!</(?:\w+:)?c>).)*?<(?:\w+:)?v>)(?!#(?:N/A|DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!)<)[^<]*',
    re.DOTALL,
)
# The reader makes a double of every number, and no double holds all such integers.
_LONG_VALUE = re.compile(rb"v>-?\d{16,40}</")
_LONG_INTEGER_CELL = re.compile(
    rb'(<(?:\w+:)?c r="\w+"(?: s="\d+")?)(?: t="n")?((?: s="\d+")?><(?:\w+:)?v>-?\d{16,40}</)'
)
# The format in which seuil writes a datetime that has a time zone.
_ZONED_FORMAT = re.compile(r'yyyy-mm-dd hh:mm:ss(?:\.000)?"([-+]\d\d:\d\d)"')
_STYLED_NUMBER = re.compile(rb'(<c r="\w+" s="(\d+)")><v>(\d{1,7}(?:\.\d+)?)</v>')
_DAY_ZERO = datetime(1899, 12, 30)
_DAY_MILLISECONDS = 86_400_000


class Xlsx:
    """A workbook in the Office Open XML format, transitional or strict."""

    def __init__(self, archive: zipfile.ZipFile, content: bytes) -> None:
        self._archive = archive
        self._content = content
        self._mended: dict[str, bytes] = {}
        self._merges: dict[str, list[Merge]] = {}
        self.largest_area = 0
        self.spells_times = False
        offsets = _offsets_by_style(archive.read(_STYLES)) if _STYLES in archive.namelist() else {}
        for name in filter(_SHEET.fullmatch, archive.namelist()):
            sheet = archive.read(name)
            self.largest_area = max(self.largest_area, _area(sheet))
            self.spells_times |= b' t="d"' in sheet
            self._merges[name] = _merges(sheet)
            mended = _with_readable_cells(_with_offsets(sheet, offsets))
            if mended != sheet:
                self._mended[name] = mended

    def readable(self) -> bytes:
        """The workbook with #N/A for each newer error, and with its long integers and zoned datetimes as text."""
        return repacked(self._archive, self._mended) if self._mended else self._content

    def merges(self, number: int, name: str) -> list[Merge]:
        """The merged cells of a sheet, given its number from 0 and its name."""
        if not any(self._merges.values()):
            return []
        links = ElementTree.fromstring(self._archive.read(_LINKS))
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        for entry in ElementTree.fromstring(self._archive.read(_WORKBOOK)).iterfind(".//{*}sheet"):
            if entry.get("name") == name:
                link = next(value for key, value in entry.items() if key.endswith("}id"))
                return self._merges.get(posixpath.normpath(posixpath.join("/xl", targets[link])).lstrip("/"), [])
        return []


def repacked(archive: zipfile.ZipFile, replacements: dict[str, bytes]) -> bytes:
    """A copy of an archive, with other contents for some of its members."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as copy:
        for name in dict.fromkeys(archive.namelist()):
            copy.writestr(name, replacements[name] if name in replacements else archive.read(name))
    return content.getvalue()


def _with_readable_cells(sheet: bytes) -> bytes:
    sheet = _NEWER_ERROR.sub(rb"\1#N/A", sheet)
    return _LONG_INTEGER_CELL.sub(rb'\1 t="str"\2', sheet) if _LONG_VALUE.search(sheet) else sheet


def _offsets_by_style(styles: bytes) -> dict[int, str]:
    """The offset from UTC that some styles show after a datetime, by their number."""
    if b"hh:mm:ss" not in styles:
        return {}
    root = ElementTree.fromstring(styles)
    formats = {entry.get("numFmtId"): entry.get("formatCode", "") for entry in root.iterfind("{*}numFmts/*")}
    codes = (formats.get(style.get("numFmtId"), "") for style in root.iterfind("{*}cellXfs/*"))
    return {number: zoned[1] for number, code in enumerate(codes) if (zoned := _ZONED_FORMAT.fullmatch(code))}


def _with_offsets(sheet: bytes, offsets: dict[int, str]) -> bytes:
    """A sheet with ISO text for the cells of those styles. The reader would give their local time alone."""

    def as_text(cell: re.Match[bytes]) -> bytes:
        if int(cell[2]) not in offsets:
            return cell[0]
        moment = _DAY_ZERO + timedelta(milliseconds=round(float(cell[3]) * _DAY_MILLISECONDS))
        return cell[1] + f' t="str"><v>{moment.isoformat()}{offsets[int(cell[2])]}</v>'.encode()

    return _STYLED_NUMBER.sub(as_text, sheet) if offsets else sheet


def _merges(sheet: bytes) -> list[Merge]:
    return [
        Merge(int(top) - 1, _column_number(left) - 1, int(bottom) - 1, _column_number(right) - 1)
        for left, top, right, bottom in _MERGE.findall(sheet, max(0, sheet.rfind(b"sheetData>")))
    ]


def _area(sheet: bytes) -> int:
    """The cells up to a sheet's far corner: the reader holds them all in memory, even the empty ones."""
    stated_corner = _DIMENSION.search(sheet, 0, _START_BYTES)
    if stated_corner:
        stated_area = _column_number(stated_corner[1]) * int(stated_corner[2])
        if stated_area <= SHEET_CELLS:
            return stated_area
    columns, last_row = set(), b"0"
    for cell in _FILLED_CELL.finditer(sheet):  # formatting alone can stretch the stated corner
        letters, last_row = cell.groups()
        columns.add(letters)
    return max(map(_column_number, columns), default=0) * int(last_row)


def _column_number(letters: bytes) -> int:
    """The number of a column that Excel names by letters: A is 1, and AA is 27."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number
