"""Forests and networks that read the same inputs, and the weighted sum of their logits."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from seuil.arrays import Floats, Singles
from seuil.features.encoded_rows import EncodedRows
from seuil.features.encoder import Contributions, Encoder
from seuil.models.interface import Predictor
from seuil.models.tabular.inputs import TableInputs
from seuil.persistence.schema import stored


class Head(ABC):
    """A function from a table's inputs to logits. Each kind is a frozen dataclass, marked `@stored`."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """How many inputs it reads, and how many logits it gives."""

    @abstractmethod
    def logits(self, inputs: Singles) -> Floats:
        """Rows × outputs."""

    @abstractmethod
    def contributions(self, inputs: Singles, toward: Floats) -> Floats:
        """Rows × inputs: the part that each input plays in `toward[row] · logits[row]`."""


@stored("table_model")
@dataclass(frozen=True)
class TableModel(Predictor):
    """The inputs are computed once for all the heads."""

    inputs: TableInputs
    heads: tuple[Head, ...]
    weights: tuple[float, ...]

    def __post_init__(self) -> None:
        if len({head.shape for head in self.heads}) != 1 or len(self.weights) != len(self.heads):
            raise ValueError("the heads do not go together")

    @property
    def outputs(self) -> int:
        """How many logits a row gets."""
        return self.heads[0].shape[1]

    def accepts(self, encoder: Encoder) -> bool:
        """Whether the encoder's columns give the inputs that the heads read."""
        return self.inputs.accepts(encoder) and len(self.inputs.owners(encoder)) == self.heads[0].shape[0]

    def logits(self, rows: EncodedRows) -> Floats:
        """Rows × outputs."""
        inputs = self.inputs.transform(rows)
        return np.asarray(sum(w * head.logits(inputs) for head, w in zip(self.heads, self.weights, strict=True)))

    def contributions(self, rows: EncodedRows, toward: Floats) -> list[Contributions]:
        """Those of the inputs, by column. An input that comes from two columns gives half to each."""
        inputs, owners = self.inputs.transform(rows), self.inputs.owners(rows.encoder)
        pairs = zip(self.heads, self.weights, strict=True)
        by_input = np.asarray(sum(weight * head.contributions(inputs, toward) for head, weight in pairs))
        by_column = np.zeros((len(rows.cells), len(inputs)))
        for side in owners.T:
            np.add.at(by_column, side, by_input.T / 2)
        read = np.unique(owners).tolist()
        keys: list[tuple[int, str | None]] = [(position, None) for position in read]
        return [dict(zip(keys, row, strict=True)) for row in by_column[read].T.tolist()]
