"""The contributions of a sample of rows that a model did not learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from seuil.arrays import Array, Floats, Ints
from seuil.features.encoded_rows import EncodedRows
from seuil.features.encoder import Encoder
from seuil.kernels.threads import serial_blas, spread
from seuil.models.interface import Predictor
from seuil.pipeline.scorers import Cells

_SURVEYED_SCORES = 6_000
_SURVEYED_ROWS = (300, 2_000)  # the fewest and the most
_SURVEYED_CHARACTERS = 2_000_000


@dataclass(frozen=True)
class ContributionSurvey:
    """A rare class has more than its share of the sample, and `weights` make up for that."""

    rows: Ints
    scores: Floats  # rows × outputs, before calibration
    contributions: Floats  # rows × columns × outputs; their weighted mean is 0
    weights: Floats

    @classmethod
    def of(
        cls,
        encoder: Encoder,
        fits: Sequence[tuple[Predictor, Ints]],
        cells: Cells,
        truth: Array | None,
        weights: Floats | None,
    ) -> Self:
        """`fits` holds each predictor with the rows that are for it to explain."""
        offered = np.concatenate([rows for _, rows in fits])
        single = truth is not None and truth.ndim == 1
        strata = truth[offered] if truth is not None and single else np.zeros(len(offered), np.int64)
        scale = np.zeros(len(cells[0]))
        scale[offered] = _sample_weights(strata, _sample_size(encoder, cells, fits[0][0].outputs))
        taken = [(predictor, rows[scale[rows] > 0]) for predictor, rows in fits if scale[rows].any()]

        def survey(fit: tuple[Predictor, Ints]) -> tuple[Floats, Floats]:
            predictor, rows = fit[0], EncodedRows(encoder, [own[fit[1]] for own in cells])
            contributions = predictor.contributions_by_output(rows)
            return predictor.reference_logits + contributions.sum(axis=1), contributions

        with serial_blas():
            scores, contributions = map(np.concatenate, zip(*spread(survey, taken), strict=True))
        rows = np.concatenate([own for _, own in taken])
        own_weights = scale[rows] * (1.0 if weights is None else weights[rows] / weights[rows].max())
        return cls(rows, scores, contributions - np.average(contributions, 0, own_weights), own_weights)


def _sample_size(encoder: Encoder, cells: Cells, outputs: int) -> int:
    """Fewer rows when they have many outputs, or long texts."""
    texts = [own for column, own in zip(encoder.columns, cells, strict=True) if column.role == "text"]
    characters = sum(own.str.len_chars().sum() for own in texts) / len(cells[0])
    return int(np.clip(min(_SURVEYED_SCORES / outputs, _SURVEYED_CHARACTERS / (characters + 1)), *_SURVEYED_ROWS))


def _sample_weights(strata: Array, size: int) -> Floats:
    """How many rows each one stands for in a sample of even steps, with as many from each stratum as can be had."""
    sizes = np.bincount(strata)
    most = 1 + int(np.searchsorted(np.minimum.outer(np.arange(1, size + 1), sizes).sum(axis=1), size))
    weights = np.zeros(len(strata))
    for stratum in np.flatnonzero(sizes):
        count = min(most, sizes[stratum])
        weights[np.flatnonzero(strata == stratum)[np.arange(count) * sizes[stratum] // count]] = sizes[stratum] / count
    return weights
