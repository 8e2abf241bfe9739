"""What the command `serve` does, apart from HTTP: answer rows from a watched model file, and describe it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seuil.api.classifier import load, reason_count
from seuil.errors import SeuilError
from seuil.kernels.jit import Kernel
from seuil.messages import Message
from seuil.prediction.answer_log import AnswerLog
from seuil.prediction.served_model import ServedModel, WatchedFile

Json = dict[str, Any]
_LISTED_VALUES = 100


@dataclass(frozen=True)
class Asked:
    """What a caller wants beside the decisions."""

    explain: bool
    reasons: int | None
    lang: str


class Service:
    """Its methods may be called from any thread."""

    def __init__(self, model: Path, log: Path | None, tell: Callable[[Message], None]) -> None:
        Kernel.eager = True
        self._file = WatchedFile(model, lambda path: load(path)._fitted, tell)
        self._log = None if log is None else AnswerLog(log, tell)

    def close(self) -> None:
        """Stop watching the file."""
        self._file.close()

    @property
    def is_quick(self) -> bool:
        """Whether one row takes about a millisecond, which it does not with a sentence encoder."""
        encoder = getattr(self._file.current.model.pipeline.scorer, "encoder", None)
        return encoder is None or not any(map(encoder.sentences, range(len(encoder.parts))))

    def health(self) -> Json:
        """The model in use, and why it is not that of the file, if it is not."""
        problem = self._file.problem
        return {"status": "ok", "digest": self._file.current.digest, "model_file": problem and problem.code}

    def predict(self, rows: Sequence[tuple[object, Path | None]], asked: Asked) -> list[Json]:
        """For each row, with any document: its answer, or else an `error`. One model answers them all."""
        served, answers, logged = self._file.current, [], []
        reasons = reason_count(asked.explain, asked.reasons)
        for row, document in rows:
            try:
                answer, cells = served.answer(row, document, explain=asked.explain, reasons=reasons, lang=asked.lang)
            except SeuilError as error:
                answer, cells = {"error": as_error(error.message, asked.lang, 422), "digest": served.digest}, None
            answers.append(answer)
            if cells is not None:
                logged.append((answer, cells))
        if self._log is not None:
            self._log.add(served, logged)
        return answers

    def description(self) -> Json:
        """What the model reads and gives."""
        served = self._file.current
        model = served.model
        return {
            "digest": served.digest,
            "task": model.space.task,
            "classes": list(model.space.classes),
            "positive": model.space.positive_class,
            "actions": list(model.pipeline.rule.actions),
            "columns": [_column(served, name, role) for name, role in served.roles.items()],
            "documents": served.text_column is not None,
            "example": served.example,
            "rule": model.pipeline.rule.to_dict(),
            "calibrated": model.is_measured,
            "version": model.version,
            "created": model.created,
        }


def as_error(message: Message, lang: str, status: int) -> Json:
    """A refusal, with the column that it is about, if it is about one."""
    place = message.values.get("place")
    columns = [place.values.get("column")] if isinstance(place, Message) else []
    if isinstance(place, Message) and isinstance(whole := place.values.get("whole"), Message):
        columns.append(whole.values.get("column"))
    columns.append(message.values.get("name") if message.code in ("row_lacks_columns", "send_the_document") else None)
    return {
        "status": status,
        "code": message.code,
        "message": message.text(lang),
        "column": next(filter(None, columns), None),
    }


def _column(served: ServedModel, name: str, role: str) -> Json:
    values = {"values": served.values(name)[:_LISTED_VALUES]} if role == "category" else {}
    return {"name": name, "role": role, "required": name in served.model.inputs, **values}
