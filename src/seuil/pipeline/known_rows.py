"""What a model keeps of the rows that made it: fingerprints of whole rows, match keys and means, but no cell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from seuil.arrays import Hashes
from seuil.features.columns import Column
from seuil.features.fingerprints import row_hashes
from seuil.features.tolerant_cells import FINEST, CellReader
from seuil.inputs.labels import Labels, LabelSets
from seuil.io.table import Table
from seuil.kernels.hashing import hash_texts
from seuil.persistence.schema import stored
from seuil.pipeline.column_means import ColumnMeans
from seuil.pipeline.hash_split import HashSplit
from seuil.pipeline.match_keys import MatchKey, Part


@stored("known_rows")
@dataclass(frozen=True)
class KnownRows:
    """The rows that made a model. A model of format 1 has their fingerprints alone."""

    columns: tuple[Column, ...]  # whose cells make a fingerprint
    counted: bool  # equal rows are mere coincidence, so they are also told apart by label and by count
    learnt: Hashes
    sealed: Hashes
    tuned: Hashes  # rows that chose only the calibrator and the rule
    novelty: float = 0.0  # if `counted`: the chance that a new row equals none of those, by Good and Turing's estimate
    folded: bool = False  # whether fingerprints set the case and spelling of cells aside
    keys: tuple[MatchKey, ...] = ()
    training_means: ColumnMeans | None = None
    tuning_means: ColumnMeans | None = None
    added: int = 0  # of the learnt rows: those that a test of the training file does not meet, such as corrections
    hash_split: HashSplit | None = None  # in place of `learnt` and `sealed`, for a model that a cluster trained

    @classmethod
    def none(cls) -> "KnownRows":
        """For a model that knows none of its rows."""
        empty = np.zeros(0, np.uint64)
        return cls((), False, empty, empty, empty)

    def without_tuned(self) -> "KnownRows":
        """What is known of the training file alone."""
        keys = tuple(key for key in self.keys if key.part != "tuned")
        return replace(self, tuned=self.tuned[:0], keys=keys, tuning_means=None)

    @property
    def seals(self) -> bool:
        """Whether training sealed some rows."""
        return bool(len(self.sealed) or (self.hash_split and self.hash_split.sealed_share))

    @property
    def has_learnt(self) -> bool:
        """Whether it knows of rows that a model learnt."""
        return bool(len(self.learnt) or self.hash_split)

    @property
    def by_part(self) -> dict[Part, Hashes]:
        """The fingerprints of each part."""
        return {"learnt": self.learnt, "tuned": self.tuned, "sealed": self.sealed}

    @property
    def column_names(self) -> list[str]:
        """Every column that helps to recognise a row."""
        of_keys = [column for key in self.keys for column in key.columns]
        of_keys += self.hash_split.columns if self.hash_split else ()
        return list(dict.fromkeys(column.name for column in (*self.columns, *of_keys)))

    @property
    def counted_id(self) -> Column | None:
        """If rows are `counted` and all had a named id: its column, which tells them apart better than any count."""
        keys = [key for key in self.keys if key.kind == "id"]
        rows = len(self.learnt) + len(self.tuned) + len(self.sealed)
        complete = self.counted and keys and sum(key.hashes.count for key in keys) >= rows
        return keys[0].columns[0] if complete else None

    def absent(self, table: Table) -> list[str]:
        """The columns that a table lacks, among those of the fingerprints, the named ids and the groups."""
        named = [key.columns[0] for key in self.keys if key.kind in ("id", "group")]
        named += self.hash_split.columns if self.hash_split else ()
        return list(dict.fromkeys(c.name for c in (*self.columns, *named) if not table.has(c.name)))

    def patterns(self, reader: CellReader, truth: Labels | LabelSets) -> Hashes:
        """A hash of each row, with its label if rows are `counted`. Unless they are, it is the row's fingerprint."""
        columns = [column for column in self.columns if reader.table.has(column.name)]
        if not columns:
            return np.zeros(len(reader.table), np.uint64)
        cells = column_hashes(columns, reader, self.folded)
        return row_hashes([*cells, label_hashes(truth)] if self.counted else cells)


def column_hashes(columns: Sequence[Column], reader: CellReader, folded: bool = False) -> list[Hashes]:
    """The hashes of the cells of some columns."""
    return [reader.cells(column, FINEST).hashes if folded else reader.exact(column) for column in columns]


def label_hashes(truth: Labels | LabelSets) -> Hashes:
    """A hash of each row's label or labels."""
    names = hash_texts([str(name) for name in truth.names])
    return names[truth.codes] if isinstance(truth, Labels) else np.asarray(truth.flags @ names)
