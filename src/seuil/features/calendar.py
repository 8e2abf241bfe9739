"""A date as its level, and as its place in those cycles of the calendar that were chosen for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from seuil.arrays import Floats, Singles
from seuil.features.column_encoder import ColumnEncoder
from seuil.features.cycles import PHASES, Cycle, phase_shares, phase_table, position_in
from seuil.features.level import LevelEncoder
from seuil.features.numeric import NumberEncoder
from seuil.persistence.schema import stored


@stored("calendar_encoder")
@dataclass(frozen=True)
class CalendarEncoder(ColumnEncoder):
    """The features of a moment's level, then one for each phase of each cycle."""

    role = "date"

    level: LevelEncoder | NumberEncoder
    cycles: tuple[Cycle, ...]
    shares: tuple[Floats, ...]  # of each cycle's phases in training

    def __post_init__(self) -> None:
        if [own.shape for own in self.shares] != [(PHASES[cycle],) for cycle in self.cycles]:
            raise ValueError("each phase needs a share")

    @classmethod
    def fit(cls, moments: Floats, level: LevelEncoder | NumberEncoder, cycles: Sequence[Cycle]) -> Self:
        """Learn how the moments are spread over each cycle."""
        return cls(level, tuple(cycles), tuple(phase_shares(cycle, moments) for cycle in cycles))

    @property
    def width(self) -> int:
        """How many features it gives."""
        return self.level.width + sum(map(len, self.shares))

    def transform(self, moments: Floats) -> Singles:
        """A dense row for each moment. A missing one is at the average of each cycle."""
        known = ~np.isnan(moments)[:, None]
        pairs = zip(self.cycles, self._tables, strict=True)
        phases = [table[position_in(cycle, moments).phase] * known for cycle, table in pairs]
        return np.hstack([self.level.transform(moments), *phases])

    @cached_property
    def _tables(self) -> list[Singles]:
        return [phase_table(shares).astype(np.float32) for shares in self.shares]
