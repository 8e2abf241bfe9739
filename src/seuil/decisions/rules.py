"""Rules: thresholds for yes/no questions, and actions for classes that compete."""

import sys
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import numpy as np

from seuil.arrays import Array, Bools, Floats, Ints, Label, Scale
from seuil.decisions.bayes import bayes_cuts
from seuil.decisions.cost_matrix import ActionCostMatrix, BinaryCostMatrix, CostMatrix, Decisions
from seuil.decisions.costs import REVIEW
from seuil.decisions.rule import Rule
from seuil.errors import SeuilError
from seuil.inputs.options import number_in
from seuil.inputs.predictions import Predictions
from seuil.inputs.space import LabelSpace
from seuil.kernels.threads import blocks, spread
from seuil.links import class_log_odds, logit, sigmoid, softmax
from seuil.messages import Message
from seuil.persistence.schema import stored

# The probability that none reaches: the threshold of a rule that flags no row.
NEVER = float(np.nextafter(1.0, 2.0))

_BLOCK_ROWS = 1 << 17  # what one thread takes at a time
TIE_TOLERANCE = 1e-12  # a review must be cheaper than deciding by more than rounding explains


@stored("threshold_rule")
@dataclass(frozen=True)
class ThresholdRule(Rule):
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
    notes: dict[str, Any] = field(default_factory=dict)
    warnings: tuple[Message, ...] = ()

    def __post_init__(self) -> None:
        shapes = {cuts.shape for cuts in (self.cuts, self.low, self.high) if cuts is not None}
        if shapes != {(self.space.outputs,)} or (self.low is None) != (self.high is None):
            raise ValueError("each score needs one cut")

    @classmethod
    def at(cls, threshold: Any, space: LabelSpace, scale: Scale) -> Self:
        """The rule of a given threshold: a probability, or a score if the scale is `rank`.

        In multilabel there may be one for each label, in a list or in a dict by label.
        """
        if isinstance(threshold, dict) and len(threshold) == space.outputs:
            by_position = sorted((space.find(label, "threshold"), value) for label, value in threshold.items())
            threshold = [value for _, value in by_position]
        one_each = not isinstance(threshold, str | dict) and np.ndim(threshold) == 1 and len(threshold) == space.outputs
        thresholds = threshold if one_each else [threshold] * space.outputs
        cuts = np.array([number_in(value, "threshold") for value in thresholds])
        if scale != "rank" and ((cuts < 0) | (cuts > NEVER)).any():
            raise SeuilError("bad_threshold", value=float(cuts[(cuts < 0) | (cuts > 1)][0]))
        return cls(space, scale, logit(cuts.clip(0, 1)) if scale == "logit" else cuts)

    @property
    def threshold(self) -> Any:
        """The cut as a probability, or as a score if the scale is `rank`; in multilabel, a dict by label."""
        return self.as_threshold(self.cuts)

    @property
    def reviews(self) -> bool:
        """Whether it has a review band."""
        return self.low is not None

    def as_threshold(self, cuts: Floats) -> Any:
        """Cuts as finite thresholds that give the same decisions: a number, or in multilabel a dict by label."""
        if self.scale == "rank":
            values = cuts.clip(-sys.float_info.max, sys.float_info.max).tolist()
        else:
            probabilities = sigmoid(cuts) if self.scale == "logit" else cuts.clip(0)
            values = np.where(cuts == np.inf, NEVER, probabilities).tolist()
        return values[0] if self.space.task == "binary" else dict(zip(self.space.classes, values, strict=True))

    def decide(self, scores: Floats, cost_matrix: CostMatrix | None = None) -> Decisions:
        """Hold checked scores against the cuts. If it decides `by_row`, they come from the rows' `cost_matrix`."""
        if self.by_row:
            assert isinstance(cost_matrix, BinaryCostMatrix)
            amounts = cost_matrix.amounts if scores.ndim == 1 else cost_matrix.amounts[..., None]
            cuts, low, high = bayes_cuts(amounts, self.scale)
        else:
            cuts, low, high = self.cuts, self.low, self.high
        flagged = _reaches(scores, cuts)
        doubtful = None if low is None or high is None else _reaches(scores, low) & ~_reaches(scores, high)
        if self.space.task == "binary":
            is_second_class = flagged if self.space.positive == 1 else ~flagged
            return Decisions(is_second_class.view(np.uint8), doubtful)
        review = None if doubtful is None else np.asarray(doubtful.any(axis=1))
        return Decisions(flagged, review, doubtful=doubtful)

    def margin(self, scores: Floats, guess: Array) -> Floats:
        """How far each row is from the cut; in multilabel, from its nearest one."""
        z = self.unbounded(scores)
        cuts = self.unbounded(self.cuts)
        # An infinite score on an infinite cut is at a distance of 0, not NaN.
        distances = np.abs(np.subtract(z, cuts, out=np.zeros(z.shape), where=z != cuts))
        return np.asarray(distances.reshape(len(z), -1).min(axis=1))

    def unbounded(self, values: Floats) -> Floats:
        """Scores or cuts, as logits if they are probabilities."""
        return logit(values.clip(0, 1)) if self.scale == "probability" else values

    def _describe(self) -> dict[str, Any]:
        described = {"threshold": self._as_json(self.cuts)}
        if self.space.task == "binary" and np.isinf(self.cuts[0]):
            described["flags"] = "none" if self.cuts[0] > 0 else "all"
        if self.low is not None and self.high is not None:
            described[REVIEW] = {"from": self._as_json(self.low), "to": self._as_json(self.high)}
        if self.by_row:
            described["by_row"] = True
        return described

    def _as_json(self, cuts: Floats) -> Any:
        threshold = self.as_threshold(cuts)
        if isinstance(threshold, dict):
            return {str(label): value for label, value in threshold.items()}
        return threshold


@stored("action_rule")
@dataclass(frozen=True)
class ActionRule(Rule):
    """Take the action of least expected cost; without costs, the class of highest score once `offsets` are added."""

    space: LabelSpace
    scale: Scale
    cost_matrix: ActionCostMatrix | None = None
    offsets: Floats | None = None
    least_odds: float | None = None  # review a row whose guess has lower log odds than these
    review_class: int | None = None  # review every row whose guess is this class
    notes: dict[str, Any] = field(default_factory=dict)
    warnings: tuple[Message, ...] = ()

    def __post_init__(self) -> None:
        by_class = [self.offsets]
        if self.cost_matrix is not None:
            by_class += [self.cost_matrix.amounts, self.cost_matrix.review]
        if any(len(part) != self.space.size for part in by_class if part is not None):
            raise ValueError("the rule does not fit the classes")

    @property
    def threshold(self) -> None:
        """None, since classes that compete have no threshold."""
        return None

    @property
    def reviews(self) -> bool:
        """Whether it can send a row to review: for doubt, for its class, or because a review costs less."""
        has_review_cost = self.cost_matrix is not None and self.cost_matrix.reviews
        return self.least_odds is not None or self.review_class is not None or has_review_cost

    @property
    def actions(self) -> tuple[Label, ...]:
        """What it can decide: classes, as the user's own labels, and any other action of the cost table."""
        if self.cost_matrix is None:
            return self.space.classes
        labels = {str(label): label for label in self.space.classes}
        return tuple(labels.get(action, action) for action in self.cost_matrix.actions)

    def decide(self, scores: Floats, cost_matrix: CostMatrix | None = None) -> Decisions:
        """Decide on checked scores. The best guess is the action if that is a class, and else the likeliest class."""
        # A row's highest score is the same on any scale, so the plainest rule takes no logarithms.
        needs_logits = self.cost_matrix is not None or self.offsets is not None or self.reviews
        z = self.logits(scores) if needs_logits else scores
        guess = _row_argmax(z if self.offsets is None else z + self.offsets)
        action = None
        review = np.zeros(len(z), np.bool_)
        if self.cost_matrix is not None:
            action, review = _cheapest_actions(softmax(z), guess, self.cost_matrix)
            class_codes = {label: k for k, label in enumerate(self.space.classes)}
            action_class = np.array([class_codes.get(name, -1) for name in self.actions])[action]
            guess = np.where(action_class >= 0, action_class, guess)
        if self.least_odds is not None:
            review |= ~_reaches(self.margin(scores, guess), np.array(self.least_odds))
        if self.review_class is not None:
            review |= guess == self.review_class
        return Decisions(guess, review if self.reviews else None, action)

    def logits(self, scores: Floats) -> Floats:
        """Checked scores as a logit for each class, even in a binary task."""
        if self.space.task == "binary":
            z = logit(scores) if self.scale == "probability" else scores
            negative_first = np.column_stack([np.zeros(len(z)), z])
            return negative_first if self.space.positive == 1 else negative_first[:, ::-1]
        with np.errstate(divide="ignore"):
            return np.log(scores) if self.scale == "probability" else scores

    def margin(self, scores: Floats, guess: Array) -> Floats:
        """The log odds of each row's guess."""
        return np.asarray(class_log_odds(self.logits(scores))[np.arange(len(guess)), guess])

    def _describe(self) -> dict[str, Any]:
        costs = self.cost_matrix
        choice = "most probable class" if costs is None else "least expected cost"
        review = {} if self.least_odds is None else {"under": float(sigmoid(self.least_odds))}
        if costs is not None and costs.amounts is None and costs.review is not None:
            # Every mistake costs 1, so a review pays when the guess is likelier to be wrong than a review is dear.
            choice = "most probable class"
            review = {"under": max(1 - float(costs.review[0]), review.get("under", 0.0))}
        described: dict[str, Any] = {"choose": choice}
        if self.offsets is not None:
            factors = np.exp(self.offsets).tolist()
            described["class_factors"] = dict(zip(map(str, self.space.classes), factors, strict=True))
        if self.reviews:
            described[REVIEW] = review
        return described


# For the code that builds rules, which must tell the two kinds apart and replace their fields.
ConcreteRule: TypeAlias = ThresholdRule | ActionRule


def plain_rule(space: LabelSpace, scale: Scale) -> Rule:
    """The rule when there is no objective: a threshold of 0.5, or the most probable class."""
    return ActionRule(space, scale) if space.task == "multiclass" else ThresholdRule.at(0.5, space, scale)


def decided(predictions: Predictions, decisions: Decisions, cost_matrix: CostMatrix | None) -> Predictions:
    """Predictions with their decisions, and what those cost."""
    predictions = replace(predictions, decided=decisions.guess, review=decisions.review)
    return predictions if cost_matrix is None else cost_matrix.charge(predictions, decisions)


def _reaches(scores: Floats, cuts: Floats) -> Bools:
    """Which scores are at or above their cut. Not even an infinite score reaches a cut of +∞."""
    reached = scores >= cuts
    return reached & (cuts < np.inf) if (cuts == np.inf).any() else reached


def _row_argmax(scores: Floats) -> Ints:
    """Each row's column of highest score, found on several threads."""
    spans = blocks(max(len(scores), 1), _BLOCK_ROWS)
    return np.concatenate(spread(lambda span: scores[span].argmax(axis=1), spans))


def _cheapest_actions(probabilities: Floats, likeliest: Ints, cost_matrix: ActionCostMatrix) -> tuple[Ints, Bools]:
    """Each row's action of least expected cost, and whether a review would cost less still."""
    if cost_matrix.amounts is None:
        expected = 1 - probabilities
        action = likeliest
    else:
        expected = probabilities @ cost_matrix.amounts
        action = expected.argmin(axis=1)
    if cost_matrix.review is None:
        return action, np.zeros(len(action), np.bool_)
    tolerance = TIE_TOLERANCE * np.abs(expected).max(axis=1)
    return action, probabilities @ cost_matrix.review < expected.min(axis=1) - tolerance
