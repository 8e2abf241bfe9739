"""What only the labels can tell of a column: whether its integers are codes, and whether its spellings differ."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from scipy.special import chdtrc

from seuil.arrays import Array, Floats, Ints
from seuil.features.columns import CategoryFormat, Column, Values
from seuil.features.spellings import spelling_groups
from seuil.io.numbers import NumberFormat
from seuil.training.clocks import find_clocks
from seuil.training.split import Split

_SURVEYED_ROWS = 50_000
_SURVEYED_CLASSES = 20  # the commonest
_LEAST_CODES = 5  # with fewer, the encoding of a number gives each its own level too
_ROWS_A_CODE = 3
_CODES_A_PIECE = 4  # so that a curve cannot follow each code
_LEAST_Z = 3.0
_CURVE_SHARE = 0.6  # integers stay a quantity if a curve through them gains this share of what codes gain
_PRIOR_ROWS = (2.0, 10.0, 50.0)
_FALSE_SPLITS = 1e-3


def settle_by_labels(
    columns: Sequence[Column], cells: Sequence[Values], truth: Array, split: Split, settled: Collection[str]
) -> list[Column]:
    """The columns, with integer codes made categories and spellings merged. The roles of the `settled` ones stay."""
    targets = _indicators(truth)
    clocks = find_clocks(columns, cells, None)
    found = []
    for position, (column, own) in enumerate(zip(columns, cells, strict=True)):
        is_open = isinstance(column.format, NumberFormat) and column.name not in settled and position not in clocks
        if column.role == "category" and _spellings_agree(own, targets):
            found.append(replace(column, format=CategoryFormat(merged=True)))
        elif is_open and _are_codes(own, targets, split):
            found.append(Column(column.name, "category", format=CategoryFormat(merged=True)))
        else:
            found.append(column)
    return found


def _indicators(truth: Array) -> Array:
    """Rows × classes, true where a row has a class."""
    if truth.ndim == 2:
        return truth[:, np.argsort(-truth.sum(axis=0), kind="stable")[:_SURVEYED_CLASSES]]
    commonest = np.argsort(-np.bincount(truth), kind="stable")
    return np.asarray(truth[:, None] == commonest[: 1 if len(commonest) == 2 else _SURVEYED_CLASSES])


def _spellings_agree(cells: pl.Series, targets: Array) -> bool:
    """Whether some values have several spellings, which the labels do not tell apart as they might `a` and `A`."""
    groups = [group for group in spelling_groups(cells.unique().sort()) if len(group) > 1]
    if not groups:
        return False
    spellings = [spelling for group in groups for spelling in group]
    codes = cells.cast(pl.Enum(spellings), strict=False).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    rows = np.flatnonzero(codes >= 0)
    counts, sums = _totals(codes[rows], targets[rows], len(spellings))
    owners = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    group_counts, group_sums = _totals(owners[codes[rows]], targets[rows], len(groups))
    shares = (group_sums / group_counts)[owners]
    # Pearson's test, for each class. The 1/2 keeps a spelling of one row from deciding it.
    statistics = ((sums - counts * shares) ** 2 / (counts * shares * (1 - shares) + 0.5)).sum(axis=0)
    return bool(chdtrc(len(spellings) - len(groups), statistics.max()) * len(statistics) > _FALSE_SPLITS)


def _are_codes(values: Floats, targets: Array, split: Split) -> bool:
    """Whether held-out rows are told far better by the rows of the same integer than by those of its neighbours."""
    known = ~np.isnan(values)
    if (values[known] % 1).any():
        return False
    distinct, codes = np.unique(values, return_inverse=True)
    if not _LEAST_CODES <= len(distinct) <= known.sum() / _ROWS_A_CODE:
        return False
    pieces = [count for count in (1, 2, 4, 8, 16, 32, 64) if count < len(distinct) / _CODES_A_PIECE]
    pieces.append(min(len(distinct) // _CODES_A_PIECE, 64))
    by_fold, units = [], []
    for fold in split.folds:
        train, held_out = (rows[known[rows]][:_SURVEYED_ROWS] for rows in fold)
        if not len(train):
            return False
        mean = targets[train].mean(axis=0)
        counts, sums = _totals(codes[train], targets[train] - mean, len(distinct))
        effects = [np.zeros_like(sums), *(sums / (counts + prior) for prior in _PRIOR_ROWS)]
        effects += [_curve(counts[:, 0], sums, count, by_rows) for count in pieces for by_rows in (False, True)]
        units.append(split.units[held_out])
        residuals = targets[held_out] - mean
        by_fold.append([((residuals - effect[codes[held_out]]) ** 2).sum(axis=1) for effect in effects])
    constant, *errors = np.hstack(by_fold)
    as_codes = min(errors[: len(_PRIOR_ROWS)], key=np.sum)
    as_curve = min([constant, *errors[len(_PRIOR_ROWS) :]], key=np.sum)
    gains = np.bincount(np.concatenate(units), as_curve - as_codes)
    beyond_chance = gains.sum() > _LEAST_Z * np.linalg.norm(gains)
    return bool(beyond_chance and (constant - as_curve).sum() < _CURVE_SHARE * (constant - as_codes).sum())


def _curve(counts: Floats, sums: Floats, pieces: int, by_rows: bool) -> Floats:
    """For each value, the least-squares broken line through the rows. Its knots share out the values, or the rows."""
    ranks = np.arange(len(counts))
    shares = np.linspace(0, 1, pieces + 1)
    knots = np.searchsorted(counts.cumsum(), shares * counts.sum()) if by_rows else shares * ranks[-1]
    knots = np.unique([0, *knots, ranks[-1]])
    tents = np.column_stack([np.interp(ranks, knots, heights) for heights in np.eye(len(knots))])
    return np.asarray(tents @ np.linalg.solve((tents.T * counts) @ tents + np.eye(len(knots)), tents.T @ sums))


def _totals(codes: Ints, targets: Array, size: int) -> tuple[Floats, Floats]:
    """For each code, its number of rows, as a column, and their sum of each target."""
    members = csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))), shape=(size, len(codes)))
    return np.bincount(codes, minlength=size)[:, None].astype(np.float64), np.asarray(members @ targets.astype(float))
