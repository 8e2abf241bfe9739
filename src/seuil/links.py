"""From scores to probabilities and back, without overflow at any logit."""

import numpy as np
from numpy.typing import ArrayLike

from seuil.arrays import Floats

__all__ = ["log_softmax", "logit", "sigmoid", "sigmoid_gradient", "softmax", "softmax_jacobian"]


def sigmoid(logits: ArrayLike) -> Floats:
    """The probability of each logit z: 1 / (1 + e^−z).

    Parameters
    ----------
    logits
        Log odds, of any shape. They may be infinite.

    Examples
    --------
    >>> from seuil import links
    >>> links.sigmoid([-2, 0, 1000]).round(3).tolist()
    [0.119, 0.5, 1.0]
    """
    z = np.asarray(logits, dtype=np.float64)
    small = np.exp(-np.abs(z))
    # This is 1 / (1 + e^−z) where z ≥ 0 and e^z / (1 + e^z) elsewhere, so that no power is above 1.
    p: Floats = np.maximum(small, z >= 0) / (1 + small)
    return p


def sigmoid_gradient(logits: ArrayLike) -> Floats:
    """The sigmoid's slope at each logit z: p(1 − p), with p = sigmoid(z).

    Parameters
    ----------
    logits
        Log odds, of any shape.

    Examples
    --------
    >>> from seuil import links
    >>> links.sigmoid_gradient([-2, 0, 2]).round(3).tolist()
    [0.105, 0.25, 0.105]
    """
    z = np.asarray(logits, dtype=np.float64)
    return sigmoid(z) * sigmoid(-z)


def logit(probabilities: ArrayLike) -> Floats:
    """The log odds of each probability p: ln(p / (1 − p)), the sigmoid's inverse. They are infinite at 0 and 1.

    Parameters
    ----------
    probabilities
        Numbers from 0 to 1, of any shape.

    Examples
    --------
    >>> from seuil import links
    >>> links.logit([0.1, 0.75, 1]).round(3).tolist()
    [-2.197, 1.099, inf]
    """
    p = np.asarray(probabilities, dtype=np.float64)
    with np.errstate(divide="ignore"):
        return np.log(p) - np.log1p(-p)


def softmax(logits: ArrayLike) -> Floats:
    """The probability of each class, from a logit for each: e^zₖ / Σ e^zⱼ.

    Parameters
    ----------
    logits
        A logit for each class, along the last axis. They may be infinite.

    Examples
    --------
    >>> from seuil import links
    >>> links.softmax([[1, 2, 3], [0, 0, 1000]]).round(3).tolist()
    [[0.09, 0.245, 0.665], [0.0, 0.0, 1.0]]
    """
    powers = np.exp(_minus_largest(logits))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


def log_softmax(logits: ArrayLike) -> Floats:
    """The logarithm of the softmax, exact where the softmax itself would round to 0.

    Parameters
    ----------
    logits
        A logit for each class, along the last axis.

    Examples
    --------
    >>> from seuil import links
    >>> links.log_softmax([0, 1, -1000]).round(3).tolist()
    [-1.313, -0.313, -1001.313]
    """
    z = _minus_largest(logits)
    return np.asarray(z - np.log(np.exp(z).sum(axis=-1, keepdims=True)))


def softmax_jacobian(logits: ArrayLike) -> Floats:
    """The derivatives of p = softmax(z), in the last two axes: ∂pᵢ/∂zⱼ = pᵢ(δᵢⱼ − pⱼ).

    Parameters
    ----------
    logits
        A logit for each class, along the last axis.

    Examples
    --------
    >>> from seuil import links
    >>> links.softmax_jacobian([0, 1]).round(3).tolist()
    [[0.197, -0.197], [-0.197, 0.197]]
    """
    p = softmax(logits)
    return p[..., :, None] * (np.eye(p.shape[-1]) - p[..., None, :])


def class_log_odds(logits: Floats) -> Floats:
    """Each class's logit against all the others: it ranks rows as the softmax does, and never saturates.

    Parameters
    ----------
    logits
        An array of rows by classes.

    Examples
    --------
    >>> import numpy as np
    >>> from seuil import links
    >>> links.class_log_odds(np.array([[0.0, 0.0, 1000.0]])).round(3).tolist()
    [[-1000.0, -1000.0, 999.307]]
    """
    rows = np.arange(len(logits))
    best = logits.argmax(axis=1)
    z = _minus_largest(logits)
    powers = np.exp(z)
    with np.errstate(divide="ignore", over="ignore"):
        log_odds = z - np.log(powers.sum(axis=1, keepdims=True) - powers)
        # For the best class that subtraction cancels, so the other classes are summed apart.
        z[rows, best] = -np.inf
        log_odds[rows, best] = -np.log(np.exp(_minus_largest(z)).sum(axis=1)) - z.max(axis=1)
    return np.asarray(log_odds)


def _minus_largest(logits: ArrayLike) -> Floats:
    """Logits minus the largest of their row, so that no exponential overflows. An infinite largest becomes 0 too."""
    z = np.asarray(logits, dtype=np.float64)
    largest = z.max(axis=-1, keepdims=True)
    with np.errstate(invalid="ignore", over="ignore"):
        shifted: Floats = z - largest
    if not np.isfinite(largest).all():
        shifted[z == largest] = 0.0
    return shifted
