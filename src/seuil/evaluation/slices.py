"""The subsets of rows whose figures are also given apart: one for each value of some columns."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from seuil.arrays import Array, ColumnLike, Label
from seuil.errors import Place, SeuilError
from seuil.evaluation.binning import FEW_VALUES, DateBins, Histogram, NumberBins
from seuil.inputs.columns import as_array, is_polars
from seuil.inputs.labels import Labels, read_labels
from seuil.inputs.predictions import Predictions

MOST_SLICES = 1_000
_NUMBER_SLICES = 5
_DATE_SLICES = 12  # at most


@dataclass(frozen=True)
class Slices:
    """Each row's value in each column. A slice bears its value's name, after `column=` if there are several columns."""

    by_prefix: dict[str, Labels]

    @classmethod
    def of_array(cls, by: ColumnLike, rows: int, place: Place, whole: bool = True) -> Self:
        """The slices of one column, checked against the number of rows. If it is `whole`, many values are binned."""
        bins = _binned(by, place) if whole else None
        return cls({"": slice_values(by if bins is None else bins, rows, place)})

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


def slice_values(by: ColumnLike | Labels, rows: int, place: Place) -> Labels:
    """One column's values, checked against the number of rows and the most slices allowed."""
    values = read_labels(by, place)
    if not isinstance(values, Labels) or len(values) != rows:
        raise SeuilError("lengths_differ", place=place.whole(), found=len(values), expected=rows)
    if len(values.names) > MOST_SLICES:
        raise SeuilError("too_many_slices", place=place.whole(), count=len(values.names), most=MOST_SLICES)
    return values


def crossed(columns: Sequence[Labels], place: Place) -> Labels:
    """Each combination of several columns' values that some row has, such as `north + [25, 40)`."""
    if len(columns) == 1:
        return columns[0]
    combinations, codes = np.unique([own.codes.astype(np.int64) for own in columns], axis=1, return_inverse=True)
    names: list[Label] = [
        " + ".join(str(own.names[code]) if code >= 0 else "∅" for own, code in zip(columns, row, strict=True))
        for row in combinations.T.tolist()
    ]
    return slice_values(Labels(names, codes.ravel()), len(columns[0]), place)


def slice_order(name: str) -> list[object]:
    """Sorts the names of slices as their bins run, and otherwise as text."""
    pieces: list[object] = [*re.split(r"(?:\[|≥ )(-?\d+(?:\.\d+)?(?:e[+-]\d+)?)", name.replace("< ", "[-1e+999 "))]
    return [float(str(piece)) if k % 2 else piece for k, piece in enumerate(pieces)]


def default_bins(histogram: Histogram, dates: bool) -> NumberBins | DateBins | None:
    """The bins of a column of many values, when none are asked for; None for numbers too close to tell apart."""
    if dates:
        return DateBins.fit(histogram, _DATE_SLICES)
    return NumberBins.fit(histogram, _NUMBER_SLICES) if len(histogram.values) > 1 else None


def _binned(by: ColumnLike, place: Place) -> Labels | None:
    """The bins of an array of many numbers or dates."""
    if is_polars(by, "Series") and not (by.dtype.is_numeric() or by.dtype.is_temporal()):  # type: ignore[union-attr]
        return None
    values = as_array(by, place)
    if values.ndim != 1 or values.dtype.kind not in "iufM" or len(np.unique(values)) <= FEW_VALUES:
        return None
    dates = values.dtype.kind == "M"
    if dates:
        numbers = np.where(np.isnat(values), np.nan, values.astype("datetime64[s]").astype(np.float64))
    else:
        numbers = values.astype(np.float64)
    bins = default_bins(Histogram.of(numbers, dates), dates)
    return None if bins is None else bins.labels(numbers)
