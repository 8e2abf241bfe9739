"""Forests and networks that read the same inputs, and the weighted sum of their logits."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from seuil.arrays import Floats, Singles
from seuil.features.encoded_rows import EncodedRows
from seuil.features.encoder import Encoder
from seuil.models.interface import Predictor, by_output, evenly_spaced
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

    @property
    @abstractmethod
    def reference_logits(self) -> Floats:
        """The logits from which contributions are counted."""

    @abstractmethod
    def contributions(self, inputs: Singles, toward: Floats) -> Floats:
        """Rows × inputs. A row's add up to `toward[row] · (logits[row] − reference_logits)`."""

    def mean_contributions(self, inputs: Singles) -> Floats:
        """Inputs × outputs: what to take from contributions so that they average 0 over these training rows."""
        return np.asarray(by_output(partial(self.contributions, inputs), len(inputs), self.shape[1]).mean(axis=0))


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
        return self._sum(lambda head: head.logits(inputs))

    @property
    def reference_logits(self) -> Floats:
        """The weighted sum of its heads'."""
        return self._sum(lambda head: head.reference_logits)

    def contributions(self, rows: EncodedRows, toward: Floats) -> Floats:
        """Those of the inputs, by column."""
        return self._contributions(self.inputs.transform(rows), self._owning(rows.encoder), toward)

    def contributions_by_output(self, rows: EncodedRows) -> Floats:
        """Rows × columns × outputs."""
        inputs = self.inputs.transform(rows)
        return by_output(partial(self._contributions, inputs, self._owning(rows.encoder)), len(inputs), self.outputs)

    def mean_contributions(self, rows: EncodedRows) -> Floats:
        """Columns × outputs."""
        inputs = self.inputs.transform(rows.take(evenly_spaced(len(rows.cells[0]), self.outputs), with_matrix=False))
        return np.asarray(self._owning(rows.encoder).T @ self._sum(lambda head: head.mean_contributions(inputs)))

    def _contributions(self, inputs: Singles, owning: Floats, toward: Floats) -> Floats:
        return np.asarray(self._sum(lambda head: head.contributions(inputs, toward)) @ owning)

    def _owning(self, encoder: Encoder) -> Floats:
        """Inputs × columns: an input belongs to its column, or for a half to each of its two."""
        owners = self.inputs.owners(encoder)
        owning = np.zeros((len(owners), len(encoder.columns)))
        for side in owners.T:
            owning[np.arange(len(owners)), side] += 0.5
        return owning

    def _sum(self, of_head: Callable[[Head], Floats]) -> Floats:
        return np.asarray(sum(w * of_head(head) for head, w in zip(self.heads, self.weights, strict=True)))
