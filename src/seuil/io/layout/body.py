"""The rows under a header that are data, as opposed to the header again, totals, notes or another table.

A verdict rests on the table's first rows, on the rows above, and on whether the table is about to end. None depends on
where one batch ends and the next starts.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator
from heapq import merge
from itertools import islice
from typing import Literal

import numpy as np
import polars as pl

from seuil.errors import SeuilError, WarningLog
from seuil.io.layout.columns import (
    columns_of,
    is_names,
    is_number,
    is_quantity,
    is_words,
    over_quantities,
    shares_a_value,
)
from seuil.io.layout.grid import Grid, Record, filled, first_rows, peek
from seuil.io.layout.header import Header
from seuil.io.layout.notes import is_note
from seuil.io.layout.total_labels import is_summary_label, is_total_label
from seuil.io.layout.totals import Totals, is_row_count
from seuil.io.table import name_key
from seuil.messages import say

_PROFILE_ROWS = 60  # which show what each column holds
_FOOT_ROWS = 40  # at the end of a table, which may be totals or notes
_MIN_PROFILE_ROWS = 5
_PROBED_COLUMNS = 8  # which are enough to clear a row of suspicion

Kind = Literal["repeated_header", "totals", "notes"]


def data_rows(
    grids: Iterable[Grid], header: Header, source: str, warnings: WarningLog, has_foot: bool = True
) -> Iterator[Grid]:
    """The grids under a header without what is not data. Those from the middle of a file have no foot."""
    sample, grids = peek(filter(None, (grid.without_blank_rows() for grid in grids)), _PROFILE_ROWS)
    if sample is None:
        return
    body = _Body(header, sample, source)

    held: deque[Grid] = deque()  # until it is known that they are not at the table's foot
    for grid in grids:
        held.append(grid)
        while sum(map(len, held)) - len(held[0]) > _FOOT_ROWS:
            yield from filter(None, [body.data_of(held.popleft())])
    if has_foot:
        body.find_foot(held)
    last = [body.data_of(grid) for grid in held]
    body.report(warnings)  # before the last rows go, since their reader may ask for no more
    yield from filter(None, last)


class _Body:
    """Judges a table's grids in order, and remembers what it left out."""

    def __init__(self, header: Header, sample: Grid, source: str) -> None:
        self._source = source
        width = sample.cells.width
        above = [(record + [""] * width)[:width] for record in (*header.titles, *header.rows, *header.units)]
        self._repeats = {_key(record) for record in above if any(record)}
        self._names = set(_key(filled(header.names)))
        self._above = [record for record in above if any(record)]
        self._reordered = filled(header.names) if is_names(header.names) else []  # may come again in any column

        # The lines on which the last row of the previous grid starts and ends.
        self._start_above = self._line_above = int(sample.lines[0]) - 1
        gaps = [row for row in range(1, len(sample)) if self._follows_blank(sample, row)]
        self._is_double_spaced = 2 * len(gaps) > len(sample)
        # What follows a blank line may be another table.
        end = next((row for row in gaps if row >= _MIN_PROFILE_ROWS and not self._is_double_spaced), len(sample))
        records = [record for record in sample.records()[:end] if not self._is_repeat(record)]
        records = [record for record in records if not (is_names(record) and self._shares_names(record))]
        self._columns = columns_of([record for record in records if len(filled(record)) > 1] or sample.records())
        self._totals = Totals(self._columns)

        self._left_out: dict[Kind, list[tuple[int, str]]] = {}  # the line and the text of each row
        self._doubtful: dict[str, list[tuple[int, str]]] = {}  # by the code of the warning
        self._rows_above = 0  # in earlier grids
        self._last_aside: int | None = None  # the number among the table's rows of the latest total or note
        self._last_left_out = -1  # the number of the latest row that is not data; the header is row -1
        self._foot_lines: set[int] = set()  # those of the last rows, under which there is no full row of data

    def find_foot(self, last_grids: Iterable[Grid]) -> None:
        """Note where the table ends, given its last grids."""
        rows = first_rows(
            (grid.slice(-_FOOT_ROWS, len(grid)) for grid in list(last_grids)[-_FOOT_ROWS:]), _FOOT_ROWS**2
        )
        rows = rows.slice(-_FOOT_ROWS, len(rows))
        for row in reversed(range(len(rows))):
            line, record = int(rows.lines[row]), rows.record(row)
            self._foot_lines.add(line)
            is_sparse = len(filled(record)) <= max(1, len(record) / 2) or line in rows.misfits
            if not is_sparse and not any(is_total_label(cell) or is_summary_label(cell) for cell in filled(record)[:1]):
                break

    def data_of(self, grid: Grid) -> Grid:
        """The next grid's rows of data."""
        if grid.cells.width == 1:  # where nothing tells a header, a note or a total from a value
            if grid.misfits:
                raise grid.misfits[min(grid.misfits)]
            return grid
        left_out = []
        self._totals.start(grid)
        next_row = 0
        for row in merge(self._suspects(grid), self._totals.labelled_rows(), self._totals.hollow_rows()):
            if row < next_row:
                continue
            # What follows a row that is not data is suspect too.
            next_row = row
            while next_row < len(grid) and self._leaves_out(grid, next_row):
                left_out.append(next_row)
                next_row += 1
            next_row += 1
        self._rows_above += len(grid)
        self._start_above, self._line_above = int(grid.lines[-1]), _last_line(grid, len(grid) - 1)
        return grid.without(left_out)

    def report(self, warnings: WarningLog) -> None:
        """Name the rows that were left out, and those that perhaps should be."""
        by_code = {f"{kind}_skipped": rows for kind, rows in self._left_out.items()} | self._doubtful
        for code, rows in by_code.items():
            lines, texts = zip(*rows, strict=True)
            where = say("one_line", line=lines[0]) if len(lines) == 1 else say("several_lines", lines=list(lines))
            warnings.add(code, source=self._source, where=where, text=texts[0])

    def _leaves_out(self, grid: Grid, row: int) -> bool:
        """Judge a row, and note it if it is not data. A row of data that has the wrong number of cells is an error."""
        line, record = int(grid.lines[row]), grid.record(row)
        kind = self._kind(grid, row, record)
        if not kind:
            if line in grid.misfits:
                raise grid.misfits[line]
            return False
        self._totals.leave_out(row)
        self._left_out.setdefault(kind, []).append((line, " ".join(filled(record))))
        self._last_left_out = self._rows_above + row
        if kind != "repeated_header":
            self._last_aside = self._last_left_out
        return True

    def _suspects(self, grid: Grid) -> list[int]:
        """The few rows that are worth a closer look. Finding them is all that a clean table pays."""
        cells = grid.cells
        rows = {0} if self._last_left_out == self._rows_above - 1 else set()
        rows.update(self._rows_like_the_top(cells))
        if self._columns[0].holds_quantities and cells.to_series(1).null_count():
            lone = cells.select(pl.all_horizontal(pl.exclude(cells.columns[0]).is_null())).to_series().arg_true()
            rows.update(lone)
        if grid.lines[-1] - self._start_above > len(grid) and not self._is_double_spaced:
            apart = np.flatnonzero(np.diff(grid.lines, prepend=self._start_above) > 1)
            is_odd = cells.to_series(1)[apart].is_null()
            quantities = (
                series for series, column in zip(cells, self._columns, strict=True) if column.holds_quantities
            )
            for series in islice(quantities, _PROBED_COLUMNS):
                is_odd |= ~series[apart].str.contains(r"^\W*\d").fill_null(True)
            rows.update(apart[is_odd.to_numpy()].tolist())
        lines = [line for line in (*grid.misfits, *grid.banners, *self._foot_lines) if grid.lines[0] <= line]
        rows.update(row for line in lines if (row := bisect_left(grid.lines, line)) < len(grid))
        return sorted(rows)

    def _rows_like_the_top(self, cells: pl.DataFrame) -> list[int]:
        """The rows whose first cells mostly come from the titles or the header."""
        rows = pl.Series(dtype=pl.UInt32)
        for position, spellings in _leading_cells(self._above, self._reordered).items():
            rows.append(cells.to_series(position).is_in(spellings).arg_true())
        if not len(rows):
            return []
        probed = min(cells.width, _PROBED_COLUMNS)
        others = np.zeros(len(rows), int)
        for position in range(1, probed):
            known = {cell.lower() for cell in ("", *self._reordered, *(top[position] for top in self._above))}
            found = cells.to_series(position)[rows].str.strip_chars().str.to_lowercase()
            others += ~found.is_in(known).fill_null(True).to_numpy()
        return rows.filter(2 * others < probed).to_list()

    def _kind(self, grid: Grid, row: int, record: Record) -> Kind | None:
        """What a row is, if it is not data."""
        line, number = int(grid.lines[row]), self._rows_above + row
        if self._is_repeat(record) and not self._could_be_values(record):
            return "repeated_header"
        follows_blank = not self._is_double_spaced and self._follows_blank(grid, row)
        is_apart = follows_blank or self._last_aside == number - 1
        if self._starts_table(record, is_apart):
            raise SeuilError("second_table", source=self._source, line=line, cells=filled(record))
        at_foot = line in self._foot_lines
        data_above = number - sum(map(len, self._left_out.values()))
        verdict = self._totals.judge(row, record, not data_above, at_foot)
        if verdict == "totals" or (at_foot and is_row_count(record, self._columns, data_above)):
            return "totals"
        if line in grid.banners or is_note(record, self._columns, at_foot, is_apart, line in grid.misfits):
            return "notes"
        is_sparse = 2 * len(filled(record)) <= len(record)
        is_stray = at_foot and is_sparse and (self._last_aside == number - 1 or (follows_blank and is_names(record)))
        is_stray |= (at_foot or not data_above) and self._is_label_and_figure(record)
        if verdict != "data" or is_stray or (number == 0 and self._may_be_header(record)):
            code = "doubtful_totals" if verdict == "doubtful" else "doubtful_row"
            self._doubtful.setdefault(code, []).append((line, " ".join(filled(record))))
        return None

    def _is_label_and_figure(self, record: Record) -> bool:
        """Whether a mostly empty row is a label and figures, with no date where rows have one or words for a number."""
        cells = filled(record)
        if not 2 <= len(cells) <= (len(record) + 1) / 2 or not is_words(cells[0]) or not all(map(is_number, cells[1:])):
            return False
        labels = self._columns[record.index(cells[0])]
        gaps = [column for cell, column in zip(record, self._columns, strict=True) if not cell]
        # The first row is in the sample, so one blank date there may be its own.
        lacks_date = any(gap.holds_quantities and not gap.holds_numbers and gap.cells.count("") <= 1 for gap in gaps)
        return labels.counts[cells[0]] <= 1 and (labels.holds_quantities or lacks_date)

    def _may_be_header(self, record: Record) -> bool:
        """Whether the first row is dashes, words above nothing but numbers, or single words above sentences."""
        if set(record) == {"-", ""}:
            return True
        if any(record) and list(filter(is_words, over_quantities(record, self._columns))) == filled(record):
            return True
        if not is_names(record) or any(" " in cell for cell in record) or shares_a_value(record, self._columns, 2):
            return False
        columns = self._columns
        return any(column.holds_prose for column in columns) and any(column.holds_categories for column in columns)

    def _is_repeat(self, record: Record) -> bool:
        """Whether a row is one of those above the table, but for case and spacing."""
        start = _key(record[:2])
        return any(key[:2] == start for key in self._repeats) and _key(record) in self._repeats

    def _could_be_values(self, record: Record) -> bool:
        """Whether each cell of a row is at home in its column, as `0,1` is under a header that numbers the columns."""
        return all(
            column.counts[cell] or (column.holds_quantities and is_quantity(cell))
            if cell
            else not column.is_mostly_filled
            for cell, column in zip(record, self._columns, strict=True)
        )

    def _starts_table(self, record: Record, is_apart: bool) -> bool:
        """Whether a row is the header of another table."""
        if not is_names(record) or self._could_be_values(record):
            return False
        if set(_key(filled(record))) == self._names and not shares_a_value(record, self._columns):  # in another order
            return True
        if self._names.intersection(_key(over_quantities(record, self._columns))) and self._shares_names(record):
            return True
        if not is_apart or shares_a_value(record, self._columns, times=2):
            return False
        if is_total_label(filled(record)[0]) or filled(record)[0].endswith(":"):
            return False
        return bool(over_quantities(record, self._columns)) or self._shares_names(record)

    def _shares_names(self, record: Record) -> bool:
        """Whether a row repeats most of the header's names."""
        return 2 * len(self._names.intersection(_key(record))) > len(self._names)

    def _follows_blank(self, grid: Grid, row: int) -> bool:
        """Whether a blank line stands just above a row."""
        return int(grid.lines[row]) - 1 > (_last_line(grid, row - 1) if row else self._line_above)


def _last_line(grid: Grid, row: int) -> int:
    """The line on which a row ends."""
    breaks = sum(cell.count("\n") for cell in grid.cells.row(row) if cell) if grid.breaks_are_lines else 0
    return int(grid.lines[row]) + breaks


def _key(record: Record) -> tuple[str, ...]:
    """What a header has in common with its copies. In files that were joined, each may keep its byte-order mark."""
    return tuple(name_key(cell.removeprefix("\ufeff").strip('"')) for cell in record)


def _leading_cells(above: list[Record], names: Record) -> dict[int, list[str]]:
    """By column, the spellings of the cells with which a copy of one of the records above the table may start."""
    by_column = {0: set(names)}
    for record in above:
        cell = filled(record)[0]
        cases = {cell, cell.lower(), cell.upper(), cell.capitalize(), cell.title()}
        forms = ("{}", "{} ", " {}", " {} ", "\ufeff{}", '\ufeff"{}"')
        by_column.setdefault(record.index(cell), set()).update(form.format(case) for form in forms for case in cases)
    return {position: sorted(cells) for position, cells in by_column.items()}
