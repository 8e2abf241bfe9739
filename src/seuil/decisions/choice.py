"""Choose the rule that serves an aim best on validation rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from seuil.arrays import Floats, Scale
from seuil.calibration.prevalence import class_shares, reweighted
from seuil.decisions.aim import Aim
from seuil.decisions.keeping import keep_promises
from seuil.decisions.labels import SmoothedLabels
from seuil.decisions.offsets import best_offsets
from seuil.decisions.prices import FLAG, HAND_OVER, LEAVE, ActionPrices, PairPrices, Prices, prices_of
from seuil.decisions.rules import ActionRule, Rule, ThresholdRule, bayes_cuts
from seuil.decisions.thresholds import Contest, Optimum, close_cuts, cost_contest, metric_merit, optimum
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
    aim = Aim.among(locals())
    if is_dask(truth) or is_dask(scores):
        with needing("cluster"):
            from seuil.cluster.arrays import rule_of_arrays
        given = {"positive": positive, "classes": classes, "scale": scale, "weights": weights, "groups": groups}
        return rule_of_arrays({"truth": truth, "scores": scores} | given, aim, prevalence)
    p = gather(truth, scores, positive=positive, classes=classes, scale=scale, weights=weights, groups=groups)
    aim.check(p.space, weighted=p.weights is not None, grouped=groups is not None, reweighted=prevalence is not None)
    prices = aim.costs and prices_of(aim.costs, p.space, len(p) if p.rows is None else len(weights)).take(p.rows)
    chosen = choose(reweighted(p, None if prevalence is None else class_shares(prevalence, p.space)), aim, prices)
    warn([*p.warnings, *chosen.warnings])
    return chosen


def choose(
    p: Predictions,
    aim: Aim,
    prices: Prices | None,
    kept: tuple[Predictions, Prices | None] | None = None,
    optima: Sequence[Optimum] = (),
) -> Rule:
    """The rule for checked predictions. Promises are tested on the `kept` rows, or if there are none on these.

    When these rows are only a sample, `optima` are those that `binary_contests` has on all the rows.
    """
    competing = p.space.task == "multiclass" or isinstance(prices, ActionPrices)
    if p.scale == "rank" and (aim.bayes or (competing and prices) or not (competing or prices or aim.stated)):
        raise SeuilError("rank_has_no_probabilities")

    def best(rows: Predictions, priced: Prices | None) -> Rule:
        if isinstance(priced, PairPrices) or not competing:
            return _thresholds(rows, aim, priced if isinstance(priced, PairPrices) else None, optima)
        return _actions(rows, aim, priced)

    rule = keep_promises(best, (p, prices), kept, aim) if aim.promises else best(p, prices)
    if aim.review_class is not None:
        k = p.space.find(aim.review_class, "review-class")
        rule = replace(_always_review(rule, k), notes=rule.notes | {"review_class": p.space.classes[k]})
    warnings = list(rule.warnings)
    if isinstance(rule, ThresholdRule) and p.space.task == "binary" and np.isinf(rule.cuts[0]) and not rule.reviews:
        warnings.append(say("flags_none" if rule.cuts[0] > 0 else "flags_all", positive=p.space.positive_class))
    if rule.reviews and prices is not None and not prices.reviews:
        warnings.append(say("review_is_free"))
    chosen_for = {"chosen_for": aim.maximize or "cost"} if aim.maximize or prices else {}
    promised = (
        {"promises": [str(promise) for promise in aim.promises], "confidence": aim.confidence} if aim.promises else {}
    )
    return replace(rule, notes=chosen_for | rule.notes | promised, warnings=tuple(warnings))


def binary_contests(p: Predictions, aim: Aim, prices: Prices | None) -> list[Contest]:
    """One for each cut that a binary rule takes from a sweep; none for other rules."""
    if p.space.task != "binary" or isinstance(prices, ActionPrices):
        return []
    rows = (p.targets, p.given_scores, p.weights)
    if prices is not None:
        return [cost_contest(*rows, prices, *pair) for pair in _borders(prices)]
    return [Contest(*rows, metric_merit(figure, Settings(aim.beta)))] if (figure := aim.figure(p.space)) else []


def _actions(p: Predictions, aim: Aim, prices: ActionPrices | None) -> ActionRule:
    rule, figure = ActionRule(p.space, p.scale, prices), aim.figure(p.space)
    if figure is None:
        return rule
    return replace(rule, offsets=best_offsets(p, rule.logits(p.given_scores), figure, Settings(aim.beta)))


def _thresholds(p: Predictions, aim: Aim, prices: PairPrices | None, optima: Sequence[Optimum]) -> ThresholdRule:
    figure = aim.figure(p.space)
    if prices is None and figure is None:
        return ThresholdRule.at(0.5, p.space, p.scale)
    theory = None
    if prices is not None and p.scale != "rank":
        ends = bayes_cuts(np.broadcast_to(prices.typical, (*prices.amounts.shape[:2], p.space.outputs)), p.scale)
        theory = ThresholdRule(p.space, p.scale, *ends, by_row=prices.by_row)
    if p.space.task == "multilabel":
        if theory is not None and aim.bayes:
            return replace(theory, notes={"method": "bayes"})
        labels = SmoothedLabels(p)
        if prices is None:
            assert figure is not None
            return ThresholdRule(p.space, p.scale, labels.best(figure, Settings(aim.beta)), notes={"method": "sweep"})
        return _with_band(p, [labels.cheapest(prices, *pair) for pair in _borders(prices)], {"method": "sweep"})
    contests = binary_contests(p, aim, prices)
    optima = optima or [optimum(contest) for contest in contests]
    swept = _with_band(p, [np.array([found.cut]) for found in optima], {})
    notes = {
        "method": "bayes" if aim.bayes else "sweep",
        "sweep_threshold": swept.threshold,
        "threshold_range": [swept.shown(np.array([cut])) for cut in close_cuts(contests[0], optima[0], aim.confidence)],
    }
    if theory is not None and not theory.by_row:
        notes["bayes_threshold"] = theory.threshold
    return replace(theory if theory is not None and aim.bayes else swept, notes=notes)


def _borders(prices: PairPrices) -> list[tuple[int, int]]:
    return [(LEAVE, FLAG), (LEAVE, HAND_OVER), (HAND_OVER, FLAG)][: 3 if prices.reviews else 1]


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
