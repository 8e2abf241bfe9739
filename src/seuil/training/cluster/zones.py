"""The part that each row plays on a cluster. It follows from hashes of the row alone, so every pass finds the same."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from seuil.arrays import Array, Bools, Hashes, Label
from seuil.errors import WarningLog
from seuil.features.columns import Column, Flaw
from seuil.features.fingerprints import distinctive, occurrences
from seuil.features.tolerant_cells import CellReader
from seuil.inputs.label_counts import LabelCounts
from seuil.inputs.labels import Labels, LabelSets
from seuil.io.table import Table
from seuil.kernels.hashing import mix
from seuil.pipeline.hash_split import HashSplit, shares_of
from seuil.pipeline.known_rows import label_hashes
from seuil.pipeline.target import Target
from seuil.training.split import PROMISE_SHARE

SEALED, VALIDATION, PROMISE, LEARNT = range(4)

_MOST_VALIDATION = 0.2  # of the unsealed rows
_LEAST_OF_GROUPS = 0.1  # that validate, or certify: a few groups may hold many rows
_CLASS_ROWS = 30  # that the sample should have of each class
_STOCK = 0.02  # a text that this share of the rows have is a stock phrase, and no document


@dataclass(frozen=True)
class ZonedRows:
    """The usable rows of a batch."""

    reader: CellReader
    labels: Labels | LabelSets
    places: Hashes
    draws: Hashes  # another hash of each row, which does not follow its unit
    zones: Array
    sampled: Bools  # the unsealed rows that one process is handed


@dataclass(frozen=True)
class Zones:
    """After the sealed places come those that validate, those that certify promises, and those that are learnt."""

    split: HashSplit
    target: Target
    spellings: list[Label]
    widths: tuple[float, float]  # of the zones of validation and of promises, as shares of all the places
    size: int  # about how many rows the sample has of each zone
    class_chances: dict[str, float]  # that a learnt row of a rare class is in the sample

    @classmethod
    def of(cls, split: HashSplit, target: Target, labels: LabelCounts, size: int, promised: bool) -> Self:
        """Zones that give the sample its size, or as much of it as the shares of one machine allow."""
        unsealed = 1 - split.sealed_share
        wanted = max(size / split.rows, _LEAST_OF_GROUPS * unsealed if target.groups else 0)
        promise = min(wanted, PROMISE_SHARE * unsealed) if promised else 0.0
        chances = {str(name): _CLASS_ROWS / max(1, counts[0]) for name, counts in labels.truth.items()}
        widths = min(wanted, _MOST_VALIDATION * (unsealed - promise)), promise
        return cls(split, target, list(labels.truth), widths, size, chances)

    def read(self, table: Table, warnings: WarningLog) -> ZonedRows:
        """Place the rows of a batch."""
        table, labels, _ = self.target.usable(table, warnings, self.spellings, to_learn=True)
        reader = CellReader(table)
        fingerprints = self.split.fingerprints(reader, label_hashes(labels))
        places, draws = self.split.places(reader, fingerprints), mix(fingerprints)
        edges, shares = np.cumsum([self.split.sealed_share, *self.widths]), shares_of(places)
        zones = np.add.reduce([shares >= edge for edge in edges], dtype=np.int8)
        widths = np.array([np.inf, *self.widths, 1 - edges[-1]])
        chances = (self.size / self.split.rows / np.maximum(widths, 1e-300))[zones]
        of_class = np.array([self.class_chances.get(str(name), 1.0) for name in labels.names])
        rare = (
            of_class[labels.codes] if isinstance(labels, Labels) else (labels.flags * of_class).max(axis=1, initial=0)
        )
        sampled = shares_of(draws) < np.where(zones == LEARNT, np.maximum(chances, rare), chances)
        return ZonedRows(reader, labels, places, draws, zones, sampled)


def choose_split(
    table: Table, roles: Sequence[tuple[Column, Flaw | None]], target: Target, rows: int, share: float, seed: int
) -> HashSplit:
    """What keeps rows together, from a sample of so many: their group, their id, their text, or else their cells."""
    reader = CellReader(table)
    readable = [column for column, flaw in roles if flaw != "unsupported"]
    content = [column for column, flaw in roles if flaw is None] or readable
    is_distinctive = distinctive(list(map(reader.exact, content)), rows)
    texts = [column for column in content if column.role == "text"]
    texts = [column for column in texts if len(content) == 1 or not _has_stock_phrase(reader, column)]
    unit = max(texts, key=lambda column: reader.values(column).str.len_chars().sum(), default=None)
    names = [target.groups, target.id]
    if unit is None and not is_distinctive:
        names += [column.name for column, flaw in roles if flaw == "identifier"]
    if name := next(filter(None, names), None):
        unit = Column(name, "category")
    return HashSplit(tuple(content), unit, not is_distinctive, seed, share, rows, np.zeros(0, np.uint64))


def _has_stock_phrase(reader: CellReader, column: Column) -> bool:
    filled = reader.exact(column)[(reader.values(column) != "").to_numpy()]
    return bool(occurrences(filled).max(initial=0) > _STOCK * len(reader.table))
