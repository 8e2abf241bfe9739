"""Read the rows once for a set of figures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from seuil.arrays import Floats, Scale
from seuil.inputs.magnitudes import check_total_weights
from seuil.inputs.predictions import Predictions
from seuil.kernels.threads import blocks, spread
from seuil.links import logit
from seuil.metrics.catalog import CATALOG, Metric
from seuil.metrics.figures import Figure, Settings, Sums
from seuil.metrics.ranking import Ranking, SweepRequest, View, metrics_by_view, rank_view, ranks_key
from seuil.metrics.tallies.carriers import Carriers
from seuil.metrics.tallies.confusion import Confusion, Counts
from seuil.metrics.tallies.moments import Moments, dot
from seuil.metrics.tallies.outline import outline_levels
from seuil.metrics.tallies.reliability import Bins, Reliability
from seuil.metrics.tallies.sweep import Sweep
from seuil.persistence.schema import stored

HISTOGRAM_EDGES = np.arange(21) / 20
_LARGE = 50_000  # rows or scores
# How many values, over all its arrays, a block of rows can hold and stay in cache.
_BLOCK_VALUES = 1 << 18
# Up to this many scores, an outline keeps every threshold.
_EXACT_OUTLINE_SCORES = 2_000
_LEAST_BINARY_OUTLINE_POINTS = 400
# Up to this many classes, a large matrix of scores is worth copying into column order.
_FEW_CLASSES = 64
_COPY_ROWS_PER_TASK = 1 << 17
_COPY_ROWS_IN_CACHE = 2_048
_BRIER = Figure(CATALOG["brier"])
# The means whose carriers are tallied, each with the value of a row that adds nothing to it.
_CARRIED = {"cost": 0.0, "gain": 0.0, "accuracy": 1.0, "error_rate": 0.0, "log_loss": 0.0, "brier": 0.0}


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
    squares: Counts | None = None  # each class's counts, with the rows' weights squared
    moments: dict[str, Moments] = field(default_factory=dict)
    rankings: list[Ranking] = field(default_factory=list)  # one for each score column
    forecasts: list[Ranking] = field(default_factory=list)  # one for each column, ranked by probability
    bins: Bins | None = None
    reliability: Reliability | None = None
    resampled: Counts | None = None  # a bootstrap of the counts, where the rows will not be at hand for one
    costs_by_row: bool = False
    heaviest: float = 0.0  # the largest weight; 0 if it is not known
    carriers: dict[str, Carriers] = field(default_factory=dict)  # of the figures that `_CARRIED` names

    @property
    def effective_rows(self) -> float:
        """Kish's effective sample size."""
        return float(self.weight[0] * (self.weight[0] / self.weight[1]))

    def check_weights(self) -> None:
        """Refuse weights so uneven that a figure would rest on negligible rows alone."""
        totals = [self.weight[:1], self.sums.support]
        if (c := self.sums.counts) is not None:
            totals += [c.tn + c.fp, c.tp + c.fp, c.tn + c.fn]
        check_total_weights(totals, self.heaviest)

    def effective_class_rows(self) -> Floats:
        """Kish's effective sample size of each class; NaN where no figure needed its squared weights."""
        space = self.sums.space
        squares = np.full(space.size, np.nan)
        if self.squares is not None:
            squares = self.squares.support
        elif by_side := [ranking.placements[:, 0] for ranking in self.rankings if ranking.placements is not None]:
            squares = np.array(by_side)[:, 1]  # of each ranking's positive side
            if space.task == "binary":
                squares = np.insert(squares, 1 - space.positive, by_side[0][0])
        with np.errstate(all="ignore"):
            return np.asarray(self.sums.support * (self.sums.support / squares))

    def __add__(self, other: "Tally") -> "Tally":
        """The tally of the rows of both. It has no rankings, since those do not add up over rows."""
        moments = {name: own + other.moments[name] for name, own in self.moments.items() if name in other.moments}
        sums = Sums(
            self.sums.space,
            self.sums.settings,
            support=self.sums.support + other.sums.support,
            counts=_optional_sum(self.sums.counts, other.sums.counts),
            means={name: np.asarray(own.mean) for name, own in moments.items()},
        )
        return Tally(
            sums,
            rows=self.rows + other.rows,
            weight=self.weight + other.weight,
            cost_range=(min(self.cost_range[0], other.cost_range[0]), max(self.cost_range[1], other.cost_range[1])),
            class_rows=self.class_rows + other.class_rows,
            confusion=_optional_sum(self.confusion, other.confusion),
            squares=_optional_sum(self.squares, other.squares),
            moments=moments,
            bins=_optional_sum(self.bins, other.bins),
            resampled=_optional_sum(self.resampled, other.resampled),
            costs_by_row=self.costs_by_row or other.costs_by_row,
            heaviest=max(self.heaviest, other.heaviest),
            carriers={
                name: own + other.carriers[name] for name, own in self.carriers.items() if name in other.carriers
            },
        )

    def value(self, figure: Figure) -> float:
        """A figure's value."""
        if figure.metric.reads == "reliability":
            return float(self.sums.settings.apply(figure.metric, self.reliability))
        return float(self.sums.value(figure))


def tally(predictions: Predictions, figures: Sequence[Figure], settings: Settings, *, detailed: bool = False) -> Tally:
    """Tally what the figures need; `detailed` adds the confusion, and what intervals and curves need."""
    scores = predictions.scores
    large_and_narrow = len(predictions) >= _LARGE and predictions.space.size <= _FEW_CLASSES
    if scores is not None and scores.ndim == 2 and large_and_narrow:
        predictions = replace(predictions, scores=_in_column_order(scores))
    result = tally_rows(predictions, figures, settings, detailed)
    if predictions.weights is not None:
        result.check_weights()
    requests = sweep_readings(predictions, len(predictions), figures, detailed)
    rankings = {view: rank_view(predictions, view, request) for view, request in requests.items()}
    return with_rankings(result, requests, rankings)


def tally_rows(
    predictions: Predictions, figures: Sequence[Figure], settings: Settings, detailed: bool = False
) -> Tally:
    """All of a tally but its rankings: the part that adds up over any split of the rows."""
    rows, weights = len(predictions), predictions.weights
    weight_sums = [rows, rows] if weights is None else [weights.sum(), dot(weights, weights)]
    sums = Sums(predictions.space, settings, np.zeros(predictions.space.size))
    result = Tally(sums, rows, np.array(weight_sums, np.float64), predictions.cost_range)
    result.costs_by_row = predictions.costs_by_row

    if any(figure.reads_counts for figure in figures) or (detailed and predictions.decided is not None):
        _fill_counts(result, predictions)
    elif detailed or any(figure.average == "weighted" for figure in figures):
        sums.support = class_weights(predictions)
    result.heaviest = 1.0 if weights is None else float(weights.max(initial=0.0))
    if detailed:
        result.class_rows = sums.support if weights is None else class_weights(replace(predictions, weights=None))

    means = [figure for figure in figures if figure.is_mean]
    calibration = _has_calibration_figure(figures)
    if calibration and _BRIER not in means:
        means.append(_BRIER)  # the calibration figures decompose it
    if means:
        _fill_means(result, predictions, means, with_bins=calibration, with_carriers=detailed)
    return result


def sweep_readings(like: Predictions, rows: int, figures: Sequence[Figure], detailed: bool) -> dict[View, SweepRequest]:
    """What the figures take from each view's sweeps, for `rows` rows of the same kind as `like`."""
    metrics = metrics_by_view(figures)
    requests = {view: SweepRequest(view_metrics) for view, view_metrics in metrics.items()}
    calibration = _has_calibration_figure(figures)
    if "ranks" not in metrics and not calibration:
        return requests

    binary = like.space.task == "binary"
    levels = marks = None
    if detailed and rows * like.space.outputs > _EXACT_OUTLINE_SCORES:
        points = _outline_points(rows, binary)
        levels = outline_levels(points)
        marks = _outline_marks(points, like.scale)
    # Calibration is read from the probabilities, which need a sweep of their own if rows are ranked on other scores.
    ranked_by_probability = like.ranks is None
    requests["ranks"] = SweepRequest(
        metrics.get("ranks", ()),
        both_ways=binary and any(figure.average for figure in figures if figure.reads_sweep),
        placements=detailed,
        pools=calibration and ranked_by_probability,
        outline=detailed,
        levels=levels,
        marks=marks,
    )
    if calibration and not ranked_by_probability:
        requests["scores"] = SweepRequest(pools=True, outline=detailed, levels=levels, marks=marks)
    return requests


def with_rankings(
    result: Tally, requests: Mapping[View, SweepRequest], rankings: Mapping[View, list[Ranking]]
) -> Tally:
    """A tally of rows, completed with what was read from their sweeps."""
    space = result.sums.space
    ranks = {}
    for view, view_rankings in rankings.items():
        request = requests[view]
        for i, metric in enumerate(request.metrics):
            values = [ranking.values[0, i] for ranking in view_rankings]
            if space.task == "binary":
                # The one sweep is the positive class's; read the other way, it gives the negative class's value.
                of_negative_class = view_rankings[0].values[1, i] if request.both_ways else np.nan
                values.insert(1 - space.positive, of_negative_class)
            ranks[ranks_key(metric, view)] = np.array(values)
    by_column = rankings.get("ranks", [])
    forecasts = rankings.get("scores", by_column)
    result = replace(result, sums=replace(result.sums, ranks=ranks), rankings=by_column, forecasts=forecasts)
    if result.bins is not None:
        result.reliability = _reliability(result.bins, result)
    return result


def small_sample_value(predictions: Predictions, metric: Metric, settings: Settings) -> float | None:
    """A metric's value straight from its formula; None if the sample is large, or if the metric needs a tally."""
    if len(predictions) * predictions.space.outputs >= _LARGE:
        return None
    weights = predictions.weights
    if metric.reads == "sweep":
        return float(settings.apply(metric, Sweep.of(predictions.targets, predictions.ordering, weights)))
    if metric.reads != "rows":
        return None
    values = settings.apply(metric, predictions)
    if weights is None:
        return float(values.sum() / len(values))
    return float(dot(values, weights) / weights.sum())


def class_weights(predictions: Predictions) -> Floats:
    """The weight of each class's rows."""
    if predictions.space.task == "multilabel":
        return Counts.of_flags(predictions.truth, predictions.truth, predictions.weights).tp
    return np.bincount(predictions.truth, predictions.weights, predictions.space.size).astype(np.float64)


def row_values(predictions: Predictions, figure: Figure, settings: Settings) -> Floats:
    """Each row's value of a figure that is a mean; NaN for a row that does not count."""
    if figure.average != "samples":
        return settings.apply(figure.metric, predictions)
    if figure.metric.reads == "sweep":
        return settings.apply(figure.metric, Sweep.of_each_row(predictions.truth, predictions.given_scores))
    counts = Counts.of_flags(predictions.truth, predictions.decisions, axis=1)
    rightly_empty = counts.tn == predictions.space.size
    return np.where(rightly_empty, 1.0, np.nan_to_num(settings.apply(figure.metric, counts)))


def row_blocks(predictions: Predictions) -> list[slice]:
    """Blocks of rows whose arrays stay in cache."""
    values_per_row = predictions.space.outputs + 3  # its scores, and about three other values
    return blocks(len(predictions), _BLOCK_VALUES // values_per_row)


def probability_bins(predictions: Predictions) -> Bins:
    """Probabilities against outcomes, in bins. In multiclass, what is binned is the most probable class's."""
    if predictions.space.task != "multiclass":
        return Bins.of(predictions.targets, predictions.probabilities, predictions.weights)
    scores = predictions.given_scores
    is_best = scores == scores.max(axis=1, keepdims=True)
    truth_is_best = is_best[np.arange(len(predictions)), predictions.truth]
    hits = truth_is_best / is_best.sum(axis=1, dtype=np.int32)  # tied classes share the hit
    return Bins.of(hits, predictions.probabilities.max(axis=1), predictions.weights)


def _optional_sum(first: Any, second: Any) -> Any:
    """The sum of a part of two tallies, or None if they lack that part."""
    return None if first is None else first + second


def _has_calibration_figure(figures: Sequence[Figure]) -> bool:
    return any(figure.metric.reads == "reliability" for figure in figures)


def _outline_points(rows: int, binary: bool) -> int:
    """How many even steps an outline of that many rows has."""
    # Isotonic steps grow in number as the cube root of the rows, and an outline must stay finer than they are.
    points = 10 * round(rows ** (1 / 3))
    return max(points, _LEAST_BINARY_OUTLINE_POINTS) if binary else points


def _outline_marks(points: int, scale: Scale) -> Floats | None:
    """The scores at which an outline has a point: denser near probabilities 0 and 1, and at the histogram's edges."""
    if scale == "rank":
        return None
    probabilities = np.sin(np.arange(1, points) / points * np.pi / 2) ** 2
    probabilities = np.union1d(probabilities, HISTOGRAM_EDGES[1:-1])
    return logit(probabilities) if scale == "logit" else probabilities


def _reliability(bins: Bins, result: Tally) -> Reliability:
    """The Brier scores of the given, recalibrated and constant forecasts: sums over classes, or means over labels."""
    combine = np.sum if result.sums.space.task == "multiclass" else np.mean
    recalibrated = combine([forecast.pools.brier for forecast in result.forecasts if forecast.pools])
    constant = combine([forecast.totals.prod() / forecast.totals.sum() ** 2 for forecast in result.forecasts])
    return Reliability(bins, result.sums.means["brier"], np.asarray(recalibrated), np.asarray(constant))


def _in_column_order(scores: Floats) -> Floats:
    """The scores with each class's contiguous: sorting wants that, and NumPy is slow along short rows."""
    if scores.flags.f_contiguous:
        return scores
    columns = np.empty(scores.shape, order="F")

    def copy(span: slice) -> None:
        for part in blocks(span.stop - span.start, _COPY_ROWS_IN_CACHE):
            columns[span][part] = scores[span][part]

    spread(copy, blocks(len(scores), _COPY_ROWS_PER_TASK))
    return columns


def _fill_counts(result: Tally, predictions: Predictions) -> None:
    """Set a tally's counts and support and, except in multilabel, its confusion matrix."""
    truth, decisions, weights = predictions.truth, predictions.decisions, predictions.weights
    if predictions.space.task == "multilabel":
        counts = Counts.of_flags(truth, decisions, weights)
        result.squares = counts if weights is None else Counts.of_flags(truth, decisions, weights**2)
    else:
        result.confusion = Confusion.of(truth, decisions, predictions.space.size, weights)
        counts = result.confusion.counts()
        result.squares = counts if weights is None else result.confusion.counts(result.confusion.squares)
    result.sums.counts = counts
    result.sums.support = counts.support


def _fill_means(
    result: Tally, predictions: Predictions, figures: list[Figure], *, with_bins: bool, with_carriers: bool
) -> None:
    """Set a tally's means and moments, and if asked its bins and carriers, in one pass over blocks of rows."""
    carried = [figure.name for figure in figures if with_carriers and figure.name in _CARRIED]

    def read(block: Predictions) -> tuple[list[Moments], dict[str, Carriers], Bins | None]:
        moments, carriers = [], {}
        for figure in figures:
            values = row_values(block, figure, result.sums.settings)
            moments.append(Moments.of(values, block.weights))
            if figure.name in carried:
                origin, costs = _CARRIED[figure.name], figure.metric.needs == "costs"
                if costs or block.weights is not None:
                    carriers[figure.name] = Carriers.of(values - origin, block.weights, costs=costs)
                else:
                    carriers[figure.name] = Carriers.of_even_rows(moments[-1], origin)
        bins = probability_bins(block) if with_bins else None
        return moments, carriers, bins

    spans = row_blocks(predictions)
    parts = [read(predictions)] if len(spans) == 1 else spread(lambda span: read(predictions.take(span)), spans)
    for i, figure in enumerate(figures):
        total = reduce(add, [moments[i] for moments, _, _ in parts])
        result.moments[figure.name] = total
        result.sums.means[figure.name] = np.asarray(total.mean)
    result.carriers = {name: reduce(add, [carriers[name] for _, carriers, _ in parts]) for name in carried}
    if with_bins:
        result.bins = reduce(add, [bins for _, _, bins in parts])
