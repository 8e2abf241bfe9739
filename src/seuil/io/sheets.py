"""Excel workbooks. A column keeps its type if all its cells share it, and is otherwise text."""

import re
import zipfile
import zlib
from dataclasses import replace
from typing import IO, Any

import fastexcel
import numpy as np
import polars as pl

from seuil.errors import SeuilError, WarningLog, suggest
from seuil.io.grid import HEAD_RECORDS, title_rows, unused_columns, without_blank_rows
from seuil.io.limits import SHEET_CELLS, checked_zip
from seuil.io.sources import BLOCK_BYTES
from seuil.io.table import Table, column_names, name_key

_DIMENSION = re.compile(rb'dimension ref="(?:\w+:)([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_MOMENT = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)?$"
_EXACT_INTEGERS = 2**53  # a double holds every integer below this


def read_sheet(file: IO[bytes], blank: Table, warnings: WarningLog) -> Table:
    """The sheet that the options name, or else the only one that holds a table."""
    source = blank.source
    texts, numbers, booleans = _read_cells(file, source, blank.options.sheet)
    texts, lines = without_blank_rows(texts.select(pl.all().replace("", None)), np.arange(1, texts.height + 1))
    if not texts.height:
        raise SeuilError("empty_file", source=source)
    titles = title_rows(texts.head(HEAD_RECORDS).rows(), no_header=False)
    if titles:
        warnings.add("title_skipped", source=source, count=titles, text=next(filter(None, texts.row(0))))
    header = [None] * texts.width if blank.options.no_header else texts.row(titles)
    first_row = titles if blank.options.no_header else titles + 1
    lines = np.asarray(lines)[first_row:]
    rows = lines - 1
    readings = zip(texts[first_row:], numbers[rows], booleans[rows], strict=True)
    frame = pl.DataFrame([_typed_column(*reading) for reading in readings])
    frame.columns = column_names(header, source, warnings)
    unused = [] if blank.options.no_header else unused_columns(frame, header)
    return replace(blank, frame=frame.drop(unused), lines=lines)


def _read_cells(file: IO[bytes], source: str, sheet: str | int | None) -> tuple[pl.DataFrame, ...]:
    """A sheet's cells three times over: as text, as numbers and as booleans."""
    try:
        _check_workbook(file, source)
        file.seek(0)
        book = fastexcel.read_excel(file.read())
        name, texts = _choose_sheet(book, source, sheet)
        numbers = _load_sheet(book, name, "float").to_polars()
        booleans = _load_sheet(book, name, "boolean").to_polars()
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, fastexcel.FastExcelError):
        raise SeuilError("damaged_file", source=source, kind="XLSX") from None
    return texts, numbers, booleans


def _check_workbook(file: IO[bytes], source: str) -> None:
    """Refuse an archive that is not an Excel workbook, or that has too large a sheet."""
    archive = checked_zip(file, source)
    if not any(name.startswith("xl/") for name in archive.namelist()):
        raise SeuilError("other_workbook", source=source)
    for name in archive.namelist():
        if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name) and _sheet_area(archive, name) > SHEET_CELLS:
            raise SeuilError("sheet_too_large", source=source, most=SHEET_CELLS)


def _load_sheet(book: Any, name: str, dtype: str) -> Any:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)


def _choose_sheet(book: Any, source: str, wanted: str | int | None) -> tuple[str, pl.DataFrame]:
    """The name of the sheet to read, and its cells as text."""
    names = book.sheet_names if wanted is None else [_find_sheet(book.sheet_names, wanted, source)]
    sheets = [_load_sheet(book, name, "string") for name in names]
    if wanted is None:
        sheets = [sheet for sheet in sheets if sheet.visible == "visible"]
    filled = {sheet.name: sheet.to_polars() for sheet in sheets if sheet.width}
    tables = [name for name, cells in filled.items() if _holds_table(cells)]
    candidates = tables or list(filled)
    if not candidates:
        raise SeuilError("empty_file", source=source)
    if len(candidates) > 1:
        raise SeuilError("which_sheet", source=source, names=candidates)
    return candidates[0], filled[candidates[0]]


def _find_sheet(names: list[str], wanted: str | int, source: str) -> str:
    """The sheet of that name, or else of that number from 1."""
    matches = [name for name in names if name_key(name) == name_key(str(wanted))]
    matches += [name for number, name in enumerate(names, start=1) if str(number) == str(wanted)]
    if not matches:
        raise SeuilError("missing_sheet", source=source, name=wanted, hint=suggest(wanted, names))
    return matches[0]


def _holds_table(cells: pl.DataFrame) -> bool:
    """Whether several rows have several cells, which a cover or a page of notes has not."""
    has_several_cells = pl.sum_horizontal(pl.all().is_not_null()) > 1
    return bool(cells.select(has_several_cells.sum()).item() > 1)


def _typed_column(texts: pl.Series, numbers: pl.Series, booleans: pl.Series) -> pl.Series:
    """One column from its three readings: of the type that all its cells share, or else text."""
    filled = texts.is_not_null()
    if not filled.any():
        return texts
    # Only a cell of a number or a boolean reads as a boolean, which tells it from a text that looks like one.
    is_boolean = booleans.is_not_null() & texts.is_in(["true", "false"])
    is_number = (booleans.is_not_null() & numbers.is_not_null() & ~is_boolean).fill_null(False)
    if (is_number == filled).all():
        present = numbers.drop_nulls()
        are_integers = (present % 1 == 0).all() and (present.abs() < _EXACT_INTEGERS).all()
        return numbers.cast(pl.Int64) if are_integers else numbers
    if (is_boolean.fill_null(False) == filled).all():
        return booleans
    if texts.str.contains(_MOMENT).all():
        moments = texts.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False)
        if moments.null_count() == texts.null_count():
            return moments.dt.date() if texts.str.ends_with(" 00:00:00").all() else moments
    # fastexcel's text of a number has only nine decimals.
    exact = numbers.cast(pl.String).str.strip_suffix(".0")
    if texts.str.contains(r"\d,\d").any():  # beside typed decimal commas, 1.234 must not pass for a thousand
        exact = exact.str.replace(r"^(-?\d{1,3}\.\d{3})$", "${1}0")
    return exact.zip_with(is_number, texts)


def _sheet_area(archive: zipfile.ZipFile, name: str) -> int:
    """The cells up to a sheet's far corner: the reader holds them all in memory, even the empty ones."""
    with archive.open(name) as sheet:
        block = sheet.read(BLOCK_BYTES)
        stated_corner = _DIMENSION.search(block)
        if stated_corner:
            stated_area = _column_number(stated_corner[1]) * int(stated_corner[2])
            if stated_area <= SHEET_CELLS:
                return stated_area
        columns = rows = 0
        while block:  # formatting alone can stretch the stated corner
            cells = _FILLED_CELL.findall(block)
            if cells:
                columns = max(columns, *map(_column_number, {letters for letters, _ in cells}))
                _, last_row = cells[-1]
                rows = max(rows, int(last_row))
            block = sheet.read(BLOCK_BYTES)
    return columns * rows


def _column_number(letters: bytes) -> int:
    """The number of a column that Excel names by letters: A is 1, and AA is 27."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number
