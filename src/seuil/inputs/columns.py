"""Lists and NumPy, Polars, pandas or Arrow columns, as plain arrays."""

import math
import numbers
import sys
from typing import Any

import numpy as np

from seuil.arrays import Array, Floats
from seuil.errors import Place, SeuilError
from seuil.inputs.magnitudes import check_weight_range


def is_polars(values: object, kind: str) -> bool:
    """Whether this is a Polars `Series` or `DataFrame`, without importing Polars to find out."""
    return "polars" in sys.modules and isinstance(values, getattr(sys.modules["polars"], kind))


def is_dask(values: object) -> bool:
    """Whether this is a Dask array, series or frame."""
    return hasattr(values, "__dask_graph__")


def column_names(values: Any) -> list[Any] | None:
    """A frame's column names; None for anything else."""
    names = getattr(values, "column_names", getattr(values, "columns", None))
    return None if names is None else list(names)


def as_array(values: Any, place: Place) -> Array:
    """An array of one or two axes. A single column is flattened, and a list's items keep their own types."""
    if type(values) is np.ndarray:
        array = values
    elif isinstance(values, np.ma.MaskedArray):
        array = values.data
        if values.mask.any():
            array = np.where(np.ma.getmaskarray(values), np.array(None), array)
    elif hasattr(values, "toarray"):  # a sparse matrix
        array = values.toarray()
    elif hasattr(values, "__array__"):
        array = np.asarray(values)
    elif isinstance(values, str | bytes | dict | set) or not hasattr(values, "__iter__"):
        raise SeuilError("not_a_column", place=place.whole(), kind=type(values).__name__)
    else:
        array = _from_items(list(values))
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim not in (1, 2):
        raise SeuilError("bad_shape", place=place.whole(), shape=str(array.shape))
    return array


def as_numbers(values: Any, place: Place) -> Floats:
    """A column or a matrix as doubles. A missing value becomes NaN; text is refused."""
    array = as_array(values, place)
    if array.dtype.kind == "O" and array.ndim == 1 and len(array) and isinstance(array[0], list | tuple | np.ndarray):
        array = _stack_rows(array, place)
    if array.dtype.kind in "biuf":
        return array.astype(np.float64, copy=False)
    converted = np.full(array.shape, np.nan)
    for index, item in np.ndenumerate(array):
        if isinstance(item, numbers.Number | np.bool_) and not isinstance(item, complex):
            converted[index] = as_double(item)
        elif not is_missing(item):
            raise SeuilError("not_a_number", place=place.at(*index), value=item)
    return converted


def as_double(number: Any) -> float:
    """A number as a double. An integer too large for one becomes infinite, as a decimal does."""
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def _stack_rows(rows: Array, place: Place) -> Array:
    """A column whose cells are lists of one length, as a matrix."""
    for index, row in enumerate(rows):
        if np.shape(row) != np.shape(rows[0]):
            raise SeuilError("ragged_scores", place=place.at(index), found=np.size(row), expected=len(rows[0]))
    return as_array(np.array(rows.tolist(), dtype=object), place)


def is_missing(item: object) -> bool:
    """Whether a value is None, NaN, or one of pandas' missing markers."""
    return item is None or type(item).__name__ in ("NAType", "NaTType") or (isinstance(item, float) and item != item)


def check_weights(weights: Floats, place: Place) -> None:
    """Refuse weights unless all are finite, none is negative, some row counts, and they can be added up."""
    if weights.ndim != 1:
        raise SeuilError("bad_shape", place=place.whole(), shape=str(weights.shape))
    least, most = weights.min(), weights.max()
    if not (least >= 0 and most < np.inf):
        row = int(np.argmin((weights >= 0) & (weights < np.inf)))
        raise SeuilError("bad_weight", place=place.at(row), value=repr(float(weights[row])))
    if most == 0:
        raise SeuilError("all_weights_zero", place=place.whole())
    check_weight_range(weights, place)


def _from_items(items: list[Any]) -> Array:
    """A list as an array of numbers if it holds nothing else, and otherwise of its own objects."""
    if items and not isinstance(items[0], str):
        try:
            array = np.array(items)
        except ValueError:  # rows of different lengths
            pass
        else:
            # NumPy would turn numbers that stand beside text into text.
            if array.dtype.kind in "biuf":
                return array
    return np.fromiter(items, dtype=object, count=len(items))
