"""Read the rows once for a set of figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from seuil.arrays import Floats
from seuil.inputs.predictions import Predictions
from seuil.kernels.threads import blocks, spread
from seuil.links import logit
from seuil.metrics.catalog import CATALOG, Metric
from seuil.metrics.figures import Figure, Settings, Sums
from seuil.metrics.ranking import Ranking, SweepRequest, View, rank_view, view_of
from seuil.metrics.tallies.confusion import Confusion, Counts
from seuil.metrics.tallies.moments import Moments, dot
from seuil.metrics.tallies.outline import outline_levels
from seuil.metrics.tallies.reliability import Bins, Reliability
from seuil.metrics.tallies.sweep import COMPILED_FROM, Sweep
from seuil.persistence.schema import stored

HISTOGRAM_EDGES = np.arange(21) / 20
_BLOCK_VALUES = 1 << 16
_EXACT_OUTLINE_ROWS = 2_000
_FEW_CLASSES = 64
_BRIER = Figure(CATALOG["brier"])


@stored("tally")
@dataclass
class Tally:
    """The sums behind figures, with what their error bars and curves need."""

    sums: Sums
    rows: int
    weight: Floats  # Σw and Σw²
    cost_range: tuple[float, float]
    class_rows: Floats = field(default_factory=lambda: np.zeros(0))  # unweighted
    confusion: Confusion | None = None
    squares: Counts | None = None  # the counts again, of squared weights
    moments: dict[str, Moments] = field(default_factory=dict)
    rankings: list[Ranking] = field(default_factory=list)  # one for each score column
    forecasts: list[Ranking] = field(default_factory=list)  # the same, in the order of the probabilities
    bins: Bins | None = None
    reliability: Reliability | None = None
    resampled: Counts | None = None  # a bootstrap of the counts, where the rows will not be at hand for one

    @property
    def effective_rows(self) -> float:
        """Kish's effective sample size."""
        return float(self.weight[0] * (self.weight[0] / self.weight[1]))

    def __add__(self, other: "Tally") -> "Tally":
        """Of the rows of both, before any ranking."""

        def both(mine: Any, theirs: Any) -> Any:
            return None if mine is None else mine + theirs

        moments = {name: own + other.moments[name] for name, own in self.moments.items() if name in other.moments}
        means = {name: np.asarray(own.mean) for name, own in moments.items()}
        support, counts = self.sums.support + other.sums.support, both(self.sums.counts, other.sums.counts)
        added = ("rows", "weight", "class_rows", "confusion", "squares", "bins", "resampled")
        return Tally(
            Sums(self.sums.space, self.sums.settings, support, counts, means),
            cost_range=(min(self.cost_range[0], other.cost_range[0]), max(self.cost_range[1], other.cost_range[1])),
            moments=moments,
            **{name: both(getattr(self, name), getattr(other, name)) for name in added},
        )

    def value(self, figure: Figure) -> float:
        """A figure's value."""
        if figure.metric.reads == "reliability":
            return float(self.sums.settings.apply(figure.metric, self.reliability))
        return float(self.sums.value(figure))


def tally(p: Predictions, figures: Sequence[Figure], settings: Settings, *, detailed: bool = False) -> Tally:
    """Tally what the figures need; `detailed` adds the confusion, and what intervals and curves need."""
    if p.scores is not None and p.scores.ndim == 2 and p.space.size <= _FEW_CLASSES and len(p) >= COMPILED_FROM:
        p = replace(p, scores=_by_column(p.scores))
    result, readings = tally_rows(p, figures, settings, detailed), sweep_readings(p, len(p), figures, detailed)
    return with_rankings(result, readings, {view: rank_view(p, view, reading) for view, reading in readings.items()})


def tally_rows(p: Predictions, figures: Sequence[Figure], settings: Settings, detailed: bool = False) -> Tally:
    """All of a tally but its rankings: the part that adds up over any split of the rows."""
    reads = {figure.metric.reads for figure in figures if not figure.is_mean}
    weight = np.array([len(p)] * 2 if p.weights is None else [p.weights.sum(), dot(p.weights, p.weights)], np.float64)
    result = Tally(Sums(p.space, settings, np.zeros(p.space.size)), len(p), weight, p.cost_range)
    if reads & {"counts", "matrix"} or (detailed and p.decided is not None):
        _count(p, result)
    elif detailed or any(figure.average == "weighted" for figure in figures):
        result.sums.support = class_weights(p)
    if detailed:
        result.class_rows = result.sums.support if p.weights is None else class_weights(replace(p, weights=None))
    means = [figure for figure in figures if figure.is_mean]
    calibration = "reliability" in reads
    result.bins = _average_rows(p, means + [_BRIER] * (calibration and _BRIER not in means), calibration, result)
    return result


def sweep_readings(like: Predictions, rows: int, figures: Sequence[Figure], detailed: bool) -> dict[View, SweepRequest]:
    """What the figures take from each view's sweeps, for that many rows like these."""
    ranked = [figure for figure in figures if figure.metric.reads == "sweep" and not figure.is_mean]
    metrics = {
        view: tuple(dict.fromkeys(f.metric for f in ranked if view_of(f) == view)) for view in map(view_of, ranked)
    }
    readings = {view: SweepRequest(own) for view, own in metrics.items()}
    calibration, binary = any(figure.metric.reads == "reliability" for figure in figures), like.space.task == "binary"
    if "ranks" not in metrics and not calibration:
        return readings
    levels = marks = None
    if detailed and rows * like.space.outputs > _EXACT_OUTLINE_ROWS:
        # Isotonic steps grow in number as the cube root of the rows, and an outline must stay finer than they are.
        points = max(10 * round(rows ** (1 / 3)), 400 * binary)
        levels, marks = outline_levels(points), np.sin(np.arange(1, points) / points * np.pi / 2) ** 2
        marks = np.union1d(marks, HISTOGRAM_EDGES[1:-1])
        marks = None if like.scale == "rank" else logit(marks) if like.scale == "logit" else marks
    both_ways, pools = binary and any(figure.average for figure in ranked), calibration and like.ranks is None
    readings["ranks"] = SweepRequest(metrics.get("ranks", ()), both_ways, detailed, pools, detailed, levels, marks)
    if calibration and not pools:
        readings["scores"] = SweepRequest(pools=True, outline=detailed, levels=levels, marks=marks)
    return readings


def with_rankings(result: Tally, readings: Mapping[View, SweepRequest], found: Mapping[View, list[Ranking]]) -> Tally:
    """A tally of rows, completed with what was read from their sweeps."""
    space, ranks = result.sums.space, {}
    for view, rankings in found.items():
        for i, metric in enumerate(readings[view].metrics):
            values = np.array([ranking.values[0, i] for ranking in rankings])
            if space.task == "binary":
                other = rankings[0].values[1, i] if readings[view].both_ways else np.nan
                values = np.array([other, values[0]])[:: 2 * space.positive - 1]
            ranks[metric.name if view == "ranks" else f"{metric.name}_{view}"] = values
    rankings = found.get("ranks", [])
    result = replace(
        result, sums=replace(result.sums, ranks=ranks), rankings=rankings, forecasts=found.get("scores", rankings)
    )
    return result if result.bins is None else replace(result, reliability=reliability(result.bins, result))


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
