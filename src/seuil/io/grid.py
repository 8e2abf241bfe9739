"""What text files and sheets share: titles above the table, a header, and rows and columns that hold nothing."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from seuil.io.table import Lines

HEAD_RECORDS = 60


def title_rows(head: Sequence[Sequence[str | None]], no_header: bool) -> int:
    """How many records stand above the table: blank ones, and those with far fewer cells than the rest."""
    filled = [sum(bool(cell and cell.strip()) for cell in record) for record in head]
    if not any(filled):
        return 0
    usual = Counter(count for count in filled[::-1] if count).most_common(1)[0][0]
    width = Counter(len(record) for record, count in zip(head[::-1], filled[::-1], strict=True) if count)
    for row, (record, count) in enumerate(zip(head, filled, strict=True)):
        full_width = len(record) >= width.most_common(1)[0][0]
        # A header may leave its first cell blank, as pandas does above its index; a title sits in the first cell.
        header_like = 2 * count > usual or (not (record and record[0]) and count >= usual - 1)
        if count and (header_like or (no_header and full_width)):
            return row
    return 0


def without_blank_rows(grid: pl.DataFrame, lines: Lines) -> tuple[pl.DataFrame, Lines]:
    """The rows of a grid of strings that hold something, and their lines."""
    blank = None
    for column in grid:
        empty = (column if blank is None else column[blank]).str.strip_chars_start().eq("").fill_null(True)
        blank = empty.arg_true() if blank is None else blank.filter(empty)
        if not len(blank):
            return grid, lines
    kept = np.delete(np.arange(grid.height), np.asarray(blank))
    return grid[kept], np.asarray(lines)[kept]


def unused_columns(grid: pl.DataFrame, header: Sequence[str | None]) -> list[str]:
    """Those with neither a name nor a cell."""
    return [
        c.name for c, name in zip(grid, header, strict=True) if not (name or "").strip() and c.null_count() == len(c)
    ]
