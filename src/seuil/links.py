"""From scores to probabilities and back, without overflow at any logit."""

import numpy as np
from numpy.typing import ArrayLike

from seuil.arrays import Floats

__all__ = ["log_softmax", "logit", "sigmoid", "sigmoid_gradient", "softmax", "softmax_jacobian"]


def sigmoid(logits: ArrayLike) -> Floats:
    """1 / (1 + e^−z)."""
    z = np.asarray(logits, dtype=np.float64)
    small = np.exp(-np.abs(z))
    p: Floats = np.maximum(small, z >= 0) / (1 + small)
    return p


def sigmoid_gradient(logits: ArrayLike) -> Floats:
    """The sigmoid's slope, p(1 − p)."""
    z = np.asarray(logits, dtype=np.float64)
    return sigmoid(z) * sigmoid(-z)


def logit(probabilities: ArrayLike) -> Floats:
    """ln(p / (1 − p)), the sigmoid's inverse: infinite at 0 and 1."""
    p = np.asarray(probabilities, dtype=np.float64)
    with np.errstate(divide="ignore"):
        return np.log(p) - np.log1p(-p)


def softmax(logits: ArrayLike) -> Floats:
    """e^zₖ / Σ e^zⱼ along the last axis."""
    powers = np.exp(_below_largest(logits))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


def log_softmax(logits: ArrayLike) -> Floats:
    """The logarithm of the softmax, exact where the softmax itself would round to 0."""
    z = _below_largest(logits)
    return np.asarray(z - np.log(np.exp(z).sum(axis=-1, keepdims=True)))


def softmax_jacobian(logits: ArrayLike) -> Floats:
    """∂pᵢ/∂zⱼ = pᵢ(δᵢⱼ − pⱼ), in the last two axes."""
    p = softmax(logits)
    return p[..., :, None] * (np.eye(p.shape[-1]) - p[..., None, :])


def class_log_odds(logits: Floats) -> Floats:
    """Each class's logit against all the others: it ranks rows as the softmax does, and never saturates."""
    rows, best = np.arange(len(logits)), logits.argmax(axis=1)
    z = _below_largest(logits)
    powers = np.exp(z)
    with np.errstate(divide="ignore", over="ignore"):
        odds = z - np.log(powers.sum(axis=1, keepdims=True) - powers)
        # For the best class that subtraction cancels, so its rivals are summed apart.
        z[rows, best] = -np.inf
        odds[rows, best] = -np.log(np.exp(_below_largest(z)).sum(axis=1)) - z.max(axis=1)
    return np.asarray(odds)


def _below_largest(logits: ArrayLike) -> Floats:
    z = np.asarray(logits, dtype=np.float64)
    largest = z.max(axis=-1, keepdims=True)
    with np.errstate(invalid="ignore", over="ignore"):
        shifted: Floats = z - largest
    if not np.isfinite(largest).all():
        shifted[z == largest] = 0.0
    return shifted
