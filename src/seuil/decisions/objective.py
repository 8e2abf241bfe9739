"""What a rule is chosen for."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias, get_args

from seuil.arrays import Label
from seuil.decisions.costs import Costs, CostsLike, stated_costs
from seuil.decisions.promises import Promise, parse_promises
from seuil.errors import SeuilError, check_choice
from seuil.inputs.options import check_share, typed_number
from seuil.inputs.space import LabelSpace
from seuil.metrics.figures import Figure, Settings, find_aim
from seuil.persistence.schema import stored

# How a threshold is found: by trying every cut on the rows, from the costs alone by decision theory, or by weighing
# the probabilities against the rows.
RuleMethod: TypeAlias = Literal["auto", "sweep", "bayes"]


@stored("objective")
@dataclass(frozen=True)
class Objective:
    """Costs to keep low or a figure to make best, among the rules that keep some promises."""

    costs: Costs | None = None
    maximize: str | None = None
    promises: tuple[Promise, ...] = ()
    bayes: bool = False  # take the threshold from decision theory, not from a sweep
    review_class: Label | None = None  # a class whose decisions all go to review
    confidence: float = 0.95
    beta: float = 2.0
    auto: bool = False  # take it from the probabilities, corrected as far as the rows give evidence
    capacity: float | None = None  # the largest share of the rows that may be flagged

    @classmethod
    def of(
        cls,
        *,
        costs: CostsLike | None = None,
        gains: CostsLike | None = None,
        maximize: str | None = None,
        require: str | Iterable[str] | None = None,
        rule: RuleMethod = "sweep",
        capacity: float | str | None = None,
        review_cost: float | None = None,
        review_class: Label | None = None,
        beta: float = 2.0,
        confidence: float = 0.95,
    ) -> Self:
        """The objective that a user's options state, refusing any that contradict each other."""
        check_choice("rule", rule, get_args(RuleMethod))
        all_costs = stated_costs(costs, gains, review_cost)
        promises = parse_promises(require)
        if all_costs is not None and maximize is not None:
            cost_options = {"costs": costs, "gains": gains, "review-cost": review_cost}
            given = next(option for option, value in cost_options.items() if value is not None)
            raise SeuilError("options_clash", one=given, other="maximize")
        if rule == "bayes" and (all_costs is None or promises):
            raise SeuilError("bayes_needs_costs")
        if rule == "bayes" and capacity is not None and all_costs and (all_costs.columns or all_costs.by_array):
            raise SeuilError("capacity_needs_one_threshold")
        return cls(
            costs=all_costs,
            maximize=maximize,
            promises=promises,
            bayes=rule == "bayes",
            review_class=review_class,
            beta=float(Settings(beta).beta),  # `Settings` checks it
            confidence=check_share(confidence, "confidence"),
            auto=rule == "auto",
            capacity=None if capacity is None else _checked_capacity(capacity),
        )

    @property
    def method(self) -> RuleMethod:
        """How thresholds are found."""
        return "auto" if self.auto else "bayes" if self.bayes else "sweep"

    @property
    def reviews(self) -> bool:
        """Whether it may lead to a rule that sends rows to review."""
        promised = any(promise.metric == "accuracy_decided" for promise in self.promises)
        return promised or self.review_class is not None or (self.costs is not None and self.costs.has_review_cost)

    @property
    def stated(self) -> bool:
        """Whether any part of the objective depends on which class is positive."""
        costs_by_outcome = self.costs is not None and self.costs.table is None
        return costs_by_outcome or self.maximize is not None or bool(self.promises) or self.capacity is not None

    def figure(self, space: LabelSpace) -> Figure | None:
        """The figure to make best, if there is one. It must be a figure of decisions."""
        if self.maximize is None:
            return None
        return find_aim(self.maximize, space.task)

    def check(self, space: LabelSpace, *, weighted: bool, grouped: bool, reweighted: bool) -> None:
        """Refuse what the task or the data cannot honour, before any long work."""
        self.figure(space)
        if self.capacity is not None and space.task != "binary":
            raise SeuilError("capacity_needs_binary")
        if self.review_class is not None:
            space.find(self.review_class, "review-class")
        for promise in self.promises:
            if weighted or grouped:
                raise SeuilError("promise_needs_independence", option="weights" if weighted else "groups")
            if reweighted and promise.metric in ("precision", "accuracy_decided"):
                raise SeuilError("promise_and_prevalence", promise=str(promise))
            if space.task == "multiclass" and promise.metric != "accuracy_decided":
                raise SeuilError("promise_needs_binary", promise=str(promise))


def _checked_capacity(capacity: float | str) -> float:
    share = typed_number(capacity)
    if share is None or not 0 < share < 1:
        raise SeuilError("bad_capacity", value=capacity)
    return share
