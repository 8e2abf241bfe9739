"""The rows that a service was sent and its answers, as files that `monitor` reads."""

import errno
import json
import math
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from seuil.errors import SeuilError, write_error
from seuil.io.table import cell_text, name_key
from seuil.messages import Message, say
from seuil.prediction.served_model import ServedModel

TIME = "seuil_time"


class AnswerLog:
    """A file of JSON lines for each day and model. Its columns depend neither on the callers nor on the classes."""

    def __init__(self, folder: Path, tell: Callable[[Message], None]) -> None:
        self._folder, self._tell, self._is_failing = folder, tell, False
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if not os.access(folder, os.W_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        except OSError as error:
            raise write_error(folder, error) from None

    def add(self, served: ServedModel, rows: Iterable[tuple[dict[str, Any], Mapping[str, object]]]) -> None:
        """Answers with their cells. If they cannot be written, that is told once, and callers are still answered."""
        now, model = datetime.now(UTC), served.model
        names = {name: name_key(name) for name in (*served.roles, model.target.id) if name}
        numbers = [column for column in served.quantities if column.quantity == "number"]
        lines, reading = [], model.reading.for_later_data()
        for answer, cells in rows:
            given = {name_key(str(name)): cell for name, cell in cells.items()}
            line = {name: _plain(cells.get(name, given.get(key))) for name, key in names.items()}
            for column in numbers:  # as they were read, since callers may each spell them in their own way
                with suppress(SeuilError):
                    line[column.name] = _plain(column.read_cell(line[column.name], reading))
            decision = answer["decision"]
            line |= {
                TIME: now.strftime("%Y-%m-%dT%H:%M:%SZ"),
                "seuil_digest": served.digest,
                "seuil_decision": "|".join(map(str, decision)) if isinstance(decision, list) else _plain(decision),
                "seuil_status": answer["status"],
                "seuil_reason": answer["reason"],
                "seuil_probabilities": json.dumps({str(name): answer[f"p_{name}"] for name in model.space.classes}),
            }
            lines.append(json.dumps(line) + "\n")
        if lines:
            self._append(self._folder / f"{now:%Y-%m-%d}-{served.digest}.jsonl", "".join(lines).encode())

    def _append(self, path: Path, content: bytes) -> None:
        """In one write, so that lines from several threads or processes do not mix."""
        try:
            with path.open("ab", buffering=0) as file:
                if (written := file.write(content)) < len(content):  # a full disk must leave no half line
                    file.truncate(file.tell() - written)
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            self._is_failing = False
        except OSError as error:
            if not self._is_failing:
                self._tell(say("answers_not_logged", why=write_error(path, error).message))
            self._is_failing = True


def _plain(cell: object) -> object:
    if isinstance(cell, float):
        return cell if math.isfinite(cell) else None
    return (
        cell
        if cell is None or isinstance(cell, str | bool) or (isinstance(cell, int) and abs(cell) < 2**63)
        else cell_text(cell)
    )
