"""The most confident mistakes: where a model is weakest, or where the label is wrong."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from seuil.arrays import Array, Ints, Label
from seuil.evaluation.details import Mistake
from seuil.evaluation.evaluation_result import EvaluationResult
from seuil.inputs.predictions import Predictions
from seuil.io.table import Table, as_text
from seuil.metrics.formulas import log_loss

_LISTED = 20
_EXCERPT_CHARACTERS = 300
_EXCERPT_COLUMNS = 30


def with_mistakes(
    result: EvaluationResult, predictions: Predictions, table: Table, columns: Sequence[str]
) -> EvaluationResult:
    """Add the rows whose label the model finds least likely. Their cells serve the report, and are never stored."""
    space, likeliest = predictions.space, _likeliest(predictions)
    wrong = np.flatnonzero((likeliest != predictions.truth).reshape(len(predictions), -1).any(axis=1))
    rows = wrong[np.argsort(-log_loss(predictions)[wrong], kind="stable")[:_LISTED]]
    worst = predictions.take(rows)
    chances = worst.probabilities if space.task == "multiclass" else np.abs(worst.probabilities - worst.targets)

    def named(codes: Array) -> Label | list[Label]:
        return [space.classes[k] for k in np.flatnonzero(codes)] if codes.ndim else space.classes[int(codes)]

    mistakes = [
        Mistake(
            row=table.number(row),
            truth=named(predictions.truth[row]),
            guess=named(likeliest[row]),
            probability=float(chance.max()),
        )
        for row, chance in zip(rows.tolist(), chances, strict=True)
    ]
    return replace(result, mistakes=mistakes, excerpts=_excerpts(table, columns[:_EXCERPT_COLUMNS], rows))


def _likeliest(predictions: Predictions) -> Array:
    """Each row's most probable class or labels, from its logits."""
    space, logits = predictions.space, predictions.given_scores
    if space.task == "multiclass":
        return np.asarray(logits.argmax(axis=1))
    return np.where(logits >= 0, space.positive, 1 - space.positive) if space.task == "binary" else logits >= 0


def _excerpts(table: Table, columns: Sequence[str], rows: Ints) -> tuple[str, ...]:
    """Each row's filled cells, on one line."""
    cells = {name: as_text(table[name][rows]).str.slice(0, _EXCERPT_CHARACTERS).to_list() for name in columns}
    excerpts = []
    for i in range(len(rows)):
        filled = [own[i] if len(cells) == 1 else f"{name}: {own[i]}" for name, own in cells.items() if own[i]]
        excerpts.append(" · ".join(filled)[:_EXCERPT_CHARACTERS])
    return tuple(excerpts)
