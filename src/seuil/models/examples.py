"""What a model learns from: rows, targets and weights, with the loss that suits the targets."""

import threading
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from seuil import losses
from seuil.arrays import Array, Bools, Floats, Ints, Matrix, is_sparse
from seuil.features.encoded_rows import EncodedRows
from seuil.kernels.threads import blocks

Result = TypeVar("Result")

_CACHED_LOGITS = 32_768
_FAR = 30  # logits are bounded, to stay clear of subnormal numbers, on which arithmetic is very slow
_KEPT_FEATURES = 100_000_000  # a dense matrix of more cells is never made whole


class Fold(NamedTuple):
    """One turn of cross-validation, as row numbers."""

    train_rows: Ints
    held_out: Ints


class ClassTexts(NamedTuple):
    """Texts that describe the classes: their names, descriptions and examples."""

    texts: list[str]
    shares: Matrix  # classes × texts, sparse: how much each text counts. In a binary task the positive class is last


@dataclass(frozen=True)
class Examples:
    """Labelled rows. `targets` is class codes for a softmax, or a rows × outputs yes/no matrix for sigmoids."""

    inputs: EncodedRows
    targets: Array
    outputs: int
    weights: Floats
    units: Ints | None = None  # rows of one unit, such as a customer's, are no independent evidence
    times: Floats | None = None  # if given, a row's inputs may draw only on the labels of earlier rows
    monotone: Mapping[int, int] = field(default_factory=dict)  # by column's position: 1 for up, −1 for down
    class_texts: ClassTexts | None = None
    unlabelled: EncodedRows | None = None  # other rows, of the same encoder
    _results: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False, compare=False)
    _locks: dict[Hashable, threading.Lock] = field(default_factory=dict, init=False, repr=False, compare=False)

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
        encoder = self.inputs.encoder
        return encoder.sparse if encoder.columns else is_sparse(self.features)

    @property
    def width(self) -> int:
        """How many features the standard encoding has."""
        encoder = self.inputs.encoder
        return encoder.width if encoder.columns else int(self.features.shape[1])

    def features_of(self, rows: Ints) -> Matrix:
        """Some rows in the standard encoding."""
        if self.sparse or len(self) * self.width <= _KEPT_FEATURES:
            return self.shared("features", lambda: self.features)[rows]
        return self.inputs.take(rows).matrix

    def units_of(self, rows: Ints) -> Ints:
        """The units of some rows, numbered from 0 as they first appear. Their own numbers follow the file's order."""
        if self.units is None:
            return np.arange(len(rows))
        _, first, units = np.unique(self.units[rows], return_index=True, return_inverse=True)
        return np.asarray(first.argsort().argsort()[units])

    def shared(self, key: Hashable, work: Callable[[], Result]) -> Result:
        """The result of some work on these examples, done once for all the fits and threads that ask by this key."""
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._results:
                self._results[key] = work()
        result: Result = self._results[key]
        return result

    @property
    def softmax(self) -> bool:
        """Whether the classes exclude each other."""
        return self.targets.ndim == 1

    def loss(self, rows: Ints | slice, logits: Floats) -> Floats:
        """The cross-entropy of each of these rows, summed over its outputs."""
        if self.softmax:
            return losses.cross_entropy(self.targets[rows], logits)
        return np.asarray(losses.binary_cross_entropy(self.targets[rows], logits).sum(axis=1))

    def are_right(self, rows: Ints, logits: Floats) -> Bools:
        """Whether the likeliest answer of each of these rows is its target, in every output."""
        if self.softmax:
            return np.asarray(logits.argmax(axis=1) == self.targets[rows])
        return np.asarray(((logits > 0) == self.targets[rows]).all(axis=1))

    def summed_loss(self, rows: Ints | slice, weights: Array) -> Callable[[Array], tuple[float, Array]]:
        """From these rows' logits to the weighted sum of their losses and its gradient, in the weights' precision."""
        targets = self.targets[rows]

        def at(logits: Array) -> tuple[float, Array]:
            logits, loss = np.array(logits, weights.dtype, order="C"), 0.0
            for span in blocks(len(logits), _CACHED_LOGITS // self.outputs):
                with np.errstate(invalid="ignore", over="ignore"):
                    row_losses, slopes = losses_and_slopes(logits[span], targets[span])
                    loss += float((weights[span] * row_losses).sum(dtype=np.float64))
                    logits[span] = slopes * weights[span, None]
            return loss, logits

        return at

    def kernel_targets(self, rows: Ints | slice) -> tuple[Array, Array]:
        """The class codes of a softmax, and the 0/1 targets of sigmoids. One of the two is empty."""
        codes = np.array(self.targets[rows] if self.softmax else [], np.int32)
        return codes, np.array([[]] if self.softmax else self.targets[rows], np.uint8, order="C")

    def commonest_flags(self, rows: Ints, most: int) -> Array:
        """Rows × outputs, yes or no, for at most so many outputs: those that are commonest among these rows."""
        targets = self.targets[rows]
        counts = np.bincount(targets, minlength=self.outputs) if self.softmax else targets.sum(axis=0)
        commonest = np.sort(np.argsort(-counts, kind="stable")[:most])
        return np.asarray(targets[:, None] == commonest if self.softmax else targets[:, commonest])

    def prior(self, rows: Ints) -> Floats:
        """The logits of the classes' shares among these rows, smoothed so that none is infinite."""
        weights = self.weights[rows] / self.weights[rows].mean()
        if self.softmax:
            logs = np.log(np.bincount(self.targets[rows], weights, self.outputs) + 0.5)
            return np.asarray(logs - logs.mean())
        positives = np.einsum("i,ik->k", weights, self.targets[rows])
        return np.asarray(np.log(positives + 0.5) - np.log(len(rows) - positives + 0.5))


def losses_and_slopes(logits: Array, targets: Array) -> tuple[Array, Array]:
    """Each row's cross-entropy and its gradient, p − y, in the logits' own precision."""
    if targets.ndim == 2:
        small = np.exp(-np.minimum(np.abs(logits), _FAR))
        row_losses = (np.maximum(logits, 0) - logits * targets + np.log1p(small)).sum(axis=1)
        return row_losses, np.maximum(small, logits >= 0) / (1 + small) - targets
    own, shifted = (np.arange(len(targets)), targets), logits - logits.max(axis=1, keepdims=True)
    slopes = np.exp(np.maximum(shifted, -_FAR))
    totals = slopes.sum(axis=1)
    slopes /= totals[:, None]
    slopes[own] -= 1
    return np.log(totals) - shifted[own], slopes
