"""What a result says of a rule: what it saves over doing without it, and how cost and error move with it."""

from dataclasses import replace
from typing import Any

import numpy as np

from seuil.arrays import Floats
from seuil.decisions.prices import FLAG, LEAVE, ActionPrices, Decisions, PairPrices, Prices
from seuil.decisions.rules import Rule, decided, plain_rule
from seuil.decisions.thresholds import cost_contest
from seuil.evaluation.assess import assess
from seuil.evaluation.curves import binned_reliability
from seuil.evaluation.result import Evaluation
from seuil.inputs.predictions import Predictions
from seuil.messages import say
from seuil.metrics.catalog import CATALOG
from seuil.metrics.figures import Figure, Settings
from seuil.metrics.formulas import accuracy
from seuil.metrics.ranking import Reading, rank
from seuil.metrics.tally import class_weights, probability_bins, tally
from seuil.report.sentences import constant_way
from seuil.tallies.outline import Outline, outline_levels
from seuil.uncertainty.intervals import IntervalOptions
from seuil.uncertainty.paired import differences

_CURVE_POINTS = 500


def with_baselines(
    result: Evaluation, p: Predictions, prices: Prices | None, aim: Figure | None, options: IntervalOptions
) -> Evaluation:
    """Compare the rule with a 0.5 threshold, and with the best action taken on every row alike."""
    plain = "hamming_loss" if p.space.task == "multilabel" else "accuracy"
    figure = Figure(CATALOG["cost"]) if prices else aim or Figure(CATALOG[plain])
    action, constant = _best_constant(p, prices, figure, result.settings)
    rivals = {"constant": constant}
    if p.scores is not None and p.scale != "rank" and (prices is None or prices.prices_classes(p.space)):
        rivals["default"] = decided(p, plain_rule(p.space, p.scale).decide(p.scores), prices)
    sign = 1 if figure.metric.better == "higher" else -1
    found: dict[str, Any] = {"metric": figure.name, "value": _value(p, figure, result.settings)}
    for name, gaps in zip(
        rivals, differences(p, list(rivals.values()), [figure], result.settings, options), strict=True
    ):
        gap = gaps[figure.name]
        low, high = sorted((-sign * gap.low, -sign * gap.high))
        found[name] = {"value": gap.other, "saving": {"value": 0.0 - sign * gap.value, "low": low, "high": high}}
    found["constant"]["action"] = action
    saving, warnings = found["constant"]["saving"], result.warnings
    if saving["value"] <= 1e-12 or saving["low"] <= 0:
        code = "loses_to_constant" if saving["value"] < -1e-12 else "no_better_than_constant"
        values = {"metric": figure.name, "model": found["value"], "constant": found["constant"]["value"]}
        warnings = (
            say(code, action=constant_way(action, p.space.classes), **values),
            *warnings,
        )
    return replace(result, context=result.context | {"baselines": found}, warnings=warnings)


def with_rule_curves(result: Evaluation, p: Predictions, rule: Rule, prices: Prices | None) -> Evaluation:
    """Add cost against the threshold, and error against coverage, where they apply."""
    drawn: dict[str, dict[str, Floats]] = {}
    total = len(p) if p.weights is None else p.weights.sum()
    if isinstance(prices, PairPrices) and p.space.task == "binary":
        contest = cost_contest(p.targets, p.given_scores, p.weights, prices, LEAVE, FLAG)
        same = result.curves.outlines and not prices.by_row
        line = result.curves.outlines[0] if same else _outline(contest.positive, contest.scores, contest.weights)
        nothing = np.average(np.where(p.targets, *prices.amounts[::-1, LEAVE]), weights=p.weights)
        costs = nothing - np.append(0.0, contest.merit(line.sweep())) / total
        drawn["cost"] = {"threshold": np.append(np.inf, result.curves.shown(line.thresholds)), "cost": costs}
    if p.review is not None:
        line = _outline(accuracy(p) > 0, rule.sureness(p.given_scores, p.decisions), p.weights)
        drawn["coverage"] = {"coverage": (line.fp + line.tp) / total, "error_rate": line.fp / (line.fp + line.tp)}
    return replace(result, curves=replace(result.curves, drawn=result.curves.drawn | drawn))


def with_uncalibrated(result: Evaluation, raw: Predictions) -> Evaluation:
    """Add the reliability that the scores had before calibration."""
    if raw.scale == "rank":
        return result
    if raw.space.task == "binary":
        raw = replace(raw, ranks=None, decided=None)
        before = assess(raw, Settings(), IntervalOptions(intervals="none"), ["ece"]).curves.reliability(
            0, result.confidence
        )
    else:
        before = binned_reliability(probability_bins(raw), len(raw), result.confidence)
    curve = {name: before[name] for name in ("probability", "observed")}
    return replace(result, curves=replace(result.curves, drawn=result.curves.drawn | {"uncalibrated": curve}))


def _outline(positive: Any, scores: Floats, weights: Floats | None) -> Outline:
    levels = outline_levels(_CURVE_POINTS) if len(scores) > 4 * _CURVE_POINTS else None
    line = rank(positive, scores, weights, Reading(outline=True, levels=levels)).outline
    assert line is not None
    return line


def _value(p: Predictions, figure: Figure, settings: Settings) -> float:
    return tally(p, [figure], settings).value(figure)


def _best_constant(
    p: Predictions, prices: Prices | None, figure: Figure, settings: Settings
) -> tuple[Any, Predictions]:
    """The action, and the predictions under it."""
    space, rows, shares = p.space, len(p), class_weights(p)
    options: list[tuple[Any, Decisions]] = []
    if space.task == "multilabel":
        total = rows if p.weights is None else p.weights.sum()
        choices = [2 * shares > total, np.ones(space.size, np.bool_)]
        if isinstance(prices, PairPrices):
            no, yes = prices.typical[:, LEAVE] - prices.typical[:, FLAG]
            choices.append(yes * shares + no * (total - shares) > 0)
        for flags in choices:
            options.append(([space.classes[k] for k in np.flatnonzero(flags)], Decisions(np.tile(flags, (rows, 1)))))
    elif isinstance(prices, ActionPrices) and prices.amounts is not None:
        best = int((shares[: len(prices.amounts)] @ prices.amounts).argmin())
        options.append((prices.actions[best], Decisions(np.full(rows, shares.argmax()), action=np.full(rows, best))))
    else:
        options += [(space.classes[k], Decisions(np.full(rows, k, p.decisions.dtype))) for k in np.argsort(-shares)[:2]]
    if prices is not None and prices.reviews:
        options.append(("review", replace(options[0][1], review=np.ones(rows, np.bool_))))
    sign = 1 if figure.metric.better == "higher" else -1
    tried = [(action, decided(p, decisions, prices)) for action, decisions in options]
    return max(tried, key=lambda option: np.nan_to_num(sign * _value(option[1], figure, settings), nan=-np.inf))
