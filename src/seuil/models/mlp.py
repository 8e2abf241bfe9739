"""ReLU networks, fitted by AdamW on small batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from seuil.arrays import Array, Ints, Matrix, Singles
from seuil.errors import SeuilError
from seuil.inputs.options import check_whole
from seuil.kernels.descent import adam_step
from seuil.models.examples import Examples, losses_and_slopes
from seuil.models.interface import Fit, ModelRequest, SearchSpace, scaling
from seuil.models.network import Network, compact_average, layer_views
from seuil.models.table_learning.network_settings import table_network_space
from seuil.models.table_learning.preparation import input_count

LayerSizes = int | str | Sequence[int]  # of the hidden layers: 64, "256,128" or (256, 128)

_MOST_UNITS = 16_384


@dataclass(frozen=True)
class MlpLearner:
    """A multilayer perceptron. Its rate warms up, then falls to 0, so the last weights are the ones to keep."""

    hidden: tuple[int, ...] = (256, 128)
    epochs: int = 30
    rate: float = 4e-3
    decay: float = 0.05
    dropout: float = 0.0  # of hidden units
    lasso: float = 0.0  # pulls all of an input's weights to 0 together, so that useless inputs drop out
    batch: int = 128

    def fit(self, examples: Examples, rows: Ints, seed: int, start: Network | None = None) -> Fit[Network]:
        """Train from random weights. The losses are the means of each epoch."""
        rng = np.random.default_rng(seed)
        features = examples.features
        sizes = (features.shape[1], *self.hidden, examples.outputs)
        # Each of these is flat, for Adam's update. The layers are views of them.
        values, gradient, mean, square = np.zeros((4, sum((a + 1) * b for a, b in pairwise(sizes))), np.float32)
        layers, slopes = layer_views(values, sizes), layer_views(gradient, sizes)
        self._initialise(layers, examples, rows, rng)
        importance = (examples.weights / examples.weights[rows].mean()).astype(np.float32)
        batches = -(-len(rows) // self.batch)
        progress = (np.arange(self.epochs * batches) + 0.5) / (self.epochs * batches)
        rates = self.rate * np.minimum(progress / 0.1, (1 - progress) / 0.9)
        # Dropout's masks are windows on one pool, which is far cheaper than drawing them anew.
        alive = rng.random((4 * self.batch, max(self.hidden)), np.float32) >= self.dropout
        pool = alive / np.float32(1 - self.dropout)
        losses, step = [], 0
        for _ in range(self.epochs):
            loss = 0.0
            for batch in np.array_split(rng.permutation(rows), batches):
                masks = [pool[at:][: len(batch)] for at in rng.integers(3 * self.batch, size=len(self.hidden))]
                x, targets = features[batch].astype(np.float32, copy=False), examples.targets[batch]
                loss += backpropagate(layers, slopes, x, targets, importance[batch], masks if self.dropout else None)
                adam_step(values, gradient, mean, square, rates[step], 1 - rates[step] * self.decay, step + 1)
                if self.lasso:
                    _shrink_inputs(layers[0][0], rates[step] * self.lasso)
                step += 1
            losses.append(loss / len(rows))
        return Fit(Network(tuple(w.copy() for w, _ in layers), tuple(b.copy() for _, b in layers)), losses)

    def _initialise(
        self, layers: list[tuple[Array, Array]], examples: Examples, rows: Ints, rng: np.random.Generator
    ) -> None:
        """Draw weights that keep each unit's input near 1, with a last layer that starts near the classes' shares."""
        sample = examples.features[rows[:: max(1, len(rows) // 1_000)]]
        squared_length = float((sample * sample).sum() / sample.shape[0]) or 1.0
        for (weights, _), fan_in in zip(layers, (squared_length, *self.hidden), strict=True):
            weights[:] = rng.standard_normal(weights.shape, np.float32) / np.sqrt(fan_in)
        last_weights, last_bias = layers[-1]
        last_weights *= 0.1
        last_bias[:] = examples.prior(rows)


def search_space(examples: Examples, request: ModelRequest) -> SearchSpace[Any] | None:
    """The network for tables; or one on the standard encoding, if it is asked for where there is text.

    No network can be kept monotone, so none takes part then.
    """
    if examples.monotone:
        return None
    asked = request.by_name or request.hidden is not None
    if input_count(examples) and not (asked and examples.inputs.encoder.from_text.any()):
        return table_network_space(examples, request)
    if not asked:
        return None
    longer = (scaling("epochs", 2),) * 2
    return SearchSpace(default_mlp(examples, request.hidden or (64,)), (longer,), 0.01, combine=compact_average)


def default_mlp(examples: Examples, hidden: tuple[int, ...]) -> MlpLearner:
    """Settings that suit most data, for when none are tried."""
    rows = len(examples)
    if examples.sparse:
        return MlpLearner(hidden, epochs=max(3, 10_000 // rows), rate=1e-2, decay=0.01, dropout=0.3)
    epochs, batch = int(np.clip(4e5 / rows, 8, 60)), int(np.clip(rows // 8, 8, 128))
    return MlpLearner(hidden, epochs, rate=1e-2, decay=0.1, dropout=0.1, lasso=0.02, batch=batch)


def layer_sizes(hidden: LayerSizes | None) -> tuple[int, ...] | None:
    """The `hidden` option, checked."""
    if hidden is None:
        return None
    given = [size.strip() for size in hidden.split(",")] if isinstance(hidden, str) else np.ravel(hidden)
    sizes = tuple(check_whole(int(size) if str(size).isdecimal() else size, "hidden", 1) for size in given)
    if sum(sizes) > _MOST_UNITS:
        raise SeuilError("network_too_large", units=sum(sizes))
    return sizes or None


def _shrink_inputs(weights: Array, amount: float) -> None:
    """The group lasso's step: shorten each input's row of weights by an amount, in place."""
    lengths = np.sqrt(np.einsum("ij,ij->i", weights, weights) / weights.shape[1]) + np.float32(1e-12)
    weights *= np.maximum(1 - np.float32(amount) / lengths, np.float32(1e-3))[:, None]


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
    loss, delta = losses_and_slopes(inputs[-1] @ layers[-1][0] + layers[-1][1], targets)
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
