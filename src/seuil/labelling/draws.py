"""The items that are drawn at random, which alone measure the model.

A share of the heap is reserved for them from the start, and the model picks among the rest. Otherwise it would have
taken the hard items, and those left to draw would flatter it.

Some draws are held back: no figure and no model sees them before `train`. So however often the person looks at the
figures, and whenever they stop, those items are a fresh sample on which a promise can be certified.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from seuil.arrays import Bools, Floats, Hashes, Ints
from seuil.io.selection import HELD_BACK, MODEL, RANDOM
from seuil.kernels.hashing import mix

_RESERVED_ITEMS, _RESERVED_SHARES = 1_000, (0.25, 0.5)


@dataclass(frozen=True)
class Pace:
    """The share of the questions that are drawn at random, and the share of those that is held back."""

    random: float
    held_back: float

    def is_time_to_draw(self, counts: Mapping[str, int]) -> bool:
        """Whether the next question is a draw, given how many there were of each way."""
        drawn = counts.get(RANDOM, 0) + counts.get(HELD_BACK, 0)
        return drawn + 0.5 <= self.random * (drawn + counts.get(MODEL, 0) + 1)

    def way_of_draw(self, counts: Mapping[str, int]) -> str:
        """What the next draw is for. Nothing in the item or in its label has a say."""
        held_back = counts.get(HELD_BACK, 0)
        return HELD_BACK if held_back + 0.5 <= self.held_back * (held_back + counts.get(RANDOM, 0) + 1) else RANDOM


USUAL_PACE, PACE_FOR_A_PROMISE = Pace(0.2, 0.3), Pace(0.5, 0.7)


@dataclass(frozen=True)
class Draws:
    """The rows in a random order that depends on their content alone. The first ones are reserved."""

    order: Ints
    reserved: Bools

    @classmethod
    def of(cls, keys: Hashes, share: float, seed: int) -> Self:
        """Reserve about that share of the rows."""
        lots: Floats = mix(keys ^ mix(np.array([(seed + 1) % 2**64], np.uint64))) / 2.0**64
        return cls(np.argsort(lots, kind="stable"), lots < share)

    def first(self, among: Bools, count: int = 1) -> Ints:
        """The first rows of those that are marked."""
        return self.order[among[self.order]][:count]


def reserved_share(rows: int) -> float:
    """Enough for a promise, and no more than half of a small heap."""
    return float(np.clip(_RESERVED_ITEMS / rows, *_RESERVED_SHARES))
