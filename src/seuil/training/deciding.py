"""The stages after fitting: calibrate, choose the rule, and evaluate."""

from dataclasses import dataclass, replace

from seuil.arrays import Floats
from seuil.calibration.calibrator import Calibrator
from seuil.calibration.choice import calibrate
from seuil.calibration.prevalence import corrected, reweighted
from seuil.decisions.aim import Aim
from seuil.decisions.choice import choose
from seuil.decisions.prices import Decisions, Prices
from seuil.decisions.rules import Rule, decided
from seuil.evaluation.assess import assess
from seuil.evaluation.decisions import with_baselines, with_rule_curves, with_uncalibrated
from seuil.evaluation.result import Evaluation
from seuil.inputs.predictions import Predictions
from seuil.metrics.figures import Settings
from seuil.uncertainty.intervals import IntervalOptions

Priced = tuple[Predictions, Prices | None]


@dataclass(frozen=True)
class Decider:
    """How a calibrator and a rule are to be chosen."""

    aim: Aim
    method: str
    prevalence: Floats | None
    options: IntervalOptions

    def fit(self, rows: Priced, kept: Priced | None = None) -> tuple[Calibrator, Rule]:
        """From out-of-sample scores. The `kept` rows serve the promises alone."""
        calibrator = calibrate(rows[0], self.method, self.options.seed)
        if self.prevalence is not None:
            calibrator = corrected(calibrator, rows[0], self.prevalence)
        held = kept and (self.calibrated(kept[0], calibrator), kept[1])
        return calibrator, choose(self.calibrated(rows[0], calibrator), self.aim, rows[1], held)

    def calibrated(self, p: Predictions, calibrator: Calibrator) -> Predictions:
        """Rows with calibrated logits, in the mix of classes that the model is for."""
        ranks = None if p.space.task == "multiclass" else p.scores
        return reweighted(
            replace(p, scores=calibrator.logits(p.given_scores), scale="logit", ranks=ranks), self.prevalence
        )

    def evaluate(
        self,
        raw: Predictions,
        p: Predictions,
        decisions: Decisions,
        prices: Prices | None,
        calibrator: Calibrator,
        rule: Rule,
    ) -> Evaluation:
        """The validation figures of rows, which `raw` holds before calibration and `p` after."""
        p = decided(p, decisions, prices)
        result = with_rule_curves(assess(p, Settings(self.aim.beta), self.options), p, rule, prices)
        result = with_baselines(result, p, prices, self.aim.figure(p.space), self.options)
        if calibrator.method != "none" or self.prevalence is not None:
            result = with_uncalibrated(result, reweighted(raw, self.prevalence))
        context = {"calibration": {"method": calibrator.method, "log_loss": calibrator.losses}}
        if self.aim.costs:
            context["costs"] = self.aim.costs.to_dict()
        if self.prevalence is not None:
            context["prevalence"] = dict(zip(map(str, p.space.classes), self.prevalence.tolist(), strict=True))
        warnings = (*result.warnings, *calibrator.warnings, *rule.warnings)
        return replace(result, rule=rule.to_dict(), context=context | result.context, warnings=warnings)
