"""A row's calibrated logit, shared out among its columns and words, against the average training row."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from seuil.arrays import Array, Floats, Ints
from seuil.errors import SeuilError
from seuil.inputs.space import LabelSpace
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.pipeline import Outcome
from seuil.pipeline.scorers import ModelScorer

_SHORTEST_CHORD = 1e-6
_LEAST_SHOWN = 0.005
_KEPT_WORDS = 20  # of a row, on either side of 0


class Ranked(NamedTuple):
    """Rows × ranks: each row's largest contributions. A position of −1 fills the ranks of a row that has too few."""

    positions: Ints  # of the columns
    words: Array  # None for a whole cell
    amounts: Floats


@dataclass(frozen=True)
class RowContributions:
    """For each row, `base` and its `amounts` add up to a weighted sum of its calibrated logits."""

    base: Floats
    amounts: Floats  # rows × columns
    _scorer: ModelScorer
    _outcome: Outcome
    _toward: Floats  # the same weights, for the logits before calibration
    _means: Floats  # columns × outputs

    @classmethod
    def of(cls, model: FittedModel, outcome: Outcome, direction: Floats) -> Self:
        """`direction` is rows × outputs, and weighs the calibrated logits."""
        scorer, space = trained_scorer(model), model.space
        means = mean_contributions(model)
        start = scorer.predictor.reference_logits + means.sum(axis=0)

        def calibrated(scores: Floats) -> Floats:
            return model.pipeline.calibrator.logits(scores if space.task == "binary" else scores[None]).ravel()

        base, shape = calibrated(start), (len(direction), space.outputs)
        run, rise = outcome.scores.reshape(shape) - start, outcome.logits.reshape(shape) - base
        if space.task == "multiclass":
            toward = _along_chords(direction, run, rise)
        else:
            tangent = (calibrated(start + _SHORTEST_CHORD) - base) / _SHORTEST_CHORD
            slopes = np.divide(rise, run, out=np.tile(tangent, (len(run), 1)), where=np.abs(run) > _SHORTEST_CHORD)
            toward = direction * slopes
        if len(means) == 1:  # a lone column takes it all
            amounts = (toward * run).sum(axis=1, keepdims=True)
        else:
            amounts = scorer.contributions(outcome.cells, toward) - toward @ means.T
        return cls(direction @ base, amounts, scorer, outcome, toward, means)

    def largest(self, count: int, signs: Floats | None = None) -> Ranked:
        """Each row's largest contributions of either sign, or of its own among `signs`. A text goes by its words."""
        positions, words, amounts = self._candidates
        sizes = np.abs(amounts) if signs is None else amounts * signs[:, None]
        order = np.argsort(-sizes, axis=1, kind="stable")[:, :count]

        def ranked(values: Array, filler: object) -> Array:
            padded = np.full((len(order), count), filler, values.dtype)
            padded[:, : order.shape[1]] = np.take_along_axis(values, order, axis=1)
            return padded

        shown = ranked(sizes, 0) >= _LEAST_SHOWN
        own_words = np.full(shown.shape, None) if words is None else ranked(words, None)
        return Ranked(np.where(shown, ranked(positions, -1), -1), own_words, ranked(amounts, 0))

    @cached_property
    def _candidates(self) -> tuple[Ints, Array | None, Floats]:
        """The columns, then some words. A word counts against its absence, and its text keeps only what no word has."""
        rows, columns = self.amounts.shape
        texts = [k for k, column in enumerate(self._scorer.features) if column.role == "text"]
        if not texts:
            return np.broadcast_to(np.arange(columns), (rows, columns)), None, self.amounts
        found = self._scorer.word_contributions(self._outcome.cells, self._toward)
        order = np.lexsort((found.amounts, found.rows))
        owners, counts = found.rows[order], np.bincount(found.rows, minlength=rows)
        ranks, skipped = np.arange(len(order)) - owners.searchsorted(owners), (counts[owners] - 2 * _KEPT_WORDS).clip(0)
        is_kept = (ranks < _KEPT_WORDS) | (ranks >= _KEPT_WORDS + skipped)
        kept, places = order[is_kept], (columns + np.where(ranks < _KEPT_WORDS, ranks, ranks - skipped))[is_kept]

        shape = (rows, places.max(initial=columns) + 1)
        positions, words, amounts = np.zeros(shape, np.int64), np.full(shape, None), np.zeros(shape)
        positions[:, :columns], amounts[:, :columns] = np.arange(columns), self.amounts
        amounts[:, texts] += self._toward @ self._means[texts].T
        np.subtract.at(amounts, (found.rows, found.positions), found.amounts)
        at = found.rows[kept], places
        positions[at], words[at], amounts[at] = found.positions[kept], found.words[kept], found.amounts[kept]
        return positions, words, amounts


def trained_scorer(model: FittedModel) -> ModelScorer:
    """A model's scorer. One that only reads another model's scores has nothing to explain, and is refused."""
    if not isinstance(scorer := model.pipeline.scorer, ModelScorer):
        raise SeuilError("cannot_explain")
    return scorer


def mean_contributions(model: FittedModel) -> Floats:
    """Columns × outputs, over the training rows; zeros for a model whose file does not hold them."""
    if model.reference is None:
        return np.zeros((len(model.pipeline.scorer.features), model.space.outputs))
    return model.reference.mean_contributions


def toward_classes(classes: Array, space: LabelSpace) -> Floats:
    """For each row, the direction among the logits that favours a class."""
    if space.task == "binary":
        return np.where(classes == space.positive, 1.0, -1.0)[:, None]
    flags = (classes[:, None] == np.arange(space.size)).astype(np.float64)
    return np.asarray(flags - 1 / space.size if space.task == "multiclass" else flags)


def _along_chords(direction: Floats, run: Floats, rise: Floats) -> Floats:
    """For a softmax: the direction that gives as much on the `run` of the scores as `direction` on the logits' `rise`.

    It is `direction` times the calibrator's mean slope, with the least correction that makes that hold.
    """
    run, rise = (moves - moves.mean(axis=1, keepdims=True) for moves in (run, rise))
    length = np.maximum((run * run).sum(axis=1, keepdims=True), _SHORTEST_CHORD**2)
    slope = (run * rise).sum(axis=1, keepdims=True) / length
    return np.asarray(slope * direction + (direction * (rise - slope * run)).sum(axis=1, keepdims=True) / length * run)
