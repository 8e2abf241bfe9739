"""The best cut of one score, over every distinct value of it, from one sweep."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist

import numpy as np

from seuil.arrays import Array, Bools, Floats
from seuil.decisions.cost_matrix import BinaryCostMatrix
from seuil.inputs.space import LabelSpace
from seuil.metrics.catalog import CATALOG
from seuil.metrics.figures import Figure, Settings, Sums
from seuil.metrics.tallies.outline import Outline, outline_levels
from seuil.metrics.tallies.sweep import COMPILED_FROM, Sweep, over_ranges

# How good each threshold of a sweep is: higher is better, and NaN is the worst.
Criterion = Callable[[Sweep], Floats]

_BINARY = LabelSpace("binary", (False, True))
_LEVELS = outline_levels(400)

_SURE_LOGIT = 8.0


@dataclass(frozen=True)
class ThresholdProblem:
    """Rows that gain from being flagged against rows that lose by it, and how a threshold is judged."""

    positive: Bools
    scores: Floats
    weights: Floats | None
    merit: Criterion


@dataclass(frozen=True)
class Optimum:
    """The best cut, and an outline of the sweep that it came from."""

    cut: float
    at: Sweep  # of one threshold
    outline: Outline
    typical: Floats  # the weight of a negative row, and of a positive one


@dataclass(frozen=True)
class Candidate:
    """The best threshold of one range of a sweep, the score `under` it if the range has one, and the range's `top`."""

    merit: float
    at: Sweep
    under: float | None
    top: float
    squares: Floats
    outline: Outline


def cost_problem(
    positive: Bools, scores: Floats, weights: Floats | None, cost_matrix: BinaryCostMatrix, lower: int, upper: int
) -> ThresholdProblem:
    """Where to pass from one action to another. Costs that differ by row become the rows' weights."""
    no, yes = cost_matrix.amounts[:, lower] - cost_matrix.amounts[:, upper]
    if not cost_matrix.by_row:
        return ThresholdProblem(positive, scores, weights, lambda s: yes[0] * s.tp + no[0] * s.fp)
    savings = np.where(positive, yes, no) * (1.0 if weights is None else weights)
    return ThresholdProblem(savings > 0, scores, np.abs(savings), lambda s: s.tp - s.fp)


def metric_criterion(figure: Figure, settings: Settings) -> Criterion:
    """A binary task's figure at each threshold."""
    if figure.is_mean:  # accuracy and its complements
        figure = Figure(CATALOG["recall"], "micro")
    sign = 1 if figure.metric.better == "higher" else -1

    def merit(sweep: Sweep) -> Floats:
        both = sweep.counts().with_rest()
        return sign * Sums(_BINARY, settings, both.support, both).value(figure)

    return merit


def optimum(problem: ThresholdProblem) -> Optimum:
    """Of equally good cuts, the highest. Flagging no row is a candidate."""
    read = partial(best_of_range, problem.merit, len(problem.scores))
    return best_of_all(problem.merit, over_ranges(problem.positive, problem.scores, problem.weights, read))


def best_of_range(merit: Criterion, rows: int, s: Sweep) -> Candidate:
    """Read one range of the sweep of that many rows."""
    merits = np.fmax(merit(s), -np.inf)
    best = int(merits.argmax())
    under = s.thresholds[best + 1] if best + 1 < len(merits) else None
    squares, outline = (
        np.array([s.neg_squares.sum(), s.pos_squares.sum()]),
        Outline.of(s, None if rows < COMPILED_FROM else _LEVELS),
    )
    return Candidate(merits[best], s.take(np.array([best])), under, s.thresholds[0], squares, outline)


def best_of_all(merit: Criterion, ranges: Sequence[Candidate]) -> Optimum:
    """From the readings of consecutive ranges."""
    k = int(np.argmax([found.merit for found in ranges]))
    best, outline = ranges[k], Outline.join([found.outline for found in ranges])
    totals, squares = np.array([best.at.negatives, best.at.positives]), np.sum([r.squares for r in ranges], axis=0)
    typical = np.divide(squares, totals, out=np.zeros(2), where=totals > 0)
    nothing = at_counts(best.at, np.zeros(1), np.zeros(1))
    if np.fmax(merit(nothing), -np.inf)[0] >= best.merit:
        return Optimum(np.inf, nothing, outline, typical)
    under = best.under if best.under is not None else ranges[k + 1].top if k + 1 < len(ranges) else None
    cut = -np.inf if under is None else float(between(best.at.thresholds[0], np.asarray(under)))
    return Optimum(cut, best.at, outline, typical)


def close_cuts(problem: ThresholdProblem, best: Optimum, confidence: float) -> tuple[float, float]:
    """The lowest and highest cuts whose shortfall from the best is within its own sampling error.

    Only the rows between two cuts differ, so the error is that of a paired difference over those rows.
    """
    at, (cuts, line) = best.at, every_cut(best.outline.sweep())
    fp, tp = line.fp, line.tp
    top, variance = problem.merit(at)[0], np.zeros(len(cuts))
    for side, (moved, typical) in enumerate(zip((fp - at.fp, tp - at.tp), best.typical, strict=True)):
        step = np.eye(2)[side] * typical * 1e-3 * (1 if (at.fp, at.tp)[side] == 0 else -1)
        effect = np.nan_to_num(problem.merit(at_counts(at, at.fp + step[0], at.tp + step[1]))[0] - top) * 1e3
        variance += effect**2 * np.abs(moved) / (typical or 1.0)
    z = NormalDist().inv_cdf(0.5 + confidence / 2)
    close = np.append(cuts[top - problem.merit(at_counts(at, fp, tp)) <= z * np.sqrt(variance)], best.cut)
    return float(close.min()), float(close.max())


def between(upper: Array, lower: Array) -> Floats:
    """A cut that the upper score reaches and the lower one does not: halfway, to leave room on both sides.

    Across 0, far ends count as near ones: halfway between the logits −30 and 200 would demand certainty.
    """
    reach = np.where((lower < 0) & (upper > 0), _SURE_LOGIT, 1e308)
    top, bottom = np.clip(upper, -reach, reach), np.clip(lower, -reach, reach)
    middle = np.where(
        np.isinf(upper),
        bottom + np.maximum(1, np.abs(bottom) / 2),
        np.where(np.isinf(lower), top, top / 2 + bottom / 2),
    )
    return np.where(np.isinf(upper) & np.isinf(lower), 0.0, np.where(middle > lower, middle, upper))


def at_counts(sweep: Sweep, fp: Floats, tp: Floats) -> Sweep:
    """The sweep's rows, with other weights flagged."""
    blank = np.zeros(len(fp))
    return Sweep(blank, blank, blank, fp, tp, blank, blank, sweep.negatives, sweep.positives)


def every_cut(sweep: Sweep) -> tuple[Floats, Sweep]:
    """All the cuts of a whole sweep, from flagging no row to flagging all, and what each flags."""
    cuts = np.concatenate([[np.inf], between(sweep.thresholds[:-1], sweep.thresholds[1:]), [-np.inf]])
    return cuts, at_counts(sweep, np.append(0.0, sweep.fp), np.append(0.0, sweep.tp))
