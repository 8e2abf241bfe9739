"""The training rows as a model keeps them, to explain new rows and to watch them by."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from seuil.arrays import Array, Floats
from seuil.features.distributions import Distribution
from seuil.features.encoded_rows import EncodedRows
from seuil.inputs.space import LabelSpace
from seuil.kernels.threads import serial_blas
from seuil.persistence.schema import stored
from seuil.pipeline.scorers import Cells, ModelScorer

_COUNTED_ROWS = 200_000
_CENTRING_ROWS = 20_000
_MOST_CLASSES = 100  # for which distributions are kept apart


@stored("reference")
@dataclass(frozen=True)
class Reference:
    """Both parts go by feature, in the scorer's order."""

    mean_contributions: Floats  # features × outputs
    distributions: tuple[Distribution, ...]

    def __post_init__(self) -> None:
        if self.mean_contributions.ndim != 2 or len(self.mean_contributions) != len(self.distributions):
            raise ValueError("each feature needs a mean and a distribution")

    @classmethod
    def fit(cls, scorer: ModelScorer, cells: Cells, truth: Array, space: LabelSpace) -> Self:
        """From the rows that a scorer learnt from, or from an even sample of very many."""
        counted = slice(None, None, 1 + (len(truth) - 1) // _COUNTED_ROWS)
        by_class = space.task != "multilabel" and space.size <= _MOST_CLASSES
        classes = (truth[counted].astype(np.int64), space.size) if by_class else (None, 1)
        pairs = zip(scorer.encoder.parts, cells, strict=True)
        distributions = tuple(Distribution.fit(part, own[counted], *classes) for part, own in pairs)
        rows = EncodedRows(scorer.encoder, cells).take(slice(None, None, 1 + (len(truth) - 1) // _CENTRING_ROWS))
        with serial_blas():
            return cls(scorer.predictor.mean_contributions(rows), distributions)
