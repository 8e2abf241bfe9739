"""How a column's cells are spread over a few bins."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from seuil.arrays import Floats, Ints
from seuil.features.categories import CategoryEncoder
from seuil.features.column_encoder import ColumnEncoder
from seuil.features.columns import Values
from seuil.persistence.schema import stored

_QUANTILES = np.arange(1, 10) / 10
_LISTED_VALUES = 30


@stored("distribution")
@dataclass(frozen=True)
class Distribution:
    """The bins are tenths of a quantity or of a text's length; or a category's commonest values, then all others.

    A last bin holds the empty cells.
    """

    spans: Floats  # of a quantity or a length, bins × 3: the least value in each, the median, and the greatest
    counts: Floats  # bins × classes; or bins × 1, where they are not kept by class

    def __post_init__(self) -> None:
        if self.spans.shape[1:] != (3,) or self.counts.ndim != 2 or len(self.counts) < max(2, len(self.spans) + 1):
            raise ValueError("each bin needs a count")

    @classmethod
    def fit(cls, part: ColumnEncoder, cells: Values, classes: Ints | None = None, class_count: int = 1) -> Self:
        """The distribution of some cells, for each class if the rows' `classes` are given."""
        if isinstance(part, CategoryEncoder):
            spans, size = np.empty((0, 3)), min(part.width, _LISTED_VALUES) + 2
        else:
            spans = _spans(_quantities(cells))
            size = max(1, len(spans)) + 1
        bins = cls(spans, np.zeros((size, 1))).bins(part, cells)
        by_class = np.bincount(bins * class_count + (0 if classes is None else classes), minlength=size * class_count)
        return cls(spans, by_class.reshape(size, class_count).astype(np.float64))

    @property
    def edges(self) -> Floats:
        """They lie midway between values that were seen, so that saving a file anew moves no cell across one."""
        return self.spans[:-1, 2] / 2 + self.spans[1:, 0] / 2

    @property
    def totals(self) -> Floats:
        """The rows of each bin."""
        return np.asarray(self.counts.sum(axis=1))

    def bins(self, part: ColumnEncoder, cells: Values) -> Ints:
        """Each cell's bin."""
        empty = len(self.counts) - 1
        if isinstance(part, CategoryEncoder):
            codes = part.codes(cells)
            is_empty = (cells == "").to_numpy() | (codes == (part.values.index("") if "" in part.values else -2))
            return np.where(is_empty, empty, np.where(codes < 0, empty - 1, np.minimum(codes, empty - 1))).astype(int)
        values = _quantities(cells)
        return np.where(np.isnan(values), empty, self.edges.searchsorted(values))

    def count(self, part: ColumnEncoder, cells: Values) -> Ints:
        """How many of some cells each bin has."""
        return np.bincount(self.bins(part, cells), minlength=len(self.counts))


def _quantities(cells: Values) -> Floats:
    """Numbers and dates as they are, and texts by their length."""
    if isinstance(cells, pl.Series):
        lengths = cells.str.len_chars().to_numpy()
        return np.where(lengths > 0, lengths, np.nan)
    return np.asarray(cells)


def _spans(values: Floats) -> Floats:
    """Cut at the deciles. A value that a tenth of the rows share gets a bin of its own."""
    known = np.sort(values[~np.isnan(values)])
    if not len(known):
        return np.empty((0, 3))
    deciles = known[(_QUANTILES * (len(known) - 1)).astype(np.int64)]
    starts, ends = known.searchsorted(deciles), known.searchsorted(deciles, "right")
    cuts = np.unique([0, *starts[ends - starts >= len(known) / 10], *ends, len(known)])
    return np.asarray(known[np.column_stack([cuts[:-1], (cuts[:-1] + cuts[1:] - 1) // 2, cuts[1:] - 1])])
