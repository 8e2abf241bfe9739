"""For a multiclass figure: an offset to each class's logit, which makes the class easier or harder to choose."""

from dataclasses import replace

import numpy as np

from seuil.arrays import Floats
from seuil.decisions.thresholds import direction
from seuil.inputs.predictions import Predictions
from seuil.metrics.figures import Figure, Settings
from seuil.metrics.tally import class_weights, tally

_OWN_OFFSET_FROM = 50  # rows of a class; with fewer, an offset of its own would fit noise
_MOST_OWN_OFFSETS = 30
_STEP_SIZES = (1.0, 0.5, 0.25)


def best_offsets(predictions: Predictions, logits: Floats, figure: Figure, settings: Settings) -> Floats:
    """The offsets that make a figure best.

    First every class is favoured by one power of its inverse frequency; then each common class moves on its own.
    """
    sign = direction(figure)
    classes = predictions.space.size

    def criterion(offsets: Floats) -> float:
        decided = replace(predictions, decided=(logits + offsets).argmax(axis=1))
        value = tally(decided, [figure], settings).value(figure)
        return -np.inf if np.isnan(value) else sign * value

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
