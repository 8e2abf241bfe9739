"""Rules: thresholds for yes/no questions, and actions for classes that compete."""

import sys
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from seuil.arrays import Array, Floats, Label, Scale
from seuil.decisions.cost_matrix import ActionCostMatrix, BinaryCostMatrix, CostMatrix, Decisions
from seuil.decisions.costs import REVIEW
from seuil.errors import SeuilError, warn
from seuil.inputs.options import number_in
from seuil.inputs.predictions import Predictions
from seuil.inputs.scores import new_scores
from seuil.inputs.space import LabelSpace
from seuil.kernels.threads import blocks, spread
from seuil.links import class_log_odds, logit, sigmoid, softmax
from seuil.messages import Message
from seuil.persistence.schema import stored

# The probability that none reaches: the threshold of a rule that flags no row.
NEVER = float(np.nextafter(1.0, 2.0))


@stored("threshold_rule")
@dataclass(frozen=True)
class ThresholdRule:
    """Flag a score at or above its cut; send to review those from `low` up to, and not including, `high`.

    Cuts are on the scale of the scores, so that no sigmoid rounds them. An infinite one flags every row, or none.
    """

    space: LabelSpace
    scale: Scale
    cuts: Floats
    low: Floats | None = None
    high: Floats | None = None
    # For a cost that comes from a column: each row has its own cut, where the two actions' expected costs meet.
    by_row: bool = False
    notes: dict[str, Any] = field(default_factory=dict)  # how it was chosen, as strict JSON
    warnings: tuple[Message, ...] = ()

    def __post_init__(self) -> None:
        shapes = {cuts.shape for cuts in (self.cuts, self.low, self.high) if cuts is not None}
        if shapes != {(self.space.outputs,)} or (self.low is None) != (self.high is None):
            raise ValueError("each score needs one cut")

    @classmethod
    def at(cls, threshold: Any, space: LabelSpace, scale: Scale) -> Self:
        """From a probability, or a score if the scale is `rank`; in multilabel also from one for each label."""
        if isinstance(threshold, dict) and len(threshold) == space.outputs:
            threshold = [value for _, value in sorted((space.find(k, "threshold"), v) for k, v in threshold.items())]
        listed = not isinstance(threshold, str | dict) and np.ndim(threshold) == 1 and len(threshold) == space.outputs
        cuts = np.array(
            [number_in(value, "threshold") for value in (threshold if listed else [threshold] * space.outputs)]
        )
        if scale != "rank" and ((cuts < 0) | (cuts > NEVER)).any():
            raise SeuilError("bad_threshold", value=float(cuts[(cuts < 0) | (cuts > 1)][0]))
        return cls(space, scale, logit(cuts.clip(0, 1)) if scale == "logit" else cuts)

    @property
    def threshold(self) -> Any:
        """The cut as a probability, or as a score if the scale is `rank`; in multilabel, a dict by label."""
        return self.shown(self.cuts)

    @property
    def reviews(self) -> bool:
        """Whether it can send a row to review."""
        return self.low is not None

    def shown(self, cuts: Floats) -> Any:
        """Cuts as finite thresholds that give the same decisions."""
        if self.scale == "rank":
            values = cuts.clip(-sys.float_info.max, sys.float_info.max).tolist()
        else:
            values = np.where(cuts == np.inf, NEVER, sigmoid(cuts) if self.scale == "logit" else cuts.clip(0)).tolist()
        return values[0] if self.space.task == "binary" else dict(zip(self.space.classes, values, strict=True))

    def decide(self, scores: Floats, cost_matrix: CostMatrix | None = None) -> Decisions:
        """Decide on checked scores."""
        if self.by_row:
            assert isinstance(cost_matrix, BinaryCostMatrix)
            cuts, low, high = bayes_cuts(
                cost_matrix.amounts if scores.ndim == 1 else cost_matrix.amounts[..., None], self.scale
            )
        else:
            cuts, low, high = self.cuts, self.low, self.high
        flagged = _reaches(scores, cuts)
        doubtful = None if low is None or high is None else _reaches(scores, low) & ~_reaches(scores, high)
        if self.space.task == "binary":
            return Decisions((flagged if self.space.positive else ~flagged).view(np.uint8), doubtful)
        return Decisions(flagged, None if doubtful is None else np.asarray(doubtful.any(axis=1)), doubtful=doubtful)

    def margin(self, scores: Floats, guess: Array) -> Floats:
        """How far each row is from the cut; in multilabel, from its nearest one."""
        z, cuts = self.unbounded(scores), self.unbounded(self.cuts)
        return np.asarray(
            np.abs(np.subtract(z, cuts, out=np.zeros(z.shape), where=z != cuts)).reshape(len(z), -1).min(axis=1)
        )

    def unbounded(self, values: Floats) -> Floats:
        """Scores or cuts, as logits if they are probabilities."""
        return logit(values.clip(0, 1)) if self.scale == "probability" else values

    def apply(self, scores: Any) -> Array:
        """Each row's class, or None for review; in multilabel, a yes/no matrix of the best guesses."""
        decisions = self.decide(_checked(self, scores))
        return (
            decisions.guess
            if self.space.task == "multilabel"
            else _named(self.space.classes, decisions.guess, decisions)
        )

    def review(self, scores: Any) -> Array:
        """Whether each row goes to review."""
        return _reviewed(self.decide(_checked(self, scores)))

    def to_dict(self) -> dict[str, Any]:
        """The rule as strict JSON."""

        def keyed(cuts: Floats) -> Any:
            shown = self.shown(cuts)
            return {str(name): value for name, value in shown.items()} if isinstance(shown, dict) else shown

        described = {"threshold": keyed(self.cuts)}
        if self.space.task == "binary" and np.isinf(self.cuts[0]):
            described["flags"] = "none" if self.cuts[0] > 0 else "all"
        if self.low is not None and self.high is not None:
            described[REVIEW] = {"from": keyed(self.low), "to": keyed(self.high)}
        return described | ({"by_row": True} if self.by_row else {}) | self.notes


@stored("action_rule")
@dataclass(frozen=True)
class ActionRule:
    """Take the action of least expected cost; without prices, the class of highest score once `offsets` are added."""

    space: LabelSpace
    scale: Scale
    cost_matrix: ActionCostMatrix | None = None
    offsets: Floats | None = None
    least_odds: float | None = None  # review a row whose guess has lower log odds than these
    review_class: int | None = None
    notes: dict[str, Any] = field(default_factory=dict)
    warnings: tuple[Message, ...] = ()

    def __post_init__(self) -> None:
        by_class = [self.offsets, *((self.cost_matrix.amounts, self.cost_matrix.review) if self.cost_matrix else ())]
        if any(len(part) != self.space.size for part in by_class if part is not None):
            raise ValueError("the rule does not fit the classes")

    @property
    def threshold(self) -> None:
        """Competing classes have none."""

    @property
    def reviews(self) -> bool:
        """Whether it can send a row to review."""
        return (
            self.least_odds is not None
            or self.review_class is not None
            or bool(self.cost_matrix and self.cost_matrix.reviews)
        )

    @property
    def actions(self) -> tuple[Label, ...]:
        """What it can decide: classes, as the user's own labels, and any other action of the cost table."""
        classes = {str(name): name for name in self.space.classes}
        return (
            tuple(classes.get(name, name) for name in self.cost_matrix.actions)
            if self.cost_matrix
            else self.space.classes
        )

    def decide(self, scores: Floats, cost_matrix: CostMatrix | None = None) -> Decisions:
        """Decide on checked scores. The best guess is the action if that is a class, and else the likeliest class."""
        z = self.logits(scores) if self.cost_matrix or self.offsets is not None or self.reviews else scores
        shifted = z if self.offsets is None else z + self.offsets
        guess = np.concatenate(spread(lambda span: shifted[span].argmax(axis=1), blocks(len(z) or 1, 1 << 17)))
        action, review = None, np.zeros(len(z), np.bool_)
        if self.cost_matrix:
            p = softmax(z)
            expected = 1 - p if self.cost_matrix.amounts is None else p @ self.cost_matrix.amounts
            action = guess if self.cost_matrix.amounts is None else expected.argmin(axis=1)
            if self.cost_matrix.review is not None:
                review = p @ self.cost_matrix.review < expected.min(axis=1) - 1e-12 * np.abs(expected).max(axis=1)
            position = {name: k for k, name in enumerate(self.space.classes)}
            named = np.array([position.get(name, -1) for name in self.actions])[action]
            guess = np.where(named >= 0, named, guess)
        if self.least_odds is not None:
            review |= ~_reaches(self.margin(scores, guess), np.array(self.least_odds))
        if self.review_class is not None:
            review |= guess == self.review_class
        return Decisions(guess, review if self.reviews else None, action)

    def logits(self, scores: Floats) -> Floats:
        """A logit for each class."""
        if self.space.task == "binary":
            z = logit(scores) if self.scale == "probability" else scores
            return np.column_stack([np.zeros(len(z)), z])[:, :: 2 * self.space.positive - 1]
        with np.errstate(divide="ignore"):
            return np.log(scores) if self.scale == "probability" else scores

    def margin(self, scores: Floats, guess: Array) -> Floats:
        """The log odds of each row's guess."""
        return np.asarray(class_log_odds(self.logits(scores))[np.arange(len(guess)), guess])

    def apply(self, scores: Any) -> Array:
        """Each row's class or action, or None for review."""
        decisions = self.decide(_checked(self, scores))
        return _named(self.actions, decisions.guess if decisions.action is None else decisions.action, decisions)

    def review(self, scores: Any) -> Array:
        """Whether each row goes to review."""
        return _reviewed(self.decide(_checked(self, scores)))

    def to_dict(self) -> dict[str, Any]:
        """The rule as strict JSON."""
        described: dict[str, Any] = {"choose": "least expected cost" if self.cost_matrix else "most probable class"}
        if self.offsets is not None:
            described["class_factors"] = dict(
                zip(map(str, self.space.classes), np.exp(self.offsets).tolist(), strict=True)
            )
        review = {} if self.least_odds is None else {"under": float(sigmoid(self.least_odds))}
        if (
            self.cost_matrix and self.cost_matrix.amounts is None and self.cost_matrix.review is not None
        ):  # every mistake costs 1
            described["choose"] = "most probable class"
            review = {"under": max(1 - float(self.cost_matrix.review[0]), review.get("under", 0.0))}
        return described | ({REVIEW: review} if self.reviews else {}) | self.notes


Rule = ThresholdRule | ActionRule


def plain_rule(space: LabelSpace, scale: Scale) -> Rule:
    """With no aim: a threshold of 0.5, or the most probable class."""
    return ActionRule(space, scale) if space.task == "multiclass" else ThresholdRule.at(0.5, space, scale)


def decided(p: Predictions, decisions: Decisions, cost_matrix: CostMatrix | None) -> Predictions:
    """Predictions with their decisions, and what those cost."""
    p = replace(p, decided=decisions.guess, review=decisions.review)
    return p if cost_matrix is None else cost_matrix.charge(p, decisions)


def bayes_cuts(amounts: Floats, scale: Scale) -> tuple[Floats, Floats | None, Floats | None]:
    """Where expected costs meet, for true probabilities: flag against leave, and the two ends of the review band."""

    def meeting(lower: int, upper: int) -> Floats:
        loss, gain = amounts[0, upper] - amounts[0, lower], amounts[1, lower] - amounts[1, upper]
        with np.errstate(divide="ignore", invalid="ignore"):
            cut = np.log(loss) - np.log(gain) if scale == "logit" else loss / (loss + gain)
        return np.where(gain <= 0, np.inf, np.where(loss <= 0, -np.inf, cut))

    cuts = meeting(0, 1)
    if amounts.shape[1] == 2:
        return cuts, None, None
    return cuts, np.minimum(meeting(0, 2), cuts), np.maximum(meeting(2, 1), cuts)


def _reaches(scores: Floats, cuts: Floats) -> Array:
    reached = scores >= cuts
    return reached & (cuts < np.inf) if (cuts == np.inf).any() else reached


def _checked(rule: Rule, scores: Any) -> Floats:
    if getattr(rule, "by_row", False):
        raise SeuilError("rule_needs_costs")
    warnings: list[Message] = []
    checked = new_scores(scores, rule.space, rule.scale, warnings)[0]
    warn(warnings)
    return checked


def _named(names: tuple[Label, ...], codes: Array, decisions: Decisions) -> Array:
    plain = decisions.review is None and len({type(name) for name in names}) == 1
    labels: Array = np.array(names, dtype=None if plain else object)[codes]
    if decisions.review is not None:
        labels[decisions.review] = None
    return labels


def _reviewed(decisions: Decisions) -> Array:
    return np.zeros(len(decisions.guess), np.bool_) if decisions.review is None else decisions.review
