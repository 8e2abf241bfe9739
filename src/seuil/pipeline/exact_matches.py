"""The rows whose fingerprints a model has, be they told apart by their cells or only by their count."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtr

from seuil.arrays import Array, Bools, Hashes, Ints
from seuil.features.fingerprints import nth_repeat, numbered
from seuil.pipeline.known_rows import KnownRows
from seuil.pipeline.match_keys import PARTS

# A row's part, as its place in `PARTS`.
LEARNT, TUNED, SEALED, UNKNOWN = range(len(PARTS) + 1)
_TOO_ALIKE = 1e-4


@dataclass(frozen=True)
class ExactMatches:
    """Each row's fingerprint, and the part that a row with that fingerprint played."""

    fingerprints: Hashes
    parts: Array
    suspected: int = 0  # rows that seem to have made the model, where they cannot be told one by one


def exact_matches(known: KnownRows, patterns: Hashes) -> ExactMatches:
    """Look rows up by their patterns. If rows are counted, these must be all the rows of the table."""
    prints = numbered(patterns) if known.counted else patterns
    learnt, tuned, sealed = (among(prints, known.by_part[part]) for part in PARTS)
    if not known.counted:
        return ExactMatches(prints, _parts(learnt, tuned, sealed))
    trained_on = np.union1d(known.learnt, known.sealed)
    training_file, part_of_training_file = _is_file_of(trained_on, patterns, learnt | sealed)
    tuning_file, part_of_tuning_file = _is_file_of(known.tuned, patterns, tuned)
    suspected = int((learnt | tuned).sum())
    if training_file or tuning_file:
        suspected = 0
    elif not (part_of_training_file or part_of_tuning_file):
        suspected = _beyond_chance(known, suspected, len(prints))
    sealed &= training_file
    return ExactMatches(prints, _parts(learnt & training_file, tuned & tuning_file & ~sealed, sealed), suspected)


def among(hashes: Hashes, rising: Hashes) -> Bools:
    """Which hashes are among some sorted ones."""
    if not len(rising):
        return np.zeros(len(hashes), np.bool_)
    return np.asarray(rising[rising.searchsorted(hashes).clip(max=len(rising) - 1)] == hashes)


def _parts(learnt: Bools, tuned: Bools, sealed: Bools) -> Array:
    return np.select([learnt, tuned, sealed], [LEARNT, TUNED, SEALED], UNKNOWN).astype(np.int8)


def _is_file_of(stored: Hashes, patterns: Hashes, matched: Bools) -> tuple[bool, bool]:
    """Whether rows that repeat by chance are those of a stored file, and whether they are at least a part of it.

    Any large sample holds most of them. So it takes nearly all, or else counts that no other sample would have.
    """
    if 100 * matched.sum() > 99 * len(stored):
        return True, True
    too_alike = bool(matched.any()) and _is_too_alike(stored, patterns)
    return too_alike and bool(10 * matched.sum() >= 9 * len(stored)), too_alike


def _is_too_alike(stored: Hashes, patterns: Hashes) -> bool:
    """Whether counts are closer than those of two samples ever are: the lower tail of Pearson's test of homogeneity."""
    distinct, counts = np.unique(patterns, return_counts=True)
    before = _stored_counts(stored, distinct)
    share = len(patterns) / (len(patterns) + len(stored))
    totals = counts + before
    statistic = ((counts - share * totals) ** 2 / totals).sum() + share**2 * (len(stored) - before.sum())
    # The stored patterns that these rows lack cannot be told apart. Leaving out their degrees of freedom is cautious.
    return len(distinct) > 1 and bool(chdtr(len(distinct) - 1, statistic / (share * (1 - share))) < _TOO_ALIKE)


def _stored_counts(stored: Hashes, patterns: Hashes) -> Ints:
    """How many rows of each pattern were stored, found bit by bit."""
    counts = np.zeros(len(patterns), np.int64)
    for place in reversed(range(len(stored).bit_length())):
        counts += among(nth_repeat(patterns, counts + 2**place - 1), stored) * 2**place
    return counts


def _beyond_chance(known: KnownRows, matches: int, rows: int) -> int:
    """About how many of the rows are not new, when far more of them match than new rows would by chance."""
    excess = matches - rows * (1 - known.novelty)
    noise = np.sqrt(known.novelty * rows * (1 + 2 * rows / (len(known.learnt) + len(known.tuned))))
    return round(excess / known.novelty) if excess > 3 * noise + 1 else 0
