"""A model file that may be replaced while it is in use, and the answers that a service gives from it."""

import json
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from seuil.errors import SeuilError
from seuil.features.columns import Column
from seuil.io.document_text import read_document
from seuil.io.nested import unnested_row
from seuil.io.table import name_key
from seuil.messages import Message, say
from seuil.pipeline.fitted_model import FittedModel
from seuil.prediction.single_row import answer_cells, row_cells

_SECONDS_BETWEEN_LOOKS = 0.3
_reading_documents = threading.Lock()  # PDFium must not run on two threads


@dataclass(frozen=True)
class ServedModel:
    """A model that is ready to answer."""

    model: FittedModel
    digest: str

    @classmethod
    def of(cls, model: FittedModel) -> Self:
        """Try a model on a row, so that no caller waits for an encoder or a kernel."""
        served = cls(model, model.pipeline.digest())
        if model.pipeline.scorer.features:
            served.answer(served.example, None, explain=True, reasons=1, lang="en")
        return served

    @property
    def text_column(self) -> str | None:
        """The column that an uploaded document fills, if the model can read one."""
        model = self.model
        texts = [own.name for own in model.pipeline.scorer.features if own.role == "text"]
        return model.documents.text if model.documents else texts[0] if len(texts) == 1 else None

    @property
    def roles(self) -> dict[str, str]:
        """Of each column that it reads: `number`, `duration`, `date`, `category` or `text`."""
        roles = {own.name: own.quantity for own in self.model.pipeline.scorer.features}
        return roles | {name: "number" for name in self.model.inputs if name not in roles}

    @cached_property
    def quantities(self) -> list[Column]:
        """The columns of numbers, durations and dates that it reads, another model's scores and the costs included."""
        features = {own.name: own for own in self.model.pipeline.scorer.features}
        columns = (features.get(name) or Column(name, "number") for name in self.roles)
        return [column for column in columns if column.is_quantity]

    @property
    def example(self) -> dict[str, Any]:
        """A row that it accepts."""
        scorer = self.model.pipeline.scorer
        row: dict[str, Any] = dict.fromkeys(
            self.model.inputs, round(1 / len(scorer.column_names), 6) if len(scorer.column_names) > 1 else 0.5
        )
        for column, profile in zip(scorer.features, scorer.feature_profiles, strict=True):
            usual = {"text": "…", "date": "2025-01-31", "category": next(iter(self.values(column.name)), "")}
            row[column.name] = usual.get(column.role, float(profile.below[-1]) if len(profile.below) else 0.0)
            if column.quantity == "duration":  # with its unit, so that whoever edits it sees what a number means
                row[column.name] = f"{row[column.name]:.0f} s"
            elif "%" in getattr(column.format, "signs", ()):
                row[column.name] = f"{100 * row[column.name]:.0f} %"
        return row

    def values(self, name: str) -> list[str]:
        """Those that a category had in training, the commonest first."""
        encoder = getattr(self.model.pipeline.scorer, "encoder", None)
        pairs = () if encoder is None else zip(encoder.columns, encoder.parts, strict=True)
        return [
            str(own)
            for column, part in pairs
            if column.name == name and column.role == "category"
            for own in part.feature_names
            if own
        ]

    def answer(
        self, row: object, document: Path | None, *, explain: bool, reasons: int, lang: str
    ) -> tuple[dict[str, Any], Mapping[str, object] | None]:
        """What `predict_one` gives, with the digest; and the cells that it read. No cell is ever taken for a path."""
        if not isinstance(row, str | dict):
            raise SeuilError("not_a_json_row")
        if document is None:
            documents = self.model.documents
            if documents and isinstance(row, dict) and documents.text not in row:
                raise SeuilError("send_the_document", name=documents.text)
            if isinstance(row, dict):
                self._check(unnested_row(row, self.model.columns), self.model.inputs)
            cells, problem = row_cells(self.model, row, ocr=False)
        else:
            if self.text_column is None:
                raise SeuilError("documents_for_table", names=self.model.columns)
            with _reading_documents:
                read = read_document(document, self.model.reading.ocr)
            given = unnested_row(row, self.model.columns) if isinstance(row, dict) else {}
            self._check(given, [name for name in self.model.inputs if name != self.text_column])
            cells, problem = None if read.text is None else {**given, self.text_column: read.text}, read.problem
        return answer_cells(self.model, cells, problem, explain, reasons, lang) | {"digest": self.digest}, cells

    def _check(self, row: Mapping[str, object], needed: Sequence[str]) -> None:
        """Refuse a row that lacks columns, or that has a list or a boolean for an amount."""
        cells = row if all(name in row for name in needed) else {name_key(name): cell for name, cell in row.items()}
        keys = {name: name if cells is row else name_key(name) for name in needed}
        if absent := [name for name in needed if keys[name] not in cells]:
            raise SeuilError("row_lacks_columns", names=absent, name=absent[0])
        for column in self.quantities:
            cell = cells.get(keys.get(column.name, column.name))
            if type(cell) in (bool, list, dict):
                is_feature = column in self.model.pipeline.scorer.features
                takes_booleans = is_feature and (column.format is None or getattr(column.format, "flags", False))
                if not (isinstance(cell, bool) and takes_booleans):
                    place = say("place_cell", column=column.name)
                    raise SeuilError(f"cell_not_a_{column.quantity}", place=place, value=json.dumps(cell))


class WatchedFile:
    """`current` is always a whole model: a new file takes its place only once it has loaded and answered."""

    def __init__(self, path: Path, load: Callable[[Path], FittedModel], tell: Callable[[Message], None]) -> None:
        self._path, self._load, self._tell, self._closed = path, load, tell, threading.Event()
        self._seen = self._state()
        self.current = ServedModel.of(load(path))
        self.problem: Message | None = None  # why the file is not the model in use
        threading.Thread(target=self._watch, daemon=True).start()

    def close(self) -> None:
        """Stop watching."""
        self._closed.set()

    def _state(self) -> tuple[int, ...] | None:
        with suppress(OSError):
            about = self._path.stat()
            return about.st_ino, about.st_size, about.st_mtime_ns, about.st_ctime_ns
        return None

    def _watch(self) -> None:
        while not self._closed.wait(_SECONDS_BETWEEN_LOOKS):
            if (state := self._state()) == self._seen:
                continue
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            if self._state() != state:  # it is still being copied
                continue
            self._seen = state
            try:
                self.current, self.problem = ServedModel.of(self._load(self._path)), None
                self._tell(say("model_reloaded", path=self._path, digest=self.current.digest))
            except Exception as error:  # whatever is wrong with the new file, the service must go on
                self.problem = say(
                    "model_not_reloaded", digest=self.current.digest, why=getattr(error, "message", str(error))
                )
                self._tell(self.problem)
