"""Rows that are ready to be evaluated: decided, charged for their outcomes, and sliced."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from seuil.arrays import Bools, Floats
from seuil.decisions.cost_matrix import ActionCostMatrix, CostMatrix, Decisions, build_cost_matrix
from seuil.decisions.costs import Costs
from seuil.decisions.rule import Rule
from seuil.decisions.rules import ActionRule, ThresholdRule, decided, plain_rule
from seuil.errors import SeuilError
from seuil.evaluation.options import EvaluationOptions
from seuil.evaluation.slices import Slices
from seuil.inputs.predictions import Predictions
from seuil.inputs.scores import look_like_probabilities
from seuil.messages import Message, say
from seuil.persistence.schema import stored


@stored("decided_rows")
@dataclass(frozen=True)
class DecidedRows:
    """Predictions with their decisions and costs, and the rule and cost matrix that gave them."""

    predictions: Predictions
    rule: Rule | None
    cost_matrix: CostMatrix | None
    slices: Slices | None = None
    # When some labels are no class of the model: the scores of the other rows. `predictions` then has no scores.
    scored: Predictions | None = None
    uncalibrated: Predictions | None = None  # the scores before calibration, if their reliability is to be drawn

    def emptied(self) -> "DecidedRows":
        """What tells the kind of these rows, without any of them."""
        none = np.arange(0)
        cost_matrix = None if self.cost_matrix is None else self.cost_matrix.take(none)
        return DecidedRows(replace(self.predictions.take(none), warnings=[]), self.rule, cost_matrix)


@dataclass(frozen=True)
class GivenRows:
    """Another model's answers, checked, with the columns that came beside them.

    Those columns have `count` rows, while `predictions` lacks the rows of weight 0.
    """

    predictions: Predictions
    count: int
    slices: Slices | None = None
    review: Bools | None = None
    read_costs: Callable[[str], Floats] | None = None  # gives the column of a name

    def cost_matrix(self, costs: Costs | None) -> CostMatrix | None:
        """Stated costs, laid out for these rows."""
        if costs is None:
            return None
        return build_cost_matrix(costs, self.predictions.space, self.count, self.read_costs).take(self.predictions.rows)

    def decided(self, options: EvaluationOptions) -> DecidedRows:
        """Decide the rows, unless they came decided, and charge each outcome."""
        predictions, rows = self.predictions, self.predictions.rows
        if predictions.scores is None and predictions.decided is None:
            raise SeuilError("nothing_to_judge")
        if options.threshold is not None and predictions.decided is not None:
            raise SeuilError("options_clash", one="threshold", other="predicted")
        if options.threshold is not None and predictions.space.task == "multiclass":
            raise SeuilError("threshold_needs_binary")
        cost_matrix = self.cost_matrix(options.costs)
        predictions = replace(predictions, warnings=[*predictions.warnings, *self._doubts(cost_matrix)])
        slices = self.slices if self.slices is None or rows is None else self.slices.take(rows)
        if predictions.decided is not None:
            review = self.review if self.review is None or rows is None else self.review[rows]
            charged = decided(predictions, Decisions(predictions.decided, review), cost_matrix)
            return DecidedRows(charged, None, cost_matrix, slices)
        rule = _rule_for(predictions, options, cost_matrix)
        if rule is not None:
            predictions = decided(predictions, rule.decide(predictions.given_scores), cost_matrix)
        return DecidedRows(predictions, rule, cost_matrix, slices)

    def _doubts(self, cost_matrix: CostMatrix | None) -> list[Message]:
        """What the user may have left unsaid, and would change the figures."""
        scores, doubts = self.predictions.scores, []
        if scores is not None and self.predictions.scale == "logit" and look_like_probabilities(scores):
            doubts.append(say("logits_look_like_probabilities"))
        if cost_matrix is not None and not cost_matrix.reviews and self.review is not None and self.review.any():
            doubts.append(say("reviews_are_free"))
        return doubts


def _rule_for(predictions: Predictions, options: EvaluationOptions, cost_matrix: CostMatrix | None) -> Rule | None:
    """The rule that decides given scores. Ranks have none, unless a threshold is given."""
    space, scale = predictions.space, predictions.scale
    if options.threshold is not None:
        return ThresholdRule.at(options.threshold, space, scale)
    if scale == "rank" and space.task != "multiclass":
        if cost_matrix is not None:
            raise SeuilError("needs_decisions", name="cost")
        return None
    if isinstance(cost_matrix, ActionCostMatrix) and not cost_matrix.covers_classes(space):
        return ActionRule(space, scale, cost_matrix)  # a class is no action here, so only costs can decide
    return plain_rule(space, scale)
