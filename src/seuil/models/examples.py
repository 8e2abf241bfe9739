"""What a model learns from: rows, targets and weights, with the loss that suits the targets."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import issparse

from seuil import losses
from seuil.arrays import Array, Floats, Ints, Matrix
from seuil.features.encoded_rows import EncodedRows


@dataclass(frozen=True)
class Examples:
    """Labelled rows. `targets` is class codes for a softmax, or a rows × outputs yes/no matrix for sigmoids."""

    inputs: EncodedRows
    targets: Array
    outputs: int
    weights: Floats

    @classmethod
    def of_matrix(cls, features: Matrix, targets: Array, outputs: int, weights: Floats) -> Self:
        """Examples whose features are given, and come from no table."""
        return cls(EncodedRows.of_matrix(features), targets, outputs, weights)

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def features(self) -> Matrix:
        """The rows in the standard encoding."""
        return self.inputs.matrix

    @property
    def sparse(self) -> bool:
        """Whether the features are a sparse matrix."""
        return bool(issparse(self.features))

    @property
    def softmax(self) -> bool:
        """Whether the classes exclude each other."""
        return self.targets.ndim == 1

    def loss(self, rows: Ints | slice, logits: Floats) -> Floats:
        """The cross-entropy of each of these rows, summed over its outputs."""
        if self.softmax:
            return losses.cross_entropy(self.targets[rows], logits)
        return np.asarray(losses.binary_cross_entropy(self.targets[rows], logits).sum(axis=1))

    def gradient(self, rows: Ints | slice, logits: Floats) -> Floats:
        """The gradient of each row's loss at its logits."""
        slope = losses.cross_entropy_gradient if self.softmax else losses.binary_cross_entropy_gradient
        return slope(self.targets[rows], logits)

    def prior(self, rows: Ints) -> Floats:
        """The logits of the classes' shares among these rows, smoothed so that none is infinite."""
        weights = self.weights[rows] / self.weights[rows].mean()
        if self.softmax:
            logs = np.log(np.bincount(self.targets[rows], weights, self.outputs) + 0.5)
            return np.asarray(logs - logs.mean())
        positives = np.einsum("i,ik->k", weights, self.targets[rows])
        return np.asarray(np.log(positives + 0.5) - np.log(len(rows) - positives + 0.5))
