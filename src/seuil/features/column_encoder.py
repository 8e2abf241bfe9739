"""What the encoder of one column provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from seuil.arrays import Bools, Floats, Matrix
from seuil.features.columns import Role, Values


class ColumnEncoder(ABC):
    """Turns the cells of one role into features. Each kind is a frozen dataclass, marked `@stored`.

    Cells come as `Column.read` gives them; texts and categories may also come as a list, which needs no Polars.
    """

    role: ClassVar[Role]

    @property
    @abstractmethod
    def width(self) -> int:
        """How many features it gives."""

    @abstractmethod
    def transform(self, cells: Values) -> Matrix:
        """Single-precision features, dense or sparse. A cell's features do not depend on the other cells."""

    @property
    def feature_names(self) -> Sequence[object]:
        """What tells each of its features from its others."""
        return range(self.width)

    def measure(self, cells: Values, leave_one_out: bool = False) -> Floats:
        """One number for each cell, by which to tell unusual cells; NaN for an empty one.

        `leave_one_out` is for the cells that it was fitted on, and measures each as if it had been left out.
        """
        return np.asarray(cells)

    def unknown(self, cells: Values) -> Bools:
        """The cells from which it takes no value. Among quantities, these include the empty ones."""
        return np.isnan(cells) if isinstance(cells, np.ndarray) else np.zeros(len(cells), np.bool_)

    def term(self, column: str, cell: float | str) -> str:
        """How a list of what drives a model speaks of a cell."""
        return column
