"""Dataclasses to records and back. A class enters the schema with `@stored`, under a tag that never changes.

Records are read by the classes' type annotations, so a file can only fill the classes that its reader expects. Each
class then checks its own shapes in `__post_init__`.
"""

import types
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cache, cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, TypeVar

import numpy as np

from seuil.errors import SeuilError
from seuil.messages import Message
from seuil.persistence.migrations import FORMAT, migrated
from seuil.persistence.record import Record

Kind = TypeVar("Kind", bound=type)

# The metadata of a field that model files leave out, because it holds cells of the user's rows. Pickles keep it.
NOT_IN_FILES = {"in_files": False}

# What a field of type `Any` may hold in a file.
_PLAIN = None | bool | int | float | str | Message | list[Any] | dict[str, Any]
_SCALARS = (type(None), bool, int, float, str)
# Every stored class is part of one of these. The lightest to import come first.
_PUBLIC_ROOTS = ("Costs", "Calibrator", "Rule", "Accumulator", "Comparison", "Classifier")


@dataclass(frozen=True)
class _Entry:
    """One class of the schema."""

    kind: type
    tag: str
    keys: dict[str, str]  # by attribute

    @cached_property
    def attributes(self) -> dict[str, str]:
        """The attribute of each key."""
        return {key: attribute for attribute, key in self.keys.items()}

    @cached_property
    def hints(self) -> dict[str, Any]:
        """The type of each attribute that a file holds."""
        hints = typing.get_type_hints(self.kind)
        return {field.name: hints[field.name] for field in fields(self.kind) if field.metadata.get("in_files", True)}


_BY_TAG: dict[str, _Entry] = {}
_BY_CLASS: dict[type, _Entry] = {}


class UnknownTagError(LookupError):
    """A record of a kind that this version does not have, such as a later version's kind of model."""


def stored(tag: str, /, **keys: str) -> Callable[[Kind], Kind]:
    """Let a dataclass be written to model files and pickles, under a tag and not under its name.

    A field is stored under its attribute's name. To rename the attribute, give `new_name="old_name"` here. A field that
    is added needs a default. Any other change needs a migration.
    """

    def enter(kind: Kind) -> Kind:
        if tag in _BY_TAG and _BY_TAG[tag].kind.__qualname__ != kind.__qualname__:
            raise TypeError(f"the tag {tag!r} is taken by {_BY_TAG[tag].kind.__qualname__}")
        own_keys = {field.name: keys.get(field.name, field.name) for field in fields(kind)}
        _BY_TAG[tag] = _BY_CLASS[kind] = _Entry(kind, tag, own_keys)
        setattr(kind, "__reduce__", _reduce)  # noqa: B010
        if "__setstate__" not in vars(kind):
            setattr(kind, "__setstate__", _set_format_1_state)  # noqa: B010
        return kind

    return enter


def class_of(tag: str) -> type:
    """The class that has a tag. A pickle can be the first that a process sees of seuil, so this may import it."""
    for name in _PUBLIC_ROOTS:
        if tag in _BY_TAG:
            break
        resolve_name(f"seuil:{name}")
    return _BY_TAG[tag].kind


def to_records(value: Any) -> Any:
    """A value as a model file holds it: records, lists, dicts, arrays and scalars."""
    if entry := _BY_CLASS.get(type(value)):
        return Record(entry.tag, {entry.keys[name]: to_records(getattr(value, name)) for name in entry.hints})
    if isinstance(value, Mapping):
        return {key: to_records(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_records(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    return str(value) if isinstance(value, Path) else value


def from_records(value: Any, hint: Any) -> Any:
    """The object of type `hint` that a file's value stands for. `TypeError` or `LookupError` if it is no such thing."""
    if type(value) in _SCALARS and (hint is Any or hint is type(value)):
        return value
    if hint is Any:
        hint = _PLAIN
    options = _options(hint)
    for origin, inner in options:
        if isinstance(value, Record):
            if value.tag not in _BY_TAG:
                raise UnknownTagError(value.tag)
            entry = _BY_TAG[value.tag]
            if isinstance(origin, type) and issubclass(entry.kind, origin):
                given = {entry.attributes[key]: item for key, item in value.fields.items()}
                return entry.kind(**{name: from_records(item, entry.hints[name]) for name, item in given.items()})
        elif isinstance(value, list):
            if origin in (list, tuple):
                fixed_length = origin is tuple and inner[-1] is not Ellipsis
                hints = inner if fixed_length else [inner[0]] * len(value)
                return origin(from_records(item, own) for item, own in zip(value, hints, strict=True))
        elif isinstance(value, dict):
            if origin in (dict, Mapping):
                return {key: from_records(item, inner[1]) for key, item in value.items()}
        elif isinstance(value, np.ndarray):
            if origin is np.ndarray and typing.get_args(inner[1])[0] in (Any, value.dtype.type):
                return value
        elif type(value) is origin or (origin is Literal and value in inner):
            return value
    if type(value) is int and (float, ()) in options:
        return float(value)
    raise TypeError(f"{type(value).__name__} where {hint} was expected")


@cache
def _options(hint: Any) -> list[tuple[Any, tuple[Any, ...]]]:
    """The types that a hint allows, each with its arguments."""
    options = typing.get_args(hint) if typing.get_origin(hint) in (typing.Union, types.UnionType) else (hint,)
    pairs = ((typing.get_origin(option) or option, typing.get_args(option)) for option in options)
    return [(dict, (str, Any)) if typing.is_typeddict(origin) else (origin, inner) for origin, inner in pairs]


def restore(tag: str, stored_format: int, stored_fields: dict[str, Any]) -> Any:
    """Make an object from a pickle. Pickles name this function, so it must stay here, under this name."""
    if stored_format > FORMAT:
        raise SeuilError("newer_pickle")
    return _unpickled(migrated(Record(tag, stored_fields), stored_format))


def _unpickled(record: Record) -> Any:
    """A record's object. Its fields are objects already, but for the records that a migration has just made."""
    entry = _BY_CLASS[class_of(record.tag)]
    # Format 1's pickles also hold cached properties, which are no fields.
    given = {entry.attributes[key]: value for key, value in record.fields.items() if key in entry.attributes}
    return entry.kind(**{name: _unpickled(v) if isinstance(v, Record) else v for name, v in given.items()})


def _reduce(value: Any) -> tuple[Any, ...]:
    entry = next(_BY_CLASS[kind] for kind in type(value).__mro__ if kind in _BY_CLASS)
    return restore, (entry.tag, FORMAT, {key: getattr(value, name) for name, key in entry.keys.items()})


def _set_format_1_state(value: Any, state: dict[str, Any]) -> None:
    """Format 1's pickles name a class and hand it the attributes that it had then."""
    vars(value).update(vars(restore(_BY_CLASS[type(value)].tag, 1, state)))


stored("message")(Message)
