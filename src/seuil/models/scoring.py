"""How well logits fit held-out rows."""

import numpy as np

from seuil.arrays import Floats, Ints
from seuil.kernels.threads import blocks
from seuil.models.examples import Examples
from seuil.models.interface import Predictor

_TEMPERATURE_SCORES = 200_000  # enough to find the best temperature
_SCORED_AT_ONCE = 20_000


def logits_of(predictor: Predictor, examples: Examples, rows: Ints) -> Floats:
    """A predictor's logits of some of the examples."""
    return np.vstack(
        [predictor.logits(examples.inputs.take(rows[span])) for span in blocks(len(rows), _SCORED_AT_ONCE)]
    )


def best_temperature(examples: Examples, rows: Ints, logits: Floats, prior: Floats) -> float:
    """The factor by which to stretch the logits' departures from the prior, for the lowest loss."""
    from scipy.optimize import minimize_scalar  # late, since prediction does without it

    sample = slice(None, None, max(1, logits.size // _TEMPERATURE_SCORES))
    rows, departures = rows[sample], logits[sample] - prior
    loss = examples.summed_loss(rows, examples.weights[rows])
    found = minimize_scalar(lambda f: loss(prior + f * departures)[0], bounds=(0.25, 3.0), options={"xatol": 0.03})
    return float(found.x)


def row_losses(examples: Examples, rows: Ints, logits: Floats) -> Floats:
    """Each row's loss at the best temperature, since a calibrator will follow."""
    if not np.isfinite(logits).all():
        return np.full(len(rows), np.inf)
    prior = examples.prior(rows)
    return examples.loss(rows, prior + best_temperature(examples, rows, logits, prior) * (logits - prior))


def mean_loss(examples: Examples, rows: Ints, logits: Floats) -> float:
    """The weighted mean of `row_losses`."""
    losses = row_losses(examples, rows, logits)
    return float(np.average(losses, weights=examples.weights[rows])) if np.isfinite(losses).all() else np.inf
