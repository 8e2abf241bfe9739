"""Texts and tables to features."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from seuil.arrays import Array, ColumnLike, ColumnNames, Matrix
from seuil.errors import Place, SeuilError, WarningLog, warn
from seuil.estimators.targets import as_targets, read_features, read_target
from seuil.features.encoded_rows import EncodedRows
from seuil.features.encoder import Encoder
from seuil.features.text import TextEncoder
from seuil.inputs.columns import as_array, is_missing
from seuil.inputs.options import check_whole
from seuil.models.examples import Examples
from seuil.training.clocks import find_clocks
from seuil.training.column_plan import ColumnRoles, find_roles, plan_columns
from seuil.training.date_features import with_date_features

_MOST_CLASSES = 100  # whole numbers with more values than this are taken for a quantity


class TextVectorizer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """TF-IDF of word 1-2-grams and in-word character 2-5-grams, accents and case aside. N-grams are hashed.

    Parameters
    ----------
    max_features
        How many of the commonest n-grams to keep.

    Examples
    --------
    >>> from seuil.estimators import TextVectorizer
    >>> features = TextVectorizer().fit(["Café crème", "thé vert"]).transform(["CAFE CREME", "café crème"])
    >>> bool((features[[0]] != features[[1]]).nnz == 0)
    True
    """

    def __init__(self, max_features: int = 500_000) -> None:
        self.max_features = max_features

    def fit(self, X: ColumnLike, y: ColumnLike | None = None) -> Self:
        """Keep the commonest n-grams of these texts.

        Parameters
        ----------
        X
            The texts.
        y
            Ignored; pipelines pass it.
        """
        self.encoder_ = TextEncoder.fit(_texts(X), check_whole(self.max_features, "max_features", 1))
        return self

    def fit_transform(self, X: ColumnLike, y: ColumnLike | None = None) -> Matrix:
        """Fit on these texts and give their features, reading them once.

        Parameters
        ----------
        X
            The texts.
        y
            Ignored; pipelines pass it.
        """
        texts = _texts(X)
        return self.fit(texts).encoder_.transform(texts)

    def transform(self, X: ColumnLike) -> Matrix:
        """A sparse row for each text. A missing text is an empty one.

        Parameters
        ----------
        X
            The texts.
        """
        check_is_fitted(self)
        return self.encoder_.transform(_texts(X))

    def get_feature_names_out(self, input_features: ColumnLike | None = None) -> Array:
        """Each n-gram's hash: the n-grams themselves are not kept."""
        check_is_fitted(self)
        return np.array([f"gram{slot}" for slot in self.encoder_.slots], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


class TableEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Numbers, categories, dates and text, with missing values, as `seuil.train` encodes them.

    Empty, constant and identifier columns are left out. An array's columns are named 1, 2, 3...

    Parameters
    ----------
    type
        Columns' roles, where they are not to be guessed: `text`, `category`, `number` or `date`.
    ignore
        Columns to leave out.

    Examples
    --------
    >>> import polars as pl
    >>> from seuil.estimators import TableEncoder
    >>> TableEncoder().fit(pl.DataFrame({"age": [30, 40, 50], "job": ["nurse", "clerk", "nurse"]})).roles_
    {'age': 'number', 'job': 'category'}
    """

    def __init__(self, *, type: ColumnRoles | None = None, ignore: ColumnNames | None = None) -> None:
        self.type = type
        self.ignore = ignore

    def fit(self, X: ColumnLike, y: ColumnLike | None = None) -> Self:
        """Find each column's role, and fit its encoder.

        Parameters
        ----------
        X
            A frame or an array.
        y
            If these are classes, they show what recurs in each date, and whether its level lasts. Without them, a date
            gets every cycle, and later rows get the level of the last ones.
        """
        warnings = WarningLog()
        table = read_features(self, X, None, warnings)
        found = find_roles(table, plan_columns(table, {}, self.ignore, None, self.type))
        columns = [column for column, flaw in found if flaw is None] or [column for column, _ in found]
        self.roles_ = {column.name: column.role for column in columns}
        cells = [column.read_checked(table, warnings) for column in columns]
        self.encoder_ = _with_dates_for(y, EncodedRows(Encoder.fit(columns, cells, 1), cells))
        self._names = table.frame.columns
        warn(warnings)
        return self

    def transform(self, X: ColumnLike) -> Matrix:
        """Single-precision features: sparse if there is text or very many categories.

        Parameters
        ----------
        X
            Rows with the columns that it was fitted on.
        """
        check_is_fitted(self)
        warnings = WarningLog()
        table = read_features(self, X, self._names, warnings)
        features = self.encoder_.transform(self.encoder_.read(table, warnings))
        warn(warnings)
        return features

    def get_feature_names_out(self, input_features: ColumnLike | None = None) -> Array:
        """Each feature as its column, then its category or its number within the column."""
        check_is_fitted(self)
        given = self._names if input_features is None else np.asarray(input_features, object).tolist()
        expected = list(getattr(self, "feature_names_in_", given))
        if input_features is not None and (len(given) != self.n_features_in_ or given != expected):
            raise SeuilError("other_input_features", count=self.n_features_in_, names=self._names)
        names = dict(zip(self._names, given, strict=True))
        pairs = zip(self.encoder_.columns, self.encoder_.parts, strict=True)
        return np.array([f"{names[c.name]}_{v}" for c, part in pairs for v in part.feature_names], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _with_dates_for(y: Any, rows: EncodedRows) -> Encoder:
    """The rows' encoder, with dates and clocks as `train` would encode them for these labels, if they are classes."""
    columns = rows.encoder.columns
    if y is None or not (any(column.role == "date" for column in columns) or find_clocks(columns, rows.cells, None)):
        return rows.encoder
    if not 2 <= len(np.unique(as_array(y, Place("y")).astype(str))) <= _MOST_CLASSES:
        return rows.encoder
    if type_of_target(y) not in ("binary", "multiclass", "multilabel-indicator"):
        return rows.encoder
    space, _, truth = read_target(y)
    check_consistent_length(rows.cells[0], truth)
    targets = as_targets(truth, space)
    examples, _ = with_date_features(Examples(rows, targets, space.outputs, np.ones(len(truth))), None)
    return examples.inputs.encoder


def _texts(values: Any) -> list[str]:
    place = Place("X")
    texts = values if isinstance(values, list) else as_array(values, place).tolist()
    if set(map(type, texts)) <= {str}:
        return texts
    for row, text in enumerate(texts):
        if not isinstance(text, str) and not is_missing(text):
            raise SeuilError("not_a_text", place=place.at(row), value=text)
    return [str(text) if isinstance(text, str) else "" for text in texts]
