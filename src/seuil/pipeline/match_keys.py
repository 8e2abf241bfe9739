"""Match keys, as in record linkage: hashes of a part of each row, by which it is known again after an edit."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from seuil.arrays import Bools, Hashes, Ints
from seuil.features.columns import Column
from seuil.features.tolerant_cells import CellReader, Precision
from seuil.io.table import Table
from seuil.persistence.schema import stored
from seuil.pipeline.short_hashes import ShortHashes

# The part that a row played. `tuned` rows chose only the calibrator and the rule.
Part = Literal["learnt", "tuned", "sealed"]
PARTS: tuple[Part, ...] = ("learnt", "tuned", "sealed")
# An `id` was named by the user. A `code` and a `numbering` were detected, and the latter may start again in each file.
KeyKind = Literal["cells", "id", "code", "numbering", "group"]

_MOST_PROBES = 64  # of one row under one key


@stored("match_key")
@dataclass(frozen=True)
class MatchKey:
    """The hashes of some columns at some precision, for the rows of one part."""

    kind: KeyKind
    part: Part
    columns: tuple[Column, ...]
    precision: Precision
    hashes: ShortHashes
    chance: float  # that an unrelated row has a given one of those hashes, by equal cells or by a clash of hashes
    # For an identifier: keys of the id with a few other cells, too short to show more than that most rows agree.
    witnesses: "tuple[MatchKey, ...]" = ()

    def __post_init__(self) -> None:
        if not self.columns or not self.hashes.count or not 0 < self.chance <= 1:
            raise ValueError("a key needs columns, hashes and a chance")

    def fits(self, table: Table) -> bool:
        """Whether a table has its columns."""
        return all(table.has(column.name) for column in self.columns)

    def probes(self, reader: CellReader, edited: Bools) -> tuple[Ints, Hashes]:
        """Row numbers, and the hashes to look up for them.

        Each row has one, and those come first. A row that may have been `edited` has one more for each other way in
        which its numbers that lie halfway between two steps can be rounded.
        """
        sums = key_hashes(reader, self.columns, self.precision)
        rows, doublings = np.arange(len(sums)), np.zeros(len(sums), np.int64)
        for column in self.columns:
            cells = reader.cells(column, self.precision)
            halfway = edited & (cells.lower != cells.hashes) & (2**doublings < _MOST_PROBES)
            if halfway.any():
                doublings += halfway
                split = np.flatnonzero(halfway[rows])
                sums = np.concatenate([sums, sums[split] - cells.hashes[rows[split]] + cells.lower[rows[split]]])
                rows = np.concatenate([rows, rows[split]])
        return rows, sums


def key_hashes(reader: CellReader, columns: tuple[Column, ...], precision: Precision) -> Hashes:
    """Each row's hash over some columns."""
    sums = np.zeros(len(reader.table), np.uint64)
    for column in columns:
        sums += reader.cells(column, precision).hashes
    return sums
