"""The output of `label`: each labelled row with how it was chosen, and beside it the list of classes."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from seuil.errors import SeuilError, WarningLog
from seuil.io.atomic import replacing
from seuil.io.reader import read_table
from seuil.io.selection import CHOSEN, HELD_BACK, ITEM, RANDOM, SKIPPED, how_chosen, written_lists
from seuil.io.table import as_text
from seuil.io.writer import write_table
from seuil.labelling.answers import Answer, Answers
from seuil.labelling.heap import Heap
from seuil.persistence.overwrite_guard import guarding
from seuil.pipeline.target import Target
from seuil.training.correction_files import answers_of


@dataclass
class LabelsFile:
    """It is written anew after each answer. The journal is what counts, but edits to the file are taken back."""

    path: Path
    heap: Heap
    row_of: Mapping[str, int]  # by key

    def __post_init__(self) -> None:
        self.cells = self.heap.written_cells(self.path.absolute().parent)
        self._classes = ""

    @property
    def classes_path(self) -> Path:
        """Where the classes are listed, as `--classes` reads them."""
        return self.path.with_name(f"{self.path.stem}.classes.json")

    def digest(self) -> str | None:
        """Of the file as it is now, if there is one."""
        return hashlib.sha256(self.path.read_bytes()).hexdigest() if self.path.is_file() else None

    def write(self, answers: Answers) -> None:
        """An item that was skipped is left out, unless it was drawn at random: `train` must know of those."""
        kept = [(k, a) for k, a in answers.by_key.items() if a.labels is not None or a.way in (RANDOM, HELD_BACK)]
        present, gone = ([own for own in kept if (own[0] in self.row_of) == flag] for flag in (True, False))
        frame = self.cells[np.array([self.row_of[key] for key, _ in present], np.int64)]
        if gone:
            frame = pl.concat([frame, pl.DataFrame([dict(answer.cells or {}) for _, answer in gone], frame.schema)])
        keys, own = [key for key, _ in present + gone], [answer for _, answer in present + gone]
        if self.heap.multilabel:
            labels = written_lists(answer.labels for answer in own)
        else:
            labels = pl.Series([answer.labels and answer.labels[0] for answer in own], dtype=pl.String)
        ways = pl.Series(CHOSEN, [SKIPPED if a.labels is None else a.way or None for a in own], pl.String)
        frame = frame.hstack([labels.alias(self.heap.target), ways, pl.Series(ITEM, keys, pl.String)])
        write_table([frame], self.path, self.heap.table)
        if self.heap.has_text:
            self._write_classes(answers)

    def read(self, answers: Answers, warnings: WarningLog) -> dict[str, Answer]:
        """The answers that the file holds now, by key."""
        try:
            with guarding():  # it is no input of the work, which is to replace it
                table = read_table(self.path, warnings)
        except SeuilError as error:
            if error.message.code not in ("header_only", "empty_file"):
                raise
            return {}
        if not all(map(table.has, (ITEM, CHOSEN, self.heap.target))):
            raise SeuilError("out_is_other_file", path=self.path)
        target = Target((table.find(self.heap.target),), self.heap.multilabel)
        labels = answers_of(target, table, warnings, list(answers.classes))
        names = [name for name in self.cells.columns if table.has(name)]
        cells = pl.DataFrame([as_text(table[name]).alias(name) for name in names]).iter_rows(named=True)
        return {
            key: Answer(None if own is None else tuple(own), HELD_BACK if way == SKIPPED else way, cells=row)
            for key, own, way, row in zip(as_text(table[ITEM]), labels, how_chosen(table), cells, strict=True)
            if key is not None
        }

    def _write_classes(self, answers: Answers) -> None:
        listed = {
            name: {"description": own.description, "examples": own.examples} for name, own in answers.classes.items()
        }
        if (text := json.dumps(listed, ensure_ascii=False, indent=1)) != self._classes:
            with replacing(self.classes_path) as file:
                file.write(text.encode())
            self._classes = text
