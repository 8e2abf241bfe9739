"""What the reader of Excel 97–2003 workbooks does not do: bound their size, and list merged cells."""

import struct
from collections.abc import Iterator

from seuil.errors import SeuilError
from seuil.io.layout.grid import Merge

# The types of the records of the binary format, as [MS-XLS] numbers them.
_BEGIN, _END, _FILE_PASSWORD, _SHEET, _MERGED_CELLS = 0x809, 0x0A, 0x2F, 0x85, 0xE5
_CELLS = (0x06, 0xFD, 0x203, 0x204, 0x205, 0x27E)  # formula, shared text, number, text, boolean, short number
_RUN_OF_NUMBERS = 0xBD
_RECORD_HEAD = struct.Struct("<HH")
_RANGE = struct.Struct("<4H")


class Xls:
    """A workbook in Excel's binary format."""

    def __init__(self, stream: bytes, content: bytes, source: str) -> None:
        self._content = content
        self._merges: list[list[Merge]] = []
        self.largest_area = 0
        self.spells_times = False
        for kind, record in _records(stream, 0):
            if kind == _FILE_PASSWORD:
                raise SeuilError("encrypted_workbook", source=source)
            if kind == _SHEET:
                self._visit_sheet(stream, start=int.from_bytes(record[:4], "little"))

    def readable(self) -> bytes:
        """The workbook, which needs no mending."""
        return self._content

    def merges(self, number: int, name: str) -> list[Merge]:
        """The merged cells of a sheet, given its number from 0 and its name."""
        return self._merges[number]

    def _visit_sheet(self, stream: bytes, start: int) -> None:
        merges = []
        last_row = last_column = 0
        for kind, record in _records(stream, start):
            if kind in _CELLS or kind == _RUN_OF_NUMBERS:
                row, column = _RECORD_HEAD.unpack_from(record)
                if kind == _RUN_OF_NUMBERS:
                    column = int.from_bytes(record[-2:], "little")
                last_row, last_column = max(last_row, row), max(last_column, column)
            elif kind == _MERGED_CELLS:
                merges += [
                    Merge(top, left, bottom, right) for top, bottom, left, right in _RANGE.iter_unpack(record[2:])
                ]
        self._merges.append(merges)
        self.largest_area = max(self.largest_area, (last_row + 1) * (last_column + 1))


def _records(stream: bytes, position: int) -> Iterator[tuple[int, bytes]]:
    """The type and the content of each record of the part that starts there. A sheet's charts are parts inside it."""
    depth = 0
    while True:
        kind, size = _RECORD_HEAD.unpack_from(stream, position)
        position += _RECORD_HEAD.size + size
        depth += (kind == _BEGIN) - (kind == _END)
        if depth <= 0:
            return
        if depth == 1:
            yield kind, stream[position - size : position]
