"""The slices of a table, by what the `by` option names: a column, its bins, or several crossed."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from seuil.arrays import ColumnNames, Floats
from seuil.errors import SeuilError, WarningLog
from seuil.evaluation.binning import FEW_VALUES, PERIODS, DateBins, Histogram, NumberBins
from seuil.evaluation.slices import Slices, crossed, default_bins, slice_values
from seuil.execution.batches import Batches, InMemory, Position, add_present
from seuil.features.columns import Column, Role
from seuil.features.roles import infer_column
from seuil.inputs.labels import Labels
from seuil.inputs.options import listed, typed_number
from seuil.io.table import Table, as_text

_EACH = "each"
_SERIAL_DAY = r"^\d{4,5}(?:\.0+)?$"


@dataclass(frozen=True)
class SlicedColumn:
    """A column with its bins; or with none, and then each value is a slice."""

    name: str
    bins: NumberBins | DateBins | None = None

    def labels(self, table: Table) -> Labels:
        """Each row's slice."""
        if self.bins is None:
            return slice_values(as_text(table[self.name]), len(table), table.place(self.name))
        role: Role = "date" if isinstance(self.bins, DateBins) else "number"
        return self.bins.labels(_checked_values(table, infer_column(table, self.name, role)[0]))


@dataclass(frozen=True)
class Slicing:
    """For each use of the option, by its name in results, the columns that it crosses."""

    columns: dict[str, tuple[SlicedColumn, ...]]

    @classmethod
    def of(cls, head: Table, by: ColumnNames | None, batches: Batches[Table] | None = None) -> Self:
        """Settle the bins on all the `batches`, of which `head` has the columns; by default it is the only one."""
        uses = [[_column_and_bins(head, part) for part in _parts(head, str(use))] for use in listed(by) if use != ""]
        open_names = list(dict.fromkeys(name for use in uses for name, asked in use if asked is None))
        found: dict[str, NumberBins | DateBins | None] = {}
        if open_names:
            surveys = (batches or InMemory(head)).reduce(partial(_survey, open_names)).state
            found = {name: own.bins() for name, own in zip(open_names, surveys.columns, strict=True)} if surveys else {}
        distinct = list(dict.fromkeys(map(tuple, uses)))
        names = ["+".join(name for name, _ in use) for use in distinct]
        columns = {}
        for short, use in zip(names, distinct, strict=True):
            full = "+".join(name if asked is None else f"{name}:{asked}" for name, asked in use)
            columns[short if names.count(short) == 1 else full] = tuple(
                SlicedColumn(name, found.get(name) if asked is None else _asked_bins(asked)) for name, asked in use
            )
        return cls(columns)

    @property
    def names(self) -> list[str]:
        """Each use's columns as the table spells them, joined by `+`; with their bins, if two uses share them."""
        return list(self.columns)

    def slices(self, table: Table) -> Slices | None:
        """The slices of a table or of one of its batches; None if no column is named."""
        by_prefix = {}
        for name, own in self.columns.items():
            place = table.place(*(column.name for column in own))
            by_prefix[f"{name}=" if len(self.columns) > 1 else ""] = crossed([c.labels(table) for c in own], place)
        return Slices(by_prefix) if by_prefix else None


def _parts(table: Table, use: str) -> list[str]:
    """A column whose own name has a `+` is taken whole."""
    name, _, asked = use.rpartition(":")
    return [use] if table.has(use) or (table.has(name) and "+" not in asked) else use.split("+")


def _column_and_bins(table: Table, part: str) -> tuple[str, str | None]:
    """`age:25,40` as a column and the bins that are asked for."""
    name, _, asked = part.rpartition(":")
    return (table.find(part), None) if table.has(part) or not name else (table.find(name), asked.strip().lower())


def _asked_bins(asked: str) -> NumberBins | DateBins | None:
    if asked == _EACH:
        return None
    if asked in PERIODS:
        return DateBins(asked)
    edges = [typed_number(edge) for edge in asked.split(";" if ";" in asked else ",")]
    finite = [edge for edge in edges if edge is not None and np.isfinite(edge)]
    if len(finite) < len(edges) or (np.diff(finite) <= 0).any():
        raise SeuilError("bad_bins", value=asked)
    return NumberBins(tuple(finite))


def _checked_values(table: Table, column: Column) -> Floats:
    """A stray word counts as empty, but a column of them is refused."""
    values: Floats = column.read_checked(table, WarningLog())
    return values


@dataclass(frozen=True)
class _ColumnSurvey:
    """What batches show of a column."""

    values: frozenset[str]  # some of them: no more than tell that they are many
    roles: frozenset[str]
    histogram: Histogram | None
    serial_days: bool = True  # whether every filled cell is a spreadsheet's number for a whole day

    def __add__(self, other: "_ColumnSurvey") -> "_ColumnSurvey":
        values = frozenset(sorted(self.values | other.values)[: FEW_VALUES + 1])
        histogram = add_present(self.histogram, other.histogram)
        return _ColumnSurvey(values, self.roles | other.roles, histogram, self.serial_days and other.serial_days)

    def bins(self) -> NumberBins | DateBins | None:
        """None for a column of categories, or of few values. A few serial days get a bin each, named as a date."""
        if self.histogram is None or self.roles not in ({"number"}, {"date"}):
            return None
        if len(self.values) <= FEW_VALUES:
            return DateBins("day") if self.serial_days else None
        return default_bins(self.histogram, dates=self.roles == {"date"})


@dataclass(frozen=True)
class _Surveys:
    columns: list[_ColumnSurvey]

    def __add__(self, other: "_Surveys") -> "_Surveys":
        return _Surveys([one + two for one, two in zip(self.columns, other.columns, strict=True)])


def _survey(names: list[str], table: Table, _: Position) -> _Surveys:
    surveys = []
    for name in names:
        column, flaw = infer_column(table, name)
        if flaw in ("empty", "unsupported"):
            surveys.append(_ColumnSurvey(frozenset(), frozenset(), None))
            continue
        distinct: pl.Series = as_text(table[name].unique()).drop_nulls().unique()
        histogram, serial_days = None, False
        if column.is_quantity:
            cells = column.read(table)
            histogram = Histogram.of(cells, column.role == "date")
            if column.role == "date" and distinct.str.contains(_SERIAL_DAY).all():
                serial_days = int(np.isnan(cells).sum()) == as_text(table[name]).null_count()
        values = frozenset(distinct.head(FEW_VALUES + 1))
        surveys.append(_ColumnSurvey(values, frozenset([column.role]), histogram, serial_days))
    return _Surveys(surveys)
