"""The form in which an object is stored, whatever its class is called."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Record:
    """A tag that says what kind of object this is, and its fields by key.

    A field holds a scalar, an array, another record, or a list or dict of such values.
    """

    tag: str
    fields: dict[str, Any]


def rewritten(value: Any, rewrite: Callable[[Record], Record]) -> Any:
    """A copy of a value in which `rewrite` has been applied to every record, innermost first."""
    if isinstance(value, Record):
        return rewrite(Record(value.tag, rewritten(value.fields, rewrite)))
    if isinstance(value, dict):
        return {key: rewritten(item, rewrite) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(rewritten(item, rewrite) for item in value)
    return value
