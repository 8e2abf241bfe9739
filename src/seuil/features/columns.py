"""What each column is (number, category, date or text), and its cells read as that."""

import re
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
import polars as pl

from seuil.arrays import Floats
from seuil.errors import SeuilError, WarningLog
from seuil.io.dates import date_share, parse_dates
from seuil.io.numbers import Parsed, filled_text, number_share, parse_numbers
from seuil.io.table import DateOrder, Table, as_text
from seuil.persistence.schema import stored

Role = Literal["number", "category", "date", "text"]
Flaw = Literal["empty", "constant", "identifier", "unsupported"]
ROLES: tuple[Role, ...] = ("number", "category", "date", "text")

# A column's cells: doubles with NaN for numbers and dates, and a String series with no null for the others.
Values = Any

_SAMPLE = 1_000
_MOSTLY = 0.95
_IDENTIFIER_NAME = re.compile(
    r"(?i:^|[\W_])(?i:id|uuid|guid|index|key|ref|n°|identifiant|matricule)(?:$|[\W_])|[a-z]I[dD]$"
)


@stored("column")
@dataclass(frozen=True)
class Column:
    """A column, and how to read it."""

    required: ClassVar[bool] = True  # whether new rows must have it

    name: str
    role: Role
    order: DateOrder | None = None

    def read(self, table: Table) -> Values:
        """Its cells. A stray word among numbers or dates counts as missing."""
        if self.role in ("number", "date"):
            return _finite(self._parse(table).values)
        text = as_text(table[self.name]).fill_null("")
        return text.replace(BOOLEANS) if self.role == "category" else text

    def read_checked(self, table: Table, warnings: WarningLog) -> Values:
        """Its cells, with a warning of stray words among numbers or dates, or an error if most cells are such words."""
        if self.role not in ("number", "date"):
            return self.read(table)
        parsed = self._parse(table)
        if strays := int(parsed.strays.sum()):
            row = int(parsed.strays.argmax())
            found = {"place": table.place(self.name).at(row), "value": table[self.name][row], "count": strays}
            if strays > max(2, len(table) / 2):
                raise SeuilError(f"not_{self.role}s", **found)
            warnings.add(f"stray_in_{self.role}s", **found)
        return _finite(parsed.values)

    def _parse(self, table: Table) -> Parsed:
        if self.role == "number":
            return parse_numbers(table, self.name)
        return parse_dates(table, self.name, self.order)[0]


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


def _finite(values: Floats) -> Floats:
    """Infinite values become missing, and −0 becomes 0."""
    return np.where(np.isfinite(values), values + 0.0, np.nan)


# Each program spells these in its own way.
BOOLEANS = {
    spelling: word
    for word, spellings in (("true", ("True", "TRUE", "VRAI")), ("false", ("False", "FALSE", "FAUX")))
    for spelling in spellings
}


def infer_column(table: Table, name: str, role: Role | None = None) -> tuple[Column, Flaw | None]:
    """A column's role, unless it is given, and why it would be of no use to a model."""
    cells = table[name]
    inner = cells.dtype.inner if isinstance(cells.dtype, pl.List | pl.Array) else pl.String
    if cells.dtype in (pl.Binary, pl.Object, pl.Struct, pl.Duration) or not (inner == pl.String or inner.is_integer()):
        return Column(name, "category"), "unsupported"
    column = Column(name, role or _role(table, name))
    if column.role == "date":
        column = replace(column, order=parse_dates(table, name)[1])
    values = column.read(table)
    numeric = column.role in ("number", "date")
    filled = pl.Series(values).drop_nans() if numeric else values.filter(values != "")
    distinct = filled.n_unique()
    if distinct == 0 or (distinct == 1 and len(filled) == len(cells)):
        return column, "constant" if distinct else "empty"
    return column, "identifier" if role is None and _identifies(column, filled, distinct) else None


def _role(table: Table, name: str) -> Role:
    cells = table[name]
    if cells.dtype.is_numeric():
        return "number"
    if cells.dtype in (pl.Date, pl.Datetime):
        return "date"
    if cells.dtype.is_nested():
        return "text"
    text = filled_text(cells).drop_nulls()
    if not len(text):
        return "category"
    # Evenly spaced in sorted order: the sample does not depend on the order of the rows.
    sample = text.sort().gather_every(max(1, len(text) // _SAMPLE))
    share = number_share(sample)
    # A word or two among numbers is a slip; but 1, 2, 3, "more" is a scale.
    few_slips = (1 - share) * len(text) < min(2.5, len(text) / 8)
    if share == 1 or (share >= _MOSTLY and sample.n_unique() > 12) or few_slips:
        codes = sample.str.contains(r"^0\d{2,}$").any() and sample.str.len_chars().n_unique() == 1
        return "category" if codes else "number"
    if date_share(sample) >= min(_MOSTLY, max(0.75, 1 - 2 / len(text))):
        return "date"
    words = sample.str.count_matches(r"\s+|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]").to_numpy().mean() + 1
    distinct = text.n_unique()
    varied = distinct > min(100, len(text) / 2)
    mostly_distinct = distinct > len(text) / 2
    if words >= 6 or (words >= 2.5 and varied) or (words >= 1.5 and mostly_distinct):
        return "text"
    return "category"


def _identifies(column: Column, filled: pl.Series, distinct: int) -> bool:
    """Nearly every row has its own value, and the values are codes or a numbering rather than measures."""
    named = bool(_IDENTIFIER_NAME.search(column.name))
    if distinct < 0.9 * len(filled) or distinct < (8 if named else 30) or column.role in ("date", "text"):
        return False
    if column.role == "category":
        return True
    values = filled.to_numpy()
    if not (values == values.round()).all():
        return False
    return named or bool(distinct == len(values) and np.ptp(values) < 2 * distinct)
