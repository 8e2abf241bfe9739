"""A few means of a whole file, by which it is known again when its rows cannot be told one by one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from seuil.arrays import Array, Floats, Hashes
from seuil.features.columns import Column
from seuil.features.fingerprints import occurrences
from seuil.features.tolerant_cells import FINEST, CellReader
from seuil.persistence.schema import stored

_MOST_COLUMNS = 24
_FARTHEST = 1e150


@stored("column_means")
@dataclass(frozen=True)
class ColumnMeans:
    """For some columns and then for the labels: the mean of a score of each cell, which rounding hardly moves.

    Two samples of one source have means that differ by sampling error. Far closer means are those of the same rows.
    """

    rows: int
    columns: tuple[Column, ...]
    scales: Floats  # of each column of numbers or dates
    means: Floats
    deviations: Floats  # of the scores; 0 where a design fixes the cells, as when classes are of equal size
    grains: Floats  # the least difference of sums that tells anything, where cells take few values

    def __post_init__(self) -> None:
        shapes = {self.means.shape, self.deviations.shape, self.grains.shape}
        if self.scales.shape != (len(self.columns),) or shapes != {(len(self.columns) + 1,)}:
            raise ValueError("each column needs a mean")

    @classmethod
    def of(cls, reader: CellReader, columns: Sequence[Column], labels: Hashes) -> Self:
        """The means of a table, given the hashes of its labels."""
        columns = sorted(columns, key=lambda column: column.name)[:_MOST_COLUMNS]
        scales = [_scale(reader, column) for column in columns]
        scores = [_scores(reader, column, scale) for column, scale in zip(columns, scales, strict=True)]
        scores = [np.sort(own) for own in (*scores, _uniform(labels))]  # so that the rows' order changes no bit
        designed = [_is_designed(_cells(reader, column)) for column in columns] + [_is_designed(labels)]
        deviations = np.where(designed, 0.0, [own.std() for own in scores])
        grains = deviations / [len(np.unique(own)) - 1 or 1 for own in scores]
        means = np.array([own.mean() for own in scores])
        return cls(len(labels), tuple(columns), np.array(scales), means, deviations, grains)

    def sums(self, reader: CellReader, labels: Hashes) -> Floats:
        """The sums of the scores of some rows, which add up over batches; NaN for a column that they lack."""
        sums = [
            _scores(reader, column, scale).sum() if reader.table.has(column.name) else np.nan
            for column, scale in zip(self.columns, self.scales, strict=True)
        ]
        return np.array([*sums, _uniform(labels).sum()])

    def p_value(self, sums: Floats, rows: int) -> float:
        """The chance that other rows of the same source would have means so close, by Fisher's method."""
        telling = (self.deviations > 0) & ~np.isnan(sums)
        if not telling.any():
            return 1.0
        gaps = np.abs(sums / rows - self.means) + self.grains / min(rows, self.rows)
        errors = self.deviations[telling] * np.sqrt(1 / rows + 1 / self.rows)
        chances = scipy.special.erf(gaps[telling] / errors / np.sqrt(2))
        return float(scipy.special.gammaincc(len(chances), -np.log(chances).sum()))


def _cells(reader: CellReader, column: Column) -> Array:
    return np.asarray(
        reader.values(column) if column.role in ("number", "date") else reader.cells(column, FINEST).hashes
    )


def _scale(reader: CellReader, column: Column) -> float:
    """The interquartile range of a column's distinct numbers, or 1."""
    cells = _cells(reader, column)
    if cells.dtype.kind != "f" or np.isnan(cells).all():
        return 1.0
    return float(np.ptp(np.nanquantile(np.unique(cells.clip(-_FARTHEST, _FARTHEST)), [0.25, 0.75]))) or 1.0


def _scores(reader: CellReader, column: Column, scale: float) -> Floats:
    """Numbers pass through a sine: plain means would be equal in any two files that were centred."""
    cells = _cells(reader, column)
    if cells.dtype.kind != "f":
        return _uniform(cells)
    return np.asarray(np.nan_to_num(np.sin(1 + 3 * cells.clip(-_FARTHEST, _FARTHEST) / max(scale, 1 / _FARTHEST))))


def _uniform(hashes: Hashes) -> Floats:
    return np.asarray(hashes / 2.0**64)


def _is_designed(cells: Array) -> bool:
    """Whether values are equally common or evenly spaced, so that other rows could well have the same ones."""
    counts = occurrences(cells)
    if counts.min() > 1:
        return bool(np.ptp(counts) <= 1)
    return cells.dtype.kind == "f" and is_evenly_spaced(cells) and bool(counts.max() == 1)


def is_evenly_spaced(values: Floats) -> bool:
    """Whether the distinct numbers fill much of a grid. Among numbers drawn at random, some gap is far narrower."""
    gaps = np.diff(np.unique(values[~np.isnan(values)].clip(-_FARTHEST, _FARTHEST)))
    return not len(gaps) or bool(8 * gaps.min() > np.median(gaps))
