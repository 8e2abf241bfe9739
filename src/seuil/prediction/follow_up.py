"""What `predict` does with its answers beside giving them: a review sheet, and filed copies of documents."""

from pathlib import Path

import polars as pl

from seuil.errors import WarningLog
from seuil.io.atomic import reserve_destination
from seuil.io.documents import Documents
from seuil.io.selection import CHOSEN, SPOT_CHECK
from seuil.io.table import Table
from seuil.messages import Message, say
from seuil.pipeline.fitted_model import FittedModel
from seuil.prediction.filing import Filing


class FollowUp:
    """It checks its destinations at once, is then shown each batch, and is finished."""

    def __init__(
        self, model: FittedModel, model_file: Path | None, data: object, sheet: Path | None, folder: Path | None
    ) -> None:
        self._model, self._sheet, self._review = model, sheet, None
        if sheet is not None:
            from seuil.io.review_sheet import check_destination
            from seuil.prediction.review_rows import ReviewRows

            check_destination(sheet)
            reserve_destination(sheet)
            self._review = ReviewRows(model, model_file)
        decisions = dict.fromkeys([*model.space.classes, *model.pipeline.rule.actions])
        self._filing = None if folder is None else Filing(folder, list(decisions), data)

    def add(self, table: Table, documents: Documents | None, answers: pl.DataFrame) -> None:
        """A batch, with the text of any documents, and its answers."""
        if self._filing is not None:
            self._filing.add(table, documents, answers)
        if self._review is not None:
            self._review.add(table, documents, answers)

    def finish(self, lang: str, warnings: WarningLog) -> list[Message]:
        """Write the sheet, and say what was done."""
        accounts = [] if self._filing is None else [self._filing.account(warnings)]
        if self._review is None or self._sheet is None:
            return accounts
        from seuil.io.review_sheet import write_review_sheet

        queue = self._review.queue()
        write_review_sheet(queue, self._sheet, lang)
        checked = int((queue.cells[CHOSEN] == SPOT_CHECK).sum())
        if not self._model.pipeline.rule.reviews:
            warnings.add("review_of_least_sure")
        then = say("sheet_goes_to_train") if self._model.pipeline.scorer.features else ""
        counts = {"doubtful": len(queue) - checked, "checked": checked}
        return [*accounts, say("review_sheet_saved", path=self._sheet, then=then, **counts)]
