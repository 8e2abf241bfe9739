"""What the reader of OpenDocument workbooks does not do: bound their size, list merged cells, and read durations."""

import re
import zipfile
from xml.parsers import expat

import polars as pl

from seuil.io.clock_text import clock_text
from seuil.io.layout.grid import Merge
from seuil.io.xlsx import repacked

_CONTENT = "content.xml"
_CELLS = ("table:table-cell", "table:covered-table-cell")
_TIME_VALUE = re.compile(
    rb'office:time-value="(-?)P(?:0+Y)?(?:0+M)?(?:(\d{1,6})D)?T?(?:(\d{1,8})H)?(?:(\d{1,9})M)?(?:(\d{1,9}(?:\.\d+)?)S)?"'
)
_SECONDS_BY_UNIT = (86_400, 3_600, 60, 1)
_ERROR_CELL = re.compile(rb'office:value-type="string"(?: office:string-value="[^"]*")? calcext:value-type="error"')


class Ods:
    """A workbook in the OpenDocument format."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._content = archive.read(_CONTENT)
        self._merges: dict[str, list[Merge]] = {}
        self.largest_area = 0
        self.spells_times = True
        # Where the parser is. One element may stand for many rows or cells that are alike.
        self._sheet = ""
        self._row = self._next_row = self._column = self._width = 0
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._visit
        parser.Parse(self._content, True)

    def readable(self) -> bytes:
        """The workbook with its times and durations as text, of which the reader drops some, and its errors blank."""
        content = _ERROR_CELL.sub(b'office:value-type="string" office:string-value=""', self._content)
        spans = {match[0]: _milliseconds(match) for match in _TIME_VALUE.finditer(content)}
        texts = clock_text(pl.lit(pl.Series(list(spans.values()), dtype=pl.Duration("ms"))), pl.Duration("ms"))
        by_span = dict(zip(spans, pl.select(texts).to_series(), strict=True))
        content = _TIME_VALUE.sub(lambda match: f'office:string-value="{by_span[match[0]]}"'.encode(), content)
        return repacked(self._archive, {_CONTENT: content})

    def merges(self, number: int, name: str) -> list[Merge]:
        """The merged cells of a sheet, given its number from 0 and its name."""
        return self._merges.get(name, [])

    def _visit(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in _CELLS:
            self._visit_cell(attributes)
        elif tag == "table:table-row":
            self._row, self._column = self._next_row, 0
            self._next_row += int(attributes.get("table:number-rows-repeated", 1))
        elif tag == "table:table":
            self._sheet = attributes.get("table:name", "")
            self._next_row = self._width = 0

    def _visit_cell(self, attributes: dict[str, str]) -> None:
        left = self._column
        self._column += int(attributes.get("table:number-columns-repeated", 1))
        if "office:value-type" in attributes or "table:formula" in attributes:
            self._width = max(self._width, self._column)
            self.largest_area = max(self.largest_area, self._width * self._next_row)
            bottom = self._row + int(attributes.get("table:number-rows-spanned", 1)) - 1
            right = left + int(attributes.get("table:number-columns-spanned", 1)) - 1
            if (bottom, right) != (self._row, left):
                self._merges.setdefault(self._sheet, []).append(Merge(self._row, left, bottom, right))


def _milliseconds(span: re.Match[bytes]) -> int:
    """The length of a duration that is written as ISO 8601 does."""
    sign, *amounts = span.groups()
    seconds = sum(float(amount or 0) * unit for amount, unit in zip(amounts, _SECONDS_BY_UNIT, strict=True))
    return round(1000 * seconds) * (-1 if sign else 1)
