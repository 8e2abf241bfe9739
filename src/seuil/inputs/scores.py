"""Scores, checked against the scale that they are said to have."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from seuil.arrays import Floats, Scale
from seuil.errors import Place, SeuilError, check_choice
from seuil.inputs.columns import as_numbers, column_names
from seuil.inputs.space import LabelSpace, index_of
from seuil.kernels.threads import blocks, spread
from seuil.messages import Message, say

SCALES = ("probability", "logit", "rank")
_FEWEST_TO_SUSPECT = 10  # logits, all from 0 to 1, of being probabilities
CLAMP_TOLERANCE = 1e-4  # how far outside [0, 1] rounding may push a probability
_BLOCK_SCORES, _CACHED_SCORES = 1 << 21, 1 << 17
_SUM_TOLERANCE = 1e-3  # how far from 1 any row of probabilities may sum
_MAX_ROUNDING_ERROR = 0.1  # how far from 1 a row of rounded probabilities may sum, however many they are
_EPSILON = 1e-7  # covers the error of a decimal that was held in single precision


def checked_scores(scores: Floats, scale: Scale, place: Place, warnings: list[Message]) -> Floats:
    """Refuse NaN, and probabilities out of range; clamp those that only rounding pushed out."""
    check_choice("scale", scale, SCALES)
    least, most = _extremes(scores)
    if math.isnan(least):  # any NaN makes the minimum NaN
        raise SeuilError("nan_score", place=place.at(*np.argwhere(np.isnan(scores))[0]))
    if scale != "probability" or (least >= 0 and most <= 1):
        return scores
    far_outside = np.argwhere((scores < -CLAMP_TOLERANCE) | (scores > 1 + CLAMP_TOLERANCE))
    if len(far_outside):
        first = tuple(far_outside[0])
        raise SeuilError("not_a_probability", place=place.at(*first), value=repr(float(scores[first])))
    outside = np.argwhere((scores < 0) | (scores > 1))
    first = tuple(outside[0])
    warnings.append(say("clamped", count=len(outside), place=place.at(*first), value=repr(float(scores[first]))))
    return scores.clip(0, 1)


def scale_by_model(scale: Scale | Mapping[str, Scale] | str, models: Sequence[str]) -> dict[str, Scale]:
    """One scale for all the models; or, in a mapping or as `a=logit,b=rank`, that of those that give no probability."""
    if isinstance(scale, str) and "=" in scale:
        pairs = (item.rpartition("=") for item in scale.split(","))
        scale = {name.strip(): cast(Scale, own.strip()) for name, _, own in pairs}
    if not isinstance(scale, Mapping):
        return dict.fromkeys(models, cast(Scale, scale))
    for name in scale:
        check_choice("scale", name, models)
    return {name: scale.get(name, "probability") for name in models}


def look_like_probabilities(scores: Floats) -> bool:
    """Whether scores that were called logits are enough, and all from 0 to 1, to doubt it."""
    return scores.size >= _FEWEST_TO_SUSPECT and bool(0 <= scores.min() <= scores.max() <= 1)


def _extremes(scores: Floats) -> tuple[float, float]:
    """The least and the most of the scores and of 0. Many are read from memory once, a block at a time."""
    if scores.size <= _BLOCK_SCORES:
        return scores.min(initial=0.0), scores.max(initial=0.0)

    def of_part(part: slice) -> list[tuple[float, float]]:
        own = scores[part]
        return [(own[span].min(), own[span].max()) for span in blocks(len(own), _CACHED_SCORES // own[0].size)]

    parts = spread(of_part, blocks(len(scores), _BLOCK_SCORES // scores[0].size))
    found = np.concatenate(parts)
    return found.min(initial=0.0), found.max(initial=0.0)


def check_sums(probabilities: Floats, place: Place) -> None:
    """Refuse a row that does not sum to 1, unless rounding to its number of decimals explains the gap."""
    sums = np.einsum("ij->i", probabilities)
    suspects = np.flatnonzero(np.abs(sums - 1) > _SUM_TOLERANCE)
    for decimals in (2, 3, 4):
        rows = probabilities[suspects]
        is_rounded = (np.abs(rows - rows.round(decimals)) < _EPSILON).all(axis=1)
        tolerance = _rounding_tolerance(probabilities.shape[1], decimals)
        suspects = suspects[~is_rounded | (np.abs(sums[suspects] - 1) > tolerance)]
    if len(suspects):
        raise SeuilError("bad_sum", place=place.at(suspects[0]), value=float(sums[suspects[0]]))


def loosest_sum_tolerance(classes: int) -> float:
    """How far from 1 `check_sums` lets a row sum that was rounded to two decimals."""
    return _rounding_tolerance(classes, 2)


def _rounding_tolerance(classes: int, decimals: int) -> float:
    """How far from 1 a row of probabilities may sum once each is rounded to that many decimals."""
    return min(_MAX_ROUNDING_ERROR, classes * 0.5 * 10.0**-decimals) + _EPSILON


def positive_score(scores: Floats, positive: int, scale: Scale) -> Floats:
    """The one score of a binary task, from a column for each class."""
    if scale != "logit":
        return np.ascontiguousarray(scores[:, positive])
    of_positive, of_negative = scores[:, positive], scores[:, 1 - positive]
    # Equal logits give 0 even when they are infinite.
    return np.subtract(of_positive, of_negative, out=np.zeros(len(scores)), where=of_positive != of_negative)


def new_scores(values: Any, space: LabelSpace, scale: Scale, warnings: list[Message]) -> tuple[Floats, bool]:
    """Scores for a fitted calibrator or rule, and whether a binary task's came as a column for each class."""
    place = Place("scores")
    scores = checked_scores(as_numbers(values, place), scale, place, warnings)
    if scores.ndim == 1:
        if space.task == "binary":
            return scores, False
        scores = scores.reshape(len(scores), 1)
    width = scores.shape[1]
    if width != space.size:
        raise SeuilError("score_columns", place=place.whole(), found=width, count=space.size, classes=space.classes)
    headers = column_names(values)
    if headers:
        order = [index_of(name, headers) for name in space.classes]
        if None not in order:
            scores = scores[:, np.array(order)]
    if scale == "probability" and space.task != "multilabel":
        check_sums(scores, place)
    if space.task == "binary":
        return positive_score(scores, space.positive, scale), True
    return scores, False
