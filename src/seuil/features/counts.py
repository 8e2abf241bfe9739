"""What encoders count in the cells of a column. The counts of several batches add up to those of all their rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from seuil.arrays import Array
from seuil.features.categories import value_counts
from seuil.features.columns import Column, Values
from seuil.features.text import gram_frequencies

_MOST_VALUES = 200_000  # the commonest of a column, of which an encoder keeps a tenth at most


@dataclass(frozen=True)
class CellCounts:
    """By the position of a column: the rows of each category, and the texts that have each n-gram."""

    rows: int
    values: dict[int, pl.DataFrame]
    grams: dict[int, Array]

    @classmethod
    def of(cls, columns: Sequence[Column], cells: Sequence[Values]) -> "CellCounts":
        """Those of one batch."""
        roles = list(enumerate(column.role for column in columns))
        values = {k: value_counts(cells[k]).head(_MOST_VALUES) for k, role in roles if role == "category"}
        grams = {k: gram_frequencies(cells[k].to_list()) for k, role in roles if role == "text"}
        return cls(len(cells[0]), values, grams)

    def __add__(self, other: "CellCounts") -> "CellCounts":
        values = {}
        for k, own in self.values.items():
            values[k] = value_counts(*pl.concat([own, other.values[k]])).head(_MOST_VALUES)
        grams = {k: own.astype("int64") + other.grams[k] for k, own in self.grams.items()}
        return CellCounts(self.rows + other.rows, values, grams)
