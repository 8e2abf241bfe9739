"""For a multiclass figure: an offset to each class's logit, which makes the class easier or harder to choose."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from seuil.arrays import Bools, Floats, Ints
from seuil.decisions.thresholds import direction
from seuil.inputs.predictions import Predictions
from seuil.links import softmax
from seuil.metrics.figures import Figure, Settings
from seuil.metrics.tally import class_weights, tally

_OWN_OFFSET_FROM = 50  # rows of a class; with fewer, an offset of its own would fit noise
_MOST_OWN_OFFSETS = 30
_STEP_SIZES = (1.0, 0.5, 0.25)
_CHANCE_MARGIN = 1.5  # the swept offsets sought out the rows' luck, so departures exceed their variance by chance


def swept_offsets(predictions: Predictions, logits: Floats, figure: Figure, settings: Settings) -> Floats:
    """The offsets that make a figure best on these rows."""

    def criterion(offsets: Floats) -> float:
        return _merit(replace(predictions, decided=(logits + offsets).argmax(axis=1)), figure, settings)

    return _search(predictions, criterion)


def auto_offsets(predictions: Predictions, logits: Floats, figure: Figure, settings: Settings) -> tuple[Floats, float]:
    """The offsets that make a figure best when a row counts partly by its class, and partly by its probabilities.

    Also how much the classes count: the share of their disagreement with the probabilities that chance does not
    explain, over the rows that offsets would move.
    """
    chances, targets = softmax(logits), predictions.targets
    weights = np.ones(len(logits)) if predictions.weights is None else predictions.weights
    swept = swept_offsets(predictions, logits, figure, settings)
    evidence = _evidence(targets, chances, weights, logits.argmax(axis=1), (logits + swept).argmax(axis=1))
    shares = weights[:, None] * (evidence * targets + (1 - evidence) * chances)

    def criterion(offsets: Floats) -> float:
        confusion = _sums_by((logits + offsets).argmax(axis=1), shares)
        decided, truth = confusion.nonzero()
        cells = Predictions(predictions.space, truth, decided, weights=confusion[decided, truth])
        return _merit(cells, figure, settings)

    return max(_search(predictions, criterion), swept, key=criterion), evidence


def _evidence(targets: Bools, chances: Floats, weights: Floats, likeliest: Ints, swept: Ints) -> float:
    """James and Stein's factor on the departures of the classes from their probabilities, in each kind of decision."""
    kinds = np.unique(2 * swept + (swept != likeliest), return_inverse=True)[1]
    departures = _sums_by(kinds, weights[:, None] * (targets - chances))
    variances = _sums_by(kinds, weights[:, None] ** 2 * chances * (1 - chances))
    observed = float((departures**2).sum())
    return max(0.0, 1 - _CHANCE_MARGIN * float(variances.sum()) / observed) if observed else 0.0


def _sums_by(codes: Ints, rows: Floats) -> Floats:
    """For each code, the sum of its rows."""
    members = csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    return np.asarray(members @ rows)


def _merit(decided: Predictions, figure: Figure, settings: Settings) -> float:
    """The figure, negated if lower is better, and −∞ if it is undefined."""
    value = tally(decided, [figure], settings).value(figure)
    return -np.inf if np.isnan(value) else direction(figure) * value


def _search(predictions: Predictions, criterion: Callable[[Floats], float]) -> Floats:
    """First every class is favoured by one power of its inverse frequency; then each common class moves on its own."""
    classes = predictions.space.size
    support = class_weights(predictions)
    log_inverse_support = -np.log(np.maximum(support, support[support > 0].min()))
    centred = log_inverse_support - log_inverse_support.mean()
    powers = sorted(np.linspace(-0.5, 1.5, 21), key=abs)  # of equally good powers, the mildest wins
    offsets = max((power * centred for power in powers), key=criterion)

    class_rows = np.bincount(predictions.truth, minlength=classes)
    commonest = np.argsort(-class_rows, kind="stable")[:_MOST_OWN_OFFSETS]
    movable = [k for k in commonest if class_rows[k] >= _OWN_OFFSET_FROM]
    best_value = criterion(offsets)
    for size in _STEP_SIZES:
        for k in movable:
            one_hot = np.eye(1, classes, k)[0]
            for step in (size, -size):
                moved = offsets + step * one_hot
                value = criterion(moved)
                if value > best_value:
                    offsets, best_value = moved, value
    return np.asarray(offsets)
