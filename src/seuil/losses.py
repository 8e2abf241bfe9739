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
    """A row for each class code, holding 1 in that code's column."""
    indices = _class_codes(codes, classes)
    width = int(indices.max(initial=-1)) + 1 if classes is None else classes
    return np.asarray((indices[..., None] == np.arange(width)).astype(np.float64))


def binary_cross_entropy(truth: ArrayLike, logits: ArrayLike) -> Floats:
    """−y ln p − (1 − y) ln(1 − p) with p = sigmoid(z), for each element."""
    y, z = _paired(truth, logits)
    with np.errstate(invalid="ignore"):
        straight = np.maximum(z, 0) * (1 - y) - np.minimum(z, 0) * y
    straight = np.where(np.isinf(z) & (y == (z > 0)), 0.0, straight)
    return straight + np.log1p(np.exp(-np.abs(z)))


def binary_cross_entropy_gradient(truth: ArrayLike, logits: ArrayLike) -> Floats:
    """p − y."""
    y, z = _paired(truth, logits)
    return sigmoid(z) - y


def cross_entropy(truth: ArrayLike, logits: ArrayLike) -> Floats:
    """−Σ yₖ ln pₖ with p = softmax(z). The truth is class codes, or rows that sum to 1."""
    log_p = log_softmax(logits)
    if np.shape(truth) == log_p.shape[:-1]:
        return -np.take_along_axis(log_p, _class_codes(truth, log_p.shape[-1])[..., None], axis=-1)[..., 0]
    y, log_p = _paired(truth, log_p)
    return np.asarray(-(y * np.where(y > 0, log_p, 0.0)).sum(axis=-1))


def cross_entropy_gradient(truth: ArrayLike, logits: ArrayLike) -> Floats:
    """p − y."""
    p = softmax(logits)
    y, p = _paired(one_hot(truth, p.shape[-1]) if np.shape(truth) == p.shape[:-1] else truth, p)
    return p - y


def zero_one(truth: ArrayLike, logits: ArrayLike) -> Floats:
    """1 where the decision is wrong, else 0. It is flat wherever it has a slope, so it cannot guide a descent.

    Truth of the logits' shape is read as 0/1 targets, decided by z ≥ 0; otherwise as class codes, decided by argmax.
    """
    z = np.asarray(logits, dtype=np.float64)
    y, decided = _paired(truth, z >= 0 if np.shape(truth) == z.shape else z.argmax(axis=-1))
    return np.asarray(decided != y, dtype=np.float64)


def _paired(truth: ArrayLike, logits: ArrayLike) -> tuple[Floats, Floats]:
    y, z = np.asarray(truth, dtype=np.float64), np.asarray(logits, dtype=np.float64)
    if y.ndim and z.ndim and y.shape != z.shape:
        raise SeuilError("shapes_differ", truth=str(y.shape), logits=str(z.shape))
    return y, z


def _class_codes(codes: ArrayLike, classes: int | None) -> np.typing.NDArray[np.intp]:
    given = np.asarray(codes)
    if given.dtype.kind not in "biuf":
        raise SeuilError("bad_class_code", value=str(given.flat[0]))
    wrong = (given < 0) | (given != np.floor(given)) | (given >= (np.inf if classes is None else classes))
    if wrong.any():
        raise SeuilError("bad_class_code", value=str(given[wrong].flat[0]))
    return given.astype(np.intp)
