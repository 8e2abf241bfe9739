"""The graph that links each row to those most like it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array, vstack

from seuil.arrays import Array, Floats, Ints, Matrix, Singles
from seuil.features.encoder import Encoder
from seuil.features.pretrained.pooling import unit_length
from seuil.kernels.threads import blocks, serial_blas, spread
from seuil.models.examples import Examples

_NEIGHBOURS = 10
_SHARED_AS = "neighbours"
_STEPS = 20
_COMPARED_AT_ONCE = 4_000_000  # pairs of rows
_LATENT_DIMENSIONS = 200


@dataclass(frozen=True)
class Neighbours:
    """Some rows, with the vectors by which they are compared and the links between them."""

    features: Matrix
    vectors: Singles
    links: Matrix  # rows × rows, symmetric and sparse

    @classmethod
    def of(cls, examples: Examples) -> "Neighbours":
        """The labelled rows and then the unlabelled ones. The work is done once for all the fits."""

        def work() -> "Neighbours":
            assert examples.unlabelled is not None
            features = vstack([csr_array(examples.features), csr_array(examples.unlabelled.matrix)], "csr")
            return cls.among(examples.inputs.encoder, features)

        return examples.shared(_SHARED_AS, work)

    @classmethod
    def among(cls, encoder: Encoder, features: Matrix) -> Self:
        """Link some encoded rows."""
        with serial_blas():
            vectors = _vectors(encoder, csr_array(features))
            return cls(features, vectors, _links(unit_length(vectors - vectors.mean(axis=0))))

    def reordered(self, rows: Ints) -> Self:
        """The same rows in another order."""
        return type(self)(self.features[rows], self.vectors[rows], self.links[rows][:, rows])

    def serve(self, examples: Examples) -> None:
        """Spare some examples the work of linking these rows, which are their labelled and unlabelled ones."""
        examples.shared(_SHARED_AS, lambda: self)

    def take(self, rows: Ints) -> Self:
        """Some rows and the links among them, without their features."""
        return type(self)(self.features[:0], self.vectors[rows], self.links[rows][:, rows])

    def spread(self, seeds: Floats, reach: float) -> Singles:
        """Values for each row, of which a share of `reach` comes from its neighbours', and the rest from its seeds."""
        scales = 1 / np.sqrt(self.links.sum(axis=1) + 1e-9)
        step = csr_array(reach * self.links * scales[:, None] * scales, dtype=np.float32)
        values = kept = ((1 - reach) * seeds).astype(np.float32)
        for _ in range(_STEPS):
            values = step @ values + kept
        return values


def _links(vectors: Singles) -> Matrix:
    """The cube of the cosine, where a row is among the nearest of another.

    Rows are compared a block at a time, so the memory that this takes grows only with their number.
    """
    rows, count = len(vectors), min(_NEIGHBOURS, len(vectors) - 1)

    def nearest(span: slice) -> tuple[Array, Singles]:
        cosines = vectors[span] @ vectors.T
        np.fill_diagonal(cosines[:, span], -2)
        others = np.argpartition(cosines, -count, axis=1)[:, -count:].copy()
        return others, np.take_along_axis(cosines, others, axis=1)

    others, cosines = map(np.vstack, zip(*spread(nearest, blocks(rows, _COMPARED_AT_ONCE // rows)), strict=True))
    links = csr_array((cosines.clip(0).ravel() ** 3, others.ravel(), np.arange(rows + 1) * count), (rows, rows))
    return links + links.T


def _vectors(encoder: Encoder, features: Matrix) -> Singles:
    """Vectors by which to compare rows: the sentence encoder's, or else the features' main directions."""
    if len(own := np.flatnonzero(encoder.from_sentences)):
        vectors = features[:, own].toarray()
    elif features.shape[1] <= _LATENT_DIMENSIONS:
        vectors = features.toarray()
    else:
        from sklearn.utils.extmath import randomized_svd  # late, since prediction does without it

        dimensions = int(np.clip(features.shape[0] // 10, 2, _LATENT_DIMENSIONS))
        left, sizes, _ = randomized_svd(features, dimensions, n_iter=2, random_state=0)
        vectors = left * sizes
    return np.asarray(vectors, np.float32)
