"""The part that each row of a table played in making a model, and whether the model's seal still holds there."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from seuil.arrays import Bools, Hashes, Ints
from seuil.errors import WarningLog
from seuil.inputs.labels import Labels, LabelSets
from seuil.io.table import Table
from seuil.pipeline.exact_matches import LEARNT, SEALED, TUNED, UNKNOWN, among
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.hash_split import Overlap
from seuil.pipeline.known_rows import KnownRows
from seuil.pipeline.linkage import Linkage, link
from seuil.pipeline.row_matches import RowLookup, RowTags

_NEGLIGIBLE = 0.001  # a share of the test rows too small to move a figure
_SOME = 0.1  # a share of a model's rows that another file does not hold by accident


@dataclass(frozen=True)
class RowCounts:
    """How many rows of a table are of each kind. Those of several batches add up."""

    used: int
    of_used_groups: int
    sealed: int
    unknown: int

    def __add__(self, other: "RowCounts") -> "RowCounts":
        return RowCounts(
            self.used + other.used,
            self.of_used_groups + other.of_used_groups,
            self.sealed + other.sealed,
            self.unknown + other.unknown,
        )


@dataclass(frozen=True)
class Recognised:
    """For each row, the part that it played."""

    fingerprints: Hashes
    learnt: Bools
    tuned: Bools
    sealed: Bools  # itself, or as a new row of a sealed group
    of_used_group: Bools  # neither learnt nor tuned, but of a group that was

    @classmethod
    def of(cls, rows: RowTags, linkage: Linkage) -> Self:
        """The rows of one batch, under the linkage of the whole table."""
        parts = np.full(len(rows.tags), UNKNOWN)
        linked = among(rows.tags, linkage.tags)
        parts[linked] = linkage.parts[linkage.tags.searchsorted(rows.tags[linked])]
        if linkage.split is not None:
            parts = np.where(linked, parts, np.where(linkage.split.is_sealed(rows.places), SEALED, LEARNT))
        used_group, sealed = np.zeros(len(parts), np.bool_), parts == SEALED
        for groups, used_ones, sealed_ones in zip(rows.groups, linkage.used_groups, linkage.sealed_groups, strict=True):
            used_group |= among(groups, used_ones) & (parts >= SEALED)
            sealed |= among(groups, sealed_ones) & (parts == UNKNOWN)
        return cls(rows.fingerprints, parts == LEARNT, parts == TUNED, sealed & ~used_group, used_group)

    def take(self, rows: Ints) -> "Recognised":
        """Some of the rows."""
        return Recognised(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def seen(self) -> Bools:
        """The rows that cannot test the model: those that helped to make it, and the others of their groups."""
        return self.learnt | self.tuned | self.of_used_group

    @property
    def counts(self) -> RowCounts:
        """How many rows are of each kind."""
        kinds = self.learnt | self.tuned, self.of_used_group, self.sealed, ~self.seen & ~self.sealed
        return RowCounts(*(int(kind.sum()) for kind in kinds))


@dataclass(frozen=True)
class Seal:
    """What a table is to a model."""

    same_file: bool  # it holds most of the rows that the model learnt, or was tuned on
    training_file: bool  # it holds most of those that it learnt
    missing: int  # of the rows that made the model
    unknown: int  # of the table's rows
    lost: bool  # whether unknown rows may be the missing ones, edited
    suspected: int
    ambiguous: bool  # rows repeat so much that a large new sample would pass for the file, grown
    doubtful_ids: dict[str, int]
    overlap: Overlap | None = None  # for a model that was split by hash

    @classmethod
    def of(cls, known: KnownRows, linkage: Linkage, counts: RowCounts) -> Self:
        """Judge a whole table."""
        same_file = lost = False
        missing = 0
        learnt = max(0, len(known.learnt) - known.added)
        files = (learnt, LEARNT, len(known.sealed), linkage.found[SEALED]), (len(known.tuned), TUNED, 0, 0)
        for used, part, sealed, sealed_found in files:
            found = int(linkage.found[part])
            absent = max(0, used - found)
            most = 2 * found > used
            # Other data may share a few rows with the file. They are not that file unless they could hold the rest.
            partly = found + sealed_found > _SOME * (used + sealed) and 2 * counts.unknown > absent
            at_risk = min(absent, counts.unknown) > _NEGLIGIBLE * (counts.unknown + counts.sealed)
            if at_risk and (most or partly):
                lost, missing = True, missing + absent
            same_file |= most
        if linkage.resembles and not (same_file or lost):
            missing = learnt + len(known.tuned) - int(linkage.found[[LEARNT, TUNED]].sum())
            lost = min(missing, counts.unknown) > 0
        ambiguous = same_file and known.counted and known.counted_id is None and counts.unknown > 0 and not lost
        training_file = bool(2 * linkage.found[LEARNT] > learnt)
        seal = cls(
            same_file, training_file, missing, counts.unknown, lost, linkage.suspected, ambiguous, linkage.doubtful_ids
        )
        return seal if linkage.overlap is None else seal._with_overlap(linkage.overlap, linkage.resembles)

    def _with_overlap(self, overlap: Overlap, resembles: bool) -> Self:
        lost = self.lost or overlap.lost or (resembles and overlap.may_be_edited and not self.same_file)
        return replace(
            self,
            same_file=self.same_file or overlap.holds,
            training_file=overlap.holds,
            missing=self.missing + overlap.missing,
            unknown=overlap.unknown,
            lost=lost,
            overlap=overlap,
        )

    @property
    def holds(self) -> bool:
        """Whether the rows that were not recognised can be trusted to be new."""
        return not (self.lost or self.suspected or self.doubtful_ids or (self.overlap and self.overlap.suspected))

    def warn(self, source: str, warnings: WarningLog) -> None:
        """Say what casts doubt on figures that come from the rows that were not recognised."""
        if self.lost:
            warnings.add("seal_lost", source=source, missing=self.missing, unknown=self.unknown)
        if self.suspected:
            warnings.add("overlap_suspected", source=source, count=self.suspected)
        if self.overlap is not None and not self.lost:
            if self.overlap.suspected:
                warnings.add("hashed_overlap", source=source, count=self.overlap.suspected)
            elif self.overlap.is_unchecked:
                warnings.add("hashed_overlap_unchecked", source=source)
            elif self.overlap.holds and self.unknown:
                warnings.add("hashed_new_rows", source=source, count=self.unknown)
        self.warn_of_ids(source, warnings)

    def warn_of_ids(self, source: str, warnings: WarningLog) -> None:
        """Say which ids seem to have been given to other rows."""
        for name, count in self.doubtful_ids.items():
            warnings.add("ids_reused", source=source, name=name, count=count)


def recognise(model: FittedModel, table: Table, truth: Labels | LabelSets) -> tuple[Recognised, Seal]:
    """Look for a model's own rows in a whole table."""
    lookup = RowLookup(model, table, truth)
    linkage = link(model, lookup.matches(whole=True))
    rows = Recognised.of(lookup.tags, linkage)
    return rows, Seal.of(model.known_rows, linkage, rows.counts)
