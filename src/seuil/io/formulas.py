"""Cells that a spreadsheet would run as formulas. In the CSV that `predict` writes, an apostrophe disarms them."""

import polars as pl

from seuil.io.selection import CHOSEN
from seuil.io.written_cells import each_column

_FORMULA_START = r"^(?:\s*[=@＝＠+\-＋－]|[\t\r])"
_SIGNED_NUMBER = r"^\s*[+\-]\p{Sc}?[\d\s.,'’]*(?:[eE][+\-]?\d+)?\s*[%\p{Sc}]?\s*$"
_NEGATIVE_DURATION = r"^-\d+:\d\d:\d\d(?:\.\d+)?$"


def escaped(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with an apostrophe before each cell and column name that would run as a formula."""
    safe = each_column(frame, _escaped_column)
    safe.columns = _escaped_column(pl.Series(frame.columns, dtype=pl.String)).to_list()
    return safe


def unescaped(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame without the apostrophes that disarm its formulas, if `predict` or `label` wrote it."""
    prefixes = (name.removesuffix("decision") for name in frame.columns if name.endswith("decision"))
    has_answers = any({f"{prefix}status", f"{prefix}reason"} <= set(frame.columns) for prefix in prefixes)
    if not has_answers and CHOSEN not in frame.columns:
        return frame
    return each_column(frame, _unescaped_column)


def _escaped_column(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column
    is_formula = _is_formula(column)
    return ("'" + column).zip_with(is_formula, column) if is_formula.any() else column


def _unescaped_column(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column
    bare = column.str.strip_prefix("'")
    return bare.zip_with(_is_formula(bare), column)


def _is_formula(cells: pl.Series) -> pl.Series:
    starts_as_one = cells.str.contains(_FORMULA_START).fill_null(False)
    if not starts_as_one.any():
        return starts_as_one
    return starts_as_one & ~cells.str.contains(f"{_SIGNED_NUMBER}|{_NEGATIVE_DURATION}")
