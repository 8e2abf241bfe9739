"""Exact sweeps of scores that no process can hold: shuffle them into ranges, and sweep each from the counts above it.

Each batch merges its own ties first, so any tie reaches its range as two entries a batch. With them go the batch's
weights above and below the range, so that a range needs nothing from any other.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, groupby
from operator import attrgetter
from typing import Any, NamedTuple

import dask
import numpy as np

from seuil.arrays import Array, Bools, Floats, Ints
from seuil.execution.batches import Batch, Batches, Key, OnDask, PieceReader, SweepPlan
from seuil.execution.dask_graphs import tasks
from seuil.execution.dask_shuffle import shuffled
from seuil.metrics.ranking import SweepRows
from seuil.metrics.tallies.entries import Entries
from seuil.metrics.tallies.sweep import Sweep, tie_starts

RANGE_ROWS = 1_000_000
_PARTITION_RANGES = 2
_SAMPLE_A_RANGE = 50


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
    partition_of = np.unique((sizes.cumsum() - sizes / 2) // (_PARTITION_RANGES * RANGE_ROWS), return_inverse=True)[1]
    deal = partial(_deal, batches.read, rows_of, layout, partition_of, weighted)
    partitions = shuffled(batches.pieces, deal, int(partition_of[-1]) + 1)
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


class _Share(NamedTuple):
    """A batch's entries in one range, as they travel; and its weights of negatives and of positives outside it."""

    number: int  # of the range
    positive: Bools
    scores: Floats
    weights: Array  # counts take the smallest type that holds them
    squares: Floats | None
    above: Floats
    below: Floats


def _deal(
    read: PieceReader,
    rows_of: Callable[[Any], Iterable[tuple[Hashable, SweepRows]]],
    layout: Mapping[Any, tuple[int, Floats]],
    partition_of: Ints,
    weighted: bool,
    piece: Any,
) -> Iterable[tuple[int, list[_Share]]]:
    """A piece's shares, by partition. `layout` gives each sweep's first range and its bounds."""
    parcels: dict[int, list[_Share]] = {}
    for batch, _ in read(piece):
        if batch is not None:
            for key, rows in rows_of(batch):
                for share in _shares(_entries(*rows), *layout[key], weighted):
                    parcels.setdefault(int(partition_of[share.number]), []).append(share)
    return parcels.items()


def _entries(positive: Bools, scores: Floats, weights: Floats | None) -> Entries:
    """Best score first. Unweighted rows are merged on each side apart, which takes only sorts of plain values."""
    if weights is not None:
        return Entries.of_rows(positive, scores, weights)
    sides = [np.sort(scores[flags]) for flags in (~positive, positive)]
    starts = list(map(tie_starts, sides))
    counts = [np.diff(own, append=len(side)) for side, own in zip(sides, starts, strict=True)]
    is_positive = np.repeat([False, True], list(map(len, starts)))
    distinct = np.concatenate([side[own] for side, own in zip(sides, starts, strict=True)])
    order = distinct.argsort(kind="stable")[::-1]  # a merge of two runs
    return Entries(is_positive[order], distinct[order], np.concatenate(counts)[order].astype(np.float64), None)


def _shares(entries: Entries, first: int, bounds: Floats, weighted: bool) -> Iterator[_Share]:
    """One for each range, even an empty one."""
    edges = np.concatenate([[0], np.searchsorted(-entries.scores, -bounds, side="right"), [len(entries)]])
    count = len(edges) - 1
    ranges = np.repeat(np.arange(0, 2 * count, 2), np.diff(edges))
    inside = np.bincount(ranges + entries.positive, entries.weights, 2 * count).reshape(count, 2)
    above = np.vstack([np.zeros(2), inside.cumsum(axis=0)[:-1]])
    below = np.vstack([np.zeros(2), inside[::-1].cumsum(axis=0)[:-1]])[::-1]
    weights, squares = entries.weights, entries.weights if entries.squares is None else entries.squares
    if not weighted:
        weights = weights.astype(np.min_scalar_type(int(weights.max(initial=0))))
    for k, span in enumerate(map(slice, edges[:-1], edges[1:])):
        own = entries.positive[span], entries.scores[span], weights[span], squares[span] if weighted else None
        yield _Share(first + k, *own, above[k], below[k])


def _read_ranges(
    starts: Array, readers: Sequence[Callable[[Sweep], Any]], parcels: list[list[_Share]], _number: int
) -> list[tuple[int, Any]]:
    """For each range of a partition that holds a score: the number of its sweep, and what was read of it."""
    found, number_of = [], attrgetter("number")
    for number, shares in groupby(sorted(chain.from_iterable(parcels), key=number_of), number_of):
        _, positive, scores, weights, squares, above, below = zip(*shares, strict=True)
        own_squares = None if squares[0] is None else np.concatenate(squares)
        own_weights = np.concatenate(weights, dtype=float)
        entries = Entries(np.concatenate(positive), np.concatenate(scores), own_weights, own_squares)
        if len(entries):
            sweep = int(starts.searchsorted(number, side="right")) - 1
            found.append((sweep, readers[sweep](entries.sweep(np.sum(above, axis=0), np.sum(below, axis=0)))))
    return found
