"""Exact sweeps of scores that no process can hold: shuffle them into ranges, and sweep each from the counts above it.

Each batch merges its own ties first, so any tie reaches its range as two entries a batch. With them go the batch's
weights above and below the range, so that a range needs nothing from any other.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from seuil.arrays import Array, Floats
from seuil.execution.batches import Batch, Batches, Key, OnDask, PieceReader, SweepPlan
from seuil.execution.dask_graphs import tasks
from seuil.metrics.ranking import SweepRows
from seuil.metrics.tallies.entries import Entries
from seuil.metrics.tallies.sweep import Sweep, tie_starts

RANGE_ROWS = 500_000
_SAMPLE_A_RANGE = 50
# An entry's side is 0 for negatives and 1 for positives. These four follow: both above the range, then both below it.
_OUTSIDE = np.arange(2, 6, dtype=np.int8)


def sample_rows(rows: int, seed: int) -> Array:
    """Enough of a batch's rows to place the ranges' bounds."""
    rng = np.random.default_rng(seed)
    return rng.integers(rows, size=rng.binomial(rows, min(1, _SAMPLE_A_RANGE / RANGE_ROWS)))


def sweep_batches(
    batches: Batches[Batch],
    plans: Mapping[Key, SweepPlan],
    rows_of: Callable[[Batch], Iterable[tuple[Key, SweepRows]]],
    weighted: bool,
) -> dict[Key, list[Any]]:
    """What was read of each sweep's ranges, best scores first. `rows_of` gives a batch's share of each sweep."""
    assert isinstance(batches, OnDask)
    if not plans:
        return {}
    bounds = [_bounds(plan) for plan in plans.values()]
    # The ranges of all the sweeps are numbered in one series.
    counts = [len(own) + 1 for own in bounds]
    starts = np.cumsum([0, *counts])
    layout = {key: (int(start), own) for key, start, own in zip(plans, starts, bounds, strict=False)}
    # Small ranges share a partition.
    sizes = np.repeat([plan.rows / count for plan, count in zip(plans.values(), counts, strict=True)], counts)
    divisions = [*tie_starts((sizes.cumsum() - sizes / 2) // RANGE_ROWS).tolist(), int(starts[-1])]

    frames = tasks(partial(_entries, batches.read, rows_of, layout, weighted), batches.pieces)
    entries = dd.from_delayed(frames, meta=_frame([], weighted), verify_meta=False)
    partitions = entries.set_index("range", divisions=divisions).to_delayed()
    readers = [plan.read for plan in plans.values()]
    found: list[list[Any]] = [[] for _ in plans]
    for partition in dask.compute(*tasks(partial(_read_ranges, starts, readers), partitions)):
        for sweep, reading in partition:
            found[sweep].append(reading)
    return dict(zip(plans, found, strict=True))


def _bounds(plan: SweepPlan) -> Floats:
    """Falling scores; each is the least of its range."""
    ranked = np.sort(plan.sample)
    count = min(plan.rows // RANGE_ROWS, len(ranked) - 1)
    return np.unique(ranked[np.arange(1, count + 1) * len(ranked) // max(count + 1, 1)])[::-1]


def _entries(
    read: PieceReader,
    rows_of: Callable[[Any], Iterable[tuple[Hashable, SweepRows]]],
    layout: Mapping[Any, tuple[int, Floats]],
    weighted: bool,
    piece: Any,
    _number: int,
) -> Any:
    """A frame of a piece's entries. `layout` gives each sweep's first range and its bounds."""
    parts: list[tuple[Array, ...]] = []
    for batch, _ in read(piece):
        if batch is not None:
            for key, rows in rows_of(batch):
                parts += _in_ranges(Entries.of_rows(*rows), *layout[key])
    return _frame(parts, weighted)


def _in_ranges(entries: Entries, first: int, bounds: Floats) -> list[tuple[Array, ...]]:
    """The columns of `_frame` for some entries, and for their weights outside each range."""
    ends = np.append(np.searchsorted(-entries.scores, -bounds, side="right"), len(entries))
    count = len(ends)
    ranges = np.repeat(np.arange(count), np.diff(ends, prepend=0))
    inside = np.bincount(2 * ranges + entries.positive, entries.weights, 2 * count).reshape(count, 2)
    above = np.vstack([np.zeros(2), inside.cumsum(axis=0)[:-1]])
    below = np.vstack([np.zeros(2), inside[::-1].cumsum(axis=0)[:-1]])[::-1]
    outside, zeros = np.hstack([above, below]).ravel(), np.zeros(4 * count)
    squares = entries.weights if entries.squares is None else entries.squares
    return [
        (first + ranges, entries.positive, entries.scores, entries.weights, squares),
        (first + np.arange(count).repeat(4), np.tile(_OUTSIDE, count), zeros, outside, zeros),
    ]


def _frame(parts: Sequence[tuple[Array, ...]], weighted: bool) -> Any:
    kinds: dict[str, Any] = {"range": np.int32, "side": np.int8, "score": np.float64}
    kinds |= {"weight": np.float64, "squares": np.float64} if weighted else {"weight": np.uint32}
    columns = {
        name: np.concatenate([np.empty(0), *(part[i] for part in parts)], dtype=kind, casting="unsafe")
        for i, (name, kind) in enumerate(kinds.items())
    }
    return pd.DataFrame(columns, copy=False)


def _read_ranges(
    starts: Array, readers: Sequence[Callable[[Sweep], Any]], frame: Any, _number: int
) -> list[tuple[int, Any]]:
    """For each range of a partition that holds a score: the number of its sweep, and what was read of it."""
    ranges = frame.index.to_numpy()
    found = []
    for start, stop in pairwise([*tie_starts(ranges).tolist(), len(ranges)]):
        part = {name: frame[name].to_numpy()[start:stop] for name in frame.columns}
        inside, weights = part["side"] < 2, part["weight"].astype(np.float64)
        if inside.any():
            outside = np.bincount(part["side"][~inside], weights[~inside], 6).astype(np.float64)
            squares = part["squares"][inside] if "squares" in part else None
            entries = Entries(part["side"][inside] == 1, part["score"][inside], weights[inside], squares)
            sweep = int(starts.searchsorted(ranges[start], side="right")) - 1
            found.append((sweep, readers[sweep](entries.sweep(outside[2:4], outside[4:]))))
    return found
