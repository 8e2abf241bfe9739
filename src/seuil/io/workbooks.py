"""Writing an Excel sheet in which no text becomes a formula, a link or a number."""

import io
import math
import tempfile
import traceback
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import polars as pl
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from seuil.errors import SeuilError
from seuil.io.clock_text import ticks_per_second
from seuil.io.sheet_cells import LONGEST_DURATION_DAYS
from seuil.io.sources import writing_temporary_files
from seuil.io.written_cells import days_from_1970, for_text, write_sheet_text

# Excel's own limits.
_MAX_ROWS = 1_048_576
_MAX_COLUMNS = 16_384
_MAX_CHARACTERS = 32_767
_MAX_DECIMALS = 30
_EXACT_DIGITS = 15
_EXACT_INTEGERS = 10**_EXACT_DIGITS
_FIRST_SERIAL = 367  # 1 January 1901: its calendar starts in 1900, and is wrong in that year
_LAST_SERIAL = 2_958_465  # 31 December 9999

_SERIAL_OF_1970 = 25_569
_DAY_SECONDS = 86_400
_COLUMN_WIDTH = 16
_DATETIME_WIDTH = 28  # in a narrower column, Excel shows ####


class _Formatted(NamedTuple):
    """A number, and the format that makes it a date, a time, a duration or a decimal."""

    number: float
    pattern: str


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
    style = cache(lambda pattern: book.add_format({"num_format": pattern}))
    row = 0
    for frame in frames:
        if max(row, 1) + frame.height > _MAX_ROWS or frame.width > _MAX_COLUMNS:
            raise _too_large(path)
        columns = [_sheet_cells(column.alias("cell")) for column in frame]
        header = [tuple(frame.columns)] if row == 0 else []
        for position, dtype in enumerate(frame.dtypes if row == 0 else []):
            sheet.set_column(position, position, _DATETIME_WIDTH if dtype == pl.Datetime else _COLUMN_WIDTH)
        for cells in chain(header, zip(*columns, strict=True)):
            for column, cell in enumerate(cells):
                if isinstance(cell, str) and len(cell) > _MAX_CHARACTERS:
                    raise _too_large(path)
                if isinstance(cell, _Formatted):
                    sheet.write_number(row, column, cell.number, style(cell.pattern))
                elif cell is not None:
                    _write_plain(sheet, row, column, cell)
            row += 1


def _too_large(path: Path) -> SeuilError:
    return SeuilError("too_large_for_excel", path=path, rows=_MAX_ROWS, characters=_MAX_CHARACTERS)


def _sheet_cells(column: pl.Series) -> list[Any]:
    """A column's cells as booleans, numbers, formatted numbers and, where Excel has no such value, text."""
    dtype = column.dtype
    if dtype in (pl.Date, pl.Datetime):
        serials, patterns = _date_serials(column)
    elif dtype in (pl.Time, pl.Duration):
        serials = column.to_physical().cast(pl.Float64) / (_DAY_SECONDS * ticks_per_second(dtype))
        if dtype == pl.Time:  # whose last instant would be rounded to the next day
            serials = serials.clip(0, 1 - 0.001 / _DAY_SECONDS)
        # Excel shows no negative duration.
        serials = serials.set(~serials.is_between(0, LONGEST_DURATION_DAYS, closed="left"), None)
        patterns = [("hh:mm:ss" if dtype == pl.Time else "[h]:mm:ss") + _fraction_pattern(column)] * len(column)
    elif isinstance(dtype, pl.Decimal):
        digits = column.cast(pl.String).str.replace(r"\.(\d*?)0*$", "${1}").str.strip_chars_start("-0").str.len_bytes()
        serials = column.cast(pl.String).cast(pl.Float64).set((digits > _EXACT_DIGITS).fill_null(False), None)
        patterns = [f"0.{'0' * min(dtype.scale, _MAX_DECIMALS)}".removesuffix(".")] * len(column)
    elif dtype.is_float() and dtype != pl.Float64:  # as it is written, and not 0.10000000149 for 0.1
        return column.cast(pl.String).cast(pl.Float64).to_list()
    else:
        return for_text(column).to_list()
    texts = for_text(column).cast(pl.String)
    cells = zip(serials, patterns, texts, strict=True)
    return [text if serial is None else _Formatted(serial, pattern) for serial, pattern, text in cells]


def _date_serials(column: pl.Series) -> tuple[pl.Series, list[str]]:
    """Dates or datetimes as Excel's serial numbers, null outside its calendar, and the format of each.

    Excel knows no time zone. A zoned datetime is its local time, and its format shows the offset.
    """
    in_calendar = (days_from_1970(column) + _SERIAL_OF_1970).is_between(_FIRST_SERIAL, _LAST_SERIAL + 1, closed="left")
    column = pl.select(pl.when(in_calendar).then(column)).to_series()
    patterns = ["yyyy-mm-dd"] * len(column)
    if isinstance(column.dtype, pl.Datetime):
        pattern = "yyyy-mm-dd hh:mm:ss" + _fraction_pattern(column)
        patterns = [pattern] * len(column)
        if column.dtype.time_zone:
            patterns = [f'{pattern}"{offset}"' for offset in column.dt.to_string("%:z")]
            column = column.dt.cast_time_unit("us").dt.replace_time_zone(None)
    return days_from_1970(column) + _SERIAL_OF_1970, patterns


def _fraction_pattern(column: pl.Series) -> str:
    """What a format needs after its seconds to show a column of times, durations or datetimes."""
    return ".000" if (column.to_physical() % ticks_per_second(column.dtype) != 0).any() else ""


def _write_plain(sheet: Any, row: int, column: int, cell: Any) -> None:
    if isinstance(cell, bool):
        sheet.write_boolean(row, column, cell)
    elif (isinstance(cell, float) and math.isfinite(cell)) or (isinstance(cell, int) and abs(cell) < _EXACT_INTEGERS):
        sheet.write_number(row, column, cell)
    else:
        write_sheet_text(sheet, row, column, str(cell))
