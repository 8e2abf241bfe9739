"""Excel workbooks. A column keeps its type if all its cells share it, and is otherwise text."""

import re
import zipfile
import zlib
from dataclasses import replace
from typing import IO, Any

import fastexcel
import numpy as np
import polars as pl

from seuil.errors import SeuilError, suggest
from seuil.io.grid import HEAD_RECORDS, title_rows, unused_columns, without_blank_rows
from seuil.io.limits import SHEET_CELLS, checked_zip
from seuil.io.sources import BLOCK_BYTES
from seuil.io.table import Table, column_names, name_key

_DIMENSION = re.compile(rb'dimension ref="(?:\w+:)([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_MOMENT = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)?$"


def read_sheet(file: IO[bytes], blank: Table) -> Table:
    """The sheet that the options name, or else the only one that holds a table."""
    source = blank.source
    try:
        archive = checked_zip(file, source)
        if not any(name.startswith("xl/") for name in archive.namelist()):
            raise SeuilError("other_workbook", source=source)
        for name in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name) and _area(archive, name) > SHEET_CELLS:
                raise SeuilError("sheet_too_large", source=source, most=SHEET_CELLS)
        file.seek(0)
        book = fastexcel.read_excel(file.read())
        name, texts = _choose(book, source, blank.options.sheet)
        numbers, unquoted = (_load(book, name, kind).to_polars() for kind in ("float", "boolean"))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, fastexcel.FastExcelError):
        raise SeuilError("damaged_file", source=source, kind="XLSX") from None
    texts, lines = without_blank_rows(texts.select(pl.all().replace("", None)), np.arange(1, texts.height + 1))
    if not texts.height:
        raise SeuilError("empty_file", source=source)
    titles = title_rows(texts.head(HEAD_RECORDS).rows(), False)
    if titles:
        blank.warn("title_skipped", source=source, count=titles, text=next(filter(None, texts.row(0))))
    header = [None] * texts.width if blank.options.no_header else texts.row(titles)
    start = titles + (not blank.options.no_header)
    texts, rows = texts[start:], np.asarray(lines)[start:] - 1
    frame = pl.DataFrame([_typed(*sides) for sides in zip(texts, numbers[rows], unquoted[rows], strict=True)])
    frame.columns = column_names(header, source, blank.warnings)
    unused = [] if blank.options.no_header else unused_columns(frame, header)
    return replace(blank, frame=frame.drop(unused), lines=rows + 1)


def _load(book: Any, name: str, kind: str) -> Any:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)


def _choose(book: Any, source: str, wanted: str | int | None) -> tuple[str, pl.DataFrame]:
    names = book.sheet_names
    if wanted is not None:
        matches = [name for name in names if name_key(name) == name_key(str(wanted))]
        matches += [name for number, name in enumerate(names, 1) if str(number) == str(wanted)]
        if not matches:
            raise SeuilError("missing_sheet", source=source, name=wanted, hint=suggest(wanted, names))
        names = matches[:1]
    sheets = [_load(book, name, "string") for name in names]
    filled = {s.name: s.to_polars() for s in sheets if s.width and (wanted is not None or s.visible == "visible")}
    # A cover or a page of notes has few rows of several cells.
    tables = [
        n
        for n, cells in filled.items()
        if cells.select((pl.sum_horizontal(pl.all().is_not_null()) > 1).sum()).item() > 1
    ]
    candidates = tables or list(filled)
    if not candidates:
        raise SeuilError("empty_file", source=source)
    if len(candidates) > 1:
        raise SeuilError("which_sheet", source=source, names=candidates)
    return candidates[0], filled[candidates[0]]


def _typed(texts: pl.Series, numbers: pl.Series, unquoted: pl.Series) -> pl.Series:
    """fastexcel's text of a number has nine decimals. Only a cell of a number or a boolean reads as a boolean."""
    filled = texts.is_not_null()
    logical = unquoted.is_not_null() & texts.is_in(["true", "false"])
    numeric = (unquoted.is_not_null() & numbers.is_not_null() & ~logical).fill_null(False)
    if not filled.any():
        return texts
    if (numeric == filled).all():
        whole = (numbers.drop_nulls() % 1 == 0).all() and (numbers.drop_nulls().abs() < 2**53).all()
        return numbers.cast(pl.Int64) if whole else numbers
    if (logical.fill_null(False) == filled).all():
        return unquoted
    if texts.str.contains(_MOMENT).all():
        moments = texts.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False)
        if moments.null_count() == texts.null_count():
            return moments.dt.date() if texts.str.ends_with(" 00:00:00").all() else moments
    exact = numbers.cast(pl.String).str.strip_suffix(".0")
    if texts.str.contains(r"\d,\d").any():  # beside typed decimal commas, 1.234 must not pass for a thousand
        exact = exact.str.replace(r"^(-?\d{1,3}\.\d{3})$", "${1}0")
    return exact.zip_with(numeric, texts)


def _area(archive: zipfile.ZipFile, name: str) -> int:
    """The cells up to a sheet's far corner: the reader holds them all in memory, even the empty ones."""

    def number(letters: bytes) -> int:
        return sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))

    with archive.open(name) as sheet:
        block, columns, rows = sheet.read(BLOCK_BYTES), 0, 0
        if (stated := _DIMENSION.search(block)) and (area := number(stated[1]) * int(stated[2])) <= SHEET_CELLS:
            return area
        while block:  # formatting alone can stretch the stated corner
            if cells := _FILLED_CELL.findall(block):
                columns = max(columns, *map(number, {letters for letters, _ in cells}))
                rows = max(rows, int(cells[-1][1]))
            block = sheet.read(BLOCK_BYTES)
    return columns * rows
