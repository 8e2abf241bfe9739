"""Labels as names: which ones a column holds, and each row's code."""

import numbers
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self

import numpy as np

from seuil.arrays import Array, Bools, Ints, Label
from seuil.errors import Place, SeuilError, suggest
from seuil.inputs.columns import as_array, column_names, is_missing, is_polars
from seuil.messages import Message
from seuil.persistence.schema import stored

_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
_INT64_LIMIT = 2**63
_MAX_BINS_PER_ROW = 4  # integer labels that are spread wider are sorted, not counted in a bin for each value


@stored("labels")
@dataclass(frozen=True)
class Labels:
    """One label a row. A code of −1 is a missing label."""

    names: list[Label]
    codes: Array

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Array) -> Self:
        """Some rows, and only the names that they hold."""
        codes = self.codes[rows]
        used = np.flatnonzero(np.bincount(codes[codes >= 0], minlength=len(self.names)))
        renumbered = np.full(len(self.names) + 1, -1, np.int32)
        renumbered[used] = np.arange(len(used))
        return type(self)([self.names[k] for k in used], renumbered[codes])

    def without_unused(self) -> Self:
        """The same rows, without the names that none of them has."""
        return self.take(np.arange(len(self)))

    def under(self, classes: Sequence[Label], place: Place) -> Array:
        """Each row's code as an index of `classes`. A missing or unknown label is refused."""
        if self.codes.dtype.kind == "i" and self.codes.min(initial=0) < 0:
            raise SeuilError("missing_label", place=place.at(int(self.codes.argmin())))
        if list(classes[: len(self.names)]) == self.names:
            return self.codes
        positions = _positions(self.names, classes, lambda k: place.at(int(np.argmax(self.codes == k))))
        return np.array(positions, np.uint8 if len(classes) <= 256 else np.int32)[self.codes]


@stored("label_sets")
@dataclass(frozen=True)
class LabelSets:
    """Any number of labels a row. `positional` columns came from a bare matrix, and take the classes' names."""

    names: list[Label]
    flags: Bools
    positional: bool = False

    def __len__(self) -> int:
        return len(self.flags)

    def take(self, rows: Array) -> Self:
        """Some rows, with all the names."""
        return replace(self, flags=self.flags[rows])

    def without_unused(self) -> "LabelSets":
        """The same rows, without the labels that none of them has."""
        used = np.flatnonzero(self.flags.any(axis=0))
        return LabelSets([self.names[k] for k in used], self.flags[:, used])

    def under(self, classes: Sequence[Label], place: Place) -> Bools:
        """The flags with a column for each of `classes`. An unknown label is refused."""
        if self.positional:
            if len(classes) != len(self.names):
                raise SeuilError("label_columns", place=place.whole(), found=len(self.names), classes=len(classes))
            return self.flags
        positions = _positions(self.names, classes, lambda k: place.at(int(self.flags[:, k].argmax())))
        flags = np.zeros((len(self), len(classes)), np.bool_)
        flags[:, positions] = self.flags
        return flags


def read_labels(values: Any, place: Place) -> Labels | LabelSets:
    """Read a column of labels, a column of label lists, or a 0/1 matrix."""
    if isinstance(values, Labels | LabelSets):
        return values
    if is_polars(values, "Series") and str(values.dtype).startswith(("String", "Categorical", "Enum")):
        return _from_polars_text(values)
    if isinstance(values, list | tuple) and values and isinstance(values[0], _COLLECTIONS):
        return _from_rows(values, place)
    array = as_array(values, place)
    if array.ndim == 2:
        return _from_matrix(array, column_names(values), place)
    if array.dtype.kind in "biuf" and len(array):
        return _from_numbers(array, place)
    items = array.tolist()
    if items and isinstance(items[0], _COLLECTIONS):
        return _from_collections(items, place)
    return _from_items(items, place)


def read_groups(values: Any, place: Place) -> Ints:
    """Each row's group, as a code. A row with none is a group of its own."""
    groups = read_labels(values, place)
    if isinstance(groups, LabelSets):
        raise SeuilError("bad_shape", place=place.whole(), shape=str(groups.flags.shape))
    codes = groups.codes.astype(np.int64)
    alone = np.flatnonzero(codes < 0)
    codes[alone] = len(groups.names) + np.arange(len(alone))
    return codes


def plain(label: Any) -> Label:
    """A label as a built-in value. Whole floats are integers; what is neither text nor number is its own text."""
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, float) and label.is_integer():
        return int(label)
    return label if isinstance(label, str | int | float) else str(label)


def sorted_labels(names: Iterable[Label]) -> list[Label]:
    """Distinct labels in their default order. Numbers beside text are refused."""
    distinct: list[Any] = list(dict.fromkeys(names))
    texts = [name for name in distinct if isinstance(name, str)]
    if 0 < len(texts) < len(distinct):
        number = next(name for name in distinct if not isinstance(name, str))
        raise SeuilError("mixed_labels", text=texts[0], number=str(number))
    return sorted(distinct)


def _positions(names: list[Label], classes: Sequence[Label], first_row: Callable[[int], Message]) -> list[int]:
    """Each name's index among the classes. `first_row(k)` says where the k-th name first occurs, for the error."""
    position = {name: k for k, name in enumerate(classes)}
    for k, name in enumerate(names):
        if name not in position:
            sorted_labels([name, *classes])  # a number beside text has a more telling error
            raise SeuilError("unknown_label", place=first_row(k), value=name, hint=suggest(name, classes))
    return [position[name] for name in names]


def _from_numbers(array: Array, place: Place) -> Labels:
    """Labels from an array of numbers. Floats must be whole, or NaN for a missing label."""
    if array.dtype.kind != "f":
        return _from_integers(array)
    not_whole = array != np.floor(array)
    if not_whole.any() or np.abs(array).max() >= float(_INT64_LIMIT):
        fractions = not_whole & ~np.isnan(array)
        if fractions.any():
            row = int(fractions.argmax())
            raise SeuilError("fraction_as_label", place=place.at(row), value=repr(float(array[row])))
        return _from_items(array.tolist(), place)
    return _from_integers(array.astype(np.int64))


def _from_integers(array: Array) -> Labels:
    """Labels from an array of integers or booleans, without a sort unless they are spread wide."""
    if array.dtype.kind != "b" and np.bitwise_or.reduce(array) == 1:  # finds the common 0 and 1 in one pass
        codes = array.astype(np.uint8)
        if np.count_nonzero(codes) < len(codes):
            return Labels([0, 1], codes)
    least, most = array.min().item(), array.max().item()
    if least == most:
        return Labels([least], np.zeros(len(array), np.uint8))
    if most - least == 1:
        return Labels([least, most], (array == most).view(np.uint8))
    if most - least > _MAX_BINS_PER_ROW * len(array) or most >= _INT64_LIMIT:
        names, inverse = np.unique(array, return_inverse=True)
        return Labels(names.tolist(), inverse)
    offsets = np.subtract(array, least, dtype=np.int64)
    used = np.bincount(offsets) > 0
    used_names = (np.flatnonzero(used) + least).tolist()
    if used.all():
        return Labels(used_names, offsets)
    code_of_offset = used.cumsum() - 1
    return Labels(used_names, code_of_offset[offsets])


def _from_items(items: list[Any], place: Place) -> Labels:
    try:
        distinct = dict.fromkeys(items)
    except TypeError:  # a list stands among single labels
        _refuse_mixed_rows(items, place)
    names = sorted_labels(plain(item) for item in distinct if not is_missing(item))
    position = {name: k for k, name in enumerate(names)}
    code = {item: -1 if is_missing(item) else position[plain(item)] for item in distinct}
    return Labels(names, np.fromiter(map(code.__getitem__, items), np.int32, len(items)))


def _refuse_mixed_rows(items: Sequence[Any], place: Place) -> NoReturn:
    """Point to the first row that is a list where the first is a single label, or the reverse."""
    first_is_list = isinstance(items[0], _COLLECTIONS)
    row = next((index for index, item in enumerate(items) if isinstance(item, _COLLECTIONS) != first_is_list), 0)
    raise SeuilError("lists_and_labels", place=place.at(row), value=items[row])


def _from_polars_text(column: Any) -> Labels:
    import polars as pl

    names = sorted(column.unique().drop_nulls())
    coded = column if column.dtype == pl.Enum(names) else column.cast(pl.String).cast(pl.Enum(names))
    return Labels(names, coded.to_physical().cast(pl.Int32).fill_null(-1).to_numpy())


def _from_rows(rows: Sequence[Any], place: Place) -> Labels | LabelSets:
    """Labels from a list of lists. Rows of one length that hold 0 and 1 are a matrix; any others list their labels."""
    if all(isinstance(row, list | tuple | np.ndarray) and len(row) == len(rows[0]) > 0 for row in rows):
        array = np.array(rows)
        if array.dtype.kind in "bf" or (array.dtype.kind in "iu" and array.min() >= 0 and array.max() <= 1):
            return read_labels(array, place)
    return _from_collections(rows, place)


def _from_collections(rows: Sequence[Any], place: Place) -> LabelSets:
    if not all(isinstance(row, _COLLECTIONS) for row in rows):
        _refuse_mixed_rows(rows, place)
    row_of_item = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
    items = _from_items([item for row in rows for item in row], place)
    if items.codes.min(initial=0) < 0:
        raise SeuilError("missing_label", place=place.at(row_of_item[items.codes.argmin()]))
    flags = np.zeros((len(rows), len(items.names)), np.bool_)
    flags[row_of_item, items.codes] = True
    return LabelSets(items.names, flags)


def _from_matrix(array: Array, names: list[Any] | None, place: Place) -> LabelSets:
    if array.dtype.kind not in "biuf":
        for (row, column), item in np.ndenumerate(array):
            if not isinstance(item, numbers.Number | np.bool_):
                raise SeuilError("not_a_flag", place=place.at(row, column), value=item)
    flags = np.asarray(array == 1, np.bool_)
    if array.dtype.kind != "b" and not (flags | (array == 0)).all():
        row, column = np.argwhere(~flags & (array != 0))[0]
        raise SeuilError("not_a_flag", place=place.at(row, column), value=array[row, column])
    if names is None or names == list(range(len(names))):
        return LabelSets(list(range(array.shape[1])), flags, positional=True)
    return LabelSets([plain(name) for name in names], flags)
