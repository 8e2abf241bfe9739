"""One row's answer, in plain Python and NumPy: quick, and safe in threads and after a fork."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from seuil.calibration.calibrator import by_class
from seuil.decisions.cost_matrix import build_cost_matrix
from seuil.errors import SeuilError, suggest
from seuil.features.columns import read_number
from seuil.io.document_text import read_document
from seuil.io.frames import within_floats
from seuil.io.nested import unnested_row
from seuil.io.table import name_key
from seuil.messages import Message
from seuil.pipeline.fitted_model import FittedModel
from seuil.prediction.document_answers import sent_to_review
from seuil.prediction.unknown_values import with_unknown_values_of_row

Row: TypeAlias = Mapping[str, object] | str | os.PathLike[str]  # cells by column, a text, or a document
_Cells: TypeAlias = tuple[Mapping[str, object] | None, Message | None]


def answer_one(model: FittedModel, given: Row, ocr: bool) -> dict[str, Any]:
    """The row of `predict`, as a dict."""
    row, problem = _cells(model, given, ocr)
    if row is None:
        no_probabilities = dict.fromkeys(f"p_{name}" for name in model.space.classes)
        return {"decision": None, "status": "unreadable", "reason": str(problem), **no_probabilities}
    answer = _answer(model, row)
    return answer if problem is None else sent_to_review(answer, problem)


def _answer(model: FittedModel, row: Mapping[str, object]) -> dict[str, Any]:
    pipeline, space = model.pipeline, model.space
    probability_keys = [f"p_{name}" for name in space.classes]
    options, cell_of = model.reading.for_later_data(), partial(_cell, row)
    cells = pipeline.scorer.read_row(cell_of, space, options)
    cost_matrix = None
    if model.row_costs is not None:
        cost_matrix = build_cost_matrix(
            model.row_costs, space, 1, lambda name: read_number(name, cell_of(name), options)
        )
    outcome = pipeline.run(cells, cost_matrix)
    decisions = outcome.decisions
    answer: dict[str, Any] = {"decision": None, "status": "decided", "reason": None}
    if decisions.review is not None and decisions.review[0]:
        answer |= {"status": "review", "reason": pipeline.review_reasons(outcome, "en")[0]}
    elif space.task == "multilabel":
        answer["decision"] = [space.classes[k] for k in np.flatnonzero(decisions.guess[0])]
    else:
        answer["decision"] = pipeline.rule.actions[pipeline.rule.decision_codes(decisions)[0]]
    answer["reason"] = with_unknown_values_of_row(answer["reason"], pipeline.scorer, cell_of, cells)
    return answer | dict(zip(probability_keys, by_class(outcome.logits, space)[0].tolist(), strict=True))


def _cells(model: FittedModel, row: Row, ocr: bool) -> _Cells:
    """A row's cells, unless its document has no text; and why that document was not read whole.

    Only a `Path` is ever opened, so that a service's callers cannot name its files.
    """
    if isinstance(row, str | os.PathLike):
        if len(model.columns) != 1:
            raise SeuilError("text_for_table", names=model.columns)
        return ({model.inputs[0]: row}, None) if isinstance(row, str) else _with_document({}, model.inputs[0], row, ocr)
    if not isinstance(row, Mapping):
        raise SeuilError("not_a_row", kind=type(row).__name__)
    row = unnested_row(row, model.columns)
    documents = model.documents
    if documents is None or documents.text in row:
        return row, None
    path = _cell(row, documents.paths)
    if not isinstance(path, os.PathLike):
        raise SeuilError("path_as_text", name=documents.paths, text=documents.text)
    return _with_document(row, documents.text, path, ocr)


def _with_document(row: Mapping[str, object], name: str, path: os.PathLike[str], ocr: bool) -> _Cells:
    document = read_document(Path(path), ocr)
    return None if document.text is None else {**row, name: document.text}, document.problem


def _cell(row: Mapping[str, object], name: str) -> object:
    """A row's cell in a column, whose name may differ by case or spacing."""
    if name in row:
        return within_floats(row[name])
    for key, cell in row.items():
        if name_key(str(key)) == name_key(name):
            return within_floats(cell)
    raise SeuilError("missing_column", source="row", name=name, hint=suggest(name, row))
