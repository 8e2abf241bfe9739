"""One pass over a class's sweep, for all that depends on the order of its scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from seuil.arrays import Bools, Floats
from seuil.inputs.predictions import Predictions
from seuil.kernels.threads import spread
from seuil.metrics.catalog import Metric
from seuil.metrics.figures import Figure
from seuil.metrics.tallies.moments import dot
from seuil.metrics.tallies.outline import Outline
from seuil.metrics.tallies.reliability import Pools
from seuil.metrics.tallies.sweep import Sweep, over_ranges

# The sweeps that figures read:
#   ranks   each score column against the rest
#   scores  the same after calibration, when rows are ranked on the scores from before it
#   micro   every column pooled in one sweep
#   ovo     each class against a rest in which all classes weigh the same, which comes to each other class in turn
View = Literal["ranks", "scores", "micro", "ovo"]
SweepRows = tuple[Bools, Floats, Floats | None]  # positive, scores, weights


@dataclass(frozen=True)
class SweepRequest:
    """What to take from a sweep."""

    metrics: tuple[Metric, ...] = ()
    both_ways: bool = False  # also the metrics of the other class of a binary task
    placements: bool = False
    pools: bool = False
    outline: bool = False
    levels: Floats | None = None  # of the outline; None keeps every threshold
    marks: Floats | None = None


@dataclass(frozen=True)
class Ranking:
    """What was taken from a sweep, or from a range of one."""

    values: Floats  # (direction, metric)
    totals: Floats  # the weight of negatives and of positives
    # For negatives, then positives: Σw², Σw²v and Σw²v², v being the share of the other class on a row's right side.
    placements: Floats | None
    pools: Pools | None
    outline: Outline | None


def rank(positive: Bools, scores: Floats, weights: Floats | None, reading: SweepRequest) -> Ranking:
    """Sweep one column of scores."""
    return join_rankings(over_ranges(positive, scores, weights, lambda part: read_range(part, reading)), reading)


def rank_view(p: Predictions, view: View, reading: SweepRequest) -> list[Ranking]:
    """Sweep each of a view's contests."""
    if view in ("micro", "ovo") or p.space.task == "binary" or len(p) < 2_000:
        return [rank(*problem, reading) for problem in sweep_rows(p, view)]
    ordering = ordering_of(p, view)
    return spread(lambda k: rank(p.is_class(k), ordering[:, k], p.weights, reading), range(p.space.size))


def read_range(s: Sweep, reading: SweepRequest) -> Ranking:
    """Read one range of a sweep."""
    outline = Outline.of(s, reading.levels, reading.marks) if reading.outline else None
    s = s.corners() if reading.pools and not reading.both_ways else s
    with np.errstate(divide="ignore", invalid="ignore"):
        directions = (s, s.flipped()) if reading.both_ways else (s,)
        values = np.array([[metric.formula(way) for metric in reading.metrics] for way in directions])
        placements = None
        if reading.placements:
            sides = zip((s.neg_squares, s.pos_squares), placement_values(s), strict=True)
            placements = np.array([[squares.sum(), dot(squares, v), dot(squares * v, v)] for squares, v in sides])
    return Ranking(
        values,
        np.array([s.negatives, s.positives]),
        placements,
        Pools.of(s) if reading.pools else None,
        outline,
    )


def join_rankings(ranges: Sequence[Ranking], reading: SweepRequest) -> Ranking:
    """The readings of consecutive ranges, as that of the whole sweep."""
    first = ranges[0]
    if len(ranges) == 1:
        return first
    return Ranking(
        np.minimum(np.sum([r.values for r in ranges], axis=0), 1.0),
        first.totals,
        None if first.placements is None else np.array([r.placements for r in ranges]).sum(axis=0),
        first.pools and Pools.join([r.pools for r in ranges if r.pools]),
        first.outline and Outline.join([r.outline for r in ranges if r.outline], reading.levels, reading.marks),
    )


def placement_values(s: Sweep) -> tuple[Floats, Floats]:
    """DeLong's placements at each score: the share of positives above a negative, and of negatives under a positive."""
    return (s.tp - s.pos / 2) / s.positives, 1 - (s.fp - s.neg / 2) / s.negatives


def view_of(figure: Figure) -> View:
    """The sweeps that a figure of the ranking reads."""
    return "micro" if figure.average == "micro" else "ovo" if figure.average == "ovo" else "ranks"


def ordering_of(p: Predictions, view: View) -> Floats:
    """What a view ranks the rows by."""
    return p.given_scores if view == "scores" else p.ordering


def sweep_rows(p: Predictions, view: View, support: Floats | None = None) -> Iterator[SweepRows]:
    """The rows of each sweep of a view. `support` is the classes' weight, when these rows are only some of them."""
    weights, ordering = p.weights, ordering_of(p, view)
    if p.space.task == "binary":
        yield p.targets, ordering, weights
    elif view == "micro":
        yield p.targets.ravel(), ordering.ravel(), None if weights is None else weights.repeat(p.space.size)
    else:
        if view == "ovo":
            support = np.bincount(p.truth, weights).astype(np.float64) if support is None else support
            weights = (1.0 if weights is None else weights) / support[p.truth]
        for k in range(p.space.size):
            yield p.is_class(k), ordering[:, k], weights
