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
    """Rows are known by `columns`. Where equal rows are mere coincidence (`counted`), also by label and by count."""

    columns: tuple[Column, ...]
    counted: bool
    learnt: Hashes
    sealed: Hashes
    tuned: Hashes  # rows that chose only the calibrator and the rule
    novelty: float = 0.0  # if `counted`: the chance that a new row equals none of those, by Good and Turing's estimate

    @classmethod
    def blank(cls) -> "KnownRows":
        """That of a model that knows none of its rows."""
        none = np.zeros(0, np.uint64)
        return cls((), False, none, none, none)

    def prints(self, table: Table, truth: Labels | LabelSets) -> Hashes:
        """Each row's fingerprint."""
        cells = [cell_hashes(column.name, column.read(table, quietly=True)) for column in self.columns]
        if not cells:
            return np.zeros(len(table), np.uint64)
        return fingerprints(cells, truth if self.counted else None)

    def recognise(self, prints: Hashes) -> Recognised:
        """What the model knows of some rows."""
        learnt, sealed, tuned = (np.isin(prints, known) for known in (self.learnt, self.sealed, self.tuned))
        if not self.counted:
            same = 2 * len(np.unique(prints[learnt])) > len(self.learnt) or 2 * len(np.unique(prints[tuned])) > len(
                self.tuned
            )
            return Recognised(learnt, sealed & ~learnt, tuned, same)
        # Among few possible rows, any large sample holds most of them: then only nearly all of them will do.
        training = 100 * (learnt.sum() + sealed.sum()) > 99 * (len(self.learnt) + len(self.sealed))
        tuning = 100 * tuned.sum() > 99 * len(self.tuned)
        if not (training or tuning):
            # New rows match by chance; many more matches than that mean that some are not new.
            rows, excess = len(prints), int((learnt | tuned).sum()) - len(prints) * (1 - self.novelty)
            noise = np.sqrt(self.novelty * rows * (1 + 2 * rows / (len(self.learnt) + len(self.tuned))))
            none = np.zeros(rows, np.bool_)
            return Recognised(none, none, none, False, round(excess / self.novelty) if excess > 3 * noise + 1 else 0)
        sealed &= training
        return Recognised(learnt & training, sealed, tuned & tuning & ~sealed, True)

    def absent(self, table: Table) -> list[str]:
        """The columns that it knows rows by and that a table lacks."""
        return [column.name for column in self.columns if not table.has(column.name)]


def fingerprints(cells: Sequence[Hashes], truth: Labels | LabelSets | None) -> Hashes:
    """From the hashes of cells; with `truth`, equal rows are told apart."""
    return row_hashes(cells) if truth is None else numbered(row_hashes([*cells, label_hashes(truth)]))


def label_hashes(truth: Labels | LabelSets) -> Hashes:
    """A hash of each row's label or labels."""
    names = hash_texts([str(name) for name in truth.names])
    return names[truth.codes] if isinstance(truth, Labels) else np.asarray(truth.flags @ names)
