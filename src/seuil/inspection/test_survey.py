"""The first passes of a test, in memory or on Dask: which rows made the model, and what labels the others have."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from seuil.arrays import Label
from seuil.errors import SeuilError, WarningLog
from seuil.execution.batches import Batches, Position, add_present
from seuil.execution.tables import Tables
from seuil.inputs.label_counts import LabelCounts
from seuil.inputs.labels import Labels, LabelSets
from seuil.inspection.test_rows import TestRows
from seuil.io.table import Table
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.linkage import Linkage, link
from seuil.pipeline.recognition import Recognised, RowCounts, Seal
from seuil.pipeline.row_matches import RowLookup, RowMatches


@dataclass(frozen=True)
class Survey:
    """What must be known of a whole table before any of its rows is scored."""

    labels: LabelCounts
    unseen_labels: LabelCounts | None  # of the rows that can test the model
    counts: RowCounts
    seal: Seal
    _model: FittedModel
    _tables: Tables
    _linkage: Linkage
    _rows: Batches[TestRows]

    @classmethod
    def of(cls, model: FittedModel, tables: Tables) -> Self:
        """One pass gathers the matches of all batches, so that they are judged together. A second counts the rows."""
        read = tables.map_labelled(model.target, partial(_read, model, model.space.classes), as_written=True)
        matches = read.reduce(partial(_matches, not tables.on_dask)).state
        if matches is None:
            raise SeuilError("no_labels", place=tables.place(*model.target.columns).whole())
        linkage = link(model, matches)
        rows = read.map(partial(_recognised, linkage))
        tally = rows.reduce(partial(_tally, model)).state
        assert tally is not None, "the first pass found rows"
        seal = Seal.of(model.known_rows, linkage, tally.counts)
        return cls(tally.labels, tally.unseen_labels, tally.counts, seal, model, tables, linkage, rows)

    def rows(self, spellings: Sequence[Label]) -> Batches[TestRows]:
        """The usable rows. On Dask each pass reads the parts again, and now it can spell their labels alike."""
        if not self._tables.on_dask:
            return self._rows
        read = self._tables.map_labelled(self._model.target, partial(_read, self._model, spellings))
        return read.map(partial(_recognised, self._linkage))


@dataclass(frozen=True)
class _ReadRows:
    """The usable rows of a batch."""

    table: Table
    truth: Labels | LabelSets
    lookup: RowLookup


@dataclass(frozen=True)
class _Tally:
    """What the second pass adds up."""

    labels: LabelCounts
    unseen_labels: LabelCounts | None
    counts: RowCounts

    def __add__(self, other: "_Tally") -> "_Tally":
        unseen = add_present(self.unseen_labels, other.unseen_labels)
        return _Tally(self.labels + other.labels, unseen, self.counts + other.counts)


def _read(model: FittedModel, spellings: Sequence[Label], table: Table, warnings: WarningLog) -> _ReadRows:
    table, truth, _ = model.target.usable(table, warnings, spellings)
    return _ReadRows(table, truth, RowLookup(model, table, truth))


def _matches(whole: bool, rows: _ReadRows, _: Position) -> RowMatches:
    return rows.lookup.matches(whole)


def _recognised(linkage: Linkage, rows: _ReadRows, _: WarningLog) -> TestRows:
    return TestRows(rows.table, rows.truth, Recognised.of(rows.lookup.tags, linkage))


def _tally(model: FittedModel, rows: TestRows, _: Position) -> _Tally:
    weights = model.target.row_weights(rows.table)
    unseen = np.flatnonzero(~rows.known.seen)
    unseen_labels = None
    if len(unseen):
        unseen_labels = LabelCounts.of(rows.truth.take(unseen), None, None if weights is None else weights[unseen])
    return _Tally(LabelCounts.of(rows.truth, None, weights), unseen_labels, rows.known.counts)
