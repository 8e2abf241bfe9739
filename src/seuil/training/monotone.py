"""The `monotone` option: columns with which the positive class's probability may only rise, or only fall."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal

from seuil.errors import SeuilError
from seuil.evaluation.details import Explained
from seuil.features.columns import Column
from seuil.inputs.options import listed
from seuil.inputs.space import LabelSpace
from seuil.messages import Message, say

Directions = Mapping[str, Literal["up", "down"]] | str | Sequence[str]  # as {"age": "down"} or as "age=down"

_SIGNS = {"up": 1, "down": -1}
_BETWEEN_PAIRS = re.compile(r"(?:(?<==up)|(?<==down)),\s*", re.IGNORECASE)
_FLAT = 0.02  # a mean effect, in logits


def named_directions(monotone: Directions | None) -> list[tuple[str, str]]:
    """The option, checked, as pairs of a column's name and `up` or `down`."""
    typed = (pair for text in listed(monotone) for pair in _BETWEEN_PAIRS.split(str(text)))
    items = monotone.items() if isinstance(monotone, Mapping) else (pair.rpartition("=")[::2] for pair in typed)
    pairs = []
    for name, direction in items:
        word = str(direction).strip().lower()
        if not str(name).strip() or word not in _SIGNS:
            raise SeuilError("bad_monotone", value=f"{name}={direction}".removeprefix("="))
        pairs.append((str(name), word))
    return pairs


def signs_by_position(directions: Mapping[str, str], features: Sequence[Column], space: LabelSpace) -> dict[int, int]:
    """1 or −1 for each feature that has a direction. A column that is no feature, being constant, needs none."""
    if directions and space.task != "binary":
        raise SeuilError("monotone_needs_two_classes")
    named = {position: column for position, column in enumerate(features) if column.name in directions}
    for column in named.values():
        if column.role != "number":
            raise SeuilError("monotone_needs_numbers", name=column.name)
    return {position: _SIGNS[directions[column.name]] for position, column in named.items()}


def flat_columns(directions: Mapping[str, str], explained: Explained, space: LabelSpace) -> list[Message]:
    """A warning of the monotone columns that have next to no effect, as when the rows go the other way."""
    effects = explained["columns"]
    flat = [name for name in directions if name in effects and effects[name]["mean_effect"]["value"] < _FLAT]
    return [say("monotone_flat", names=flat, positive=space.positive_class)] if flat else []
