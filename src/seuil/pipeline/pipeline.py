"""What a model does to a row: score it, calibrate the scores, and decide."""

from dataclasses import dataclass

import numpy as np

from seuil.arrays import Floats, Ints
from seuil.calibration.calibrator import Calibrator
from seuil.decisions import rules  # noqa: F401  (enters each kind of rule in the schema, so that its files open)
from seuil.decisions.cost_matrix import CostMatrix, Decisions
from seuil.decisions.rule import Rule
from seuil.features.profiles import TYPICAL, outlier_reason
from seuil.inputs.space import LabelSpace
from seuil.messages import say
from seuil.persistence.model_file import digest_of
from seuil.persistence.schema import stored
from seuil.pipeline.scorers import Cells, Scorer


@dataclass(frozen=True)
class Outcome:
    """What each step of a pipeline made of some rows."""

    cells: Cells
    scores: Floats
    logits: Floats  # calibrated
    decisions: Decisions
    outliers: Ints | None  # each row's outlier code, if the rule can send rows to review


@stored("pipeline")
@dataclass(frozen=True, eq=False)
class Pipeline:
    """A scorer, a calibrator of its scores, and a rule that decides on the calibrated logits."""

    scorer: Scorer
    calibrator: Calibrator
    rule: Rule

    def __post_init__(self) -> None:
        if not self.scorer.suits(self.space) or self.rule.space != self.space:
            raise ValueError("the parts of the model do not fit each other")

    @property
    def space(self) -> LabelSpace:
        """The task and its classes."""
        return self.calibrator.space

    def digest(self) -> str:
        """A name for what the pipeline does."""
        return digest_of([self.scorer, self.calibrator, self.rule])

    def run(self, cells: Cells, cost_matrix: CostMatrix | None) -> Outcome:
        """Decide rows that the scorer has read. Only a rule that goes by each row's own costs needs the matrix."""
        scores = self.scorer.scores(cells, self.space)
        logits = self.calibrator.logits(scores)
        outliers = self.scorer.outliers(cells) if self.rule.reviews else None
        decisions = self.rule.decide(logits, cost_matrix).also_reviewing(outliers)
        return Outcome(cells, scores, logits, decisions, outliers)

    def guessed_labels(self, outcome: Outcome) -> list[list[str]]:
        """For each row, the labels that it gets or would get if it were decided, in the order of their names."""
        names, guess = list(map(str, self.space.classes)), outcome.decisions.guess
        if guess.ndim == 1:
            return [[names[code]] for code in guess.tolist()]
        return [sorted(names[k] for k in np.flatnonzero(flags)) for flags in guess]

    def review_reasons(self, outcome: Outcome, lang: str) -> list[str]:
        """For each row that goes to review, why."""
        classes, decisions = self.space.classes, outcome.decisions
        if decisions.doubtful is not None:
            label_sets, codes = np.unique(decisions.doubtful[decisions.review], axis=0, return_inverse=True)
            listed = ("|".join(str(classes[k]) for k in np.flatnonzero(flags)) for flags in label_sets)
            messages = [say("doubtful_labels", labels=labels) for labels in listed]
        else:
            always_reviewed = self.rule.notes.get("review_class")
            codes = decisions.guess[decisions.review]
            messages = [say("review_class", name=n) if n == always_reviewed else say("doubtful") for n in classes]
        # Each distinct reason is put in words once. Outliers take the negative codes.
        codes = codes.ravel().astype(np.int64)
        if outcome.outliers is not None:
            outliers = outcome.outliers[decisions.review]
            codes = np.where(outliers != TYPICAL, -outliers, codes)
        texts = {
            code: (messages[code] if code >= 0 else outlier_reason(self.scorer.features, -code)).text(lang)
            for code in np.unique(codes).tolist()
        }
        return [texts[code] for code in codes.tolist()]
