"""The best cut of one score, over every distinct value of it, from one sweep."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from seuil.arrays import Array, Bools, Floats
from seuil.decisions.cost_matrix import BinaryCostMatrix
from seuil.inputs.space import LabelSpace
from seuil.metrics.catalog import CATALOG
from seuil.metrics.figures import Figure, Settings, Sums
from seuil.metrics.intervals.closed_form import z_score
from seuil.metrics.tallies.outline import Outline, outline_levels
from seuil.metrics.tallies.sweep import COMPILED_FROM, Sweep, over_ranges

# How good each threshold of a sweep is: higher is better, and NaN is the worst.
Criterion = Callable[[Sweep], Floats]

_BINARY = LabelSpace("binary", (False, True))
_OUTLINE_LEVELS = outline_levels(400)
_SURE_LOGIT = 8.0


@dataclass(frozen=True)
class ThresholdProblem:
    """Rows that gain from being flagged against rows that lose by it, and the criterion that a threshold maximises."""

    positive: Bools
    scores: Floats
    weights: Floats | None
    criterion: Criterion


@dataclass(frozen=True)
class Optimum:
    """The best cut, and an outline of the sweep that it came from."""

    cut: float
    point: Sweep  # the sweep at that cut alone
    outline: Outline
    row_weights: Floats  # the typical weight of a negative row, and of a positive one


@dataclass(frozen=True)
class RangeOptimum:
    """The best threshold within one range of a sweep's scores, with what it takes to join the ranges."""

    value: float  # of the criterion
    point: Sweep  # the sweep at that threshold alone
    next_score: float | None  # the next lower score, if the range has one
    top_score: float
    squared_weights: Floats  # summed over the negative rows, and over the positive ones
    outline: Outline


def cost_problem(
    positive: Bools, scores: Floats, weights: Floats | None, cost_matrix: BinaryCostMatrix, lower: int, upper: int
) -> ThresholdProblem:
    """The problem of where to pass from the `lower` action to the `upper` one, so as to save the most.

    Costs that differ by row become the rows' weights.
    """
    on_negative, on_positive = cost_matrix.amounts[:, lower] - cost_matrix.amounts[:, upper]  # what `upper` saves
    if not cost_matrix.by_row:
        return ThresholdProblem(
            positive, scores, weights, lambda sweep: on_positive[0] * sweep.tp + on_negative[0] * sweep.fp
        )
    savings = np.where(positive, on_positive, on_negative) * (1.0 if weights is None else weights)
    return ThresholdProblem(savings > 0, scores, np.abs(savings), lambda sweep: sweep.tp - sweep.fp)


def metric_criterion(figure: Figure, settings: Settings) -> Criterion:
    """The criterion that is a binary task's figure at each threshold, negated if lower is better."""
    if figure.is_mean:  # accuracy and its complements
        figure = Figure(CATALOG["recall"], "micro")
    sign = direction(figure)

    def criterion(sweep: Sweep) -> Floats:
        both_classes = sweep.counts().with_rest()
        return sign * Sums(_BINARY, settings, both_classes.support, both_classes).value(figure)

    return criterion


def direction(figure: Figure) -> int:
    """The sign that makes a figure one to maximise."""
    return 1 if figure.metric.better == "higher" else -1


def argmax_ignoring_nan(values: Floats | list[float]) -> int:
    """The position of the first highest value. NaN counts as −∞, even if every value is NaN."""
    return int(np.fmax(values, -np.inf).argmax())


def optimum(problem: ThresholdProblem) -> Optimum:
    """The best cut; of equally good ones, the highest. Flagging no row is a candidate."""
    read_range = partial(best_of_range, problem.criterion, len(problem.scores))
    return best_of_all(problem.criterion, over_ranges(problem.positive, problem.scores, problem.weights, read_range))


def best_of_range(criterion: Criterion, rows: int, sweep: Sweep) -> RangeOptimum:
    """The best threshold in one range of a sweep. `rows` counts the rows of all the ranges."""
    values = np.fmax(criterion(sweep), -np.inf)  # NaN becomes −∞
    best = int(values.argmax())
    return RangeOptimum(
        value=values[best],
        point=sweep.take(np.array([best])),
        next_score=sweep.thresholds[best + 1] if best + 1 < len(values) else None,
        top_score=sweep.thresholds[0],
        squared_weights=np.array([sweep.neg_squares.sum(), sweep.pos_squares.sum()]),
        outline=Outline.of(sweep, None if rows < COMPILED_FROM else _OUTLINE_LEVELS),
    )


def best_of_all(criterion: Criterion, ranges: Sequence[RangeOptimum]) -> Optimum:
    """The best cut of a whole sweep, from the best of each of its ranges, which run from the highest scores down."""
    position = int(np.argmax([part.value for part in ranges]))
    best = ranges[position]
    outline = Outline.join([part.outline for part in ranges])
    totals = np.array([best.point.negatives, best.point.positives])
    squared_weights = np.sum([part.squared_weights for part in ranges], axis=0)
    row_weights = np.divide(squared_weights, totals, out=np.zeros(2), where=totals > 0)
    flag_nothing = at_counts(best.point, np.zeros(1), np.zeros(1))
    if np.fmax(criterion(flag_nothing), -np.inf)[0] >= best.value:
        return Optimum(np.inf, flag_nothing, outline, row_weights)
    next_score = best.next_score
    if next_score is None and position + 1 < len(ranges):
        next_score = ranges[position + 1].top_score
    cut = -np.inf if next_score is None else float(between(best.point.thresholds[0], np.asarray(next_score)))
    return Optimum(cut, best.point, outline, row_weights)


def close_cuts(problem: ThresholdProblem, best: Optimum, confidence: float) -> tuple[float, float]:
    """The lowest and highest cuts whose shortfall from the best is within its own sampling error.

    Only the rows between two cuts differ, so the error is that of a paired difference over those rows.
    """
    criterion, point = problem.criterion, best.point
    cuts, sweep = every_cut(best.outline.sweep())
    best_value = criterion(point)[0]
    variance = np.zeros(len(cuts))
    for side, (at_best, at_each_cut) in enumerate([(point.fp, sweep.fp), (point.tp, sweep.tp)]):
        # What one row of this class does to the criterion, by a finite difference that keeps its count at or over 0.
        row_weight = best.row_weights[side]
        step = np.zeros(2)
        step[side] = row_weight * 1e-3 if at_best == 0 else -row_weight * 1e-3
        stepped_value = criterion(at_counts(point, point.fp + step[0], point.tp + step[1]))[0]
        row_effect = np.nan_to_num(stepped_value - best_value) * 1e3
        variance += row_effect**2 * np.abs(at_each_cut - at_best) / (row_weight or 1.0)
    shortfall = best_value - criterion(at_counts(point, sweep.fp, sweep.tp))
    close = np.append(cuts[shortfall <= z_score(confidence) * np.sqrt(variance)], best.cut)
    return float(close.min()), float(close.max())


def between(upper: Array, lower: Array) -> Floats:
    """A cut that the upper score reaches and the lower one does not: halfway, to leave room on both sides.

    Across 0, far ends count as near ones: halfway between the logits −30 and 200 would demand certainty.
    """
    reach = np.where((lower < 0) & (upper > 0), _SURE_LOGIT, 1e308)
    top = np.clip(upper, -reach, reach)
    bottom = np.clip(lower, -reach, reach)
    cut = top / 2 + bottom / 2
    cut = np.where(np.isinf(lower), top, cut)
    cut = np.where(np.isinf(upper), bottom + np.maximum(1, np.abs(bottom) / 2), cut)
    cut = np.where(cut > lower, cut, upper)  # two neighbouring floats have none between them
    return np.where(np.isinf(upper) & np.isinf(lower), 0.0, cut)


def at_counts(sweep: Sweep, fp: Floats, tp: Floats) -> Sweep:
    """A sweep of the same rows that flags these weights of negatives and of positives. It holds only counts."""
    blank = np.zeros(len(fp))
    return Sweep(blank, blank, blank, fp, tp, blank, blank, sweep.negatives, sweep.positives)


def every_cut(sweep: Sweep) -> tuple[Floats, Sweep]:
    """All the cuts of a whole sweep, from flagging no row to flagging all, and what each flags."""
    cuts = np.concatenate([[np.inf], between(sweep.thresholds[:-1], sweep.thresholds[1:]), [-np.inf]])
    return cuts, at_counts(sweep, np.append(0.0, sweep.fp), np.append(0.0, sweep.tp))
