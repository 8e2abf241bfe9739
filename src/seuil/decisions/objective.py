"""What a rule is chosen for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from seuil.arrays import Label
from seuil.decisions.costs import Costs, stated_costs
from seuil.decisions.promises import Promise, parse_promises
from seuil.errors import SeuilError, check_choice
from seuil.inputs.options import check_share
from seuil.inputs.space import LabelSpace
from seuil.metrics.figures import Figure, Settings, find_figure
from seuil.persistence.schema import stored


@stored("objective")
@dataclass(frozen=True)
class Objective:
    """Costs to keep low or a figure to make best, among the rules that keep some promises."""

    costs: Costs | None = None
    maximize: str | None = None
    promises: tuple[Promise, ...] = ()
    bayes: bool = False
    review_class: Label | None = None
    confidence: float = 0.95
    beta: float = 2.0

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> Self:
        """From those of a call's options that bear on it, refusing any that contradict each other."""
        costs, gains, maximize, require = map(options.get, ("costs", "gains", "maximize", "require"))
        review_cost, review_class = options.get("review_cost"), options.get("review_class")
        rule, beta, confidence = options.get("rule", "sweep"), options.get("beta", 2.0), options.get("confidence", 0.95)
        check_choice("rule", rule, ("sweep", "bayes"))
        stated, promises = stated_costs(costs, gains, review_cost), parse_promises(require)
        if stated is not None and maximize is not None:
            given = "costs" if costs is not None else "gains" if gains is not None else "review-cost"
            raise SeuilError("options_clash", one=given, other="maximize")
        if rule == "bayes" and (stated is None or promises):
            raise SeuilError("bayes_needs_costs")
        beta = float(Settings(beta).beta)
        return cls(
            stated, maximize, promises, rule == "bayes", review_class, check_share(confidence, "confidence"), beta
        )

    @property
    def stated(self) -> bool:
        """Whether there is any aim that depends on which class is positive."""
        return bool(self.costs and self.costs.table is None) or self.maximize is not None or bool(self.promises)

    def figure(self, space: LabelSpace) -> Figure | None:
        """The figure to make best."""
        if self.maximize is None:
            return None
        figure = find_figure(self.maximize, space.task)
        if figure.metric.needs != "decisions":
            raise SeuilError("cannot_maximize", name=self.maximize)
        return figure

    def check(self, space: LabelSpace, *, weighted: bool, grouped: bool, reweighted: bool) -> None:
        """Refuse what the task or the data cannot honour, before any long work."""
        self.figure(space)
        if self.review_class is not None:
            space.find(self.review_class, "review-class")
        for promise in self.promises:
            if weighted or grouped:
                raise SeuilError("promise_needs_independence", option="weights" if weighted else "groups")
            if reweighted and promise.metric in ("precision", "accuracy_decided"):
                raise SeuilError("promise_and_prevalence", promise=str(promise))
            if space.task == "multiclass" and promise.metric != "accuracy_decided":
                raise SeuilError("promise_needs_binary", promise=str(promise))
