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
    """Whether a text starts as an object or an array of objects does, for files whose name does not say."""
    return bool(re.match(r'\s*(?:\[\s*)?\{\s*"', start))


def read_records(text: str, source: str) -> pl.DataFrame:
    """A row for each object. A key that an object lacks is an empty cell."""
    rows = _top_level_items(text, source)
    if not rows:
        raise SeuilError("empty_file", source=source)
    if not all(isinstance(row, dict) for row in rows):
        raise SeuilError("not_records", source=source)
    # A lone object of lists and objects wraps a table, and is no row of one.
    if len(rows) == 1 and all(isinstance(value, list | dict) for value in rows[0].values()):
        raise SeuilError("not_records", source=source)
    check_columns(len({name for row in rows for name in row}), source)
    return as_frame(rows)


def _top_level_items(text: str, source: str) -> list[Any]:
    """The JSON values that follow each other in a text, with each array replaced by its items."""
    decoder = json.JSONDecoder()
    items: list[Any] = []
    end = 0
    while True:
        start = _SPACE.match(text, end).end()  # type: ignore[union-attr]
        if start == len(text):
            return items
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            position = getattr(error, "pos", start)
            raise SeuilError("bad_json", source=source, line=text.count("\n", 0, position) + 1) from None
        if isinstance(value, list):
            items.extend(value)
        else:
            items.append(value)
