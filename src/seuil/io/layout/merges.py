"""Merged cells of a sheet. The file holds their value once, in the first, and it stands for all of them."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from seuil.arrays import Ints
from seuil.io.layout.grid import Merge


def filled_merges(merges: Sequence[Merge], cells: pl.DataFrame, first_column: int) -> list[Merge]:
    """The merges that hold a value, cut to a grid that starts at a column of its sheet, and counted from there."""
    columns = cells.get_columns()
    found = []
    for top, left, bottom, right in merges:
        left, right = left - first_column, min(right - first_column, cells.width - 1)
        bottom = min(bottom, cells.height - 1)
        if 0 <= top <= bottom and 0 <= left <= right and columns[left][top] is not None:
            found.append(Merge(top, left, bottom, right))
    return found


def banner_lines(merges: Sequence[Merge], cells: pl.DataFrame) -> frozenset[int]:
    """The lines that hold nothing but one cell merged across most of the table, such as the heading of a section."""
    wide = [
        merge.top
        for merge in merges
        if merge.right > merge.left and 3 * (merge.right - merge.left + 1) > 2 * cells.width
    ]
    counts = cells[wide].select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
    return frozenset(row + 1 for row, count in zip(wide, counts, strict=True) if count == 1)


def rows_of_values(merges: Sequence[Merge], height: int) -> dict[int, Ints]:
    """For each column in which cells are merged downwards, the row that holds the value of each of its rows."""
    origins: dict[int, Ints] = {}
    for top, left, bottom, _ in merges:
        if bottom > top:
            if left not in origins:
                origins[left] = np.arange(height)
            origins[left][top : bottom + 1] = top
    return origins


def filled_down(cells: pl.DataFrame, origins: dict[int, Ints]) -> pl.DataFrame:
    """A sheet's cells, with those of each column of `origins` taken from the rows that it gives."""
    return cells.with_columns(cells.to_series(position).gather(rows) for position, rows in origins.items())


def filled_across(cells: pl.DataFrame, merges: Sequence[Merge], columns: Sequence[int]) -> pl.DataFrame:
    """A sheet's cells, with the value of each merge copied to its right, in some columns."""
    rows_by_pair: dict[tuple[int, int], list[int]] = {}
    for top, left, bottom, right in merges:
        for position in set(range(left + 1, right + 1)).intersection(columns):
            rows_by_pair.setdefault((left, position), []).extend(range(top, bottom + 1))
    for (left, position), rows in rows_by_pair.items():
        cells = cells.with_columns(cells.to_series(position).clone().scatter(rows, cells.to_series(left).gather(rows)))
    return cells
