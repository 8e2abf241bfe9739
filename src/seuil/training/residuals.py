"""What a quick linear model leaves unexplained. Patterns in time are looked for there, not in the labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from seuil.arrays import Bools, Floats, Ints
from seuil.kernels.threads import serial_blas
from seuil.models.examples import Examples
from seuil.models.linear import LbfgsLearner

_LEARNER = LbfgsLearner(penalty=8.0, tolerance=1e-3, iterations=40)


@dataclass(frozen=True)
class Residuals:
    """For some rows, the slope of the loss along two ways in which a model can go out of date."""

    levels: Floats  # rows × outputs: truth less probability, which says that a class is commoner than the model holds
    sharpness: Floats  # rows × 1: says that the features tell more than the model holds. Its scale is that of `levels`
    weights: Floats

    @classmethod
    def of(cls, examples: Examples) -> Self:
        """Fit the model on all the examples, and take its residuals on them."""
        rows = np.arange(len(examples))
        with serial_blas():
            logits = _LEARNER.fit(examples, rows, seed=0).predictor.logits(examples.inputs)
        levels = -examples.summed_loss(rows, np.ones(len(rows)))(logits)[1]
        sharpness = (levels * (logits - logits.mean(axis=0))).sum(axis=1, keepdims=True)
        spread = sharpness.std()
        return cls(levels, sharpness * (levels.std() / spread if spread > 1e-9 else 0.0), examples.weights)

    def take(self, rows: Ints | Bools) -> Self:
        """Some of the rows."""
        return type(self)(self.levels[rows], self.sharpness[rows], self.weights[rows])


def weighted_fit(design: Floats, values: Floats, weights: Floats) -> tuple[Floats, float, int]:
    """Weighted least squares: the coefficients, the sum of squared errors over all columns, and the design's rank."""
    roots = np.sqrt(weights)[:, None]
    coefficients, _, rank, _ = np.linalg.lstsq(design * roots, values * roots, rcond=1e-9)
    return np.asarray(coefficients), float((((values - design @ coefficients) * roots) ** 2).sum()), int(rank)
