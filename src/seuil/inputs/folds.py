"""Deal rows into parts that each have the same mix of classes, keeping together those that belong together."""

import numpy as np

from seuil.arrays import Array, Floats, Ints
from seuil.inputs.predictions import Predictions


def strata(truth: Array) -> Ints:
    """Each row's class; in multilabel, its rarest label, with one more stratum for the rows that have none."""
    if truth.ndim == 1:
        return truth.astype(np.int64)
    rarest_first = truth.sum(axis=0).argsort(kind="stable")
    rarest_label = rarest_first[truth[:, rarest_first].argmax(axis=1)]
    return np.asarray(np.where(truth.any(axis=1), rarest_label, truth.shape[1]))


def positions(classes: Ints, units: Ints, keys: Array) -> tuple[Floats, Ints]:
    """Sort the units by class, then by key: for each row, its unit's quantile in its class, and its rank overall.

    `units` numbers the rows that stay together, from 0 with no gap. A unit goes with its rarest class.
    """
    unit_count = int(units.max()) + 1
    # A unit takes its class and its key from one row: that of least key among those of its rarest class.
    class_sizes = np.bincount(classes)[classes]
    by_unit = np.lexsort((keys, class_sizes, units))
    first_rows = by_unit[np.searchsorted(units[by_unit], np.arange(unit_count))]
    unit_classes, unit_keys = classes[first_rows], keys[first_rows]

    # Classes are told apart by their least key, not by their code, which depends on their name.
    least_keys = np.full(classes.max() + 1, keys.max())
    np.minimum.at(least_keys, unit_classes, unit_keys)
    order = np.lexsort((unit_keys, unit_classes, least_keys[unit_classes]))

    sorted_sizes, sorted_classes = np.bincount(units)[order], unit_classes[order]
    rows_before = sorted_sizes.cumsum() - sorted_sizes
    starts_class = np.diff(sorted_classes, prepend=-1) != 0
    rows_before_class = np.maximum.accumulate(np.where(starts_class, rows_before, 0))
    rows_in_class = np.bincount(sorted_classes, sorted_sizes)[sorted_classes]

    quantiles = np.empty(unit_count)
    quantiles[order] = (rows_before - rows_before_class + sorted_sizes / 2) / rows_in_class
    ranks = np.empty(unit_count, np.int64)
    ranks[order] = np.arange(unit_count)
    return quantiles[units], ranks[units]


def assign_folds(predictions: Predictions, folds: int, seed: int) -> Ints:
    """Each row's fold. Rows are sorted by score before they are shuffled, so that their order does not matter."""
    rows = len(predictions)
    classes = strata(predictions.truth)
    groups = predictions.groups
    units = np.arange(rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    first_scores = predictions.given_scores.reshape(rows, -1)[:, 0]
    keys = np.empty(rows, np.int64)
    keys[np.lexsort((classes, first_scores))] = np.random.default_rng(seed).permutation(rows)
    _, ranks = positions(classes, units, keys)
    return ranks % folds
