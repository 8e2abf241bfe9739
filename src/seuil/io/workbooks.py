"""Writing an Excel sheet in which no text becomes a formula, a link or a number."""

import io
import math
import tempfile
from collections.abc import Iterable
from datetime import date, datetime
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl
from xlsxwriter import Workbook

from seuil.errors import SeuilError

_ROWS, _COLUMNS, _CHARACTERS = 1_048_576, 16_384, 32_767


def write_workbook(frames: Iterable[pl.DataFrame], file: BinaryIO, path: Path) -> None:
    """One sheet, under a frozen header."""
    content, row = io.BytesIO(), 0
    with (
        tempfile.TemporaryDirectory() as folder,
        Workbook(content, {"constant_memory": True, "tmpdir": folder}) as book,
    ):
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        formats = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss"}
        styles = {kind: book.add_format({"num_format": form}) for kind, form in formats.items()}
        for frame in frames:
            rows = [frame.columns] * (not row) + frame.rows()
            longest = (
                frame.select(pl.col(pl.String).str.len_chars().max()).max_horizontal().max()
                if pl.String in frame.dtypes
                else 0
            )
            if row + len(rows) > _ROWS or frame.width > _COLUMNS or (longest or 0) > _CHARACTERS:  # type: ignore[operator]
                raise SeuilError("too_large_for_excel", path=path, rows=_ROWS, characters=_CHARACTERS)
            sheet.set_column(0, frame.width - 1, 16)
            for cells in rows:
                for column, cell in enumerate(cells):
                    if cell is not None:
                        _write(sheet, row, column, cell, styles)
                row += 1
    file.write(content.getbuffer())


def _write(sheet: Any, row: int, column: int, cell: Any, styles: dict[Any, Any]) -> None:
    if isinstance(cell, bool):
        sheet.write_boolean(row, column, cell)
    elif (isinstance(cell, float) and math.isfinite(cell)) or (isinstance(cell, int) and abs(cell) < 10**15):
        sheet.write_number(row, column, cell)
    elif isinstance(cell, date) and cell.year > 1900 and not getattr(cell, "tzinfo", None):
        sheet.write_datetime(row, column, cell, styles[type(cell)])
    elif (text := str(cell)).startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for markup
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)
