"""The subsets of rows whose figures are also given apart: one for each value of some columns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from seuil.arrays import Array, ColumnLike, ColumnNames
from seuil.errors import Place, SeuilError
from seuil.inputs.labels import Labels, read_labels
from seuil.inputs.options import listed
from seuil.inputs.predictions import Predictions
from seuil.io.table import Table, as_text

MOST_SLICES = 1_000


@dataclass(frozen=True)
class Slices:
    """Each row's value in each column. A slice bears its value's name, after `column=` if there are several columns."""

    by_prefix: dict[str, Labels]

    @classmethod
    def of_array(cls, by: ColumnLike, rows: int, place: Place) -> Self:
        """The slices of one column, checked against the number of rows."""
        return cls({"": _checked(by, rows, place)})

    @classmethod
    def of_table(cls, table: Table, by: ColumnNames | None) -> Self | None:
        """The slices of the named columns; None if no column is named."""
        names = _found(table, by)
        columns = {
            f"{name}=" if len(names) > 1 else "": _checked(as_text(table[name]), len(table), table.place(name))
            for name in names
        }
        return cls(columns) if columns else None

    def take(self, rows: Array) -> Self:
        """The values of some rows."""
        return type(self)({prefix: values.take(rows) for prefix, values in self.by_prefix.items()})

    def split(self, predictions: Predictions) -> Iterator[tuple[str, Predictions]]:
        """Each slice's name and rows. Those with no value make a slice whose value is empty."""
        for prefix, values in self.by_prefix.items():
            order = np.argsort(values.codes, kind="stable")
            codes, starts = np.unique(values.codes[order], return_index=True)
            for code, rows in zip(codes, np.split(order, starts[1:]), strict=True):
                value = str(values.names[code]) if code >= 0 else ""
                yield prefix + value, replace(predictions.take(rows), warnings=[])


def sliced_by(table: Table, by: ColumnNames | None) -> str | None:
    """The named columns as the table spells them, joined by commas; None if there is none."""
    return ", ".join(_found(table, by)) or None


def _found(table: Table, by: ColumnNames | None) -> list[str]:
    return list(dict.fromkeys(table.find(name) for name in listed(by) if name != ""))


def _checked(by: ColumnLike, rows: int, place: Place) -> Labels:
    values = read_labels(by, place)
    if not isinstance(values, Labels) or len(values) != rows:
        raise SeuilError("lengths_differ", place=place.whole(), found=len(values), expected=rows)
    if len(values.names) > MOST_SLICES:
        raise SeuilError("too_many_slices", place=place.whole(), count=len(values.names), most=MOST_SLICES)
    return values
