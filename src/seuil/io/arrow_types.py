"""Arrow columns in Polars. A type that Polars lacks, or that would hide its cells, becomes the nearest plain one."""

import re
from collections.abc import Collection
from datetime import timedelta
from functools import cache
from typing import Any

import polars as pl
import pyarrow as pa

from seuil.io.byte_cells import decoded_cell
from seuil.io.table import within_calendar

_DECIMAL_DIGITS = 38  # the most that Polars holds
_EXTENSION_KEY = b"ARROW:extension:name"
_OFFSET = re.compile(r"[+-]\d\d:\d\d")
# Polars takes an offset only in whole hours. These zones have kept theirs all year round, for decades.
_ZONE_OF_OFFSET = {
    "+04:30": "Asia/Kabul",
    "+05:30": "Asia/Kolkata",
    "+05:45": "Asia/Kathmandu",
    "+06:30": "Asia/Yangon",
    "+09:30": "Australia/Darwin",
    "-09:30": "Pacific/Marquesas",
}


def as_polars(table: Any, as_text: Collection[str] = ()) -> pl.DataFrame:
    """An Arrow table as a Polars frame. `as_text` names the columns whose bytes are text."""
    pairs = zip(table.schema, table.columns, strict=True)
    return pl.DataFrame({field.name: _as_series(field, column, field.name in as_text) for field, column in pairs})


def _as_series(field: Any, column: Any, holds_text: bool) -> pl.Series:
    plain = _plain_field(field).type
    if holds_text or not _is_utf8(column):
        column = _decoded(column.cast(plain))
    elif "list_view<" in str(field.type):  # PyArrow's cast of these gives wrong offsets
        column = pa.array(column.to_pylist(), plain)
    elif plain != field.type:
        column = column.cast(plain)
    elif not plain.equals(field.type, check_metadata=True):  # which a cast would leave as it is
        column = pa.chunked_array([chunk.view(plain) for chunk in column.chunks], plain)
    series = pl.DataFrame(pl.from_arrow(pa.table({"cells": column}), rechunk=False)).to_series()
    if _extension_name(field.type) == "arrow.uuid":
        return series.bin.encode("hex").str.replace(r"^(.{8})(.{4})(.{4})(.{4})", "${1}-${2}-${3}-${4}-")
    if pa.types.is_timestamp(plain) and plain.tz == "UTC" and _OFFSET.fullmatch(getattr(field.type, "tz", "")):
        return _with_offset(series, field.type.tz)
    return series


def _with_offset(moments: pl.Series, offset: str) -> pl.Series:
    """Moments in UTC as ISO text with an offset that Polars lacks, so that they keep the time of their own clock."""
    ahead = timedelta(hours=int(offset[:3]), minutes=int(offset[0] + offset[4:]))
    if not ahead:
        return moments
    return (within_calendar(moments).dt.replace_time_zone(None) + ahead).dt.to_string("iso:strict") + offset


def _is_utf8(column: Any) -> bool:
    """Whether the texts in a column are what they claim to be. Neither PyArrow nor Polars checks this as it reads."""
    if "string" in str(column.type):
        try:
            column.validate(full=True)
        except pa.ArrowInvalid:
            return False
    return True


def holds_bytes(kind: Any) -> bool:
    """Whether a type is that of bytes, or of a list of them, with nothing to say what they stand for."""
    if pa.types.is_dictionary(kind) or pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return holds_bytes(kind.value_type) and not pa.types.is_nested(kind.value_type)
    return pa.types.is_fixed_size_binary(kind) or kind in (pa.binary(), pa.large_binary(), pa.binary_view())


def _decoded(column: Any) -> Any:
    """Bytes as text. A byte that is not UTF-8 is spelt out, so that it is not lost."""
    raw, kind = pa.large_binary(), pa.large_string()
    if pa.types.is_nested(column.type):
        raw, kind = pa.large_list(raw), pa.large_list(kind)
    column = column.cast(raw)
    try:
        return column.cast(kind)
    except pa.ArrowInvalid:
        return pa.array(map(decoded_cell, column.to_pylist()), kind)


def _plain_field(field: Any) -> Any:
    """A field of the nearest plain type, without the metadata from which Polars would make an extension again."""
    if _EXTENSION_KEY in (field.metadata or {}):
        field = field.remove_metadata()
    return field.with_type(_plain_type(field.type))


def _plain_type(kind: Any) -> Any:
    types = pa.types
    if isinstance(kind, pa.BaseExtensionType):
        return pa.bool_() if _extension_name(kind) == "arrow.bool8" else _plain_type(kind.storage_type)
    if types.is_timestamp(kind) and kind.tz:
        return pa.timestamp(kind.unit, _known_zone(kind.tz))
    if types.is_float16(kind):
        return pa.float32()
    if types.is_decimal(kind):
        if kind.precision <= _DECIMAL_DIGITS:
            return pa.decimal128(kind.precision, kind.scale)
        return pa.float64() if kind.scale else pa.large_string()  # whole numbers so long are codes
    if types.is_struct(kind):
        return pa.struct([_plain_field(field) for field in kind])
    if types.is_map(kind):
        pair = [_plain_field(kind.key_field), _plain_field(kind.item_field)]
        return pa.list_(pa.struct(pair)) if types.is_nested(kind.key_type) else pa.map_(*pair)  # no dict has such keys
    if types.is_fixed_size_list(kind):
        return pa.list_(_plain_field(kind.value_field), kind.list_size)
    if types.is_list(kind):
        return pa.list_(_plain_field(kind.value_field))
    if types.is_large_list(kind) or types.is_list_view(kind) or types.is_large_list_view(kind):
        return pa.large_list(_plain_field(kind.value_field))
    return kind


def _extension_name(kind: Any) -> str | None:
    return str(kind.extension_name) if isinstance(kind, pa.BaseExtensionType) else None


@cache
def _known_zone(zone: str) -> str:
    """A time zone under a name that Polars knows; or else UTC, in which the instants are the same."""
    zone = _ZONE_OF_OFFSET.get(zone, zone)
    try:
        pl.from_arrow(pa.array([0], pa.timestamp("ms", zone)))
    except pl.exceptions.PolarsError:
        return "UTC"
    return zone
