"""The bootstrap. Each unit enters a resample a Poisson number of times, so a resample's sums are one matrix product."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from seuil.arrays import Array, Bools, Floats, Ints
from seuil.inputs.predictions import Predictions
from seuil.kernels.resampling import METRICS, poisson, resampled_auc, resampled_ranking
from seuil.kernels.threads import blocks, spread
from seuil.metrics.catalog import Metric
from seuil.metrics.figures import Figure, Settings, Sums
from seuil.metrics.intervals.closed_form import Bounds, z_score
from seuil.metrics.ranking import SweepRows, View, metrics_by_view, ranks_key, sweep_rows, view_of
from seuil.metrics.tallies.confusion import Confusion, Counts
from seuil.metrics.tallies.sweep import Sweep, tie_starts
from seuil.metrics.tally import row_blocks, row_values

# More units than this are pooled at random into `_POOLED_UNITS`.
MOST_UNITS = 100_000
_POOLED_UNITS = 4_000
_RESAMPLES_PER_BATCH = 64
_DRAWS_IN_CACHE = 1 << 16
_COMPILED_FROM = 10_000_000  # scores × resamples
_AREA_ALONE_FROM = 20_000  # rows, for which a kernel of the AUC alone is worth compiling
# A batch of redrawn confusion matrices holds about this many cells, but no fewer matrices than the least.
_CELLS_PER_BATCH = 2_000_000
_LEAST_MATRICES_PER_BATCH = 16
# Above this many units, Student's t is as good as normal.
_MANY_UNITS = 500


@dataclass(frozen=True)
class Draws:
    """Which unit each row is in, and how often each unit is in each resample. Models that share it are paired."""

    units: Ints
    batches: list[Array]  # each is units × resamples
    method: str

    @classmethod
    def of(cls, predictions: Predictions, resamples: int, seed: int) -> Self:
        """Resample the groups, or else the rows. Very many are pooled at random, which keeps the variance."""
        if predictions.groups is None:
            units = np.arange(len(predictions))
            method = "bootstrap"
        else:
            _, units = np.unique(predictions.groups, return_inverse=True)
            method = "group bootstrap"
        count = int(units.max()) + 1
        if count > MOST_UNITS:
            pool_of_unit = np.random.default_rng(seed).integers(_POOLED_UNITS, size=count)
            units = pool_of_unit[units]
            count = _POOLED_UNITS

        def draw(span: slice) -> Array:
            return _poisson_draws(np.random.default_rng([seed, span.start]), count, span.stop - span.start)

        return cls(units, spread(draw, blocks(resamples, _RESAMPLES_PER_BATCH)), method)

    @property
    def count(self) -> int:
        """How many units there are."""
        return len(self.batches[0])

    def totals(self, values: Any, weights: Floats | None) -> Floats:
        """Resample × column: the weighted sums of the columns of a dense or sparse matrix of rows."""
        from scipy.sparse import csr_array

        rows = np.arange(len(self.units))
        row_weights = np.ones(len(rows)) if weights is None else weights
        membership = csr_array((row_weights, (self.units, rows)), shape=(self.count, len(rows)))
        by_unit = csr_array(membership @ values).T.tocsr()
        return np.vstack(spread(lambda times: (by_unit @ times.astype(np.float64)).T, self.batches))


def resample(predictions: Predictions, figures: Sequence[Figure], settings: Settings, draws: Draws) -> Sums:
    """The sums of each resample, for these figures."""
    sums = Sums(predictions.space, settings, np.ones(predictions.space.size))
    if any(figure.reads_counts or figure.average == "weighted" for figure in figures):
        sums.counts = resampled_counts(predictions, draws)
        sums.support = sums.counts.support
    means = [figure for figure in figures if figure.is_mean]
    if means:
        by_figure = resampled_means(_row_value_matrix(predictions, means, settings), predictions.weights, draws).T
        sums.means = {figure.name: values for figure, values in zip(means, by_figure, strict=True)}
    for view, metrics in metrics_by_view(figures).items():
        averaged = any(figure.average for figure in figures if figure.reads_sweep and view_of(figure) == view)
        by_metric = _resampled_view(predictions, view, metrics, draws, averaged=averaged)
        for metric, values in zip(metrics, by_metric, strict=True):
            sums.ranks[ranks_key(metric, view)] = values
    return sums


def resampled_counts(predictions: Predictions, draws: Draws) -> Counts:
    """The counts by (resample, class). Those of separate rows add up."""
    # Without decisions only the support is wanted, which any decisions give.
    decided = predictions.truth if predictions.decided is None else predictions.decided
    indicators = _count_indicators(predictions.truth, decided, predictions.space.size)
    return _as_counts(draws.totals(indicators, predictions.weights))


def resampled_means(values: Floats, weights: Floats | None, draws: Draws) -> Floats:
    """Resample × column: the means of columns in which NaN marks a row that does not count."""
    rows, width = values.shape
    counted = np.isfinite(values)
    incomplete = np.flatnonzero(~counted.all(axis=0))
    # One product gives each column's sum, the weight of all the rows, and the weight of each incomplete column's.
    totals = draws.totals(
        np.column_stack([np.where(counted, values, 0), np.ones(rows), counted[:, incomplete]]), weights
    )
    sizes = np.repeat(totals[:, [width]], width, axis=1)
    sizes[:, incomplete] = totals[:, width + 1 :]
    with np.errstate(invalid="ignore"):
        return np.where(np.isinf(values).any(axis=0), np.nan, totals[:, :width] / sizes)


def redraw(confusion: Confusion, resamples: int, seed: int) -> Counts:
    """The counts by (resample, class), without the rows: for independent ones, redrawing each cell's count will do."""
    from scipy.sparse import csr_array

    # Kish's effective size. A cell so light that its squares vanish is taken for one row.
    measurable = confusion.squares >= np.finfo(np.float64).tiny
    cell_rows = np.divide(confusion.weights**2, confusion.squares, out=np.ones(len(measurable)), where=measurable)
    cell_rows = cell_rows.round(6)
    row_weight = confusion.weights / cell_rows
    # In order of size, mistakes first, so that a cell's draws do not depend on what its classes are called.
    order = np.argsort(2 * cell_rows + 1e-7 * (confusion.truth == confusion.decided), kind="stable")
    indicators = _count_indicators(confusion.truth[order], confusion.decided[order], confusion.size)
    contributions = csr_array(indicators.T * row_weight[order])
    cells = len(cell_rows)

    def draw(span: slice) -> Floats:
        rng = np.random.default_rng([seed, span.start])
        times = rng.poisson(cell_rows[order, None], (cells, span.stop - span.start))
        return np.asarray(contributions @ times).T

    batch_size = max(_LEAST_MATRICES_PER_BATCH, _CELLS_PER_BATCH // cells)
    return _as_counts(np.vstack(spread(draw, blocks(resamples, batch_size))))


def percentile(values: Floats, confidence: float, units: float, method: str, centre: Any = None) -> Bounds:
    """The percentile interval along the first axis, over the resamples in which the value is defined.

    With few units it is widened as Student's t widens a normal interval. With `centre`, the estimate, the resamples'
    bias about it is taken to be its own bias about the truth, and removed.
    """
    ranked = np.sort(values, axis=0)  # NaN sorts last
    defined = np.maximum((~np.isnan(values)).sum(axis=0), 1)

    def at_rank(rank: Floats) -> Array:
        return np.asarray(np.take_along_axis(ranked, np.asarray(rank, np.intp)[None], 0)[0])

    def quantile(share: float) -> Floats:
        rank = np.clip(share * (defined + 1) - 1, 0, defined - 1)
        below = at_rank(np.floor(rank))
        above = at_rank(np.ceil(rank))
        return np.asarray(below + (above - below) * (rank % 1))

    median = quantile(0.5)
    stretch = inflation(confidence, units)
    low = median + stretch * (quantile(0.5 - confidence / 2) - median)
    high = median + stretch * (quantile(0.5 + confidence / 2) - median)
    if centre is None:
        return Bounds(low, high, method)
    bias = np.nansum(values, axis=0) / defined - centre
    return Bounds(low - 2 * bias, high - 2 * bias, f"bias-corrected {method}")


def inflation(confidence: float, units: float) -> float:
    """The factor by which a bootstrap of so few units understates an interval."""
    if units > _MANY_UNITS:
        return 1.0
    from scipy.special import stdtrit

    freedom = max(units - 1, 1.0)
    return float(stdtrit(freedom, 0.5 + confidence / 2) / z_score(confidence) * math.sqrt((freedom + 1) / freedom))


def _poisson_draws(rng: np.random.Generator, units: int, resamples: int) -> Array:
    """Unit × resample: Poisson(1) values, each looked up from 16 random bits."""
    times = np.empty((units, resamples), np.uint8)
    for part in blocks(times.size, _DRAWS_IN_CACHE):
        wanted = part.stop - part.start
        uniform = rng.bit_generator.random_raw(1 + wanted // 4).view(np.uint16)  # four to each 64-bit draw
        poisson(uniform[:wanted], times.ravel()[part])
    return times


def _row_value_matrix(predictions: Predictions, means: Sequence[Figure], settings: Settings) -> Floats:
    """Row × figure: each row's value of figures that are means."""
    parts = []
    for span in row_blocks(predictions):
        block = predictions.take(span)
        parts.append(np.column_stack([row_values(block, figure, settings) for figure in means]))
    return np.vstack(parts)


def _count_indicators(truth: Array, decided: Array, size: int) -> Any:
    """A sparse 0/1 matrix of the counts that each row is in: each class's tp, then fp, then fn, and last the total."""
    from scipy.sparse import csr_array

    count = len(truth)
    if truth.ndim == 2:
        return csr_array(np.column_stack([truth & decided, decided & ~truth, truth & ~decided, np.ones(count, bool)]))
    truth = truth.astype(np.int64)
    every_row = np.arange(count)
    wrong = np.flatnonzero(truth != decided)
    tp_or_fn_columns = np.where(truth == decided, truth, truth + 2 * size)
    fp_columns = decided[wrong].astype(np.int64) + size
    total_columns = np.full(count, 3 * size)
    rows = np.concatenate([every_row, wrong, every_row])
    columns = np.concatenate([tp_or_fn_columns, fp_columns, total_columns])
    return csr_array((np.ones(len(columns)), (rows, columns)), shape=(count, 3 * size + 1))


def _as_counts(totals: Floats) -> Counts:
    """The counts by (resample, class), from sums of the columns of `_count_indicators`."""
    tp, fp, fn = np.split(totals[:, :-1], 3, axis=1)
    total = totals[:, -1:]
    tn = total - tp - fp - fn
    return Counts(tp, fp, fn, np.where(tn > 1e-12 * total, tn, 0.0))  # rounding must not leave a trace of weight


def _resampled_view(
    predictions: Predictions, view: View, metrics: Sequence[Metric], draws: Draws, *, averaged: bool
) -> Floats:
    """Metric × resample × class: the ranking metrics of a view. `averaged` asks for both classes of a binary task."""
    space = predictions.space
    sweeps = list(sweep_rows(predictions, view))
    if space.task == "binary" and averaged:
        positive, scores, weights = sweeps[0]
        sweeps.insert(1 - space.positive, (~positive, -scores, weights))
    units = draws.units.repeat(space.size) if view == "micro" else draws.units
    score_count = sum(len(scores) for _, scores, _ in sweeps)
    compiled = score_count * _RESAMPLES_PER_BATCH * len(draws.batches) >= _COMPILED_FROM
    values = np.stack(spread(lambda rows: _resampled_sweep(rows, units, draws, metrics, compiled), sweeps), axis=-1)
    if space.task == "binary" and not averaged:
        return values.repeat(2, axis=-1)  # only the positive class's is read, whichever index it has
    return values


def _resampled_sweep(rows: SweepRows, units: Ints, draws: Draws, metrics: Sequence[Metric], compiled: bool) -> Floats:
    """Metric × resample, for one sweep. Rows are sorted once, and each run of negatives becomes one cell."""
    positive, scores, weights = rows
    order = scores.argsort()[::-1]
    hits = positive[order]
    row_weights = np.ones(len(order)) if weights is None else weights[order]
    row_units = units[order]
    starts = tie_starts(scores[order])
    if compiled and len(order) >= _AREA_ALONE_FROM and {metric.name for metric in metrics} <= {"roc_auc", "gini"}:
        area = _resampled_auc(hits, row_weights, row_units, starts, draws)
        return np.array([area if metric.name == "roc_auc" else 2 * area - 1 for metric in metrics])
    has_positive = np.logical_or.reduceat(hits, starts)
    follows_positive = np.append(True, has_positive[:-1])
    starts = starts[has_positive | follows_positive]
    if compiled and all(metric.name in METRICS for metric in metrics):
        ends = np.zeros(len(order), np.bool_)
        ends[starts - 1] = True  # the first start gives −1, which closes the last cell
        signed = np.where(hits, row_weights, -row_weights)
        batches = spread(partial(resampled_ranking, row_units.astype(np.uint32), signed, ends), draws.batches)
        return np.hstack(batches)[[METRICS.index(metric.name) for metric in metrics]]

    def read(times: Array) -> Floats:
        neg = np.add.reduceat(times[row_units].T * (row_weights * ~hits), starts, axis=1)
        pos = np.add.reduceat(times[row_units].T * (row_weights * hits), starts, axis=1)
        sweep = Sweep.of_cells(scores[order[starts]], neg, pos)
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.array([metric.formula(sweep) for metric in metrics])

    return np.hstack([read(times) for times in draws.batches])


def _resampled_auc(hits: Bools, weights: Floats, units: Ints, starts: Ints, draws: Draws) -> Floats:
    """The AUC of each resample, from rows that come best first, and the `starts` of their ties.

    A tie counts half, so half of each positive row of a tie goes before its negative rows, and half after them.
    """
    rows, signed = np.arange(len(hits)), np.where(hits, weights, -weights)
    if len(starts) < len(hits):
        ties = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(hits)))
        halved = np.flatnonzero(hits & np.logical_or.reduceat(~hits, starts)[ties])
        signed[halved] /= 2
        rows = np.append(rows, halved)[np.argsort(np.append(3 * ties + ~hits, 3 * ties[halved] + 2), kind="stable")]
    signed = signed[rows].astype(np.float32 if (weights == 1).all() else np.float64)
    return np.concatenate(spread(partial(resampled_auc, units[rows], signed), draws.batches))
