"""Whether an export answers as the model does."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from seuil.arrays import Floats
from seuil.calibration.calibrator import by_class, probabilities
from seuil.decisions.cost_matrix import CostMatrix, Decisions, build_cost_matrix
from seuil.errors import Place, SeuilError, WarningLog
from seuil.export.runtimes import Answers
from seuil.io.statuses import DECIDED, REVIEW, STATUSES, UNREADABLE
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.pipeline import Outcome
from seuil.pipeline.scorers import ColumnScorer

TOLERANCE = 1e-6  # on a probability
_LARGEST_NUDGE = 1e-3  # of a logit


@dataclass(frozen=True)
class Checked:
    """How many rows an export was tried on, its largest gap in a probability, and the rows that fell on a threshold."""

    rows: int
    gap: float
    on_threshold: int


def compare_answers(model: FittedModel, cells: Mapping[str, Any], found: Answers, place: Place) -> Checked:
    """Refuse an export that differs on some row, unless a move of a probability within the tolerance explains it."""
    outcome, costs, readable = _outcome(model, cells)
    expected = by_class(outcome.logits, model.space)
    gaps = np.where(readable, np.nan_to_num(np.abs(found.probabilities - expected).max(axis=1), nan=np.inf), 0)
    if gaps.max() > TOLERANCE:
        raise SeuilError("export_differs", place=place.at(int(gaps.argmax())), gap=float(gaps.max()), most=TOLERANCE)
    given = list(zip(found.decisions, found.statuses, strict=True))
    wanted = [
        own if flag else ("", STATUSES[UNREADABLE])
        for own, flag in zip(_worded(model, outcome.decisions), readable, strict=True)
    ]
    differing = np.flatnonzero([one != other for one, other in zip(given, wanted, strict=True)])
    for row in differing.tolist():
        if not readable[row] or given[row] not in _near_answers(model, outcome, costs, row):
            answers = {"found": " ".join(given[row]).strip(), "expected": " ".join(wanted[row]).strip()}
            raise SeuilError("export_decides_otherwise", place=place.at(row), **answers)
    return Checked(len(given), float(gaps.max()), len(differing))


def _outcome(model: FittedModel, cells: Mapping[str, Any]) -> tuple[Outcome, CostMatrix | None, Any]:
    """What the model makes of the rows, their costs, and which rows have the amounts that it cannot do without."""
    scorer, rows = model.pipeline.scorer, len(next(iter(cells.values())))
    readable, costs = np.ones(rows, np.bool_), None
    if model.row_costs is not None:
        readable &= ~np.isnan([cells[name] for name in model.row_costs.columns]).any(axis=0)
        costs = build_cost_matrix(model.row_costs, model.space, rows, lambda name: np.nan_to_num(cells[name]))
    if isinstance(scorer, ColumnScorer):
        values = np.column_stack([cells[name] for name in scorer.columns])
        read = [scorer.checked(values, model.space, Place("rows", tuple(scorer.columns)), WarningLog())]
    else:
        read = [cells[column.name] for column in scorer.features]
    return model.pipeline.run(read, costs), costs, readable


def _worded(model: FittedModel, decisions: Decisions) -> list[tuple[str, str]]:
    """Each row's decision and status, as an export gives them."""
    rule, names = model.pipeline.rule, np.array(list(map(str, model.space.classes)), object)
    if model.space.task == "multilabel":
        words = ["|".join(names[flags]) for flags in decisions.guess]
    else:
        words = np.array(list(map(str, rule.actions)), object)[rule.decision_codes(decisions)].tolist()
    review = np.zeros(len(words), np.bool_) if decisions.review is None else decisions.review
    return [
        ("", STATUSES[REVIEW]) if flag else (word, STATUSES[DECIDED]) for word, flag in zip(words, review, strict=True)
    ]


def _near_answers(model: FittedModel, outcome: Outcome, costs: CostMatrix | None, row: int) -> list[tuple[str, str]]:
    """What a row would get if one of its probabilities, or all, were higher or lower by the tolerance."""
    logits: Floats = outcome.logits[row : row + 1]
    chances = probabilities(logits, model.space).ravel()
    nudges = np.minimum(TOLERANCE / np.maximum(chances * (1 - chances), 1e-300), _LARGEST_NUDGE)
    moves = np.vstack([np.diag(nudges), nudges])
    nudged = (logits + np.vstack([moves, -moves])).reshape(-1, *logits.shape[1:])
    rows = np.full(len(nudged), row)
    decisions = model.pipeline.rule.decide(nudged, None if costs is None else costs.take(rows))
    return _worded(model, decisions.also_reviewing(None if outcome.outliers is None else outcome.outliers[rows]))
