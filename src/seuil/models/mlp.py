"""ReLU networks, fitted by AdamW on small batches."""

from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np

from seuil.arrays import Array, Ints, Matrix, Singles
from seuil.kernels.descent import adam_step
from seuil.models.examples import Examples
from seuil.models.network import Network


@dataclass(frozen=True)
class Perceptron:
    """The rate warms up, then falls to 0, so the last weights are the ones to keep."""

    algorithm: ClassVar[str] = "mlp"
    hidden: tuple[int, ...] = (256, 128)
    epochs: int = 30
    rate: float = 4e-3
    decay: float = 0.05
    dropout: float = 0.0  # of hidden units
    lasso: float = 0.0  # pulls all of an input's weights to 0 together, so that useless inputs drop out
    batch: int = 128

    def fit(self, data: Examples, rows: Ints, seed: int, start: Network | None = None) -> tuple[Network, list[float]]:
        """The network, and the mean loss in each epoch."""
        rng = np.random.default_rng(seed)
        sizes = (data.features.shape[1], *self.hidden, data.outputs)
        values, gradient, mean, square = np.zeros((4, sum((a + 1) * b for a, b in pairwise(sizes))), np.float32)
        layers, slopes = _layers(values, sizes), _layers(gradient, sizes)
        sample = data.features[rows[:: max(1, len(rows) // 1_000)]]
        squared_length = float((sample * sample).sum() / sample.shape[0]) or 1.0
        for (weights, _), fan_in in zip(layers, (squared_length, *self.hidden), strict=True):
            weights[:] = rng.standard_normal(weights.shape, np.float32) / np.sqrt(fan_in)
        layers[-1][0][:] *= 0.1
        layers[-1][1][:] = data.prior(rows)
        importance = (data.weights / data.weights[rows].mean()).astype(np.float32)
        batches = -(-len(rows) // self.batch)
        progress = (np.arange(self.epochs * batches) + 0.5) / (self.epochs * batches)
        rates = self.rate * np.minimum(progress / 0.1, (1 - progress) / 0.9)
        masks = (rng.random((4 * self.batch, max(self.hidden)), np.float32) >= self.dropout) / np.float32(
            1 - self.dropout
        )
        curve, step = [], 0
        for _ in range(self.epochs):
            loss = 0.0
            for batch in np.array_split(rng.permutation(rows), batches):
                kept = [masks[at:][: len(batch)] for at in rng.integers(3 * self.batch, size=len(self.hidden))]
                x, targets = data.features[batch].astype(np.float32, copy=False), data.targets[batch]
                loss += backpropagate(layers, slopes, x, targets, importance[batch], kept if self.dropout else None)
                adam_step(values, gradient, mean, square, rates[step], 1 - rates[step] * self.decay, step + 1)
                if self.lasso:
                    first = layers[0][0]
                    lengths = np.sqrt(np.einsum("ij,ij->i", first, first) / first.shape[1]) + np.float32(1e-12)
                    first *= np.maximum(1 - np.float32(rates[step] * self.lasso) / lengths, np.float32(1e-3))[:, None]
                step += 1
            curve.append(loss / len(rows))
        return Network(tuple(w.copy() for w, _ in layers), tuple(b.copy() for _, b in layers)), curve


def backpropagate(
    layers: list[tuple[Array, Array]],
    slopes: list[tuple[Array, Array]],
    x: Matrix,
    targets: Array,
    importance: Singles,
    masks: list[Array] | None = None,
) -> float:
    """Write into `slopes` the gradient of the batch's mean weighted loss, and return that loss summed over the rows."""
    inputs = [x]
    for depth, (weights, bias) in enumerate(layers[:-1]):
        units = inputs[-1] @ weights
        units += bias
        np.maximum(units, 0, out=units)
        if masks:
            units *= masks[depth][:, : len(bias)]
        inputs.append(units)
    delta, loss = _error(inputs[-1] @ layers[-1][0] + layers[-1][1], targets)
    delta *= (importance / len(importance))[:, None]
    for depth in range(len(layers) - 1, -1, -1):
        below = inputs[depth]
        if isinstance(below, np.ndarray):
            np.matmul(below.T, delta, out=slopes[depth][0])
        else:
            slopes[depth][0][:] = below.T @ delta
        delta.sum(axis=0, out=slopes[depth][1])
        if depth:
            delta = delta @ layers[depth][0].T
            delta *= below > 0
            if masks:
                delta *= masks[depth - 1][:, : delta.shape[1]]
    return float(loss @ importance)


def _error(z: Array, targets: Array) -> tuple[Array, Array]:
    """p − y and each row's loss, in the logits' own precision; far logits are bounded to stay clear of subnormals."""
    if targets.ndim == 2:
        small = np.exp(-np.minimum(np.abs(z), 30))
        loss = (np.maximum(z, 0) - z * targets + np.log1p(small)).sum(axis=1)
        return np.maximum(small, z >= 0) / (1 + small) - targets, loss
    own = (np.arange(len(z)), targets)
    z -= z.max(axis=1, keepdims=True)
    p = np.exp(np.maximum(z, -30))
    total = p.sum(axis=1)
    p /= total[:, None]
    p[own] -= 1
    return p, np.log(total) - z[own]


def _layers(flat: Singles, sizes: tuple[int, ...]) -> list[tuple[Array, Array]]:
    """Each layer's weights and bias, as views of one array."""
    parts = np.split(flat, np.cumsum([(a + 1) * b for a, b in pairwise(sizes)])[:-1])
    return [(part[:-b].reshape(a, b), part[-b:]) for part, (a, b) in zip(parts, pairwise(sizes), strict=True)]
