"""Hashes of rows, by what their cells mean: the same row has the same one in any file format, order or spelling."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from seuil.arrays import Array, Hashes, Ints
from seuil.features.columns import Values
from seuil.io.table import name_key
from seuil.kernels.hashing import hash_pieces, hash_texts, mix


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


def frame_hashes(frame: pl.DataFrame) -> Hashes:
    """A hash of each row of a frame as it stands, by seuil's own functions, which no version of a library changes."""
    hashes = np.zeros(frame.height, np.uint64)
    for column in frame:
        hashes = mix(hashes + _plain_hashes(column))
    return hashes


def _plain_hashes(column: pl.Series) -> Hashes:
    if column.dtype.is_numeric() or column.dtype.is_temporal() or column.dtype in (pl.Boolean, pl.Null):
        values = column.to_physical().cast(pl.Float64).to_numpy()
        return np.where(np.isnan(values), np.inf, values).view(np.uint64)
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return hash_texts([str(cell) for cell in column.to_list()])
    return text_hashes(column.cast(pl.String).fill_null(""))


def text_hashes(texts: pl.Series) -> Hashes:
    """A hash of each text of a series that has no null."""
    ends = texts.str.len_bytes().to_numpy().cumsum(dtype=np.int64)
    return hash_pieces(texts.str.join("").item().encode(), ends)


def distinctive(cells: Sequence[Hashes], total: int | None = None) -> bool:
    """Whether columns are so varied that two equal rows are one record twice, rather than a coincidence.

    The cells may be a sample of a `total` number of rows.
    """
    rows = len(cells[0])
    counts = [np.unique(column, return_counts=True)[1] for column in cells]
    equal_pairs = [(own * (own - 1.0)).sum() for own in counts]
    return bool(np.prod(np.array(equal_pairs) / max(rows * (rows - 1.0), 1)) * (total or rows) < 0.01)


def numbered(hashes: Hashes, ties: Array | None = None) -> Hashes:
    """Tell equal rows apart as the first, the second and so on, taken in the order of `ties`."""
    order: Ints = np.lexsort((hashes,) if ties is None else (ties, hashes))
    repeats = np.empty(len(hashes), np.uint64)
    repeats[order] = np.arange(len(hashes)) - hashes[order].searchsorted(hashes[order])
    return nth_repeat(hashes, repeats)


def nth_repeat(hashes: Hashes, repeats: Array) -> Hashes:
    """The fingerprint of each row, given how many equal rows come before it."""
    return mix(hashes + mix(repeats.astype(np.uint64)))


def occurrences(values: Array) -> Ints:
    """For each value, how many times it occurs."""
    if len(values) < 10_000:  # where sorting costs less than starting Polars' threads
        _, codes, totals = np.unique(values, return_inverse=True, return_counts=True)
        return totals[codes]
    counts = pl.DataFrame({"value": values}).select(pl.len().over("value"))
    return counts.to_series().to_numpy().astype(np.int64)
