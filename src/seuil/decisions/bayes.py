"""The cuts that decision theory gives for a cost matrix, when scores are true probabilities."""

import numpy as np

from seuil.arrays import Floats, Scale
from seuil.decisions.cost_matrix import FLAG, HAND_OVER, LEAVE


def bayes_cuts(amounts: Floats, scale: Scale) -> tuple[Floats, Floats | None, Floats | None]:
    """The cut between leaving and flagging, then the two ends of the review band if a review has a cost.

    `amounts[truth, action]` are those of a `BinaryCostMatrix`.
    """
    cuts = _break_even(amounts, LEAVE, FLAG, scale)
    if amounts.shape[1] <= HAND_OVER:
        return cuts, None, None
    low = np.minimum(_break_even(amounts, LEAVE, HAND_OVER, scale), cuts)
    high = np.maximum(_break_even(amounts, HAND_OVER, FLAG, scale), cuts)
    return cuts, low, high


def _break_even(amounts: Floats, lower: int, upper: int, scale: Scale) -> Floats:
    """The score from which the `upper` action has no greater an expected cost than the `lower` one."""
    loss = amounts[0, upper] - amounts[0, lower]  # on a negative row
    gain = amounts[1, lower] - amounts[1, upper]  # on a positive row
    with np.errstate(divide="ignore", invalid="ignore"):
        cut = np.log(loss) - np.log(gain) if scale == "logit" else loss / (loss + gain)
    cut = np.where(loss <= 0, -np.inf, cut)
    return np.where(gain <= 0, np.inf, cut)
