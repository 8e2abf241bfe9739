"""Categories, one feature each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
import scipy

from seuil.arrays import Array, Bools, Floats, Matrix
from seuil.features.column_encoder import ColumnEncoder
from seuil.features.spellings import NULLS, category_key, category_keys, positions_by_key, spelling_groups
from seuil.persistence.schema import stored

_MOST = 20_000
_KEEP_ALL_UP_TO = 30


@stored("category_encoder")
@dataclass(frozen=True)
class CategoryEncoder(ColumnEncoder):
    """The values that have a feature; a missing value is the empty one.

    Another spelling of one of them gets its feature. Any other value gives a row of zeros.
    """

    role = "category"

    values: tuple[str, ...]

    def __post_init__(self) -> None:
        if len(set(self.values)) != len(self.values):
            raise ValueError("a category is repeated")

    @classmethod
    def of_counts(cls, counts: pl.DataFrame, merged: bool) -> Self:
        """Among many values, those seen once get no feature: their rows teach the model what an unseen value means.

        If `merged`, the commonest spelling of a value stands for them all.
        """
        if merged:
            commonest = {spelling: group[0] for group in spelling_groups(counts["value"]) for spelling in group}
            counts = value_counts(counts["value"].replace_strict(commonest), counts["count"])
        if len(counts) > _KEEP_ALL_UP_TO:
            counts = counts.filter(pl.col("count") > 1).head(_MOST)
        return cls(tuple(counts["value"]))

    @property
    def width(self) -> int:
        """How many features it gives."""
        return len(self.values)

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The values."""
        return self.values

    def term(self, column: str, cell: float | str) -> str:
        """The column's name and the value."""
        code = self._code(str(cell))
        return f"{column} = {(cell if code < 0 else self.values[code]) or '∅'}"

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {value: k for k, value in enumerate(self.values)}

    @cached_property
    def _positions_by_key(self) -> dict[str, int]:
        return positions_by_key(self.values)

    @cached_property
    def _enum(self) -> pl.Enum:
        return pl.Enum(self.values)

    def _code(self, cell: str) -> int:
        code = self._positions.get(cell)
        return self._positions_by_key.get(category_key(cell), -1) if code is None else code

    def codes(self, cells: pl.Series | list[str]) -> Array:
        """Each cell's feature, or −1."""
        if isinstance(cells, list):
            return np.array([self._code(cell) for cell in cells], np.int32)
        codes = cells.cast(self._enum, strict=False).to_physical().cast(pl.Int32)
        if codes.has_nulls():
            others = cells.filter(codes.is_null()).unique()
            found = category_keys(others).replace_strict(self._positions_by_key, default=-1, return_dtype=pl.Int32)
            codes = codes.fill_null(cells.replace_strict(others, found, default=None))
        return codes.to_numpy()

    def unknown(self, cells: pl.Series | list[str]) -> Bools:
        """The cells that hold a value which has no feature."""
        if isinstance(cells, list):
            return np.array([self._code(cell) < 0 and category_key(cell) not in NULLS for cell in cells], np.bool_)
        unknown = self.codes(cells) < 0
        if len(rows := np.flatnonzero(unknown)):
            unknown[rows] = ~category_keys(cells[rows]).is_in(NULLS).to_numpy()
        return np.asarray(unknown)

    def measure(self, cells: pl.Series | list[str], leave_one_out: bool = False) -> Floats:
        """1 for a known value, 0 for another, NaN for none."""
        codes = self.codes(cells)
        known = codes >= 0
        if leave_one_out and known.any():
            counts = np.bincount(codes[known], minlength=self.width)
            known &= counts[codes] > (1 if known.all() else counts.min())
        empty = [not cell for cell in cells] if isinstance(cells, list) else (cells == "").to_numpy()
        return np.where(empty, np.nan, known)

    def transform(self, cells: pl.Series | list[str]) -> Matrix:
        """A sparse row for each cell."""
        codes = self.codes(cells)
        known = codes >= 0
        starts = np.concatenate([[0], known.cumsum()]).astype(np.int32)
        return scipy.sparse.csr_array(
            (np.ones(starts[-1], np.float32), codes[known], starts), shape=(len(codes), self.width)
        )


def value_counts(cells: pl.Series, counts: pl.Series | None = None) -> pl.DataFrame:
    """Each `value` and its `count`, commonest first. With `counts`, each cell stands for so many."""
    if counts is None:
        totals = cells.rename("value").value_counts().cast({"count": pl.Int64})
    else:
        totals = pl.DataFrame({"value": cells, "count": counts}).group_by("value").sum()
    return totals.sort(["count", "value"], descending=[True, False])
