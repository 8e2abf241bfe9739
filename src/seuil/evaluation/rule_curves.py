"""What a result says of a rule: how cost and error move with it, and what calibration changed."""

from dataclasses import replace

import numpy as np

from seuil.arrays import Bools, Floats
from seuil.decisions.cost_matrix import FLAG, LEAVE, BinaryCostMatrix, CostMatrix
from seuil.decisions.rule import Rule
from seuil.decisions.thresholds import cost_problem
from seuil.evaluation.assess import assess
from seuil.evaluation.curves import binned_reliability
from seuil.evaluation.evaluation_result import EvaluationResult
from seuil.evaluation.options import EvaluationOptions
from seuil.inputs.predictions import Predictions
from seuil.metrics.figures import Settings
from seuil.metrics.formulas import accuracy
from seuil.metrics.intervals.methods import IntervalOptions
from seuil.metrics.ranking import SweepRequest, rank
from seuil.metrics.tallies.outline import Outline, outline_levels
from seuil.metrics.tally import probability_bins

_CURVE_POINTS = 500


def with_rule_curves(
    result: EvaluationResult, predictions: Predictions, rule: Rule, cost_matrix: CostMatrix | None
) -> EvaluationResult:
    """Add cost against the threshold, and error against coverage, where they apply."""
    drawn: dict[str, dict[str, Floats]] = {}
    total = len(predictions) if predictions.weights is None else predictions.weights.sum()
    if isinstance(cost_matrix, BinaryCostMatrix) and predictions.space.task == "binary":
        problem = cost_problem(
            predictions.targets, predictions.given_scores, predictions.weights, cost_matrix, LEAVE, FLAG
        )
        same = result.curves.outlines and not cost_matrix.by_row
        line = result.curves.outlines[0] if same else _outline(problem.positive, problem.scores, problem.weights)
        nothing = np.average(
            np.where(predictions.targets, *cost_matrix.amounts[::-1, LEAVE]), weights=predictions.weights
        )
        drawn["cost"] = _cost_curve(result, line, nothing - problem.criterion(line.sweep()) / total, nothing)
        if cost_matrix.by_row and result.curves.outlines:
            drawn["outcome_costs"] = _outcome_costs(predictions, cost_matrix, result.curves.outlines[0])
    if predictions.review is not None:
        line = _outline(
            accuracy(predictions) > 0, rule.margin(predictions.given_scores, predictions.decisions), predictions.weights
        )
        drawn["coverage"] = {"coverage": (line.fp + line.tp) / total, "error_rate": line.fp / (line.fp + line.tp)}
    return _with_drawn(result, drawn)


def _outcome_costs(predictions: Predictions, cost_matrix: BinaryCostMatrix, line: Outline) -> dict[str, Floats]:
    """At each point of an outline, what each outcome adds to the mean cost of a row."""
    weights = np.ones(len(predictions)) if predictions.weights is None else predictions.weights
    order = np.argsort(-predictions.ordering, kind="stable")
    found = {}
    for truth, flagged, left, rate in ((1, "tp", "fn", "recall"), (0, "fp", "tn", "fpr")):
        rows, counts = order[predictions.targets[order] == truth], np.append(0.0, getattr(line, flagged))
        found[rate] = counts / (counts[-1] or 1.0)
        own = weights[rows] / weights.sum()
        shares = np.append(0.0, own.cumsum()) / (own.sum() or 1.0)
        for outcome, action in ((flagged, FLAG), (left, LEAVE)):
            sums = np.append(0.0, (own * cost_matrix.amounts[truth, action][rows]).cumsum())
            found[outcome] = np.interp(found[rate], shares, sums if action == FLAG else sums[-1] - sums)
    return found


def with_cost_curve(result: EvaluationResult, cost_matrix: CostMatrix | None) -> EvaluationResult:
    """Add cost against the threshold where the result's own outline gives it, without the rows."""
    if (
        not (isinstance(cost_matrix, BinaryCostMatrix) and result.space.task == "binary" and result.curves.outlines)
        or cost_matrix.by_row
    ):
        return result
    _, c = result.curves.counts(0)
    no, yes = cost_matrix.amounts[..., 0]
    costs = (c.tn * no[LEAVE] + c.fp * no[FLAG] + c.fn * yes[LEAVE] + c.tp * yes[FLAG]) / c.total
    curve = _cost_curve(result, result.curves.outlines[0], costs[1:], costs[0])
    return _with_drawn(result, {"cost": curve})


def _cost_curve(result: EvaluationResult, line: Outline, costs: Floats, nothing: float) -> dict[str, Floats]:
    return {"threshold": np.append(np.inf, result.curves.shown(line.thresholds)), "cost": np.append(nothing, costs)}


def with_uncalibrated(result: EvaluationResult, raw: Predictions) -> EvaluationResult:
    """Add the reliability that the scores had before calibration."""
    if raw.scale == "rank":
        return result
    if raw.space.task == "binary":
        raw = replace(raw, ranks=None, decided=None)
        options = EvaluationOptions(Settings(), IntervalOptions(intervals="none"), ["ece"])
        before = assess(raw, options).curves.reliability(0, result.confidence)
    else:
        before = binned_reliability(probability_bins(raw), len(raw), result.confidence)
    curve = {name: before[name] for name in ("probability", "observed")}
    return _with_drawn(result, {"uncalibrated": curve})


def _with_drawn(result: EvaluationResult, drawn: dict[str, dict[str, Floats]]) -> EvaluationResult:
    return replace(result, curves=replace(result.curves, drawn=result.curves.drawn | drawn))


def _outline(positive: Bools, scores: Floats, weights: Floats | None) -> Outline:
    levels = outline_levels(_CURVE_POINTS) if len(scores) > 4 * _CURVE_POINTS else None
    line = rank(positive, scores, weights, SweepRequest(outline=True, levels=levels)).outline
    assert line is not None
    return line
