"""The bootstrap. Each unit enters a resample a Poisson number of times, so a resample's sums are one matrix product."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np

from seuil.arrays import Array, Bools, Floats, Ints
from seuil.inputs.predictions import Predictions
from seuil.kernels.threads import blocks, spread
from seuil.metrics.catalog import Metric
from seuil.metrics.figures import Figure, Settings, Sums
from seuil.metrics.intervals.closed_form import Bounds, z_score
from seuil.metrics.ranking import sweep_rows, view_of
from seuil.metrics.tallies.confusion import Confusion, Counts
from seuil.metrics.tallies.sweep import Sweep, tie_starts
from seuil.metrics.tally import row_blocks, row_values

MOST_UNITS = 100_000
_POOLED_UNITS = 4_000
_AT_ONCE = 64
_COMPILED_FROM = 10_000_000  # scores × resamples


@dataclass(frozen=True)
class Draws:
    """Which unit each row is in, and how often each unit is in each resample. Models that share it are paired."""

    units: Ints
    batches: list[Array]  # each is units × resamples
    method: str

    @classmethod
    def of(cls, p: Predictions, resamples: int, seed: int) -> Self:
        """The units are the groups, or else the rows. Very many are pooled at random, which keeps the variance."""
        units = np.arange(len(p)) if p.groups is None else np.unique(p.groups, return_inverse=True)[1]
        count = int(units.max()) + 1
        if count > MOST_UNITS:
            units, count = np.random.default_rng(seed).integers(_POOLED_UNITS, size=count)[units], _POOLED_UNITS

        def draw(span: slice) -> Array:
            rng, times = np.random.default_rng([seed, span.start]), np.empty((count, span.stop - span.start), np.uint8)
            for part in blocks(times.size, 1 << 16):
                chances = rng.bit_generator.random_raw(1 + (part.stop - part.start) // 4).view(np.uint16)
                _poisson_table().take(chances[: part.stop - part.start], out=times.ravel()[part], mode="wrap")
            return times

        return cls(
            units, spread(draw, blocks(resamples, _AT_ONCE)), "bootstrap" if p.groups is None else "group bootstrap"
        )

    @property
    def count(self) -> int:
        """How many units there are."""
        return len(self.batches[0])

    def totals(self, values: Any, weights: Floats | None) -> Floats:
        """Resample × column: the weighted sums of the columns of a dense or sparse matrix of rows."""
        from scipy.sparse import csr_array

        rows = np.arange(len(self.units))
        owners = csr_array(
            (np.ones(len(rows)) if weights is None else weights, (self.units, rows)), (self.count, len(rows))
        )
        by_unit = csr_array(owners @ values).T.tocsr()
        return np.vstack(spread(lambda times: (by_unit @ times.astype(np.float64)).T, self.batches))


def resample(p: Predictions, figures: Sequence[Figure], settings: Settings, draws: Draws) -> Sums:
    """The sums of each resample, for these figures."""
    sums = Sums(p.space, settings, np.ones(p.space.size))
    if any(f.average == "weighted" or (f.metric.reads in ("counts", "matrix") and not f.is_mean) for f in figures):
        sums.counts = resampled_counts(p, draws)
        sums.support = sums.counts.support
    if means := [figure for figure in figures if figure.is_mean]:
        values = np.vstack(
            [np.column_stack([row_values(p.take(s), f, settings) for f in means]) for s in row_blocks(p)]
        )
        sums.means = dict(
            zip((figure.name for figure in means), resampled_means(values, p.weights, draws).T, strict=True)
        )
    ranked = [figure for figure in figures if figure.metric.reads == "sweep" and not figure.is_mean]
    for view in set(map(view_of, ranked)):
        group = [figure for figure in ranked if view_of(figure) == view]
        metrics = list({figure.metric.name: figure.metric for figure in group}.values())
        sides = list(sweep_rows(p, view))
        if p.space.task == "binary" and any(figure.average for figure in group):
            sides.insert(1 - p.space.positive, (~sides[0][0], -sides[0][1], p.weights))
        units = draws.units.repeat(p.space.size) if view == "micro" else draws.units
        compiled = sum(len(side[1]) for side in sides) * _AT_ONCE * len(draws.batches) >= _COMPILED_FROM
        values = np.stack(spread(lambda side: _rank(*side, units, draws, metrics, compiled), sides), axis=-1)  # noqa: B023
        for metric, by_class in zip(metrics, values, strict=True):
            sums.ranks[metric.name if view == "ranks" else f"{metric.name}_{view}"] = (
                by_class.repeat(2, axis=1) if p.space.task == "binary" and len(sides) == 1 else by_class
            )
    return sums


def resampled_means(values: Floats, weights: Floats | None, draws: Draws) -> Floats:
    """Resample × column: the means of columns in which NaN marks a row that does not count."""
    counted = np.isfinite(values)
    gappy = np.flatnonzero(~counted.all(axis=0))
    totals = draws.totals(
        np.column_stack([np.where(counted, values, 0), np.ones(len(values)), counted[:, gappy]]), weights
    )
    sizes = np.repeat(totals[:, [values.shape[1]]], values.shape[1], axis=1)
    sizes[:, gappy] = totals[:, values.shape[1] + 1 :]
    with np.errstate(invalid="ignore"):
        return np.where(np.isinf(values).any(axis=0), np.nan, totals[:, : values.shape[1]] / sizes)


def redraw(confusion: Confusion, resamples: int, seed: int) -> Counts:
    """For independent rows, resampling them comes to redrawing the count in each cell."""
    from scipy.sparse import csr_array

    # In order of size, so that a cell's draws do not depend on what its classes are called.
    rows = (confusion.weights**2 / confusion.squares).round(6)
    order = np.argsort(2 * rows + 1e-7 * (confusion.truth == confusion.decided), kind="stable")
    states = csr_array(
        _states(confusion.truth[order], confusion.decided[order], confusion.size).T * (confusion.weights / rows)[order]
    )

    def draw(span: slice) -> Floats:
        times = np.random.default_rng([seed, span.start]).poisson(
            rows[order, None], (len(rows), span.stop - span.start)
        )
        return np.asarray(states @ times).T

    return _as_counts(np.vstack(spread(draw, blocks(resamples, max(16, 2_000_000 // len(rows))))))


def percentile(values: Floats, confidence: float, units: float, method: str, centre: Any = None) -> Bounds:
    """The percentile interval along the first axis, over the resamples in which the value is defined.

    With few units it is widened as Student's t widens a normal interval. With `centre`, the estimate, the resamples'
    bias about it is taken to be its own bias about the truth, and removed.
    """
    ranked, defined = np.sort(values, axis=0), np.maximum((~np.isnan(values)).sum(axis=0), 1)

    def quantile(share: float) -> Floats:
        place = np.clip(share * (defined + 1) - 1, 0, defined - 1)
        below, above = (
            np.take_along_axis(ranked, np.asarray(f(place), np.intp)[None], 0)[0] for f in (np.floor, np.ceil)
        )
        return np.asarray(below + (above - below) * (place % 1))

    middle, stretch = quantile(0.5), inflation(confidence, units)
    shift = 0.0 if centre is None else 2 * (np.nansum(values, axis=0) / defined - centre)
    low, high = (middle + stretch * (quantile(0.5 + side * confidence / 2) - middle) - shift for side in (-1, 1))
    return Bounds(low, high, method if centre is None else f"bias-corrected {method}")


def inflation(confidence: float, units: float) -> float:
    """How much a bootstrap of so few units understates an interval."""
    if units > 500:
        return 1.0
    from scipy.special import stdtrit

    free = max(units - 1, 1.0)
    return float(stdtrit(free, 0.5 + confidence / 2) / z_score(confidence) * math.sqrt((free + 1) / free))


@cache
def _poisson_table() -> Array:
    """Poisson(1) values, by a uniform 16-bit number."""
    cumulative = np.cumsum([math.exp(-1) / math.factorial(k) for k in range(12)])
    return cumulative.searchsorted((np.arange(1 << 16) + 0.5) / (1 << 16)).astype(np.uint8)


def _states(truth: Array, decided: Array, size: int) -> Any:
    """A sparse row for each row, with columns for each class's tp, fp and fn, and a last one of ones."""
    from scipy.sparse import csr_array

    if truth.ndim == 2:
        return csr_array(
            np.column_stack([truth & decided, decided & ~truth, truth & ~decided, np.ones(len(truth), bool)])
        )
    truth, rows, wrong = truth.astype(np.int64), np.arange(len(truth)), np.flatnonzero(truth != decided)
    own = np.where(truth == decided, truth, truth + 2 * size)
    columns = np.concatenate([own, decided[wrong].astype(np.int64) + size, np.full(len(rows), 3 * size)])
    return csr_array((np.ones(len(columns)), (np.concatenate([rows, wrong, rows]), columns)), (len(rows), 3 * size + 1))


def _as_counts(totals: Floats) -> Counts:
    tp, fp, fn = np.split(totals[:, :-1], 3, axis=1)
    tn = totals[:, -1:] - tp - fp - fn
    return Counts(tp, fp, fn, np.where(tn > 1e-12 * totals[:, -1:], tn, 0.0))


def resampled_counts(p: Predictions, draws: Draws) -> Counts:
    """Resample × class. Those of separate rows add up."""
    return _as_counts(
        draws.totals(_states(p.truth, p.truth if p.decided is None else p.decided, p.space.size), p.weights)
    )


def _rank(
    positive: Bools,
    scores: Floats,
    weights: Floats | None,
    units: Ints,
    draws: Draws,
    metrics: list[Metric],
    compiled: bool,
) -> Floats:
    """Metric × resample. Rows are sorted once, and each run of negatives becomes one cell."""
    order = scores.argsort()[::-1]
    hits, amounts, owners = positive[order], np.ones(len(order)) if weights is None else weights[order], units[order]
    starts = tie_starts(scores[order])
    mixed = np.logical_or.reduceat(hits, starts)
    starts = starts[mixed | np.append(True, mixed[:-1])]
    if compiled:
        from seuil.kernels.resampling import METRICS, resampled_ranking

        if all(metric.name in METRICS for metric in metrics):
            ends = np.zeros(len(order), np.bool_)
            ends[starts - 1] = True
            rows = owners.astype(np.uint32), np.where(hits, amounts, -amounts), ends
            values = np.hstack(spread(lambda times: resampled_ranking(*rows, times), draws.batches))
            return values[[METRICS.index(metric.name) for metric in metrics]]

    def read(times: Array) -> Floats:
        cells = (np.add.reduceat(times[owners].T * (amounts * side), starts, axis=1) for side in (~hits, hits))
        sweep = Sweep.of_cells(scores[order[starts]], *cells)
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.array([metric.formula(sweep) for metric in metrics])

    return np.hstack([read(times) for times in draws.batches])
