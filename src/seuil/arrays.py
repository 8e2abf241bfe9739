"""Names for the arrays that the layers hand to each other."""

from typing import Any, Literal, TypeAlias

import numpy as np

# Spelt out, since model files are read by these types, and `NDArray` is opaque at run time from NumPy 2.5 on.
Floats: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[np.float64]]
Singles: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[np.float32]]
Ints: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[np.int64]]
Bools: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[np.bool_]]
Hashes: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[np.uint64]]
Array: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[Any]]

# A NumPy array or a SciPy CSR matrix, of rows by features.
Matrix: TypeAlias = Any

Task: TypeAlias = Literal["binary", "multiclass", "multilabel"]
Scale: TypeAlias = Literal["probability", "logit", "rank"]
Label: TypeAlias = str | bool | int | float
