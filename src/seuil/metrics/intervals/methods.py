"""Which method gives each figure its interval."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, final

import numpy as np

from seuil.errors import check_choice
from seuil.inputs.options import check_share, check_whole
from seuil.inputs.predictions import Predictions
from seuil.metrics.catalog import CATALOG, Metric
from seuil.metrics.figures import Figure, Sums, class_rate
from seuil.metrics.intervals import closed_form
from seuil.metrics.intervals.bootstrap import MOST_UNITS, Draws, percentile, redraw, resample
from seuil.metrics.intervals.closed_form import Bounds
from seuil.metrics.tallies.confusion import Counts
from seuil.metrics.tallies.moments import Moments
from seuil.metrics.tally import Tally
from seuil.persistence.schema import stored

# Scores × resamples. The number of resamples falls from 1,000 to 200 to stay under it.
_WORK = 400_000_000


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
        check_choice("intervals", self.intervals, ("auto", "bootstrap", "none"))
        check_whole(self.seed, "seed", 0)
        if self.resamples is not None:
            check_whole(self.resamples, "resamples", 20)

    def count(self, work: float, most: int = 1_000) -> int:
        """How many resamples to take when each costs that much; enough to reach the tails at any confidence."""
        return self.resamples or int(max(np.clip(_WORK / work, 200, most), min(10 / (1 - self.confidence), 20_000)))


@final
class Intervals:
    """The intervals of one tally's figures. Without the rows, `p`, only closed forms and redrawn counts are open."""

    def __init__(
        self, result: Tally, figures: Sequence[Figure], options: IntervalOptions, p: Predictions | None
    ) -> None:
        self.result, self.sums, self.options = result, result.sums, options
        self.z = closed_form.z_score(options.confidence)
        self.grouped = p is not None and p.groups is not None
        self.forced = p is not None and (self.grouped or options.intervals == "bootstrap")
        self.units = result.effective_rows
        self._closed: dict[str, Bounds] = {}
        self._drawn: dict[str, tuple[Sums, str]] = {}
        self._resample([f for f in figures if f.metric.reads != "reliability" and (self.forced or self._joint(f))], p)

    def of(self, figure: Figure) -> Bounds | None:
        """A figure's interval, if it has a sound one."""
        value = self.result.value(figure)
        if not np.isfinite(value) or figure.metric.reads == "reliability":
            return None
        with np.errstate(all="ignore"):
            if figure.name not in self._drawn:
                bounds = self._closed_form(figure, alone=True)
            else:
                sums, method = self._drawn[figure.name]
                centre = value if figure.average in ("macro", "weighted", "ovo") else None
                drawn = percentile(sums.value(figure), self.options.confidence, self.units, method, centre)
                bounds = self._joined(drawn, self._closed_form(figure, alone=False), value, figure.metric)
        return bounds and _around(bounds, value, figure.metric, self.sums.space.task)

    def by_class(self, metric: Metric) -> Bounds:
        """The intervals of a metric for each class against the rest."""
        values = self.sums.by_class(metric)
        with np.errstate(all="ignore"):
            bounds = self._class_bounds(metric)
            source = next((self._drawn[n] for n in (f"{metric.name}_macro", metric.name) if n in self._drawn), None)
            if source and self.forced:
                drawn = percentile(source[0].by_class(metric), self.options.confidence, self.units, source[1])
                bounds = self._joined(drawn, bounds, values, metric)
        return _around(bounds, values, metric, "binary")

    def _joint(self, figure: Figure) -> bool:
        """Whether a figure mixes several classes, whose errors move together in a way that only resampling shows."""
        if figure.is_mean or self.sums.space.task == "binary":
            return bool(figure.average) and not figure.is_mean and figure.metric.reads != "sweep"
        return True

    def _resample(self, figures: list[Figure], p: Predictions | None) -> None:
        confusion, options = self.result.confusion, self.options
        counted = [f for f in figures if f.metric.reads in ("counts", "matrix") and not f.is_mean]
        if counted and confusion is not None and not self.grouped:
            counts = redraw(confusion, options.count(100 * (len(confusion.truth) + 10 * confusion.size)), options.seed)
            sums = Sums(self.sums.space, self.sums.settings, counts.support, counts)
            self._drawn |= {figure.name: (sums, "bootstrap") for figure in counted}
            figures = [figure for figure in figures if figure.name not in self._drawn]
        if p is None:
            if (drawn := self.result.resampled) is not None:
                sums = Sums(self.sums.space, self.sums.settings, drawn.support, drawn)
                self._drawn |= {figure.name: (sums, "bootstrap") for figure in counted}
            return
        if not self.forced and (len(p) > MOST_UNITS or 200 * len(p) * p.space.size > 2 * _WORK):
            figures = [figure for figure in figures if figure.metric.reads != "sweep"]
        if figures:
            sweeps = len({f.average in ("micro", "ovo") and f.average for f in figures if f.metric.reads == "sweep"})
            draws = Draws.of(p, options.count(len(p) * max(1, p.space.outputs * sweeps)), options.seed)
            sums = resample(p, figures, self.sums.settings, draws)
            self._drawn |= {figure.name: (sums, draws.method) for figure in figures}
            if self.grouped:
                self.units = effective_units(p)

    def _joined(self, drawn: Bounds, floor: Bounds | None, value: Any, metric: Metric) -> Bounds:
        """A bootstrap cannot see a mistake that the sample lacks, so the closed form stands under it."""
        collapsed = ~(np.asarray(drawn.high - drawn.low) > 1e-12)
        if floor is not None and self.options.intervals == "bootstrap" and not self.grouped:
            floor = Bounds(
                np.where(collapsed, floor.low, np.nan), np.where(collapsed, floor.high, np.nan), floor.method
            )
        if collapsed.any() and metric.bounds[1] == 1 and (self.grouped or floor is None):
            whole = closed_form.wilson(np.clip(value, 0, 1), self.units, self.z)
            drawn = drawn.widened(
                Bounds(np.where(collapsed, whole.low, np.nan), np.where(collapsed, whole.high, np.nan), "")
            )
        return drawn.widened(floor)

    def _closed_form(self, figure: Figure, *, alone: bool) -> Bounds | None:
        """`alone` asks for an interval that is valid by itself; otherwise, for a floor to a resampled one."""
        metric, result = figure.metric, self.result
        if figure.is_mean:
            return mean_bounds(result.moments[figure.name], metric, self.z, result.cost_range, self.sums.space.task)
        if figure.average is None:
            if self.sums.space.task == "binary":
                return self._class_bounds(metric)[self.sums.space.positive]
            if metric.name != "balanced_accuracy":
                return (
                    closed_form.wilson(value, result.effective_rows, self.z)
                    if (value := result.value(figure)) > 0
                    else None
                )
            shares = (self.sums.support > 0) / np.count_nonzero(self.sums.support)
            return self._averaged(CATALOG["recall"], shares, alone=alone)
        if figure.average in ("macro", "weighted"):
            return self._averaged(metric, self.sums.shares(figure, self.sums.by_class(metric)), alone=alone)
        if metric.reads == "sweep" or alone:
            return None
        assert self.sums.counts is not None
        assert result.squares is not None
        return self._count_bounds(metric, self.sums.counts.pooled(), result.squares.pooled())

    def _averaged(self, metric: Metric, shares: np.ndarray, *, alone: bool) -> Bounds:
        """The widest case is every class at its own bound together; the narrowest, one class alone at its bound."""
        values, bounds = np.nan_to_num(self.sums.by_class(metric)), self._class_bounds(metric)
        combine = np.sum if alone else np.max
        under, over = (combine(np.nan_to_num(gap) * shares) for gap in (values - bounds.low, bounds.high - values))
        return Bounds(values @ shares - under, values @ shares + over, "mean of the classes' bounds")

    def _class_bounds(self, metric: Metric) -> Bounds:
        if metric.name not in self._closed:
            if metric.reads == "sweep":
                self._closed[metric.name] = self._rank_bounds(metric)
            else:
                assert self.sums.counts is not None
                assert self.result.squares is not None
                self._closed[metric.name] = self._count_bounds(metric, self.sums.counts, self.result.squares)
        return self._closed[metric.name]

    def _count_bounds(self, metric: Metric, counts: Counts, squares: Counts) -> Bounds:
        rate = partial(class_rate, metric, settings=self.sums.settings)
        if metric.name == "f1":  # F1 = 2J / (1 + J), and Jaccard's J is a proportion
            j = self._count_bounds(CATALOG["jaccard"], counts, squares)
            return replace(j, low=2 * j.low / (1 + j.low), high=2 * j.high / (1 + j.high))
        if metric.trials is not None:
            return closed_form.proportion(rate, metric.trials, counts, squares, self.z)
        return closed_form.smoothed_delta(rate, counts, squares, self.z)

    def _rank_bounds(self, metric: Metric) -> Bounds:
        rankings, values, space = self.result.rankings, self.sums.by_class(metric), self.sums.space
        totals, placements = np.array([r.totals for r in rankings]), np.array([r.placements for r in rankings])
        sweeps = [r.outline.sweep() for r in rankings if r.outline] if metric.name != "roc_auc" else []
        if space.task == "binary":
            order = slice(None, None, 2 * space.positive - 1)
            totals, placements = (np.array([part[0, ::-1], part[0]])[order] for part in (totals, placements))
            sweeps = [sweep.flipped() for sweep in sweeps] + sweeps
            sweeps = sweeps[order]
        if metric.name == "roc_auc":
            return closed_form.auc_bounds(values, totals, placements, self.z)
        typical = np.nan_to_num(placements[..., 0] / totals)
        sweeps = [
            replace(s, neg_squares=s.neg * no, pos_squares=s.pos * yes)
            for s, (no, yes) in zip(sweeps, typical, strict=True)
        ]
        variances = np.array([closed_form.precision_variance(sweep) for sweep in sweeps])
        return closed_form.precision_bounds(values, variances, totals[:, 1] / typical[:, 1], self.z)


def mean_bounds(moments: Moments, metric: Metric, z: float, cost_range: tuple[float, float], task: str) -> Bounds:
    """The closed form for a mean over rows."""
    mean = np.float64(moments.mean)
    if metric.yes_no:
        return closed_form.wilson(mean, np.fmin(moments.rows, mean * (1 - mean) / np.float64(moments.variance)), z)
    floor, ceiling = _range(metric, task)
    if metric.needs == "costs":
        floor, ceiling = cost_range if metric.better == "lower" else (-cost_range[1], -cost_range[0])
    elif ceiling == np.inf:
        # No loss is the largest possible: allow for the largest seen, or for a mistake at the usual confidence.
        ceiling = max(moments.most, min(-np.log(-np.expm1(-mean)), np.log(moments.rows + 1)), 2 * mean)
    return closed_form.mean(moments, floor, ceiling, z)


def effective_units(p: Predictions) -> float:
    """Kish's effective number of groups, or of rows."""
    sizes = np.bincount(np.arange(len(p)) if p.groups is None else p.groups, p.weights).astype(np.float64)
    return float(sizes.sum() ** 2 / (sizes**2).sum())


def _range(metric: Metric, task: str) -> tuple[float, float]:
    return (0.0, 2.0) if metric.name == "brier" and task == "multiclass" else metric.bounds


def _around(bounds: Bounds, value: Any, metric: Metric, task: str) -> Bounds:
    """Within the metric's range, and always holding the value; NaN where that is undefined."""
    ends = (
        pick(np.clip(end, *_range(metric, task)), value)
        for pick, end in ((np.minimum, bounds.low), (np.maximum, bounds.high))
    )
    low, high = ends
    return Bounds(low, high, bounds.method)
