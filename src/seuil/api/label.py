"""What the command `label` does: a sitting at which a person labels rows, while a model learns what to ask next."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

from seuil.api.keywords import ReadingKeywords, read_options
from seuil.arrays import ColumnNames, Label
from seuil.errors import SeuilError, WarningLog
from seuil.inputs.options import typed_number
from seuil.io import writer
from seuil.io.atomic import reserve_destination
from seuil.io.class_lists import ClassesLike
from seuil.io.document_text import is_document
from seuil.io.frames import Data
from seuil.labelling import views
from seuil.labelling.background import BackgroundTutor
from seuil.labelling.draws import PACE_FOR_A_PROMISE, USUAL_PACE
from seuil.labelling.heap import read_heap
from seuil.labelling.journal import Journal
from seuil.labelling.next_command import train_command
from seuil.labelling.session import Session, journal_path
from seuil.labelling.tutor import Tutor
from seuil.labelling.views import View
from seuil.messages import Message, say
from seuil.persistence.overwrite_guard import guarding
from seuil.pipeline.target import LabelOptions
from seuil.training.column_plan import ColumnRoles
from seuil.training.decision_stage import DecisionOptions
from seuil.training.options import ColumnOptions, ExtraOptions, ModelOptions, SplitOptions, TrainOptions

# The values that each request of the page has, with their types.
_REQUESTS: dict[str, dict[str, Any]] = {
    "answer": {"key": str, "labels": list | None, "seen": int, "group": list},
    "undo": {"number": int},
    "add": {"name": str},
    "rename": {"name": str, "to": str},
    "only_draws": {"wanted": bool},
}


@dataclass(frozen=True)
class Labelling:
    """An open sitting. Its methods may be called from any thread."""

    session: Session
    warnings: list[Message]
    _data: Data
    _options: TrainOptions

    def page(self) -> View:
        """The item to answer, the classes, and the figures."""
        with self.session.lock:
            return views.page_view(self.session, self._options.decisions.confidence)

    def figures(self) -> View:
        """What changes while the model learns."""
        with self.session.lock:
            return views.figures_view(self.session, self._options.decisions.confidence)

    def item(self, key: str) -> View:
        """An item of the history."""
        with self.session.lock:
            return views.item_view(self.session, key)

    def history(self, search: str, count: int) -> View:
        """The latest answers that match a search."""
        with self.session.lock:
            return views.history_view(self.session, search, count)

    def original(self, key: str) -> Path | None:
        """An item's document, if it has one that is still there. No other file can be named."""
        row, heap = self.session.row_of.get(key), self.session.heap
        file = heap.files[row] if row is not None and heap.documents else None
        return file if file is not None and is_document(file) and file.is_file() else None

    def do(self, request: Mapping[str, Any]) -> View:
        """Carry out a request, and give the page as it then is. The request is on disk by then."""
        kind, token, session = request.get("do"), request.get("token"), self.session
        if not isinstance(kind, str) or kind not in _REQUESTS or not (isinstance(token, str) and token.isascii()):
            raise SeuilError("bad_request")
        values = {name: request.get(name) for name in _REQUESTS[kind]}
        for name, value in values.items():
            if not isinstance(value, _REQUESTS[kind][name]) or (
                isinstance(value, list) and set(map(type, value)) - {str}
            ):
                raise SeuilError("bad_request")
        actions = {
            "answer": session.answer,
            "undo": session.undo,
            "add": session.add_class,
            "rename": session.rename_class,
        }
        with session.lock:
            if kind == "only_draws":
                session.only_draws = bool(values["wanted"])
            else:
                actions[kind](token, **values)  # type: ignore[operator]
            return self.page()

    def ending(self) -> View:
        """Where the labels are, and the command to run next."""
        with self.session.lock:
            self.session.save()
            code = "labels_saved" if self.session.heap.queue is None else "review_labels_saved"
            saved = say(code, count=self.session.counts().total(), path=self.session.file.path)
            command = train_command(self.session, self._data, self._options)
            saved = self.session.problems.get("output", saved)
            return {"caution": views.readiness(self.session), "saved": saved, "command": command}


@contextmanager
def labelling(
    data: Data,
    out: str | os.PathLike[str],
    *,
    classes: ClassesLike | None = None,
    target: str | None = None,
    multilabel: bool = False,
    positive: Label | None = None,
    require: str | Iterable[str] | None = None,
    random_share: float | str | None = None,
    embeddings: str | os.PathLike[str] | None = None,
    documents: str | None = None,
    ignore: ColumnNames | None = None,
    use: ColumnNames | None = None,
    type: ColumnRoles | None = None,
    confidence: float = 0.95,
    seed: int = 0,
    ocr: bool | None = None,
    **reading: Unpack[ReadingKeywords],
) -> Iterator[Labelling]:
    """Open a sitting, or resume the one whose output is `out`. The other options are those of `train`."""
    options = TrainOptions(
        LabelOptions(target, positive, multilabel),
        DecisionOptions(require=require, confidence=confidence, seed=seed),
        ModelOptions(embeddings=embeddings),
        ColumnOptions(documents, ignore, use, type),
        SplitOptions(),
        read_options(labelling, reading, ocr=ocr),
        ExtraOptions(classes),
    )
    options.check()
    pace, path, warnings = PACE_FOR_A_PROMISE if require else USUAL_PACE, Path(out), WarningLog()
    if random_share is not None:
        if not 0 < (share := typed_number(random_share) or 0) <= 1:
            raise SeuilError("bad_random_share", value=random_share)
        pace = replace(pace, random=share)
    writer.check_format(path)
    if path.exists() and not path.is_file():
        raise SeuilError("bad_destination", path=path)
    with guarding():
        reserve_destination(path)
        heap = read_heap(data, options, warnings)
    with ExitStack() as stack:
        is_new = not journal_path(path).exists()
        journal = Journal(journal_path(path))
        stack.callback(journal.close)
        try:
            session = Session(heap, journal, path, pace, seed, warnings)
        except SeuilError:
            if is_new:
                stack.close()
                journal_path(path).unlink()
            raise
        if heap.queue is None:
            tutor = BackgroundTutor(Tutor.of(heap, session.draws, options, warnings), session.hear)
            stack.callback(tutor.close)
            session.on_change = tutor.tell
            tutor.tell(session.labelled())
        yield Labelling(session, list(warnings), data, options)
