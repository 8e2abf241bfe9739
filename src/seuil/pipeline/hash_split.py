"""The split of rows that are too many to remember: a hash of each row gives it a place, and the lowest are sealed."""

from dataclasses import dataclass

import numpy as np

from seuil.arrays import Bools, Floats, Hashes
from seuil.features.columns import Column
from seuil.features.fingerprints import cell_hashes, row_hashes
from seuil.features.tolerant_cells import AS_WRITTEN, CellReader
from seuil.kernels.hashing import mix
from seuil.persistence.schema import stored

SKETCH_SIZE = 200_000

_HELD = 0.25  # a table of which this share was learnt is taken for the training rows, or for a part of them
_NEGLIGIBLE = 0.001
_LEAST_PROBES = 3


@stored("hash_split")
@dataclass(frozen=True)
class HashSplit:
    """What gives a row its place. Rows of one `unit`, such as a group, an id or a text, have the same one."""

    content: tuple[Column, ...]  # whose cells place a row that has no unit
    unit: Column | None
    by_line: bool  # equal rows are mere coincidence, so a row's label and its line in its file count too
    seed: int
    sealed_share: float
    rows: int  # that were split
    sketch: Hashes  # the lowest places of the unsealed rows, rising: a random sample of them, of a bounded size

    def fits(self, reader: CellReader) -> bool:
        """Whether a table has the columns that place its rows."""
        return all(reader.table.has(column.name) for column in self.columns)

    @property
    def columns(self) -> tuple[Column, ...]:
        """Those that place a row."""
        return self.content if self.unit is None else (self.unit, *self.content)

    def fingerprints(self, reader: CellReader, labels: Hashes) -> Hashes:
        """A hash of each row, which the seed changes."""
        cells = [reader.exact(column) for column in self.content]
        if self.by_line:
            cells += [labels, mix(reader.table.places_in_files().astype(np.uint64))]
        return mix(row_hashes(cells) ^ self._salt)

    def places(self, reader: CellReader, fingerprints: Hashes) -> Hashes:
        """Each row's place. One whose unit is blank goes by its fingerprint."""
        if self.unit is None:
            return fingerprints
        if self.unit.role == "text":
            texts = reader.values(self.unit)
            units = np.where((texts == "").to_numpy(), np.uint64(0), cell_hashes("", texts))
        else:
            units = reader.names(self.unit, AS_WRITTEN)
        return np.where(units == 0, fingerprints, mix(units ^ self._salt))

    def is_sealed(self, places: Hashes) -> Bools:
        """Which rows are sealed, if they were there in training."""
        return shares_of(places) < self.sealed_share

    def sketch_of(self, places: Hashes) -> Hashes:
        """The sketch of some rows. That of the sketches of several batches is that of all their rows."""
        return np.unique(places[~self.is_sealed(places)])[:SKETCH_SIZE]

    def hits(self, places: Hashes) -> "SketchHits":
        """Look up the rows that the sketch would hold if they had been learnt."""
        probes = places[~self.is_sealed(places) & (places <= self.sketch[-1])]
        is_hit = self.sketch[self.sketch.searchsorted(probes)] == probes
        return SketchHits(np.unique(probes[is_hit]), int(is_hit.sum()), len(probes), len(places))

    @property
    def _salt(self) -> Hashes:
        return seed_salt(self.seed)


@dataclass(frozen=True)
class SketchHits:
    """What a table has of a sketch. Those of several batches add up."""

    found: Hashes
    hits: int  # rows
    probes: int
    rows: int

    def __add__(self, other: "SketchHits") -> "SketchHits":
        found = np.union1d(self.found, other.found)
        return SketchHits(found, self.hits + other.hits, self.probes + other.probes, self.rows + other.rows)

    def overlap(self, split: HashSplit) -> "Overlap":
        """Judge a whole table."""
        found, unsealed = len(self.found) / len(split.sketch), 1 - split.sealed_share
        learnt = self.hits / max(1, self.probes)
        holds = found > 0.5 or learnt >= _HELD
        missing, unknown = round((1 - found) * split.rows * unsealed), round((1 - learnt) * self.rows)
        # An edit moves a row to another place, unless it has a name.
        is_named = split.unit is not None and split.unit.role != "text"
        lost = holds and not is_named and min(missing, unknown) > _NEGLIGIBLE * self.rows
        suspected = 0 if holds else round(learnt * self.rows * unsealed)
        is_unchecked = not holds and self.probes < _LEAST_PROBES
        may_be_edited = not holds and (not suspected or abs(self.rows - split.rows) <= split.rows / 10)
        return Overlap(holds, lost, missing, unknown, suspected, is_unchecked, may_be_edited)


@dataclass(frozen=True)
class Overlap:
    """What a table is to a model that was split by hash. The numbers are estimates."""

    holds: bool  # whether it has so many learnt rows that only those of sealed places can test the model
    lost: bool  # whether its unknown rows may be the missing ones, edited
    missing: int  # of the learnt rows
    unknown: int  # of the table's rows
    suspected: int  # learnt rows, if they are too few for the table to be split
    is_unchecked: bool  # whether the table is too small for the sketch to tell
    may_be_edited: bool  # whether a likeness to the training files would mean that it is those files, edited


def seed_salt(seed: int) -> Hashes:
    """One hash of a seed, to mix with those of rows so that the seed changes their order."""
    return mix(np.array([seed % 2**64], np.uint64))


def shares_of(places: Hashes) -> Floats:
    """Places as numbers from 0 up to 1."""
    return np.asarray((places >> np.uint64(11)) / 2.0**53)
