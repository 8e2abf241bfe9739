"""Among the rules that keep the promises, take the best."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from seuil.decisions.cost_matrix import FLAG, LEAVE, BinaryCostMatrix, CostMatrix
from seuil.decisions.objective import Objective
from seuil.decisions.promises import Promise, certified, refusal, useful
from seuil.decisions.rules import ActionRule, Rule, ThresholdRule, decided
from seuil.decisions.thresholds import Criterion, cost_problem, every_cut, metric_criterion
from seuil.errors import SeuilError
from seuil.inputs.folds import assign_folds
from seuil.inputs.predictions import Predictions
from seuil.links import sigmoid
from seuil.metrics.figures import Figure, Settings
from seuil.metrics.formulas import cost
from seuil.metrics.tallies.sweep import Sweep

Priced = tuple[Predictions, CostMatrix | None]


def keep_promises(
    best: Callable[[Predictions, CostMatrix | None], Rule], rows: Priced, kept: Priced | None, objective: Objective
) -> Rule:
    """`best` gives the rule that would be chosen with no promise. The promises share the risk equally."""
    on_cuts = [promise for promise in objective.promises if promise.metric != "accuracy_decided"]
    on_review = [promise for promise in objective.promises if promise not in on_cuts]
    risk = (1 - objective.confidence) / len(objective.promises)
    tested = last = kept or rows
    swept = isinstance(rows[1], BinaryCostMatrix) or objective.maximize is not None
    if on_review and (on_cuts or (swept and kept is None)):
        # Doubt is measured from the cuts, so the rows that test it must not be those that chose them.
        half = assign_folds(tested[0], 2, 0) == 0
        tested, last = ((tested[0].take(part), tested[1] and tested[1].take(part)) for part in (half, ~half))
        rows = rows if kept else tested
    rule = best(*rows)
    if on_cuts:
        if isinstance(rule, ActionRule):
            raise SeuilError("promise_needs_binary", promise=str(on_cuts[0]))
        rule = _move_cuts(rule, *tested, on_cuts, risk, objective)
    return _widen_review(rule, *last, max(on_review, key=lambda promise: promise.level), risk) if on_review else rule


def _move_cuts(
    rule: ThresholdRule,
    p: Predictions,
    cost_matrix: CostMatrix | None,
    promises: list[Promise],
    risk: float,
    objective: Objective,
) -> ThresholdRule:
    columns = [p] if p.space.task == "binary" else [p.label(k) for k in range(p.space.size)]
    pairs = cost_matrix if isinstance(cost_matrix, BinaryCostMatrix) else None
    figure = objective.figure(p.space)
    aimed = figure and metric_criterion(
        figure if len(columns) == 1 else Figure(figure.metric), Settings(objective.beta)
    )
    cuts = np.array(
        [
            _best_kept_cut(c, pairs and pairs.label(k), promises, risk / len(columns), aimed)
            for k, c in enumerate(columns)
        ]
    )
    notes = {name: value for name, value in rule.notes.items() if name != "threshold_range"}
    if rule.low is None or rule.high is None:
        return replace(rule, cuts=cuts, notes=notes)
    empty = rule.low == rule.high
    low, high = np.where(empty, cuts, np.minimum(rule.low, cuts)), np.where(empty, cuts, np.maximum(rule.high, cuts))
    return replace(rule, cuts=cuts, low=low, high=high, notes=notes)


def _best_kept_cut(
    p: Predictions, cost_matrix: BinaryCostMatrix | None, promises: list[Promise], risk: float, aimed: Criterion | None
) -> float:
    cuts, line = every_cut(Sweep.of(p.targets, p.given_scores))
    allowed = np.ones(len(cuts), np.bool_)
    for promise in promises:
        main = _main_start(p, promise)
        kept = useful(certified(promise, line, risk, main), promise)
        if not kept.any():
            raise refusal(promise, line, risk, main, len(p))
        allowed &= kept
    if not allowed.any():
        raise SeuilError("promises_conflict", promises=[str(promise) for promise in promises], rows=len(p))
    if cost_matrix is not None:
        problem = cost_problem(p.targets, p.given_scores, p.weights, cost_matrix, LEAVE, FLAG)
        merit = problem.merit(every_cut(Sweep.of(problem.positive, problem.scores, problem.weights))[1])
    elif aimed is not None:
        merit = aimed(every_cut(Sweep.of(p.targets, p.given_scores, p.weights))[1])
    else:
        # With no aim, spend nothing on more than was promised: flag the fewest rows for recall, else the most.
        sides = {promise.metric == "recall" for promise in promises}
        merit = line.tp - line.fp if len(sides) == 2 else -(line.tp + line.fp) if True in sides else line.tp
    candidates = np.flatnonzero(allowed)
    return float(cuts[candidates[np.fmax(merit[candidates], -np.inf).argmax()]])


def _main_start(p: Predictions, promise: Promise) -> float:
    """Half the rows that the scores themselves say could be flagged at that precision."""
    if promise.metric != "precision" or p.scale == "rank":
        return len(p) / 10
    running = np.sort(p.probabilities)[::-1].cumsum() / np.arange(1, len(p) + 1)
    return float(np.count_nonzero(running >= promise.level) / 2)


def _widen_review(rule: Rule, p: Predictions, cost_matrix: CostMatrix | None, promise: Promise, risk: float) -> Rule:
    """Decide only rows that are sure enough; those that the rule already reviews stay in review."""
    scores, before = p.given_scores, rule.decide(p.given_scores, cost_matrix)
    margin = rule.margin(scores, before.guess)
    open_rows = np.ones(len(p), np.bool_) if before.review is None else ~before.review
    if not open_rows.any():
        return rule
    right = (p.truth == before.guess).reshape(len(p), -1).all(axis=1)
    margins, line = every_cut(Sweep.of(right[open_rows], margin[open_rows]))
    kept = useful(certified(promise, line, risk, open_rows.sum() / 2), promise)
    if not kept.any():
        raise refusal(promise, line, risk, open_rows.sum() / 2, len(p))
    rules = [_with_margin(rule, float(margin)) for margin in margins[kept][::-1]]
    if cost_matrix is None or not cost_matrix.reviews:
        return rules[0]
    return min(rules, key=lambda r: cost(decided(p, r.decide(scores, cost_matrix), cost_matrix)).mean())


def _with_margin(rule: Rule, margin: float) -> Rule:
    if isinstance(rule, ActionRule):
        return replace(rule, least_odds=margin)
    cuts = rule.unbounded(rule.cuts)
    low, high = (
        np.where(np.isinf(cuts) | (margin <= 0), cuts, cuts + side * np.clip(margin, 0, 1e300)) for side in (-1, 1)
    )
    if rule.scale == "probability":
        low, high = (np.where(end == cuts, rule.cuts, sigmoid(end)) for end in (low, high))
    if rule.low is not None and rule.high is not None:
        low, high = np.minimum(low, rule.low), np.maximum(high, rule.high)
    return replace(rule, low=low, high=high)
