"""From a path or a frame to a `Table`, whole or in batches."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import polars as pl

from seuil.errors import SeuilError
from seuil.io.delimited import delimited_batches
from seuil.io.frames import as_frame
from seuil.io.limits import check_columns
from seuil.io.parquet import parquet_batches, parquet_columns, read_parquet
from seuil.io.records import looks_like_json, read_records
from seuil.io.sources import opened, source_name, start_of, table_parts, texts
from seuil.io.table import Notation, ReadOptions, Table, as_text, column_names, name_key

Wanted = Callable[[str], bool]
_SAMPLE_ROWS = 2_000


@dataclass(frozen=True)
class Part:
    """One file of a table. `keys` are the columns that its folders name, as in `year=2024/`."""

    path: Path
    keys: tuple[tuple[str, str], ...] = ()
    groups: tuple[int, ...] | None = None  # of a Parquet file, when not all of its row groups
    offset: int = 0  # the rows before those groups


def read_table(data: Any, options: ReadOptions | None = None, wanted: Wanted | None = None) -> Table:
    """Read files, or take a frame. Of files, only the `wanted` columns are kept."""
    tables = list(read_batches(data, options, wanted, whole=True))
    table = tables[0] if len(tables) == 1 else stack_tables(tables)
    source = source_name(Path(data)) if isinstance(data, str | os.PathLike) else table.source
    return replace(table, source=source, notation=Notation(table.notation.sample))


def read_batches(
    data: Any, options: ReadOptions | None = None, wanted: Wanted | None = None, *, whole: bool = False
) -> Iterator[Table]:
    """A table as consecutive ones of the same columns. Those of CSV and Parquet files are small, unless `whole`."""
    options = options or ReadOptions()
    if isinstance(data, Table):
        yield data
    elif isinstance(data, str | os.PathLike):
        parts, blank = find_parts(Path(data), options)
        yield from aligned(
            chain.from_iterable(part_batches(p, blank, wanted, whole=whole) for p in parts), blank.source
        )
    else:
        yield _named(as_frame(data), Table(pl.DataFrame(), "data", options, in_memory=True))


def find_parts(path: Path, options: ReadOptions) -> tuple[list[Part], Table]:
    """The files that a path names, and a table of no rows that holds what they share."""
    files, others = table_parts(path)
    blank = Table(pl.DataFrame(), source_name(path), options, notation=Notation(marks={}))
    if others:
        blank.warn("files_skipped", source=blank.source, names=[file.name for file in others])
    fixed = (
        0
        if files == [path]
        else next((i for i, name in enumerate(path.parts) if set(name) & set("*?[")), len(path.parts))
    )
    folders = (file.parts[fixed:-1] if files != [path] else () for file in files)
    keys = (
        tuple((key, unquote(value)) for key, is_pair, value in (n.partition("=") for n in names) if is_pair)
        for names in folders
    )
    return list(map(Part, files, keys)), blank


def part_batches(part: Part, blank: Table, wanted: Wanted | None = None, *, whole: bool = False) -> Iterator[Table]:
    """One file's rows. Where it is one of several, it may have none."""
    alone = blank.source == source_name(part.path)
    blank = replace(blank, source=source_name(part.path), folder=part.path.parent)
    try:
        with opened(part.path) as file:
            for table in _file_batches(file, part, blank, wanted, whole):
                if not len(table):
                    continue
                if table.notation.sample is None:
                    table.notation.sample = table.frame.head(_SAMPLE_ROWS)
                frame = table.frame.with_columns(pl.lit(v).alias(k) for k, v in part.keys if not table.has(k))
                kept = _kept(frame.columns, wanted)
                unread = (*table.unread, *(name for name in frame.columns if name not in kept))
                yield replace(table, frame=frame.select(map(pl.nth, map(frame.get_column_index, kept))), unread=unread)
    except SeuilError as error:
        if alone or error.message.code != "empty_file":
            raise


def aligned(tables: Iterable[Table], source: str) -> Iterator[Table]:
    """With the first one's columns, in its order and spelling."""
    first = None
    for table in tables:
        first = table if first is None else first
        names = first.frame.columns
        if table.frame.columns != names:
            if odd := set(map(name_key, names)) ^ set(map(name_key, table.frame.columns)):
                differing = [name for name in (*names, *table.frame.columns) if name_key(name) in odd]
                raise SeuilError("parts_differ", one=first.source, other=table.source, names=differing)
            table = replace(table, frame=pl.DataFrame([table[name].alias(name) for name in names]))
        yield table
    if first is None:
        raise SeuilError("header_only", source=source)


def only(names: Iterable[object], prefixes: Iterable[str] = ()) -> Wanted:
    """Some columns by name or by prefix, with those in which `predict` says how it dealt with a row."""
    keys, starts = {name_key(str(name)) for name in names if name is not None}, tuple(map(name_key, prefixes))
    return _Only(
        frozenset(keys), starts + tuple(key.removesuffix("decision") + "p_" for key in keys if key.endswith("decision"))
    )


@dataclass(frozen=True)
class _Only:
    keys: frozenset[str]
    starts: tuple[str, ...]

    def __call__(self, name: str) -> bool:
        key = name_key(name)
        return key in self.keys or key.startswith(self.starts) or key.endswith(("status", "reason"))


def _kept(names: Sequence[str], wanted: Wanted | None) -> list[str]:
    return [name for name in names if wanted is None or wanted(name)] or list(names[:1])


def _file_batches(file: IO[bytes], part: Part, blank: Table, wanted: Wanted | None, whole: bool) -> Iterator[Table]:
    start, source, suffixes = start_of(file), blank.source, part.path.name.lower().removesuffix(".gz")
    if start.startswith(b"PAR1") or suffixes.endswith(".parquet"):
        names = parquet_columns(file, source)
        kept, offset = _kept(names, wanted), part.offset
        blank = replace(blank, unread=tuple(name for name in names if name not in kept))
        for frame in [read_parquet(file, source, kept)] if whole else parquet_batches(file, source, kept, part.groups):
            yield _named(frame, replace(blank, offset=offset))
            offset += frame.height
    elif start.startswith(b"PK\x03\x04"):
        from seuil.io.sheets import read_sheet

        yield read_sheet(file, blank)
    elif start.startswith(b"\xd0\xcf\x11\xe0"):
        raise SeuilError("other_workbook", source=source)
    else:
        blocks = texts(file, source, blank.options.encoding)
        first = next(blocks)
        if suffixes.endswith((".json", ".jsonl", ".ndjson")) or looks_like_json(first):
            yield _named(read_records("".join([first, *blocks]), source), blank)
        else:
            yield from delimited_batches(chain([first], blocks), blank)


def _named(frame: pl.DataFrame, blank: Table) -> Table:
    check_columns(frame.width, blank.source)
    names = dict(zip(frame.columns, column_names(frame.columns, blank.source, blank.warnings), strict=True))
    return replace(blank, frame=frame.rename(names))


def stack_tables(tables: Sequence[Table], columns: Sequence[str] | None = None) -> Table:
    """Tables one under the other, with the first one's columns or with those named."""
    first = tables[0]
    names = first.frame.columns if columns is None else list(dict.fromkeys(map(first.find, columns)))
    frames = [t.frame if columns is None else pl.DataFrame([t[name].alias(name) for name in names]) for t in tables]
    schemas = [frame.schema for frame in frames]
    if mixed := [name for name in names if len({schema[name] == pl.String for schema in schemas}) > 1]:
        frames = [frame.with_columns(as_text(frame[name]) for name in mixed) for frame in frames]
    lists = {id(table.warnings): table.warnings for table in tables}
    try:
        frame = pl.concat(frames, how="vertical_relaxed")
    except pl.exceptions.PolarsError as error:
        raise SeuilError("bad_frame", why=str(error).partition("\n")[0]) from None
    warnings = [warning for own in lists.values() for warning in own]
    return replace(first, frame=frame, rows=None, lines=None, parts=tuple(tables), warnings=warnings)
