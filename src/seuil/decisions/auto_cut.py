"""The cut of `rule="auto"`: the best one for the smoothed chances of the rows, rather than for their labels."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from seuil.arrays import Floats, Scale
from seuil.calibration.fit import HIGHEST_LOGIT, UNCALIBRATED_REACH
from seuil.decisions.smoothing import Smoothed, Trust, rank_logits, smooth
from seuil.decisions.thresholds import Criterion, Optimum, argmax_ignoring_nan, at_counts, every_cut
from seuil.links import logit, sigmoid
from seuil.metrics.tallies.sweep import Sweep

_SUREST_LOGIT = 700.0
# The standard errors by which the rows' own best cut must win to overrule the smoothing. It is the best of many.
_OVERRULING = 3.5
_NOTABLE_DEPARTURE = 0.3  # in logits: the odds have moved by about a third


@dataclass(frozen=True)
class SmoothedSweep:
    """A sweep whose rows are shared out between the two classes by their smoothed chances."""

    sweep: Sweep
    smoothed: Smoothed
    scale: Scale

    @classmethod
    def of(cls, counted: Sweep, row_weights: Floats, scale: Scale, trust: Trust) -> Self:
        """Smooth a sweep. Of ranks, only the order is ever trusted."""
        counted = counted.take(np.flatnonzero(counted.neg + counted.pos > 0))
        weights = counted.neg + counted.pos
        if scale == "rank":
            smoothed = smooth(counted, rank_logits(weights), row_weights, Trust.ORDER)
        else:
            smoothed = smooth(counted, _stated_logits(counted, row_weights, scale), row_weights, trust)
        neg, pos = weights * sigmoid(-smoothed.logits), weights * sigmoid(smoothed.logits)
        return cls(Sweep.of_cells(counted.thresholds, neg, pos), smoothed, scale)

    def follows_rows(self, cut: float, swept: float) -> bool:
        """Whether the rows have moved a cut notably, and over half the way to the `swept` one that they favour."""
        stated = _as_logits(self.sweep.thresholds, self.scale)
        here, there = _as_logits(np.array([cut, swept]), self.scale).clip(stated[-1], stated[0])
        moved = np.interp(here, stated[::-1], (self.smoothed.logits - stated)[::-1])
        return bool(abs(moved) > max(_NOTABLE_DEPARTURE, abs(there - here)))

    def best_cut(self, criterion: Criterion) -> float:
        """The cut at which the criterion is expected to be best."""
        cuts, sweep = every_cut(self.sweep)
        flagged = argmax_ignoring_nan(criterion(sweep))
        on_negative, on_positive = _effects(criterion, sweep, flagged)
        if self.scale == "rank" or not on_negative < 0 < on_positive:
            return float(cuts[flagged])
        return self._crossing(flagged, np.log(-on_negative) - np.log(on_positive), float(cuts[flagged]))

    def _crossing(self, flagged: int, break_even: float, otherwise: float) -> float:
        """Where the smoothed logit meets `break_even`, between the last flagged score and the next.

        Few rows leave wide gaps, and future rows fall in them. Past either end, the departure stays as it was.
        """
        scores = np.concatenate([[np.inf], self.sweep.thresholds, [-np.inf]])
        stated = _as_logits(scores, self.scale)
        smoothed = stated + np.pad(self.smoothed.logits - stated[1:-1], 1, "edge")
        under_and_over = [flagged + 1, flagged]
        if not smoothed[flagged + 1] < break_even <= smoothed[flagged]:
            return otherwise
        crossing = np.interp(break_even, smoothed[under_and_over], stated[under_and_over])
        cut = float(crossing if self.scale == "logit" else sigmoid(crossing))
        return cut if scores[flagged + 1] < cut <= scores[flagged] else otherwise


class AutoCut(NamedTuple):
    """A cut, and whether it owes more to the rows than to the probabilities."""

    cut: float
    follows_rows: bool


def auto_cut(criterion: Criterion, best: Optimum, scale: Scale, trust: Trust) -> AutoCut:
    """The cut for a problem whose optimum on the rows is known. It reads only the optimum's outline."""
    rows = SmoothedSweep.of(best.outline.sweep(), best.row_weights, scale, trust)
    cut = rows.best_cut(criterion)
    if _clearly_beaten(criterion, best, cut):
        return AutoCut(best.cut, True)
    states_chances = scale != "rank" and trust is not Trust.ORDER
    return AutoCut(cut, not states_chances or rows.follows_rows(cut, best.cut))


def auto_notes(follows_rows: Iterable[bool]) -> dict[str, str]:
    """A rule's notes on what its cuts lean on."""
    sources = {"rows" if follows else "probabilities" for follows in follows_rows}
    return {"method": "auto", "leans_on": sources.pop() if len(sources) == 1 else "both"}


def _clearly_beaten(criterion: Criterion, best: Optimum, cut: float) -> bool:
    """Whether the rows between a cut and their own best one favour the latter beyond doubt, as at a sharp step.

    The noise is what those rows would show if flagging them neither paid nor cost.
    """
    counted = best.outline.sweep()
    flagged = counted.thresholds >= cut
    at_cut = at_counts(best.point, np.array([counted.neg[flagged].sum()]), np.array([counted.pos[flagged].sum()]))
    on_negative, on_positive = np.abs(_effects(criterion, best.point, 0))
    between = np.abs(at_cut.fp - best.point.fp + at_cut.tp - best.point.tp)[0]
    per_weight = on_negative * on_positive * (best.row_weights @ [on_negative, on_positive])
    variance = between * per_weight / (on_negative + on_positive or 1.0)
    return bool(criterion(best.point)[0] - criterion(at_cut)[0] > _OVERRULING * np.sqrt(variance) > 0)


def _effects(criterion: Criterion, sweep: Sweep, cell: int) -> Floats:
    """What flagging one more unit of negative weight, and of positive weight, does to the criterion at a cut."""
    step = 1e-7 * float(sweep.negatives + sweep.positives)
    fp = max(min(sweep.fp[cell], float(sweep.negatives) - step), 0.0)
    tp = max(min(sweep.tp[cell], float(sweep.positives) - step), 0.0)
    values = criterion(at_counts(sweep, np.array([fp, fp + step, fp]), np.array([tp, tp, tp + step])))
    return np.asarray(np.nan_to_num((values[1:] - values[0]) / step))


def _stated_logits(counted: Sweep, row_weights: Floats, scale: Scale) -> Floats:
    """Each score's logit. A probability of exactly 0 or 1 comes of rounding, so it is only as sure as its rows show."""
    logits = _as_logits(counted.thresholds, scale)
    rows = (counted.neg + counted.pos) / row_weights.max()
    if len(logits) > 1 and logits[-1] <= -UNCALIBRATED_REACH:
        logits[-1] = min(-np.log(2 * rows[-1] + 1), logits[-2])
    if len(logits) > 1 and logits[0] >= HIGHEST_LOGIT:
        logits[0] = max(np.log(2 * rows[0] + 1), logits[1])
    return logits


def _as_logits(scores: Floats, scale: Scale) -> Floats:
    return np.clip(scores if scale == "logit" else logit(scores.clip(0, 1)), -_SUREST_LOGIT, _SUREST_LOGIT)
