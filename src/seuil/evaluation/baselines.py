"""What a rule saves over a 0.5 threshold, and over the best action taken on every row alike."""

from dataclasses import dataclass, replace
from operator import add
from typing import Any

import numpy as np

from seuil.arrays import Floats
from seuil.decisions.constant_action import describe_constant_action
from seuil.decisions.cost_matrix import FLAG, LEAVE, ActionCostMatrix, BinaryCostMatrix, CostMatrix, Decisions
from seuil.decisions.rules import decided, plain_rule
from seuil.evaluation.evaluation_result import Evaluation
from seuil.inputs.predictions import Predictions
from seuil.messages import say
from seuil.metrics.catalog import CATALOG
from seuil.metrics.figures import Figure, Settings
from seuil.metrics.intervals.methods import IntervalOptions
from seuil.metrics.intervals.paired import Gap, differences, mean_change, tested_mean
from seuil.metrics.tallies.moments import Moments
from seuil.metrics.tally import Tally, class_weights, tally_rows


def with_baselines(
    result: Evaluation,
    p: Predictions,
    cost_matrix: CostMatrix | None,
    objective: Figure | None,
    options: IntervalOptions,
) -> Evaluation:
    """From the rows."""
    figure, total = _figure(p, cost_matrix, objective), len(p) if p.weights is None else p.weights.sum()
    actions, constants = zip(*_constants(p, cost_matrix, class_weights(p) / total), strict=True)
    own, *values = (tally_rows(rows, [figure], result.settings).value(figure) for rows in (p, *constants))
    best = _best(values, figure)
    gaps = differences(p, [constants[best], *_default(p, cost_matrix)], [figure], result.settings, options)
    return _stated(result, figure, own, actions[best], [gap[figure.name] for gap in gaps])


@dataclass(frozen=True)
class Baselines:
    """The same as tallies that add up: the rule's own, then each constant action's, then the 0.5 threshold's."""

    figure: Figure
    actions: tuple[Any, ...]
    tallies: tuple[Tally, ...]
    changes: tuple[Moments, ...]  # from the rule to each rival, if the figure is a mean
    weighted: bool

    @classmethod
    def of(
        cls,
        p: Predictions,
        cost_matrix: CostMatrix | None,
        objective: Figure | None,
        settings: Settings,
        shares: Floats,
    ) -> "Baselines":
        """`shares` are those of the classes among all the rows."""
        figure = _figure(p, cost_matrix, objective)
        actions, constants = zip(*_constants(p, cost_matrix, shares), strict=True)
        if p.space.task == "multilabel" and getattr(cost_matrix, "by_row", False):  # one of them depends on the batch
            actions, constants = actions[:2] + actions[3:], constants[:2] + constants[3:]
        rivals = [*constants, *_default(p, cost_matrix)]
        changes = tuple(mean_change(figure, (p, rival), settings) for rival in rivals if figure.is_mean)
        tallies = tuple(tally_rows(rows, [figure], settings) for rows in (p, *rivals))
        return cls(figure, actions, tallies, changes, p.weights is not None)

    def __add__(self, other: "Baselines") -> "Baselines":
        tallies, changes = tuple(map(add, self.tallies, other.tallies)), tuple(map(add, self.changes, other.changes))
        return replace(self, tallies=tallies, changes=changes, weighted=self.weighted or other.weighted)

    def onto(self, result: Evaluation, options: IntervalOptions) -> Evaluation:
        """Only a mean's saving gets an interval."""
        own, *values = (tally.value(self.figure) for tally in self.tallies)
        best, gaps = _best(values[: len(self.actions)], self.figure), [Gap(value, value - own) for value in values]
        if self.changes and options.intervals != "none":
            pairs = zip(gaps, self.changes, strict=True)
            gaps = [tested_mean(gap, self.figure, change, self.weighted, options.confidence) for gap, change in pairs]
        return _stated(result, self.figure, own, self.actions[best], [gaps[best], *gaps[len(self.actions) :]])


def _figure(p: Predictions, cost_matrix: CostMatrix | None, objective: Figure | None) -> Figure:
    plain = "hamming_loss" if p.space.task == "multilabel" else "accuracy"
    return Figure(CATALOG["cost"]) if cost_matrix else objective or Figure(CATALOG[plain])


def _best(values: list[float], figure: Figure) -> int:
    return int(np.nan_to_num(np.array(values) * (1 if figure.metric.better == "higher" else -1), nan=-np.inf).argmax())


def _default(p: Predictions, cost_matrix: CostMatrix | None) -> list[Predictions]:
    if p.scores is None or p.scale == "rank" or (cost_matrix is not None and not cost_matrix.covers_classes(p.space)):
        return []
    return [decided(p, plain_rule(p.space, p.scale).decide(p.scores), cost_matrix)]


def _constants(p: Predictions, cost_matrix: CostMatrix | None, shares: Floats) -> list[tuple[Any, Predictions]]:
    """The actions that could be best, each with the predictions under it."""
    space, rows = p.space, len(p)
    options: list[tuple[Any, Decisions]] = []
    if space.task == "multilabel":
        choices = [2 * shares > 1, np.ones(space.size, np.bool_)]
        if isinstance(cost_matrix, BinaryCostMatrix):
            no, yes = cost_matrix.typical[:, LEAVE] - cost_matrix.typical[:, FLAG]
            choices.append(yes * shares + no * (1 - shares) > 0)
        for flags in choices:
            options.append(([space.classes[k] for k in np.flatnonzero(flags)], Decisions(np.tile(flags, (rows, 1)))))
    elif isinstance(cost_matrix, ActionCostMatrix) and cost_matrix.amounts is not None:
        best = int((shares[: len(cost_matrix.amounts)] @ cost_matrix.amounts).argmin())
        options.append(
            (cost_matrix.actions[best], Decisions(np.full(rows, shares.argmax()), action=np.full(rows, best)))
        )
    else:
        options += [(space.classes[k], Decisions(np.full(rows, k, np.int32))) for k in np.argsort(-shares)[:2]]
    if cost_matrix is not None and cost_matrix.reviews:
        options.append(("review", replace(options[0][1], review=np.ones(rows, np.bool_))))
    return [(action, decided(p, decisions, cost_matrix)) for action, decisions in options]


def _stated(result: Evaluation, figure: Figure, value: float, action: Any, gaps: list[Gap]) -> Evaluation:
    sign = 1 if figure.metric.better == "higher" else -1
    found: dict[str, Any] = {"metric": figure.name, "value": value}
    for name, gap in zip(("constant", "default"), gaps, strict=False):
        low, high = sorted((-sign * gap.low, -sign * gap.high))
        found[name] = {"value": gap.other, "saving": {"value": 0.0 - sign * gap.value, "low": low, "high": high}}
    found["constant"]["action"] = action
    saving, warnings = found["constant"]["saving"], result.warnings
    if saving["value"] <= 1e-12 or saving["low"] <= 0:
        code = "loses_to_constant" if saving["value"] < -1e-12 else "no_better_than_constant"
        values = {"metric": figure.name, "model": value, "constant": found["constant"]["value"]}
        warnings = (say(code, action=describe_constant_action(action, result.space.classes), **values), *warnings)
    return replace(result, context=result.context | {"baselines": found}, warnings=warnings)
