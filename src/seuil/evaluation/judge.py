"""`seuil.evaluate`: judge any model's scores or decisions."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from seuil.arrays import Bools, Floats, Scale
from seuil.decisions.cost_matrix import ActionCostMatrix, CostMatrix, Decisions, build_cost_matrix
from seuil.decisions.costs import Costs, stated_costs
from seuil.decisions.rules import ActionRule, Rule, ThresholdRule, decided, plain_rule
from seuil.errors import Place, SeuilError, needing
from seuil.evaluation.assess import assess, assess_slices
from seuil.evaluation.baselines import with_baselines
from seuil.evaluation.decisions import with_rule_curves
from seuil.evaluation.evaluation_result import Evaluation
from seuil.inputs.columns import is_dask
from seuil.inputs.gather import gather
from seuil.inputs.labels import Labels, read_labels
from seuil.inputs.options import listed
from seuil.inputs.predictions import Predictions
from seuil.messages import say
from seuil.metrics.figures import Settings
from seuil.metrics.intervals.methods import IntervalOptions

MOST_SLICES = 1_000


def evaluate(
    truth: Any,
    scores: Any = None,
    *,
    predicted: Any = None,
    positive: Any = None,
    classes: Any = None,
    scale: Scale = "probability",
    threshold: Any = None,
    costs: Any = None,
    gains: Any = None,
    weights: Any = None,
    groups: Any = None,
    by: Any = None,
    beta: float = 2.0,
    k: int = 2,
    metrics: Iterable[str] | None = None,
    confidence: float = 0.95,
    intervals: str = "auto",
    resamples: int | None = None,
    seed: int = 0,
) -> Evaluation:
    """Every metric that the inputs allow, each with its interval.

    `scores` has one value a row for two classes, and else a column for each class, in the order of `classes`.
    Decisions are `predicted` if it is given, and else come from `threshold` (0.5) or from the most probable class.
    Dask arrays and series are judged where they lie.
    """
    judge = Judge.among(locals())
    labelled = {"positive": positive, "classes": classes, "scale": scale, "weights": weights, "groups": groups}
    if any(map(is_dask, (truth, scores, predicted))):
        with needing("cluster"):
            from seuil.cluster.arrays import evaluate_arrays
        return evaluate_arrays({"truth": truth, "scores": scores, "predicted": predicted, "by": by} | labelled, judge)
    p = gather(truth, scores, predicted, **labelled)
    return judge.evaluate(judge.case(p, len(p) if p.rows is None else len(weights)), by)


@dataclass(frozen=True)
class Case:
    """Predictions with their decisions and costs, and the rule and prices that gave them."""

    p: Predictions
    rule: Rule | None
    cost_matrix: CostMatrix | None
    given_rows: int  # before those of weight 0 were removed

    def emptied(self) -> "Case":
        """Without its rows."""
        none = np.arange(0)
        return Case(
            replace(self.p.take(none), warnings=[]), self.rule, self.cost_matrix and self.cost_matrix.take(none), 0
        )


@dataclass(frozen=True)
class Judge:
    """The options of an evaluation, checked."""

    settings: Settings
    options: IntervalOptions
    metrics: list[str] | None = None
    threshold: Any = None
    costs: Costs | None = None
    decides: bool = True

    @classmethod
    def among(cls, given: Mapping[str, Any]) -> Self:
        """From those of a call's options that bear on it."""
        options, settings = (
            {f.name: given[f.name] for f in fields(kind) if f.name in given} for kind in (IntervalOptions, Settings)
        )
        costs, names = stated_costs(given.get("costs"), given.get("gains")), metric_names(given.get("metrics"))
        return cls(Settings(**settings), IntervalOptions(**options), names, given.get("threshold"), costs)

    def case(
        self, p: Predictions, rows: int, read: Callable[[str], Floats] | None = None, review: Bools | None = None
    ) -> Case:
        """Decide the rows, unless they come decided, and price the outcomes. `read` gives a column of costs."""
        if p.scores is None and p.decided is None:
            raise SeuilError("nothing_to_judge")
        if self.threshold is not None and p.decided is not None:
            raise SeuilError("options_clash", one="threshold", other="predicted")
        if self.threshold is not None and p.space.task == "multiclass":
            raise SeuilError("threshold_needs_binary")
        cost_matrix = self.costs and build_cost_matrix(self.costs, p.space, rows, read).take(p.rows)
        if not self.decides:
            return Case(p, None, cost_matrix, rows)
        if p.decided is not None:
            handed = review if review is None or p.rows is None else review[p.rows]
            return Case(decided(p, Decisions(p.decided, handed), cost_matrix), None, cost_matrix, rows)
        rule: Rule
        if self.threshold is not None:
            rule = ThresholdRule.at(self.threshold, p.space, p.scale)
        elif p.scale == "rank" and p.space.task != "multiclass":
            if cost_matrix is not None:
                raise SeuilError("needs_decisions", name="cost")
            return Case(p, None, None, rows)
        elif isinstance(cost_matrix, ActionCostMatrix) and not cost_matrix.covers_classes(p.space):
            rule = ActionRule(p.space, p.scale, cost_matrix)  # a class is no action here, so only costs can decide
        else:
            rule = plain_rule(p.space, p.scale)
        return Case(decided(p, rule.decide(p.given_scores), cost_matrix), rule, cost_matrix, rows)

    def evaluate(self, case: Case, by: Any = None, places: Mapping[str, Place] | None = None) -> Evaluation:
        """The figures of a case, and of each of its slices."""
        p = case.p
        result = assess(p, self.settings, self.options, self.metrics)
        if self.priced:
            result = with_baselines(result, p, case.cost_matrix, None, self.options)
            result = with_rule_curves(result, p, case.rule, case.cost_matrix) if case.rule else result
        if by is not None:
            slices = slice_column(by, case, (places or {}).get("by", Place("by")))
            result = replace(result, slices=assess_slices(p, slices, self.settings, self.options, self.metrics))
        return self.described(result, case)

    @property
    def priced(self) -> bool:
        """Whether results tell the costs, and what the rule saves."""
        return self.costs is not None and self.metrics is None

    def described(self, result: Evaluation, case: Case) -> Evaluation:
        """With the scale, the costs and the rule that it was reached under."""
        context: dict[str, Any] = {} if case.p.scores is None else {"scale": case.p.scale}
        context |= {"costs": self.costs.to_dict()} if self.costs and self.priced else {}
        rule = case.rule.to_dict() if case.rule else None
        if rule and result.task == "binary" and isinstance(self.threshold, float):
            rule["threshold"] = self.threshold  # as it was given, not as it comes back from a logit
        poor = any(warning.code.endswith("_constant") for warning in result.warnings)
        advice = [say("try_tuning")] * bool(poor and rule and self.threshold is None)
        return replace(result, rule=rule, context=context | result.context, warnings=(*result.warnings, *advice))


def metric_names(metrics: Iterable[str] | None) -> list[str] | None:
    """The `metrics` option: names, listed or separated by commas."""
    return None if metrics is None else [name.strip() for given in listed(metrics) for name in str(given).split(",")]


def slice_column(by: Any, case: Case, place: Place) -> Labels:
    """The `by` option, checked, for the rows of a case."""
    slices = read_labels(by, place)
    if not isinstance(slices, Labels) or len(slices) != case.given_rows:
        raise SeuilError("lengths_differ", place=place.whole(), found=len(slices), expected=case.given_rows)
    if len(slices.names) > MOST_SLICES:
        raise SeuilError("too_many_slices", place=place.whole(), count=len(slices.names), most=MOST_SLICES)
    return slices if case.p.rows is None else slices.take(case.p.rows)
