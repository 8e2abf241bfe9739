"""What a column's cells were like in training: to tell a row, or a batch, that is unlike them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from seuil.arrays import Array, Floats, Ints
from seuil.features.categories import CategoryEncoder
from seuil.features.columns import Values
from seuil.features.encoder import Encoder, Part
from seuil.features.numeric import NumberEncoder
from seuil.features.text import TextEncoder
from seuil.messages import Message, say
from seuil.persistence.schema import stored

_RARE = 0.01  # what fewer training rows than this share have is unusual
_FAR = 3.0  # ranges of the training values, beyond either end
_SPIKE = 0.3  # a value this common, such as 0, stays put when a unit changes, and so is set aside
_SURVEYED_TEXTS = 20_000


@stored("column_profile")
@dataclass(frozen=True)
class ColumnProfile:
    """Cells are gauged by one number each: a number by itself, a category or a text by how much of it is known."""

    low: float
    high: float
    gaps: bool  # whether an empty cell is usual
    spike: float
    below: Floats
    above: Floats
    counts: Ints  # the census of the training rows

    def __post_init__(self) -> None:
        if self.counts.shape != (1 + len(self.below) + len(self.above), 2):
            raise ValueError("each edge needs a count")

    @classmethod
    def fit(cls, part: Part, cells: Values) -> Self:
        """From the cells that the encoder was fitted on."""
        if isinstance(part, TextEncoder):
            cells = cells[:: 1 + len(cells) // _SURVEYED_TEXTS]
        gauges = gauge(part, cells, own=True)
        known = gauges[~np.isnan(gauges)]
        low, high, spike, below, above = -np.inf, np.inf, np.nan, known[:0], known[:0]
        if isinstance(part, NumberEncoder) and len(known):
            least, most = float(known.min()), float(known.max())
            low, high = least - _FAR * (most - least or abs(most)), most + _FAR * (most - least or abs(most))
            values, counts = np.unique(known, return_counts=True)
            if len(values) > 1 and counts.max() > _SPIKE * len(known):
                spike = float(values[counts.argmax()])
            edges = np.quantile(known[known != spike], [0.1, 0.5, 0.9], method="lower")
            below, above = edges[:2], edges[1:]
        elif isinstance(part, TextEncoder | CategoryEncoder) and len(known):
            rare, uncommon, tenth = np.quantile(known, [_RARE, 5 * _RARE, 0.1], method="lower").tolist()
            low = min(0.5, max(rare, 1e-9)) if uncommon else 0.0
            below = np.array([min(tenth, 0.9) if isinstance(part, TextEncoder) else 1.0])
        gaps = len(gauges) - len(known) >= _RARE * len(gauges)
        return cls(low, high, gaps, spike, below, above, _census(gauges, spike, below, above))

    def census(self, gauges: Floats) -> Ints:
        """(Cells found, cells looked at): for the empty ones, then those under each of `below` and over `above`."""
        return _census(gauges, self.spike, self.below, self.above)


def gauge(part: Part, cells: Values, own: bool = False) -> Floats:
    """NaN for an empty cell. An encoder's `own` cells are gauged as if each had been left out."""
    if isinstance(part, TextEncoder):
        return part.familiarity(cells if isinstance(cells, list) else cells.to_list(), own)
    return part.familiarity(cells, own) if isinstance(part, CategoryEncoder) else np.asarray(cells)


def outlier_codes(
    encoder: Encoder, profiles: Sequence[ColumnProfile], values: Sequence[Values], own: bool = False
) -> Array:
    """For each row, 0 if it is like the training rows, and else a code for `oddity`.

    One odd text or one far number is enough; empty cells and unseen categories must be most of the row.
    """
    codes, unusual, none = (np.zeros(len(values[0]), np.int64) for _ in range(3))
    for k, (part, profile, cells) in enumerate(zip(encoder.parts, profiles, values, strict=True)):
        gauges = gauge(part, cells, own)
        empty, outside = np.isnan(gauges), (gauges < profile.low) | (gauges > profile.high)
        none += empty
        empty &= not profile.gaps or len(profiles) == 1
        unusual += empty | outside
        if isinstance(part, TextEncoder):
            codes[empty] = 2 * k + 2
        if not isinstance(part, CategoryEncoder):
            codes[outside] = 2 * k + 3
    return np.where((codes == 0) & ((2 * unusual > len(profiles)) | (none == len(profiles))), 1, codes)


def outlier_reason(encoder: Encoder, code: int) -> Message:
    """Why a row is unlike the training rows."""
    if code == 1:
        return say("odd_cells")
    column = encoder.columns[code // 2 - 1]
    return say("odd_empty" if code % 2 == 0 else f"odd_{column.role}", name=column.name)


def _census(gauges: Floats, spike: float, below: Floats, above: Floats) -> Ints:
    known = gauges[~np.isnan(gauges)]
    spread = known[known != spike]
    beyond = [*(spread < edge for edge in below), *(spread > edge for edge in above)]
    return np.array(
        [(len(gauges) - len(known), len(gauges)), *((np.count_nonzero(f), len(f)) for f in beyond)], np.int64
    )
