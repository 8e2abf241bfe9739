"""Which rows a model learnt from, and which were sealed: fingerprints, from which no row can be read back."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seuil.arrays import Bools, Hashes
from seuil.features.columns import Column
from seuil.features.fingerprints import cell_hashes, numbered, row_hashes
from seuil.inputs.labels import Labels, LabelSets
from seuil.io.table import Table
from seuil.kernels.hashing import hash_texts
from seuil.persistence.schema import stored


@dataclass(frozen=True)
class Recognised:
    """For each row, the part that it played; and whether the data are a file that made the model, or a grown one."""

    learnt: Bools
    sealed: Bools
    tuned: Bools
    same_file: bool
    suspected: int = 0  # rows that seem to have made the model, where they cannot be told one by one


@stored("known_rows")
@dataclass(frozen=True)
class KnownRows:
    """The fingerprints of the rows that made a model."""

    columns: tuple[Column, ...]  # whose cells make a fingerprint
    counted: bool  # equal rows are mere coincidence, so they are also told apart by label and by count
    learnt: Hashes
    sealed: Hashes
    tuned: Hashes  # rows that chose only the calibrator and the rule
    novelty: float = 0.0  # if `counted`: the chance that a new row equals none of those, by Good and Turing's estimate

    @classmethod
    def none(cls) -> "KnownRows":
        """For a model that knows none of its rows."""
        empty = np.zeros(0, np.uint64)
        return cls((), False, empty, empty, empty)

    @property
    def used(self) -> Hashes:
        """The fingerprints of all the rows that helped to make the model."""
        return np.concatenate([self.learnt, self.tuned])

    def fingerprints(self, table: Table, truth: Labels | LabelSets) -> Hashes:
        """Each row's fingerprint."""
        if not self.columns:
            return np.zeros(len(table), np.uint64)
        return fingerprints(column_hashes(self.columns, table), truth if self.counted else None)

    def recognise(self, prints: Hashes) -> Recognised:
        """What the model knows of the rows that have these fingerprints."""
        learnt, sealed, tuned = (np.isin(prints, known) for known in (self.learnt, self.sealed, self.tuned))
        if not self.counted:
            most_learnt = 2 * len(np.unique(prints[learnt])) > len(self.learnt)
            most_tuned = 2 * len(np.unique(prints[tuned])) > len(self.tuned)
            return Recognised(learnt, sealed & ~learnt, tuned, most_learnt or most_tuned)
        # Among few possible rows, any large sample holds most of them: then only nearly all of them will do.
        training_file = 100 * (learnt.sum() + sealed.sum()) > 99 * (len(self.learnt) + len(self.sealed))
        tuning_file = 100 * tuned.sum() > 99 * len(self.tuned)
        if not (training_file or tuning_file):
            none = np.zeros(len(prints), np.bool_)
            return Recognised(none, none, none, False, self._beyond_chance(int((learnt | tuned).sum()), len(prints)))
        sealed &= training_file
        return Recognised(learnt & training_file, sealed, tuned & tuning_file & ~sealed, True)

    def absent(self, table: Table) -> list[str]:
        """The columns that it knows rows by and that a table lacks."""
        return [column.name for column in self.columns if not table.has(column.name)]

    def _beyond_chance(self, matches: int, rows: int) -> int:
        """About how many of the rows are not new, when far more of them match than new rows would by chance."""
        excess = matches - rows * (1 - self.novelty)
        noise = np.sqrt(self.novelty * rows * (1 + 2 * rows / (len(self.learnt) + len(self.tuned))))
        return round(excess / self.novelty) if excess > 3 * noise + 1 else 0


def column_hashes(columns: Sequence[Column], table: Table) -> list[Hashes]:
    """The hashes of the cells of some columns."""
    return [cell_hashes(column.name, column.read(table)) for column in columns]


def fingerprints(cells: Sequence[Hashes], truth: Labels | LabelSets | None) -> Hashes:
    """Each row's fingerprint, from the hashes of its cells. With `truth`, equal rows are told apart."""
    return row_hashes(cells) if truth is None else numbered(row_hashes([*cells, label_hashes(truth)]))


def label_hashes(truth: Labels | LabelSets) -> Hashes:
    """A hash of each row's label or labels."""
    names = hash_texts([str(name) for name in truth.names])
    return names[truth.codes] if isinstance(truth, Labels) else np.asarray(truth.flags @ names)
