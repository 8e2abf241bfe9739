"""Which method gives each figure its interval."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, final, get_args

import numpy as np

from seuil.arrays import Bools, Floats
from seuil.errors import check_choice
from seuil.inputs.options import check_share, check_whole
from seuil.inputs.predictions import Predictions
from seuil.metrics.catalog import CATALOG, Metric
from seuil.metrics.figures import Figure, Sums, class_rate
from seuil.metrics.intervals import closed_form
from seuil.metrics.intervals.bootstrap import MOST_UNITS, Draws, percentile, redraw, resample
from seuil.metrics.intervals.closed_form import Bounds
from seuil.metrics.ranking import view_of
from seuil.metrics.tallies.confusion import Counts
from seuil.metrics.tallies.moments import Moments
from seuil.metrics.tally import Tally
from seuil.persistence.schema import stored

# Scores × resamples. The number of resamples falls from 1,000 to 200 to stay under it.
_WORK = 400_000_000
_LEAST_RESAMPLES = 200
# At a high confidence, resamples are added until this many fall outside the interval, up to a limit.
_TAIL_RESAMPLES = 10
_MOST_RESAMPLES_FOR_TAILS = 20_000

IntervalMethod = Literal["auto", "bootstrap", "none"]


@stored("interval_options")
@dataclass(frozen=True)
class IntervalOptions:
    """How error bars are made."""

    confidence: float = 0.95
    intervals: str = "auto"
    resamples: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "confidence", check_share(self.confidence, "confidence"))
        check_choice("intervals", self.intervals, get_args(IntervalMethod))
        check_whole(self.seed, "seed", 0)
        if self.resamples is not None:
            check_whole(self.resamples, "resamples", 20)

    def count(self, work: float, most: int = 1_000) -> int:
        """How many resamples to take when each costs that much; enough to reach the tails at any confidence."""
        if self.resamples is not None:
            return self.resamples
        affordable = np.clip(_WORK / work, _LEAST_RESAMPLES, most)
        for_tails = min(_TAIL_RESAMPLES / (1 - self.confidence), _MOST_RESAMPLES_FOR_TAILS)
        return int(max(affordable, for_tails))


@final
class Intervals:
    """The intervals of one tally's figures. Without `predictions`, only closed forms and resampled counts are open."""

    def __init__(
        self, result: Tally, figures: Sequence[Figure], options: IntervalOptions, predictions: Predictions | None
    ) -> None:
        self.result = result
        self.sums = result.sums
        self.options = options
        self.z = closed_form.z_score(options.confidence)
        self.grouped = predictions is not None and predictions.groups is not None
        self.always_resample = predictions is not None and (self.grouped or options.intervals == "bootstrap")
        self.units = result.effective_rows  # the effective number of independent rows, or of groups
        self._class_bounds_by_metric: dict[str, Bounds] = {}
        self._resampled: dict[str, tuple[Sums, str]] = {}  # by figure: each resample's sums, and the method's name

        to_resample = [figure for figure in figures if self._needs_resampling(figure)]
        self._resample_counts([figure for figure in to_resample if figure.reads_counts], predictions is not None)
        if predictions is not None:
            self._resample_rows([figure for figure in to_resample if figure.name not in self._resampled], predictions)

    def of(self, figure: Figure) -> Bounds | None:
        """A figure's interval, if it has a sound one."""
        value = self.result.value(figure)
        if not np.isfinite(value) or figure.metric.reads == "reliability":
            return None
        with np.errstate(all="ignore"):
            if figure.name not in self._resampled:
                bounds = self._closed_form(figure, alone=True)
            else:
                sums, method = self._resampled[figure.name]
                biased = figure.average in ("macro", "weighted", "ovo") or figure.metric.peak
                centre = value if biased else None
                resampled = percentile(sums.value(figure), self.options.confidence, self.units, method, centre)
                bounds = self._with_floor(resampled, self._closed_form(figure, alone=False), value, figure.metric)
        if bounds is None:
            return None
        return _clipped(bounds, value, figure.metric, self.sums.space.task)

    def by_class(self, metric: Metric) -> Bounds:
        """The intervals of a metric for each class against the rest."""
        values = self.sums.by_class(metric)
        with np.errstate(all="ignore"):
            bounds = self._class_bounds(metric)
            holding = [(sums, method) for sums, method in self._resampled.values() if sums.has_by_class(metric)]
            if self.always_resample and holding:
                sums, method = holding[0]
                centre = values if metric.peak else None
                resampled = percentile(sums.by_class(metric), self.options.confidence, self.units, method, centre)
                bounds = self._with_floor(resampled, bounds, values, metric)
        return _clipped(bounds, values, metric, "binary")

    def _needs_resampling(self, figure: Figure) -> bool:
        """Whether a figure's interval should come from a bootstrap.

        Unless one is imposed, that is when the figure mixes several classes, whose errors move together in a way that
        only resampling shows.
        """
        if figure.metric.reads == "reliability":
            return False
        if self.always_resample:
            return True
        if figure.is_mean:
            return False
        if self.sums.space.task == "binary":
            return figure.average is not None and figure.metric.reads != "sweep"
        return True

    def _resample_counts(self, figures: list[Figure], has_rows: bool) -> None:
        """Resample figures of the counts from the tally alone, where it allows that."""
        if not figures:
            return
        confusion = self.result.confusion
        if not has_rows and self.result.resampled is not None:
            counts = self.result.resampled
        elif confusion is not None and not self.grouped:
            work = 100 * (len(confusion.truth) + 10 * confusion.size)  # its cells and classes, counted as scores
            counts = redraw(confusion, self.options.count(work), self.options.seed)
        else:
            return
        sums = Sums(self.sums.space, self.sums.settings, counts.support, counts)
        self._resampled |= {figure.name: (sums, "bootstrap") for figure in figures}

    def _resample_rows(self, figures: list[Figure], predictions: Predictions) -> None:
        """Resample the rows or their groups. On very many, ranking figures are left to their closed forms."""
        rows, space = len(predictions), predictions.space
        too_large = rows > MOST_UNITS or _LEAST_RESAMPLES * rows * space.size > 2 * _WORK
        if too_large and not self.always_resample:
            figures = [figure for figure in figures if figure.metric.reads != "sweep"]
        if not figures:
            return
        views = {view_of(figure) for figure in figures if figure.metric.reads == "sweep"}
        work = rows * max(1, space.outputs * len(views))
        draws = Draws.of(predictions, self.options.count(work), self.options.seed)
        sums = resample(predictions, figures, self.sums.settings, draws)
        self._resampled |= {figure.name: (sums, draws.method) for figure in figures}
        if self.grouped:
            self.units = effective_units(predictions)

    def _with_floor(self, resampled: Bounds, floor: Bounds | None, value: Any, metric: Metric) -> Bounds:
        """A resampled interval, widened to a closed form: a bootstrap cannot see a mistake that the sample lacks."""
        collapsed = ~(np.asarray(resampled.high - resampled.low) > 1e-12)  # NaN counts as collapsed
        if floor is not None and self.options.intervals == "bootstrap" and not self.grouped:
            floor = _only_where(collapsed, floor)
        if collapsed.any() and metric.bounds[1] == 1 and (self.grouped or floor is None):
            as_proportion = closed_form.wilson(np.clip(value, 0, 1), self.units, self.z)
            resampled = resampled.widened(_only_where(collapsed, as_proportion))
        return resampled.widened(floor)

    def _closed_form(self, figure: Figure, *, alone: bool) -> Bounds | None:
        """A figure's interval in closed form, if it has one.

        `alone` asks for an interval that is valid by itself; otherwise, for a floor to a resampled one.
        """
        metric, result, space = figure.metric, self.result, self.sums.space
        if figure.is_mean:
            return mean_bounds(result.moments[figure.name], metric, self.z, result.cost_range, space.task)
        if figure.average is None:
            if space.task == "binary":
                return self._class_bounds(metric)[space.positive]
            if metric.name == "balanced_accuracy":
                shares = (self.sums.support > 0) / np.count_nonzero(self.sums.support)
                return self._average_bounds(CATALOG["recall"], shares, alone=alone)
            value = result.value(figure)
            return closed_form.wilson(value, result.effective_rows, self.z) if value > 0 else None
        if figure.average in ("macro", "weighted"):
            return self._average_bounds(metric, self.sums.shares(figure, self.sums.by_class(metric)), alone=alone)
        if metric.reads == "sweep" or alone:
            return None
        assert self.sums.counts is not None
        assert result.squares is not None
        return self._count_bounds(metric, self.sums.counts.pooled(), result.squares.pooled())

    def _average_bounds(self, metric: Metric, shares: Floats, *, alone: bool) -> Bounds:
        """The interval of an average over classes, from the classes' own.

        `alone` takes the widest case, every class at its own bound together; otherwise the narrowest, one class alone
        at its bound.
        """
        values = np.nan_to_num(self.sums.by_class(metric))
        bounds = self._class_bounds(metric)
        combine = np.sum if alone else np.max
        under = combine(np.nan_to_num(values - bounds.low) * shares)
        over = combine(np.nan_to_num(bounds.high - values) * shares)
        average = values @ shares
        return Bounds(average - under, average + over, "mean of the classes' bounds")

    def _class_bounds(self, metric: Metric) -> Bounds:
        """A metric's closed-form interval for each class against the rest, computed once."""
        if metric.name not in self._class_bounds_by_metric:
            if metric.reads == "sweep":
                bounds = self._ranking_bounds(metric)
            else:
                assert self.sums.counts is not None
                assert self.result.squares is not None
                bounds = self._count_bounds(metric, self.sums.counts, self.result.squares)
            self._class_bounds_by_metric[metric.name] = bounds
        return self._class_bounds_by_metric[metric.name]

    def _count_bounds(self, metric: Metric, counts: Counts, squares: Counts) -> Bounds:
        """The closed-form interval of a metric of the four counts."""
        rate = partial(class_rate, metric, settings=self.sums.settings)
        if metric.name == "f1":  # F1 = 2J / (1 + J), and Jaccard's J is a proportion
            jaccard = self._count_bounds(CATALOG["jaccard"], counts, squares)
            low = 2 * jaccard.low / (1 + jaccard.low)
            high = 2 * jaccard.high / (1 + jaccard.high)
            return Bounds(low, high, jaccard.method)
        if metric.trials is not None:
            return closed_form.proportion(rate, metric.trials, counts, squares, self.z)
        if metric.bounds[1] == np.inf:
            return closed_form.log_delta(rate, counts, squares, self.z)
        return closed_form.smoothed_delta(rate, counts, squares, self.z)

    def _ranking_bounds(self, metric: Metric) -> Bounds:
        """Each class's closed-form interval of a ranking metric."""
        rankings, space = self.result.rankings, self.sums.space
        values = self.sums.by_class(metric)
        totals = np.array([ranking.totals for ranking in rankings])
        placements = np.array([ranking.placements for ranking in rankings])
        # A binary task has the positive class's ranking only. The negative class's is that one with its sides swapped.
        negative_class = 1 - space.positive
        if space.task == "binary":
            totals = np.insert(totals, negative_class, totals[0, ::-1], axis=0)
            placements = np.insert(placements, negative_class, placements[0, ::-1], axis=0)
        if metric.name == "roc_auc":
            return closed_form.auc_bounds(values, totals, placements, self.z)
        if metric.name == "gini":
            auc = closed_form.auc_bounds((values + 1) / 2, totals, placements, self.z)
            return Bounds(2 * auc.low - 1, 2 * auc.high - 1, auc.method)

        sweeps = [ranking.outline.sweep() for ranking in rankings if ranking.outline]
        if space.task == "binary":
            sweeps.insert(negative_class, sweeps[0].flipped())
        if metric.name == "ks":
            by_class = zip(values, sweeps, totals**2 / placements[..., 0], strict=True)
            low, high = np.array([closed_form.ks_bounds(*own, self.z) for own in by_class]).T
            return Bounds(low, high, "newcombe at the peak")
        # An outline has no squared weights, so each row is given its side's typical weight, Σw² / Σw.
        row_weights = np.nan_to_num(placements[..., 0] / totals)
        variances = []
        for sweep, (neg_weight, pos_weight) in zip(sweeps, row_weights, strict=True):
            weighted = replace(sweep, neg_squares=sweep.neg * neg_weight, pos_squares=sweep.pos * pos_weight)
            variances.append(closed_form.precision_variance(weighted))
        effective_positives = totals[:, 1] / row_weights[:, 1]
        return closed_form.precision_bounds(values, np.array(variances), effective_positives, self.z)


def mean_bounds(moments: Moments, metric: Metric, z: float, cost_range: tuple[float, float], task: str) -> Bounds:
    """The closed-form interval of a mean over rows."""
    mean = np.float64(moments.mean)
    if metric.yes_no:
        implied_size = mean * (1 - mean) / np.float64(moments.variance)
        return closed_form.wilson(mean, np.fmin(moments.rows, implied_size), z)
    floor, ceiling = _value_range(metric, task)
    if metric.needs == "costs":
        floor, ceiling = cost_range if metric.better == "lower" else (-cost_range[1], -cost_range[0])
    elif ceiling == np.inf:
        # No loss is the largest possible: allow for the largest seen, or for a mistake at the typical confidence.
        mistake_loss = min(-np.log(-np.expm1(-mean)), np.log(moments.rows + 1))
        ceiling = max(moments.most, mistake_loss, 2 * mean)
    return closed_form.mean(moments, floor, ceiling, z)


def effective_units(predictions: Predictions) -> float:
    """Kish's effective number of groups, or of rows."""
    units = np.arange(len(predictions)) if predictions.groups is None else predictions.groups
    sizes = np.bincount(units, predictions.weights).astype(np.float64)
    return float(sizes.sum() ** 2 / (sizes**2).sum())


def _value_range(metric: Metric, task: str) -> tuple[float, float]:
    """The least and the most that a metric can be in a task."""
    return (0.0, 2.0) if metric.name == "brier" and task == "multiclass" else metric.bounds


def _only_where(wanted: Bools, bounds: Bounds) -> Bounds:
    """An interval with NaN ends wherever it is not wanted, so that it widens no other there."""
    return Bounds(np.where(wanted, bounds.low, np.nan), np.where(wanted, bounds.high, np.nan), bounds.method)


def _clipped(bounds: Bounds, value: Any, metric: Metric, task: str) -> Bounds:
    """An interval brought within the metric's range and made to hold the value; NaN where that is undefined."""
    least, most = _value_range(metric, task)
    low = np.minimum(np.clip(bounds.low, least, most), value)
    high = np.maximum(np.clip(bounds.high, least, most), value)
    return Bounds(low, high, bounds.method)
