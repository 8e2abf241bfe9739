"""The second pass of training on a cluster: the rows that one process works on, and what is kept of all the rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from seuil.arrays import Array, Floats, Hashes, Ints
from seuil.errors import SeuilError
from seuil.execution.batches import Batches, Position, Reduced, add_present
from seuil.features.fingerprints import row_hashes
from seuil.inputs.label_counts import LabelCounts
from seuil.io.reader import stack_tables
from seuil.io.table import Notation, Table
from seuil.models.examples import Fold
from seuil.pipeline.column_means import ColumnMeans
from seuil.pipeline.hash_split import HashSplit
from seuil.pipeline.known_rows import KnownRows, label_hashes
from seuil.training.cluster.zones import LEARNT, PROMISE, SEALED, VALIDATION, ZonedRows
from seuil.training.split import Split


@dataclass(frozen=True)
class _Part:
    """The sampled rows of one batch."""

    table: Table
    numbers: Ints  # among all the rows
    places: Hashes
    draws: Hashes
    zones: Array


@dataclass(frozen=True)
class Sample:
    """The sampled rows of some batches, and counts and sums over all their rows. It adds up over batches."""

    parts: list[_Part]
    split: HashSplit  # with the sketch of the rows so far
    zone_rows: Ints
    unsealed_labels: LabelCounts | None
    sums: Floats  # for the means by which the whole file is known again
    digest: int

    @classmethod
    def of(
        cls, rows: Batches[ZonedRows], split: HashSplit, means: ColumnMeans, starts: Mapping[Position, int]
    ) -> Reduced["Sample"]:
        """Read all the rows. `starts` counts those before each batch."""
        return rows.reduce(partial(_sample, split, means, starts))

    def __add__(self, other: "Sample") -> "Sample":
        sketch = self.split.sketch_of(np.append(self.split.sketch, other.split.sketch))
        return Sample(
            self.parts + other.parts,
            replace(self.split, sketch=sketch),
            self.zone_rows + other.zone_rows,
            add_present(self.unsealed_labels, other.unsealed_labels),
            self.sums + other.sums,
            (self.digest + other.digest) % 2**64,
        )

    def table_and_split(self, source: str, promised: bool) -> tuple[Table, Split]:
        """The rows, in an order that does not depend on the files', and their parts. None of them is sealed."""
        numbers, places, draws, zones = (
            np.concatenate([getattr(part, name) for part in self.parts])
            for name in ("numbers", "places", "draws", "zones")
        )
        order = np.lexsort((numbers, draws))
        table = stack_tables([part.table for part in self.parts]).take(order)
        table = replace(table, source=source, parts=(), offset=0, rows=numbers[order], notation=Notation())
        learnt, validation, promise = (np.flatnonzero(zones[order] == zone) for zone in (LEARNT, VALIDATION, PROMISE))
        units = np.unique(places[order], return_inverse=True)[1]
        lacks_seal = self.split.sealed_share and not self.zone_rows[SEALED]
        if not len(learnt) or not len(validation) or (promised and not len(promise)) or lacks_seal:
            raise SeuilError("cannot_split", rows=self.split.rows, units=int(units.max(initial=0)) + 1)
        fold = Fold(np.arange(len(learnt)), len(learnt) + np.arange(len(validation)))
        rows = np.append(learnt, validation)
        return table, Split(rows, [fold], promise, rows[:0], "by hash", units[rows])

    def known_rows(self, means: ColumnMeans) -> KnownRows:
        """What the model keeps of all the rows."""
        means = replace(means, rows=self.split.rows, means=self.sums / self.split.rows)
        return replace(KnownRows.none(), columns=self.split.content, hash_split=self.split, training_means=means)


def _sample(
    split: HashSplit, means: ColumnMeans, starts: Mapping[Position, int], rows: ZonedRows, at: Position
) -> Sample:
    chosen, unsealed = np.flatnonzero(rows.sampled), np.flatnonzero(rows.zones != SEALED)
    table, labels = rows.reader.table.take(chosen), label_hashes(rows.labels)
    assert table.rows is not None
    bare = replace(table, parts=(), lines=None, rows=None, notation=Notation())
    cells = [*map(rows.reader.exact, split.content), labels]
    return Sample(
        [_Part(bare, starts[at] + table.rows, rows.places[chosen], rows.draws[chosen], rows.zones[chosen])],
        replace(split, sketch=split.sketch_of(rows.places)),
        np.bincount(rows.zones, minlength=4),
        LabelCounts.of(rows.labels.take(unsealed), None, None) if len(unsealed) else None,
        means.sums(rows.reader, labels),
        int(row_hashes(cells).sum(dtype=np.uint64)),
    )
