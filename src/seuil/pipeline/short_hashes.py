"""A set of hashes that are cut short on purpose, so that a search by guessing mostly finds values that it lacks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from seuil.arrays import Array, Hashes, Ints
from seuil.kernels.hashing import mix
from seuil.persistence.schema import stored


@stored("short_hashes")
@dataclass(frozen=True)
class ShortHashes:
    """Salted hashes, reduced to numbers under `span` and sorted. A hash that came twice is held twice.

    They are packed in Elias and Fano's code: the low bits of each number as they are, and the rest in unary.
    """

    salt: int
    span: int
    count: int
    low: Array  # a row of packed bits for each of the low places
    high: Array

    def __post_init__(self) -> None:
        packed = self.low.dtype == self.high.dtype == np.uint8 and self.low.ndim == 2 and self.high.ndim == 1
        if not (packed and 0 <= self.salt < 2**63 and 0 < self.span < 2**63 and len(self.low) < 63):
            raise ValueError("the hashes are not packed bits")
        if self.low.shape[1] != (self.count + 7) // 8 or np.bitwise_count(self.high).sum() != self.count:
            raise ValueError("the packed bits do not fit the count")

    @classmethod
    def of(cls, hashes: Hashes, span: int, salt: int) -> Self:
        """The set of some hashes. Any other hash seems to be in it with a chance of about `len(hashes) / span`."""
        numbers = np.sort(_shortened(hashes, span, salt))
        places = max(1, (span // len(numbers)).bit_length() - 1)
        low = np.stack([np.packbits((numbers >> place & 1).astype(np.bool_)) for place in range(places)])
        marks = (numbers >> places) + np.arange(len(numbers))
        return cls(salt, span, len(numbers), low, np.packbits(np.bincount(marks).astype(np.bool_)))

    @cached_property
    def numbers(self) -> Ints:
        """The shortened hashes, in rising order."""
        numbers = (np.flatnonzero(np.unpackbits(self.high)) - np.arange(self.count)) << len(self.low)
        for place, bits in enumerate(self.low):
            numbers |= np.unpackbits(bits, count=self.count).astype(np.int64) << place
        return numbers

    def find(self, hashes: Hashes) -> Ints:
        """Where each hash first stands in the set, or −1."""
        wanted = _shortened(hashes, self.span, self.salt)
        order = wanted.argsort()  # a search in order stays in the processor's cache
        places = np.empty(len(wanted), np.int64)
        places[order] = self.numbers.searchsorted(wanted[order]).clip(max=self.count - 1)
        return np.where(self.numbers[places] == wanted, places, -1)

    def repeats(self) -> Ints:
        """At each place that `find` can give, how many times its hash is held; 0 at the other places."""
        firsts = np.flatnonzero(np.diff(self.numbers, prepend=-1))
        repeats = np.zeros(self.count, np.int64)
        repeats[firsts] = np.diff(firsts, append=self.count)
        return repeats


def _shortened(hashes: Hashes, span: int, salt: int) -> Ints:
    return (mix(hashes ^ np.uint64(salt)) % np.uint64(span)).astype(np.int64)
