"""Names that are too long for a chart, shortened so that they still differ."""

from collections import Counter
from collections.abc import Sequence


def shortened(names: Sequence[str], most: int) -> list[str]:
    """Different names, each in about `most` characters. One loses its middle, unless that is what sets it apart."""
    head = most // 2
    short = [name if len(name) <= most else f"{name[:head]}…{name[head + 1 - most :]}" for name in names]
    twins = Counter(short)
    for k, (name, own) in enumerate(zip(names, list(short), strict=True)):
        if twins[own] > 1:
            shared = max(_shared_start(name, other) for other in names if other != name)
            start = max(head // 2, shared - head // 2)
            short[k] = f"{name[: head // 2]}…{name[start : start + most - head // 2 - 2]}…"
    twins = Counter(short)
    return [own if twins[own] == 1 else f"{own} ({k + 1})" for k, own in enumerate(short)]


def _shared_start(one: str, other: str) -> int:
    differing = (k for k, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
