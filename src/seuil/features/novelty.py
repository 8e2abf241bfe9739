"""Which texts are far from all those of training, told without keeping any of those.

Training texts are gathered in small clusters of like ones, and only the mean vector of each cluster is kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from seuil.arrays import Array, Bools, Floats, Ints, Singles
from seuil.features.columns import Values
from seuil.features.encoder import Encoder
from seuil.features.pretrained.pooling import unit_length
from seuil.kernels.threads import blocks, serial_blas, spread
from seuil.persistence.schema import stored

_CLUSTER_TEXTS = 5
_LEAST_CLUSTER_TEXTS = 3  # different ones, so that no centre is the vector of a text
_LEAST_TEXTS, _MOST_TEXTS = 20, 12_000
# The share of far ones among new texts that are like those of training. The more a model errs, the more texts its
# doubt sends to review in any case, and the less a wider limit costs.
_FAR_SHARES, _FAR_FOR_EACH_MISTAKE = (0.05, 0.1), 1.5
_ALWAYS_NEAR = 0.75  # a cosine; letters made from one template are all much nearer than this
_ROUNDS = 6
_COMPARED_AT_ONCE = 1_000


@stored("novelty")
@dataclass(frozen=True)
class Novelty:
    """A text is far if the cosine of its vector to every centre is under `nearest`."""

    position: int  # of the column of text, among the features
    centres: np.ndarray[tuple[Any, ...], np.dtype[np.int8]]
    nearest: float
    held_out: tuple[int, int]  # the held-out texts that were far, and those that were looked at

    def __post_init__(self) -> None:
        if self.centres.ndim != 2 or not len(self.centres):
            raise ValueError("there is no centre")

    @classmethod
    def of_rows(
        cls,
        encoder: Encoder,
        cells: Sequence[Values],
        truth: Array,
        folds: Sequence[tuple[Ints, Ints]],
        error_rate: float = 0.0,
    ) -> tuple[Self | None, Bools]:
        """That of the column which holds the most text, if it has a sentence encoder and enough different texts.

        `folds` are pairs of training rows and held-out rows. The latter are measured against the former alone, and
        the second result says which rows were far when they were held out. `error_rate` is the model's, on them.
        """
        far = np.zeros(len(truth), np.bool_)
        encoders = {k: own for k in range(len(cells)) if (own := encoder.sentences(k))}
        position = max(encoders, key=lambda k: cells[k].str.len_chars().sum(), default=None)
        if position is None or cells[position].n_unique() < _LEAST_TEXTS:
            return None, far
        vectors = encoders[position].transform(cells[position].to_list())
        filled = np.asarray(vectors.any(axis=1))
        classes = truth.argmax(axis=1) if truth.ndim == 2 else truth.astype(np.int64)
        parts = [np.arange(len(vectors)), *(rows for rows, _ in folds)]
        with serial_blas():
            final, *by_fold = spread(lambda rows: _centres(vectors, classes, rows[filled[rows]]), parts)
        held_out = [rows[filled[rows]] for _, rows in folds]
        cosines = np.concatenate(list(map(_cosines, (vectors[rows] for rows in held_out), map(_unit, by_fold))))
        if not len(final) or not len(cosines):
            return None, far
        share = np.clip(_FAR_FOR_EACH_MISTAKE * error_rate, *_FAR_SHARES)
        nearest = min(_ALWAYS_NEAR, float(np.quantile(cosines, share, method="lower")))
        far[np.concatenate(held_out)] = cosines < nearest
        return cls(position, final, nearest, (int(far.sum()), len(cosines))), far

    def far(self, vectors: Singles) -> Bools:
        """Which texts are far. An empty one, whose vector is 0, is not."""
        return np.asarray(vectors.any(axis=1) & (_cosines(vectors, self._directions) < self.nearest))

    @cached_property
    def _directions(self) -> Floats:
        return _unit(self.centres)


def _unit(vectors: Array) -> Floats:
    """In double precision, since BLAS sums in an order that depends on the batch."""
    return unit_length(vectors.astype(np.float64))


def _cosines(vectors: Singles, directions: Floats) -> Floats:
    """Each text's cosine to the nearest centre."""
    spans = blocks(len(vectors), _COMPARED_AT_ONCE)
    return np.concatenate([[], *((_unit(vectors[span]) @ directions.T).max(axis=1, initial=-1) for span in spans)])


def _centres(vectors: Singles, classes: Ints, rows: Ints) -> Array:
    """The clusters of each class, rounded to 8 bits. The classes that are too small for one are clustered together."""
    rows = rows[:: 1 + len(rows) // _MOST_TEXTS]
    rows = rows[np.sort(np.unique(vectors[rows, :8], axis=0, return_index=True)[1])]  # each text once
    own = np.where(np.bincount(classes[rows])[classes[rows]] >= _LEAST_CLUSTER_TEXTS, classes[rows], -1)
    means = np.vstack([vectors[:0], *(_k_means(unit_length(vectors[rows[own == k]])) for k in np.unique(own))])
    return np.asarray(np.rint(127 * means / np.abs(means).max(axis=1, keepdims=True, initial=1e-12)), np.int8)


def _k_means(vectors: Singles) -> Singles:
    """Spherical k-means, from evenly spaced texts. Clusters that stay too small are dissolved."""
    centres = vectors[::_CLUSTER_TEXTS][: max(1, len(vectors) // _CLUSTER_TEXTS)]
    for turn in range(_ROUNDS):
        if not len(centres):
            break
        nearest, sums = (vectors @ centres.T).argmax(axis=1), np.zeros_like(centres)
        np.add.at(sums, nearest, vectors)
        least = _LEAST_CLUSTER_TEXTS if 2 * turn >= _ROUNDS else 1
        centres = unit_length(sums[np.bincount(nearest, minlength=len(sums)) >= least])
    return centres
