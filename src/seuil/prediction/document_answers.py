"""The answers for documents: none for one that cannot be read, and no decision for one that was partly read."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from seuil.errors import WarningLog
from seuil.io.documents import OpenedDocuments
from seuil.io.table import Table
from seuil.messages import Message, say


def document_answers(
    opened: OpenedDocuments, answer: Callable[[Table, WarningLog], pl.DataFrame], lang: str, warnings: WarningLog
) -> pl.DataFrame:
    """A row for each document, from a function that answers for the rows that have a text."""
    answers = in_place_of_unreadable(opened, lambda rows: answer(rows, warnings), warnings)
    if opened.unreadable:
        answers = _undecided(answers, "unreadable", opened.unreadable, lang)
    if opened.partly_read:
        example = opened.named(opened.partly_read)[0]
        warnings.add("documents_partly_read", count=len(opened.partly_read), example=example)
        answers = _undecided(answers, "review", opened.partly_read, lang)
    return answers


def in_place_of_unreadable(
    opened: OpenedDocuments, answer: Callable[[Table], pl.DataFrame], warnings: WarningLog
) -> pl.DataFrame:
    """The answers for the rows that have a text, and a row of nulls for each of the others."""
    if not opened.unreadable:
        return answer(opened.table)
    opened.warn_of_unreadable(warnings)
    read = opened.rows_with_text
    origins = pl.Series([None] * len(opened.table), dtype=pl.Int64).scatter(read, np.arange(len(read)))
    return answer(opened.table.take(read)).select(pl.all().gather(origins))


def sent_to_review(answer: dict[str, Any], problem: Message, lang: str) -> dict[str, Any]:
    """One row's answer, as it stands once its document is known to be partly read."""
    return answer | {"decision": None, "status": "review", "reason": _reason(problem, answer["reason"], lang)}


def _undecided(answers: pl.DataFrame, status: str, problems: dict[int, Message], lang: str) -> pl.DataFrame:
    """Answers in which some rows have this status, their problem as a reason, and no decision."""
    rows, decision = list(problems), answers["decision"]
    reasons = [_reason(problem, answers["reason"][row], lang) for row, problem in problems.items()]
    is_kept = pl.Series(~np.isin(np.arange(answers.height), rows))
    return answers.with_columns(
        decision.zip_with(is_kept, decision.clear(answers.height)),
        answers["status"].scatter(rows, status),
        answers["reason"].scatter(rows, reasons),
    )


def _reason(problem: Message, other: str | None, lang: str) -> str:
    """A document's problem, then any other reason that its row has."""
    return (say("document_both", first=problem, second=other) if other else problem).text(lang)
