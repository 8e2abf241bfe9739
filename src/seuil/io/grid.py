"""What text files and sheets share: titles above the table, a header, and rows and columns that hold nothing."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from seuil.io.table import Lines

HEAD_RECORDS = 60  # at the top of a file, from which its layout is guessed


def title_rows(head: Sequence[Sequence[str | None]], no_header: bool) -> int:
    """How many records stand above the table: blank ones, and those with far fewer cells than the rest."""
    filled_counts = [sum(1 for cell in record if cell and cell.strip()) for record in head]
    if not any(filled_counts):
        return 0
    typical_filled = _mode([filled for filled in filled_counts if filled])
    typical_width = _mode([len(record) for record, filled in zip(head, filled_counts, strict=True) if filled])
    for row, (record, filled) in enumerate(zip(head, filled_counts, strict=True)):
        if not filled:
            continue
        # A header may leave its first cell blank, as pandas does above its index; a title sits in the first cell.
        header_like = 2 * filled > typical_filled or (not record[0] and filled >= typical_filled - 1)
        if header_like or (no_header and len(record) >= typical_width):
            return row
    return 0


def _mode(counts: list[int]) -> int:
    """The commonest count. A tie goes to the one that is furthest down, since titles are at the top."""
    return Counter(reversed(counts)).most_common(1)[0][0]


def without_blank_rows(grid: pl.DataFrame, lines: Lines) -> tuple[pl.DataFrame, Lines]:
    """The rows of a grid of strings that hold something, and their lines."""
    blank_rows = None  # those that are blank in every column so far, which alone are looked at in the next
    for column in grid:
        cells = column if blank_rows is None else column[blank_rows]
        is_blank = cells.str.strip_chars_start().eq("").fill_null(True)
        blank_rows = is_blank.arg_true() if blank_rows is None else blank_rows.filter(is_blank)
        if not len(blank_rows):
            return grid, lines
    filled_rows = np.delete(np.arange(grid.height), np.asarray(blank_rows))
    return grid[filled_rows], np.asarray(lines)[filled_rows]


def unused_columns(grid: pl.DataFrame, header: Sequence[str | None]) -> list[str]:
    """The columns that have neither a name in the header nor a cell."""
    unnamed = [column for column, name in zip(grid, header, strict=True) if not (name or "").strip()]
    return [column.name for column in unnamed if column.null_count() == len(column)]
