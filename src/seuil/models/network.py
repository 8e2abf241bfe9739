"""A ReLU network. A linear model is one with no hidden layer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import issparse

from seuil.arrays import Array, Floats, Matrix, Singles
from seuil.features.encoded_rows import EncodedRows
from seuil.features.encoder import Contributions, Encoder
from seuil.models.interface import Predictor
from seuil.persistence.schema import stored

_PATH_STEPS = 8
_HALVED_FROM = 200_000  # weights
_LARGEST_HALF = 6e4


@stored("network")
@dataclass(frozen=True)
class Network(Predictor):
    """Each layer's weights, laid out inputs × outputs, and biases."""

    weights: tuple[Array, ...]
    biases: tuple[Array, ...]

    def __post_init__(self) -> None:
        for weights, bias in zip(self.weights, self.biases, strict=True):
            if weights.ndim != 2 or bias.shape != weights.shape[1:] or {weights.dtype.kind, bias.dtype.kind} != {"f"}:
                raise ValueError("a layer's arrays do not fit")
        if not self.weights or any(a.shape[1] != b.shape[0] for a, b in pairwise(self.weights)):
            raise ValueError("the layers do not follow each other")

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of inputs, of units in each hidden layer, and of outputs."""
        return (len(self.weights[0]), *(len(bias) for bias in self.biases))

    @property
    def outputs(self) -> int:
        """How many logits a row gets."""
        return self.shape[-1]

    def accepts(self, encoder: Encoder) -> bool:
        """Whether it has an input for each of the encoder's features."""
        return encoder.width == self.shape[0]

    def logits(self, rows: EncodedRows) -> Floats:
        """Rows × outputs, from the standard encoding."""
        return self.forward(rows.matrix)

    def contributions(self, rows: EncodedRows, toward: Floats) -> list[Contributions]:
        """Integrated gradients, against a row whose features are all 0. They are exact for a linear model."""
        return rows.encoder.by_column_and_word(self.integrated_gradients(rows.matrix, toward), rows.cells)

    def forward(self, features: Matrix) -> Floats:
        """The logits of a matrix of features.

        Dense products are taken in double precision, because BLAS sums them in an order that depends on the batch.
        """
        first, *others = self._working
        z = features @ (first if issparse(features) else self._first_in_double)
        z = np.add(z, self.biases[0], dtype=np.float64)
        for weights, bias in zip(others, self.biases[1:], strict=True):
            z = np.maximum(z, 0) @ weights + bias
        return np.asarray(z)

    def integrated_gradients(self, features: Matrix, toward: Floats) -> Matrix:
        """Each feature's part in `toward` · logits: its value times the mean slope on the way from a row of zeros."""
        first, *others = self._working
        pull = toward
        if others:
            pull = np.zeros((len(toward), first.shape[1]))
            reach = features @ first
            for step in (np.arange(_PATH_STEPS) + 0.5) / _PATH_STEPS:
                units, slope = [step * reach + self.biases[0]], toward
                for weights, bias in zip(others[:-1], self.biases[1:], strict=False):
                    units.append(np.maximum(units[-1], 0) @ weights + bias)
                for weights, z in zip(others[::-1], units[::-1], strict=True):
                    slope = (slope @ weights.T) * (z > 0)
                pull += slope / _PATH_STEPS
        if not issparse(features):
            return features * (pull @ first.T)
        found, ends = features.astype(np.float64), features.indptr
        for row, own in enumerate(pull.astype(first.dtype)):
            found.data[ends[row] : ends[row + 1]] *= first[found.indices[ends[row] : ends[row + 1]]] @ own
        return found

    @cached_property
    def _first_in_double(self) -> Floats:
        return self.weights[0].astype(np.float64, copy=False)

    @cached_property
    def _working(self) -> list[Array]:
        """The weights in the precision of the products: at least single for the first layer, double for the others."""
        first = self.weights[0]
        return [first.astype(np.promote_types(first.dtype, np.float32)), *(w.astype(float) for w in self.weights[1:])]


def compact_average(members: Sequence[Network]) -> Network:
    """The average of networks, made `compact`."""
    return compact(average(members))


def compact(network: Network) -> Network:
    """A very large first layer is put in half precision, which barely moves a score."""
    first = network.weights[0]
    if first.size < _HALVED_FROM or np.abs(first).max() > _LARGEST_HALF:
        return network
    return Network((first.astype(np.float16), *network.weights[1:]), network.biases)


def average(members: Sequence[Network]) -> Network:
    """One network whose logits are the mean of those of several, all of one depth: they run side by side in it."""
    if len(members) == 1:
        return members[0]
    layers = list(zip(*(member.weights for member in members), strict=True))
    biases = list(zip(*(member.biases for member in members), strict=True))
    last_bias = np.mean(biases[-1], axis=0)
    if len(layers) == 1:
        return Network((np.mean(layers[0], axis=0),), (last_bias,))
    weights = (
        np.hstack(layers[0]),
        *(block_diag(*layer) for layer in layers[1:-1]),
        np.vstack(layers[-1]) / len(members),
    )
    return Network(weights, (*map(np.concatenate, biases[:-1]), last_bias))


def layer_views(flat: Singles, sizes: Sequence[int]) -> list[tuple[Array, Array]]:
    """Each layer's weights and bias, as views of one array."""
    parts = np.split(flat, np.cumsum([(a + 1) * b for a, b in pairwise(sizes)])[:-1])
    return [(part[:-b].reshape(a, b), part[-b:]) for part, (a, b) in zip(parts, pairwise(sizes), strict=True)]
