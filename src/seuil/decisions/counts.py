"""How often a rule takes each decision: what a model keeps of its validation rows, to tell drift by."""

import numpy as np

from seuil.arrays import Floats
from seuil.decisions.cost_matrix import Decisions
from seuil.decisions.rule import Rule
from seuil.links import sigmoid


def decision_counts(decisions: Decisions, logits: Floats, rule: Rule, weights: Floats | None = None) -> Floats:
    """(Rows found, rows looked at): for those sent to review, for each best guess, and last Σp and Σp² if binary."""
    rows = len(decisions.guess)
    # Weighted rows count as many as their effective sample size.
    share = np.ones(rows) if weights is None else weights * (weights.sum() / (weights @ weights))
    if rule.space.task == "multilabel":
        by_guess = share @ decisions.guess
    else:
        by_guess = np.bincount(rule.decision_codes(decisions), share, len(rule.actions))
    reviewed = 0.0 if decisions.review is None else share @ decisions.review
    chances = sigmoid(logits) if rule.space.task == "binary" else np.zeros(rows)
    found = np.concatenate([[reviewed], by_guess, [share @ chances, share @ chances**2]])
    return np.column_stack([found, np.full(len(found), share.sum())])
