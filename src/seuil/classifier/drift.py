"""Whether new rows have moved away from those that made a model, before any of their labels is known."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from seuil.arrays import Bools, Floats, Ints
from seuil.classifier.outcome import Outcome
from seuil.classifier.scorers import ModelScorer
from seuil.decisions.cost_matrix import Decisions
from seuil.decisions.rules import Rule
from seuil.features.profiles import gauge
from seuil.links import sigmoid
from seuil.messages import Message, say
from seuil.metrics.intervals.closed_form import z_score

if TYPE_CHECKING:
    from seuil.classifier.model import Classifier

_FALSE_ALARMS = 0.01  # for each of three: the decisions, the mean probability, and the columns
_LEAST_ROWS = 20
_SURVEYED_TEXTS = 1_000  # of each batch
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


def decision_counts(decisions: Decisions, logits: Floats, rule: Rule, weights: Floats | None = None) -> Floats:
    """(Rows found, rows looked at): for those sent to review, for each best guess, and last Σp and Σp² if binary."""
    rows = len(decisions.guess)
    share = np.ones(rows) if weights is None else weights * (weights.sum() / (weights @ weights))
    if rule.space.task == "multilabel":
        found = share @ decisions.guess
    else:
        found = np.bincount(rule.decision_codes(decisions), share, len(rule.actions))
    found = np.append(0.0 if decisions.review is None else share @ decisions.review, found)
    chances = sigmoid(logits) if rule.space.task == "binary" else np.zeros(rows)
    found = np.append(found, [share @ chances, share @ chances**2])
    return np.column_stack([found, np.full(len(found), share.sum())])


@dataclass
class Census:
    """Counts of what could move, over the batches of a run. Those of several runs add up, key by key."""

    counts: dict[int, Floats | Ints] = field(default_factory=dict)  # by column, and the decisions under −1

    def count(self, model: "Classifier", found: Outcome) -> None:
        """Add a batch."""
        counts: dict[int, Floats | Ints] = {-1: decision_counts(found.decisions, found.logits, model.rule)}
        if isinstance(scorer := model.scorer, ModelScorer):
            for k, (role, cells) in enumerate(zip(scorer.roles, found.values, strict=True)):
                if role == "text" and len(cells) > _SURVEYED_TEXTS:
                    cells = cells[np.random.default_rng(0).choice(len(cells), _SURVEYED_TEXTS, replace=False)]
                counts[k] = scorer.profiles[k].census(gauge(scorer.encoder.parts[k], cells))
        self.counts = {k: self.counts.get(k, 0) + own for k, own in counts.items()}

    def warnings(self, model: "Classifier") -> list[Message]:
        """What has moved by more than chance, and by enough to matter."""
        return self._of_columns(model) + self._of_decisions(model) if self.counts else []

    def _of_decisions(self, model: "Classifier") -> list[Message]:
        now, before = self.counts[-1][:-2], model.usual[:-2]
        names = model.rule.actions
        two = len(names) == 2 and model.task != "multilabel"
        tests = model.rule.reviews + len(names) - two
        sure, size, shares, usual = _changes(now, before, _FALSE_ALARMS / tests)
        moved = []
        if sure[0] and size[0] >= _MATTERS["review"]:
            moved.append(say("drift_review", share=shares[0], before=usual[0]))
        matters = size >= _MATTERS["decision"]
        if two:
            rarer = 1 + int(usual[1:].argmin())
            matters[rarer] |= max(shares[rarer], usual[rarer]) >= _RARE_RATIO * min(shares[rarer], usual[rarer])
            matters[3 - rarer] = False
        largest = [k for k in np.argsort(-size).tolist() if k and sure[k] and matters[k]][:_NAMED]
        changes = [say("drift_share", name=names[k - 1], share=shares[k], before=usual[k]) for k in largest]
        return ([say("drift_decisions", changes=changes)] if changes else self._of_probability(model)) + moved

    def _of_probability(self, model: "Classifier") -> list[Message]:
        """Where few rows are flagged, the mean probability shows a change well before the decisions do."""
        sums = np.array([self.counts[-1][-2:], model.usual[-2:]])
        rows = sums[:, 0, 1]
        if rows.min() < _LEAST_ROWS:
            return []
        means, squares = (sums[..., 0] / rows[:, None]).T
        error = np.sqrt(max(np.average(squares - means**2, weights=rows), 0) * (1 / rows).sum())
        change, size = abs(means[0] - means[1]), 2 * np.ptp(np.arcsin(np.sqrt(means.clip(0, 1))))
        if change <= z_score(1 - _FALSE_ALARMS) * error or size < _MATTERS["probability"]:
            return []
        return [say("drift_probability", name=model.positive, share=means[0], before=means[1])]

    def _of_columns(self, model: "Classifier") -> list[Message]:
        if not isinstance(scorer := model.scorer, ModelScorer):
            return []
        level, moved = _FALSE_ALARMS / sum(len(profile.counts) for profile in scorer.profiles), []
        for k, (column, profile) in enumerate(zip(scorer.encoder.columns, scorer.profiles, strict=True)):
            sure, size, shares, usual = _changes(self.counts[k], profile.counts, level)
            if sure[0] and size[0] >= _MATTERS["empty"]:
                moved.append(say("drift_empty", name=column.name, share=shares[0], before=usual[0]))
            grown = (size * (sure & (shares > usual)))[1:]
            if len(grown) and grown.max() >= _MATTERS[column.role]:
                i, edges = int(grown.argmax()), [*profile.below, *profile.above]
                kind = column.role if column.role != "number" else "under" if i < len(profile.below) else "over"
                but = "" if np.isnan(profile.spike) else say("drift_but", value=profile.spike)
                values = {"share": shares[1 + i], "before": usual[1 + i], "edge": edges[i], "but": but}
                moved.append(say(f"drift_{kind}", name=column.name, **values))
        return moved


def _changes(now: Floats | Ints, before: Floats | Ints, level: float) -> tuple[Bools, Floats, Floats, Floats]:
    """For each pair of counts: whether chance is ruled out, Cohen's h, and the two shares.

    If nothing has moved, the rows on the rarer side fall between the two samples binomially: a cautious test.
    """
    from scipy.special import betainc

    (found, rows), (known, total) = now.T, before.T
    shares, usual = found / np.maximum(rows, 1), (known / np.maximum(total, 1)).clip(0, 1)
    flip = found + known > (rows + total) / 2
    here, there = np.where(flip, rows - found, found), np.where(flip, total - known, known).clip(0)
    weight = rows / np.maximum(rows + total, 1)
    tails = [
        np.where(a > 0, betainc(a + (a <= 0), b + 1, w), 1)
        for a, b, w in ((here, there, weight), (there, here, 1 - weight))
    ]
    sure = (2 * np.minimum(*tails) < level) & (rows >= _LEAST_ROWS)
    return sure, 2 * np.abs(np.arcsin(np.sqrt(shares)) - np.arcsin(np.sqrt(usual))), shares, usual
