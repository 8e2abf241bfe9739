"""A model at work on rows: its scores, calibrated, then decided."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from seuil.arrays import Array, Floats
from seuil.classifier.scorers import ModelScorer
from seuil.decisions.cost_matrix import CostMatrix, Decisions, build_cost_matrix
from seuil.decisions.objective import Objective
from seuil.errors import SeuilError
from seuil.features.columns import Values
from seuil.features.profiles import outlier_codes, outlier_reason
from seuil.inputs.space import LabelSpace
from seuil.io.numbers import strict_numbers
from seuil.io.table import Table
from seuil.messages import say

if TYPE_CHECKING:
    from seuil.classifier.model import Classifier


@dataclass(frozen=True)
class Outcome:
    """`values` are the cells that the encoder read; `odd` marks the rows that are unlike those of training."""

    values: Sequence[Values]
    scores: Floats
    logits: Floats
    decisions: Decisions
    odd: Array | None = None


def outcome(model: "Classifier", table: Table) -> Outcome:
    """Of a table's rows."""
    cost_matrix = table_prices(model.objective, model.space, table) if model.rule.by_row else None
    if not isinstance(model.scorer, ModelScorer):
        return conclude(model, [], model.scorer.scores(table, model.space), cost_matrix)
    values = model.scorer.encoder.read(table)
    return conclude(model, values, model.scorer.of_values(values, model.space), cost_matrix)


def conclude(model: "Classifier", values: Sequence[Values], scores: Floats, cost_matrix: CostMatrix | None) -> Outcome:
    """From the scores on. Where there is a review, odd rows go to it however sure the model is."""
    logits, scorer = model.calibrator.logits(scores), model.scorer
    odd = (
        outlier_codes(scorer.encoder, scorer.profiles, values)
        if model.rule.reviews and isinstance(scorer, ModelScorer)
        else None
    )
    return Outcome(values, scores, logits, with_odd_rows(model.rule.decide(logits, cost_matrix), odd), odd)


def with_odd_rows(decisions: Decisions, odd: Array | None) -> Decisions:
    """The decisions, with those rows sent to review if any can be."""
    if odd is None or decisions.review is None:
        return decisions
    return replace(decisions, review=decisions.review | (odd > 0))


def reasons(model: "Classifier", found: Outcome, lang: str) -> list[str]:
    """Why, for each row that goes to review."""
    classes, decisions = model.space.classes, found.decisions
    if decisions.doubtful is not None:
        distinct, codes = np.unique(decisions.doubtful[decisions.review], axis=0, return_inverse=True)
        why = [
            say("doubtful_labels", labels="|".join(str(classes[k]) for k in np.flatnonzero(row))) for row in distinct
        ]
    else:
        always, codes = model.rule.notes.get("review_class"), decisions.guess[decisions.review]
        why = [say("review_class", name=name) if name == always else say("doubtful") for name in classes]
    codes = codes.ravel().astype(np.int64)
    texts = {code: why[code].text(lang) for code in np.unique(codes).tolist()}
    if found.odd is not None and isinstance(model.scorer, ModelScorer):
        odd = found.odd[decisions.review]
        texts |= {
            -code: outlier_reason(model.scorer.encoder, code).text(lang) for code in np.unique(odd[odd > 0]).tolist()
        }
        codes = np.where(odd > 0, -odd, codes)
    return [texts[code] for code in codes.tolist()]


def table_prices(objective: Objective, space: LabelSpace, table: Table) -> CostMatrix | None:
    """An aim's costs, with those that name a column read from the table."""
    if objective.costs and objective.costs.by_array:
        raise SeuilError("costs_need_column")
    return objective.costs and build_cost_matrix(
        objective.costs, space, len(table), lambda name: strict_numbers(table, name)
    )
