"""JSON arrays of objects, JSON Lines, and the tables that pandas writes as one object."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import polars as pl

from seuil.errors import SeuilError
from seuil.io.annotations import annotation_rows, are_tasks
from seuil.io.frames import as_frame
from seuil.io.label_objects import object_labels
from seuil.io.limits import check_columns
from seuil.io.nested import unnested_rows
from seuil.io.table import name_key

_SPACE = re.compile(r"\s*")


def looks_like_json(start: str) -> bool:
    """Whether a text starts as an object or an array of objects does, for files whose name does not say."""
    return bool(re.match(r'\s*(?:\[\s*)?\{\s*"', start))


def read_records(text: str, source: str, needed: Collection[str] | None = None) -> pl.DataFrame:
    """A row for each object, or for each annotation of Label Studio's. `needed` are a model's columns, if any."""
    rows = _top_level_items(text, source)
    if len(rows) == 1 and rows[0] and text.lstrip().startswith("{"):
        rows = _rows_of_object(rows[0], source, needed or ())
    if not rows:
        raise SeuilError("empty_file", source=source)
    if not all(isinstance(row, dict) for row in rows):
        raise SeuilError("not_records", source=source)
    if are_tasks(rows) and "data" not in (needed or ()):
        rows = annotation_rows(rows)
    # A lone object of lists and objects wraps a table, and is no row of one.
    if len(rows) == 1 and not needed and all(isinstance(value, list | dict) for value in rows[0].values()):
        raise SeuilError("not_records", source=source)
    return records_frame(rows, source, needed)


def _rows_of_object(whole: dict[str, Any], source: str, needed: Collection[str]) -> list[Any]:
    """The rows of a file that is one object: a table in an orientation of pandas, without its index; or else itself."""
    match whole:
        case {"schema": {"fields": list(), **schema}, "data": [*rows]} if all(isinstance(row, dict) for row in rows):
            index = "index" if schema.get("primaryKey") == ["index"] else None  # the name of one that has none
            return [{name: cell for name, cell in row.items() if name != index} for row in rows]
        case {"columns": [*names], "data": [*rows]}:
            width = len(set(map(str, names)))
            if all(isinstance(row, list) and len(row) == len(names) == width for row in rows):
                return [dict(zip(map(str, names), row, strict=True)) for row in rows]
    parts = list(whole.values())
    if all(isinstance(part, list) for part in parts):
        raise SeuilError("not_records", source=source)
    keys = set(map(name_key, needed))
    reads_fields = any(key.startswith(f"{name_key(name)}.") for key in keys for name in whole)
    if reads_fields or not all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts):
        return [whole]
    # Rows are numbered, and columns are not.
    outer_numbers, inner_numbers = (all(map(str.isdecimal, names)) for names in (whole, parts[0]))
    if inner_numbers and not outer_numbers:
        return [{name: cells[row] for name, cells in whole.items()} for row in parts[0]]
    if outer_numbers and not inner_numbers:
        return parts
    if len(parts) > 1 or keys.intersection(map(name_key, whole)):
        raise SeuilError("json_orientation", source=source)
    return [whole]


def records_frame(rows: Sequence[Mapping[Any, Any]], source: str, needed: Collection[str] | None) -> pl.DataFrame:
    """Objects as rows. A key that an object lacks is an empty cell, and the fields of nested objects are columns."""
    check_columns(len({name for row in rows for name in row}), source)
    return objects_frame(unnested_rows(rows, needed))


def objects_frame(columns: Mapping[str, list[Any]]) -> pl.DataFrame:
    """Columns of JSON's values as a frame."""
    return as_frame({name: _with_label_lists(cells) for name, cells in columns.items()})


def _with_label_lists(cells: list[Any]) -> list[Any]:
    """A column that holds Label Studio's objects as lists of labels; any other as it is."""
    if not {dict, list} & set(map(type, cells)):
        return cells
    labels = list(map(object_labels, cells))
    if all(found is None for found in labels):
        return cells
    bare = (cell if cell is None or isinstance(cell, list) else [cell] for cell in cells)  # a lone choice has no object
    return [cell if found is None else found for cell, found in zip(bare, labels, strict=True)]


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
