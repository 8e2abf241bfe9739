"""The model file: arrays in a safetensors file, and all else in its JSON header. Reading it executes nothing."""

import hashlib
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from seuil.arrays import Array
from seuil.errors import SeuilError
from seuil.persistence.format_1 import with_format_1_names
from seuil.persistence.migrations import FORMAT, migrated
from seuil.persistence.overwrite_guard import note_input
from seuil.persistence.record import Record, rewritten
from seuil.persistence.schema import UnknownTagError, from_records, to_records
from seuil.version import __version__

Stored = TypeVar("Stored")

_FIRST_RELEASE = "0.1.0"
_ADDED_FIELDS = {"sentence_encoder": "recipe", "model_scorer": "novelty"}
_LENGTH_BYTES = 8  # a safetensors file starts with the length of its JSON header


def to_bytes(value: object) -> bytes:
    """A file's whole content. The same value gives the same bytes."""
    return _file(to_records(value), FORMAT, __version__)


def digest_of(value: object) -> str:
    """A short name for a value, which no later format or release changes.

    Logs and users keep these names. So it is always the hash of the file that the first release would have written.
    """
    records = to_records(value)
    for rewrite in (_without_cell_format, _without_unset_additions, with_format_1_names):
        records = rewritten(records, rewrite)
    return hashlib.sha256(_file(records, 1, _FIRST_RELEASE)).hexdigest()[:16]


def _without_unset_additions(record: Record) -> Record:
    """A field that format 1 lacked counts only when it is set."""
    added = _ADDED_FIELDS.get(record.tag)
    return Record(record.tag, {key: own for key, own in record.fields.items() if key != added or own is not None})


def _without_cell_format(record: Record) -> Record:
    """A model is the same one however its training file spelt numbers and dates."""
    if record.tag not in ("column", "time_column"):
        return record
    return Record(record.tag, {key: value for key, value in record.fields.items() if key != "format"})


def read(path: Path, kind: type[Stored]) -> Stored:
    """The value in a file, or an error that tells a foreign file from a damaged or a newer one."""
    note_input(path)
    try:
        with path.open("rb") as file:  # only once, since it may be a pipe
            start = file.read(64)
            if b'{"__metadata__":{"seuil"' not in start:
                raise SeuilError("foreign_model", path=path)
            content = start + file.read()
    except OSError as error:
        raise SeuilError("cannot_read", path=path, why=error.strerror) from None
    try:
        header_end = _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES], "little")
        header = json.loads(json.loads(content[_LENGTH_BYTES:header_end])["__metadata__"]["seuil"])
        if header["format"] > FORMAT:
            raise SeuilError("newer_model", path=path, version=header.get("version"), mine=__version__)
        arrays = load(content)
        if _checksum(header["body"], arrays) != header["digest"]:
            raise ValueError("the content does not match its digest")
        records = migrated(_from_json(json.loads(header["body"]), arrays), header["format"])
        value: Stored = from_records(records, kind)
    except UnknownTagError as error:
        raise SeuilError("unknown_part", path=path, part=error.args[0], mine=__version__) from None
    except (SafetensorError, ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        if isinstance(error, SeuilError) and error.message.code == "newer_model":
            raise
        raise SeuilError("damaged_model", path=path) from error
    return value


def _file(records: Any, file_format: int, version: str) -> bytes:
    arrays: dict[str, Array] = {}
    body = json.dumps(_to_json(records, arrays), allow_nan=False, separators=(",", ":"))
    header = {"format": file_format, "version": version, "digest": _checksum(body, arrays), "body": body}
    return save(arrays, metadata={"seuil": json.dumps(header)})


def _checksum(body: str, arrays: Mapping[str, Array]) -> str:
    digest = hashlib.sha256(body.encode())
    for name in sorted(arrays):
        digest.update(f"{name}{arrays[name].dtype}{arrays[name].shape}".encode())
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()


def _to_json(value: Any, arrays: dict[str, Array]) -> Any:
    """Strict JSON. Each array is put in `arrays`, and leaves its name in its place."""
    if isinstance(value, Record):
        return {"type": value.tag, "fields": {key: _to_json(item, arrays) for key, item in value.fields.items()}}
    if isinstance(value, np.ndarray):
        name = str(len(arrays))
        arrays[name] = np.ascontiguousarray(value)
        return {"array": name}
    if isinstance(value, dict):
        return {"items": {key: _to_json(item, arrays) for key, item in value.items()}}
    if isinstance(value, list):
        return [_to_json(item, arrays) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    return value


def _from_json(value: Any, arrays: Mapping[str, Array]) -> Any:
    if isinstance(value, list):
        return [_from_json(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays[value["array"]]
    if "float" in value:
        return float(value["float"])
    if "items" in value:
        return {key: _from_json(item, arrays) for key, item in value["items"].items()}
    return Record(value["type"], {key: _from_json(item, arrays) for key, item in value["fields"].items()})
