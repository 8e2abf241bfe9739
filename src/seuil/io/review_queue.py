"""Rows that wait for a person's answer, with all that is needed to learn from them once they have one."""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Self

import numpy as np
import polars as pl

from seuil.arrays import Floats
from seuil.errors import SeuilError
from seuil.io.documents import Documents, encodable
from seuil.io.table import DateOrder, Notation, ReadOptions, Table, as_text
from seuil.io.written_cells import each_column, for_json

FORMAT = 1
_LIKELIEST = 3
_MOST_BYTES = 2_000_000_000


@dataclass(frozen=True)
class QueueHeader:
    """What holds for all the rows of a queue. Its fields are part of the review sheet's format."""

    classes: list[str]
    multilabel: bool
    target: str
    shown: list[str]  # the columns that a person goes by
    paths: str | None = None  # the column of the documents' paths, which are absolute
    text: str | None = None  # the column of their texts
    model: str | None = None  # the file of the model that doubted the rows
    # How the rows' file spelt its numbers and dates, which a few of its rows may not show.
    separator: str | None = None
    decimal: str | None = None
    dates: DateOrder | None = None
    marks: dict[str, str] = field(default_factory=dict)

    @property
    def documents(self) -> Documents | None:
        """The columns of the documents, if the rows are such."""
        return None if self.paths is None or self.text is None else Documents(self.paths, self.text, "reader")


@dataclass(frozen=True)
class ReviewQueue:
    """The rows' cells as text, with the columns that say how each was chosen; and each row's likeliest classes."""

    header: QueueHeader
    cells: pl.DataFrame
    likeliest: list[list[str]]
    numbers: list[int]  # of the rows in their source, from 1

    def __len__(self) -> int:
        return self.cells.height

    def table(self, source: str) -> Table:
        """The rows, to be read as their own file was."""
        own = self.header
        options = ReadOptions(decimal=own.decimal, dates=own.dates)
        return Table(self.cells, source, options, own.separator, notation=Notation(marks=dict(own.marks)))

    def packed(self, extra: dict[str, object]) -> str:
        """The queue and some other values, in characters that no spreadsheet alters."""
        content = {"format": FORMAT, "header": asdict(self.header), "cells": self.cells.to_dict(as_series=False)}
        content |= {"likeliest": self.likeliest, "numbers": self.numbers, "extra": extra}
        return b64encode(zlib.compress(json.dumps(content).encode())).decode()

    @classmethod
    def unpacked(cls, text: str, source: str) -> tuple[Self, dict[str, list[str]]]:
        """A queue and the other values, from what `packed` gave."""
        try:
            content = json.loads(zlib.decompressobj().decompress(b64decode(text), _MOST_BYTES))
            if content["format"] > FORMAT:
                raise SeuilError("from_later_release", source=source)
            cells = pl.DataFrame(content["cells"], dict.fromkeys(content["cells"], pl.String))
            queue = cls(QueueHeader(**content["header"]), cells, content["likeliest"], content["numbers"])
            return queue, content["extra"]
        except SeuilError:
            raise
        except (ValueError, LookupError, TypeError, zlib.error):
            raise SeuilError("review_sheet_damaged", source=source) from None


def likeliest_classes(chances: Floats, classes: Sequence[str], multilabel: bool) -> list[str]:
    """A few classes from the likeliest down; in multilabel, with all those that probably apply. Empty for a NaN."""
    count = max(_LIKELIEST, int((chances > 0.5).sum())) if multilabel else _LIKELIEST
    return [] if np.isnan(chances).any() else [classes[k] for k in np.argsort(-chances, kind="stable")[:count]]


def text_cells(frame: pl.DataFrame) -> pl.DataFrame:
    """A frame with every cell as the text that a model reads in it."""
    return each_column(frame, lambda column: column if column.dtype == pl.String else as_text(for_json(column)))


def with_absolute_paths(table: Table, documents: Documents) -> pl.DataFrame:
    """A table's cells, with its documents named so that they are found from any folder."""
    paths = [encodable(file.absolute().as_posix()) for file in documents.files(table)]
    return table.frame.with_columns(pl.Series(table.find(documents.paths), paths, pl.String))
