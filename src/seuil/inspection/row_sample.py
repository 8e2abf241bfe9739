"""A bounded random sample of a stream of new rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from seuil.arrays import Bools, Floats
from seuil.errors import SeuilError, WarningLog
from seuil.execution.batches import Position
from seuil.execution.tables import Cluster, tables_on_cluster
from seuil.inspection.unseen_rows import labelled
from seuil.io.documents import Documents, has_class_folders, holds_documents
from seuil.io.frames import Data
from seuil.io.reader import stack_tables
from seuil.io.table import Notation, ReadOptions, Table
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.new_rows import documents_in, labelled_table, new_rows

_MOST_CELLS = 6_000_000  # of features and scores
_MOST_ROWS = 200_000
_MOST_TEXTS = 20_000


@dataclass(frozen=True)
class RowSample:
    """All the rows if they are few enough; else a sample of them, and beside it a sample of the labelled ones."""

    table: Table
    drawn: Bools  # the rows of the sample of all the rows
    total: int  # how many rows the stream had
    model: FittedModel  # it asks for no weights and no groups that the rows lack

    @classmethod
    def of(cls, model: FittedModel, data: Data, reading: ReadOptions, seed: int, warnings: WarningLog) -> Self:
        """Read the rows a batch at a time. Only the documents of the sample are opened."""
        rng, drawn, documents = np.random.default_rng(seed), _Drawn(_size(model)), None
        for table, its_documents in _batches(model, data, reading, warnings):
            documents = its_documents
            drawn += _Drawn(drawn.size, [(table, rng.random(len(table)), labelled(model, table))], len(table))
        return cls._of_draws(model, drawn, documents, warnings)

    @classmethod
    def on_cluster(
        cls, model: FittedModel, data: Data, reading: ReadOptions, seed: int, cluster: Cluster, warnings: WarningLog
    ) -> Self:
        """Let the workers read the rows, and draw from them."""
        with tables_on_cluster(data, reading, None, cluster) as tables:
            if documents_in(model, tables.head):
                raise SeuilError("cluster_needs_files")
            found = tables.batches.reduce(partial(_draw, model, seed))
        warnings.extend(tables.restated(found.warnings))
        sample = cls._of_draws(model, found.state or _Drawn(0), None, warnings)
        return replace(sample, table=replace(sample.table, source=tables.source))

    @classmethod
    def _of_draws(cls, model: FittedModel, found: "_Drawn", documents: Documents | None, warnings: WarningLog) -> Self:
        kept, size, total = found.kept, found.size, found.total
        if not total:
            raise SeuilError("no_rows", place=kept[0][0].source if kept else "")
        limits = _limits(kept, size)
        tables, draws, _ = zip(*(_within(limits, *own) for own in kept), strict=True)
        table, drawn = tables[0], np.concatenate(draws) <= limits[0]
        if len(tables) > 1:
            table = replace(stack_tables(tables), notation=Notation(table.notation.sample))
        if documents is not None:
            opened = documents.open(table)
            if opened.unreadable:
                opened.warn_of_unreadable(warnings)
                drawn, total = drawn[opened.rows_with_text], total - len(opened.unreadable)
                if not drawn.any():
                    raise SeuilError("no_rows", place=table.source)
            table = opened.table.take(opened.rows_with_text) if opened.unreadable else opened.table
        wanted = model.target.weights, model.target.groups
        weights, groups = (name if name and table.has(name) else None for name in wanted)
        return cls(table, drawn, total, replace(model, target=replace(model.target, weights=weights, groups=groups)))


@dataclass(frozen=True)
class _Drawn:
    """The rows whose random draws are low enough to be in either sample so far. It adds up over batches."""

    size: int
    kept: list[tuple[Table, Floats, Bools]] = field(default_factory=list)  # with the draws, and which have a label
    total: int = 0
    limits: tuple[float, float] = (1.0, 1.0)

    def __add__(self, other: "_Drawn") -> "_Drawn":
        kept, limits = [*self.kept, *(_within(self.limits, *own) for own in other.kept)], self.limits
        if sum(len(own) for own, _, _ in kept) > 3 * self.size:
            limits = _limits(kept, self.size)
            kept = [_within(limits, *own) for own in kept]
        return _Drawn(self.size, kept, self.total + other.total, limits)


def _draw(model: FittedModel, seed: int, table: Table, at: Position) -> _Drawn:
    draws, size = np.random.default_rng([seed, *at]).random(len(table)), _size(model)
    own = replace(table, parts=(), lines=None), draws, labelled(model, table)  # its parts would travel whole
    return _Drawn(size, [_within(_limits([own], size), *own)], len(table))


def _batches(
    model: FittedModel, data: Data, reading: ReadOptions, warnings: WarningLog
) -> Iterable[tuple[Table, Documents | None]]:
    """A folder that has a subfolder of documents for each class gives their labels too."""
    folders = has_class_folders(data) and holds_documents(data)
    if folders and {path.name for path in Path(str(data)).iterdir()} & set(map(str, model.space.classes)):
        return [(labelled_table(model, data, reading, warnings), None)]
    return new_rows(model, data, reading, warnings, whole=False)


def _size(model: FittedModel) -> int:
    features = model.pipeline.scorer.features
    most = _MOST_TEXTS if any(column.role == "text" for column in features) else _MOST_ROWS
    return min(most, _MOST_CELLS // (len(features) + 4 * model.space.size))


def _limits(kept: list[tuple[Table, Floats, Bools]], size: int) -> tuple[float, float]:
    """The highest draw that is in the sample of all the rows, and in that of the labelled ones."""
    draws, has_label = (np.concatenate([own[k] for own in kept]) for k in (1, 2))
    of_all, of_labelled = (
        float(np.partition(own, size - 1)[size - 1]) if len(own) >= size else 1.0 for own in (draws, draws[has_label])
    )
    return of_all, of_labelled


def _within(limits: tuple[float, float], table: Table, draws: Floats, has_label: Bools) -> tuple[Table, Floats, Bools]:
    rows = np.flatnonzero(draws <= np.where(has_label, limits[1], limits[0]))
    return (table, draws, has_label) if len(rows) == len(table) else (table.take(rows), draws[rows], has_label[rows])
