"""The decision stage: calibrate scores, then choose the rule. Every entry point that does either comes here."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

from seuil.arrays import Floats, Label
from seuil.calibration.calibrator import Calibrator
from seuil.calibration.fit import METHODS, CalibrationMethod, calibrate
from seuil.calibration.prevalence import Prevalence, class_shares, corrected, reweighted
from seuil.decisions.capacity import lowest_cut
from seuil.decisions.costs import CostsLike
from seuil.decisions.fit import choose, threshold_problems
from seuil.decisions.objective import Objective, RuleMethod
from seuil.decisions.refusal import counted_in
from seuil.decisions.rule import Rule
from seuil.decisions.smoothing import Trust
from seuil.decisions.thresholds import ThresholdProblem
from seuil.errors import check_choice
from seuil.inputs.predictions import Predictions
from seuil.inputs.space import LabelSpace
from seuil.messages import Message, say
from seuil.metrics.intervals.methods import IntervalOptions
from seuil.training.costed_rows import CostedRows

_LEAST_FILLED = 0.7  # of a capacity, by out-of-fold scores


@dataclass(frozen=True, kw_only=True)
class DecisionOptions:
    """The options that bear on the calibrator and the rule, as the user gave them."""

    costs: CostsLike | None = None
    gains: CostsLike | None = None
    maximize: str | None = None
    beta: float = 2.0
    require: str | Iterable[str] | None = None
    rule: RuleMethod = "sweep"
    capacity: float | str | None = None
    prevalence: Prevalence | None = None
    review_cost: float | None = None
    review_class: Label | None = None
    calibration: CalibrationMethod = "auto"
    confidence: float = 0.95
    seed: int = 0

    @cached_property
    def objective(self) -> Objective:
        """What the options ask of the rule, checked. A file of costs is read once, here."""
        return Objective.of(
            costs=self.costs,
            gains=self.gains,
            maximize=self.maximize,
            require=self.require,
            rule=self.rule,
            capacity=self.capacity,
            review_cost=self.review_cost,
            review_class=self.review_class,
            beta=self.beta,
            confidence=self.confidence,
        )

    def check(self) -> None:
        """Refuse an option that is wrong by itself or beside another."""
        IntervalOptions(self.objective.confidence, seed=self.seed)
        check_choice("calibration", self.calibration, METHODS)

    @property
    def needs_positive(self) -> bool:
        """Whether they mean nothing until the user says which of two classes is the positive one."""
        return self.objective.stated or self.prevalence is not None


@dataclass(frozen=True)
class DecisionStage:
    """How a calibrator and a rule are to be chosen for one task."""

    objective: Objective
    calibration: str
    prevalence: Floats | None  # each class's share in use
    seed: int
    # The rows whose share a capacity limits, if they are more than those that choose the rule.
    all_rows: CostedRows | None = None
    final_scores: Floats | None = None  # of those rows by the final model, if theirs are out of fold

    @classmethod
    def of(cls, options: DecisionOptions, space: LabelSpace, *, weighted: bool, grouped: bool) -> Self:
        """Check the options against the classes and the kind of rows, before any long work."""
        prevalence = None if options.prevalence is None else class_shares(options.prevalence, space)
        options.objective.check(space, weighted=weighted, grouped=grouped, reweighted=prevalence is not None)
        return cls(options.objective, options.calibration, prevalence, options.seed)

    def fit(self, rows: CostedRows, promise_rows: CostedRows | None = None) -> tuple[Calibrator, Rule]:
        """Calibrate, then choose the rule on the calibrated scores. `promise_rows` serve only to certify promises."""
        calibrator = self.fit_calibrator(rows)
        return calibrator, self.fit_rule(rows, calibrator, promise_rows)

    def fit_calibrator(self, rows: CostedRows) -> Calibrator:
        """A calibrator whose probabilities are those of the classes' shares in use."""
        calibrator = calibrate(rows.predictions, self.calibration, self.seed, sampled=rows.population is not None)
        if self.prevalence is None:
            return calibrator
        return corrected(calibrator, rows.predictions, self.prevalence, rows.class_weights)

    def fit_rule(self, rows: CostedRows, calibrator: Calibrator | None, promise_rows: CostedRows | None = None) -> Rule:
        """The best rule on a calibrator's logits, or with none on the scores as they are.

        If the rows are a sample, a binary rule's cuts still come from all the rows. Any other rule gets a warning.
        """
        certifying = None
        if promise_rows is not None:
            promise_rows = self._certifiable(promise_rows)
            certifying = self.as_seen_by_rule(promise_rows.predictions, calibrator), promise_rows.cost_matrix
        support = rows.class_weights
        optima = [] if self.objective.promises else rows.exact_optima(partial(self._problems, calibrator, support))
        seen = self.as_seen_by_rule(rows.predictions, calibrator, support)
        lowest = self._lowest_cut(self.all_rows or rows, calibrator)
        curved = calibrator is not None and calibrator.method in ("spline", "isotonic")
        trust = Trust.CURVE if curved else Trust.PROBABILITIES
        with counted_in(len(rows) + len(promise_rows or ())):
            rule = choose(seen, self.objective, rows.cost_matrix, certifying, optima, lowest, trust)
        return rule if optima and lowest is None else rule.with_warnings(*self.sampling_warnings(rows))

    def as_seen_by_rule(
        self, predictions: Predictions, calibrator: Calibrator | None, support: Floats | None = None
    ) -> Predictions:
        """Rows with calibrated logits, weighted to the classes' shares in use.

        `support` is the weight of each class over all the rows, if these are only some of them.
        """
        if calibrator is not None:
            # Calibration can tie scores that differed, so rows are still ranked on the scores from before it.
            ranks = None if predictions.space.task == "multiclass" else predictions.scores
            logits = calibrator.logits(predictions.given_scores)
            predictions = replace(predictions, scores=logits, scale="logit", ranks=ranks)
        return reweighted(predictions, self.prevalence, support)

    def sampling_warnings(self, rows: CostedRows) -> list[Message]:
        """A warning if a rule follows its rows, and these are only a sample."""
        objective = self.objective
        by_label = objective.costs is not None and rows.predictions.space.task == "multilabel" and not objective.bayes
        if rows.population is None or not (objective.promises or objective.maximize or objective.capacity or by_label):
            return []
        return [say("cluster_sampled_rule", sample=len(rows), rows=rows.population.count)]

    def _lowest_cut(self, rows: CostedRows, calibrator: Calibrator | None) -> float | None:
        """The cut that fills the capacity, if there is one. It holds by weight, and for the number of rows too."""
        if self.objective.capacity is None:
            return None
        seen = self.as_seen_by_rule(rows.predictions, calibrator, rows.class_weights)
        weightings = [seen.weights]
        if rows.predictions.weights is not None and rows.population is None:  # a sample's weights stand for rows
            weightings.append(reweighted(replace(seen, weights=None), self.prevalence).weights)
        cut = lowest_cut(seen.given_scores, weightings, self.objective.capacity)
        if self.final_scores is None or calibrator is None:
            return cut
        # A model of all the rows is bolder than those of the folds, and would flag more. Its own rows show by how
        # much, unless it has learnt them by heart: so they raise the cut only so far.
        in_sample = lowest_cut(calibrator.logits(self.final_scores), weightings, self.objective.capacity)
        highest = lowest_cut(seen.given_scores, weightings, _LEAST_FILLED * self.objective.capacity)
        return max(cut, min(in_sample, highest))

    def _certifiable(self, rows: CostedRows) -> CostedRows:
        """The rows that the promises speak of. An outlier is never decided, so it keeps no promise on decided rows."""
        on_decided_rows = all(promise.metric == "accuracy_decided" for promise in self.objective.promises)
        return rows.take(rows.outliers == 0) if rows.outliers is not None and on_decided_rows else rows

    def _problems(
        self, calibrator: Calibrator | None, support: Floats | None, rows: CostedRows
    ) -> list[ThresholdProblem]:
        return threshold_problems(
            self.as_seen_by_rule(rows.predictions, calibrator, support), self.objective, rows.cost_matrix
        )
