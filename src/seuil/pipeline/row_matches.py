"""What the rows of a table match among a model's fingerprints and keys, before any match is believed."""

from dataclasses import dataclass
from operator import add
from typing import Self

import numpy as np

from seuil.arrays import Array, Bools, Hashes, Ints
from seuil.features.columns import Column
from seuil.features.tolerant_cells import AS_WRITTEN, CellReader, Precision
from seuil.inputs.labels import Labels, LabelSets
from seuil.io.table import Table, name_key
from seuil.kernels.hashing import mix
from seuil.pipeline.exact_matches import UNKNOWN, ExactMatches, exact_matches
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.hash_split import SketchHits
from seuil.pipeline.known_rows import label_hashes
from seuil.pipeline.match_keys import MatchKey, key_hashes
from seuil.pipeline.resemblance import Resemblance


@dataclass(frozen=True)
class KeyHits:
    """The hits of some rows on one key. Those of a key of groups are the hits of the distinct groups."""

    probes: int  # how many hashes were looked up, beside those of the rows that have a known fingerprint
    tags: Hashes  # of the row, or the group, of each hit
    places: Ints  # where each hit stands among the key's hashes
    witnessed: Bools  # for each hit, whether each witness of the key has the row too

    def __add__(self, other: "KeyHits") -> "KeyHits":
        tags, places = np.append(self.tags, other.tags), np.append(self.places, other.places)
        return KeyHits(self.probes + other.probes, tags, places, np.vstack([self.witnessed, other.witnessed]))

    @classmethod
    def none(cls, key: MatchKey) -> Self:
        """For a key that was not looked up."""
        return cls(0, np.zeros(0, np.uint64), np.zeros(0, np.int64), np.zeros((0, len(key.witnesses)), np.bool_))


@dataclass(frozen=True)
class RowTags:
    """What names each row of a batch, in every pass."""

    fingerprints: Hashes
    tags: Hashes  # the fingerprint with the ids: rows that have the same tag have the same matches
    groups: Hashes  # a row for each of the model's columns of groups; 0 where a row has no group
    places: Hashes  # in the model's split by hash; 0 if it has none

    def take(self, rows: Array) -> "RowTags":
        """Some of the rows."""
        return RowTags(self.fingerprints[rows], self.tags[rows], self.groups[:, rows], self.places[rows])

    def __add__(self, other: "RowTags") -> "RowTags":
        pairs = (self.fingerprints, other.fingerprints), (self.tags, other.tags), (self.groups, other.groups)
        return RowTags(*map(np.hstack, (*pairs, (self.places, other.places))))


@dataclass(frozen=True)
class RowMatches:
    """The rows that match anything. The others are only counted, so this adds up over batches of any number."""

    matched: RowTags
    exact_parts: Array  # of each of those rows
    hits: tuple[KeyHits, ...]  # on each of the model's keys
    suspected: int
    resemblance: Resemblance
    sketched: SketchHits | None  # if the model was split by hash, and the rows have the columns for it

    def __add__(self, other: "RowMatches") -> "RowMatches":
        return RowMatches(
            self.matched + other.matched,
            np.concatenate([self.exact_parts, other.exact_parts]),
            tuple(map(add, self.hits, other.hits)),
            self.suspected + other.suspected,
            self.resemblance + other.resemblance,
            None if self.sketched is None or other.sketched is None else self.sketched + other.sketched,
        )


class RowLookup:
    """One batch of rows, to be looked up among those that made a model."""

    def __init__(self, model: FittedModel, table: Table, truth: Labels | LabelSets) -> None:
        if model.documents is not None:
            table = model.documents.as_learnt(table)
        self._model, self._truth, self._reader = model, truth, CellReader(table)
        known = model.known_rows
        self._exact: ExactMatches = exact_matches(known, known.patterns(self._reader, truth))
        tags = self._exact.fingerprints
        if known.counted_id is not None and table.has(known.counted_id.name):
            self._exact = ExactMatches(tags, np.full(len(tags), UNKNOWN, np.int8))
        for key in known.keys:
            if key.kind not in ("cells", "group") and key.fits(table):
                tags = mix(tags + key_hashes(self._reader, key.columns, key.precision))
        groups = np.zeros((len(group_columns(model)), len(table)), np.uint64)
        for own, (column, precision) in zip(groups, group_columns(model).values(), strict=True):
            if table.has(column.name):
                own[:] = self._reader.names(column, precision)
        self._split = known.hash_split if known.hash_split and known.hash_split.fits(self._reader) else None
        places = np.zeros(len(table), np.uint64)
        if self._split is not None:
            places = self._split.places(self._reader, self._split.fingerprints(self._reader, label_hashes(truth)))
        self.tags = RowTags(self._exact.fingerprints, tags, groups, places)

    def matches(self, whole: bool) -> RowMatches:
        """What the rows match. In a `whole` table whose every fingerprint is known, rows need no other key."""
        model, parts = self._model, self._exact.parts
        settled = whole and bool((parts != UNKNOWN).all())
        matched, hits = parts != UNKNOWN, []
        for key in model.known_rows.keys:
            if not key.fits(self._reader.table) or (settled and key.kind != "group"):
                hits.append(KeyHits.none(key))
            elif key.kind == "group":
                hits.append(self._group_hits(key))
            else:
                rows, own = self._row_hits(key)
                matched[rows] = True
                hits.append(own)
        resemblance = Resemblance.of(model, self._reader, self._truth)
        sketched = None if self._split is None else self._split.hits(self.tags.places)
        return RowMatches(
            self.tags.take(matched), parts[matched], tuple(hits), self._exact.suspected, resemblance, sketched
        )

    def _row_hits(self, key: MatchKey) -> tuple[Ints, KeyHits]:
        unknown = self._exact.parts == UNKNOWN
        rows, hashes = key.probes(self._reader, unknown)
        places = key.hashes.find(hashes)
        if key.kind != "cells":
            places[self._reader.names(key.columns[0], key.precision)[rows] == 0] = -1
        probes, rows, places = int(unknown[rows].sum()), rows[places >= 0], places[places >= 0]
        witnessed = np.zeros((len(rows), len(key.witnesses)), np.bool_)
        for own, witness in zip(witnessed.T, key.witnesses, strict=True):
            if witness.fits(self._reader.table):
                own[:] = witness.hashes.find(key_hashes(self._reader, witness.columns, witness.precision)[rows]) >= 0
        return rows, KeyHits(probes, self.tags.tags[rows], places, witnessed)

    def _group_hits(self, key: MatchKey) -> KeyHits:
        groups = np.unique(self.tags.groups[group_position(self._model, key)])
        groups = groups[groups > 0]
        places = key.hashes.find(groups)
        found = places >= 0
        return KeyHits(len(groups), groups[found], places[found], np.zeros((found.sum(), 0), np.bool_))


def group_columns(model: FittedModel) -> dict[str, tuple[Column, Precision]]:
    """The columns of groups that a model follows, each with the precision at which two groups are one."""
    columns = {
        name_key(k.columns[0].name): (k.columns[0], k.precision) for k in model.known_rows.keys if k.kind == "group"
    }
    if (name := model.target.groups) is not None:
        columns.setdefault(name_key(name), (Column(name, "category"), AS_WRITTEN))
    return columns


def group_position(model: FittedModel, key: MatchKey) -> int:
    """Which of a model's columns of groups a key is of."""
    return list(group_columns(model)).index(name_key(key.columns[0].name))
