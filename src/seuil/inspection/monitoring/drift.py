"""Whether new rows have moved away from those that made a model, before any of their labels is known."""

from dataclasses import dataclass
from operator import add
from typing import Self

import numpy as np

from seuil.arrays import Floats
from seuil.decisions.counts import decision_counts
from seuil.decisions.rule import Rule
from seuil.inspection.monitoring.column_drift import ColumnCounts, check_columns, count_columns
from seuil.inspection.monitoring.shares import LEAST_ROWS, changes
from seuil.messages import Message, say
from seuil.metrics.intervals.closed_form import z_score
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.pipeline import Outcome

_FALSE_ALARMS = 0.01  # for each of three: the decisions, the mean probability, and the columns
_NAMED = 3
# The least change that matters, as Cohen's h: 0.08 is 10% to 12.5%.
_MATTERS = {"probability": 0.05, "decision": 0.08, "review": 0.15}
_RARE_RATIO = 1.5  # of two decisions, the rarer also matters when its share changes by this factor


@dataclass(frozen=True)
class DriftCounts:
    """Counts of what could move. Those of several batches add up."""

    decisions: Floats  # as `decision_counts` gives them
    columns: tuple[ColumnCounts, ...]

    @classmethod
    def of(cls, model: FittedModel, outcome: Outcome) -> Self:
        """The counts of one batch."""
        decisions = decision_counts(outcome.decisions, outcome.logits, model.pipeline.rule)
        return cls(decisions, count_columns(model, outcome.cells))

    def __add__(self, other: "DriftCounts") -> "DriftCounts":
        return DriftCounts(self.decisions + other.decisions, tuple(map(add, self.columns, other.columns)))

    def warnings(self, model: FittedModel) -> list[Message]:
        """What has moved by more than chance, and by enough to matter."""
        causes = [cause for check in check_columns(model, self.columns, _FALSE_ALARMS) for cause in check.causes]
        return causes + self.decision_drift(model, _FALSE_ALARMS)

    def decision_drift(self, model: FittedModel, level: float) -> list[Message]:
        """`level` is the chance of a false alarm from the decisions, and that of one from the mean probability."""
        if not model.has_seen_rows:
            return []
        return _decision_drift(model.pipeline.rule, self.decisions, model.decision_counts, level)


def _decision_drift(rule: Rule, now: Floats, before: Floats, level: float) -> list[Message]:
    names = rule.actions
    two = len(names) == 2 and rule.space.task != "multilabel"  # then one share tells the other
    tests = int(rule.reviews) + (1 if two else len(names))
    shift = changes(now[:-2], before[:-2])
    # The first change is that of the share in review, and the others those of the decisions.
    significant, size = shift.p_values[1:] < level / tests, shift.size[1:]
    shares, earlier = shift.now[1:], shift.before[1:]
    matters = size >= _MATTERS["decision"]
    if two:
        rarer = int(earlier.argmin())
        matters[rarer] |= max(shares[rarer], earlier[rarer]) >= _RARE_RATIO * min(shares[rarer], earlier[rarer])
        matters[1 - rarer] = False
    largest = [k for k in np.argsort(-size).tolist() if significant[k] and matters[k]][:_NAMED]
    told = [say("drift_share", name=names[k], share=shares[k], before=earlier[k]) for k in largest]
    listed = say("drift_before_review", changes=told) if rule.reviews else told
    moved = [say("drift_decisions", changes=listed)] if told else _probability_drift(rule, now[-2:], before[-2:], level)
    if shift.p_values[0] < level / tests and shift.size[0] >= _MATTERS["review"]:
        moved.append(say("drift_review", share=shift.now[0], before=shift.before[0]))
    return moved


def _probability_drift(rule: Rule, now: Floats, before: Floats, level: float) -> list[Message]:
    """Where few rows are flagged, the mean probability shows a change well before the decisions do."""
    sums = np.array([now, before])
    rows = sums[:, 0, 1]
    if rows.min() < LEAST_ROWS:
        return []
    means, squares = (sums[..., 0] / rows[:, None]).T
    error = np.sqrt(max(np.average(squares - means**2, weights=rows), 0) * (1 / rows).sum())
    size = 2 * np.ptp(np.arcsin(np.sqrt(means.clip(0, 1))))
    if abs(means[0] - means[1]) <= z_score(1 - level) * error or size < _MATTERS["probability"]:
        return []
    return [say("drift_probability", name=rule.space.positive_class, share=means[0], before=means[1])]
