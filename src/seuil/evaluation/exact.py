"""The evaluation of rows that are all in memory, with everything that takes the rows themselves."""

from dataclasses import replace

import numpy as np

from seuil.evaluation.assess import assess
from seuil.evaluation.baselines import BaselineRequest, with_baselines
from seuil.evaluation.decided_rows import DecidedRows
from seuil.evaluation.estimates import ClassEstimates
from seuil.evaluation.evaluation_result import EvaluationResult
from seuil.evaluation.options import EvaluationOptions
from seuil.evaluation.rule_curves import with_rule_curves, with_uncalibrated
from seuil.messages import say


def evaluate_rows(rows: DecidedRows, options: EvaluationOptions, baselines: BaselineRequest | None) -> EvaluationResult:
    """The figures of decided rows and of their slices; with `baselines`, also the rule's curves and what it saves."""
    predictions = rows.predictions
    result = assess(predictions, options)
    if rows.scored is not None:
        result = with_figures_of_scores(result, assess(rows.scored, options))
    if baselines is not None:
        result = with_baselines(result, predictions, rows.cost_matrix, baselines, options.intervals)
        if rows.rule is not None:
            result = with_rule_curves(result, predictions, rows.rule, rows.cost_matrix)
    if rows.uncalibrated is not None:
        result = with_uncalibrated(result, rows.uncalibrated)
    if rows.slices is not None:
        result = replace(result, slices={name: assess(part, options) for name, part in rows.slices.split(predictions)})
    return result


def evaluate_answers(rows: DecidedRows, options: EvaluationOptions) -> EvaluationResult:
    """The figures of one of several models that are compared. With costs, they tell what it saves."""
    return with_conditions(
        evaluate_rows(rows, options, BaselineRequest() if options.shows_savings else None), rows, options
    )


def with_figures_of_scores(result: EvaluationResult, scored: EvaluationResult) -> EvaluationResult:
    """Add to the figures of decisions those of scores, which cover only the first of the classes."""
    missing = np.full(result.space.size - scored.space.size, np.nan)

    def padded(own: ClassEstimates) -> ClassEstimates:
        values, lows, highs = (np.append(side, missing) for side in (own.values, own.lows, own.highs))
        return ClassEstimates(values, lows, highs, own.method, say("cannot_rank"))

    by_class = result.by_class | {name: padded(own) for name, own in scored.by_class.items()}
    return replace(result, metrics=result.metrics | scored.metrics, by_class=by_class, curves=scored.curves)


def with_conditions(result: EvaluationResult, rows: DecidedRows, options: EvaluationOptions) -> EvaluationResult:
    """Add to the figures of another model's answers the scale, the costs and the rule that they were reached under."""
    rule = None if rows.rule is None else rows.rule.to_dict()
    if rule and result.space.task == "binary" and isinstance(options.threshold, float):
        rule["threshold"] = options.threshold  # as it was given, not as it comes back from a logit
    if rule and options.threshold is None and any(warning.code.endswith("_constant") for warning in result.warnings):
        result = result.with_warnings(say("try_tuning"))
    scale = None if rows.predictions.scores is None else rows.predictions.scale
    costs = options.costs.to_dict() if options.costs else None
    return replace(result, rule=rule, scale=scale, costs=costs)
