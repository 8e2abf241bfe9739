"""Exact sweeps of scores that no process can hold: shuffle them into ranges, and sweep each from the counts above it.

A lane is one sweep. Each piece merges its own ties first, so any tie reaches its range as two entries a piece.
With them go the piece's weights above and below the range, so that a range needs nothing from any other.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from seuil.arrays import Array, Floats
from seuil.cluster.folding import mapped
from seuil.metrics.ranking import SweepRows
from seuil.metrics.tallies.entries import Entries
from seuil.metrics.tallies.sweep import Sweep, tie_starts

RANGE_ROWS = 500_000
_SAMPLE_A_RANGE = 50
_OUTSIDE = np.arange(2, 6, dtype=np.int8)  # after 0 and 1, the sides: negatives and positives above, then below


@dataclass(frozen=True)
class Lane:
    """How many rows a sweep has, a sample of their scores, and what to read from each of its ranges."""

    rows: int
    sample: Floats
    read: Callable[[Sweep], Any]


def sample_rows(rows: int, turn: int) -> Array:
    """Enough of a piece's rows to place the ranges' bounds."""
    rng = np.random.default_rng(turn)
    return rng.integers(rows, size=rng.binomial(rows, min(1, _SAMPLE_A_RANGE / RANGE_ROWS)))


def sweep_lanes(
    lanes: Mapping[Any, Lane],
    rows_of: Callable[[Any], Iterable[tuple[Hashable, SweepRows]]],
    pieces: Sequence[Any],
    weighted: bool,
) -> dict[Any, list[Any]]:
    """For each lane, the readings of its ranges, best scores first."""
    if not lanes:
        return {}
    bounds = {key: _bounds(lane) for key, lane in lanes.items()}
    counts = [len(own) + 1 for own in bounds.values()]
    starts = np.cumsum([0, *counts])
    sizes = np.repeat([lane.rows / count for lane, count in zip(lanes.values(), counts, strict=True)], counts)
    # Small ranges share a partition.
    divisions = [*tie_starts((sizes.cumsum() - sizes / 2) // RANGE_ROWS).tolist(), int(starts[-1])]
    plan = {key: (int(start), own) for start, (key, own) in zip(starts, bounds.items(), strict=False)}
    frames = mapped(partial(_entries, rows_of, plan, weighted), pieces)
    table = dd.from_delayed(frames, meta=_frame([], weighted), verify_meta=False)
    ranges = table.set_index("range", divisions=divisions).to_delayed()
    readers = [lane.read for lane in lanes.values()]
    found: dict[Any, list[Any]] = {key: [] for key in lanes}
    keys = list(lanes)
    for part in dask.compute(*mapped(partial(_read, starts, readers), ranges)):
        for lane, reading in part:
            found[keys[lane]].append(reading)
    return found


def _bounds(lane: Lane) -> Floats:
    """Falling scores; each is the least of its range."""
    ranked, count = np.sort(lane.sample), min(lane.rows // RANGE_ROWS, len(lane.sample) - 1)
    return np.unique(ranked[np.arange(1, count + 1) * len(ranked) // max(count + 1, 1)])[::-1]


def _entries(
    rows_of: Callable[[Any], Iterable[tuple[Hashable, SweepRows]]],
    plan: Mapping[Any, tuple[int, Floats]],
    weighted: bool,
    piece: Any,
    _turn: int,
) -> Any:
    parts: list[tuple[Array, ...]] = []
    for key, rows in rows_of(piece):
        entries, (first, bounds) = Entries.of_rows(*rows), plan[key]
        ends = np.append(np.searchsorted(-entries.scores, -bounds, side="right"), len(entries))
        places, count = np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0)), len(ends)
        held = np.bincount(2 * places + entries.positive, entries.weights, 2 * count).reshape(count, 2)
        above, below = (np.vstack([np.zeros(2), side.cumsum(axis=0)[:-1]]) for side in (held, held[::-1]))
        outside, blank = np.hstack([above, below[::-1]]).ravel(), np.zeros(4 * count)
        squares = entries.weights if entries.squares is None else entries.squares
        parts.append((first + places, entries.positive, entries.scores, entries.weights, squares))
        parts.append((first + np.arange(count).repeat(4), np.tile(_OUTSIDE, count), blank, outside, blank))
    return _frame(parts, weighted)


def _frame(parts: Sequence[tuple[Array, ...]], weighted: bool) -> Any:
    kinds: dict[str, Any] = {"range": np.int32, "side": np.int8, "score": np.float64}
    kinds |= {"weight": np.float64, "squares": np.float64} if weighted else {"weight": np.uint32}
    columns = {
        name: np.concatenate([np.empty(0), *(part[i] for part in parts)], dtype=kind, casting="unsafe")
        for i, (name, kind) in enumerate(kinds.items())
    }
    return pd.DataFrame(columns, copy=False)


def _read(starts: Array, readers: Sequence[Callable[[Sweep], Any]], frame: Any, _turn: int) -> list[tuple[int, Any]]:
    ranges, found = frame.index.to_numpy(), []
    edges = [*tie_starts(ranges).tolist(), len(ranges)]
    for start, stop in pairwise(edges):
        part = {name: frame[name].to_numpy()[start:stop] for name in frame.columns}
        inside, weights = part["side"] < 2, part["weight"].astype(np.float64)
        if inside.any():
            outside = np.bincount(part["side"][~inside], weights[~inside], 6).astype(np.float64)
            squares = part["squares"][inside] if "squares" in part else None
            entries = Entries(part["side"][inside] == 1, part["score"][inside], weights[inside], squares)
            lane = int(starts.searchsorted(ranges[start], side="right")) - 1
            found.append((lane, readers[lane](entries.sweep(outside[2:4], outside[4:]))))
    return found
