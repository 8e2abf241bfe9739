"""Read the rows once for a set of figures."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add

import numpy as np

from seuil.arrays import Floats
from seuil.inputs.predictions import Predictions
from seuil.kernels.threads import blocks, spread
from seuil.links import logit
from seuil.metrics.catalog import CATALOG, Metric
from seuil.metrics.figures import Figure, Settings, Sums
from seuil.metrics.ranking import Ranking, Reading, contests, rank, rank_each
from seuil.tallies.confusion import Confusion, Counts
from seuil.tallies.moments import Moments, dot
from seuil.tallies.outline import outline_levels
from seuil.tallies.reliability import Bins, Reliability
from seuil.tallies.sweep import COMPILED_FROM, Sweep

HISTOGRAM_EDGES = np.arange(21) / 20
_BLOCK_VALUES = 1 << 16
_EXACT_OUTLINE_ROWS = 2_000
_FEW_CLASSES = 64
_BRIER = Figure(CATALOG["brier"])


@dataclass
class Tally:
    """The sums behind figures, with what their error bars and curves need."""

    sums: Sums
    rows: int
    effective_rows: float
    cost_range: tuple[float, float]
    class_rows: Floats = field(default_factory=lambda: np.zeros(0))  # unweighted
    confusion: Confusion | None = None
    squares: Counts | None = None  # the counts again, of squared weights
    moments: dict[str, Moments] = field(default_factory=dict)
    rankings: list[Ranking] = field(default_factory=list)  # one for each score column
    forecasts: list[Ranking] = field(default_factory=list)  # the same, in the order of the probabilities
    reliability: Reliability | None = None

    def value(self, figure: Figure) -> float:
        """A figure's value."""
        if figure.metric.reads == "reliability":
            return float(self.sums.settings.apply(figure.metric, self.reliability))
        return float(self.sums.value(figure))


def tally(p: Predictions, figures: Sequence[Figure], settings: Settings, *, detailed: bool = False) -> Tally:
    """Tally what the figures need; `detailed` adds the confusion, and what intervals and curves need."""
    if p.scores is not None and p.scores.ndim == 2 and p.space.size <= _FEW_CLASSES and len(p) >= COMPILED_FROM:
        p = replace(p, scores=_by_column(p.scores))
    reads = {figure.metric.reads for figure in figures if not figure.is_mean}
    effective = len(p) if p.weights is None else float(p.weights.sum() ** 2 / dot(p.weights, p.weights))
    result = Tally(Sums(p.space, settings, np.zeros(p.space.size)), len(p), effective, p.cost_range)
    if reads & {"counts", "matrix"} or (detailed and p.decided is not None):
        _count(p, result)
    elif detailed or any(figure.average == "weighted" for figure in figures):
        result.sums.support = class_weights(p)
    if detailed:
        result.class_rows = result.sums.support if p.weights is None else class_weights(replace(p, weights=None))
    means = [figure for figure in figures if figure.is_mean]
    calibration = "reliability" in reads
    bins = _average_rows(p, means + [_BRIER] * (calibration and _BRIER not in means), calibration, result)
    if calibration or "sweep" in reads:
        _rank(p, [f for f in figures if f.metric.reads == "sweep" and not f.is_mean], calibration, detailed, result)
    if bins is not None:
        result.reliability = reliability(bins, result)
    return result


def plain_value(p: Predictions, metric: Metric, settings: Settings) -> float | None:
    """A metric of a small sample, straight from its formula, when that needs no tally; else None."""
    if len(p) * p.space.outputs >= COMPILED_FROM:
        return None
    if metric.reads == "sweep":
        return float(settings.apply(metric, Sweep.of(p.targets, p.ordering, p.weights)))
    if metric.reads != "rows":
        return None
    values = settings.apply(metric, p)
    return float(values.sum() / len(values) if p.weights is None else dot(values, p.weights) / p.weights.sum())


def class_weights(p: Predictions) -> Floats:
    """The weight of each class's rows."""
    if p.space.task == "multilabel":
        return Counts.of_flags(p.truth, p.truth, p.weights).tp
    return np.bincount(p.truth, p.weights, p.space.size).astype(np.float64)


def row_values(p: Predictions, figure: Figure, settings: Settings) -> Floats:
    """Each row's value of a figure that is a mean; NaN for a row that does not count."""
    if figure.average != "samples":
        return settings.apply(figure.metric, p)
    if figure.metric.reads == "sweep":
        return settings.apply(figure.metric, Sweep.of_each_row(p.truth, p.given_scores))
    counts = Counts.of_flags(p.truth, p.decisions, axis=1)
    return np.where(counts.tn == p.space.size, 1.0, np.nan_to_num(settings.apply(figure.metric, counts)))


def row_blocks(p: Predictions) -> list[slice]:
    """Blocks of rows whose arrays stay in cache."""
    return blocks(len(p), 4 * _BLOCK_VALUES // (p.space.outputs + 3))


def reliability(bins: Bins, result: Tally) -> Reliability:
    """The Brier score's three forecasts, summed over classes or averaged over labels as it is itself."""
    combine = np.sum if result.sums.space.task == "multiclass" else np.mean
    recalibrated = combine([forecast.pools.brier for forecast in result.forecasts if forecast.pools])
    constant = combine([forecast.totals.prod() / forecast.totals.sum() ** 2 for forecast in result.forecasts])
    return Reliability(bins, result.sums.means["brier"], np.asarray(recalibrated), np.asarray(constant))


def _by_column(scores: Floats) -> Floats:
    """Each class's scores side by side in memory: sorting wants that, and NumPy is slow along short rows."""
    if scores.flags.f_contiguous:
        return scores
    columns = np.empty(scores.shape, order="F")

    def copy(span: slice) -> None:
        for part in blocks(span.stop - span.start, 2_048):
            columns[span][part] = scores[span][part]

    spread(copy, blocks(len(scores), 1 << 17))
    return columns


def _count(p: Predictions, result: Tally) -> None:
    if p.space.task == "multilabel":
        counts = Counts.of_flags(p.truth, p.decisions, p.weights)
        result.squares = counts if p.weights is None else Counts.of_flags(p.truth, p.decisions, p.weights**2)
    else:
        result.confusion = Confusion.of(p.truth, p.decisions, p.space.size, p.weights)
        counts = result.confusion.counts()
        result.squares = counts if p.weights is None else result.confusion.counts(result.confusion.squares)
    result.sums.counts, result.sums.support = counts, counts.support


def _average_rows(p: Predictions, figures: list[Figure], binned: bool, result: Tally) -> Bins | None:
    if not figures:
        return None

    def read(block: Predictions) -> list[Moments | Bins]:
        moments = [Moments.of(row_values(block, figure, result.sums.settings), block.weights) for figure in figures]
        return [*moments, probability_bins(block)] if binned else [*moments]

    spans = row_blocks(p)
    parts = [read(p)] if len(spans) == 1 else spread(lambda span: read(p.take(span)), spans)
    totals = [reduce(add, column) for column in zip(*parts, strict=True)]
    for figure, moments in zip(figures, totals, strict=False):
        result.moments[figure.name], result.sums.means[figure.name] = moments, np.asarray(moments.mean)
    return totals[-1] if binned else None


def probability_bins(p: Predictions) -> Bins:
    """With several classes, what is binned is the confidence in the most probable one."""
    if p.space.task != "multiclass":
        return Bins.of(p.targets, p.probabilities, p.weights)
    best = p.given_scores == p.given_scores.max(axis=1, keepdims=True)
    hits = best[np.arange(len(p)), p.truth] / best.sum(axis=1, dtype=np.int32)  # tied classes share the hit
    return Bins.of(hits, p.probabilities.max(axis=1), p.weights)


def _rank(p: Predictions, figures: list[Figure], calibration: bool, detailed: bool, result: Tally) -> None:
    binary, ranks = p.space.task == "binary", result.sums.ranks
    for figure in figures:
        if figure.average in ("micro", "ovo"):
            reading = Reading((figure.metric,))
            ranks[figure.name] = np.array([rank(*contest, reading).values[0, 0] for contest in contests(p, figure)])
    metrics = tuple({figure.metric.name: figure.metric for figure in figures if figure.name not in ranks}.values())
    if not metrics and not calibration:
        return
    levels = marks = None
    if detailed and len(p) * p.space.outputs > _EXACT_OUTLINE_ROWS:
        # Isotonic steps grow in number as the cube root of the rows, and an outline must stay finer than they are.
        points = max(10 * round(len(p) ** (1 / 3)), 400 * binary)
        levels, marks = outline_levels(points), np.sin(np.arange(1, points) / points * np.pi / 2) ** 2
        marks = np.union1d(marks, HISTOGRAM_EDGES[1:-1])
        marks = None if p.scale == "rank" else logit(marks) if p.scale == "logit" else marks
    both_ways = binary and any(figure.average for figure in figures)
    reading = Reading(metrics, both_ways, detailed, calibration and p.ranks is None, detailed, levels, marks)
    result.rankings = result.forecasts = rank_each(p, reading)
    if calibration and p.ranks is not None:
        reading = Reading(pools=True, outline=detailed, levels=levels, marks=marks)
        result.forecasts = rank_each(replace(p, ranks=None), reading)
    for i, metric in enumerate(metrics):
        if binary:
            ways = result.rankings[0].values[:, i]
            ranks[metric.name] = np.array([ways[1] if len(ways) > 1 else np.nan, ways[0]])[:: 2 * p.space.positive - 1]
        else:
            ranks[metric.name] = np.array([ranking.values[0, i] for ranking in result.rankings])
