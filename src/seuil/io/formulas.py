"""Cells that a spreadsheet would run as formulas. In the CSV that `predict` writes, an apostrophe disarms them."""

import polars as pl

_START = r"^(?:\s*[=@＝＠+\-＋－]|[\t\r])"
_SIGNED_NUMBER = r"^\s*[+\-]\p{Sc}?[\d\s.,'’]*(?:[eE][+\-]?\d+)?\s*[%\p{Sc}]?\s*$"


def escaped(frame: pl.DataFrame) -> pl.DataFrame:
    """With an apostrophe before each such cell and column name."""
    cell = pl.col(pl.String)
    safe = pl.when(_runs(cell)).then(cell.str.replace("^", "'")).otherwise(cell)
    names = pl.DataFrame({"name": frame.columns}).select(safe).to_series()
    return frame.with_columns(safe).rename(dict(zip(frame.columns, names, strict=True)))


def unescaped(frame: pl.DataFrame) -> pl.DataFrame:
    """Undo that, in a table that has the columns of `predict`."""
    starts = (name.removesuffix("decision") for name in frame.columns if name.endswith("decision"))
    if not any({f"{start}status", f"{start}reason"} <= set(frame.columns) for start in starts):
        return frame
    cell = pl.col(pl.String)
    bare = cell.str.strip_prefix("'")
    return frame.with_columns(pl.when(_runs(bare)).then(bare).otherwise(cell))


def _runs(cell: pl.Expr) -> pl.Expr:
    return cell.str.contains(_START) & ~cell.str.contains(_SIGNED_NUMBER)
