"""One row's answer, in plain Python and NumPy: quick, and safe in threads and after a fork."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from seuil.arrays import Floats
from seuil.calibration.calibrator import by_class
from seuil.classifier.outcome import conclude, reasons
from seuil.classifier.scorers import ModelScorer
from seuil.decisions.cost_matrix import build_cost_matrix
from seuil.errors import Place, SeuilError, suggest
from seuil.features.cells import read_cell
from seuil.features.columns import Column
from seuil.io.document_text import extract
from seuil.io.table import name_key
from seuil.messages import Message, say

if TYPE_CHECKING:
    from seuil.classifier.model import Classifier


def answer_one(model: "Classifier", given: Mapping[str, Any] | str | os.PathLike[str]) -> dict[str, Any]:
    """The row of `predict`, as a dict."""
    row = _cells(model, given)
    if isinstance(row, Message):
        chances = {f"p_{name}": None for name in model.classes}
        return {"decision": None, "status": "unreadable", "reason": row.text(), **chances}
    space, scorer, cost_matrix, values = model.space, model.scorer, None, []

    def number(name: str) -> Floats:
        if np.isnan(value := np.array([read_cell(Column(name, "number"), _cell(row, name))])):
            raise SeuilError("empty_cell", place=say("place_cell", column=name))
        return value

    if isinstance(scorer, ModelScorer):
        cells = [read_cell(column, _cell(row, column.name)) for column in scorer.encoder.columns]
        values = [[cell] if isinstance(cell, str) else np.array([cell]) for cell in cells]
        scores = scorer.of_values(values, space)
    else:
        stated = np.column_stack([number(name) for name in scorer.columns])
        scores = scorer.checked(stated, space, Place("row", tuple(scorer.columns)), [])
    if model.objective.costs and model.rule.by_row:
        cost_matrix = build_cost_matrix(model.objective.costs, space, 1, number)
    found = conclude(model, values, scores, cost_matrix)
    logits, decisions = found.logits, found.decisions
    answer: dict[str, Any] = {"decision": None, "status": "decided", "reason": None}
    if decisions.review is not None and decisions.review[0]:
        answer |= {"status": "review", "reason": reasons(model, found, "en")[0]}
    elif space.task == "multilabel":
        answer["decision"] = [space.classes[k] for k in np.flatnonzero(decisions.guess[0])]
    else:
        answer["decision"] = model.rule.actions[model.rule.decision_codes(decisions)[0]]
    return answer | {f"p_{name}": p for name, p in zip(space.classes, by_class(logits, space)[0].tolist(), strict=True)}


def _cells(model: "Classifier", row: Any) -> Mapping[str, Any] | Message:
    """Only a `Path` is ever opened, so that a service's callers cannot name its files."""
    documents, path = model.documents, None
    if isinstance(row, str | os.PathLike):
        if len(model.columns) != 1:
            raise SeuilError("text_for_table", names=model.columns)
        name, path, row = model.inputs[0], None if isinstance(row, str) else row, {model.inputs[0]: row}
    elif not isinstance(row, Mapping):
        raise SeuilError("not_a_row", kind=type(row).__name__)
    elif documents and documents.text not in row:
        name, path = documents.text, _cell(row, documents.paths)
        if not isinstance(path, os.PathLike):
            raise SeuilError("path_as_text", name=documents.paths, text=documents.text)
    if path is None:
        return row  # type: ignore[no-any-return]
    text = extract(Path(path))
    return text if isinstance(text, Message) else {**row, name: text}


def _cell(row: Mapping[str, Any], name: str) -> Any:
    if name in row:
        return row[name]
    for key, cell in row.items():
        if name_key(str(key)) == name_key(name):
            return cell
    raise SeuilError("missing_column", source="row", name=name, hint=suggest(name, row))
