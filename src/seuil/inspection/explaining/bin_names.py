"""A column's values and bins, as a result shows them."""

from typing import Any

import numpy as np

from seuil.features.categories import CategoryEncoder
from seuil.features.column_encoder import ColumnEncoder
from seuil.features.distributions import Distribution
from seuil.io.date_grammar import DAY


def shown_value(part: ColumnEncoder, value: float) -> float | str:
    """A number as it is, and a date as its day."""
    return str(np.datetime64(int(value // DAY), "D")) if part.role == "date" else float(value)


def described_bins(part: ColumnEncoder, distribution: Distribution) -> list[dict[str, Any]]:
    """For each bin, its `kind`: a `value`, a `range` from `low` to `high` with its `median`, `other` or `empty`."""
    bins: list[dict[str, Any]]
    if isinstance(part, CategoryEncoder):
        bins = [{"kind": "value", "value": value} for value in part.values[: len(distribution.counts) - 2]]
    else:
        spans = ([shown_value(part, value) for value in span] for span in distribution.spans)
        bins = [{"kind": "range", "low": low, "median": median, "high": high} for low, median, high in spans]
    others = [{"kind": "other"}] if len(bins) < len(distribution.counts) - 1 else []
    return [*bins, *others, {"kind": "empty"}]
