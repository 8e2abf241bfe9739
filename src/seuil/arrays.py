"""Names for the arrays that the layers hand to each other."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Hashes: TypeAlias = NDArray[np.uint64]
Array: TypeAlias = NDArray[Any]

# A NumPy array or a SciPy CSR matrix, of rows by features.
Matrix: TypeAlias = Any

Task: TypeAlias = Literal["binary", "multiclass", "multilabel"]
Scale: TypeAlias = Literal["probability", "logit", "rank"]
Label: TypeAlias = str | bool | int | float
