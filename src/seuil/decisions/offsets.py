"""For a multiclass figure: an offset to each class's logit, which makes the class easier or harder to choose."""

from dataclasses import replace

import numpy as np

from seuil.arrays import Floats
from seuil.inputs.predictions import Predictions
from seuil.metrics.figures import Figure, Settings
from seuil.metrics.tally import class_weights, tally

_OWN_OFFSET_FROM = 50  # rows of a class; with fewer, an offset of its own would fit noise
_OWN_OFFSETS = 30


def best_offsets(p: Predictions, logits: Floats, figure: Figure, settings: Settings) -> Floats:
    """First favour rare classes all by one power of their rarity; then move each common class on its own."""
    sign = 1 if figure.metric.better == "higher" else -1

    def merit(offsets: Floats) -> float:
        value = tally(replace(p, decided=(logits + offsets).argmax(axis=1)), [figure], settings).value(figure)
        return -np.inf if np.isnan(value) else sign * value

    shares = class_weights(p)
    log_inverse_shares = -np.log(np.maximum(shares, shares[shares > 0].min()))
    powers = sorted(np.linspace(-0.5, 1.5, 21), key=abs)
    offsets = max((power * (log_inverse_shares - log_inverse_shares.mean()) for power in powers), key=merit)
    rows = np.bincount(p.truth, minlength=p.space.size)
    common = [k for k in np.argsort(-rows, kind="stable")[:_OWN_OFFSETS] if rows[k] >= _OWN_OFFSET_FROM]
    best = merit(offsets)
    for size in (1.0, 0.5, 0.25):
        for k in common:
            for move in (size, -size):
                tried = offsets + move * (np.arange(p.space.size) == k)
                if (value := merit(tried)) > best:
                    offsets, best = tried, value
    return np.asarray(offsets)
