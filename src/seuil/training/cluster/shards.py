"""The rows to learn from, as the workers hold them: cells and targets, in batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from seuil.arrays import Array, Bools, Floats, Hashes, Ints
from seuil.errors import WarningLog
from seuil.execution.batches import Position
from seuil.features.columns import Column, Values
from seuil.features.counts import CellCounts
from seuil.features.encoded_rows import EncodedRows
from seuil.features.encoder import Encoder
from seuil.inputs.labels import Labels
from seuil.inputs.space import LabelSpace
from seuil.models.examples import Examples
from seuil.pipeline.target import Target
from seuil.training.cluster.zones import LEARNT, VALIDATION, ZonedRows


@dataclass(frozen=True)
class Shard:
    """Some rows that may be learnt, or that validate."""

    cells: list[Values]
    targets: Array
    weights: Floats
    draws: Hashes
    validating: Bools
    sampled: Bools

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, rows: Ints) -> "Shard":
        """Some of the rows."""
        others: list[Array] = [
            own[rows] for own in (self.targets, self.weights, self.draws, self.validating, self.sampled)
        ]
        return Shard([own[rows] for own in self.cells], *others)

    def dealt(self, partitions: int) -> Iterator[tuple[int, "Shard"]]:
        """Its rows, shared out at random."""
        own = (self.draws % np.uint64(partitions)).astype(np.int64)
        for partition, rows in enumerate(np.split(np.argsort(own, kind="stable"), np.bincount(own).cumsum()[:-1])):
            if len(rows):
                yield partition, self.take(rows)

    @classmethod
    def joined(cls, shards: Sequence["Shard"]) -> "Shard":
        """All their rows, in an order that does not depend on the files'."""
        columns = zip(*(shard.cells for shard in shards), strict=True)
        cells = [pl.concat(own) if isinstance(own[0], pl.Series) else np.concatenate(own) for own in columns]
        others = zip(*((s.targets, s.weights, s.draws, s.validating, s.sampled) for s in shards), strict=True)
        whole = cls(cells, *map(np.concatenate, others))
        return whole.take(np.argsort(whole.draws, kind="stable"))

    def examples(self, encoder: Encoder, outputs: int) -> Examples:
        """The rows as learners take them."""
        return Examples(EncodedRows(encoder, self.cells), self.targets, outputs, self.weights)

    def learnt(self, with_validation: bool) -> Ints:
        """The numbers of the rows that a fit learns from."""
        return np.flatnonzero(with_validation | ~self.validating)


@dataclass(frozen=True)
class ShardReader:
    """Reads the features and the targets of a batch."""

    features: Sequence[Column]
    space: LabelSpace
    target: Target
    usual_weight: float  # the mean, in the sample
    checked: bool = True  # whether cells that cannot be read are warned of

    def read(self, rows: ZonedRows, warnings: WarningLog) -> Shard | None:
        """Its rows of the classes that the model has; None if there is none."""
        table, names = rows.reader.table, [str(name) for name in self.space.classes]
        others = [str(name) for name in rows.labels.names if str(name) not in names]
        truth = rows.labels.under([*names, *others], table.place(*self.target.columns))
        kept = (rows.zones == LEARNT) | (rows.zones == VALIDATION)
        chosen = np.flatnonzero(kept & (truth < len(names)) if isinstance(rows.labels, Labels) else kept)
        if not len(chosen):
            return None
        cells = [
            own.read_checked(table, warnings) if self.checked else rows.reader.values(own) for own in self.features
        ]
        targets = (truth == self.space.positive)[:, None] if self.space.task == "binary" else truth
        weights = self.target.row_weights(table)
        return Shard(
            cells,
            targets[:, : len(names)] if self.space.task == "multilabel" else targets,
            np.ones(len(table)) if weights is None else weights / self.usual_weight,
            rows.draws,
            rows.zones == VALIDATION,
            rows.sampled,
        ).take(chosen)

    def count(self, shard: Shard, _: Position) -> CellCounts:
        """What the encoders need to know of a batch."""
        return CellCounts.of(self.features, shard.cells)

    def unchecked(self) -> "ShardReader":
        """A quicker one, for the passes after the first."""
        return replace(self, checked=False)
