"""What a column's cells were like in training: to tell a row, or a batch, that is unlike them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from seuil.arrays import Bools, Floats, Ints
from seuil.features.column_encoder import ColumnEncoder
from seuil.features.columns import Column, Values
from seuil.messages import Message, say
from seuil.persistence.schema import stored

_RARE = 0.01  # what fewer training rows than this share have is unusual
_FAR = 3.0  # ranges of the training values, beyond either end
SPIKE_SHARE = 0.3  # a value this common, such as 0, stays put when a unit changes, and so is set aside
_SURVEYED_TEXTS = 20_000
_SINGLE_STEP = 2.0**-24

# A row's outlier code: one of these three, or else 2k + 3 if column k is empty, and 2k + 4 if it is out of range.
TYPICAL, MOSTLY_UNUSUAL, NEW_KIND = 0, 1, 2


@stored("column_profile")
@dataclass(frozen=True)
class ColumnProfile:
    """The spread of a column's measures: a number's own value, or how much of a category or a text is known."""

    low: float  # a measure under this, or over `high`, is out of range
    high: float
    gaps: bool  # whether an empty cell is usual
    spike: float  # a very common value, which the edges leave out; NaN if there is none
    below: Floats  # edges, under which the cells are counted
    above: Floats  # edges, over which they are counted
    counts: Ints  # what `count` gave for the training rows

    def __post_init__(self) -> None:
        if self.counts.shape != (1 + len(self.below) + len(self.above), 2):
            raise ValueError("each edge needs a count")

    @classmethod
    def fit(cls, part: ColumnEncoder, cells: Values) -> Self:
        """The profile of the cells that an encoder was fitted on."""
        if part.role == "text":
            cells = cells[:: 1 + len(cells) // _SURVEYED_TEXTS]
        measures = part.measure(cells, leave_one_out=True)
        known = measures[~np.isnan(measures)]
        low, high, spike = -np.inf, np.inf, np.nan
        below = above = known[:0]
        if part.role == "number" and len(known):
            least, most = float(known.min()), float(known.max())
            reach = _FAR * (most - least or abs(most))
            low, high = least - reach, most + reach
            values, counts = np.unique(known, return_counts=True)
            if len(values) > 1 and counts.max() > SPIKE_SHARE * len(known):
                spike = float(values[counts.argmax()])
            edges = np.quantile(known[known != spike], [0.1, 0.5, 0.9], method="lower")
            below, above = edges[:2], edges[1:]
        elif part.role in ("text", "category") and len(known):
            rare, uncommon, tenth = np.quantile(known, [_RARE, 5 * _RARE, 0.1], method="lower").tolist()
            low = min(0.5, max(rare, 1e-9)) if uncommon else 0.0
            below = np.array([min(tenth, 0.9) if part.role == "text" else 1.0])
        gaps = len(measures) - len(known) >= _RARE * len(measures)
        return cls(low, high, gaps, spike, below, above, _count(measures, spike, below, above))

    def count(self, measures: Floats) -> Ints:
        """(Cells found, cells looked at): for the empty ones, then those under each of `below` and over `above`."""
        return _count(measures, self.spike, self.below, self.above)


def outlier_codes(
    parts: Sequence[ColumnEncoder], profiles: Sequence[ColumnProfile], cells: Sequence[Values], leave_one_out: bool
) -> Ints:
    """For each row, `TYPICAL` if it is like the training rows, and else a code for `outlier_reason`.

    One unfamiliar text or one far number is enough; empty cells and unseen categories must be most of the row.
    """
    codes, unusual_cells, empty_cells = np.zeros((3, len(cells[0])), np.int64)
    for k, (part, profile, own) in enumerate(zip(parts, profiles, cells, strict=True)):
        measures = part.measure(own, leave_one_out)
        empty = np.isnan(measures)
        outside = (measures < profile.low) | (measures > profile.high)
        empty_cells += empty
        if profile.gaps and len(profiles) > 1:  # then an empty cell is nothing unusual
            empty[:] = False
        unusual_cells += empty | outside
        if part.role == "text":
            codes[empty] = 2 * k + 3
        if part.role != "category":
            codes[outside] = 2 * k + 4
    mostly_unusual = (2 * unusual_cells > len(profiles)) | (empty_cells == len(profiles))
    return np.where((codes == TYPICAL) & mostly_unusual, MOSTLY_UNUSUAL, codes)


def outlier_reason(columns: Sequence[Column], code: int) -> Message:
    """Why a row is unlike the training rows."""
    if code == MOSTLY_UNUSUAL:
        return say("outlier_cells")
    if code == NEW_KIND:
        return say("outlier_new_kind")
    position, out_of_range = divmod(code - 3, 2)
    column = columns[position]
    return say(f"outlier_{column.role}" if out_of_range else "outlier_empty", name=column.name)


def _count(measures: Floats, spike: float, below: Floats, above: Floats) -> Ints:
    known = measures[~np.isnan(measures)]
    spread = known[~_is_at(known, spike)]
    counts = [(len(measures) - len(known), len(measures))]
    counts += [(int(np.count_nonzero((spread < edge) & ~_is_at(spread, edge))), len(spread)) for edge in below]
    counts += [(int(np.count_nonzero((spread > edge) & ~_is_at(spread, edge))), len(spread)) for edge in above]
    return np.array(counts, np.int64)


def _is_at(values: Floats, edge: float) -> Bools:
    """Whether values are at an edge, where one of the two may have been saved in single precision."""
    slack = abs(edge) * _SINGLE_STEP if edge % 1 else 0.0
    return (values >= edge - slack) & (values <= edge + slack)
