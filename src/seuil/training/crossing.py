"""Figures for a calibrator and a rule from the rows that chose them: each row is decided by a pair that lacked it."""

from dataclasses import fields, replace

import numpy as np

from seuil.arrays import Array
from seuil.calibration.calibrator import Calibrator
from seuil.classifier.outcome import with_odd_rows
from seuil.decisions.cost_matrix import CostMatrix, Decisions
from seuil.decisions.rules import Rule
from seuil.errors import SeuilError
from seuil.inputs.folds import assign_folds
from seuil.inputs.predictions import Predictions
from seuil.messages import say
from seuil.training.deciding import Decided, Decider, Priced, some

_FOLDS = 5
_SETTLED_FROM = 100_000  # scores: with so many, picking the method again in each fold changes nothing


def cross_validated(
    decider: Decider, p: Predictions, cost_matrix: CostMatrix | None, odd: Array | None = None
) -> Decided:
    """The calibrator and rule of all the rows, with their cross-validated figures. `odd` rows go to any review."""
    calibrator, rule = fit_apart(decider, (p, cost_matrix), odd)
    inner = replace(decider, method=calibrator.method) if p.given_scores.size >= _SETTLED_FROM else decider
    folds, logits, parts = assign_folds(p, _FOLDS, decider.options.seed), np.empty(p.given_scores.shape), []
    try:
        for fold in np.unique(folds):
            held, its_prices = some((p, cost_matrix), folds == fold)
            its_calibrator, its_rule = fit_apart(
                inner, some((p, cost_matrix), rest := folds != fold), None if odd is None else odd[rest]
            )
            logits[folds == fold] = own = its_calibrator.logits(held.given_scores)
            parts.append(its_rule.decide(own, its_prices))
    except SeuilError as error:  # all the rows could, where four fifths of them cannot
        return decider.judge((p, cost_matrix), calibrator, rule, odd).noted(
            "tuning", say("not_cross_validated", why=error.message)
        )
    back = np.argsort(np.argsort(folds, kind="stable"))
    sides = ([getattr(part, field.name) for part in parts] for field in fields(Decisions))
    guess, *others = (None if side[0] is None else np.concatenate(side)[back] for side in sides)
    assert guess is not None
    decisions = with_odd_rows(Decisions(guess, *others), odd)
    return decider.evaluate(
        p, replace(decider.calibrated(p, calibrator), scores=logits), decisions, cost_matrix, calibrator, rule
    ).noted("cross-validation")


def fit_apart(decider: Decider, rows: Priced, odd: Array | None) -> tuple[Calibrator, Rule]:
    """With promises, a third of the rows fits the calibrator and the others test the promises alone."""
    if not len(rows[0]):
        raise SeuilError("no_rows", place="")
    if not decider.objective.promises:
        return decider.fit(rows)
    fitted = assign_folds(rows[0], 3, decider.options.seed) == 0
    return decider.fit(some(rows, fitted), decider.promised(some(rows, ~fitted), None if odd is None else odd[~fitted]))
