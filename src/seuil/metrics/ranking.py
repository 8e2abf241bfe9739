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
from seuil.metrics.tallies.sweep import Sweep, area_under_curve, over_ranges

# The sweeps that figures read:
#   ranks   each score column against the rest
#   scores  each calibrated score column against the rest, when rows are ranked on the scores from before it
#   micro   every column pooled in one sweep
#   ovo     each class against a rest in which all classes weigh the same, which comes to each other class in turn
View = Literal["ranks", "scores", "micro", "ovo"]
SweepRows = tuple[Bools, Floats, Floats | None]  # positive, scores, weights

# With fewer rows, starting threads takes longer than sweeping the classes in turn.
_THREADED_FROM = 2_000


@dataclass(frozen=True)
class SweepRequest:
    """What to take from a sweep."""

    metrics: tuple[Metric, ...] = ()
    both_ways: bool = False  # also the metrics of the other class of a binary task
    placements: bool = False  # the sums behind DeLong's variance
    pools: bool = False  # the isotonic fit
    outline: bool = False
    levels: Floats | None = None  # the shares of a class at which the outline has a point; None keeps every threshold
    marks: Floats | None = None  # the scores at which it has one too

    @property
    def wants_area_alone(self) -> bool:
        """Whether it asks for the ROC AUC of one class, and for nothing else."""
        is_plain = not (self.both_ways or self.placements or self.pools or self.outline)
        return is_plain and [metric.name for metric in self.metrics] == ["roc_auc"]


@dataclass(frozen=True)
class Ranking:
    """What was taken from a sweep, or from a range of one."""

    values: Floats  # (direction, metric)
    totals: Floats  # the weight of negatives and of positives
    # For negatives, then positives: Σw², Σw²v and Σw²v², v being the share of the other class on a row's right side.
    placements: Floats | None
    pools: Pools | None
    outline: Outline | None


def rank(positive: Bools, scores: Floats, weights: Floats | None, request: SweepRequest) -> Ranking:
    """Sweep one column of scores."""
    if weights is None and request.wants_area_alone and (area := area_under_curve(positive, scores)) is not None:
        positives = np.count_nonzero(positive)
        return Ranking(np.array([[area]]), np.array([len(scores) - positives, positives], float), None, None, None)
    ranges = over_ranges(positive, scores, weights, lambda part: read_range(part, request))
    return join_rankings(ranges, request)


def rank_view(predictions: Predictions, view: View, request: SweepRequest) -> list[Ranking]:
    """The ranking of each sweep of a view."""
    if view in ("micro", "ovo") or predictions.space.task == "binary" or len(predictions) < _THREADED_FROM:
        return [rank(*rows, request) for rows in sweep_rows(predictions, view)]
    ordering = ordering_of(predictions, view)

    def rank_class(k: int) -> Ranking:
        return rank(predictions.is_class(k), ordering[:, k], predictions.weights, request)

    return spread(rank_class, range(predictions.space.size))


def read_range(sweep: Sweep, request: SweepRequest) -> Ranking:
    """Take what is requested from one range of a sweep."""
    outline = Outline.of(sweep, request.levels, request.marks) if request.outline else None
    if request.pools and not request.both_ways:
        sweep = sweep.corners()
    with np.errstate(divide="ignore", invalid="ignore"):
        directions = (sweep, sweep.flipped()) if request.both_ways else (sweep,)
        values = np.array([[metric.formula(direction) for metric in request.metrics] for direction in directions])
        placements = _placement_sums(sweep) if request.placements else None
    totals = np.array([sweep.negatives, sweep.positives])
    pools = Pools.of(sweep) if request.pools else None
    return Ranking(values, totals, placements, pools, outline)


def join_rankings(ranges: Sequence[Ranking], request: SweepRequest) -> Ranking:
    """The ranking of a whole sweep, from those of its consecutive ranges."""
    first = ranges[0]
    if len(ranges) == 1:
        return first
    by_range = np.array([part.values for part in ranges])
    values = np.where([metric.peak for metric in request.metrics], by_range.max(axis=0), by_range.sum(axis=0))
    values = values.clip(-1.0, 1.0)  # rounding can carry a sum past its bound
    placements = pools = outline = None
    if first.placements is not None:
        placements = np.array([part.placements for part in ranges]).sum(axis=0)
    if first.pools is not None:
        pools = Pools.join([part.pools for part in ranges if part.pools])
    if first.outline is not None:
        outline = Outline.join([part.outline for part in ranges if part.outline], request.levels, request.marks)
    return Ranking(values, first.totals, placements, pools, outline)


def placement_values(sweep: Sweep) -> tuple[Floats, Floats]:
    """DeLong's placements at each score: the share of positives above a negative, and of negatives under a positive."""
    of_negatives = (sweep.tp - sweep.pos / 2) / sweep.positives
    of_positives = 1 - (sweep.fp - sweep.neg / 2) / sweep.negatives
    return of_negatives, of_positives


def _placement_sums(sweep: Sweep) -> Floats:
    """For negatives, then positives: Σw², Σw²v and Σw²v², v being a row's placement."""
    sides = zip((sweep.neg_squares, sweep.pos_squares), placement_values(sweep), strict=True)
    return np.array([[squares.sum(), dot(squares, v), dot(squares * v, v)] for squares, v in sides])


def view_of(figure: Figure) -> View:
    """The view whose sweeps a ranking figure reads."""
    if figure.average == "micro":
        return "micro"
    if figure.average == "ovo":
        return "ovo"
    return "ranks"


def metrics_by_view(figures: Sequence[Figure]) -> dict[View, tuple[Metric, ...]]:
    """The metrics that these figures read from each view's sweeps, each once, in the figures' order."""
    by_view: dict[View, dict[str, Metric]] = {}
    for figure in figures:
        if figure.reads_sweep:
            by_view.setdefault(view_of(figure), {})[figure.metric.name] = figure.metric
    return {view: tuple(metrics.values()) for view, metrics in by_view.items()}


def ranks_key(metric: Metric, view: View) -> str:
    """The key in `Sums.ranks` of a metric's values in a view."""
    return metric.name if view == "ranks" else f"{metric.name}_{view}"


def ordering_of(predictions: Predictions, view: View) -> Floats:
    """What a view ranks the rows by."""
    return predictions.given_scores if view == "scores" else predictions.ordering


def sweep_rows(predictions: Predictions, view: View, support: Floats | None = None) -> Iterator[SweepRows]:
    """The rows of each sweep of a view. `support` is the classes' weight, when these rows are only some of them."""
    weights = predictions.weights
    ordering = ordering_of(predictions, view)
    if predictions.space.task == "binary":
        yield predictions.targets, ordering, weights
    elif view == "micro":
        if weights is not None:
            weights = weights.repeat(predictions.space.size)
        yield predictions.targets.ravel(), ordering.ravel(), weights
    else:
        if view == "ovo":
            if support is None:
                support = np.bincount(predictions.truth, weights).astype(np.float64)
            weights = (1.0 if weights is None else weights) / support[predictions.truth]
        for k in range(predictions.space.size):
            yield predictions.is_class(k), ordering[:, k], weights
