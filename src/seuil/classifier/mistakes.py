"""The most confident mistakes: where a model is weakest, or where the label is wrong."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from seuil.arrays import Array
from seuil.evaluation.evaluation_result import Evaluation
from seuil.inputs.predictions import Predictions
from seuil.io.table import Table, as_text
from seuil.metrics.formulas import log_loss

_LISTED = 20
_EXCERPT = 300


def with_mistakes(result: Evaluation, p: Predictions, table: Table, columns: Sequence[str]) -> Evaluation:
    """Add the rows whose label the model finds least likely. Their cells serve the report, and are never stored."""
    losses, classes = log_loss(p), p.space.classes
    likeliest = p.given_scores.argmax(axis=1) if p.space.task == "multiclass" else p.given_scores >= 0
    if p.space.task == "binary":
        likeliest = np.where(likeliest, p.space.positive, 1 - p.space.positive)
    wrong = np.flatnonzero((likeliest != p.truth).reshape(len(p), -1).any(axis=1))
    rows = wrong[np.argsort(-losses[wrong], kind="stable")[:_LISTED]]
    worst = p.take(rows)
    chances = np.abs(worst.probabilities - worst.targets) if p.space.task != "multiclass" else worst.probabilities

    def named(codes: Array) -> object:
        return [classes[k] for k in np.flatnonzero(codes)] if codes.ndim else classes[codes]

    listed = [
        {
            "row": table.number(row),
            "truth": named(p.truth[row]),
            "guess": named(likeliest[row]),
            "probability": float(chance.max()),
        }
        for row, chance in zip(rows.tolist(), chances, strict=True)
    ]
    cells = {name: as_text(table[name][rows]).str.slice(0, _EXCERPT) for name in columns[:30]}
    excerpts = tuple(
        " · ".join(text[i] if len(cells) == 1 else f"{name}: {text[i]}" for name, text in cells.items() if text[i])[
            :_EXCERPT
        ]
        for i in range(len(rows))
    )
    return replace(result, context=result.context | {"mistakes": listed}, excerpts=excerpts)
