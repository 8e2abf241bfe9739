"""The subsets of rows whose figures are also given apart: one for each value of some columns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from seuil.arrays import Array, ColumnLike
from seuil.errors import Place, SeuilError
from seuil.inputs.labels import Labels, read_labels
from seuil.inputs.predictions import Predictions

MOST_SLICES = 1_000


@dataclass(frozen=True)
class Slices:
    """Each row's value in each column. A slice bears its value's name, after `column=` if there are several columns."""

    by_prefix: dict[str, Labels]

    @classmethod
    def of_array(cls, by: ColumnLike, rows: int, place: Place) -> Self:
        """The slices of one column, checked against the number of rows."""
        return cls({"": slice_values(by, rows, place)})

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


def slice_values(by: ColumnLike, rows: int, place: Place) -> Labels:
    """One column's values, checked against the number of rows and the most slices allowed."""
    values = read_labels(by, place)
    if not isinstance(values, Labels) or len(values) != rows:
        raise SeuilError("lengths_differ", place=place.whole(), found=len(values), expected=rows)
    if len(values.names) > MOST_SLICES:
        raise SeuilError("too_many_slices", place=place.whole(), count=len(values.names), most=MOST_SLICES)
    return values
