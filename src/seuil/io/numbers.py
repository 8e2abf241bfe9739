"""Cells as numbers, however people write them: 1 234,5 or $1,234.50 or 12 % or (40)."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from seuil.arrays import Bools, Floats
from seuil.errors import SeuilError
from seuil.io.table import Table, as_text, first_row_among

MISSING = (
    *("?", "-", "--", "–", "—", ".", "na", "n/a", "n.a.", "n/d", "nd", "n.d.", "nc", "n/c", "nan", "null", "none"),
    *("#n/a", "#div/0!", "#value!", "#valeur!", "<na>", "\\n", "nat"),
)

_CURRENCY = r"(?i)\s*(?:US\$|\p{Sc}|\b(?:EUR|USD|GBP|CHF|CAD|XOF|XAF|MAD|euros?)\b)\s*"
_SPACED_THOUSANDS = r"^[+-]?\d{1,3}(?:[\s'’]\d{3})+(?:[.,]\d*)?\s*%?$"
_SAMPLE_ROWS = 2_000
# A column is taken for one of numbers when more than this share of its first cells are numbers.
_PROBED_CELLS = 20
_MIN_NUMBER_SHARE = 0.8


@dataclass(frozen=True)
class Parsed:
    """A column's values, NaN where missing, and the cells that hold something else."""

    values: Floats
    strays: Bools

    @classmethod
    def clean(cls, values: pl.Series) -> "Parsed":
        """A column in which every cell was understood."""
        return cls(values.cast(pl.Float64).to_numpy(), np.zeros(len(values), np.bool_))

    @classmethod
    def from_distinct(cls, text: pl.Series, cells: pl.Series, readings: pl.Series) -> "Parsed":
        """A column of text, given its distinct cells and the value of each: null for one that was not understood."""
        values = text.replace_strict(cells, readings, default=None, return_dtype=pl.Float64)
        strays = values.is_null() & text.is_not_null()
        return cls(values.to_numpy(), strays.to_numpy())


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
    plain = _plain_numbers(table, column)
    if plain is not None:
        in_batches = table.notation.marks is not None
        if in_batches and not table.options.decimal and (plain % 1 != 0).any():
            table.record_notation(name, ".")
        return Parsed.clean(plain)

    text = filled_text(column)
    cells = text.unique().drop_nulls()
    dot, comma = _both_readings(cells)
    ambiguous = (dot != comma).fill_null(False)
    mark = table.options.decimal or _proven_mark(dot, comma)
    if not mark and ambiguous.any():
        mark = table.earlier_notation(name) or decimal_mark(table) or _likely_mark(cells, dot, comma, table.separator)
        if not mark:
            row = first_row_among(text, cells.filter(ambiguous))
            raise SeuilError("ambiguous_number", place=table.place(name).at(row), value=text[row])
    if mark:
        table.record_notation(name, mark)
    chosen = comma.fill_null(dot) if mark == "," else dot.fill_null(comma)
    return Parsed.from_distinct(text, cells, chosen.set(_too_large(cells, chosen), None))


def _plain_numbers(table: Table, column: pl.Series) -> pl.Series | None:
    """The fast path: a column of text cast to doubles, or None if a cast would lose or misread a cell."""
    if column.dtype != pl.String or table.options.decimal == ",":
        return None
    values = column.cast(pl.Float64, strict=False)
    if values.null_count() != column.null_count() or _too_large(column, values).any():
        return None
    if table.separator == ";" and _may_be_grouped(column):
        return None
    return values


def _too_large(cells: pl.Series, values: pl.Series) -> pl.Series:
    """Which cells are written as a finite number that no double can hold: `1e400`, but not `inf`."""
    infinite = values.is_infinite().fill_null(False)
    return infinite & cells.str.contains(r"\d") if infinite.any() else infinite


def _likely_mark(cells: pl.Series, dot: pl.Series, comma: pl.Series, separator: str | None) -> str | None:
    """The decimal mark when nothing proves one: a dot if no number has a comma, a comma in a file of semicolons."""
    numbers = cells.filter(dot.is_not_null() | comma.is_not_null())
    if not numbers.str.contains(",").any():
        return "."
    if separator == ";" and not cells.str.contains(".", literal=True).any():
        return ","
    return None


def filled_text(column: pl.Series) -> pl.Series:
    """Cells as text, with the common spellings of a missing value made null."""
    text = as_text(column)
    return text.set(text.str.to_lowercase().is_in(MISSING).fill_null(False), None)


def number_share(cells: pl.Series) -> float:
    """The share of these texts that read as numbers."""
    dot, comma = _both_readings(cells)
    return 1 - dot.fill_null(comma).null_count() / max(len(cells), 1)


def decimal_mark(table: Table) -> str | None:
    """The decimal mark that the table's number columns prove, if they agree."""
    marks = set()
    sample = table.frame.head(_SAMPLE_ROWS) if table.notation.sample is None else table.notation.sample
    for column in sample.select(pl.col(pl.String)):
        cells = filled_text(column).drop_nulls()
        if number_share(cells.head(_PROBED_CELLS)) > _MIN_NUMBER_SHARE:
            marks.add(_proven_mark(*_both_readings(cells)))
    marks.discard(None)
    return marks.pop() if len(marks) == 1 else None


def _may_be_grouped(column: pl.Series) -> bool:
    """Whether a column has dots, and every one could separate thousands."""
    dotted = column.filter(column.str.contains(".", literal=True))
    if not len(dotted):
        return False
    grouped = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"
    # The first rows nearly always say no, which saves a pass over the rest.
    return dotted.head(_SAMPLE_ROWS).str.contains(grouped).all() and dotted.str.contains(grouped).all()


def _proven_mark(dot: pl.Series, comma: pl.Series) -> str | None:
    """The decimal mark that some cell needs in order to be a number, unless another cell needs the other."""
    needs_dot = (comma.is_null() & dot.is_not_null()).any()
    needs_comma = (dot.is_null() & comma.is_not_null()).any()
    if needs_dot == needs_comma:
        return None
    return "." if needs_dot else ","


def _both_readings(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each cell's value with a decimal point, and with a decimal comma; null where it has no such reading."""
    bare = (
        pl.col("cell")
        .str.replace_many(list("０１２３４５６７８９．，－％"), list("0123456789.,-%"))
        .str.replace_all(_CURRENCY, "")
        .str.replace("^[−–]", "-")
        .str.replace(r"^(?:\((.+)\)|(.*\d)-)$", "-${1}${2}")  # accountants write -40 as (40) or 40-
    )
    bare = pl.when(bare.str.contains(_SPACED_THOUSANDS)).then(bare.str.replace_all(r"[\s'’]", "")).otherwise(bare)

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
