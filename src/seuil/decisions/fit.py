"""Choose the rule that serves an objective best on validation rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from seuil.arrays import Floats, Scale
from seuil.decisions.auto_cut import auto_cut, auto_notes
from seuil.decisions.bayes import bayes_cuts
from seuil.decisions.capacity import raised_to
from seuil.decisions.certification import RowsWithCosts, keep_promises
from seuil.decisions.cost_matrix import (
    FLAG,
    HAND_OVER,
    LEAVE,
    ActionCostMatrix,
    BinaryCostMatrix,
    CostMatrix,
)
from seuil.decisions.label_thresholds import AutoLabelCuts, SweptLabelCuts
from seuil.decisions.objective import Objective
from seuil.decisions.offsets import auto_offsets, swept_offsets
from seuil.decisions.rule import Rule
from seuil.decisions.rules import ActionRule, ConcreteRule, ThresholdRule
from seuil.decisions.smoothing import Trust
from seuil.decisions.thresholds import Optimum, ThresholdProblem, close_cuts, cost_problem, metric_criterion, optimum
from seuil.errors import SeuilError
from seuil.inputs.predictions import Predictions
from seuil.inputs.space import LabelSpace
from seuil.messages import Message, say
from seuil.metrics.figures import Settings


def choose(
    predictions: Predictions,
    objective: Objective,
    cost_matrix: CostMatrix | None,
    promise_rows: RowsWithCosts | None = None,
    optima: Sequence[Optimum] = (),
    lowest_cut: float | None = None,
    trust: Trust = Trust.PROBABILITIES,
) -> Rule:
    """The best rule for checked predictions. Promises are tested on `promise_rows`, or without them on these rows.

    When these rows are only a sample, `optima` are those of the `threshold_problems` over all the rows.
    `lowest_cut` is the one that the objective's capacity allows, and `trust` how far `auto` believes the scores.
    """
    space = predictions.space
    competing = space.task == "multiclass" or isinstance(cost_matrix, ActionCostMatrix)
    if predictions.scale == "rank" and _needs_probabilities(objective, cost_matrix, competing):
        raise SeuilError("rank_has_no_probabilities")
    if competing and lowest_cut is not None:
        raise SeuilError("capacity_needs_binary")
    if isinstance(cost_matrix, BinaryCostMatrix) and cost_matrix.by_row:
        trust = Trust.ORDER  # each row then weighs what it costs, of which the probabilities know nothing

    def best_rule(rows: Predictions, row_costs: CostMatrix | None) -> ConcreteRule:
        if isinstance(row_costs, ActionCostMatrix):
            return _action_rule(rows, objective, row_costs)
        if row_costs is None and competing:
            return _action_rule(rows, objective, None)
        rule = _threshold_rule(rows, objective, row_costs, optima, trust)
        return rule if lowest_cut is None else raised_to(rule, lowest_cut)

    if objective.promises:
        rule = keep_promises(best_rule, (predictions, cost_matrix), promise_rows, objective, lowest_cut)
    else:
        rule = best_rule(predictions, cost_matrix)
    if objective.review_class is not None:
        k = space.find(objective.review_class, "review-class")
        rule = replace(_always_review(rule, k), notes=rule.notes | {"review_class": space.classes[k]})
    rule = replace(rule, notes=_notes(rule, objective, cost_matrix))
    return rule.with_warnings(*_warnings(rule, predictions, cost_matrix))


def threshold_problems(
    predictions: Predictions, objective: Objective, cost_matrix: CostMatrix | None
) -> list[ThresholdProblem]:
    """A problem for each cut that a binary rule takes from a sweep; none for other rules."""
    if predictions.space.task != "binary" or isinstance(cost_matrix, ActionCostMatrix):
        return []
    rows = (predictions.targets, predictions.given_scores, predictions.weights)
    if cost_matrix is not None:
        return [cost_problem(*rows, cost_matrix, lower, upper) for lower, upper in _action_pairs(cost_matrix)]
    figure = objective.figure(predictions.space)
    if figure is None:
        return []
    return [ThresholdProblem(*rows, metric_criterion(figure, Settings(objective.beta)))]


def _needs_probabilities(objective: Objective, cost_matrix: CostMatrix | None, competing: bool) -> bool:
    """Whether the rule reads scores as probabilities: for expected costs, or for the default threshold of 0.5."""
    if objective.bayes:
        return True
    if competing:
        return cost_matrix is not None
    return cost_matrix is None and not objective.stated


def _notes(rule: Rule, objective: Objective, cost_matrix: CostMatrix | None) -> dict[str, Any]:
    """The rule's notes, after what it was chosen for and before what it promises."""
    notes: dict[str, Any] = {}
    if objective.maximize or cost_matrix is not None:
        notes["chosen_for"] = objective.maximize or "cost"
    notes |= rule.notes
    if objective.capacity is not None:
        notes["capacity"] = objective.capacity
    if objective.promises:
        notes["promises"] = [str(promise) for promise in objective.promises]
        notes["confidence"] = objective.confidence
    return notes


def _warnings(rule: Rule, predictions: Predictions, cost_matrix: CostMatrix | None) -> list[Message]:
    """Warn of a rule that decides the same for every row, and of reviews that the costs do not count."""
    warnings = []
    if isinstance(rule, ThresholdRule) and rule.space.task == "binary" and not rule.reviews:
        cut, scores, positive = rule.cuts[0], predictions.given_scores, rule.space.positive_class
        if rule.notes.get("at_capacity"):
            warnings += [say("capacity_flags_none", positive=positive)] if cut == np.inf else []
        elif np.isinf(cut):
            warnings.append(say("flags_none" if cut > 0 else "flags_all", positive=positive))
        elif "leans_on" in rule.notes and not scores.min() < cut <= scores.max():
            warnings.append(say("flags_no_row" if cut > scores.max() else "flags_every_row", positive=positive))
    if rule.reviews and cost_matrix is not None and not cost_matrix.reviews:
        warnings.append(say("review_is_free"))
    return warnings


def _action_rule(predictions: Predictions, objective: Objective, cost_matrix: ActionCostMatrix | None) -> ActionRule:
    """The rule for classes that compete. Only a figure to make best needs anything fitted."""
    rule = ActionRule(predictions.space, predictions.scale, cost_matrix)
    figure = objective.figure(predictions.space)
    if figure is None:
        return rule
    logits = rule.logits(predictions.given_scores)
    if not objective.auto or predictions.scale == "rank":
        return replace(rule, offsets=swept_offsets(predictions, logits, figure, Settings(objective.beta)))
    offsets, evidence = auto_offsets(predictions, logits, figure, Settings(objective.beta))
    return replace(rule, offsets=offsets, notes=auto_notes([evidence > 0.5]))


def _threshold_rule(
    predictions: Predictions,
    objective: Objective,
    cost_matrix: BinaryCostMatrix | None,
    optima: Sequence[Optimum],
    trust: Trust,
) -> ThresholdRule:
    """The rule for yes/no questions: a cut for the one score of a binary task, or for each label."""
    space, scale = predictions.space, predictions.scale
    if cost_matrix is None and objective.figure(space) is None:
        if objective.capacity is not None:  # alone, it is there to be filled
            return ThresholdRule(space, scale, np.array([-np.inf]))
        return ThresholdRule.at(0.5, space, scale)
    bayes_rule = None if cost_matrix is None or scale == "rank" else _bayes_rule(cost_matrix, space, scale)
    if space.task == "binary":
        return _binary_rule(predictions, objective, cost_matrix, bayes_rule, optima, trust)
    if bayes_rule is not None and objective.bayes:
        return replace(bayes_rule, notes={"method": "bayes"})
    return _label_rule(predictions, objective, cost_matrix, trust)


def _bayes_rule(cost_matrix: BinaryCostMatrix, space: LabelSpace, scale: Scale) -> ThresholdRule:
    """The rule of least expected cost, if scores are true probabilities."""
    amounts = np.broadcast_to(cost_matrix.typical, (*cost_matrix.amounts.shape[:2], space.outputs))
    cuts, low, high = bayes_cuts(amounts, scale)
    return ThresholdRule(space, scale, cuts, low, high, by_row=cost_matrix.by_row)


def _binary_rule(
    predictions: Predictions,
    objective: Objective,
    cost_matrix: BinaryCostMatrix | None,
    bayes_rule: ThresholdRule | None,
    optima: Sequence[Optimum],
    trust: Trust,
) -> ThresholdRule:
    """The rule of the objective's method, with the swept threshold and Bayes' one in its notes."""
    problems = threshold_problems(predictions, objective, cost_matrix)
    if not optima:
        optima = [optimum(problem) for problem in problems]
    swept_rule = _rule_from_cuts([np.array([best.cut]) for best in optima], predictions.space, predictions.scale)
    close = close_cuts(problems[0], optima[0], objective.confidence)
    notes = {
        "method": objective.method,
        "sweep_threshold": swept_rule.threshold,
        "threshold_range": [swept_rule.as_threshold(np.array([cut])) for cut in close],
    }
    if bayes_rule is not None and not bayes_rule.by_row:
        notes["bayes_threshold"] = bayes_rule.threshold
    if not objective.auto:
        return replace(bayes_rule if bayes_rule is not None and objective.bayes else swept_rule, notes=notes)
    found = [
        auto_cut(problem.criterion, best, predictions.scale, trust)
        for problem, best in zip(problems, optima, strict=True)
    ]
    rule = _rule_from_cuts([np.array([own.cut]) for own in found], predictions.space, predictions.scale)
    return replace(rule, notes=notes | auto_notes([any(own.follows_rows for own in found)]))


def _label_rule(
    predictions: Predictions, objective: Objective, cost_matrix: BinaryCostMatrix | None, trust: Trust
) -> ThresholdRule:
    """The multilabel rule whose cuts cost least, or without costs make the figure best."""
    labels = AutoLabelCuts(predictions, trust) if objective.auto else SweptLabelCuts(predictions)
    if cost_matrix is not None:
        cuts = [labels.cheapest_cuts(cost_matrix, lower, upper) for lower, upper in _action_pairs(cost_matrix)]
    else:
        figure = objective.figure(predictions.space)
        assert figure is not None
        cuts = [labels.best_cuts(figure, Settings(objective.beta))]
    return replace(_rule_from_cuts(cuts, predictions.space, predictions.scale), notes=labels.notes())


def _action_pairs(cost_matrix: BinaryCostMatrix) -> list[tuple[int, int]]:
    """The actions under and over each cut: the threshold, then the two ends of any review band."""
    if cost_matrix.reviews:
        return [(LEAVE, FLAG), (LEAVE, HAND_OVER), (HAND_OVER, FLAG)]
    return [(LEAVE, FLAG)]


def _rule_from_cuts(cuts: list[Floats], space: LabelSpace, scale: Scale) -> ThresholdRule:
    """The rule of the cuts that were found for `_action_pairs`.

    A band's two ends cost independently of each other; where they cross, no review pays.
    """
    if len(cuts) == 1:
        return ThresholdRule(space, scale, cuts[0])
    cut, low, high = cuts
    review_pays = low < high
    low = np.where(review_pays, low, cut)
    high = np.where(review_pays, high, cut)
    return ThresholdRule(space, scale, cut.clip(low, high), low, high)


def _always_review(rule: ConcreteRule, k: int) -> ConcreteRule:
    """The rule that also sends to review every row that it would give the class `k`."""
    if isinstance(rule, ActionRule):
        return replace(rule, review_class=k)
    if rule.by_row:
        raise SeuilError("options_clash", one="review-class", other="rule")
    low = np.array(rule.cuts if rule.low is None else rule.low)
    high = np.array(rule.cuts if rule.high is None else rule.high)
    if rule.space.task != "binary":
        high[k] = np.inf
    elif k == rule.space.positive:
        high[0] = np.inf
    else:
        low[0] = -np.inf
    return replace(rule, low=low, high=high)
