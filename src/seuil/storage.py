"""Frozen dataclasses on disk: arrays in a safetensors file, and all else in its JSON header. Nothing is executed.

Reading follows the classes' type annotations, so a file can only ever fill the classes that the caller expects.
Each class then checks its own shapes in `__post_init__`.
"""

import hashlib
import json
import math
import types
import typing
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from seuil.arrays import Array
from seuil.errors import SeuilError
from seuil.messages import Message
from seuil.version import __version__

FORMAT = 1

Stored = TypeVar("Stored")


def to_bytes(value: object) -> bytes:
    """A file's whole content. The same value gives the same bytes."""
    arrays: dict[str, Array] = {}
    body = json.dumps(_pack(value, arrays), allow_nan=False, separators=(",", ":"))
    header = {"format": FORMAT, "version": __version__, "digest": _digest(body, arrays), "body": body}
    return save(arrays, metadata={"seuil": json.dumps(header)})


def read(path: Path, kind: type[Stored]) -> Stored:
    """The value in a file, or an error that tells a foreign file from a damaged or a newer one."""
    try:
        with path.open("rb") as file:
            start = file.read(64)
    except OSError as error:
        raise SeuilError("cannot_read", path=path, why=error.strerror) from None
    if b'{"__metadata__":{"seuil"' not in start:
        raise SeuilError("foreign_model", path=path)
    try:
        with safe_open(path, framework="numpy") as stored:
            header = json.loads(stored.metadata()["seuil"])
            if header["format"] > FORMAT:
                raise SeuilError("newer_model", path=path, version=header.get("version"), mine=__version__)
            arrays = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
        if _digest(header["body"], arrays) != header["digest"]:
            raise ValueError("the content does not match its digest")
        value: Stored = _unpack(json.loads(header["body"]), kind, arrays)
    except (SafetensorError, ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        if isinstance(error, SeuilError) and error.message.code == "newer_model":
            raise
        raise SeuilError("damaged_model", path=path) from error
    return value


def _digest(body: str, arrays: Mapping[str, Array]) -> str:
    digest = hashlib.sha256(body.encode())
    for name in sorted(arrays):
        digest.update(f"{name}{arrays[name].dtype}{arrays[name].shape}".encode())
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()


@cache
def _stored_fields(kind: type) -> dict[str, Any]:
    hints = typing.get_type_hints(kind)
    return {field.name: hints[field.name] for field in fields(kind) if field.metadata.get("stored", True)}


def _pack(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.ndarray):
        name = str(len(arrays))
        arrays[name] = np.ascontiguousarray(value)
        return {"array": name}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if is_dataclass(value):
        kind: type = type(value)
        return {"type": kind.__name__, "fields": {n: _pack(getattr(value, n), arrays) for n in _stored_fields(kind)}}
    if isinstance(value, Mapping):
        return {"items": {key: _pack(item, arrays) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        return [_pack(item, arrays) for item in value]
    return str(value) if isinstance(value, Path) else value


def _unpack(packed: Any, hint: Any, arrays: Mapping[str, Array]) -> Any:
    if hint is Any:
        hint = None | bool | int | float | str | Message | list[Any] | dict[str, Any]
    options = typing.get_args(hint) if typing.get_origin(hint) in (typing.Union, types.UnionType) else (hint,)
    if isinstance(packed, dict) and "float" in packed:
        packed = float(packed["float"])
    for option in options:
        origin, inner = typing.get_origin(option) or option, typing.get_args(option)
        if isinstance(packed, list) and origin in (list, tuple):
            hints = inner if origin is tuple and inner[-1] is not Ellipsis else [inner[0]] * len(packed)
            return origin(_unpack(item, each, arrays) for item, each in zip(packed, hints, strict=True))
        if isinstance(packed, dict):
            if "array" in packed and origin is np.ndarray:
                return _typed_array(arrays[packed["array"]], inner)
            if "items" in packed and origin in (dict, Mapping):
                return {key: _unpack(item, inner[1], arrays) for key, item in packed["items"].items()}
            if is_dataclass(origin) and packed.get("type") == getattr(origin, "__name__", None):
                known = _stored_fields(typing.cast(type, origin))
                return origin(**{n: _unpack(item, known[n], arrays) for n, item in packed["fields"].items()})  # type: ignore[operator]
        elif (origin is Literal and packed in inner) or type(packed) is origin:
            return packed
    if type(packed) is int and float in options:
        return float(packed)
    raise TypeError(f"{type(packed).__name__} where {hint} was expected")


def _typed_array(array: Array, hint_arguments: tuple[Any, ...]) -> Array:
    (scalar,) = typing.get_args(hint_arguments[1])
    if scalar is not Any and array.dtype != scalar:
        raise TypeError(f"an array of {array.dtype} where {scalar} was expected")
    return array
