"""The log of tests. Trying many models on the same rows and keeping the best turns those rows into validation rows."""

import hashlib
import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from seuil.arrays import Hashes
from seuil.errors import WarningLog
from seuil.evaluation.evaluation_result import EvaluationResult, as_json
from seuil.features.fingerprints import frame_hashes
from seuil.persistence.overwrite_guard import check_output, guarding, note_input
from seuil.pipeline.fitted_model import FittedModel

LOG_NAME = "seuil-tests.log"
_LINE_FORMAT = 2  # a line of format 1 has no such key
_SKETCH = 64
_LOGGED = ("cost", "accuracy", "f1", "f1_macro", "roc_auc", "roc_auc_macro", "log_loss")


@dataclass(frozen=True)
class _Line:
    """What tells the model and the rows of an earlier test."""

    model: str
    cells: str
    sketch: frozenset[str]
    line_format: int


@dataclass(frozen=True)
class TestedRows:
    """The rows of a test. Models that read other columns fingerprint them differently, so all their cells count too."""

    source: str
    frame: pl.DataFrame
    sketch: Hashes

    @cached_property
    def cells(self) -> str:
        """A hash of all the cells, whatever the order of the rows."""
        return _digest(np.sort(frame_hashes(self.frame)))

    @cached_property
    def sketch_as_text(self) -> list[str]:
        """The sketch as the log holds it."""
        return [f"{value:016x}" for value in self.sketch.tolist()]

    def are_those_of(self, line: _Line) -> bool:
        """Whether an earlier test had most of these rows."""
        if 2 * len(line.sketch.intersection(self.sketch_as_text)) > len(self.sketch):
            return True
        return line.cells == (self._cells_in_format_1 if line.line_format == 1 else self.cells)

    @cached_property
    def _cells_in_format_1(self) -> str:
        """Format 1 used Polars' own hash, which matches only under the version of Polars that wrote it."""
        return _digest(self.frame.hash_rows(0).sort().to_numpy())


@dataclass(frozen=True)
class TestLog:
    """A log's file, and the name of the model's own file if it has one."""

    path: Path
    model_file: str | None = None

    @classmethod
    def beside(cls, model_path: Path) -> Self:
        """The log in a model file's folder."""
        return cls(model_path.with_name(LOG_NAME), model_path.name)

    def record(
        self,
        model: FittedModel,
        rows: TestedRows,
        result: EvaluationResult,
        warnings: WarningLog,
        compared_with: Collection[str] = (),
    ) -> int:
        """Add a line, and count the other models that the log shows on the same rows.

        `compared_with` holds the digests of the models that this one is openly compared with, which do not count.
        """
        check_output(self.path)
        with guarding():  # a report may not replace the log, but the next model's line may be added to it
            note_input(self.path)
        digest = model.pipeline.digest()
        earlier = (line for line in self._lines() if line.model not in (digest, *compared_with))
        others = {line.model for line in earlier if rows.are_those_of(line)}
        entry = {
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "file": self.model_file,
            "data": rows.source,
            "rows": result.rows,
            "figures": {name: result.metrics[name].value for name in _LOGGED if name in result.metrics},
            "model": digest,
            "cells": rows.cells,
            "sketch": rows.sketch_as_text,
            "format": _LINE_FORMAT,
        }
        try:
            with self.path.open("a", encoding="utf-8") as log:
                log.write(json.dumps(as_json(entry, "en", True)) + "\n")
        except OSError as error:
            warnings.add("log_not_written", path=str(self.path), why=error.strerror)
        if others:
            warnings.add("rows_already_tested", count=len(others))
        return len(others)

    def _lines(self) -> list[_Line]:
        lines = []
        with suppress(OSError):
            for text in self.path.read_text(encoding="utf-8", errors="replace").splitlines():
                with suppress(ValueError, TypeError, KeyError):  # a line cut short, or edited by hand
                    entry = json.loads(text)
                    lines.append(
                        _Line(str(entry["model"]), entry["cells"], frozenset(entry["sketch"]), entry.get("format", 1))
                    )
        return lines


def sketch_of(fingerprints: Hashes) -> Hashes:
    """The smallest fingerprints: a sample of the rows that two sets can be compared by."""
    return np.unique(fingerprints[fingerprints > 0])[:_SKETCH]


def _digest(hashes: Hashes) -> str:
    return hashlib.sha256(hashes.astype("<u8").tobytes()).hexdigest()[:16]
