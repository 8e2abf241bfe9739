"""A table as trees and networks read it: one input for each number, small category, cycle and statistic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np

from seuil.arrays import Array, Floats, Ints, Singles
from seuil.features.calendar import CalendarEncoder
from seuil.features.categories import CategoryEncoder
from seuil.features.cycles import PHASES, position_in
from seuil.features.encoded_rows import EncodedRows
from seuil.features.encoder import Encoder
from seuil.features.level import LevelEncoder
from seuil.features.numeric import DateEncoder, NumberEncoder
from seuil.models.tabular.category_statistics import CategoryStatistics, KeyedRows
from seuil.persistence.schema import stored

SMALL_CATEGORY = 15  # values; a category with more is read through its statistics

_SURVEYED_ROWS = 20_000
_MOST_DELAYS = 10
WHOLE_IN_SINGLES = 2**24
FARTHEST = 1e30  # fits single precision


@stored("table_inputs")
@dataclass(frozen=True)
class TableInputs:
    """Quantities, then the phases of dates, the codes of small categories, and statistics. NaN is a missing input.

    It gives nothing for a text, nor for the level of a column that runs with time: see `needs_linear_base`.
    """

    numbers: tuple[int, ...]  # positions of columns, here and in the next three fields
    delays: tuple[tuple[int, int], ...]  # the time from one date to another is a quantity too
    calendars: tuple[int, ...]
    categories: tuple[int, ...]
    centres: Floats  # of the numbers and the delays
    spreads: Floats
    statistics: CategoryStatistics
    exact_numbers: tuple[int, ...]  # the positions of numbers that are read as categories too
    exact_values: tuple[Singles, ...]  # of each, rising

    def __post_init__(self) -> None:
        if not self.centres.shape == self.spreads.shape == (len(self.numbers) + len(self.delays),):
            raise ValueError("each quantity needs a centre and a spread")
        if len(self.exact_numbers) != len(self.exact_values) or any(
            v.ndim != 1 or not v.size for v in self.exact_values
        ):
            raise ValueError("each number that is read as a category needs its values")

    @classmethod
    def fit(cls, rows: EncodedRows, outputs: int, exact: Mapping[int, Singles]) -> tuple[Self, KeyedRows]:
        """Fit on the cells alone. The statistics are left at 0, for the keyed rows to fill in from labels."""
        numbers, delays, calendars, sizes = _readable(rows.encoder)
        exact = {position: exact[position] for position in numbers if position in exact}
        small = tuple(position for position, size in sizes.items() if size <= SMALL_CATEGORY)
        sizes |= {position: len(values) for position, values in exact.items()}
        large = [position for position in sizes if position not in small]
        keyed = KeyedRows.of(_codes(rows, exact), sizes, large, outputs)
        step = 1 + len(rows.cells[0]) // _SURVEYED_ROWS
        scales = [_scale(own) for own in _quantities(rows.take(slice(None, None, step), False), numbers, delays)]
        centres, spreads = np.array(scales, np.float64).reshape(-1, 2).T.copy()
        return cls(
            numbers, delays, calendars, small, centres, spreads, keyed.blank, tuple(exact), tuple(exact.values())
        ), keyed

    def accepts(self, encoder: Encoder) -> bool:
        """Whether the encoder has the columns that it reads."""
        numbers, delays, calendars, sizes = _readable(encoder)
        same = (numbers, delays, calendars) == (self.numbers, self.delays, self.calendars)
        return same and set(self.exact_numbers) <= set(numbers) and set(self._coded) == {*sizes, *self.exact_numbers}

    def owners(self, encoder: Encoder) -> Ints:
        """Inputs × 2: the positions of the two columns that each input comes from, or twice that of its one column."""
        single = [(position, position) for position in self.numbers]
        phases = [(position, position) for position, _ in self._cycles(encoder)]
        direct = np.array([*single, *self.delays, *phases, *zip(*[self.categories] * 2, strict=True)], np.int64)
        statistics = self.statistics.sources.repeat(self.statistics.numbers.shape[1], axis=0)
        return np.vstack([direct.reshape(-1, 2), statistics])

    def levels(self, encoder: Encoder) -> Ints:
        """For each input, how many codes it has if it is a category, and else 0."""
        ordered = len(self.centres) + len(self._cycles(encoder))
        widths = [encoder.parts[position].width for position in self.categories]
        return np.array([0] * ordered + widths + [0] * self.statistics.width, np.int64)

    def transform(self, rows: EncodedRows) -> Singles:
        """Rows × inputs. Each quantity's input never falls as its cell rises."""
        blocks: list[Array] = []
        if len(self.centres):
            quantities = _quantities(rows, self.numbers, self.delays).T
            with np.errstate(over="ignore"):
                quantities -= self.centres
                quantities /= self.spreads
            blocks.append(quantities.clip(-FARTHEST, FARTHEST, out=quantities))
        for position, k in self._cycles(rows.encoder):
            blocks.append(_phases(rows.encoder.parts[position], k, rows.cells[position])[:, None])
        if self._coded:
            codes = _codes(rows, dict(zip(self.exact_numbers, self.exact_values, strict=True)))
            small = codes[:, self.categories]
            blocks.append(np.where(small < 0, np.float32(np.nan), small.astype(np.float32)))
            if self.statistics.width:
                blocks.append(self.statistics.transform(codes))
        inputs = np.empty((len(rows.cells[0]), sum(block.shape[1] for block in blocks)), np.float32)
        return np.concatenate(blocks, axis=1, out=inputs) if blocks else inputs

    @cached_property
    def _coded(self) -> list[int]:
        return sorted({*self.categories, *self.statistics.sources.ravel().tolist()})

    def _cycles(self, encoder: Encoder) -> list[tuple[int, int]]:
        """Each cycle, as the position of its column and its own among that column's cycles."""
        parts = ((position, encoder.parts[position]) for position in self.calendars)
        return [(at, k) for at, part in parts if isinstance(part, CalendarEncoder) for k in range(len(part.cycles))]


def needs_linear_base(encoder: Encoder) -> bool:
    """Whether some column is for a linear model to read: a text, a level that is forecast, or the time column.

    Trees cannot follow a trend, nor give the average of a cycle to a row that lacks its time.
    """
    levels = (part.level if isinstance(part, CalendarEncoder) else part for part in encoder.parts)
    return any(isinstance(level, LevelEncoder) or level.role == "text" for level in levels)


def _readable(encoder: Encoder) -> tuple[tuple[int, ...], tuple[tuple[int, int], ...], tuple[int, ...], dict[int, int]]:
    """The positions of the numbers, of the pairs of dates and of the calendars; and each category's size.

    They go by the columns' names, so that the order of a file's columns changes nothing.
    """
    numbers, trends, calendars, sizes = [], [], [], {}
    for position, column in sorted(enumerate(encoder.columns), key=lambda item: item[1].name):
        part = encoder.parts[position]
        if not column.required:
            continue
        if isinstance(part, CalendarEncoder):
            calendars.append(position)
            part = part.level
            if isinstance(part, LevelEncoder) and part.slopes.any():
                trends.append(position)
        if isinstance(part, NumberEncoder | DateEncoder):
            numbers.append(position)
        elif isinstance(part, CategoryEncoder) and part.width:
            sizes[position] = part.width
    return tuple(numbers), tuple(combinations(trends, 2))[:_MOST_DELAYS], tuple(calendars), sizes


def _quantities(rows: EncodedRows, numbers: Sequence[int], delays: Sequence[tuple[int, int]]) -> Floats:
    """Quantities × rows, rounded to single precision wherever that merges no whole numbers.

    A file that was saved in it then falls on the same side of every cut.
    """
    cells = rows.cells
    exact = [*(cells[position] for position in numbers), *(cells[end] - cells[start] for start, end in delays)]
    values = np.array(exact, np.float64).reshape(len(exact), len(cells[0]))
    return np.where(np.abs(values) < WHOLE_IN_SINGLES, as_singles(values), values)


def _scale(values: Floats) -> tuple[float, float]:
    """The median, and the median distance of the other values from it."""
    known = np.sort(values[~np.isnan(values)]).clip(-1e300, 1e300)
    centre = float(known[len(known) // 2]) if len(known) else 0.0
    distances = np.abs(known[known != centre] - centre)
    return centre, float(np.median(distances)) if len(distances) else 1.0


def as_singles(numbers: Floats) -> Singles:
    """Exact values are matched in single precision, since a file may have been saved in it."""
    return numbers.clip(-FARTHEST, FARTHEST).astype(np.float32)


def _codes(rows: EncodedRows, exact: Mapping[int, Singles]) -> Array:
    """Rows × columns: the codes of the categories and of the exact values. The other columns are not filled in."""
    codes = np.empty((len(rows.cells), len(rows.cells[0])), np.int32)
    codes[rows.encoder.categories] = rows.codes
    for position, values in exact.items():
        cells = as_singles(rows.cells[position])
        places = values[:-1].searchsorted(cells)
        codes[position] = np.where(values[places] == cells, places, -1)
    return codes.T


def _phases(part: object, k: int, moments: Floats) -> Floats:
    """The phase in a calendar's k-th cycle, centred on 0. NaN for one that was seen in a single turn, or in none."""
    assert isinstance(part, CalendarEncoder)
    phases = position_in(part.cycles[k], moments).phase
    centred = phases - (PHASES[part.cycles[k]] - 1) / 2
    return np.where((part.shares[k][phases] > 0) & ~np.isnan(moments), centred, np.nan)
