"""A linear support vector machine for each class against the rest."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from seuil.arrays import Array, Floats, Ints, Matrix, Singles
from seuil.features.text import TextEncoder
from seuil.kernels.hinge import hinge_epoch
from seuil.models.examples import Examples
from seuil.models.interface import Fit
from seuil.models.network import Network
from seuil.models.text_learning.descriptions import with_described_classes

# From margins to something like logits, so that they blend with those of other learners.
_SOFTMAX_SCALE, _SIGMOID_SCALE = 6.0, 3.5
_WORD_SCALE = 0.55  # grams of words recur less than those of characters, so they are penalised more
_LEAST_WEIGHT = 1e-12


@dataclass(frozen=True)
class SvmLearner:
    """Minimises `cost` × Σ weight × squared hinge loss + ‖w‖² / 2."""

    cost: float = 1.0
    epochs: int = 10

    def fit(self, examples: Examples, rows: Ints, seed: int, start: Network | None = None) -> Fit[Network]:
        """Solve by dual coordinate descent. The losses are the means of each epoch."""
        weights = np.zeros(len(examples))
        weights[rows] = examples.weights[rows] / examples.weights[rows].mean()
        fit = self.solve(examples, examples.features, examples.targets, weights, seed)
        return Fit(with_described_classes(fit.predictor, examples, rows), fit.losses)

    def solve(self, examples: Examples, features: Matrix, targets: Array, weights: Floats, seed: int) -> Fit[Network]:
        """Learn from rows that are encoded as the examples are. Those of weight 0 play no part."""
        x, scales = csr_array(features), _feature_scales(examples)
        csr = x.indptr.astype(np.int64), x.indices.astype(np.int32, copy=False), x.data.astype(np.float32, copy=False)
        flags = targets[:, None] == np.arange(examples.outputs) if examples.softmax else targets
        signs = np.ascontiguousarray(np.where(flags, np.float32(1), np.float32(-1)))
        softness = (0.5 / (self.cost * np.maximum(weights, _LEAST_WEIGHT))).astype(np.float32)
        duals, theta = np.zeros_like(signs), np.zeros((x.shape[1] + 1, examples.outputs), np.float32)
        rng, rows = np.random.default_rng(seed), np.flatnonzero(weights)
        losses = [
            hinge_epoch(*csr, rng.permutation(rows), signs, softness, np.square(scales), duals, theta) / len(rows)
            for _ in range(self.epochs)
        ]
        theta *= np.float32(_SOFTMAX_SCALE if examples.softmax else _SIGMOID_SCALE)
        return Fit(Network((theta[:-1],), (theta[-1],)), losses)


def default_svm(examples: Examples) -> SvmLearner:
    """A sentence vector makes a row longer, which a lower cost makes up for."""
    return SvmLearner(0.3 if examples.inputs.encoder.from_sentences.any() else 1.0)


def _feature_scales(examples: Examples) -> Singles:
    encoder, scales = examples.inputs.encoder, np.ones(examples.width, np.float32)
    for part, start in zip(encoder.parts, encoder.bounds, strict=False):
        if isinstance(part, TextEncoder):
            scales[start : start + part.word_grams] = _WORD_SCALE
    return scales
