"""Rows of totals. A word such as `Total` is not enough, since a customer may be called so."""

import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import compress, islice, takewhile
from typing import Literal

import numpy as np
import polars as pl

from seuil.arrays import Bools, Floats
from seuil.io.layout.columns import Column, count_gaps, is_missing, is_number, is_quantity, is_words
from seuil.io.layout.grid import Grid, Record, filled
from seuil.io.layout.total_labels import (
    is_balance_label,
    is_bare_label,
    is_subtotal_label,
    is_summary_label,
    is_total_label,
    labels_by_row,
)
from seuil.io.numbers import parse_numbers
from seuil.io.table import ReadOptions, Table

_SUMMED_COLUMNS = 12  # the first of those that hold numbers: enough to tell a total
_SUMMED_CELLS = 1_000_000  # the most that are kept, unparsed, in case a row of totals follows them
_MIN_SUMMED_ROWS = 1_000  # however wide the table
_MAX_GROUPS = 500  # of the latest, at whose start a subtotal may begin
_ROUNDING = 0.002  # the relative gap that rounded cells may leave between their sum and its total
_LARGEST_SUMMED = 1e200  # so that no sum overflows
_TIMES_TO_BE_A_VALUE = 3
_MIN_ROWS_FOR_FIGURES_ALONE = 10  # under which a row with no known label may be their sum by chance
_MAX_HOLLOW_ROWS = 50  # of data, one after the other with no total among them, past which such rows are ordinary
_MAX_ROWS_PER_GROUP = 20_000  # above a hollow row, so that a few blanks do not have a large file summed
_SIGNS_OF_A_TOTAL = 4  # of those that `_weigh_hollow` counts; with one fewer, a row is kept and named
_TELLING_DIGITS = 4  # so many seldom agree by chance

# A `doubtful` row has a total's label and other figures; an `odd` one is like a total in some other way. Both are kept.
Verdict = Literal["totals", "doubtful", "odd", "data"]


def is_row_count(record: Record, columns: Sequence[Column], count: int) -> bool:
    """Whether a row is a label and the number of rows above it, as in `Operations;80`."""
    cells = filled(record)
    if len(cells) != 2 or not is_words(cells[0]) or re.sub(r"[\s,]", "", cells[1]) != str(count):
        return False
    labels, figures = (columns[record.index(cell)] for cell in cells)
    if labels.counts[cells[0]] > 1 or figures.cells[:2] == ("0", "1"):  # a category, or rows numbered from 0
        return False
    gaps = count_gaps(record, columns)
    return is_summary_label(cells[0]) or (gaps > 1 and count >= _MIN_ROWS_FOR_FIGURES_ALONE)


class Totals:
    """Judges the rows of a table that may be totals, in order. Numbers are parsed only when there is such a row."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._window = max(_MIN_SUMMED_ROWS, _SUMMED_CELLS // len(columns))
        self._kept_labels: Counter[str] = Counter()
        self._earlier: deque[pl.DataFrame] = deque()  # the rows of earlier grids that are not summed yet
        self._is_partial = False  # whether some rows were let go without being summed
        self._grid = Grid(pl.DataFrame(), range(0))
        self._grid_numbers: Floats | None = None
        self._next_row = 0  # of the grid: the first that is not summed yet
        # The sums and counts of the rows of data so far, by column; and what they were where each group started.
        self._tally: Floats = np.zeros((2, 0))
        self._group_starts: deque[Floats] = deque(maxlen=_MAX_GROUPS)
        self._largest: Floats = np.zeros(0)
        self._has_totals = False
        # A row is hollow if it leaves blank half of the columns that no total fills: those of words and dates.
        usual = [position for position, column in enumerate(columns) if column.is_usually_filled]
        self._unsummed = [position for position in usual if not columns[position].holds_numbers]
        self._watched = self._unsummed or usual
        self._is_hollow: Bools = np.zeros(0, bool)  # by row of the grid
        self._kept_hollow_rows = 0
        self._group_top = 0  # the row of the grid, negative in an earlier one, under the last that was left out

    def start(self, grid: Grid) -> None:
        """Go on to the table's next grid."""
        self._earlier.append(self._grid.cells[self._next_row :])
        unsummed = sum(map(len, self._earlier))
        while unsummed - len(self._earlier[0]) > self._window:
            unsummed -= len(self._earlier.popleft())
        self._group_top -= len(self._grid)
        self._grid, self._grid_numbers, self._next_row = grid, None, 0
        self._is_hollow = np.zeros(len(grid), bool)
        if self._summed and self._kept_hollow_rows < _MAX_HOLLOW_ROWS:
            watched = map(grid.cells.to_series, self._watched)
            gaps = [series.is_null().to_numpy() for series in watched if series.null_count()]
            least = max(1, len(self._unsummed) / 2)
            if len(gaps) >= least:
                self._is_hollow = np.sum(gaps, axis=0) >= least

    def hollow_rows(self) -> Iterator[int]:
        """The rows of the grid that have the shape of a total, whatever their label, in order."""
        rows = map(int, np.flatnonzero(self._is_hollow))
        return takewhile(lambda _: self._kept_hollow_rows < _MAX_HOLLOW_ROWS, rows)

    def labelled_rows(self) -> Iterator[int]:
        """The rows of the grid whose label may be a total's, in order.

        A label that was kept several times is a value of its column, and needs no look in a row without gaps.
        """
        labels = labels_by_row(self._grid.cells) if self._grid.mentions_total else {}
        if not labels:
            return
        pairs = zip(self._grid.cells, self._columns, strict=True)
        gaps = [series.is_null().to_numpy() for series, column in pairs if column.is_mostly_filled]
        has_gap = np.any([np.zeros(len(self._grid), bool), *gaps], axis=0)
        for row in sorted(labels):
            if has_gap[row] or self._kept_labels[labels[row]] < _TIMES_TO_BE_A_VALUE:
                yield row

    def leave_out(self, row: int) -> None:
        """Note that a row of the grid is no data, so that it is in no sum and a new group starts under it."""
        self._sum_above(row)
        self._next_row = self._group_top = row + 1
        self._group_starts.append(self._tally.copy())

    def judge(self, row: int, record: Record, at_top: bool, at_end: bool) -> Verdict:
        """What a row of the grid is. `at_top` says that no data is above it; `at_end`, that no full row follows it."""
        verdict = self._judge_blank_total(record, at_end) or self._judge_by_label(row, record, at_end)
        if verdict == "data" and (at_top or at_end):
            verdict = self._judge_balance(record)
        if verdict != "totals" and self._is_hollow[row] and self._kept_hollow_rows < _MAX_HOLLOW_ROWS:
            by_figures = self._weigh_hollow(row, record)
            verdict = verdict if by_figures == "data" else by_figures
            self._kept_hollow_rows = 0 if verdict == "totals" else self._kept_hollow_rows + 1
            if by_figures == "odd":  # if it is a total, it would spoil the sums of those under it
                self.leave_out(row)
        self._has_totals |= verdict == "totals"
        return verdict

    def _judge_blank_total(self, record: Record, at_end: bool) -> Verdict | None:
        """The verdict on a total's label with no figure but 0, as formulas have until a spreadsheet computes them."""
        cells = [cell for cell in filled(record) if cell != "0"]
        label = next(filter(is_total_label, cells), None)
        if not label or not self._summed or len(cells) > 2 or any(map(is_quantity, cells)):
            return None
        is_bare = is_bare_label(label)
        if at_end and is_bare and len(filled(record)) == 1:
            return "totals"
        column, gaps = self._columns[record.index(label)], self._gaps(record)
        if column.holds_prose or gaps < len(cells) or (len(cells) > 1 and column.counts[label] > 1):
            return None
        return "totals" if is_subtotal_label(label) or (gaps > 1 and (is_bare or self._has_totals)) else "odd"

    def _judge_balance(self, record: Record) -> Verdict:
        """The verdict on a first or last row, which may be a statement's opening or closing balance."""
        words = list(filter(is_words, record))
        if not words or not is_balance_label(words[0]) or not any(map(is_number, record)):
            return "data"
        column = self._columns[record.index(words[0])]
        if column.counts[words[0]] > 1 or (column.holds_prose and all(record)):
            return "data"
        return "totals" if len(words) == 1 and (self._gaps(record) > 1 or column.holds_quantities) else "odd"

    def _gaps(self, record: Record) -> int:
        """How many of the columns that no total fills are blank in a row."""
        return sum(not record[position] for position in self._watched)

    def _weigh_hollow(self, row: int, record: Record) -> Verdict:
        """The verdict on a hollow row from its figures alone. A few small ones may be sums by chance."""
        figures = [record[position] for position in self._summed if is_number(record[position])]
        if not figures or row - self._group_top > _MAX_ROWS_PER_GROUP:
            return "data"
        self._sum_above(row)
        values = self._numbers_of_grid()[row]
        sums, means, rows = self._agreement(values)
        all_agree = sums + means == len(figures)
        is_sparse = bool(self._unsummed) and self._gaps(record) > 1
        if not sums or not (all_agree or (is_sparse and 2 * sums >= len(figures) and rows > 2)):
            return "data"
        is_exact = np.isclose(values, self._group_tallies()[:, 0], rtol=1e-9, atol=0).any(axis=0)
        digits = sum(len(re.sub(r"\D", "", record[at]).strip("0")) for at in compress(self._summed, is_exact))
        signs = [
            is_sparse,
            all_agree,
            digits >= _TELLING_DIGITS,
            sums > 1,
            rows >= _MIN_ROWS_FOR_FIGURES_ALONE,
            rows > 1 and bool((np.abs(values) > self._largest).any()),
            self._has_totals,
        ]
        if sum(signs) >= _SIGNS_OF_A_TOTAL:
            return "totals"
        # Credits and debits may add up to a small figure, which shows few of the signs.
        may_be_net = is_sparse and all_agree and rows > 1 and any(len(figure) > 1 for figure in figures)
        return "odd" if may_be_net or sum(signs) == _SIGNS_OF_A_TOTAL - 1 else "data"

    def _judge_by_label(self, row: int, record: Record, at_end: bool) -> Verdict:
        """The verdict on a row that has a known label, or that ends the table."""
        words = [position for position, cell in enumerate(record) if is_words(cell)]
        labels = [position for position in words if is_total_label(record[position])]
        if not labels and at_end:
            labels = [position for position in words[:1] if is_summary_label(record[position])]
        if not (labels or (at_end and len(words) <= 1)) or not any(map(is_number, record)):
            return "data"
        if not labels and self._has_ordinary_numbers(record):
            return "data"
        label = record[labels[0]] if labels else ""
        others = [position for position in words if position not in labels and not is_summary_label(record[position])]
        verdict = self._weigh(row, record, labels, has_other_words=bool(others), at_end=at_end)
        if verdict != "totals":
            self._kept_labels[label] += 1
        return "data" if verdict == "doubtful" and self._kept_labels[label] > 1 else verdict

    def _has_ordinary_numbers(self, record: Record) -> bool:
        """Whether most of a row's numbers are plainly too small to be sums, which spares summing the table."""
        are_ordinary = [self._columns[position].is_ordinary(record[position]) for position in self._summed]
        return not are_ordinary or 2 * sum(are_ordinary) > len(are_ordinary)

    def _weigh(self, row: int, record: Record, labels: list[int], has_other_words: bool, at_end: bool) -> Verdict:
        """The verdict from a row's shape and from its numbers."""
        pairs = list(zip(record, self._columns, strict=True))
        gaps = sum(is_missing(cell) and column.is_mostly_filled for cell, column in pairs)
        text_gaps = sum(
            is_missing(cell) and column.is_mostly_filled and not column.holds_numbers for cell, column in pairs
        )
        misplaced = any(self._columns[position].holds_quantities for position in labels)
        if misplaced and not has_other_words and (gaps or at_end or is_total_label(record[labels[0]])):
            return "totals"

        self._sum_above(row)
        values = self._numbers_of_grid()[row]
        present = int(np.isfinite(values).sum())
        exceeds = bool((np.abs(values) > self._largest).any())
        sums, means, rows = self._agreement(values)
        all_agree = sums > 0 and sums + means == present
        if not labels:
            is_marked = gaps or sums > 1 or has_other_words
            return "totals" if all_agree and exceeds and is_marked and rows >= _MIN_ROWS_FOR_FIGURES_ALONE else "data"
        if not is_total_label(record[labels[0]]):
            is_new = self._columns[labels[0]].counts[record[labels[0]]] <= 1
            agrees = sums + means == present and rows > 2 and (gaps or (sums and exceeds))
            return "totals" if is_new and not has_other_words and (text_gaps > 1 or agrees) else "data"
        if has_other_words:
            return "totals" if all_agree and ((rows > 2 and exceeds) or text_gaps) else "data"
        # One figure may agree by chance, as the sum of a few zeros and ones does.
        most_agree = 2 * (sums + means) > present or (at_end and exceeds)
        if sums and most_agree and (gaps or (rows > 1 and exceeds)):
            return "totals"
        if means == present and text_gaps and at_end and rows > 2:
            return "totals"
        label = record[labels[0]]
        is_bare = is_bare_label(label)
        is_new_category = is_bare and self._columns[labels[0]].holds_categories and not self._kept_labels[label]
        if (text_gaps or is_new_category) and at_end and exceeds and rows > 2:
            return "totals"
        return "doubtful" if (gaps and exceeds) or (is_bare and (gaps or exceeds or at_end)) else "data"

    def _agreement(self, values: Floats) -> tuple[int, int, int]:
        """How many values are sums, and how many means, of the group of rows that fits best; and its size."""
        tallies = self._group_tallies()
        sums, counts = tallies[:, 0], tallies[:, 1]
        is_sum = (counts > 0) & np.isclose(values, sums, rtol=_ROUNDING, atol=0)
        if self._is_partial:  # part of the sum is unknown, but no row of data outweighs so many others
            is_sum[0] |= (np.abs(values) > np.abs(sums[0])) & (np.abs(sums[0]) > 10 * self._largest)
        is_mean = ~is_sum & (counts > 0) & np.isclose(values, sums / np.maximum(counts, 1), rtol=5 * _ROUNDING, atol=0)
        is_mean |= is_sum & (values == 0)  # a sum of zero proves nothing
        is_sum &= values != 0
        best = int(np.argmax(2 * is_sum.sum(axis=1) + is_mean.sum(axis=1)))
        return int(is_sum[best].sum()), int(is_mean[best].sum()), int(counts[best].max(initial=0))

    def _group_tallies(self) -> Floats:
        """The tally of the rows so far, counted from the table's top and from the start of each group."""
        return self._tally - np.array([np.zeros_like(self._tally), *self._group_starts])

    def _sum_above(self, row: int) -> None:
        """Add to the tally the rows above one of the grid, or as many of them as the window holds."""
        numbers = self._numbers_of_grid()[self._next_row : row]
        earlier = [cells for cells in self._earlier if len(cells)]
        if earlier:
            numbers = np.vstack([self._numbers(pl.concat(earlier)), numbers])
        self._earlier.clear()
        self._next_row = row
        self._is_partial |= len(numbers) > self._window
        numbers = numbers[-self._window :]
        if not self._tally.size:
            self._tally, self._largest = np.zeros((2, numbers.shape[1])), np.zeros(numbers.shape[1])
        self._tally += [np.nansum(numbers, axis=0), np.isfinite(numbers).sum(axis=0)]
        self._largest = np.fmax(self._largest, np.nanmax(np.abs(numbers), axis=0, initial=0))

    @cached_property
    def _summed(self) -> list[int]:
        """The positions of the columns that are summed."""
        return list(islice((at for at, column in enumerate(self._columns) if column.holds_numbers), _SUMMED_COLUMNS))

    def _numbers_of_grid(self) -> Floats:
        if self._grid_numbers is None:
            self._grid_numbers = self._numbers(self._grid.cells)
        return self._grid_numbers

    def _numbers(self, cells: pl.DataFrame) -> Floats:
        """The summed columns as a matrix, with NaN for any other cell."""
        parsed = []
        for position in self._summed:
            options = ReadOptions(decimal=self._columns[position].decimal_mark)
            parsed.append(parse_numbers(Table(cells[:, [position]], "", options), cells.columns[position]).values)
        numbers = np.column_stack(parsed) if parsed else np.zeros((len(cells), 0))
        return np.where(np.abs(numbers) < _LARGEST_SUMMED, numbers, np.nan)
