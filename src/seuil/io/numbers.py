"""Cells as numbers. One that could be two, such as 1,234, follows its column, then its file, then training."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from seuil.arrays import Bools, Floats
from seuil.errors import SeuilError
from seuil.io.number_grammar import UNIT, number_readings, sign_of
from seuil.io.shapes import read_text, read_texts
from seuil.io.table import ReadOptions, Table, as_text, cell_text, first_row_among
from seuil.messages import Message, say
from seuil.persistence.schema import stored

MISSING = (
    *("?", "-", "--", "–", "—", ".", "na", "n/a", "n.a.", "n/d", "nd", "n.d.", "nc", "n/c", "nan", "null", "none"),
    *("#n/a", "#div/0!", "#value!", "#valeur!", "<na>", "\\n", "nat"),
)
# What a column of 0 and 1 becomes in a program that has booleans.
_FLAGS = {"true": 1.0, "vrai": 1.0, "false": 0.0, "faux": 0.0}

_PLAIN = r"^-?[0-9]{{1,99}}(?:[{marks}][0-9]+)?$"
_PROVEN_COMMA = r",(?:[0-9]{1,2}|[0-9]{4,})$|^-?(?:0|[0-9]{4,}),"  # it cannot separate thousands

_SAMPLE_ROWS = 2_000
# A column is taken for one of numbers when more than this share of its first cells are numbers.
_PROBED_CELLS = 20
_MIN_NUMBER_SHARE = 0.8
_SMALL = 100  # no one expects thousands in a column whose values all stayed under this


@dataclass(frozen=True)
class Parsed:
    """A column's values, NaN where missing, and the cells that hold something else."""

    values: Floats
    strays: Bools
    notation: str | None = None  # the decimal mark or the date order that the cells had, if one mattered
    doubt: Message | None = None  # a warning that some cells were not read as in training
    signs: tuple[str, ...] = ()  # of currency or percent, that its numbers had

    @classmethod
    def clean(cls, values: Floats) -> Self:
        """A column in which every cell was understood."""
        return cls(values, np.zeros(len(values), np.bool_))

    @classmethod
    def from_distinct(cls, text: pl.Series, cells: pl.Series, readings: Floats) -> Self:
        """A column of text, given its distinct cells and the value of each: NaN for one that was not understood."""
        values = text.replace_strict(cells, pl.Series(readings), default=None, return_dtype=pl.Float64).to_numpy()
        return cls(values, np.isnan(values) & text.is_not_null().to_numpy())

    def completed(self, others: Floats) -> Self:
        """The column with another reading of its stray cells, where that has a value."""
        return replace(self, values=np.where(self.strays, others, self.values), strays=self.strays & np.isnan(others))


@stored("number_format")
@dataclass(frozen=True)
class NumberFormat:
    """How a column of numbers was written in training. With its defaults, nothing is known of that."""

    decimal: str | None = None
    grouped: bool = False  # whether the other mark separated thousands
    small: bool = False  # whether all the values were far under a thousand
    flags: bool = False  # whether they were all 0 or 1
    unit: str | None = None  # of measure, which cells may end in
    signs: tuple[str, ...] = ()  # of currency or percent. If it had some, a cell with another is no value of it

    @classmethod
    def fit(cls, table: Table, name: str, unit: str | None = None) -> Self:
        """The format of a table's column."""
        parsed = cls(unit=unit).parse(table, name)
        known = parsed.values[np.isfinite(parsed.values)]
        small = len(known) > 0 and bool(np.abs(known).max() < _SMALL)
        grouped = False
        if parsed.notation and not small and table[name].dtype == pl.String:
            thousands = "," if parsed.notation == "." else "."
            grouped = table[name].str.contains(rf"\d[{thousands}]\d{{3}}").any()
        flags = small and bool(((known == 0) | (known == 1)).all())
        return cls(parsed.notation, grouped, small, flags, unit, parsed.signs)

    def has_other_sign(self, text: str) -> bool:
        """Whether a cell has a sign of currency or percent, and training had only others."""
        return bool(self.signs) and sign_of(text) not in ("", *self.signs)

    def parse(self, table: Table, name: str) -> Parsed:
        """A column's cells, as numbers."""
        column, options = table[name], table.options
        if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
            return Parsed.clean(column.cast(pl.Float64).to_numpy())
        learnt = self.decimal or options.usual_decimal
        plain = _plain_numbers(table, column, learnt)
        if plain is not None:
            mark = "." if column.str.contains(".", literal=True).any() else None
            if not options.decimal and table.notation.marks is not None and (plain % 1 != 0).any():
                table.record_notation(name, ".")
            return replace(Parsed.clean(plain.to_numpy()), notation=mark)
        if (options.decimal or learnt) != "." and (plain := _plain_comma_numbers(column)) is not None:
            table.record_notation(name, ",")
            return replace(Parsed.clean(plain.to_numpy()), notation=",")

        text = filled_text(column)
        cells = text.unique().drop_nulls()
        dot, comma = read_texts(cells, partial(number_readings, unit=self.unit), 2)
        signs = _signs(cells)
        if self.signs:
            foreign = ~signs.is_in(["", *self.signs]).to_numpy()
            dot[foreign] = comma[foreign] = np.nan
        ambiguous = cells.filter(pl.Series(~np.isnan(dot) & ~np.isnan(comma) & (dot != comma)))
        mark, doubt = options.decimal or _proven_mark(dot, comma), None
        if len(ambiguous):
            marks = {mark for mark in ".," if ambiguous.str.contains(mark, literal=True).any()}
            expected = self._expected_mark(marks, options, table.separator)
            # A column that differed from its file in training does not follow the file now.
            own = expected if self.decimal not in (None, options.usual_decimal) else None
            mark = mark or table.earlier_notation(name) or own or decimal_mark(table) or expected
            row = first_row_among(text, ambiguous)
            if not mark:
                raise SeuilError("ambiguous_number", place=table.place(name).at(row), value=text[row])
            if learnt and mark != expected and not options.decimal:
                doubt = say("other_decimal", place=table.place(name).whole(), now=mark, before=learnt)
        if mark:
            table.record_notation(name, mark)
        values = _chosen(dot, comma, mark)
        if self.flags and np.isnan(values).any():
            words = cells.str.to_lowercase().replace_strict(_FLAGS, default=np.nan, return_dtype=pl.Float64)
            values = np.where(np.isnan(values), words.to_numpy(), values)
        used = sorted(signs.filter(pl.Series(np.abs(values) > 0)).unique())
        named = tuple(filter(None, used))
        if len(used if "%" in used else named) > 1:  # 12 beside 12 % is a hundred times as much
            one, other = (cells.filter((signs == sign) & pl.Series(np.abs(values) > 0)).min() for sign in used[-2:])
            doubt = doubt or say("mixed_signs", place=table.place(name).whole(), one=one, other=other)
        return replace(Parsed.from_distinct(text, cells, values), notation=mark, doubt=doubt, signs=named)

    def parse_one(self, cell: str | float, options: ReadOptions) -> float:
        """One cell, as a number; NaN if it is none, or could be two."""
        if not isinstance(cell, str):
            return cell
        if self.flags and cell.lower() in _FLAGS:
            return _FLAGS[cell.lower()]
        if self.has_other_sign(cell):
            return np.nan
        dot, comma = read_text(cell, partial(number_readings, unit=self.unit), 2)
        mark = options.decimal
        if not mark and abs(dot[0]) > 0 and abs(comma[0]) > 0 and dot[0] != comma[0]:
            mark = self._expected_mark({"," if "," in cell else "."}, options, None)
            if not mark:
                return np.nan
        return float(_chosen(dot, comma, mark)[0])

    def _expected_mark(self, marks: set[str], options: ReadOptions, separator: str | None) -> str | None:
        """The decimal mark of ambiguous cells that have these marks, when nothing in their file proves one."""
        if self.small and len(marks) == 1:
            return next(iter(marks))
        if marks == {","} and separator == ";" and not self.grouped:
            return ","
        return self.decimal or options.usual_decimal or ("." if marks == {"."} else None)


def parse_numbers(table: Table, name: str) -> Parsed:
    """Read as numbers a column whose format was not learnt."""
    return NumberFormat().parse(table, name)


def strict_numbers(table: Table, name: str) -> Floats:
    """A column that must hold a number in every row."""
    parsed = parse_numbers(table, name)
    absent = np.isnan(parsed.values)
    if absent.any():
        row = int(absent.argmax())
        cell = as_text(table[name][row : row + 1]).item()
        raise SeuilError("empty_cell" if cell is None else "not_a_number", place=table.place(name).at(row), value=cell)
    return parsed.values


def filled_text(column: pl.Series) -> pl.Series:
    """Cells as text, with the common spellings of a missing value made null."""
    text = as_text(column)
    return text.set(text.str.to_lowercase().is_in(MISSING).fill_null(False), None)


def is_blank(cell: object) -> bool:
    """Whether one cell is missing, as `filled_text` would find, but without Polars."""
    return cell_text(cell).lower() in ("", *MISSING)


def distinct_texts(column: pl.Series) -> pl.Series:
    """The distinct cells of a column that are not missing, as text."""
    return filled_text(column).unique().drop_nulls()


def are_numbers(cells: pl.Series, unit: str | None = None) -> Bools:
    """Which of these texts read as numbers."""
    if cells.str.contains(_PLAIN.format(marks=".,")).all():
        return np.ones(len(cells), np.bool_)
    return np.asarray(~np.isnan(read_texts(cells, partial(number_readings, unit=unit), 2)).all(axis=0))


def number_share(cells: pl.Series) -> float:
    """The share of these texts that read as numbers."""
    return float(are_numbers(cells).mean()) if len(cells) else 1.0


def shared_unit(cells: pl.Series) -> str | None:
    """The unit of measure that follows the number in some of these texts, if no other does."""
    units = cells.str.extract_groups(UNIT).struct.unnest().select(pl.coalesce(pl.all())).to_series().drop_nulls()
    return units.sort()[0] if units.str.to_lowercase().n_unique() == 1 else None


def decimal_mark(table: Table) -> str | None:
    """The decimal mark that the table's number columns prove, if they agree."""
    notation = table.notation
    rows = table.frame if notation.sample is None else notation.sample
    if notation.surveyed is not rows:
        marks = {_column_mark(column) for column in rows.head(_SAMPLE_ROWS)} - {None}
        notation.proven_mark, notation.surveyed = marks.pop() if len(marks) == 1 else None, rows
    return notation.proven_mark


def _column_mark(column: pl.Series) -> str | None:
    """The decimal mark that a column proves, if it is one of numbers."""
    column = column.alias("cells")  # Polars takes a name such as `^a$` for a pattern
    if column.dtype != pl.String or not column.str.contains(r"[.,]\d").any():
        return None
    if _plain_comma_numbers(column) is not None:
        return ","
    if column.str.contains(r"^-?\d+(?:\.\d+)?$").all() and column.str.contains(r"\.(?:\d\d?|\d{4,})$").any():
        return "."
    cells = filled_text(column).drop_nulls()
    if number_share(cells.head(_PROBED_CELLS)) <= _MIN_NUMBER_SHARE:
        return None
    return _proven_mark(*read_texts(cells, number_readings, 2))


def _plain_numbers(table: Table, column: pl.Series, learnt: str | None) -> pl.Series | None:
    """The fast path: a column of text cast to doubles, or None if a cast could lose or misread a cell."""
    if column.dtype != pl.String or table.options.decimal == ",":
        return None
    values = column.cast(pl.Float64, strict=False)
    if values.null_count() != column.null_count() or values.is_infinite().any():
        return None
    if learnt == "," or table.separator == ";":
        dotted = column.filter(column.str.contains(".", literal=True))
        grouped = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"
        if learnt == "," and dotted.str.contains(grouped).any():
            return None
        # The first rows nearly always say no, which saves a pass over the rest.
        if len(dotted) and all(part.str.contains(grouped).all() for part in (dotted.head(_SAMPLE_ROWS), dotted)):
            return None
    return values


def _plain_comma_numbers(column: pl.Series) -> pl.Series | None:
    """The fast path for a column of bare numbers that proves a decimal comma; None for any other."""
    if column.dtype != pl.String or not column.str.contains(_PLAIN.format(marks=",")).all():
        return None
    if not column.str.contains(_PROVEN_COMMA).any():
        return None
    return column.str.replace(",", ".", literal=True).cast(pl.Float64)


def _signs(cells: pl.Series) -> pl.Series:
    """Each text's sign of currency or percent."""
    words = cells.str.replace_all(r"[\d.,\s'’()+-]+", " ")
    kinds = words.unique()
    return words.replace_strict(kinds, pl.Series([sign_of(kind) for kind in kinds], dtype=pl.String))


def _chosen(dot: Floats, comma: Floats, mark: str | None) -> Floats:
    """Each cell's reading with a decimal mark, or else its only reading."""
    first, second = (comma, dot) if mark == "," else (dot, comma)
    return np.where(np.isnan(first), second, first)


def _proven_mark(dot: Floats, comma: Floats) -> str | None:
    """The decimal mark that some cell needs in order to be a number, unless another cell needs the other."""
    needs_dot = (np.isnan(comma) & ~np.isnan(dot)).any()
    needs_comma = (np.isnan(dot) & ~np.isnan(comma)).any()
    if needs_dot == needs_comma:
        return None
    return "." if needs_dot else ","
