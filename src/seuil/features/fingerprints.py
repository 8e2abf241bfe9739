"""Hashes of rows, by what their cells mean: the same row has the same one in any file format, order or spelling."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from seuil.arrays import Array, Hashes, Ints
from seuil.features.columns import Values
from seuil.io.table import name_key
from seuil.kernels.hashing import hash_texts, mix


def cell_hashes(name: str, values: Values) -> Hashes:
    """A hash of each cell of a column. Numbers are taken to 12 digits or so, which any export keeps."""
    if isinstance(values, pl.Series):
        distinct = values.unique()
        hashes = values.replace_strict(distinct, pl.Series(hash_texts(distinct.to_list()))).to_numpy()
    else:
        bits = np.where(np.isnan(values), np.inf, values).view(np.uint64)
        hashes = np.where(values == np.round(values), bits, (bits + np.uint64(1 << 11)) >> np.uint64(12))
    return mix(hashes ^ hash_texts([name_key(name)]))


def row_hashes(cells: Sequence[Hashes]) -> Hashes:
    """A hash of each row, whatever the order of the columns."""
    return mix(np.sum(cells, axis=0, dtype=np.uint64))


def distinctive(cells: Sequence[Hashes]) -> bool:
    """Whether columns are so varied that two equal rows are one record twice, rather than a coincidence."""
    rows = len(cells[0])
    chances = [((counts := np.unique(column, return_counts=True)[1]) * (counts - 1.0)).sum() for column in cells]
    return bool(np.prod(np.array(chances) / max(rows * (rows - 1.0), 1)) * rows < 0.01)


def numbered(hashes: Hashes, ties: Array | None = None) -> Hashes:
    """Tell equal rows apart as the first, the second and so on, taken in the order of `ties`."""
    order: Ints = np.lexsort((hashes,) if ties is None else (ties, hashes))
    repeats = np.empty(len(hashes), np.uint64)
    repeats[order] = np.arange(len(hashes)) - hashes[order].searchsorted(hashes[order])
    return mix(hashes + mix(repeats))
