"""The stages after fitting: calibrate, choose the rule, and evaluate."""

from dataclasses import dataclass, replace

from seuil.arrays import Array, Floats
from seuil.calibration.calibrator import Calibrator
from seuil.calibration.fit import calibrate
from seuil.calibration.prevalence import corrected, reweighted
from seuil.classifier.drift import decision_counts
from seuil.classifier.outcome import with_odd_rows
from seuil.decisions.cost_matrix import CostMatrix, Decisions
from seuil.decisions.fit import choose
from seuil.decisions.objective import Objective
from seuil.decisions.rules import Rule, decided
from seuil.evaluation.assess import assess
from seuil.evaluation.baselines import with_baselines
from seuil.evaluation.decisions import with_rule_curves, with_uncalibrated
from seuil.evaluation.evaluation_result import Evaluation
from seuil.inputs.predictions import Predictions
from seuil.messages import Message
from seuil.metrics.figures import Settings
from seuil.metrics.intervals.methods import IntervalOptions

Priced = tuple[Predictions, CostMatrix | None]


@dataclass(frozen=True)
class Decided:
    """A calibrator and a rule, with their figures and the counts of their decisions."""

    calibrator: Calibrator
    rule: Rule
    validation: Evaluation
    usual: Floats

    def noted(self, sample: str, *warnings: Message) -> "Decided":
        """With the kind of rows that the figures come from."""
        own = self.validation
        return replace(
            self, validation=replace(own, context={"sample": sample} | own.context, warnings=(*warnings, *own.warnings))
        )


@dataclass(frozen=True)
class Decider:
    """How a calibrator and a rule are to be chosen."""

    objective: Objective
    method: str
    prevalence: Floats | None
    options: IntervalOptions

    def fit(self, rows: Priced, kept: Priced | None = None) -> tuple[Calibrator, Rule]:
        """From out-of-sample scores. The `kept` rows serve the promises alone."""
        calibrator = calibrate(rows[0], self.method, self.options.seed)
        if self.prevalence is not None:
            calibrator = corrected(calibrator, rows[0], self.prevalence)
        held = kept and (self.calibrated(kept[0], calibrator), kept[1])
        return calibrator, choose(self.calibrated(rows[0], calibrator), self.objective, rows[1], held)

    def calibrated(self, p: Predictions, calibrator: Calibrator, support: Floats | None = None) -> Predictions:
        """Rows with calibrated logits, in the mix of classes that the model is for."""
        ranks = None if p.space.task == "multiclass" else p.scores
        return reweighted(
            replace(p, scores=calibrator.logits(p.given_scores), scale="logit", ranks=ranks), self.prevalence, support
        )

    def promised(self, rows: Priced, odd: Array | None) -> Priced:
        """The rows that promises speak of: an odd row is never decided, so it cannot keep one on decided rows."""
        on_decided = all(promise.metric == "accuracy_decided" for promise in self.objective.promises)
        return some(rows, odd == 0) if odd is not None and on_decided else rows

    def judge(self, rows: Priced, calibrator: Calibrator, rule: Rule, odd: Array | None) -> Decided:
        """The figures of rows under a calibrator and a rule. `odd` rows go to any review."""
        p = self.calibrated(rows[0], calibrator)
        decisions = with_odd_rows(rule.decide(p.given_scores, rows[1]), odd)
        return self.evaluate(rows[0], p, decisions, rows[1], calibrator, rule)

    def usual(self, p: Predictions, decisions: Decisions, rule: Rule, support: Floats | None = None) -> Floats:
        """How often each decision is to be expected, in the mix of classes that the model is for."""
        return decision_counts(
            decisions, p.given_scores, rule, reweighted(replace(p, weights=None), self.prevalence, support).weights
        )

    def evaluate(
        self,
        raw: Predictions,
        p: Predictions,
        decisions: Decisions,
        cost_matrix: CostMatrix | None,
        calibrator: Calibrator,
        rule: Rule,
    ) -> Decided:
        """The validation figures of rows, which `raw` holds before calibration and `p` after."""
        p = decided(p, decisions, cost_matrix)
        result = with_rule_curves(assess(p, Settings(self.objective.beta), self.options), p, rule, cost_matrix)
        result = with_baselines(result, p, cost_matrix, self.objective.figure(p.space), self.options)
        if calibrator.method != "none" or self.prevalence is not None:
            result = with_uncalibrated(result, reweighted(raw, self.prevalence))
        return Decided(calibrator, rule, self.described(result, calibrator, rule), self.usual(p, decisions, rule))

    def described(self, result: Evaluation, calibrator: Calibrator, rule: Rule) -> Evaluation:
        """Figures, with how the calibrator and the rule were chosen."""
        context = {"calibration": {"method": calibrator.method, "log_loss": calibrator.losses}}
        if self.objective.costs:
            context["costs"] = self.objective.costs.to_dict()
        if self.prevalence is not None:
            context["prevalence"] = dict(zip(map(str, result.classes), self.prevalence.tolist(), strict=True))
        warnings = (*result.warnings, *calibrator.warnings, *rule.warnings)
        return replace(result, rule=rule.to_dict(), context=context | result.context, warnings=warnings)


def some(rows: Priced, chosen: Array) -> Priced:
    """Some of the rows, with their prices."""
    return rows[0].take(chosen), rows[1] and rows[1].take(chosen)
