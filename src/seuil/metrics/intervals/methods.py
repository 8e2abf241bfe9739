"""Which method gives each figure its interval."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, final, get_args

import numpy as np

from seuil.arrays import Bools, Floats
from seuil.errors import check_choice
from seuil.inputs.options import check_share, check_whole
from seuil.inputs.predictions import Predictions
from seuil.metrics.catalog import Metric
from seuil.metrics.figures import Figure, Sums
from seuil.metrics.intervals import closed_form, heavy_rows
from seuil.metrics.intervals.bootstrap import MOST_UNITS, Draws, percentile, redraw, resample
from seuil.metrics.intervals.closed_form import Bounds
from seuil.metrics.intervals.tally_bounds import TallyBounds, value_range
from seuil.metrics.ranking import view_of
from seuil.metrics.tally import Tally
from seuil.persistence.schema import stored

# Scores × resamples. The number of resamples falls from 1,000 to 200 to stay under it.
_WORK = 400_000_000
_LEAST_RESAMPLES = 200
# At a high confidence, resamples are added until this many fall outside the interval, up to a limit.
_TAIL_RESAMPLES = 10
_MOST_RESAMPLES_FOR_TAILS = 20_000
# A closed form shrunk by this factor is symmetric and unsmoothed, so its width tells the rows' standard error.
_SHRINK = 0.005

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
        self._excess = heavy_rows.excess(result.heaviest, *result.weight)
        if predictions is not None and self.grouped:
            self.units = effective_units(predictions)
            sizes = unit_weights(predictions)
            self._excess = heavy_rows.excess(sizes.max(), sizes.sum(), (sizes**2).sum())
        self._closed = TallyBounds(result, self.z, self._excess)
        self._infinitesimal = TallyBounds(result, self.z, 0.0, _SHRINK)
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
                bounds = self._closed.of(figure, alone=True)
            else:
                sums, method = self._resampled[figure.name]
                biased = figure.average in ("macro", "weighted", "ovo") or figure.metric.peak
                centre = value if biased else None
                resampled = percentile(sums.value(figure), self.options.confidence, self.units, method, centre)
                if figure.is_mean or (figure.average is None and sums.space.task == "binary"):
                    floor = self._floor(resampled, lambda closed: closed.of(figure, alone=True))
                else:
                    floor = self._closed.of(figure, alone=False)
                bounds = self._with_floor(resampled, floor, value, figure.metric)
        if bounds is None:
            return None
        return _clipped(bounds, value, figure.metric, self.sums.space.task)

    def by_class(self, metric: Metric) -> Bounds:
        """The intervals of a metric for each class against the rest."""
        values = self.sums.by_class(metric)
        with np.errstate(all="ignore"):
            bounds = self._closed.by_class(metric)
            holding = [(sums, method) for sums, method in self._resampled.values() if sums.has_by_class(metric)]
            if self.always_resample and holding:
                sums, method = holding[0]
                centre = values if metric.peak else None
                resampled = percentile(sums.by_class(metric), self.options.confidence, self.units, method, centre)
                floor = self._floor(resampled, lambda closed: closed.by_class(metric))
                bounds = self._with_floor(resampled, floor, values, metric)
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

    def _with_floor(self, resampled: Bounds, floor: Bounds | None, value: Any, metric: Metric) -> Bounds:
        """A resampled interval, widened to a closed form: a bootstrap cannot see a mistake that the sample lacks."""
        collapsed = ~(np.asarray(resampled.high - resampled.low) > 1e-12)  # NaN counts as collapsed
        if floor is not None and self.options.intervals == "bootstrap" and not (self.grouped or self._excess):
            floor = _only_where(collapsed, floor)
        if collapsed.any() and metric.bounds[1] == 1 and (self.grouped or floor is None):
            as_proportion = closed_form.wilson(np.clip(value, 0, 1), self.units, self.z)
            resampled = resampled.widened(_only_where(collapsed, as_proportion))
        return resampled.widened(floor)

    def _floor(self, resampled: Bounds, closed: Callable[[TallyBounds], Bounds | None]) -> Bounds | None:
        """The closed form that a resampled interval is widened to. With groups, it is stretched as far as they vary.

        That is Korn and Graubard's interval, at the sample size that the groups are worth. It leans away from a bound,
        which a percentile interval fails to do when a few groups hold the mistakes.
        """
        near_value = closed(self._infinitesimal) if self.grouped else None
        if near_value is None:
            return closed(self._closed)
        ratio = _SHRINK * (resampled.high - resampled.low) / (near_value.high - near_value.low)
        stretch = np.fmax(np.nan_to_num(ratio, posinf=0.0), 1.0)
        return closed(TallyBounds(self.result, self.z, self._excess, stretch))


def unit_weights(predictions: Predictions, amounts: Floats | float = 1.0) -> Floats:
    """The weight of each group, or of each row; with `amounts`, which are by row, their weighted sum in each."""
    units = np.arange(len(predictions)) if predictions.groups is None else predictions.groups
    weights = np.ones(len(predictions)) if predictions.weights is None else predictions.weights
    return np.bincount(units, weights * amounts).astype(np.float64)


def effective_units(predictions: Predictions, amounts: Floats | float = 1.0) -> float:
    """Kish's effective number of groups, or of rows; with `amounts`, of those that make up their sum."""
    sizes = unit_weights(predictions, amounts)
    sizes /= sizes.max()
    return float(sizes.sum() ** 2 / (sizes**2).sum())


def _only_where(wanted: Bools, bounds: Bounds) -> Bounds:
    """An interval with NaN ends wherever it is not wanted, so that it widens no other there."""
    return Bounds(np.where(wanted, bounds.low, np.nan), np.where(wanted, bounds.high, np.nan), bounds.method)


def _clipped(bounds: Bounds, value: Any, metric: Metric, task: str) -> Bounds:
    """An interval brought within the metric's range and made to hold the value; NaN where that is undefined."""
    least, most = value_range(metric, task)
    low = np.minimum(np.clip(bounds.low, least, most), value)
    high = np.maximum(np.clip(bounds.high, least, most), value)
    return Bounds(low, high, bounds.method)
