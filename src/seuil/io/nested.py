"""Objects inside cells, as columns: `{"client": {"age": 41}}` gives the column `client.age`.

`needed` are the columns of a model that is to read the rows, or None in training. For a model, only the objects
that it reads a field of are opened.
"""

from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import polars as pl

from seuil.io.label_objects import object_labels
from seuil.io.table import name_key

_MOST_KEYS = 1_000  # objects with more keys between them are lookup tables, not sets of fields
_MOST_LEVELS = 8

Columns = dict[str, list[Any]]


def unnested_rows(rows: Sequence[Mapping[Any, Any]], needed: Collection[str] | None) -> Columns:
    """Rows as columns, with a column for each field of their objects."""
    columns = _as_columns(rows)
    tasks = columns.get("data", [None])
    if needed and all(isinstance(task, dict) for task in tasks) and not _is_opened("data", needed):
        # Label Studio keeps a task's cells in `data`, and a model learns them under their own names.
        columns |= {name: cells for name, cells in _as_columns(tasks).items() if name not in columns}
    return unnested_columns(columns, needed)


def unnested_columns(columns: Columns, needed: Collection[str] | None) -> Columns:
    """Columns, with one more for each field of their objects."""
    objects: Columns = {}
    found = _unnested(columns, needed, _MOST_LEVELS, objects)
    rows = len(next(iter(columns.values()), ()))
    return found | {name: [None] * rows for name in _omitted_fields(found | objects, needed or ())}


def unnested_row(row: Mapping[str, object], needed: Collection[str]) -> Mapping[str, object]:
    """One row, with the fields of its objects that a model needs."""
    if all(name in row for name in needed):
        return row
    return {name: cell for name, (cell,) in unnested_rows([row], needed).items()}


def unnested_frame(frame: pl.DataFrame, needed: Collection[str] | None) -> pl.DataFrame:
    """A frame with a column for each field of its structs."""
    if pl.Struct not in frame.dtypes:
        return frame
    columns, taken = [], set(frame.columns)
    for column in frame:
        fields = []
        if column.dtype == pl.Struct and _is_opened(column.name, needed):
            fields = [field.alias(f"{column.name}.{field.name}") for field in column.struct.unnest()]
            fields = unnested_frame(pl.DataFrame(fields), needed).get_columns()
        if not fields or column.name in (needed or ()) or any(field.name in taken for field in fields):
            columns.append(column)
        columns += [field for field in fields if field.name not in taken]
        taken.update(field.name for field in fields)
    return pl.DataFrame(columns)


def _omitted_fields(columns: Columns, needed: Collection[str]) -> list[str]:
    """The needed fields that objects leave out, as JSON does with empty ones.

    A field stays lacking, which is an error, if it seems misspelt or if several objects have only other fields.
    """
    keys, needed_keys = {name_key(name): cells for name, cells in columns.items()}, set(map(name_key, needed))
    omitted = []
    for name in needed:
        key = name_key(name)
        owner = max((other for other in keys if key.startswith(f"{other}.")), key=len, default=None)
        if key in keys or owner is None or not all(cell is None or isinstance(cell, dict) for cell in keys[owner]):
            continue
        spare = [other.rpartition(".")[2] for other in keys.keys() - needed_keys if other.startswith(f"{owner}.")]
        if sum(map(bool, keys[owner])) < 2 and not get_close_matches(key.rpartition(".")[2], spare, cutoff=0.75):
            omitted.append(name)
    return omitted


def _is_opened(name: str, needed: Collection[str] | None) -> bool:
    return needed is None or any(name_key(column).startswith(f"{name_key(name)}.") for column in needed)


def _as_columns(rows: Sequence[Mapping[Any, Any]], prefix: str = "") -> Columns:
    names = dict.fromkeys(name for row in rows for name in row)
    return {f"{prefix}{name}": [row.get(name) for row in rows] for name in names}


def _unnested(columns: Columns, needed: Collection[str] | None, levels: int, opened: Columns) -> Columns:
    """Columns with their objects replaced by their fields. The columns of those objects are added to `opened`."""
    found: Columns = {}
    for name, cells in columns.items():
        fields = {}
        if levels and dict in set(map(type, cells)) and _is_opened(name, needed):
            objects = [cell if isinstance(cell, dict) and object_labels(cell) is None else {} for cell in cells]
            if needed is not None or len({key for cell in objects for key in cell}) <= _MOST_KEYS:
                fields = _unnested(_as_columns(objects, f"{name}."), needed, levels - 1, opened)
        if not fields or name in (needed or ()) or any(field in columns for field in fields):
            found[name] = cells
        else:
            opened[name] = cells
            # What stands in other rows in place of an object keeps the column's own name.
            others = [None if own or cell == {} else cell for cell, own in zip(cells, objects, strict=True)]
            if any(cell is not None for cell in others):
                found[name] = others
        found |= {field: own for field, own in fields.items() if field not in columns}
    return found
