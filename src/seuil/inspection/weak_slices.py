"""Slices on which a model makes clearly more mistakes than its own probabilities foretell."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np
from scipy.special import betainc

from seuil.arrays import Array, Bools, Ints, Label
from seuil.decisions.cost_matrix import FLAG, LEAVE, BinaryCostMatrix, CostMatrix
from seuil.evaluation.binning import DateBins, Histogram, NumberBins
from seuil.evaluation.details import WeakSlice
from seuil.features.categories import CategoryEncoder
from seuil.inputs.labels import Labels
from seuil.inputs.predictions import Predictions
from seuil.pipeline.scorers import Cells, ModelScorer

_NAMED = 3
_LEAST_ROWS = 20
_LEAST_RATIO = 1.3  # of the mistakes to those expected
_PAIRED_COLUMNS = 12
_COMMONEST_VALUES = 50
_SEARCHED_ROWS = 200_000

_Split = tuple[tuple[str, ...], list[Labels]]  # one column or two, and each row's bin in each


def feature_bins(scorer: ModelScorer, cells: Cells) -> dict[str, list[Labels]]:
    """For each column but the texts, one or two ways to bin it: the first coarse, to be crossed with other columns."""
    found = {}
    for column, part, own in zip(scorer.features, scorer.encoder.parts, cells, strict=True):
        if isinstance(part, CategoryEncoder):
            names: list[Label] = [value or "∅" for value in part.values[:_COMMONEST_VALUES]]
            found[column.name] = [Labels([*names, "…"], np.minimum(part.codes(own).view(np.uint32), len(names)))]
        elif column.is_quantity and len((histogram := Histogram.of(own, column.role == "date")).values) > 1:
            kind = DateBins if column.role == "date" else NumberBins
            found[column.name] = [kind.fit(histogram, count).labels(own) for count in (3, 8)]
    return found


def weak_slices(
    predictions: Predictions,
    cost_matrix: CostMatrix | None,
    bins: Mapping[str, Sequence[Labels]],
    validated_rows: int,
    confidence: float,
) -> list[WeakSlice]:
    """The few worst among each column's bins, and those of the first columns' pairs. The clearest comes first.

    Each is sought among the rows that the earlier ones leave. The chance of any false finding is under 1 − confidence.
    Probabilities learnt from few rows are a little off in every slice, so `validated_rows` bounds the evidence.
    """
    searched = np.arange(0, len(predictions), 1 + len(predictions) // _SEARCHED_ROWS)
    rows = _Mistakes(
        predictions.take(searched), cost_matrix and cost_matrix.take(searched), 1 + len(searched) / validated_rows
    )
    singles: list[_Split] = [((name,), [_with_empty(labels)]) for name, own in bins.items() for labels in own]
    pairs: list[_Split] = [
        (names, [_with_empty(bins[name][0]) for name in names])
        for names in combinations(list(bins)[:_PAIRED_COLUMNS], 2)
    ]
    families = [[(split, _codes(split[1], searched)) for split in family] for family in (singles, pairs) if family]
    tests = [len(families) * sum((np.bincount(c) >= _LEAST_ROWS).sum() for _, c in family) for family in families]
    found: list[WeakSlice] = []
    left = np.ones(len(searched), np.bool_)
    while len(found) < _NAMED:
        candidates = (
            (p_value * count, split, codes, code)
            for family, count in zip(families, tests, strict=True)
            for split, codes in family
            for p_value, code in rows.worst_slice(codes, left)
        )
        best = min(candidates, key=lambda candidate: candidate[0], default=None)
        if best is None or best[0] >= 1 - confidence:
            break
        p_value, (names, labels), codes, code = best
        inside = codes == code
        example = searched[inside.argmax()]
        made, expected = (float(np.average(own[inside], weights=rows.weights[inside])) for own in (rows.made, rows.due))
        conditions = {name: str(own.names[own.codes[example]]) for name, own in zip(names, labels, strict=True)}
        size = round(inside.sum() * len(predictions) / len(searched))
        ratio = float((rows.stakes @ (inside * rows.made)) / max(rows.stakes @ (inside * rows.due), 1e-300))
        found.append(
            WeakSlice(conditions=conditions, rows=size, mistakes=made, expected=expected, ratio=ratio, p_value=p_value)
        )
        left &= ~inside
    return found


class _Mistakes:
    """Whether each row's best guess is wrong, and the chance of that; in multilabel, as a mean over its labels."""

    def __init__(self, predictions: Predictions, cost_matrix: CostMatrix | None, inflation: float) -> None:
        self.inflation = inflation  # of the variance of a count of mistakes
        space, guess, chances = predictions.space, predictions.decisions, predictions.probabilities
        self.made = (guess != predictions.truth).reshape(len(guess), -1).mean(axis=1)
        if space.task == "multiclass":
            self.due = 1 - chances[np.arange(len(guess)), guess]
        else:
            flagged = guess == space.positive if space.task == "binary" else guess
            self.due = np.where(flagged, 1 - chances, chances).reshape(len(guess), -1).mean(axis=1)
        self.weights = np.ones(len(guess)) if predictions.weights is None else predictions.weights
        self.groups, self.stakes = predictions.groups, self.weights
        if space.task == "binary" and isinstance(cost_matrix, BinaryCostMatrix):  # a mistake counts for what it costs
            if_negative, if_positive = cost_matrix.amounts[:, FLAG] - cost_matrix.amounts[:, LEAVE]
            self.stakes = self.weights * np.abs(np.where(guess == space.positive, if_negative, if_positive))

    def worst_slice(self, codes: Ints, among: Bools) -> Iterator[tuple[float, int]]:
        """The lowest p-value of a slice that is large and bad enough, and its code. There may be none.

        A binomial count has the heavier tail of all those with its mean. A group counts as one heavy row.
        """
        codes, weights = codes[among], self.stakes[among]
        if not len(codes):
            return
        total, made, due = (np.bincount(codes, weights * own) for own in (1.0, self.made[among], self.due[among]))
        # Where the model is too sure of itself everywhere, a slice must be worse than the other rows.
        due = due * np.maximum(1, (made.sum() - made) / np.maximum(due.sum() - due, 1e-300))
        bad = np.flatnonzero((np.bincount(codes) >= _LEAST_ROWS) & (made > _LEAST_RATIO * due))
        if len(bad):
            trials = (total**2 / np.maximum(self._squares(codes, weights, among), 1e-300))[bad] / self.inflation
            hits = trials * made[bad] / total[bad]
            p_values = betainc(hits, np.maximum(trials - hits, 0) + 1, due[bad] / total[bad])
            yield float(p_values.min()), int(bad[p_values.argmin()])

    def _squares(self, codes: Ints, weights: Array, among: Bools) -> Array:
        if self.groups is not None:
            keys, which = np.unique(self.groups[among] * (codes.max() + 1) + codes, return_inverse=True)
            codes, weights = keys % (codes.max() + 1), np.bincount(which, weights)
        return np.bincount(codes, weights**2)


def _with_empty(labels: Labels) -> Labels:
    """The rows that have no value get a bin too."""
    if labels.codes.min(initial=0) >= 0:
        return labels
    return Labels([*labels.names, "∅"], np.where(labels.codes < 0, len(labels.names), labels.codes))


def _codes(labels: Sequence[Labels], rows: Ints) -> Ints:
    return np.asarray(np.ravel_multi_index([own.codes[rows] for own in labels], [len(own.names) for own in labels]))
