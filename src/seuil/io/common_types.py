"""One type for a column whose type differs between the files of a table."""

import json
from collections.abc import Iterable, Mapping

import polars as pl

from seuil.io.table import as_text, name_key


def common_types(schemas: Iterable[Mapping[str, pl.DataType]]) -> dict[str, pl.DataType]:
    """For each column whose type differs between schemas, a type that holds all its cells; by `name_key`."""
    found: dict[str, list[pl.DataType]] = {}
    twins = set()  # names that differ only by case in one file are different columns
    for schema in schemas:
        seen = set()
        for name, kind in schema.items():
            key = name_key(name)
            if key in seen:
                twins.add(key)
            seen.add(key)
            if kind not in found.setdefault(key, []):
                found[key].append(kind)
    return {key: _common_type(kinds) for key, kinds in found.items() if len(kinds) > 1 and key not in twins}


def with_types(frame: pl.DataFrame, types: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """A frame whose columns have the `common_types` of their table."""
    if not types:
        return frame
    columns = frame.to_dict().items()
    return pl.DataFrame(
        {name: _cast(own.alias("cells"), types.get(name_key(name), own.dtype)) for name, own in columns}
    )


def _common_type(kinds: list[pl.DataType]) -> pl.DataType:
    kinds = [kind for kind in dict.fromkeys(kinds) if kind != pl.Null] or [pl.Null()]
    if len(kinds) == 1:
        return kinds[0]
    if all(kind.is_numeric() or kind == pl.Boolean for kind in kinds):
        numbers = [kind for kind in kinds if kind != pl.Boolean]
        return pl.concat([pl.DataFrame(schema={"": kind}) for kind in numbers], how="vertical_relaxed").dtypes[0]
    if all(kind in (pl.Date, pl.Datetime) for kind in kinds):
        zones = {getattr(kind, "time_zone", None) for kind in kinds}
        if len(zones) == 1 or None not in zones:
            # Nanoseconds cannot reach the far dates that another file may hold.
            return pl.Datetime("us", zones.pop() if len(zones) == 1 else "UTC")
    if all(kind == pl.Duration for kind in kinds):
        return pl.Duration("us")
    lists = [kind for kind in kinds if isinstance(kind, pl.List | pl.Array)]
    if len(lists) == len(kinds):
        inner = [kind.inner for kind in lists if isinstance(kind.inner, pl.DataType)]
        common = _common_type(inner)
        if common != pl.String or not any(kind.is_nested() for kind in inner):
            return pl.List(common)
    return pl.String()


def _cast(column: pl.Series, kind: pl.DataType) -> pl.Series:
    if column.dtype == kind:
        return column
    if kind != pl.String:
        return column.cast(kind)
    if column.dtype.is_nested():  # as JSON, in which labels that hold spaces stay apart
        cells = [
            None if cell is None else json.dumps(cell, ensure_ascii=False, default=str) for cell in column.to_list()
        ]
        return pl.Series(column.name, cells, pl.String)
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    return column.dt.to_string("iso") if column.dtype == pl.Duration else as_text(column)
