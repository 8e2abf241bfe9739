"""The one reader of cells: fitted on a training column and stored, it reads files, frames and single rows alike."""

import math
import numbers
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any, ClassVar, Literal

import numpy as np
import polars as pl

from seuil.arrays import Floats
from seuil.errors import SeuilError, WarningLog
from seuil.inputs.columns import is_missing
from seuil.io.dates import DateFormat, clocks_as_dates
from seuil.io.durations import DurationFormat
from seuil.io.frames import plain_cell
from seuil.io.numbers import NumberFormat, Parsed, is_blank
from seuil.io.table import DateOrder, ReadOptions, Table, as_text, cell_text
from seuil.messages import say
from seuil.persistence.schema import stored

Role = Literal["number", "category", "date", "text"]
Flaw = Literal["empty", "constant", "identifier", "unsupported"]
ROLES: tuple[Role, ...] = ("number", "category", "date", "text")

# A column's cells: doubles with NaN for numbers and dates, and a String series with no null for the others.
Values = Any

# Each program spells these in its own way.
BOOLEANS = {
    spelling: word
    for word, spellings in (("true", ("True", "TRUE", "VRAI")), ("false", ("False", "FALSE", "FAUX")))
    for spelling in spellings
}


@stored("category_format")
@dataclass(frozen=True)
class CategoryFormat:
    """How a column of categories was written in training."""

    merged: bool  # whether it had several spellings of one value, such as `Yes` and `yes`, which share a feature


@stored("column")
@dataclass(frozen=True)
class Column:
    """A column, and how to read it. Durations and times of day have the role of numbers, and count seconds."""

    required: ClassVar[bool] = True  # whether new rows must have it

    name: str
    role: Role
    order: DateOrder | None = None
    format: NumberFormat | DurationFormat | DateFormat | CategoryFormat | None = None  # None if nothing is known of it

    @property
    def is_quantity(self) -> bool:
        """Whether its cells are read as doubles."""
        return self.role in ("number", "date")

    @property
    def quantity(self) -> str:
        """What a column of quantities holds: `number`, `duration` or `date`."""
        return "duration" if isinstance(self.format, DurationFormat) else self.role

    def kind_of_stray(self, text: str) -> str:
        """What a cell that could not be read is not, as the codes of messages name it: `unit`, or the `quantity`."""
        return "unit" if isinstance(self.format, NumberFormat) and self.format.has_other_sign(text) else self.quantity

    def read(self, table: Table) -> Values:
        """Its cells. A stray word among quantities counts as missing."""
        if self.is_quantity:
            return _finite(self._parse(table).values)
        text = as_text(table[self.name]).fill_null("")
        return text.replace(BOOLEANS) if self.role == "category" else text

    def read_checked(self, table: Table, warnings: WarningLog) -> Values:
        """Its cells, with a warning of stray words among quantities, or an error if most cells are such words."""
        if not self.is_quantity:
            return self.read(table)
        parsed = self._parse(table)
        strays = parsed.strays | np.isinf(parsed.values)
        if strays.any():
            row = int((parsed.strays if parsed.strays.any() else strays).argmax())
            value = as_text(table[self.name][row : row + 1]).item()
            found = {"place": table.place(self.name).at(row), "value": value, "count": int(strays.sum())}
            kind = self.kind_of_stray(value)
            if parsed.strays.sum() > max(2, len(table) / 2):
                raise SeuilError(f"not_{kind}s", **found)
            warnings.add(f"stray_in_{kind}s", **found)
        if parsed.doubt is not None:
            warnings.add(parsed.doubt.code, **parsed.doubt.values)
        return _finite(parsed.values)

    def read_cell(self, cell: object, options: ReadOptions) -> float | str:
        """What `read` gives for one cell, without Polars; but a stray word among quantities is refused."""
        if type(cell) is not str:
            cell = None if is_missing(cell) else plain_cell(cell)
        if not self.is_quantity:
            text = cell_text(cell)
            return BOOLEANS.get(text, text) if self.role == "category" else text
        if type(cell) not in (float, int) and is_blank(cell):
            return math.nan
        written, reader = _number_or_text(cell), self._reader
        if isinstance(reader, DateFormat):
            value = reader.parse_one(written, options, self.order)
        else:
            value = reader.parse_one(written, options)
        if math.isnan(value):
            kind = self.kind_of_stray(str(written))
            raise SeuilError(f"cell_not_a_{kind}", place=say("place_cell", column=self.name), value=cell)
        return value + 0.0 if math.isfinite(value) else math.nan

    @property
    def _reader(self) -> NumberFormat | DurationFormat | DateFormat:
        if isinstance(self.format, NumberFormat | DurationFormat | DateFormat):
            return self.format
        return DateFormat() if self.role == "date" else NumberFormat()

    def _parse(self, table: Table) -> Parsed:
        reader = self._reader
        if isinstance(reader, DateFormat):
            if self.format is None and table[self.name].dtype in (pl.Time, pl.Duration):
                return clocks_as_dates(table[self.name])
            return reader.parse(table, self.name, self.order)
        return reader.parse(table, self.name)


@stored("time_column")
@dataclass(frozen=True)
class TimeColumn(Column):
    """The column that put the training rows in order of time. New rows may lack it, and then its cells are missing."""

    required = False

    def read(self, table: Table) -> Values:
        """Its cells, all missing if the table has no such column or if it cannot be read."""
        return self.read_checked(table, WarningLog())

    def read_checked(self, table: Table, warnings: WarningLog) -> Values:
        """Its cells; or, with a warning, missing ones if the table has no such column or if it cannot be read."""
        try:
            return super().read_checked(table, warnings)
        except SeuilError:
            warnings.add("time_column_missing", name=self.name)
            return np.full(len(table), np.nan)


def read_number(name: str, cell: object, options: ReadOptions) -> Floats:
    """A cell that must hold a number, as a column of one row."""
    value = np.array([Column(name, "number").read_cell(cell, options)])
    if np.isnan(value[0]):
        raise SeuilError("empty_cell", place=say("place_cell", column=name))
    return value


def _finite(values: Floats) -> Floats:
    """Infinite values become missing, and −0 becomes 0."""
    return np.where(np.isfinite(values), values + 0.0, np.nan)


def _number_or_text(cell: object) -> float | str:
    """A cell as a double if it is a number, and else as a file would spell it."""
    if isinstance(cell, (float, int, numbers.Real, Decimal)):
        return float(cell)
    if isinstance(cell, timedelta):
        return f"{cell.total_seconds():f} s"
    return cell.isoformat() if isinstance(cell, date | time) else cell_text(cell)
