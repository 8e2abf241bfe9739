"""scikit-learn's features, targets and weights, as seuil's."""

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import issparse, sparray, spmatrix
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import assert_all_finite, check_array, check_random_state, column_or_1d, validate_data

from seuil.arrays import Array, ColumnLike, Floats
from seuil.errors import Place, SeuilError, WarningLog
from seuil.inputs.columns import as_numbers, check_weights, column_names
from seuil.inputs.space import LabelSpace
from seuil.io.reader import read_table
from seuil.io.table import Table

# Rows by features: an array, a frame or a sparse matrix.
Features: TypeAlias = ColumnLike | sparray | spmatrix
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None


def read_features(estimator: Any, data: Any, fitted_names: list[str] | None, warnings: WarningLog) -> Table:
    """A frame or an array as a table. After `fit`, its columns take the names that they had then."""
    if column_names(data) is None:
        # NumPy would turn a list's numbers, and its NaN, into text if there is text beside them.
        data = check_array(data, dtype=object if isinstance(data, list) else None, ensure_all_finite=False)
    validate_data(estimator, data, reset=fitted_names is None, skip_check_array=True)
    table = read_table(data, warnings)
    if fitted_names is None or (column_names(data) is not None and set(table.frame.columns) == set(fitted_names)):
        return table
    # One side has no names, so columns go by position, as everywhere in scikit-learn.
    return replace(table, frame=table.frame.rename(dict(zip(table.frame.columns, fitted_names, strict=True))))


def read_target(y: Any) -> tuple[LabelSpace, Array, Array]:
    """The task over class numbers, `classes_`, and the truth as codes or a yes/no matrix."""
    if y is None:
        raise SeuilError("needs_y")
    assert_all_finite(y if issparse(y) else np.asarray(y), input_name="y")
    check_classification_targets(y)
    if type_of_target(y) == "multilabel-indicator":
        given = np.asarray(y.toarray() if issparse(y) else y)
        if given.min() > 0 and given.max() > 1:  # two outputs of two classes each, which scikit-learn takes for flags
            raise SeuilError("labels_not_flags", values=np.unique(given).tolist())
        flags = given > 0
        return LabelSpace("multilabel", tuple(range(flags.shape[1]))), np.arange(flags.shape[1]), flags
    classes, codes = np.unique(column_or_1d(y, warn=True), return_inverse=True)
    if len(classes) < 2:
        raise SeuilError("one_class_in", place="y", value=classes[0] if len(classes) else "")
    return LabelSpace("binary" if len(classes) == 2 else "multiclass", tuple(range(len(classes)))), classes, codes


def as_targets(truth: Array, space: LabelSpace) -> Array:
    """The truth as learners take it: of two classes, one column that flags the second."""
    return (truth == 1)[:, None] if space.task == "binary" else truth


def read_weights(sample_weight: Any, rows: int) -> Floats:
    """A weight for each row."""
    if sample_weight is None:
        return np.ones(rows)
    weights = as_numbers(sample_weight, place := Place("sample_weight"))
    if len(weights) != rows:
        raise SeuilError("lengths_differ", place=place.whole(), found=len(weights), expected=rows)
    check_weights(weights, place)
    return weights


def seed_option(random_state: Seed) -> int:
    """The `seed` of seuil's functions: an integer as it is, and otherwise one that is drawn."""
    return int(random_state) if isinstance(random_state, int | np.integer) else draw_seed(random_state)


def draw_seed(random_state: Seed) -> int:
    """A seed from a number, from a generator, or for None from NumPy's global state, as in scikit-learn."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**31))
    return int(np.random.default_rng(random_state).integers(2**31))
