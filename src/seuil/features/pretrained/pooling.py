"""From the states of a text's tokens to one vector: pooling, then any dense layers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from safetensors.numpy import load_file

from seuil.arrays import Array, Floats
from seuil.errors import SeuilError
from seuil.features.pretrained.files import EncoderFiles

_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "Identity": np.asarray,
    "Tanh": np.tanh,
    "ReLU": lambda z: np.maximum(z, 0),
}


def pooled(states: Array, pooling: str, skipped: int = 0) -> Array:
    """Texts × units. `skipped` tokens, those of a prompt, are left out; several kinds of pooling stand side by side."""
    if states.ndim == 2:  # the graph pools by itself
        return states
    own = states[:, min(skipped, states.shape[1] - 1) :]
    places = np.arange(1, states.shape[1] + 1, dtype=np.float32)[-own.shape[1] :, None]
    kinds: dict[str, Callable[[], Array]] = {
        "cls": lambda: own[:, 0],
        "last": lambda: states[:, -1],
        "max": lambda: own.max(axis=1),
        "mean": lambda: own.mean(axis=1),
        "mean_sqrt_len_tokens": lambda: own.sum(axis=1) / own.shape[1] ** 0.5,
        "weightedmean": lambda: (own * places).sum(axis=1) / places.sum(),
    }
    return np.hstack([kinds[kind]() for kind in pooling.split("+")])


def unit_length(vectors: Array) -> Array:
    """Each row divided by its length. A row of zeros stays so."""
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12))


@dataclass(frozen=True)
class DenseLayer:
    """A `Dense` module of sentence-transformers."""

    weights: Floats  # in double precision, since BLAS sums in an order that depends on the batch
    bias: Floats
    activation: Callable[[Array], Array]

    @staticmethod
    def file_names(folder: str) -> list[str]:
        """The files of the module in a folder."""
        return [f"{folder}/config.json", f"{folder}/model.safetensors"]

    @classmethod
    def read(cls, files: EncoderFiles, folder: str) -> Self:
        """The module in one of an encoder's folders."""
        config, weights = cls.file_names(folder)
        activation = files.settings(config).get("activation_function", "Tanh").rpartition(".")[2]
        arrays = {name: own.astype(np.float64) for name, own in load_file(files.path(weights)).items()}
        if activation not in _ACTIVATIONS or arrays.keys() - {"linear.weight", "linear.bias"}:
            raise SeuilError("encoder_unsupported", name=files.source, part=f"{folder} ({activation})")
        return cls(arrays["linear.weight"].T, arrays.get("linear.bias", np.zeros(1)), _ACTIVATIONS[activation])

    def __call__(self, vectors: Array) -> Array:
        return self.activation(vectors @ self.weights + self.bias)
