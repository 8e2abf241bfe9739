"""Rows as a model reads them."""

from collections.abc import Sequence
from typing import Self

from seuil.arrays import Array, Ints, Matrix
from seuil.features.columns import Values
from seuil.features.encoder import Encoder


class EncodedRows:
    """Each column's cells, and the encoder's matrix of them.

    The matrix is made when a model first asks for it, so one that encodes the cells in its own way does not pay for it.
    """

    def __init__(self, encoder: Encoder, cells: Sequence[Values], matrix: Matrix | None = None) -> None:
        self.encoder = encoder
        self.cells = cells
        self._matrix = matrix
        self._codes: Array | None = None

    @classmethod
    def of_matrix(cls, matrix: Matrix) -> Self:
        """Rows that come encoded, and have no columns."""
        return cls(Encoder((), ()), [], matrix)

    @property
    def matrix(self) -> Matrix:
        """The standard encoding: single-precision features, a row for each row."""
        if self._matrix is None:  # no cached_property, whose lock in Python 3.11 would make threads take turns
            self._matrix = self.encoder.transform(self.cells, self.codes)
        return self._matrix

    @property
    def codes(self) -> Array:
        """The encoder's codes of the categories."""
        if self._codes is None:
            self._codes = self.encoder.codes(self.cells)
        return self._codes

    def take(self, rows: Ints | slice, with_matrix: bool = True) -> Self:
        """Some of the rows. A reader of their cells alone can spare the copy of the matrix."""
        matrix = self._matrix[rows] if with_matrix and self._matrix is not None else None
        taken = type(self)(self.encoder, [cells[rows] for cells in self.cells], matrix)
        taken._codes = None if self._codes is None else self._codes[:, rows]
        return taken
