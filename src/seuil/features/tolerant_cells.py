"""Hashes of cells that outlast rounding and respelling, and the chance that another row has the same cell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from seuil.arrays import Floats, Hashes, Ints
from seuil.features.columns import Column, Values
from seuil.features.fingerprints import cell_hashes, occurrences, text_hashes
from seuil.io.date_grammar import DAY
from seuil.io.numbers import MISSING
from seuil.io.table import Table, name_key
from seuil.kernels.hashing import hash_texts, mix
from seuil.persistence.schema import stored

_SINGLE_DIGITS = 6  # the significant digits that single precision always keeps
_SINGLE_ERROR = 1.2e-7  # its relative error
_MOST_DECIMALS = 15


@stored("precision")
@dataclass(frozen=True)
class Precision:
    """How much of a cell counts."""

    decimals: int
    digits: int  # significant ones, where they are fewer than `decimals` would keep
    seconds: int = DAY  # moments are cut down to a multiple of this
    letters: int = 0  # only the first letters of a text count, or if negative the last; 0 for all
    folded: bool = True  # whether a category's case, accents, spaces and leading zeros are set aside


# From the coarsest, which outlasts the most, to the finest, which tells the most rows apart.
PRECISIONS = (
    Precision(0, 3),
    Precision(1, 3),
    Precision(2, 3),
    Precision(2, 6, seconds=60),
    Precision(3, 6, seconds=60),
    Precision(4, 6, seconds=60),
    Precision(6, 6, seconds=60),
    Precision(_MOST_DECIMALS, 11, seconds=1),
)
FINEST = PRECISIONS[-1]
AS_WRITTEN = replace(FINEST, folded=False)


@dataclass(frozen=True)
class TolerantCells:
    """A column's hashes at some precision.

    A number that lies halfway between two steps may have been rounded there from either side, so it has two hashes.
    """

    hashes: Hashes
    lower: Hashes  # that of the step below for a number that lies halfway, and else the same as `hashes`
    blank: Hashes  # the one hash of an empty cell


class CellReader:
    """A table's columns at any precision, each read and hashed once."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._values: dict[Column, Values] = {}
        self._exact: dict[Column, Hashes] = {}
        self._folded: dict[Column, pl.Series] = {}
        self._cells: dict[tuple[Column, object], TolerantCells] = {}
        self._chances: dict[tuple[Column, object], Floats] = {}

    def take(self, rows: Ints, columns: Sequence[Column]) -> "CellReader":
        """Some rows of some columns. These are read whole, since a few rows may not show their notation."""
        part = CellReader(self.table.take(rows))
        part._values = {column: self.values(column)[rows] for column in columns}
        return part

    def values(self, column: Column) -> Values:
        """The cells as a model reads them."""
        if column not in self._values:
            self._values[column] = column.read(self.table)
        return self._values[column]

    def exact(self, column: Column) -> Hashes:
        """The hashes of the cells as a model reads them."""
        if column not in self._exact:
            self._exact[column] = cell_hashes(column.name, self.values(column))
        return self._exact[column]

    def cells(self, column: Column, precision: Precision) -> TolerantCells:
        """The hashes of the cells at a precision."""
        key = column, _what_counts(column, precision)
        if key not in self._cells:
            self._cells[key] = self._hashed(column, precision)
        return self._cells[key]

    def names(self, column: Column, precision: Precision) -> Hashes:
        """The hashes of a column of ids or groups, with 0 for an empty cell."""
        cells = self.cells(column, precision)
        return np.where(cells.hashes == cells.blank, np.uint64(0), cells.hashes)

    def log_chances(self, column: Column, precision: Precision) -> Floats:
        """For each cell, the base-2 logarithm of the chance that a new row of the same source has the same one."""
        key = column, _what_counts(column, precision)
        if key not in self._chances:
            counts = occurrences(self.cells(column, precision).hashes)
            lone = self._lone_log_chance(column, precision, counts)
            self._chances[key] = np.where(counts > 1, np.log2(counts / len(counts)), lone)
        return self._chances[key]

    def _lone_log_chance(self, column: Column, precision: Precision, counts: Ints) -> Floats:
        """For a value that occurs once: Good and Turing's estimate, or less where the cell itself shows it rarer."""
        once, twice = int((counts == 1).sum()), int((counts == 2).sum())
        estimate = np.log2(min(1.0, (twice + 1) / max(once, 1)) / len(counts))
        own = np.zeros(len(counts))
        if column.role == "text":  # prose carries about a bit for each letter
            own = -self._text(column, precision).str.len_chars().to_numpy().astype(np.float64)
        elif column.role == "number" and once == len(counts) > 3:
            values = self.values(column)
            known = values[~np.isnan(values)]
            low, high = np.quantile(known, [0.25, 0.75])
            decimals = np.minimum(_decimals(values, precision), decimals_in_use(known))
            own = np.where(np.isnan(values), 0.0, -decimals * np.log2(10) - np.log2(high - low))
        return np.asarray(np.minimum(estimate, own))

    def _hashed(self, column: Column, precision: Precision) -> TolerantCells:
        name = hash_texts([name_key(column.name)])
        if column.role in ("category", "text"):
            hashes = mix(text_hashes(self._text(column, precision)) ^ name)
            return TolerantCells(hashes, hashes, mix(hash_texts([""]) ^ name))

        def hashed(numbers: Floats) -> Hashes:
            return mix(np.where(np.isnan(numbers), np.inf, numbers + 0.0).view(np.uint64) ^ name)

        values, blank = self.values(column), hashed(np.array([np.nan]))
        if column.role == "date":
            hashes = hashed(np.floor(values / precision.seconds))
            return TolerantCells(hashes, hashes, blank)
        upper, lower = _rounded(values, precision)
        return TolerantCells(hashed(upper), hashed(lower), blank)

    def _text(self, column: Column, precision: Precision) -> pl.Series:
        texts: pl.Series = self.values(column)
        if not precision.folded:
            return texts
        if column not in self._folded:
            distinct = texts.unique()
            self._folded[column] = texts.replace_strict(distinct, _folded(distinct, prose=column.role == "text"))
        texts = self._folded[column]
        if column.role != "text" or not precision.letters:
            return texts
        return texts.str.head(precision.letters) if precision.letters > 0 else texts.str.tail(-precision.letters)


def decimals_in_use(values: Floats) -> int:
    """The fewest decimals in which nine numbers of ten are written."""
    with np.errstate(over="ignore", invalid="ignore"):
        fitting = (d for d in range(_MOST_DECIMALS) if 10 * (values.round(d) == values).sum() >= 9 * len(values))
        return next(fitting, _MOST_DECIMALS)


def _what_counts(column: Column, precision: Precision) -> object:
    """The part of a precision that bears on a column."""
    if column.role == "number":
        return precision.decimals, precision.digits
    if column.role == "date":
        return precision.seconds
    return precision.folded, precision.letters if column.role == "text" else 0


def _folded(texts: pl.Series, prose: bool) -> pl.Series:
    """Texts without case, accents or spaces. Prose also loses its punctuation, and a code its leading zeros."""
    plain = texts.str.to_uppercase().str.to_lowercase().str.normalize("NFKD")  # by way of capitals, ß becomes ss
    if prose:
        return plain.str.replace_all(r"[^\p{L}\p{N}]+", "")
    plain = plain.set(plain.is_in(MISSING), "").str.replace_all(r"[\p{M}\s]+", "")
    return plain.str.replace(r"^0*(\d+)(?:\.0+)?$", "${1}")


def _decimals(values: Floats, precision: Precision) -> Floats:
    """For each number, the decimals to keep: −2 keeps hundreds."""
    with np.errstate(divide="ignore"):
        magnitudes = np.floor(np.log10(np.abs(values)))
    return np.asarray(np.fmin(precision.decimals, precision.digits - 1 - magnitudes))


def _rounded(values: Floats, precision: Precision) -> tuple[Floats, Floats]:
    """Numbers rounded with halves up, and with halves down. A half may be off by the error of single precision."""
    decimals = _decimals(values, precision)
    # Whole powers of ten are exact, so a step has the same bits from whichever side it is reached.
    power = 10.0 ** np.abs(decimals)
    times, over = np.where(decimals > 0, power, 1.0), np.where(decimals > 0, 1.0, power)
    steps = values * times / over
    slack = np.abs(steps) * (_SINGLE_ERROR if precision.digits <= _SINGLE_DIGITS else 1e-14)
    with np.errstate(over="ignore"):
        return np.floor(steps + 0.5 + slack) * over / times, np.ceil(steps - 0.5 - slack) * over / times
