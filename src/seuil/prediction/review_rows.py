"""The rows of a prediction that go on a review sheet: the doubtful ones, and a random sample of the others."""

import math
from pathlib import Path

import numpy as np
import polars as pl

from seuil.arrays import Floats
from seuil.errors import SeuilError
from seuil.features.fingerprints import frame_hashes
from seuil.io.documents import Documents
from seuil.io.review_queue import QueueHeader, ReviewQueue, likeliest_classes, text_cells, with_absolute_paths
from seuil.io.review_sheet import MOST_ROWS
from seuil.io.selection import CHOSEN, DECIDED, OWN_COLUMNS, REVIEW, SPOT_CHECK, written_lists
from seuil.io.table import Table
from seuil.kernels.hashing import hash_texts, mix
from seuil.pipeline.fitted_model import FittedModel

# Each is a share of the decided rows, then the least and the most rows.
_SPOT_CHECK = 0.05, 10, 50
_LEAST_SURE = 0.05, 10, 200  # where the model itself sends no row to review


class ReviewRows:
    """Gathers those rows from batch after batch, and keeps no others."""

    def __init__(self, model: FittedModel, path: Path | None) -> None:
        self._model, self._path = model, path
        self._salt = hash_texts([model.pipeline.digest()])
        self._cells: pl.DataFrame | None = None
        self._facts = pl.DataFrame()  # of the same rows
        self._header: QueueHeader | None = None
        self._rows = self._decided = 0

    def add(self, table: Table, documents: Documents | None, answers: pl.DataFrame) -> None:
        """A batch, with the text of any documents, and its answers."""
        chances = answers[[f"p_{name}" for name in self._model.space.classes]].to_numpy()
        numbers = self._rows + 1 + np.arange(len(table))
        draws = mix(frame_hashes(table.frame) ^ self._salt ^ mix(numbers.astype(np.uint64)))
        is_decided = answers["status"] == "decided"
        facts = pl.DataFrame(
            {"number": numbers, "draw": draws, "decided": is_decided, "doubt": self._doubt(chances), "chances": chances}
        ).with_columns(answers["decision"])
        self._rows, self._decided = self._rows + len(table), self._decided + int(is_decided.sum())
        rows = np.flatnonzero(self._ways(facts, _SPOT_CHECK[2], _LEAST_SURE[2]).is_not_null())
        part = table.take(rows)
        cells = text_cells(part.frame if documents is None else with_absolute_paths(part, documents))
        cells = cells.drop(OWN_COLUMNS, strict=False)
        self._header = self._header_of(table, documents)
        facts = facts[rows]
        if self._cells is not None:
            cells, facts = pl.concat([self._cells, cells]), pl.concat([self._facts, facts])
        kept = self._ways(facts, _SPOT_CHECK[2], _LEAST_SURE[2]).is_not_null()
        self._cells, self._facts = cells.filter(kept), facts.filter(kept)
        if self._cells.height > MOST_ROWS:
            raise SeuilError("review_too_long", most=MOST_ROWS)

    def queue(self) -> ReviewQueue:
        """The rows in a random order."""
        assert self._cells is not None, "a prediction has a batch"
        assert self._header is not None
        limits = _SPOT_CHECK, _LEAST_SURE
        sizes = (min(max(math.ceil(share * self._decided), least), most) for share, least, most in limits)
        ways = self._ways(self._facts, *sizes)
        rows = np.flatnonzero(ways.is_not_null())
        rows = rows[np.argsort(mix(self._facts["draw"].to_numpy()[rows]))]
        facts, header = self._facts[rows], self._header
        likeliest = [likeliest_classes(own, header.classes, header.multilabel) for own in facts["chances"].to_numpy()]
        decided = [
            self._answer(*own) for own in zip(facts["decision"].to_list(), facts["chances"].to_numpy(), strict=True)
        ]
        cells = self._cells[rows].with_columns(ways[rows].alias(CHOSEN), written_lists(decided).alias(DECIDED))
        return ReviewQueue(header, cells, likeliest, facts["number"].to_list())

    def _ways(self, facts: pl.DataFrame, checked: int, least_sure: int) -> pl.Series:
        """How each row is chosen, or null. The spot check comes first, to be a sample of all the decided rows."""
        decided = pl.col("decided")
        is_checked = pl.col("draw").rank("ordinal").over(decided) <= checked
        is_doubtful = pl.col("doubt").rank("ordinal", descending=True).over(decided) <= least_sure
        way = pl.when(~decided).then(pl.lit(REVIEW)).when(is_checked).then(pl.lit(SPOT_CHECK))
        return facts.select(
            way.when(is_doubtful & (not self._model.pipeline.rule.reviews)).then(pl.lit(REVIEW))
        ).to_series()

    def _doubt(self, chances: Floats) -> Floats:
        """Higher for a row whose two best answers are closer."""
        if self._model.space.task == "multilabel":
            return np.asarray(-np.abs(2 * chances - 1).min(axis=1))
        second, best = np.sort(chances, axis=1)[:, -2:].T
        return np.asarray(second - best)

    def _answer(self, decision: object, chances: Floats) -> list[str] | None:
        """The model's decision if that is a class, and else its best guess. An unreadable document has neither."""
        classes = self._model.space.classes
        if np.isnan(chances).any():
            return None
        if self._model.space.task == "multilabel":
            return list(map(str, decision if isinstance(decision, list) else np.array(classes, object)[chances > 0.5]))
        return [
            str(decision if str(decision) in map(str, classes) and decision is not None else classes[chances.argmax()])
        ]

    def _header_of(self, table: Table, documents: Documents | None) -> QueueHeader:
        model, options = self._model, table.options
        left_out = model.validation.training["left_out"] if model.validation.training else {}
        identifiers = [name for name, why in left_out.items() if why == "identifier"]
        return QueueHeader(
            list(map(str, model.space.classes)),
            model.space.task == "multilabel",
            model.target.columns[0] if len(model.target.columns) == 1 else "label",
            [
                table.find(name)
                for name in dict.fromkeys([model.target.id, *identifiers, *model.inputs])
                if name and table.has(name)
            ],
            None if documents is None else table.find(documents.paths),
            None if documents is None else documents.text,
            None if self._path is None else str(self._path),
            table.separator,
            options.decimal,
            options.dates,
            dict(table.notation.marks or {}),
        )
