"""Scores, checked against the scale that they are said to have."""

from typing import Any

import numpy as np

from seuil.arrays import Floats, Scale
from seuil.errors import Place, SeuilError, check_choice
from seuil.inputs.columns import as_numbers, column_names
from seuil.inputs.space import LabelSpace, index_of
from seuil.messages import Message, say

SCALES = ("probability", "logit", "rank")
_CLAMPED = 1e-4
_SUM_SLACK = 1e-3


def checked_scores(scores: Floats, scale: Scale, place: Place, warnings: list[Message]) -> Floats:
    """Refuse NaN, and probabilities out of range; clamp those that only rounding pushed out."""
    check_choice("scale", scale, SCALES)
    least = scores.min(initial=0.0)
    if least != least:
        raise SeuilError("nan_score", place=place.at(*np.argwhere(np.isnan(scores))[0]))
    if scale != "probability" or (least >= 0 and scores.max(initial=0.0) <= 1):
        return scores
    far = np.argwhere((scores < -_CLAMPED) | (scores > 1 + _CLAMPED))
    if len(far):
        raise SeuilError("not_a_probability", place=place.at(*far[0]), value=repr(float(scores[tuple(far[0])])))
    near = np.argwhere((scores < 0) | (scores > 1))
    warnings.append(
        say("clamped", count=len(near), place=place.at(*near[0]), value=repr(float(scores[tuple(near[0])])))
    )
    return scores.clip(0, 1)


def check_sums(probabilities: Floats, place: Place) -> None:
    """Each row sums to 1, but for what rounding to its number of decimals explains."""
    sums = np.einsum("ij->i", probabilities)
    suspects = np.flatnonzero(np.abs(sums - 1) > _SUM_SLACK)
    for decimals in (2, 3, 4):
        rows = probabilities[suspects]
        rounded = (np.abs(rows - rows.round(decimals)) < 1e-7).all(axis=1)
        slack = min(0.1, probabilities.shape[1] * 0.5 * 10.0**-decimals) + 1e-7
        suspects = suspects[~rounded | (np.abs(sums[suspects] - 1) > slack)]
    if len(suspects):
        raise SeuilError("bad_sum", place=place.at(suspects[0]), value=float(sums[suspects[0]]))


def positive_score(scores: Floats, positive: int, scale: Scale) -> Floats:
    """The one score of a binary task, from a column for each class."""
    if scale != "logit":
        return np.ascontiguousarray(scores[:, positive])
    mine, other = scores[:, positive], scores[:, 1 - positive]
    return np.subtract(mine, other, out=np.zeros(len(scores)), where=mine != other)


def new_scores(values: Any, space: LabelSpace, scale: Scale, warnings: list[Message]) -> tuple[Floats, bool]:
    """Scores for a fitted calibrator or rule, and whether a binary task's came as a column for each class."""
    place = Place("scores")
    scores, headers = checked_scores(as_numbers(values, place), scale, place, warnings), column_names(values)
    if space.task == "binary" and scores.ndim == 1:
        return scores, False
    scores = scores.reshape(len(scores), scores.shape[1] if scores.ndim == 2 else 1)
    if scores.shape[1] != space.size:
        raise SeuilError(
            "score_columns", place=place.whole(), found=scores.shape[1], count=space.size, classes=space.classes
        )
    if headers and None not in (order := [index_of(name, headers) for name in space.classes]):
        scores = scores[:, np.array(order)]
    if scale == "probability" and space.task != "multilabel":
        check_sums(scores, place)
    return (positive_score(scores, space.positive, scale), True) if space.task == "binary" else (scores, False)
