"""A model's answers for new rows, a batch at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from seuil.calibration.calibrator import by_class
from seuil.classifier.answers import answer_frame, flag_best
from seuil.classifier.drift import Census
from seuil.classifier.explaining import explanations
from seuil.classifier.intake import new_rows
from seuil.classifier.outcome import outcome, reasons
from seuil.classifier.scorers import ModelScorer
from seuil.errors import SeuilError
from seuil.io.documents import Documents, rows_without
from seuil.io.table import ReadOptions, Table
from seuil.kernels.threads import blocks
from seuil.messages import Message, merged, say

if TYPE_CHECKING:
    from seuil.classifier.model import Classifier

_BATCH_SCORES = 500_000
_BATCH_DOCUMENTS = 5_000


@dataclass
class Prediction:
    """One run of `predict`, which counts what it has answered."""

    model: "Classifier"
    top: int | str | None = None
    explain: bool = False
    lang: str = "en"
    rows: int = 0
    review: int = 0
    notes: list[Message] = field(default_factory=list)
    census: Census = field(default_factory=Census)

    def run(self, data: Any, options: ReadOptions) -> Iterator[tuple[Table, pl.DataFrame]]:
        """Each batch with its answers. `top` ranks all the rows, so it makes them one batch."""
        return self.answered(new_rows(self.model, data, options, whole=self.top is not None))

    def answered(self, batches: Iterable[tuple[Table, Documents | None]]) -> Iterator[tuple[Table, pl.DataFrame]]:
        """The same, for batches that have been read."""
        for table, documents in batches:
            size = _BATCH_DOCUMENTS if documents else _BATCH_SCORES // (self.model.space.size + 4)
            whole = self.top is not None or len(table) <= size
            for part in [table] if whole else (table.take(np.r_[span]) for span in blocks(len(table), size)):
                answers = self._of_documents(part, documents) if documents else self._answers(part)
                self.rows += len(part)
                self.review += int((answers["status"] == "review").sum())
                yield part, answers
            self.notes = merged([*self.notes, *table.warnings])
            table.warnings.clear()

    @property
    def warnings(self) -> list[Message]:
        """Of all the batches so far."""
        return self.notes + self.census.warnings(self.model)

    def _answers(self, table: Table) -> pl.DataFrame:
        model = self.model
        found = outcome(model, table)
        self.census.count(model, found)
        logits = found.logits
        decisions = found.decisions if self.top is None else flag_best(found.scores, self.top, model.space, table)
        why = [] if decisions.review is None else reasons(model, found, self.lang)
        answers = answer_frame(decisions, by_class(logits, model.space), model.rule, why)
        if not self.explain:
            return answers
        if not isinstance(model.scorer, ModelScorer):
            raise SeuilError("cannot_explain")
        return answers.with_columns(explanations(model.scorer, table, decisions.guess, logits, model.space))

    def _of_documents(self, table: Table, documents: Documents) -> pl.DataFrame:
        """A document that cannot be read keeps its row, with the reason."""
        opened, failures = documents.open(table)
        if not failures:
            return self._answers(opened)
        row, why = next(iter(failures.items()))
        example = say("document_because", path=table[documents.paths][row] or "", why=why)
        table.warn("documents_unreadable", count=len(failures), example=example)
        read = rows_without(failures, len(table))
        origins = pl.Series([None] * len(table), dtype=pl.Int64).scatter(read, np.arange(len(read)))
        answers = self._answers(opened.take(read)).select(pl.all().gather(origins))
        reasons = answers["reason"].scatter(list(failures), [why.text(self.lang) for why in failures.values()])
        return answers.with_columns(reasons, pl.col("status").fill_null("unreadable"))
