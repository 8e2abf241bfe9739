"""The distinct scores of a stream of batches, from which its rankings are exact."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from seuil.arrays import Array, Floats
from seuil.inputs.predictions import Predictions
from seuil.metrics.ranking import Ranking, SweepRequest, View, rank, read_range, sweep_rows
from seuil.metrics.tallies.entries import Entries
from seuil.persistence.schema import stored


@stored("score_store")
@dataclass
class ScoreStore:
    """Each batch is kept apart until those after the first hold as much as it does, so that merging stays cheap."""

    columns: list[list[Entries]] = field(default_factory=list)
    # For `_ovo`: score + i·(column × K + true class), each once, and its weight.
    pairs: list[tuple[Array, Floats]] = field(default_factory=list)

    @classmethod
    def of(cls, p: Predictions, readings: Mapping[View, SweepRequest]) -> "ScoreStore":
        """What the readings need of one batch."""
        store = cls([[Entries.of_rows(*rows)] for rows in sweep_rows(p, "ranks")] if set(readings) - {"ovo"} else [])
        if "ovo" in readings:
            size, keys = p.space.size, p.ordering.astype(np.complex128)
            keys.imag = np.arange(size) * size + p.truth[:, None]
            store.pairs.append((keys.ravel(), np.ones(keys.size) if p.weights is None else p.weights.repeat(size)))
        return store

    def add(self, other: "ScoreStore", readings: Mapping[View, SweepRequest]) -> None:
        """Take in another's scores, and let go of what the readings no longer need."""
        self.columns = self.columns or [[] for _ in other.columns]  # the other's lists are never shared
        for own, more in zip(self.columns, other.columns, strict=True):
            own.extend(more)
            if sum(map(len, own[1:])) >= len(own[0]):
                own[:] = [Entries.joined(own).merged()]
        self.pairs = self.pairs + other.pairs if "ovo" in readings else []
        if self.pairs and sum(len(keys) for keys, _ in self.pairs[1:]) >= len(self.pairs[0][0]):
            self.pairs = [self._merged_pairs()]

    def rankings(self, view: View, reading: SweepRequest, support: Floats) -> list[Ranking]:
        """One for each sweep of a view."""
        if view != "ovo":
            lanes = [[part for own in self.columns for part in own]] if view == "micro" else self.columns
            return [read_range(Entries.joined(parts).sweep(), reading) for parts in lanes]
        keys, weights = self._merged_pairs()
        column, truth = np.divmod(keys.imag.astype(np.int64), len(support))
        lanes_of = [np.flatnonzero(column == k) for k in range(len(support))]
        return [
            rank(truth[at] == k, keys.real[at], weights[at] / support[truth[at]], reading)
            for k, at in enumerate(lanes_of)
        ]

    def _merged_pairs(self) -> tuple[Array, Floats]:
        keys, places = np.unique(np.concatenate([keys for keys, _ in self.pairs]), return_inverse=True)
        return keys, np.bincount(places, np.concatenate([weights for _, weights in self.pairs])).astype(np.float64)
