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
    """The scores seen so far, in parts.

    Batches stay apart until those after the first hold as much as it does, so that merging stays cheap.
    """

    columns: list[list[Entries]] = field(default_factory=list)  # the parts of each score column
    # For `_ovo`: the complex keys score + i·(column × K + true class), each once, and their weights.
    pairs: list[tuple[Array, Floats]] = field(default_factory=list)

    @classmethod
    def of(cls, predictions: Predictions, requests: Mapping[View, SweepRequest]) -> "ScoreStore":
        """A store of the scores of one batch, in the forms that the requests need."""
        store = cls()
        if any(view != "ovo" for view in requests):
            store.columns = [[Entries.of_rows(*rows)] for rows in sweep_rows(predictions, "ranks")]
        if "ovo" in requests:
            size = predictions.space.size
            keys = predictions.ordering.astype(np.complex128)
            keys.imag = np.arange(size) * size + predictions.truth[:, None]
            weights = np.ones(keys.size) if predictions.weights is None else predictions.weights.repeat(size)
            store.pairs.append((keys.ravel(), weights))
        return store

    def add(self, other: "ScoreStore", requests: Mapping[View, SweepRequest]) -> None:
        """Take in another store's scores, and let go of what the requests no longer need."""
        if not self.columns:
            self.columns = [[] for _ in other.columns]  # the other's lists are never shared
        for parts, new_parts in zip(self.columns, other.columns, strict=True):
            parts.extend(new_parts)
            if sum(map(len, parts[1:])) >= len(parts[0]):
                parts[:] = [Entries.joined(parts).merged()]
        self.pairs = (self.pairs + other.pairs) if "ovo" in requests else []
        sizes = [len(keys) for keys, _ in self.pairs]
        if sizes and sum(sizes[1:]) >= sizes[0]:
            self.pairs = [self._merged_pairs()]

    def rankings(self, view: View, request: SweepRequest, support: Floats) -> list[Ranking]:
        """The ranking of each sweep of a view. `support` is the weight of each class."""
        if view == "ovo":
            return self._one_vs_one_rankings(request, support)
        columns = self.columns
        if view == "micro":
            pooled = [part for parts in columns for part in parts]
            columns = [pooled]
        return [read_range(Entries.joined(parts).sweep(), request) for parts in columns]

    def _one_vs_one_rankings(self, request: SweepRequest, support: Floats) -> list[Ranking]:
        """Each class's ranking against a rest in which all classes weigh the same."""
        keys, weights = self._merged_pairs()
        column, truth = np.divmod(keys.imag.astype(np.int64), len(support))
        rankings = []
        for k in range(len(support)):
            rows = np.flatnonzero(column == k)
            rankings.append(rank(truth[rows] == k, keys.real[rows], weights[rows] / support[truth[rows]], request))
        return rankings

    def _merged_pairs(self) -> tuple[Array, Floats]:
        """The distinct keys of all the parts in `pairs`, and the total weight of each."""
        keys, places = np.unique(np.concatenate([keys for keys, _ in self.pairs]), return_inverse=True)
        totals = np.bincount(places, np.concatenate([weights for _, weights in self.pairs]))
        return keys, totals.astype(np.float64)
