"""Among the rules that keep the promises, take the best."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from seuil.arrays import Bools, Floats
from seuil.decisions.cost_matrix import FLAG, LEAVE, BinaryCostMatrix, CostMatrix
from seuil.decisions.objective import Objective
from seuil.decisions.promises import Promise, certified_cuts
from seuil.decisions.refusal import refusal
from seuil.decisions.rules import ActionRule, ConcreteRule, ThresholdRule, decided
from seuil.decisions.thresholds import Criterion, argmax_ignoring_nan, cost_problem, every_cut, metric_criterion
from seuil.errors import SeuilError
from seuil.inputs.folds import assign_folds
from seuil.inputs.predictions import Predictions
from seuil.links import sigmoid
from seuil.metrics.figures import Figure, Settings
from seuil.metrics.formulas import cost
from seuil.metrics.tallies.sweep import Sweep

RowsWithCosts: TypeAlias = tuple[Predictions, CostMatrix | None]


def keep_promises(
    best_rule: Callable[[Predictions, CostMatrix | None], ConcreteRule],
    rows: RowsWithCosts,
    promise_rows: RowsWithCosts | None,
    objective: Objective,
    lowest_cut: float | None,
) -> ConcreteRule:
    """Choose a rule on `rows`, then move its cuts and widen its review until it keeps the objective's promises.

    `best_rule` gives the rule that would be chosen with no promise. The promises are tested on `promise_rows`, or
    without them on `rows`, and share the risk equally. No cut goes under `lowest_cut`.
    """
    on_cuts = [promise for promise in objective.promises if promise.metric != "accuracy_decided"]
    on_review = [promise for promise in objective.promises if promise.metric == "accuracy_decided"]
    risk = (1 - objective.confidence) / len(objective.promises)
    cut_rows = review_rows = rows if promise_rows is None else promise_rows
    _, cost_matrix = rows
    rule_is_fitted = isinstance(cost_matrix, BinaryCostMatrix) or objective.maximize is not None
    if on_review and (on_cuts or (rule_is_fitted and promise_rows is None)):
        # Doubt is measured from the cuts, so the rows that test it must not be those that chose them.
        cut_rows, review_rows = _halves(*cut_rows)
        if promise_rows is None:
            rows = cut_rows
    rule = best_rule(*rows)
    if on_cuts:
        if isinstance(rule, ActionRule):
            raise SeuilError("promise_needs_binary", promise=str(on_cuts[0]))
        cuts = _certified_cut_by_label(*cut_rows, on_cuts, risk, objective, rule, lowest_cut)
        rule = _with_cuts(rule, cuts)
    if on_review:
        strictest = max(on_review, key=lambda promise: promise.level)
        rule = _widen_review(rule, *review_rows, strictest, risk)
    return rule


def _halves(predictions: Predictions, cost_matrix: CostMatrix | None) -> tuple[RowsWithCosts, RowsWithCosts]:
    def take(rows: Bools) -> RowsWithCosts:
        return predictions.take(rows), None if cost_matrix is None else cost_matrix.take(rows)

    in_first = assign_folds(predictions, 2, 0) == 0
    return take(in_first), take(~in_first)


def _certified_cut_by_label(
    predictions: Predictions,
    cost_matrix: CostMatrix | None,
    promises: list[Promise],
    risk: float,
    objective: Objective,
    unpromised: ThresholdRule,
    lowest_cut: float | None,
) -> Floats:
    """The best cut that keeps the promises: the only one, or one for each label. The labels share the risk equally.

    With `rule="auto"` it is the nearest to that of the `unpromised` rule, so that a few rows do not move it.
    """
    space = predictions.space
    labels = [predictions] if space.task == "binary" else [predictions.label(k) for k in range(space.size)]
    criterion = None
    if (figure := objective.figure(space)) is not None:
        label_figure = figure if len(labels) == 1 else Figure(figure.metric)
        criterion = metric_criterion(label_figure, Settings(objective.beta))
    chosen = []
    for k, label in enumerate(labels):
        cuts, sweep = every_cut(Sweep.of(label.targets, label.given_scores))
        allowed = _keeping(label, sweep, promises, risk / len(labels))
        if lowest_cut is not None:
            allowed &= cuts >= lowest_cut
            if not allowed.any():
                raise SeuilError("promise_over_capacity", promises=list(map(str, promises)), share=objective.capacity)
        if "leans_on" in unpromised.notes:
            values = -np.abs(sweep.tp + sweep.fp - np.count_nonzero(label.given_scores >= unpromised.cuts[k]))
        else:
            label_costs = cost_matrix.label(k) if isinstance(cost_matrix, BinaryCostMatrix) else None
            values = _merits(label, sweep, label_costs, promises, criterion)
        candidates = np.flatnonzero(allowed)
        chosen.append(cuts[candidates[argmax_ignoring_nan(values[candidates])]])
    return np.array(chosen)


def _keeping(predictions: Predictions, sweep: Sweep, promises: list[Promise], risk: float) -> Bools:
    """Which of one score's cuts keep every promise."""
    allowed = np.ones(len(sweep.tp), np.bool_)
    for promise in promises:
        main_start = _main_start(predictions, promise)
        certified = certified_cuts(promise, sweep, risk, main_start)
        if not certified.any():
            rows = Sweep.of(predictions.targets, predictions.given_scores)
            raise refusal(promise, rows, predictions.scale, risk, main_start)
        allowed &= certified
    if not allowed.any():
        raise SeuilError("promises_conflict", promises=[str(promise) for promise in promises], rows=len(predictions))
    return allowed


def _merits(
    predictions: Predictions,
    sweep: Sweep,
    cost_matrix: BinaryCostMatrix | None,
    promises: list[Promise],
    criterion: Criterion | None,
) -> Floats:
    """How good each of one score's cuts is on these rows: by its cost, or else by the criterion."""
    rows = (predictions.targets, predictions.given_scores, predictions.weights)
    if cost_matrix is not None:
        problem = cost_problem(*rows, cost_matrix, LEAVE, FLAG)
        return problem.criterion(every_cut(Sweep.of(problem.positive, problem.scores, problem.weights))[1])
    if criterion is not None:
        return criterion(every_cut(Sweep.of(*rows))[1])
    return _default_criterion(sweep, promises)


def _default_criterion(sweep: Sweep, promises: list[Promise]) -> Floats:
    """How good each cut is when promises are the whole objective: spend nothing on more than was promised."""
    on_recall = [promise.metric == "recall" for promise in promises]
    if all(on_recall):
        return -(sweep.tp + sweep.fp)  # flag the fewest rows
    if not any(on_recall):
        return sweep.tp  # find the most positives
    return sweep.tp - sweep.fp  # bounded on both sides: make the fewest mistakes


def _main_start(predictions: Predictions, promise: Promise) -> float:
    """A number of flagged rows at which a promise should hold with room to spare, chosen without the labels.

    For precision, it is half the rows that the scores themselves say could be flagged at that precision.
    """
    rows = len(predictions)
    if promise.metric != "precision" or predictions.scale == "rank":
        return rows / 10
    expected_precision = np.sort(predictions.probabilities)[::-1].cumsum() / np.arange(1, rows + 1)
    return float(np.count_nonzero(expected_precision >= promise.level) / 2)


def _with_cuts(rule: ThresholdRule, cuts: Floats) -> ThresholdRule:
    """The rule with other cuts. A review band stretches to reach its new cut; an empty one stays empty."""
    notes = {name: value for name, value in rule.notes.items() if name != "threshold_range"}
    if notes.get("at_capacity"):
        notes["at_capacity"] = bool(cuts[0] <= rule.cuts[0])
    if rule.low is None or rule.high is None:
        return replace(rule, cuts=cuts, notes=notes)
    empty = rule.low == rule.high
    low = np.where(empty, cuts, np.minimum(rule.low, cuts))
    high = np.where(empty, cuts, np.maximum(rule.high, cuts))
    return replace(rule, cuts=cuts, low=low, high=high, notes=notes)


def _widen_review(
    rule: ConcreteRule, predictions: Predictions, cost_matrix: CostMatrix | None, promise: Promise, risk: float
) -> ConcreteRule:
    """Decide only rows that are sure enough; those that the rule already reviews stay in review."""
    scores, rows = predictions.given_scores, len(predictions)
    decisions = rule.decide(scores, cost_matrix)
    margins = rule.margin(scores, decisions.guess)
    not_reviewed = np.ones(rows, np.bool_) if decisions.review is None else ~decisions.review
    if not not_reviewed.any():
        return rule
    right = (predictions.truth == decisions.guess).reshape(rows, -1).all(axis=1)
    by_margin = Sweep.of(right[not_reviewed], margins[not_reviewed])
    least_margins, sweep = every_cut(by_margin)
    main_start = not_reviewed.sum() / 2
    certified = certified_cuts(promise, sweep, risk, main_start)
    if not certified.any():
        raise refusal(promise, by_margin, "rank" if predictions.scale == "rank" else "logit", risk, main_start)
    # From the rule that reviews the fewest rows.
    candidates = [_with_margin(rule, float(margin)) for margin in least_margins[certified][::-1]]
    if cost_matrix is None or not cost_matrix.reviews:
        return candidates[0]

    def mean_cost(candidate: ConcreteRule) -> float:
        return float(cost(decided(predictions, candidate.decide(scores, cost_matrix), cost_matrix)).mean())

    return min(candidates, key=mean_cost)


def _with_margin(rule: ConcreteRule, margin: float) -> ConcreteRule:
    """The rule that also reviews every row whose margin is under this one."""
    if isinstance(rule, ActionRule):
        return replace(rule, least_odds=margin)
    cuts = rule.unbounded(rule.cuts)
    no_band = np.isinf(cuts) | (margin <= 0)
    half_width = np.clip(margin, 0, 1e300)
    low = np.where(no_band, cuts, cuts - half_width)
    high = np.where(no_band, cuts, cuts + half_width)
    if rule.scale == "probability":
        # An end that has not moved is the cut itself, which a logit and a sigmoid would round.
        low = np.where(low == cuts, rule.cuts, sigmoid(low))
        high = np.where(high == cuts, rule.cuts, sigmoid(high))
    if rule.low is not None and rule.high is not None:
        low = np.minimum(low, rule.low)
        high = np.maximum(high, rule.high)
    return replace(rule, low=low, high=high)
