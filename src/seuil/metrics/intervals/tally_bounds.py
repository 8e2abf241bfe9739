"""Which closed form gives each figure of a tally its interval."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from seuil.arrays import Floats
from seuil.metrics.catalog import CATALOG, Metric
from seuil.metrics.figures import Figure, class_rate
from seuil.metrics.intervals import closed_form, heavy_rows
from seuil.metrics.intervals.closed_form import Bounds
from seuil.metrics.ranking import placement_values
from seuil.metrics.tallies.confusion import Counts
from seuil.metrics.tallies.moments import Moments, dot
from seuil.metrics.tallies.sweep import Sweep
from seuil.metrics.tally import Tally

# Placements whose variance is under this are all alike but for rounding.
_NO_SPREAD = 1e-6
_ROUNDING = 1e-9


class TallyBounds:
    """The closed-form intervals of a tally, which takes its rows to be independent.

    They reach `z` standard errors. `excess` is by how many typical weights the heaviest exceeds the typical one.
    `stretch` multiplies the standard error, as if rows came in blocks of `stretch`² alike; it may differ by class.
    """

    def __init__(self, result: Tally, z: float, excess: float, stretch: Any = 1.0) -> None:
        self.result = result
        self.sums = result.sums
        self.z = z * stretch
        self.block_rows = stretch**2
        self.unseen = heavy_rows.unseen_rows(excess, self.z)
        self._class_bounds_by_metric: dict[str, Bounds] = {}

    def of(self, figure: Figure, *, alone: bool) -> Bounds | None:
        """A figure's interval, if it has one in closed form.

        `alone` asks for an interval that is valid by itself; otherwise, for a floor to a resampled one.
        """
        metric, result, space = figure.metric, self.result, self.sums.space
        if figure.is_mean:
            return self._mean_bounds(result.moments[figure.name], metric)
        if figure.average is None:
            if space.task == "binary":
                return self.by_class(metric)[space.positive]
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

    def by_class(self, metric: Metric) -> Bounds:
        """A metric's interval for each class against the rest, computed once."""
        if metric.name not in self._class_bounds_by_metric:
            if metric.reads == "sweep":
                bounds = self._ranking_bounds(metric, self.sums.by_class(metric))
            else:
                assert self.sums.counts is not None
                assert self.result.squares is not None
                bounds = self._count_bounds(metric, self.sums.counts, self.result.squares)
            self._class_bounds_by_metric[metric.name] = bounds
        return self._class_bounds_by_metric[metric.name]

    def _mean_bounds(self, moments: Moments, metric: Metric) -> Bounds:
        """The interval of a mean over rows."""
        mean = np.float64(moments.mean)
        floor, ceiling = value_range(metric, self.sums.space.task)
        if metric.needs == "costs":
            least, most = self.result.cost_range
            floor, ceiling = (least, most) if metric.better == "lower" else (-most, -least)
            if self.result.costs_by_row:
                floor, ceiling = heavy_rows.open_range(floor, ceiling, moments)
        elif ceiling == np.inf:
            # No loss is the largest possible: allow for the largest seen, or for a mistake at the typical confidence.
            mistake_loss = min(-np.log(-np.expm1(-mean)), np.log(moments.rows + 1))
            ceiling = max(moments.most, mistake_loss, 2 * mean)
        if metric.yes_no:
            implied_size = mean * (1 - mean) / np.float64(moments.variance)
            bounds = closed_form.wilson(mean, np.fmin(moments.rows, implied_size), self.z)
        else:
            bounds = closed_form.mean(moments, floor, ceiling, self.z, unseen=self.block_rows / 2)
        return heavy_rows.around_mean(bounds, moments, floor, ceiling, self.unseen)

    def _average_bounds(self, metric: Metric, shares: Floats, *, alone: bool) -> Bounds:
        """The interval of an average over classes, from the classes' own.

        `alone` takes the widest case, every class at its own bound together; otherwise the narrowest, one class alone
        at its bound.
        """
        values = np.nan_to_num(self.sums.by_class(metric))
        bounds = self.by_class(metric)
        combine = np.sum if alone else np.max
        under = combine(np.nan_to_num(values - bounds.low) * shares)
        over = combine(np.nan_to_num(bounds.high - values) * shares)
        average = values @ shares
        return Bounds(average - under, average + over, "mean of the classes' bounds")

    def _count_bounds(self, metric: Metric, counts: Counts, squares: Counts) -> Bounds:
        """The interval of a metric of the four counts."""
        rate = partial(class_rate, metric, settings=self.sums.settings)
        if metric.name == "f1":  # F1 = 2J / (1 + J), and Jaccard's J is a proportion
            jaccard = self._count_bounds(CATALOG["jaccard"], counts, squares)
            low = 2 * jaccard.low / (1 + jaccard.low)
            high = 2 * jaccard.high / (1 + jaccard.high)
            return Bounds(low, high, jaccard.method)
        if metric.trials is not None:
            bounds = closed_form.proportion(rate, metric.trials, counts, squares, self.z)
        elif metric.bounds[1] == np.inf:
            bounds = closed_form.log_delta(rate, counts, squares, self.z)
        else:
            bounds = closed_form.smoothed_delta(rate, counts, squares, self.z)
        return heavy_rows.around_rate(bounds, rate, counts, squares, self.unseen)

    def _ranking_bounds(self, metric: Metric, values: Floats) -> Bounds:
        """Each class's interval of a ranking metric, around its values."""
        if metric.name == "gini":
            auc = self._ranking_bounds(CATALOG["roc_auc"], (values + 1) / 2)
            return Bounds(2 * auc.low - 1, 2 * auc.high - 1, auc.method)
        rankings, space = self.result.rankings, self.sums.space
        totals = np.array([ranking.totals for ranking in rankings])
        placements = np.array([ranking.placements for ranking in rankings])
        # A binary task has the positive class's ranking only. The negative class's is that one with its sides swapped.
        negative_class = 1 - space.positive
        if space.task == "binary":
            totals = np.insert(totals, negative_class, totals[0, ::-1], axis=0)
            placements = np.insert(placements, negative_class, placements[0, ::-1], axis=0)
        if metric.name == "roc_auc":
            return closed_form.auc_bounds(values, totals, placements, self.z)
        sweeps = [ranking.outline.sweep() for ranking in rankings if ranking.outline]
        if space.task == "binary":
            sweeps.insert(negative_class, sweeps[0].flipped())
        return self._outline_bounds(metric, values, sweeps, totals, placements)

    def _outline_bounds(
        self, metric: Metric, values: Floats, sweeps: list[Sweep], totals: Floats, placements: Floats
    ) -> Bounds:
        """Each class's interval of KS or of average precision, from the outline of its sweep."""
        # An outline has no squared weights, so each row is given its side's typical weight, Σw² / Σw.
        row_weights = np.nan_to_num(placements[..., 0] / totals)
        effective_positives = totals[:, 1] / row_weights[:, 1]
        if self.result.effective_rows < self.result.rows * (1 - _ROUNDING):  # the weights differ
            row_weights *= [_misplaced_weight_ratio(*own) for own in zip(sweeps, placements, strict=True)]
        if metric.name == "ks":
            by_class = zip(values, sweeps, totals / row_weights, np.broadcast_to(self.z, len(values)), strict=True)
            low, high = np.array([closed_form.ks_bounds(*own) for own in by_class]).T
            return Bounds(low, high, "newcombe at the peak")
        variances = []
        for sweep, (neg_weight, pos_weight) in zip(sweeps, row_weights, strict=True):
            weighted = replace(sweep, neg_squares=sweep.neg * neg_weight, pos_squares=sweep.pos * pos_weight)
            variances.append(closed_form.precision_variance(weighted))
        return closed_form.precision_bounds(values, np.array(variances), effective_positives, self.z)


def value_range(metric: Metric, task: str) -> tuple[float, float]:
    """The least and the most that a metric can be in a task."""
    return (0.0, 2.0) if metric.name == "brier" and task == "multiclass" else metric.bounds


def _misplaced_weight_ratio(sweep: Sweep, placements: Floats) -> Floats:
    """For negatives and for positives: how many times heavier than the typical row those far from their place are.

    It is DeLong's variance over what it would be if weights had nothing to do with scores, and 1 at the least.
    """
    ratios = []
    for weights, places, sums in zip((sweep.neg, sweep.pos), placement_values(sweep), placements, strict=True):
        squares, first, second = sums
        auc = dot(weights, places) / weights.sum()
        by_weight = dot(weights, (places - auc) ** 2) / weights.sum()
        by_square = (second - 2 * auc * first) / squares + auc**2
        ratios.append(max(by_square / by_weight, 1.0) if by_weight > _NO_SPREAD else 1.0)
    return np.array(ratios)
