"""A limit on the share of the rows that a rule may flag."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from seuil.arrays import Floats
from seuil.decisions.rules import ThresholdRule
from seuil.metrics.tallies.sweep import Sweep

_ROUNDING = 1e-12


def lowest_cut(scores: Floats, weightings: Iterable[Floats | None], capacity: float) -> float:
    """The lowest of the scores that flags at most that share under each way of weighing the rows; +∞ if none does.

    The cut stands on a score rather than under it, so the share of future rows is expected to be no greater.
    """
    cuts = []
    for weights in weightings:
        sweep = Sweep.of(np.ones(len(scores), np.bool_), scores, weights)
        within = sweep.tp.searchsorted(capacity * sweep.positives * (1 + _ROUNDING), side="right")
        cuts.append(sweep.thresholds[within - 1] if within else np.inf)
    return float(max(cuts))


def raised_to(rule: ThresholdRule, lowest: float) -> ThresholdRule:
    """A binary rule that flags no score under `lowest`. A review band stretches up to it; an empty one stays empty."""
    if rule.cuts[0] > lowest:
        return replace(rule, notes=rule.notes | {"at_capacity": False})
    cuts = np.array([lowest])
    binds = rule.high is None or bool(rule.high[0] <= lowest)  # inside a review band, the cut decides no row
    rule = replace(rule, cuts=cuts, notes=rule.notes | {"at_capacity": binds})
    if rule.low is None or rule.high is None:
        return rule
    return replace(rule, low=np.where(rule.low == rule.high, cuts, rule.low), high=np.maximum(rule.high, cuts))
