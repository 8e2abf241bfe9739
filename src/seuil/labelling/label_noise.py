"""The chance that each label is wrong, from logits that a model gave without having seen the row.

A row's true class is taken to follow those logits, sharpened, and its label to be that class or, at rates that are
estimated, another one. Both are fitted by expectation-maximisation. So a class that a model merely confuses with
another is not blamed, while a label that contradicts a clear row is.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from seuil.arrays import Array, Floats, Ints

_ROUNDS = 30
_FIRST_RATE, _LEAST_RATE, _MOST_RATE = 0.05, 0.001, 0.45  # of wrong labels
_SHARPNESS = (0.2, 6.0)
_PRIOR_ROWS = 100.0  # a class's own rates count as much as the common one once it has so many rows
_FITTED_ON = 1_000_000  # logits


@dataclass(frozen=True)
class Doubts:
    """For each row: the chance that its label is wrong, the likeliest other answer, and the chance of that one."""

    wrong: Floats
    suggested: Array  # class codes, or a yes/no matrix
    chance: Floats


def doubts(truth: Array, logits: Floats) -> Doubts:
    """`truth` is class codes, with a logit for each class; or a yes/no matrix, with a logit for each label."""
    rows = np.arange(len(truth))
    if truth.ndim == 1:
        chances = true_class_chances(truth.astype(np.int64), logits)
        chances[rows, truth] = 0
        return Doubts(chances.sum(axis=1), chances.argmax(axis=1), chances.max(axis=1))
    wrong = np.empty(truth.shape)
    for k, flags in enumerate(truth.T.astype(np.int64)):
        wrong[:, k] = true_class_chances(flags, np.column_stack([-logits[:, k], logits[:, k]]) / 2)[rows, 1 - flags]
    changed = (wrong > 0.5) | (np.arange(truth.shape[1]) == wrong.argmax(axis=1)[:, None])
    return Doubts(1 - (1 - wrong).prod(axis=1), truth ^ changed, np.where(changed, wrong, 1 - wrong).prod(axis=1))


def true_class_chances(labels: Ints, logits: Floats) -> Floats:
    """Rows × classes: the chance that each class is the true one, given the row's logits and its label."""
    sample = slice(None, None, 1 + logits.size // _FITTED_ON)
    own_labels, own_logits, classes = labels[sample], logits[sample], logits.shape[1]
    flips = _even_flips(_FIRST_RATE, classes)
    for turn in range(_ROUNDS):
        if turn % 3 == 0:
            sharpness = _best_sharpness(own_logits, flips.T[own_labels])
            before = softmax(sharpness * own_logits, axis=1)
        counts = np.zeros((classes, classes))
        np.add.at(counts, own_labels, _given_label(before, flips.T[own_labels]))
        rate = float(np.clip(1 - np.trace(counts) / len(own_labels), _LEAST_RATE, _MOST_RATE))
        flips = counts.T + _PRIOR_ROWS * _even_flips(rate, classes)
        flips /= flips.sum(axis=1, keepdims=True)
    return _given_label(softmax(sharpness * logits, axis=1), flips.T[labels])


def _even_flips(rate: float, classes: int) -> Floats:
    """True classes × labels: the chance of each label, if mistakes go to every other class alike."""
    return np.where(np.eye(classes, dtype=np.bool_), 1 - rate, rate / (classes - 1))


def _given_label(before: Floats, of_label: Floats) -> Floats:
    joint = before * of_label
    return np.asarray(joint / joint.sum(axis=1, keepdims=True))


def _best_sharpness(logits: Floats, of_label: Floats) -> float:
    """The factor of the logits under which the labels are likeliest."""

    def loss(sharpness: float) -> float:
        return -float(np.log((softmax(sharpness * logits, axis=1) * of_label).sum(axis=1)).mean())

    return float(minimize_scalar(loss, bounds=_SHARPNESS, options={"xatol": 0.02}).x)
