"""Losses of logits, one value a row, and their gradients with respect to the logits."""

import numpy as np
from numpy.typing import ArrayLike

from seuil.arrays import Floats
from seuil.errors import SeuilError
from seuil.links import log_softmax, sigmoid, softmax

__all__ = [
    "binary_cross_entropy",
    "binary_cross_entropy_gradient",
    "cross_entropy",
    "cross_entropy_gradient",
    "one_hot",
    "zero_one",
]


def one_hot(codes: ArrayLike, classes: int | None = None) -> Floats:
    """A row for each class code, holding 1 in that code's column and 0 in the others.

    Parameters
    ----------
    codes
        Class codes: whole numbers from 0.
    classes
        The number of columns. By default, one more than the largest code.

    Examples
    --------
    >>> from seuil import losses
    >>> losses.one_hot([1, 0], classes=3).tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 0.0]]
    """
    indices = _class_codes(codes, classes)
    width = int(indices.max(initial=-1)) + 1 if classes is None else classes
    return np.asarray((indices[..., None] == np.arange(width)).astype(np.float64))


def binary_cross_entropy(truth: ArrayLike, logits: ArrayLike) -> Floats:
    """The log loss of each logit z: −y ln p − (1 − y) ln(1 − p), with p = sigmoid(z).

    Parameters
    ----------
    truth
        The targets y, in the shape of the logits: 0 or 1, or probabilities.
    logits
        The log odds that each target is 1. They may be infinite.

    Examples
    --------
    >>> from seuil import losses
    >>> losses.binary_cross_entropy([1, 1, 0], [0, 2, 1000]).round(3).tolist()
    [0.693, 0.127, 1000.0]
    """
    y, z = _paired(truth, logits)
    with np.errstate(invalid="ignore"):
        linear_part = np.maximum(z, 0) * (1 - y) - np.minimum(z, 0) * y
    # An infinite logit on the right side costs nothing, where the product above is ∞ × 0.
    linear_part = np.where(np.isinf(z) & (y == (z > 0)), 0.0, linear_part)
    return linear_part + np.log1p(np.exp(-np.abs(z)))


def binary_cross_entropy_gradient(truth: ArrayLike, logits: ArrayLike) -> Floats:
    """The gradient of the binary cross-entropy with respect to each logit z: p − y, with p = sigmoid(z).

    Parameters
    ----------
    truth
        The targets y, in the shape of the logits: 0 or 1, or probabilities.
    logits
        The log odds that each target is 1.

    Examples
    --------
    >>> from seuil import losses
    >>> losses.binary_cross_entropy_gradient([1, 0], [0, 2]).round(3).tolist()
    [-0.5, 0.881]
    """
    y, z = _paired(truth, logits)
    return sigmoid(z) - y


def cross_entropy(truth: ArrayLike, logits: ArrayLike) -> Floats:
    """The log loss of each row of logits z: −Σ yₖ ln pₖ, with p = softmax(z).

    Parameters
    ----------
    truth
        A class code for each row; or the targets y, in the shape of the logits, in rows that sum to 1.
    logits
        A logit for each class, along the last axis.

    Examples
    --------
    >>> from seuil import losses
    >>> losses.cross_entropy([2, 0], [[1, 2, 3], [1, 2, 3]]).round(3).tolist()
    [0.408, 2.408]
    """
    log_p = log_softmax(logits)
    if np.shape(truth) == log_p.shape[:-1]:
        codes = _class_codes(truth, log_p.shape[-1])
        return -np.take_along_axis(log_p, codes[..., None], axis=-1)[..., 0]
    y, log_p = _paired(truth, log_p)
    # A class of no weight adds nothing, even where its logarithm is −∞.
    return np.asarray(-(y * np.where(y > 0, log_p, 0.0)).sum(axis=-1))


def cross_entropy_gradient(truth: ArrayLike, logits: ArrayLike) -> Floats:
    """The gradient of each row's cross-entropy with respect to its logits z: p − y, with p = softmax(z).

    Parameters
    ----------
    truth
        A class code for each row; or the targets y, in the shape of the logits, in rows that sum to 1.
    logits
        A logit for each class, along the last axis.

    Examples
    --------
    >>> from seuil import losses
    >>> losses.cross_entropy_gradient([2], [[1, 2, 3]]).round(3).tolist()
    [[0.09, 0.245, -0.335]]
    """
    p = softmax(logits)
    if np.shape(truth) == p.shape[:-1]:
        truth = one_hot(truth, p.shape[-1])
    y, p = _paired(truth, p)
    return p - y


def zero_one(truth: ArrayLike, logits: ArrayLike) -> Floats:
    """1 where the decision is wrong, else 0. It is flat wherever it has a slope, so it cannot guide a descent.

    Parameters
    ----------
    truth
        0/1 targets in the shape of the logits, or else a class code for each row.
    logits
        Against 0/1 targets, each logit z decides by z ≥ 0. Against class codes, the largest along the last axis does.

    Examples
    --------
    >>> from seuil import losses
    >>> losses.zero_one([1, 0], [2.0, 0.5]).tolist()
    [0.0, 1.0]
    >>> losses.zero_one([2, 0], [[1, 2, 3], [1, 2, 3]]).tolist()
    [0.0, 1.0]
    """
    z = np.asarray(logits, dtype=np.float64)
    decisions = z >= 0 if np.shape(truth) == z.shape else z.argmax(axis=-1)
    y, decided = _paired(truth, decisions)
    return np.asarray(decided != y, dtype=np.float64)


def _paired(truth: ArrayLike, logits: ArrayLike) -> tuple[Floats, Floats]:
    """Truth and logits as doubles. They must have one shape, unless either is a single number."""
    y, z = np.asarray(truth, dtype=np.float64), np.asarray(logits, dtype=np.float64)
    if y.ndim and z.ndim and y.shape != z.shape:
        raise SeuilError("shapes_differ", truth=str(y.shape), logits=str(z.shape))
    return y, z


def _class_codes(codes: ArrayLike, classes: int | None) -> np.typing.NDArray[np.intp]:
    """Class codes as indices. They must be whole numbers from 0, and below `classes` if it is given."""
    given = np.asarray(codes)
    if given.dtype.kind not in "biuf":
        raise SeuilError("bad_class_code", value=str(given.flat[0]))
    limit = np.inf if classes is None else classes
    wrong = (given < 0) | (given != np.floor(given)) | (given >= limit)
    if wrong.any():
        raise SeuilError("bad_class_code", value=str(given[wrong].flat[0]))
    return given.astype(np.intp)
