"""The labels in Label Studio's objects: `{"choices": ["a", "b"]}` and `{"taxonomy": [["a", "b"]]}`."""

from typing import Any

_PATH_SEPARATOR = " / "  # between the levels of a taxonomy


def object_labels(cell: Any) -> list[str] | None:
    """The labels in such an object, or in a list of them; None for any other cell."""
    if isinstance(cell, list):
        found = [object_labels(item) if isinstance(item, dict) else None for item in cell]
        if not found or None in found:
            return None
        return [label for labels in found for label in labels or ()]
    if not isinstance(cell, dict) or cell.keys() not in ({"choices"}, {"taxonomy"}):
        return None
    (items,) = cell.values()
    if not isinstance(items, list):
        return None
    paths = [item if isinstance(item, list) else [item] for item in items]  # nested choices are paths too
    if not all(isinstance(level, str | int | float) for path in paths for level in path):
        return None
    return [_PATH_SEPARATOR.join(map(str, path)) for path in paths]
