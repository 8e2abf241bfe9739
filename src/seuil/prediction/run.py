"""A model's answers for new rows, a batch at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from seuil.arrays import Floats
from seuil.calibration.calibrator import by_class
from seuil.decisions.cost_matrix import FLAG, LEAVE, BinaryCostMatrix
from seuil.errors import WarningLog
from seuil.execution.batches import add_present
from seuil.inspection.monitoring.drift import DriftCounts
from seuil.io.documents import Documents
from seuil.io.frames import Data
from seuil.io.table import ReadOptions, Table
from seuil.kernels.threads import blocks
from seuil.links import sigmoid
from seuil.messages import Message, merged, say
from seuil.pipeline.fitted_model import FittedModel, table_cost_matrix
from seuil.pipeline.new_rows import new_rows
from seuil.pipeline.pipeline import Outcome
from seuil.prediction.answer_frame import answer_frame, beside_input, flag_best
from seuil.prediction.document_answers import document_answers
from seuil.prediction.follow_up import FollowUp
from seuil.prediction.reasons import check_reasons, reason_columns
from seuil.prediction.unknown_values import with_unknown_values

_BATCH_SCORES = 500_000
_BATCH_DOCUMENTS = 5_000


@dataclass(frozen=True)
class PredictOptions:
    """The options of a prediction."""

    reading: ReadOptions
    top: int | str | None = None
    explain: bool = False
    lang: str = "en"  # of the reasons
    with_input: bool = False  # whether the input's columns come before the answers
    prefix: str | None = None  # of the answers' columns, when they do
    reasons: int = 0  # how many to give for each row's decision

    def __post_init__(self) -> None:
        check_reasons(self.reasons)


@dataclass(frozen=True)
class PredictionTotals:
    """What some batches came to. Those of several add up."""

    rows: int = 0
    review: int = 0
    notes: tuple[Message, ...] = ()
    drift: DriftCounts | None = None

    def __add__(self, other: "PredictionTotals") -> "PredictionTotals":
        notes = tuple(merged([*self.notes, *other.notes]))
        return PredictionTotals(
            self.rows + other.rows, self.review + other.review, notes, add_present(self.drift, other.drift)
        )

    def warnings(self, model: FittedModel) -> list[Message]:
        """The warnings of the batches, then those of drift over them all."""
        caveats = [] if model.is_measured else [say("uncalibrated_answers")]
        return [*caveats, *self.notes, *(self.drift.warnings(model) if self.drift else ())]


class PredictionRun:
    """One run of `predict`. Its `totals` grow as its batches are taken."""

    def __init__(self, model: FittedModel, options: PredictOptions, follow_up: FollowUp | None = None) -> None:
        self.model = model
        self.follow_up = follow_up
        self.options = options
        self.totals = PredictionTotals()

    def over(self, data: Data) -> Iterator[tuple[Table, pl.DataFrame]]:
        """Read data, and give each batch with its answers. `top` ranks all the rows, so it makes them one batch."""
        warnings = WarningLog()
        whole = self.options.top is not None
        return self.answer(new_rows(self.model, data, self.options.reading, warnings, whole), warnings)

    def answer(
        self, batches: Iterable[tuple[Table, Documents | None]], warnings: WarningLog
    ) -> Iterator[tuple[Table, pl.DataFrame]]:
        """Give each batch with its answers. `warnings` is the log that the batches are read into."""
        for table, documents in batches:
            for part in self._parts(table, documents):
                opened = None if documents is None else documents.open(part)
                if opened is None:
                    answers = self._answers(part, warnings)
                else:
                    answers = document_answers(opened, self._answers, self.options.lang, warnings)
                if self.follow_up is not None:
                    self.follow_up.add(part if opened is None else opened.table, documents, answers)
                self.totals += PredictionTotals(len(part), int((answers["status"] == "review").sum()))
                if self.options.with_input:
                    answers = beside_input(part, answers, self.options.prefix, warnings)
                yield part, answers
            # The log notes a warning once, so it is emptied for the next batch, whose counts then add to these.
            self.totals += PredictionTotals(notes=tuple(warnings))
            warnings.clear()

    def _parts(self, table: Table, documents: Documents | None) -> Iterable[Table]:
        """A table in parts whose answers take a bounded memory."""
        size = _BATCH_DOCUMENTS if documents else _BATCH_SCORES // (self.model.space.size + 4)
        if self.options.top is not None or len(table) <= size:
            return [table]
        return (table.take(np.arange(span.start, span.stop)) for span in blocks(len(table), size))

    def _answers(self, table: Table, warnings: WarningLog) -> pl.DataFrame:
        pipeline, options = self.model.pipeline, self.options
        outcome = self.model.run(table, warnings)
        self.totals += PredictionTotals(drift=DriftCounts.of(self.model, outcome))
        if options.top is not None:
            best = flag_best(self._worth(table, outcome), options.top, pipeline.space, warnings)
            outcome = replace(outcome, decisions=best)
        reasons = [] if outcome.decisions.review is None else pipeline.review_reasons(outcome, options.lang)
        answers = answer_frame(outcome.decisions, by_class(outcome.logits, pipeline.space), pipeline.rule, reasons)
        named = with_unknown_values(answers["reason"], pipeline.scorer, table, outcome.cells, options.lang)
        answers = answers.with_columns(named)
        if not (options.explain or options.reasons):
            return answers
        if pipeline.scorer.features and self.model.reference is None:
            warnings.add("not_centred")
        return answers.hstack(reason_columns(self.model, table, outcome, options.explain, options.reasons))

    def _worth(self, table: Table, outcome: Outcome) -> Floats:
        """What ranks the rows: their scores or, if the rule reads their costs, what flagging each should save."""
        costs = table_cost_matrix(self.model.row_costs, self.model.space, table)
        if not isinstance(costs, BinaryCostMatrix) or self.model.space.task != "binary":
            return outcome.scores
        if_negative, if_positive = costs.amounts[:, LEAVE] - costs.amounts[:, FLAG]
        chances = sigmoid(outcome.logits)
        return np.asarray(chances * if_positive + (1 - chances) * if_negative)
