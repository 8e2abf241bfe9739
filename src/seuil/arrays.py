"""Names for the arrays that the layers hand to each other, and for what users pass to them."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

# Spelt out, since model files are read by these types, and `NDArray` is opaque at run time from NumPy 2.5 on.
Floats: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[np.float64]]
Singles: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[np.float32]]
Ints: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[np.int64]]
Bools: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[np.bool_]]
Hashes: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[np.uint64]]
Array: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[Any]]

# A NumPy array or a SciPy CSR matrix, of rows by features.
Matrix: TypeAlias = Any

# A value or several for each row: a list, a NumPy array, or a Polars, pandas or Arrow column or frame.
ColumnLike: TypeAlias = ArrayLike | Iterable[Any]

# One column of a table or several. A table that has no header names its columns by their numbers, from 1.
ColumnNames: TypeAlias = str | int | Sequence[str | int]

Task: TypeAlias = Literal["binary", "multiclass", "multilabel"]
Scale: TypeAlias = Literal["probability", "logit", "rank"]
Average: TypeAlias = Literal["macro", "weighted", "micro", "samples", "ovo"]
Label: TypeAlias = str | bool | int | float


class DataFrameLike(Protocol):
    """A Polars, pandas or Arrow table, known by its shape so that none of the three is imported."""

    @property
    def columns(self) -> Any:
        """The columns, or their names."""


def is_sparse(matrix: Matrix) -> bool:
    """Whether a matrix is one of SciPy's, told without loading SciPy."""
    return not isinstance(matrix, np.ndarray)
