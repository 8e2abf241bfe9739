"""Deal rows into parts that each have the same mix of classes, keeping together those that belong together."""

import numpy as np

from seuil.arrays import Array, Floats, Ints
from seuil.inputs.predictions import Predictions


def strata(truth: Array) -> Ints:
    """Each row's class; in multilabel, its rarest label."""
    if truth.ndim == 1:
        return truth.astype(np.int64)
    rarest_first = truth.sum(axis=0).argsort(kind="stable")
    return np.asarray(np.where(truth.any(axis=1), rarest_first[truth[:, rarest_first].argmax(axis=1)], truth.shape[1]))


def positions(classes: Ints, units: Ints, keys: Array) -> tuple[Floats, Ints]:
    """Line up each class's units by their keys: for each row, its unit's place from 0 to 1, and its turn overall.

    `units` numbers the rows that stay together, from 0 with no gap. A unit goes with its rarest class.
    """
    count = int(units.max()) + 1
    class_size = np.bincount(classes)[classes]
    leaders = np.lexsort((keys, class_size, units))
    leaders = leaders[np.searchsorted(units[leaders], np.arange(count))]
    # Classes are told apart by their least key, not by their code, which depends on their name.
    least = np.full(classes.max() + 1, keys.max())
    np.minimum.at(least, classes[leaders], keys[leaders])
    order = np.lexsort((keys[leaders], classes[leaders], least[classes[leaders]]))
    sizes, owner = np.bincount(units)[order], classes[leaders][order]
    before = sizes.cumsum() - sizes
    starts = np.maximum.accumulate(np.where(np.diff(owner, prepend=-1) != 0, before, 0))
    places, turns = np.empty(count), np.empty(count, np.int64)
    places[order] = (before - starts + sizes / 2) / np.bincount(owner, sizes)[owner]
    turns[order] = np.arange(count)
    return places[units], turns[units]


def assign_folds(p: Predictions, folds: int, seed: int) -> Ints:
    """Each row's fold. Rows are lined up by score before they are shuffled, so that their order does not matter."""
    classes = strata(p.truth)
    units = np.arange(len(p)) if p.groups is None else np.unique(p.groups, return_inverse=True)[1]
    keys = np.empty(len(p), np.int64)
    keys[np.lexsort((classes, p.given_scores.reshape(len(p), -1)[:, 0]))] = np.random.default_rng(seed).permutation(
        len(p)
    )
    return positions(classes, units, keys)[1] % folds
