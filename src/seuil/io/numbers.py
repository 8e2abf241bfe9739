"""Cells as numbers, however people write them: 1 234,5 or $1,234.50 or 12 % or (40)."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from seuil.arrays import Bools, Floats
from seuil.errors import SeuilError
from seuil.io.table import Table, as_text, first_true

MISSING = (
    *("?", "-", "--", "–", "—", ".", "na", "n/a", "n.a.", "n/d", "nd", "n.d.", "nc", "n/c", "nan", "null", "none"),
    *("#n/a", "#div/0!", "#value!", "#valeur!", "<na>", "\\n", "nat"),
)

_CURRENCY = r"(?i)\s*(?:US\$|\p{Sc}|\b(?:EUR|USD|GBP|CHF|CAD|XOF|XAF|MAD|euros?)\b)\s*"
_SPACED = r"^[+-]?\d{1,3}(?:[\s'’]\d{3})+(?:[.,]\d*)?\s*%?$"
_SAMPLE = 2_000


@dataclass(frozen=True)
class Parsed:
    """A column's values, NaN where missing, and the cells that hold something else."""

    values: Floats
    strays: Bools

    @classmethod
    def clean(cls, values: pl.Series) -> "Parsed":
        """A column in which every cell was understood."""
        return cls(values.cast(pl.Float64).to_numpy(), np.zeros(len(values), np.bool_))


def strict_numbers(table: Table, name: str) -> Floats:
    """A column that must hold a number in every row."""
    parsed = parse_numbers(table, name)
    absent = np.isnan(parsed.values)
    if absent.any():
        row = int(absent.argmax())
        cell = as_text(table[name][row : row + 1]).item()
        raise SeuilError("empty_cell" if cell is None else "not_a_number", place=table.place(name).at(row), value=cell)
    return parsed.values


def parse_numbers(table: Table, name: str) -> Parsed:
    """Read a column as numbers. A cell that could mean two numbers, such as 1,234, follows the cells around it."""
    column = table[name]
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return Parsed.clean(column)
    if column.dtype == pl.String and table.options.decimal != ",":
        plain = column.cast(pl.Float64, strict=False)
        if plain.null_count() == column.null_count() and (table.separator != ";" or not _may_be_grouped(column)):
            if table.notation.marks is not None and not table.options.decimal and (plain % 1 != 0).any():
                table.settled(name, ".")
            return Parsed.clean(plain)
    text = filled_text(column)
    cells = text.unique().drop_nulls()
    dot, comma = _both_readings(cells)
    doubtful = (dot != comma).fill_null(False)
    mark = table.options.decimal or _proven_mark(dot, comma)
    if doubtful.any() and not mark:
        mark = table.settled(name) or decimal_mark(table)
        if not mark and not cells.filter(dot.is_not_null() | comma.is_not_null()).str.contains(",").any():
            mark = "."
        elif not mark and table.separator == ";" and not cells.str.contains(".", literal=True).any():
            mark = ","
        elif not mark:
            row = first_true(text.is_in(cells.filter(doubtful).implode()))
            raise SeuilError("ambiguous_number", place=table.place(name).at(row), value=text[row])
    table.settled(name, mark)
    chosen = comma.fill_null(dot) if mark == "," else dot.fill_null(comma)
    values = text.replace_strict(cells, chosen, default=None, return_dtype=pl.Float64)
    return Parsed(values.to_numpy(), (values.is_null() & text.is_not_null()).to_numpy())


def filled_text(column: pl.Series) -> pl.Series:
    """Cells as text, with the usual spellings of a missing value made null."""
    text = as_text(column)
    return text.set(text.str.to_lowercase().is_in(MISSING).fill_null(False), None)


def number_share(cells: pl.Series) -> float:
    """The share of these texts that read as numbers."""
    dot, comma = _both_readings(cells)
    return 1 - dot.fill_null(comma).null_count() / max(len(cells), 1)


def decimal_mark(table: Table) -> str | None:
    """The decimal mark that the table's number columns prove, if they agree."""
    marks = set()
    for column in (table.frame.head(_SAMPLE) if table.notation.sample is None else table.notation.sample).select(
        pl.col(pl.String)
    ):
        cells = filled_text(column).drop_nulls()
        if number_share(cells.head(20)) > 0.8:
            marks.add(_proven_mark(*_both_readings(cells)))
    marks.discard(None)
    return marks.pop() if len(marks) == 1 else None


def _may_be_grouped(column: pl.Series) -> bool:
    """Whether every dot could separate thousands."""
    dotted = column.filter(column.str.contains(".", literal=True))
    grouped = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"
    return len(dotted) > 0 and dotted.head(_SAMPLE).str.contains(grouped).all() and dotted.str.contains(grouped).all()


def _proven_mark(dot: pl.Series, comma: pl.Series) -> str | None:
    only_dot, only_comma = (comma.is_null() & dot.is_not_null()).any(), (dot.is_null() & comma.is_not_null()).any()
    return None if only_dot == only_comma else "." if only_dot else ","


def _both_readings(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each cell's value with a decimal point, and with a decimal comma; null where it has no such reading."""
    bare = (
        pl.col("cell")
        .str.replace_many(list("０１２３４５６７８９．，－％"), list("0123456789.,-%"))
        .str.replace_all(_CURRENCY, "")
        .str.replace("^[−–]", "-")
        .str.replace(r"^(?:\((.+)\)|(.*\d)-)$", "-${1}${2}")
    )
    bare = pl.when(bare.str.contains(_SPACED)).then(bare.str.replace_all(r"[\s'’]", "")).otherwise(bare)

    def reading(decimal: str, thousands: str) -> pl.Expr:
        cell = pl.col("cell")
        grouped = rf"^[+-]?[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+(?:[{decimal}]\d*)?(?:e-2)?$"
        fits = ~cell.str.contains(thousands, literal=True) | cell.str.contains(grouped)
        digits = cell.str.replace_all(thousands, "", literal=True).str.replace(decimal, ".", literal=True)
        return pl.when(fits).then(digits.cast(pl.Float64, strict=False)).alias(decimal)

    # Written as an exponent, 85.3 % gives the same double as 0.853.
    frame = cells.to_frame("cell").select(bare.str.replace(r"\s*%$", "e-2"))
    dot, comma = frame.select(reading(".", ","), reading(",", "."))
    return dot, comma
