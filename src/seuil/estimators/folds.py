"""scikit-learn's `cv` argument, as row numbers."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv

from seuil.arrays import Array, Ints
from seuil.errors import SeuilError
from seuil.inputs.folds import strata
from seuil.models.examples import Fold

_DEFAULT_FOLDS = 5


def fold_count(cv: Any) -> int | None:
    """The number of folds that `cv` asks for; None if it is a splitter or the folds themselves."""
    if cv is None:
        return _DEFAULT_FOLDS
    return int(cv) if isinstance(cv, Integral) else None


def stratified_folds(count: int, truth: Array, rows: Ints, groups: Ints | None, seed: int) -> list[Fold]:
    """Shuffled folds of some rows, each with the same mix of classes. There are fewer if the rows are too few."""
    classes, own_groups = strata(truth[rows]), None if groups is None else groups[rows]
    count = min(count, np.bincount(classes).max(), len(rows if own_groups is None else np.unique(own_groups)))
    splitter = (StratifiedKFold if groups is None else StratifiedGroupKFold)(
        max(2, count), shuffle=True, random_state=seed
    )
    return _usable([Fold(rows[train], rows[held]) for train, held in splitter.split(rows, classes, own_groups)])


def given_folds(cv: Any, features: Any, truth: Array, rows: Ints, keywords: Mapping[str, Any]) -> list[Fold]:
    """The folds of a splitter, or of pairs of row numbers or masks, cut down to some rows."""
    every_row = np.arange(len(truth))
    splits = check_cv(cv).split(features, strata(truth), **keywords)
    return _usable([Fold(*(np.intersect1d(every_row[side], rows) for side in split)) for split in splits])


def _usable(folds: list[Fold]) -> list[Fold]:
    usable = [fold for fold in folds if len(fold.train_rows) and len(fold.held_out)]
    if not usable:
        raise SeuilError("no_usable_fold")
    return usable
