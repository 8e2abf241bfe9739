"""What a rule saves over a 0.5 threshold, and over the best action taken on every row alike."""

from dataclasses import dataclass, replace
from operator import add
from typing import Any

import numpy as np

from seuil.arrays import Floats
from seuil.decisions.constant_action import describe_constant_action
from seuil.decisions.cost_matrix import FLAG, LEAVE, ActionCostMatrix, BinaryCostMatrix, CostMatrix, Decisions
from seuil.decisions.objective import Objective
from seuil.decisions.rules import decided, plain_rule
from seuil.decisions.thresholds import direction
from seuil.evaluation.details import Baseline, BaselineComparison
from seuil.evaluation.evaluation_result import EvaluationResult
from seuil.inputs.predictions import Predictions
from seuil.inputs.space import LabelSpace
from seuil.messages import say
from seuil.metrics.catalog import CATALOG
from seuil.metrics.figures import Figure, Settings
from seuil.metrics.intervals.methods import IntervalOptions
from seuil.metrics.intervals.paired import Gap, differences, mean_change, tested_mean
from seuil.metrics.tallies.moments import Moments
from seuil.metrics.tally import Tally, class_weights, tally_rows
from seuil.persistence.schema import stored


@dataclass(frozen=True)
class BaselineRequest:
    """A request to compare a rule with baselines: on cost if there are costs, else on `figure`, else on accuracy."""

    figure: Figure | None = None
    shares: Floats | None = None  # of each class among all the rows, which a batch of them cannot tell
    limited: bool = False  # whether a capacity rules out flagging every row, and a threshold of 0.5

    @classmethod
    def of(cls, objective: Objective, space: LabelSpace, shares: Floats | None) -> "BaselineRequest":
        """The comparison on what a rule was chosen for. A capacity alone is there to find positive rows."""
        limited = objective.capacity is not None
        return cls(objective.figure(space) or (Figure(CATALOG["recall"]) if limited else None), shares, limited)


def with_baselines(
    result: EvaluationResult,
    predictions: Predictions,
    cost_matrix: CostMatrix | None,
    request: BaselineRequest,
    intervals: IntervalOptions,
) -> EvaluationResult:
    """Add the comparison with baselines, from all the rows."""
    figure = _compared_figure(predictions, cost_matrix, request.figure)
    total = len(predictions) if predictions.weights is None else predictions.weights.sum()
    shares = class_weights(predictions) / total
    actions, constants = zip(*_constants(predictions, cost_matrix, shares, request.limited), strict=True)
    own, *values = (tally_rows(rows, [figure], result.settings).value(figure) for rows in (predictions, *constants))
    best = _best(values, figure)
    rivals = [constants[best], *_default(predictions, cost_matrix, request.limited)]
    gaps = differences(predictions, rivals, [figure], result.settings, intervals)
    return _with_comparison(result, figure, own, actions[best], [gap[figure.name] for gap in gaps])


@stored("baseline_tallies")
@dataclass(frozen=True)
class Baselines:
    """The comparison with baselines, as tallies that add up over batches of rows."""

    figure: Figure
    actions: tuple[Any, ...]
    tallies: tuple[Tally, ...]  # the rule's own, then each constant action's, then the 0.5 threshold's
    changes: tuple[Moments, ...]  # from the rule to each rival, if the figure is a mean
    weighted: bool

    @classmethod
    def of(
        cls, predictions: Predictions, cost_matrix: CostMatrix | None, request: BaselineRequest, settings: Settings
    ) -> "Baselines":
        """The tallies of one batch."""
        assert request.shares is not None
        figure = _compared_figure(predictions, cost_matrix, request.figure)
        actions, constants = zip(
            *_constants(predictions, cost_matrix, request.shares, request.limited, same_for_any_rows=True), strict=True
        )
        rivals = [*constants, *_default(predictions, cost_matrix, request.limited)]
        changes = [mean_change(figure, (predictions, rival), settings) for rival in rivals] if figure.is_mean else []
        tallies = tuple(tally_rows(rows, [figure], settings) for rows in (predictions, *rivals))
        return cls(figure, actions, tallies, tuple(changes), predictions.weights is not None)

    def __add__(self, other: "Baselines") -> "Baselines":
        tallies = tuple(map(add, self.tallies, other.tallies))
        changes = tuple(map(add, self.changes, other.changes))
        return replace(self, tallies=tallies, changes=changes, weighted=self.weighted or other.weighted)

    def added_to(self, result: EvaluationResult, intervals: IntervalOptions) -> EvaluationResult:
        """A result with this comparison. Only a mean's saving gets an interval."""
        own, *values = (tally.value(self.figure) for tally in self.tallies)
        best = _best(values[: len(self.actions)], self.figure)
        gaps = [Gap(value, value - own) for value in values]
        if self.changes and intervals.intervals != "none":
            pairs = zip(gaps, self.changes, strict=True)
            gaps = [tested_mean(gap, self.figure, change, self.weighted, intervals.confidence) for gap, change in pairs]
        return _with_comparison(result, self.figure, own, self.actions[best], [gaps[best], *gaps[len(self.actions) :]])


def _compared_figure(predictions: Predictions, cost_matrix: CostMatrix | None, figure: Figure | None) -> Figure:
    if cost_matrix is not None:
        return Figure(CATALOG["cost"])
    return figure or Figure(CATALOG["hamming_loss" if predictions.space.task == "multilabel" else "accuracy"])


def _best(values: list[float], figure: Figure) -> int:
    return int(np.nan_to_num(np.array(values) * direction(figure), nan=-np.inf).argmax())


def _default(predictions: Predictions, cost_matrix: CostMatrix | None, limited: bool) -> list[Predictions]:
    """The predictions under a 0.5 threshold or the likeliest class, where that rule applies."""
    space, scale = predictions.space, predictions.scale
    if predictions.scores is None or scale == "rank" or limited:
        return []
    if cost_matrix is not None and not cost_matrix.covers_classes(space):
        return []
    return [decided(predictions, plain_rule(space, scale).decide(predictions.scores), cost_matrix)]


def _constants(
    predictions: Predictions,
    cost_matrix: CostMatrix | None,
    shares: Floats,
    limited: bool,
    same_for_any_rows: bool = False,
) -> list[tuple[Any, Predictions]]:
    """The constant actions that could be best, each with the predictions under it."""
    space, rows = predictions.space, len(predictions)
    options: list[tuple[Any, Decisions]] = []
    if space.task == "multilabel":
        label_sets = [2 * shares > 1, np.ones(space.size, np.bool_)]
        # Where costs differ by row, the cheapest set of labels depends on the rows.
        if isinstance(cost_matrix, BinaryCostMatrix) and not (same_for_any_rows and cost_matrix.by_row):
            no, yes = cost_matrix.typical[:, LEAVE] - cost_matrix.typical[:, FLAG]
            label_sets.append(yes * shares + no * (1 - shares) > 0)
        for flags in label_sets:
            options.append(([space.classes[k] for k in np.flatnonzero(flags)], Decisions(np.tile(flags, (rows, 1)))))
    elif isinstance(cost_matrix, ActionCostMatrix) and cost_matrix.amounts is not None:
        best = int((shares[: len(cost_matrix.amounts)] @ cost_matrix.amounts).argmin())
        always = Decisions(np.full(rows, shares.argmax()), action=np.full(rows, best))
        options.append((cost_matrix.actions[best], always))
    else:
        classes = [1 - space.positive] if limited else np.argsort(-shares)[:2].tolist()
        options += [(space.classes[k], Decisions(np.full(rows, k, np.int32))) for k in classes]
    if cost_matrix is not None and cost_matrix.reviews:
        options.append(("review", replace(options[0][1], review=np.ones(rows, np.bool_))))
    return [(action, decided(predictions, decisions, cost_matrix)) for action, decisions in options]


def _with_comparison(
    result: EvaluationResult, figure: Figure, value: float, action: Any, gaps: list[Gap]
) -> EvaluationResult:
    """`gaps` are to the best constant action, then to any default threshold. A rule that saves nothing is warned of."""
    sign = direction(figure)

    def baseline(gap: Gap) -> Baseline:
        low, high = sorted((-sign * gap.low, -sign * gap.high))
        return {"value": gap.other, "saving": {"value": 0.0 - sign * gap.value, "low": low, "high": high}}

    constant = baseline(gaps[0])
    constant["action"] = action
    comparison: BaselineComparison = {"metric": figure.name, "value": value, "constant": constant}
    if len(gaps) > 1:
        comparison["default"] = baseline(gaps[1])
    saving, warnings = constant["saving"], result.warnings
    if saving["value"] <= gaps[0].rounding or saving["low"] <= 0:
        loses = saving["value"] < -gaps[0].rounding and not saving["high"] > 0  # beyond chance, where that is known
        code = "loses_to_constant" if loses else "no_better_than_constant"
        described = describe_constant_action(action, result.space.classes)
        warnings = (say(code, action=described, metric=figure.name, model=value, constant=constant["value"]), *warnings)
    return replace(result, baselines=comparison, warnings=warnings)
