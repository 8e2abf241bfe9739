"""A whole kind of model in one file, with an encoding of its own: each class's mean of the columns of numbers."""

from dataclasses import dataclass

import numpy as np

from seuil.arrays import Floats
from seuil.models.interface import Fit, Predictor, SearchSpace, scaling
from seuil.persistence.schema import stored


@stored("nearest_mean")
@dataclass(frozen=True)
class NearestMean(Predictor):
    positions: tuple[int, ...]  # of the columns of numbers
    centre: Floats
    slopes: Floats  # columns × outputs
    prior: Floats

    @property
    def outputs(self):
        return len(self.prior)

    def accepts(self, encoder):
        return self.positions == number_positions(encoder)

    def logits(self, rows):
        return self.centred(rows) @ self.slopes + self.prior

    @property
    def reference_logits(self):
        return self.prior

    def contributions(self, rows, toward):
        amounts = np.zeros((len(toward), len(rows.cells)))
        amounts[:, self.positions] = self.centred(rows) * (toward @ self.slopes.T)
        return amounts

    def centred(self, rows):
        return np.nan_to_num(np.column_stack([rows.cells[k] for k in self.positions]) - self.centre)


@dataclass(frozen=True)
class NearestMeanLearner:
    shrinkage: float = 1.0

    def fit(self, examples, rows, seed, start=None):
        positions = number_positions(examples.inputs.encoder)
        numbers = np.column_stack([examples.inputs.cells[k][rows] for k in positions])
        centre = np.nanmean(numbers, axis=0)
        x, targets = np.nan_to_num(numbers - centre), examples.targets[rows]
        flags = np.eye(examples.outputs, dtype=bool)[targets] if examples.softmax else targets
        gaps = np.column_stack([x[own].mean(axis=0) - x[~own].mean(axis=0) for own in flags.T])
        return Fit(
            NearestMean(positions, centre, gaps / x.var(axis=0)[:, None] / self.shrinkage, examples.prior(rows)), []
        )


def search_space(examples, request):
    return SearchSpace(NearestMeanLearner(), ((scaling("shrinkage", 2),),))


def number_positions(encoder):
    return tuple(k for k, column in enumerate(encoder.columns) if column.role == "number")
