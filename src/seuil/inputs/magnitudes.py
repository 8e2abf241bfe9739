"""Weights and costs that doubles can hold, but whose sums, squares or ratios they cannot."""

from collections.abc import Iterable

import numpy as np

from seuil.arrays import Floats
from seuil.errors import Place, SeuilError

# Squares of numbers from this to its inverse, and their products with a weight, stay within a double's range.
REACH = 1e100


def weight_unit(heaviest: float) -> float:
    """The power of two that brings a weight to between 1 and 2. Dividing by it changes no digit."""
    return float(2.0 ** (int(np.frexp(heaviest)[1]) - 1))


def check_weight_range(weights: Floats, place: Place) -> None:
    """Refuse finite weights whose sum overflows, or of which one vanishes beside the heaviest."""
    heaviest = float(weights.max())
    if heaviest < 2:
        return
    unit = weight_unit(heaviest)
    if heaviest > REACH and float((weights / unit).sum()) * unit == np.inf:
        raise SeuilError("weights_overflow", place=place.at(int(weights.argmax())), value=heaviest)
    lightest = float(weights.min(initial=heaviest, where=weights > 0))
    if lightest / unit == 0:
        raise SeuilError("weights_far_apart", place=place.at(int(weights.argmax())), most=heaviest, least=lightest)


def check_total_weights(totals: Iterable[Floats], heaviest: float) -> None:
    """Refuse sets of rows that figures divide by, such as classes, if one has next to no weight.

    A few negligible rows do no harm. A figure that rests on such rows alone would need their squares, which vanish.
    """
    for total in totals:
        if ((total > 0) & (total < max(heaviest, 1.0) / REACH)).any():
            raise SeuilError("class_weighs_nothing", share=1 / REACH)


def check_costs(amounts: Iterable[Floats | float | None]) -> None:
    """Refuse costs or gains of which the largest is too far from 1 for its square to be taken."""
    largest = max(float(np.abs(amount).max(initial=0.0)) for amount in amounts if amount is not None)
    if largest > REACH or 0 < largest < 1 / REACH:
        raise SeuilError("extreme_costs", value=largest)
