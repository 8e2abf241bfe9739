"""A model at work on rows: its scores, calibrated, then decided."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from seuil.arrays import Array, Floats
from seuil.classifier.scorers import OwnScores
from seuil.decisions.aim import Aim
from seuil.decisions.prices import Decisions, Prices, prices_of
from seuil.errors import SeuilError
from seuil.features.columns import Values
from seuil.features.norms import oddities, oddity
from seuil.files.numbers import strict_numbers
from seuil.files.table import Table
from seuil.inputs.space import LabelSpace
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
    prices = table_prices(model.aim, model.space, table) if getattr(model.rule, "by_row", False) else None
    if not isinstance(model.scorer, OwnScores):
        return conclude(model, [], model.scorer.scores(table, model.space), prices)
    values = model.scorer.encoder.read(table)
    return conclude(model, values, model.scorer.of_values(values, model.space), prices)


def conclude(model: "Classifier", values: Sequence[Values], scores: Floats, prices: Prices | None) -> Outcome:
    """From the scores on. Where there is a review, odd rows go to it however sure the model is."""
    logits, scorer = model.calibrator.logits(scores), model.scorer
    odd = (
        oddities(scorer.encoder, scorer.norms, values) if model.rule.reviews and isinstance(scorer, OwnScores) else None
    )
    return Outcome(values, scores, logits, with_odd_rows(model.rule.decide(logits, prices), odd), odd)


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
    if found.odd is not None and isinstance(model.scorer, OwnScores):
        odd = found.odd[decisions.review]
        texts |= {-code: oddity(model.scorer.encoder, code).text(lang) for code in np.unique(odd[odd > 0]).tolist()}
        codes = np.where(odd > 0, -odd, codes)
    return [texts[code] for code in codes.tolist()]


def table_prices(aim: Aim, space: LabelSpace, table: Table) -> Prices | None:
    """An aim's costs, with those that name a column read from the table."""
    if aim.costs and aim.costs.by_array:
        raise SeuilError("costs_need_column")
    return aim.costs and prices_of(aim.costs, space, len(table), lambda name: strict_numbers(table, name))
