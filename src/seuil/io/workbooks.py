"""Writing an Excel sheet in which no text becomes a formula, a link or a number."""

import io
import math
import tempfile
import traceback
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from seuil.errors import SeuilError
from seuil.io.sources import writing_temporary_files

# Excel's own limits.
_MAX_ROWS = 1_048_576
_MAX_COLUMNS = 16_384
_MAX_CHARACTERS = 32_767
_EXACT_INTEGERS = 10**15  # it keeps 15 digits of a number
_EPOCH_YEAR = 1900  # its calendar starts in this year, and is wrong in it

_COLUMN_WIDTH = 16
_DATE_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss"}


def write_workbook(frames: Iterable[pl.DataFrame], file: BinaryIO, path: Path) -> None:
    """Write frames one under the other in one sheet, below a frozen header."""
    content = io.BytesIO()
    with writing_temporary_files(), tempfile.TemporaryDirectory() as folder:
        # Not in a `with`, which would pack the whole workbook after a failure too.
        book = Workbook(content, {"constant_memory": True, "tmpdir": folder})
        sheet = book.add_worksheet()
        try:
            _fill_sheet(book, sheet, frames, path)
            book.close()
        except FileCreateError as error:
            cause = error.args[0]
            traceback.clear_frames(cause.__traceback__)  # they hold an open archive, which must close before `content`
            raise cause from None
        finally:
            with suppress(OSError):
                sheet.row_data_fh.close()  # Windows removes no file that is open
    file.write(content.getbuffer())


def _fill_sheet(book: Any, sheet: Any, frames: Iterable[pl.DataFrame], path: Path) -> None:
    sheet.freeze_panes(1, 0)
    styles = {kind: book.add_format({"num_format": pattern}) for kind, pattern in _DATE_FORMATS.items()}
    row = 0
    for frame in frames:
        rows = frame.rows()
        if row == 0:
            rows.insert(0, tuple(frame.columns))
        if row + len(rows) > _MAX_ROWS or frame.width > _MAX_COLUMNS or _longest_text(frame) > _MAX_CHARACTERS:
            raise SeuilError("too_large_for_excel", path=path, rows=_MAX_ROWS, characters=_MAX_CHARACTERS)
        sheet.set_column(0, frame.width - 1, _COLUMN_WIDTH)
        for cells in rows:
            for column, cell in enumerate(cells):
                if cell is not None:
                    _write_cell(sheet, row, column, cell, styles)
            row += 1


def _longest_text(frame: pl.DataFrame) -> int:
    """The number of characters in a frame's longest cell of text."""
    if pl.String not in frame.dtypes:
        return 0
    by_column = frame.select(pl.col(pl.String).str.len_chars().max()).row(0)
    return max(length or 0 for length in by_column)


def _write_cell(sheet: Any, row: int, column: int, cell: Any, styles: dict[Any, Any]) -> None:
    if isinstance(cell, bool):
        sheet.write_boolean(row, column, cell)
    elif (isinstance(cell, float) and math.isfinite(cell)) or (isinstance(cell, int) and abs(cell) < _EXACT_INTEGERS):
        sheet.write_number(row, column, cell)
    elif isinstance(cell, date) and cell.year > _EPOCH_YEAR and not getattr(cell, "tzinfo", None):
        sheet.write_datetime(row, column, cell, styles[type(cell)])
    else:
        text = str(cell)
        if text.startswith("<r>") and text.endswith("</r>"):  # in one piece, XlsxWriter would take it for markup
            sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        else:
            sheet.write_string(row, column, text)
