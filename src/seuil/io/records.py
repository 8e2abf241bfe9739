"""JSON arrays of objects, and JSON Lines."""

import json
import re
from typing import Any

import polars as pl

from seuil.errors import SeuilError
from seuil.io.frames import as_frame
from seuil.io.limits import check_columns

_SPACE = re.compile(r"\s*")


def looks_like_json(start: str) -> bool:
    """For files whose name does not say."""
    return bool(re.match(r'\s*(?:\[\s*)?\{\s*"', start))


def read_records(text: str, source: str) -> pl.DataFrame:
    """A row for each object. A key that an object lacks is an empty cell."""
    decoder, rows, end = json.JSONDecoder(), list[Any](), 0
    try:
        while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            value, end = decoder.raw_decode(text, start)
            rows += value if isinstance(value, list) else [value]
    except (ValueError, RecursionError) as error:
        raise SeuilError(
            "bad_json", source=source, line=text.count("\n", 0, getattr(error, "pos", start)) + 1
        ) from None
    if not rows:
        raise SeuilError("empty_file", source=source)
    wrapped = len(rows) == 1 and isinstance(rows[0], dict) and all(isinstance(v, list | dict) for v in rows[0].values())
    if wrapped or not all(isinstance(row, dict) for row in rows):
        raise SeuilError("not_records", source=source)
    check_columns(len({name for row in rows for name in row}), source)
    return as_frame(rows)
