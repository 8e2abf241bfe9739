"""The first pass of training on a cluster: how many rows there are, their labels, and a few of them to plan by."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from seuil.arrays import Floats
from seuil.errors import SeuilError, WarningLog
from seuil.execution.batches import Position, add_present
from seuil.execution.tables import Tables, on_part
from seuil.inputs.label_counts import LabelCounts
from seuil.io.reader import stack_tables
from seuil.io.table import Notation, Table
from seuil.pipeline.target import Target
from seuil.training.costed_rows import batch_starts

_DRAWN_ROWS, _DRAWN_BYTES = 30_000, 30_000_000


@dataclass(frozen=True)
class Census:
    """The sizes and the labels of some batches, and a random sample of their rows. It adds up over batches."""

    sizes: dict[Position, int]  # the rows of each batch
    size_in_bytes: int
    labels: LabelCounts | None  # of the usable rows, as they are written
    drawn: Table  # a random sample of the usable rows
    draws: Floats

    @classmethod
    def of(cls, tables: Tables, target: Target) -> "Census":
        """Read all the rows."""
        census = tables.batches.reduce(partial(_count, target)).state
        if census is None or census.labels is None:
            raise SeuilError("no_labels", place=tables.place(*target.columns).whole())
        return replace(census, drawn=replace(census.drawn, source=tables.source))

    def __add__(self, other: "Census") -> "Census":
        both = replace(stack_tables([self.drawn, other.drawn]), parts=()), np.append(self.draws, other.draws)
        labels = add_present(self.labels, other.labels)
        return Census(self.sizes | other.sizes, self.size_in_bytes + other.size_in_bytes, labels, *_lowest(*both))

    @property
    def rows(self) -> int:
        """How many rows are usable."""
        return 0 if self.labels is None else int(self.labels.total[0])

    @property
    def row_bytes(self) -> float:
        """The mean size of a row in memory."""
        return max(1.0, self.size_in_bytes / sum(self.sizes.values()))

    @property
    def starts(self) -> dict[Position, int]:
        """The rows before each batch."""
        return batch_starts(self.sizes)


def _count(target: Target, table: Table, at: Position) -> Census:
    usable = on_part(target, partial(target.usable, to_learn=True), True, table, WarningLog())
    size, labels, rows = int(table.frame.estimated_size()), None, np.arange(0)
    if usable is not None:
        labels, rows = LabelCounts.of(usable[1], None, None), usable[2]
    own = replace(table.take(rows), rows=None, lines=None, parts=(), notation=Notation())
    return Census({at: len(table)}, size, labels, *_lowest(own, np.random.default_rng(at).random(len(rows))))


def _lowest(table: Table, draws: Floats) -> tuple[Table, Floats]:
    most = int(min(_DRAWN_ROWS, max(1_000, _DRAWN_BYTES * len(table) / max(1, table.frame.estimated_size()))))
    rows = np.argsort(draws)[:most]
    return replace(table.take(rows), rows=None), draws[rows]
