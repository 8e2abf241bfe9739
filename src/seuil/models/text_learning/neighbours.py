"""The graph that links each row to those most like it."""

import numpy as np
from scipy.sparse import csr_array

from seuil.arrays import Array, Matrix, Singles
from seuil.features.encoder import Encoder
from seuil.features.pretrained.pooling import unit_length
from seuil.kernels.threads import blocks, serial_blas, spread

_NEIGHBOURS = 10
_COMPARED_AT_ONCE = 4_000_000  # pairs of rows
_LATENT_DIMENSIONS = 200


def neighbour_graph(encoder: Encoder, features: Matrix) -> Matrix:
    """Rows × rows, symmetric and sparse: the cube of the cosine, where either row is among the other's nearest.

    Rows are compared a block at a time, so the memory that it takes grows only with their number.
    """
    with serial_blas():
        vectors = _vectors(encoder, features)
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
    """Unit vectors by which to compare rows: the sentence encoder's, or else the features' main directions."""
    if len(own := np.flatnonzero(encoder.from_sentences)):
        vectors = features[:, own].toarray()
    elif features.shape[1] <= _LATENT_DIMENSIONS:
        vectors = features.toarray()
    else:
        from sklearn.utils.extmath import randomized_svd  # late, since prediction does without it

        dimensions = int(np.clip(features.shape[0] // 10, 2, _LATENT_DIMENSIONS))
        left, sizes, _ = randomized_svd(features, dimensions, n_iter=2, random_state=0)
        vectors = left * sizes
    return np.asarray(unit_length(vectors - vectors.mean(axis=0)), np.float32)
