"""Which rows a model learnt from, and which were sealed: fingerprints, from which no row can be read back."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seuil.arrays import Bools, Hashes
from seuil.features.columns import Column
from seuil.features.fingerprints import cell_hashes, numbered, row_hashes
from seuil.files.table import Table
from seuil.inputs.labels import Labels, LabelSets
from seuil.kernels.hashing import hash_texts


@dataclass(frozen=True)
class Memory:
    """Rows are known by `columns`. Where equal rows are mere coincidence (`counted`), also by label and by count."""

    columns: tuple[Column, ...]
    counted: bool
    learnt: Hashes
    sealed: Hashes

    @classmethod
    def blank(cls) -> "Memory":
        """That of a model that knows none of its rows."""
        return cls((), False, np.zeros(0, np.uint64), np.zeros(0, np.uint64))

    def prints(self, table: Table, truth: Labels | LabelSets) -> Hashes:
        """Each row's fingerprint."""
        cells = [cell_hashes(column.name, column.read(table, quietly=True)) for column in self.columns]
        if not cells:
            return np.zeros(len(table), np.uint64)
        return fingerprints(cells, truth if self.counted else None)

    def recognise(self, prints: Hashes) -> tuple[Bools, bool]:
        """The rows that were learnt, and whether these data are the training file or a grown one."""
        seen = np.isin(prints, self.learnt)
        held = len(np.unique(prints[seen])) / max(len(self.learnt), 1)
        if not self.counted:
            return seen, held > 0.5
        # Among few possible rows, any large sample holds most of them: then only nearly all of them will do.
        return seen, bool(np.isin(np.concatenate([self.learnt, self.sealed]), prints).mean() > 0.99)


def fingerprints(cells: Sequence[Hashes], truth: Labels | LabelSets | None) -> Hashes:
    """From the hashes of cells; with `truth`, equal rows are told apart."""
    return row_hashes(cells) if truth is None else numbered(row_hashes([*cells, label_hashes(truth)]))


def label_hashes(truth: Labels | LabelSets) -> Hashes:
    """A hash of each row's label or labels."""
    names = hash_texts([str(name) for name in truth.names])
    return names[truth.codes] if isinstance(truth, Labels) else np.asarray(truth.flags @ names)
