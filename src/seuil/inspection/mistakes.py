"""The most confident mistakes: where a model is weakest, or where the label is wrong."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from seuil.arrays import Array, Floats, Ints, Label
from seuil.evaluation.details import Mistake
from seuil.evaluation.evaluation_result import EvaluationResult
from seuil.inputs.predictions import Predictions
from seuil.io.table import Table, as_text
from seuil.links import class_log_odds, sigmoid

_LISTED = 20
_EXCERPT_CHARACTERS = 300
_EXCERPT_COLUMNS = 30


def with_mistakes(
    result: EvaluationResult, predictions: Predictions, table: Table, columns: Sequence[str], of_documents: bool
) -> EvaluationResult:
    """Add the rows that the rule decided wrongly, with no review. Their cells serve the report, and are never stored.

    The surest come first: by the probability of the decided class, or in multilabel by the worst label's error.
    """
    space, guesses = predictions.space, predictions.decisions
    wrong = (guesses != predictions.truth).reshape(len(predictions), -1).any(axis=1)
    wrong = np.flatnonzero(wrong if predictions.review is None else wrong & ~predictions.review)
    columns_at_fault, log_odds = _faults(predictions.take(wrong))
    surest = np.argsort(-log_odds, kind="stable")[:_LISTED]

    def named(codes: Array) -> Label | list[Label]:
        return [space.classes[k] for k in np.flatnonzero(codes)] if codes.ndim else space.classes[int(codes)]

    mistakes = []
    for row, k, odds in zip(*(values[surest].tolist() for values in (wrong, columns_at_fault, log_odds)), strict=True):
        is_missed = space.task == "multilabel" and predictions.truth[row, k]
        truth, probability = named(predictions.truth[row]), float(sigmoid(-odds if is_missed else odds))
        mistakes.append(Mistake(row=table.number(row), truth=truth, guess=named(guesses[row]), probability=probability))
        if space.task == "multilabel":
            mistakes[-1]["label"] = space.classes[k]
    return replace(
        result,
        mistakes=mistakes,
        excerpts=_excerpts(table, columns[:_EXCERPT_COLUMNS], wrong[surest], named=len(columns) > 1 + of_documents),
    )


def _faults(wrong: Predictions) -> tuple[Ints, Floats]:
    """For each row, the class that was decided or its worst label; and the log odds that the model gave that answer."""
    logits, guesses, rows = wrong.given_scores, wrong.decisions, np.arange(len(wrong))
    if wrong.space.task == "binary":
        return guesses, np.where(guesses == wrong.space.positive, logits, -logits)
    if wrong.space.task == "multiclass":
        return guesses, class_log_odds(logits)[rows, guesses]
    log_odds = np.where(guesses == wrong.truth, -np.inf, np.where(guesses, logits, -logits))
    worst = log_odds.argmax(axis=1)
    return worst, log_odds[rows, worst]


def _excerpts(table: Table, columns: Sequence[str], rows: Ints, named: bool) -> tuple[str, ...]:
    """Each row's filled cells, on one line. A lone text, or a document's path and text, need not be `named`."""
    cells = {name: as_text(table[name][rows]).str.slice(0, _EXCERPT_CHARACTERS).to_list() for name in columns}
    excerpts = []
    for i in range(len(rows)):
        filled = [f"{name}: {own[i]}" if named else own[i] for name, own in cells.items() if own[i]]
        excerpts.append(" · ".join(filled)[:_EXCERPT_CHARACTERS])
    return tuple(excerpts)
