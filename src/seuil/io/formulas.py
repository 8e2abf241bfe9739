"""Cells that a spreadsheet would run as formulas. In the CSV that `predict` writes, an apostrophe disarms them."""

import polars as pl

_FORMULA_START = r"^(?:\s*[=@＝＠+\-＋－]|[\t\r])"
_SIGNED_NUMBER = r"^\s*[+\-]\p{Sc}?[\d\s.,'’]*(?:[eE][+\-]?\d+)?\s*[%\p{Sc}]?\s*$"


def escaped(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with an apostrophe before each cell and column name that would run as a formula."""
    cell = pl.col(pl.String)
    safe = pl.when(_is_formula(cell)).then(cell.str.replace("^", "'")).otherwise(cell)
    names = pl.DataFrame({"name": frame.columns}).select(safe).to_series()
    return frame.with_columns(safe).rename(dict(zip(frame.columns, names, strict=True)))


def unescaped(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame without the apostrophes that disarm its formulas, if it has the columns that `predict` writes."""
    prefixes = (name.removesuffix("decision") for name in frame.columns if name.endswith("decision"))
    if not any({f"{prefix}status", f"{prefix}reason"} <= set(frame.columns) for prefix in prefixes):
        return frame
    cell = pl.col(pl.String)
    bare = cell.str.strip_prefix("'")
    return frame.with_columns(pl.when(_is_formula(bare)).then(bare).otherwise(cell))


def _is_formula(cell: pl.Expr) -> pl.Expr:
    return cell.str.contains(_FORMULA_START) & ~cell.str.contains(_SIGNED_NUMBER)
