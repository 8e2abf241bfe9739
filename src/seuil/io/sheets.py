"""The table in a sheet of an XLSX, XLS or ODS workbook."""

from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any

import numpy as np
import polars as pl

from seuil.arrays import Ints
from seuil.errors import SeuilError, WarningLog, suggest
from seuil.io.layout.body import data_rows
from seuil.io.layout.grid import Grid, Merge
from seuil.io.layout.header import HEAD_RECORDS, Header, find_header
from seuil.io.layout.merges import banner_lines, filled_across, filled_down, filled_merges, rows_of_values
from seuil.io.limits import check_columns
from seuil.io.selection import ROWS_SHEET
from seuil.io.sheet_cells import MOMENT, typed_column
from seuil.io.table import Table, column_names, name_key
from seuil.io.workbook_files import opened_workbook


@dataclass(frozen=True)
class _Sheet:
    """A sheet's cells from its first row and its first used column, read as each type in turn."""

    book: Any
    name: str
    texts: pl.DataFrame
    numbers: pl.DataFrame
    booleans: pl.DataFrame
    spans: pl.DataFrame  # the serial numbers of dates, times and durations
    merges: list[Merge]
    spells_times: bool

    def is_duration(self, position: int, rows: Ints, row: int) -> bool:
        """Whether a column has the format of a duration in one of some rows. It takes another reading of the sheet."""
        cell = self.book.load_sheet(self.name, header_row=None, skip_rows=int(rows[row]), n_rows=1)
        return bool(cell.selected_columns[position].dtype == "duration")


def read_sheet(file: IO[bytes], blank: Table, warnings: WarningLog) -> Table:
    """The sheet that the options name, or else the only one that holds a table."""
    source = blank.source
    sheet = _read_cells(file, source, blank.options.sheet)
    check_columns(sheet.texts.width, source)
    whole = Grid(sheet.texts, range(1, sheet.texts.height + 1), breaks_are_lines=False)
    filled_lines = np.asarray(whole.without_blank_rows().lines)
    if not len(filled_lines):
        raise SeuilError("empty_file", source=source)
    header, first_row = _split_header(whole, int(filled_lines[0]) - 1, sheet.merges, blank, warnings)

    # A row that shows nothing but cells merged from above is the lower half of the row above, and stays blank.
    lines = filled_lines[filled_lines > first_row]
    merges = [merge for merge in sheet.merges if merge.top >= first_row]
    origins = rows_of_values(merges, sheet.texts.height)
    cells = filled_down(sheet.texts, origins)[lines - 1]
    body = replace(whole, cells=cells, lines=lines, banners=banner_lines(merges, sheet.texts))
    data = next(data_rows([body], header, source, warnings), None)
    if data is None:
        return blank

    unused = header.unused_columns(data.cells)
    positions = [int(name) for name in data.cells.columns if name not in unused]
    rows = np.asarray(data.lines) - 1
    _report_merges(merges, data, positions, source, warnings)
    readings = [
        filled_across(filled_down(reading, origins), merges, positions)[rows]
        for reading in (sheet.texts, sheet.numbers, sheet.booleans, sheet.spans)
    ]
    columns = []
    for position in positions:
        column = [reading.to_series(position) for reading in readings]
        is_duration = partial(sheet.is_duration, position, origins[position][rows] if position in origins else rows)
        columns.append(typed_column(column, is_duration, spells_times=sheet.spells_times).alias(str(position)))
    names = column_names(header.names, source, warnings)
    frame = pl.DataFrame(columns)
    frame.columns = [names[position] for position in positions]
    return replace(blank, frame=frame, lines=data.lines)


def _split_header(whole: Grid, top: int, merges: list[Merge], blank: Table, warnings: WarningLog) -> tuple[Header, int]:
    """The header of a sheet whose first filled row is `top`, and the row under it."""
    head = whole.slice(top, top + HEAD_RECORDS)
    near = [merge for merge in merges if merge.top < top + HEAD_RECORDS]
    in_head = [merge._replace(top=merge.top - top, bottom=merge.bottom - top) for merge in near]
    header = find_header(head.records(), blank.options.no_header, in_head)
    header.report([int(line) for line in head.lines], blank.source, warnings)
    return header, top + len(header)


def _report_merges(merges: list[Merge], data: Grid, positions: list[int], source: str, warnings: WarningLog) -> None:
    """Say so if merged cells give their value to other cells of the table."""
    lines = set(np.asarray(data.lines).tolist()) if merges else set()
    spreading = []
    for merge in merges:
        rows = [row for row in range(merge.top, merge.bottom + 1) if row + 1 in lines]
        columns = [position for position in range(merge.left, merge.right + 1) if position in positions]
        if len(rows) * len(columns) > 1:
            spreading.append(merge)
    if spreading:
        warnings.add("merged_cells", source=source, count=len(spreading), line=min(spreading).top + 1)


def _read_cells(file: IO[bytes], source: str, wanted: str | int | None) -> _Sheet:
    with opened_workbook(file, source) as (book, workbook):
        name, first_column, texts = _choose_sheet(book, source, wanted)
        texts = texts.select(pl.all().replace("", None))
        numbers, booleans = (_cells(_load_sheet(book, name, dtype)) for dtype in ("float", "boolean"))
        if texts.select(pl.any_horizontal(pl.all().str.contains(MOMENT).any())).item():
            spans = _cells(_load_sheet(book, name, "duration"))
        else:
            spans = numbers.clear(texts.height).cast(pl.Duration("ms"))
        merges = filled_merges(workbook.merges(book.sheet_names.index(name), name), texts, first_column)
    return _Sheet(book, name, texts, numbers, booleans, spans, merges, workbook.spells_times)


def _load_sheet(book: Any, name: str, dtype: str) -> Any:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)


def _cells(sheet: Any) -> pl.DataFrame:
    """A loaded sheet's cells, in columns that are named by their positions."""
    cells: pl.DataFrame = sheet.to_polars()
    cells.columns = [str(position) for position in range(cells.width)]
    return cells


def _choose_sheet(book: Any, source: str, wanted: str | int | None) -> tuple[str, int, pl.DataFrame]:
    """The name of the sheet to read, its first used column, and its cells as text."""
    if wanted is None and ROWS_SHEET in book.sheet_names:
        raise SeuilError("review_sheet_as_table", source=source)
    names = book.sheet_names if wanted is None else [_find_sheet(book.sheet_names, wanted, source)]
    sheets = {name: _load_sheet(book, name, "string") for name in names}
    if wanted is None:
        sheets = {name: sheet for name, sheet in sheets.items() if sheet.visible == "visible"}
    filled = {name: _cells(sheet) for name, sheet in sheets.items() if sheet.width}
    tables = [name for name, cells in filled.items() if _holds_table(cells)]
    candidates = tables or list(filled)
    if not candidates:
        raise SeuilError("empty_file", source=source)
    if len(candidates) > 1:
        raise SeuilError("which_sheet", source=source, names=candidates)
    name = candidates[0]
    return name, sheets[name].selected_columns[0].absolute_index, filled[name]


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
