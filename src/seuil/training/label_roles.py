"""What only the labels can tell of a column: whether its integers are codes, and whether its spellings differ."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain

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
_REACHES = (1, 4, 16, 64, 256)
_LEAST_Z = 3.0
# Integers stay a quantity if a curve through them, or their neighbours, gain this share of what codes gain.
_CURVE_SHARE, _NEIGHBOURS_SHARE = 0.6, 0.3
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
    """Whether held-out rows are told far better by the rows of the same integer than by the order of the integers."""
    known = ~np.isnan(values)
    if (values[known] % 1).any():
        return False
    distinct, codes = np.unique(values, return_inverse=True)
    folds = [[rows[known[rows]][:_SURVEYED_ROWS] for rows in fold] for fold in split.folds]
    if not _LEAST_CODES <= len(distinct) <= known.sum() / _ROWS_A_CODE or not all(map(len, chain(*folds))):
        return False
    if _is_bell_shaped(np.bincount(codes[known])):
        return False

    def gains(effects: Callable[[Floats, Floats], Iterator[Floats]]) -> Floats:
        """Ways to estimate each value's effect × held-out rows: the squared error that is saved on a constant."""
        by_fold = []
        for train, held_out in folds:
            mean = targets[train].mean(axis=0)
            found = effects(*_totals(codes[train], targets[train] - mean, len(distinct)))
            residuals = targets[held_out] - mean
            by_fold.append([(residuals**2 - (residuals - own[codes[held_out]]) ** 2).sum(axis=1) for own in found])
        return np.hstack(by_fold)

    rows = np.concatenate([held_out for _, held_out in folds])
    as_codes = max(gains(_own_means), key=np.sum)
    # One odd value, such as −1 for "never", makes no column of codes.
    others = codes[rows] != np.bincount(codes[rows], as_codes).argmax()
    by_unit = np.bincount(split.units[rows[others]], as_codes[others])
    return bool(
        by_unit.sum() > _LEAST_Z * np.linalg.norm(by_unit)
        and gains(_neighbours_means)[:, others].sum(axis=1).max() < _NEIGHBOURS_SHARE * by_unit.sum()
        and gains(_curves).sum(axis=1).max() < _CURVE_SHARE * as_codes.sum()
    )


def _is_bell_shaped(counts: Ints) -> bool:
    """Whether values grow steadily commoner and then rarer, as those of a measure do and codes have no reason to."""
    heights = np.log(counts + 5)
    rise, fall = heights.max() - heights[[0, -1]]
    return bool(len(counts) >= 8 and min(rise, fall) > 1 and np.abs(np.diff(heights)).sum() < 1.15 * (rise + fall))


def _own_means(counts: Floats, sums: Floats) -> Iterator[Floats]:
    """For each value, the mean of its rows, shrunk more or less."""
    return (sums / (counts + prior) for prior in _PRIOR_ROWS)


def _neighbours_means(counts: Floats, sums: Floats) -> Iterator[Floats]:
    """For each value, the mean of the rows of the values around it, more or fewer; whole and halved."""
    for reach in _REACHES:
        if reach < len(counts) / 2:
            nearby = _of_neighbours(sums, reach) / (_of_neighbours(counts, reach) + _PRIOR_ROWS[0])
            yield from (nearby, nearby / 2)


def _curves(counts: Floats, sums: Floats) -> Iterator[Floats]:
    """For each value, least-squares broken lines through the rows. Their knots share out the values, or the rows."""
    ranks, most = np.arange(len(counts)), min(len(counts) // _CODES_A_PIECE, 64)
    for pieces in {min(2**power, most) for power in range(7)}:
        shares = np.linspace(0, 1, pieces + 1)
        for inner in (shares * ranks[-1], np.searchsorted(counts.cumsum(), shares * counts.sum())):
            knots = np.unique([0, *inner, ranks[-1]])
            tents = np.column_stack([np.interp(ranks, knots, heights) for heights in np.eye(len(knots))])
            yield tents @ np.linalg.solve(tents.T @ (tents * counts) + np.eye(len(knots)), tents.T @ sums)


def _of_neighbours(totals: Floats, reach: int) -> Floats:
    """For each value, the sum of the totals of the `reach` values on either side of it."""
    running = np.pad(totals, ((reach + 1, reach), (0, 0))).cumsum(axis=0)
    return np.asarray(running[2 * reach + 1 :] - running[: len(totals)] - totals)


def _totals(codes: Ints, targets: Array, size: int) -> tuple[Floats, Floats]:
    """For each code, its number of rows, as a column, and their sum of each target."""
    members = csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))), shape=(size, len(codes)))
    return np.bincount(codes, minlength=size)[:, None].astype(np.float64), np.asarray(members @ targets.astype(float))
