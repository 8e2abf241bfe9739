"""Whether new rows have moved away from those that made a model, before any of their labels is known."""

from dataclasses import dataclass
from operator import add
from typing import NamedTuple, Self

import numpy as np

from seuil.arrays import Bools, Floats, Ints
from seuil.decisions.counts import decision_counts
from seuil.decisions.rule import Rule
from seuil.features.columns import Column
from seuil.features.profiles import ColumnProfile
from seuil.messages import Message, say
from seuil.metrics.intervals.closed_form import z_score
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.pipeline import Outcome, Pipeline

_FALSE_ALARMS = 0.01  # for each of three: the decisions, the mean probability, and the columns
_LEAST_ROWS = 20
_NAMED = 3
# The least change that matters, as Cohen's h: 0.08 is 10% to 12.5%, and 0.35 is 50% to 67%.
_MATTERS = {
    "probability": 0.05,
    "decision": 0.08,
    "review": 0.15,
    "empty": 0.2,
    "category": 0.2,
    "text": 0.35,
    "number": 0.35,
}
_RARE_RATIO = 1.5  # of two decisions, the rarer also matters when its share changes by this factor


@dataclass(frozen=True)
class DriftCounts:
    """Counts of what could move. Those of several batches add up."""

    decisions: Floats  # as `decision_counts` gives them
    columns: tuple[Ints, ...]  # for each feature, as its profile counts them

    @classmethod
    def of(cls, pipeline: Pipeline, outcome: Outcome) -> Self:
        """The counts of one batch."""
        decisions = decision_counts(outcome.decisions, outcome.logits, pipeline.rule)
        return cls(decisions, tuple(pipeline.scorer.profile_counts(outcome.cells)))

    def __add__(self, other: "DriftCounts") -> "DriftCounts":
        return DriftCounts(self.decisions + other.decisions, tuple(map(add, self.columns, other.columns)))

    def warnings(self, model: FittedModel) -> list[Message]:
        """What has moved by more than chance, and by enough to matter."""
        scorer = model.pipeline.scorer
        tests = sum(len(profile.counts) for profile in scorer.feature_profiles)
        moved = []
        for column, profile, counts in zip(scorer.features, scorer.feature_profiles, self.columns, strict=True):
            moved += _column_drift(column, profile, _changes(counts, profile.counts, _FALSE_ALARMS / tests))
        return moved + _decision_drift(model.pipeline.rule, self.decisions, model.decision_counts)


class _Changes(NamedTuple):
    """For each of several shares, how it has moved."""

    significant: Bools
    size: Floats  # Cohen's h
    now: Floats
    before: Floats


def _column_drift(column: Column, profile: ColumnProfile, changes: _Changes) -> list[Message]:
    """The first change is that of empty cells. Of the others, which go by the edges, the largest growth is told."""
    moved = []
    if changes.significant[0] and changes.size[0] >= _MATTERS["empty"]:
        moved.append(say("drift_empty", name=column.name, share=changes.now[0], before=changes.before[0]))
    growth = np.where(changes.significant & (changes.now > changes.before), changes.size, 0.0)[1:]
    if len(growth) and growth.max() >= _MATTERS[column.role]:
        k = int(growth.argmax())
        side = "under" if k < len(profile.below) else "over"
        moved.append(
            say(
                f"drift_{side if column.role == 'number' else column.role}",
                name=column.name,
                share=changes.now[1 + k],
                before=changes.before[1 + k],
                edge=[*profile.below, *profile.above][k],
                but="" if np.isnan(profile.spike) else say("drift_but", value=profile.spike),
            )
        )
    return moved


def _decision_drift(rule: Rule, now: Floats, before: Floats) -> list[Message]:
    names = rule.actions
    two = len(names) == 2 and rule.space.task != "multilabel"  # then one share tells the other
    tests = int(rule.reviews) + (1 if two else len(names))
    changes = _changes(now[:-2], before[:-2], _FALSE_ALARMS / tests)
    # The first change is that of the share in review, and the others those of the decisions.
    significant, size = changes.significant[1:], changes.size[1:]
    shares, earlier = changes.now[1:], changes.before[1:]
    matters = size >= _MATTERS["decision"]
    if two:
        rarer = int(earlier.argmin())
        matters[rarer] |= max(shares[rarer], earlier[rarer]) >= _RARE_RATIO * min(shares[rarer], earlier[rarer])
        matters[1 - rarer] = False
    largest = [k for k in np.argsort(-size).tolist() if significant[k] and matters[k]][:_NAMED]
    told = [say("drift_share", name=names[k], share=shares[k], before=earlier[k]) for k in largest]
    moved = [say("drift_decisions", changes=told)] if told else _probability_drift(rule, now[-2:], before[-2:])
    if changes.significant[0] and changes.size[0] >= _MATTERS["review"]:
        moved.append(say("drift_review", share=changes.now[0], before=changes.before[0]))
    return moved


def _probability_drift(rule: Rule, now: Floats, before: Floats) -> list[Message]:
    """Where few rows are flagged, the mean probability shows a change well before the decisions do."""
    sums = np.array([now, before])
    rows = sums[:, 0, 1]
    if rows.min() < _LEAST_ROWS:
        return []
    means, squares = (sums[..., 0] / rows[:, None]).T
    error = np.sqrt(max(np.average(squares - means**2, weights=rows), 0) * (1 / rows).sum())
    size = 2 * np.ptp(np.arcsin(np.sqrt(means.clip(0, 1))))
    if abs(means[0] - means[1]) <= z_score(1 - _FALSE_ALARMS) * error or size < _MATTERS["probability"]:
        return []
    return [say("drift_probability", name=rule.space.positive_class, share=means[0], before=means[1])]


def _changes(now: Floats | Ints, before: Floats | Ints, level: float) -> _Changes:
    """Compare pairs of (rows found, rows looked at).

    If nothing has moved, the rows on the rarer side fall between the two samples binomially: a cautious test.
    """
    from scipy.special import betainc

    (found, rows), (known, total) = now.T, before.T
    shares = found / np.maximum(rows, 1)
    earlier = (known / np.maximum(total, 1)).clip(0, 1)
    flip = found + known > (rows + total) / 2
    here = np.where(flip, rows - found, found)
    there = np.where(flip, total - known, known).clip(0)
    weight = rows / np.maximum(rows + total, 1)

    def tail(count: Floats, rest: Floats, chance: Floats) -> Floats:
        """The chance of at least that count."""
        return np.where(count > 0, betainc(np.where(count > 0, count, 1), rest + 1, chance), 1)

    p_value = 2 * np.minimum(tail(here, there, weight), tail(there, here, 1 - weight))
    size = 2 * np.abs(np.arcsin(np.sqrt(shares)) - np.arcsin(np.sqrt(earlier)))
    return _Changes((p_value < level) & (rows >= _LEAST_ROWS), size, shares, earlier)
