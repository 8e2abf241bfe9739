"""A ReLU network that reads each input through a small learnt vector."""

from dataclasses import dataclass

import numpy as np

from seuil.arrays import Floats, Ints, Singles
from seuil.kernels.embedding import embed, places_among_knots
from seuil.models.network import Network
from seuil.models.tabular.table_model import Head
from seuil.persistence.schema import stored


@stored("embedding_network")
@dataclass(frozen=True)
class EmbeddingNetwork(Head):
    """Input j owns the rows of `knots` and `table` from `bounds[j]` to `bounds[j + 1]`; the first is for no value.

    A value between two knots gets a vector between theirs. An input's vectors average 0 over the training rows.
    """

    bounds: Ints
    knots: Singles
    table: Singles  # with a spare last row
    layers: Network

    def __post_init__(self) -> None:
        if self.bounds.ndim != 1 or len(self.bounds) < 2 or self.bounds[0] or (np.diff(self.bounds) < 1).any():
            raise ValueError("the inputs do not share out the knots")
        if self.knots.shape != (self.bounds[-1],) or self.table.ndim != 2 or len(self.table) != len(self.knots) + 1:
            raise ValueError("each knot needs a vector")
        if self.layers.shape[0] != (len(self.bounds) - 1) * self.table.shape[1]:
            raise ValueError("the layers do not fit the vectors")

    @property
    def shape(self) -> tuple[int, int]:
        """How many inputs it reads, and how many logits it gives."""
        return len(self.bounds) - 1, self.layers.outputs

    def logits(self, inputs: Singles) -> Floats:
        """Rows × outputs."""
        return self.layers.forward(self._vectors(inputs))

    @property
    def reference_logits(self) -> Floats:
        """Those of a row that has each input's mean vector."""
        return self.layers.reference_logits

    def contributions(self, inputs: Singles, toward: Floats) -> Floats:
        """The sums of those of each vector's coordinates."""
        by_coordinate = self.layers.feature_contributions(self._vectors(inputs), toward)
        return np.asarray(by_coordinate.reshape(*inputs.shape, -1).sum(axis=2))

    def _vectors(self, inputs: Singles) -> Singles:
        return embed(places_among_knots(inputs, self.bounds, self.knots), self.table)
