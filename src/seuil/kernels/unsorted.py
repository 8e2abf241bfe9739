"""Rows that need no sorting: those that are in order already, and those that have few distinct scores."""

import numpy as np

from seuil.arrays import Array, Floats, Hashes, Ints
from seuil.kernels.jit import kernel

_MOST_PROBES = 40
_MIX = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
FREE = np.uint64(2**64 - 1)  # the bits of a NaN, which no score is


@kernel()
def pairs_in_order(labels: Array, scores: Floats, sign: float) -> int:
    """Twice the pairs in which the positive row comes after the negative one, a tie counting half.

    It is −1 unless the scores times `sign` never fall.
    """
    doubled = negatives = positives = tied_negatives = tied_positives = 0
    previous = -np.inf
    for i in range(len(scores)):
        score, label = sign * scores[i], int(labels[i] != 0)
        if score < previous:
            return -1
        tied = int(score == previous)
        tied_negatives, tied_positives = tied_negatives * tied, tied_positives * tied
        doubled += label * (2 * negatives - tied_negatives) + (1 - label) * tied_positives
        negatives, positives = negatives + 1 - label, positives + label
        tied_negatives, tied_positives, previous = tied_negatives + 1 - label, tied_positives + label, score
    return doubled


@kernel()
def count_ties(bits: Hashes, labels: Array, found: Hashes, counts: Ints) -> bool:
    """Count the rows of each score and label in a hash table, unless it fills up.

    `found` has the bits of each slot's score, or `FREE`. Its length is a power of two.
    """
    last = np.uint64(len(found) - 1)
    for i in range(len(bits)):
        slot, probes = (bits[i] ^ bits[i] >> _HALF) * _MIX >> _HALF & last, 0
        while found[slot] != bits[i]:
            if found[slot] == FREE:
                found[slot] = bits[i]
            elif probes == _MOST_PROBES:
                return False
            else:
                slot, probes = (slot + np.uint64(1)) & last, probes + 1
        counts[slot, np.uint8(labels[i] != 0)] += 1
    return True
