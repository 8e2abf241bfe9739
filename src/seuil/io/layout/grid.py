"""Cells as they lie in a file or a sheet, before anything is known of what they are for."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from seuil.errors import SeuilError
from seuil.io.table import Lines

Record = list[str]  # the cells of one row, trimmed; a blank one is the empty string


class Merge(NamedTuple):
    """Cells of a sheet that show as one. Rows and columns count from 0, and the ends are included."""

    top: int
    left: int
    bottom: int
    right: int


@dataclass(frozen=True)
class Grid:
    """Rows of strings, in columns that are named by their positions from 0, and the line on which each row starts."""

    cells: pl.DataFrame
    lines: Lines
    # By line, the error of each record that has too few or too many cells. It is raised if the record is data.
    misfits: dict[int, SeuilError] = field(default_factory=dict)
    banners: frozenset[int] = frozenset()  # the lines that are one cell, merged across the whole table
    mentions_total: bool = True  # false if it is known that no cell has the word, which spares a search
    breaks_are_lines: bool = True  # whether a line break in a cell pushes later rows down, as it does not in a sheet

    def __len__(self) -> int:
        return self.cells.height

    def record(self, row: int) -> Record:
        """One row's cells."""
        return as_record(self.cells.row(row))

    def records(self) -> list[Record]:
        """Every row's cells."""
        return [as_record(row) for row in self.cells.rows()]

    def slice(self, start: int, stop: int) -> Self:
        """Consecutive rows."""
        return replace(self, cells=self.cells[start:stop], lines=self.lines[start:stop])

    def without(self, rows: Sequence[int]) -> Self:
        """The grid but for some rows."""
        if not len(rows):
            return self
        others = np.delete(np.arange(len(self)), rows)
        return replace(self, cells=self.cells[others], lines=np.asarray(self.lines)[others])

    def without_blank_rows(self) -> Self:
        """The rows that hold something, if only beyond the table's last column."""
        blank_rows = None  # those that are blank in every column so far, which alone are looked at in the next
        for column in self.cells:
            cells = column if blank_rows is None else column[blank_rows]
            is_blank = cells.str.strip_chars_start().eq("").fill_null(True)
            blank_rows = is_blank.arg_true() if blank_rows is None else blank_rows.filter(is_blank)
            if not len(blank_rows):
                return self
        rows = [] if blank_rows is None else blank_rows.to_list()
        if self.misfits:
            rows = [row for row in rows if self.lines[row] not in self.misfits]
        return self.without(rows)


def as_record(cells: Iterable[str | None]) -> Record:
    """Cells trimmed, with the empty string for a null."""
    return [(cell or "").strip() for cell in cells]


def filled(record: Record) -> list[str]:
    """The cells that hold something."""
    return [cell for cell in record if cell]


def first_rows(grids: Iterable[Grid], count: int) -> Grid:
    """The first rows of one or more consecutive grids, as one."""
    parts = []
    for grid in grids:
        parts.append(grid.slice(0, count))
        count -= len(parts[-1])
        if not count:
            break
    return Grid(
        pl.concat([part.cells for part in parts]),
        np.concatenate([np.asarray(part.lines, np.int64) for part in parts]),
        {line: error for part in parts for line, error in part.misfits.items()},
        parts[0].banners,
        breaks_are_lines=parts[0].breaks_are_lines,
    )


def peek(grids: Iterator[Grid], count: int) -> tuple[Grid | None, Iterator[Grid]]:
    """The first rows of a stream of grids, if it has any, and the stream from its start."""
    seen = []
    for grid in grids:
        seen.append(grid)
        if sum(map(len, seen)) >= count:
            break
    return first_rows(seen, count) if seen else None, chain(seen, grids)
