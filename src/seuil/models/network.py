"""A ReLU network. A linear model is one with no hidden layer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import scipy

from seuil.arrays import Array, Floats, Matrix, Singles, is_sparse
from seuil.features.encoded_rows import EncodedRows
from seuil.features.encoder import Encoder, WordAmounts
from seuil.kernels.lookup import row_slopes
from seuil.models.interface import Predictor
from seuil.persistence.schema import stored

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

    @property
    def is_linear(self) -> bool:
        """Whether it has no hidden layer."""
        return len(self.weights) == 1

    @property
    def reference_logits(self) -> Floats:
        """Those of a row whose features are all 0."""
        return self._reference_units[-1]

    def contributions(self, rows: EncodedRows, toward: Floats) -> Floats:
        """The sums of those of each column's features."""
        return rows.encoder.by_column(self.feature_contributions(rows.matrix, toward))

    def contributions_by_output(self, rows: EncodedRows) -> Floats:
        """Rows × columns × outputs. A linear model's take one product for each column."""
        if not self.is_linear:
            return super().contributions_by_output(rows)
        spans, x = map(slice, rows.encoder.bounds[:-1], rows.encoder.bounds[1:]), rows.matrix
        x = x.tocsc() if is_sparse(x) else x
        return np.stack([x[:, span] @ self._working[0][span] for span in spans], axis=1, dtype=np.float64)

    def mean_contributions(self, rows: EncodedRows) -> Floats:
        """Columns × outputs. A linear model's follow from the mean features."""
        if not self.is_linear:
            return super().mean_contributions(rows)
        means = np.asarray(rows.matrix.sum(axis=0, dtype=np.float64)).ravel() / rows.matrix.shape[0]
        return np.array([means[a:b] @ self._working[0][a:b] for a, b in pairwise(rows.encoder.bounds)])

    def word_contributions(self, rows: EncodedRows, toward: Floats) -> WordAmounts:
        """Each word gets the contributions of its n-grams."""
        return rows.encoder.by_word(self.feature_contributions(rows.matrix, toward), rows.cells)

    def forward(self, features: Matrix) -> Floats:
        """The logits of a matrix of features.

        Dense products are taken in double precision, because BLAS sums them in an order that depends on the batch.
        A single output is summed without BLAS, so that equal rows tie exactly and a monotone score never falls.
        """
        first, *others = self._working
        if is_sparse(features):
            z = features @ first
        elif first.shape[1] == 1:
            z = np.einsum("ij,jk->ik", np.ascontiguousarray(features, np.float64), self._first_in_double)
        else:
            z = features @ self._first_in_double
        z = np.add(z, self.biases[0], dtype=np.float64)
        for weights, bias in zip(others, self.biases[1:], strict=True):
            z = np.maximum(z, 0) @ weights + bias
        return np.asarray(z)

    def feature_contributions(self, features: Matrix, toward: Floats) -> Matrix:
        """Each feature's part in `toward` · logits, against a row of zeros: its value times its weight, if linear.

        Through hidden layers it follows DeepLIFT's rescale rule: a unit's slope is that of the chord from the row of
        zeros to this row, so that the parts add up exactly.
        """
        first, *others = self._working
        pull = toward
        if others:
            units = [features @ (first if is_sparse(features) else self._first_in_double) + self._reference_units[0]]
            for weights, bias in zip(others[:-1], self.biases[1:], strict=False):
                units.append(np.maximum(units[-1], 0) @ weights + bias)
            for weights, z, start in zip(others[::-1], units[::-1], self._reference_units[-2::-1], strict=True):
                rise, run = np.maximum(z, 0) - np.maximum(start, 0), z - start
                pull = (pull @ weights.T) * np.divide(rise, run, out=(z > 0) * 1.0, where=run != 0)
        if not is_sparse(features):
            return features * (pull @ self._first_in_double.T)
        slopes = row_slopes(features.indptr, features.indices, first, np.ascontiguousarray(pull, np.float64))
        return scipy.sparse.csr_array((features.data * slopes, features.indices, features.indptr), features.shape)

    @cached_property
    def _reference_units(self) -> list[Floats]:
        """Each layer's sums for a row of zeros."""
        units = [self.biases[0].astype(np.float64)]
        for weights, bias in zip(self._working[1:], self.biases[1:], strict=True):
            units.append(np.maximum(units[-1], 0) @ weights + bias)
        return units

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
        *(scipy.linalg.block_diag(*layer) for layer in layers[1:-1]),
        np.vstack(layers[-1]) / len(members),
    )
    return Network(weights, (*map(np.concatenate, biases[:-1]), last_bias))


def layer_views(flat: Singles, sizes: Sequence[int]) -> list[tuple[Array, Array]]:
    """Each layer's weights and bias, as views of one array."""
    parts = np.split(flat, np.cumsum([(a + 1) * b for a, b in pairwise(sizes)])[:-1])
    return [(part[:-b].reshape(a, b), part[-b:]) for part, (a, b) in zip(parts, pairwise(sizes), strict=True)]
