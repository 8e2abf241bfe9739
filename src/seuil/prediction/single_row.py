"""One row's answer, in plain Python and NumPy: quick, and safe in threads and after a fork."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from seuil.calibration.calibrator import by_class
from seuil.decisions.cost_matrix import build_cost_matrix
from seuil.errors import SeuilError, suggest, warn
from seuil.features.columns import read_number
from seuil.inputs.columns import is_missing
from seuil.io.document_text import read_document
from seuil.io.frames import within_floats
from seuil.io.nested import unnested_row
from seuil.io.table import cell_text, name_key
from seuil.messages import Message, say
from seuil.pipeline.fitted_model import FittedModel
from seuil.prediction.document_answers import sent_to_review
from seuil.prediction.reasons import no_reasons, reasons_of_row
from seuil.prediction.unknown_values import with_unknown_values_of_row

Row: TypeAlias = Mapping[str, object] | str | os.PathLike[str]  # cells by column, a text, or a document
_Cells: TypeAlias = tuple[Mapping[str, object] | None, Message | None]


def answer_one(model: FittedModel, given: Row, ocr: bool, explain: bool = False, reasons: int = 0) -> dict[str, Any]:
    """The row of `predict`, as a dict."""
    return answer_cells(model, *row_cells(model, given, ocr), explain, reasons, "en")


def answer_cells(
    model: FittedModel,
    row: Mapping[str, object] | None,
    problem: Message | None,
    explain: bool,
    reasons: int,
    lang: str,
) -> dict[str, Any]:
    """The answer for what `row_cells` gives."""
    if row is None:
        no_probabilities = dict.fromkeys(f"p_{name}" for name in model.space.classes)
        unreadable = {"decision": None, "status": "unreadable", "reason": problem and problem.text(lang)}
        return unreadable | no_probabilities | no_reasons(explain, reasons)
    answer = _answer(model, row, explain, reasons, lang)
    return answer if problem is None else sent_to_review(answer, problem, lang)


def _answer(model: FittedModel, row: Mapping[str, object], explain: bool, reasons: int, lang: str) -> dict[str, Any]:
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
        answer |= {"status": "review", "reason": pipeline.review_reasons(outcome, lang)[0]}
    elif space.task == "multilabel":
        answer["decision"] = [space.classes[k] for k in np.flatnonzero(decisions.guess[0])]
    else:
        answer["decision"] = pipeline.rule.actions[pipeline.rule.decision_codes(decisions)[0]]
    answer["reason"] = with_unknown_values_of_row(answer["reason"], pipeline.scorer, cell_of, cells, lang)
    answer |= dict(zip(probability_keys, by_class(outcome.logits, space)[0].tolist(), strict=True))
    if explain or reasons:
        answer |= reasons_of_row(model, partial(_as_written, row), outcome, explain, reasons)
        if model.reference is None:
            warn([say("not_centred")])
    return answer


def _as_written(row: Mapping[str, object], name: str) -> str:
    """A cell as text. That of the time column, which a row may lack, is then empty."""
    try:
        cell = _cell(row, name)
    except SeuilError:
        return ""
    return "" if is_missing(cell) else cell_text(cell)


def row_cells(model: FittedModel, row: Row, ocr: bool) -> _Cells:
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
