"""Choose the rule that serves an aim best on validation rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from seuil.arrays import Floats, Scale
from seuil.calibration.prevalence import class_shares, reweighted
from seuil.decisions.certification import keep_promises
from seuil.decisions.cost_matrix import (
    FLAG,
    HAND_OVER,
    LEAVE,
    ActionCostMatrix,
    BinaryCostMatrix,
    CostMatrix,
    build_cost_matrix,
)
from seuil.decisions.label_thresholds import SmoothedLabels
from seuil.decisions.objective import Objective
from seuil.decisions.offsets import best_offsets
from seuil.decisions.rules import ActionRule, Rule, ThresholdRule, bayes_cuts
from seuil.decisions.thresholds import Optimum, ThresholdProblem, close_cuts, cost_problem, metric_criterion, optimum
from seuil.errors import SeuilError, needing, warn
from seuil.inputs.columns import is_dask
from seuil.inputs.gather import gather
from seuil.inputs.predictions import Predictions
from seuil.messages import say
from seuil.metrics.figures import Settings


def choose_rule(
    truth: Any,
    scores: Any,
    *,
    costs: Any = None,
    gains: Any = None,
    maximize: str | None = None,
    require: Any = None,
    rule: str = "sweep",
    review_cost: float | None = None,
    review_class: Any = None,
    prevalence: Any = None,
    scale: Scale = "probability",
    positive: Any = None,
    classes: Any = None,
    weights: Any = None,
    groups: Any = None,
    beta: float = 2.0,
    confidence: float = 0.95,
) -> Rule:
    """The rule of least cost, or best for a metric, among those that keep the promises in `require`.

    The rows must be ones that the scoring model did not learn from. Scores are taken as they are: calibrate them first
    if the rule reads them as probabilities, as `rule="bayes"` and multiclass costs do.
    Dask arrays and series are read where they lie.
    """
    objective = Objective.among(locals())
    if is_dask(truth) or is_dask(scores):
        with needing("cluster"):
            from seuil.cluster.arrays import rule_of_arrays
        given = {"positive": positive, "classes": classes, "scale": scale, "weights": weights, "groups": groups}
        return rule_of_arrays({"truth": truth, "scores": scores} | given, objective, prevalence)
    p = gather(truth, scores, positive=positive, classes=classes, scale=scale, weights=weights, groups=groups)
    objective.check(
        p.space, weighted=p.weights is not None, grouped=groups is not None, reweighted=prevalence is not None
    )
    cost_matrix = objective.costs and build_cost_matrix(
        objective.costs, p.space, len(p) if p.rows is None else len(weights)
    ).take(p.rows)
    chosen = choose(
        reweighted(p, None if prevalence is None else class_shares(prevalence, p.space)), objective, cost_matrix
    )
    warn([*p.warnings, *chosen.warnings])
    return chosen


def choose(
    p: Predictions,
    objective: Objective,
    cost_matrix: CostMatrix | None,
    kept: tuple[Predictions, CostMatrix | None] | None = None,
    optima: Sequence[Optimum] = (),
) -> Rule:
    """The rule for checked predictions. Promises are tested on the `kept` rows, or if there are none on these.

    When these rows are only a sample, `optima` are those that `binary_contests` has on all the rows.
    """
    competing = p.space.task == "multiclass" or isinstance(cost_matrix, ActionCostMatrix)
    if p.scale == "rank" and (
        objective.bayes or (competing and cost_matrix) or not (competing or cost_matrix or objective.stated)
    ):
        raise SeuilError("rank_has_no_probabilities")

    def best(rows: Predictions, priced: CostMatrix | None) -> Rule:
        if isinstance(priced, BinaryCostMatrix) or not competing:
            return _thresholds(rows, objective, priced if isinstance(priced, BinaryCostMatrix) else None, optima)
        return _actions(rows, objective, priced)

    rule = keep_promises(best, (p, cost_matrix), kept, objective) if objective.promises else best(p, cost_matrix)
    if objective.review_class is not None:
        k = p.space.find(objective.review_class, "review-class")
        rule = replace(_always_review(rule, k), notes=rule.notes | {"review_class": p.space.classes[k]})
    warnings = list(rule.warnings)
    if isinstance(rule, ThresholdRule) and p.space.task == "binary" and np.isinf(rule.cuts[0]) and not rule.reviews:
        warnings.append(say("flags_none" if rule.cuts[0] > 0 else "flags_all", positive=p.space.positive_class))
    if rule.reviews and cost_matrix is not None and not cost_matrix.reviews:
        warnings.append(say("review_is_free"))
    chosen_for = {"chosen_for": objective.maximize or "cost"} if objective.maximize or cost_matrix else {}
    promised = (
        {"promises": [str(promise) for promise in objective.promises], "confidence": objective.confidence}
        if objective.promises
        else {}
    )
    return replace(rule, notes=chosen_for | rule.notes | promised, warnings=tuple(warnings))


def threshold_problems(p: Predictions, objective: Objective, cost_matrix: CostMatrix | None) -> list[ThresholdProblem]:
    """One for each cut that a binary rule takes from a sweep; none for other rules."""
    if p.space.task != "binary" or isinstance(cost_matrix, ActionCostMatrix):
        return []
    rows = (p.targets, p.given_scores, p.weights)
    if cost_matrix is not None:
        return [cost_problem(*rows, cost_matrix, *pair) for pair in _borders(cost_matrix)]
    return (
        [ThresholdProblem(*rows, metric_criterion(figure, Settings(objective.beta)))]
        if (figure := objective.figure(p.space))
        else []
    )


def _actions(p: Predictions, objective: Objective, cost_matrix: ActionCostMatrix | None) -> ActionRule:
    rule, figure = ActionRule(p.space, p.scale, cost_matrix), objective.figure(p.space)
    if figure is None:
        return rule
    return replace(rule, offsets=best_offsets(p, rule.logits(p.given_scores), figure, Settings(objective.beta)))


def _thresholds(
    p: Predictions, objective: Objective, cost_matrix: BinaryCostMatrix | None, optima: Sequence[Optimum]
) -> ThresholdRule:
    figure = objective.figure(p.space)
    if cost_matrix is None and figure is None:
        return ThresholdRule.at(0.5, p.space, p.scale)
    theory = None
    if cost_matrix is not None and p.scale != "rank":
        ends = bayes_cuts(
            np.broadcast_to(cost_matrix.typical, (*cost_matrix.amounts.shape[:2], p.space.outputs)), p.scale
        )
        theory = ThresholdRule(p.space, p.scale, *ends, by_row=cost_matrix.by_row)
    if p.space.task == "multilabel":
        if theory is not None and objective.bayes:
            return replace(theory, notes={"method": "bayes"})
        labels = SmoothedLabels(p)
        if cost_matrix is None:
            assert figure is not None
            return ThresholdRule(
                p.space, p.scale, labels.best(figure, Settings(objective.beta)), notes={"method": "sweep"}
            )
        return _with_band(
            p, [labels.cheapest(cost_matrix, *pair) for pair in _borders(cost_matrix)], {"method": "sweep"}
        )
    problems = threshold_problems(p, objective, cost_matrix)
    optima = optima or [optimum(problem) for problem in problems]
    swept = _with_band(p, [np.array([found.cut]) for found in optima], {})
    notes = {
        "method": "bayes" if objective.bayes else "sweep",
        "sweep_threshold": swept.threshold,
        "threshold_range": [
            swept.shown(np.array([cut])) for cut in close_cuts(problems[0], optima[0], objective.confidence)
        ],
    }
    if theory is not None and not theory.by_row:
        notes["bayes_threshold"] = theory.threshold
    return replace(theory if theory is not None and objective.bayes else swept, notes=notes)


def _borders(cost_matrix: BinaryCostMatrix) -> list[tuple[int, int]]:
    return [(LEAVE, FLAG), (LEAVE, HAND_OVER), (HAND_OVER, FLAG)][: 3 if cost_matrix.reviews else 1]


def _with_band(p: Predictions, cuts: list[Floats], notes: dict[str, Any]) -> ThresholdRule:
    """A band's two ends cost independently of each other; where they cross, no review pays."""
    if len(cuts) == 1:
        return ThresholdRule(p.space, p.scale, cuts[0], notes=notes)
    cut, low, high = cuts
    low, high = np.where(low < high, low, cut), np.where(low < high, high, cut)
    return ThresholdRule(p.space, p.scale, cut.clip(low, high), low, high, notes=notes)


def _always_review(rule: Rule, k: int) -> Rule:
    if isinstance(rule, ActionRule):
        return replace(rule, review_class=k)
    if rule.by_row:
        raise SeuilError("options_clash", one="review-class", other="rule")
    low, high = (np.array(rule.cuts if end is None else end) for end in (rule.low, rule.high))
    if rule.space.task == "binary" and k != rule.space.positive:
        low[0] = -np.inf
    else:
        high[0 if rule.space.task == "binary" else k] = np.inf
    return replace(rule, low=low, high=high)
