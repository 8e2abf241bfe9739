"""From a path or a frame to a `Table`, whole or in batches."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import polars as pl

from seuil.errors import SeuilError, WarningLog
from seuil.io.annotations import ANNOTATION_STATE
from seuil.io.arff import looks_like_arff, read_arff
from seuil.io.common_types import common_types, with_types
from seuil.io.delimited import delimited_batches
from seuil.io.fasttext import fasttext_batches, is_fasttext
from seuil.io.frames import as_frame, plain_cell
from seuil.io.libsvm import looks_like_libsvm
from seuil.io.limits import check_columns
from seuil.io.nested import unnested_columns, unnested_frame
from seuil.io.records import looks_like_json, objects_frame, read_records, records_frame
from seuil.io.sources import (
    OLE_SIGNATURE,
    ZIP_SIGNATURE,
    is_parquet,
    opened,
    source_name,
    start_of,
    table_parts,
    text_blocks,
)
from seuil.io.table import Notation, ReadOptions, Table, column_names, name_key
from seuil.io.text_spans import Span, SpanFile
from seuil.persistence.overwrite_guard import note_input

Wanted = Callable[[str], bool]  # whether to read the column of that name
_SAMPLE_ROWS = 2_000
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"  # names the folder of the rows whose value is null or empty


@dataclass(frozen=True)
class Part:
    """One file of a table. `keys` are the columns that its folders name, as in `year=2024/`."""

    path: Path
    keys: tuple[tuple[str, str | None], ...] = ()
    groups: tuple[int, ...] | None = None  # of a Parquet file, when not all of its row groups
    offset: int = 0  # the rows before those groups
    span: Span | None = None  # of a delimited file, when not all of its records
    types: tuple[tuple[str, pl.DataType], ...] = ()  # of the columns that the table's Parquet files type differently


def read_table(
    data: Any, warnings: WarningLog, options: ReadOptions | None = None, wanted: Wanted | None = None
) -> Table:
    """Read files, or take a frame. Of files, only the `wanted` columns are read."""
    tables = list(read_batches(data, warnings, options, wanted, whole=True))
    table = tables[0] if len(tables) == 1 else stack_tables(tables)
    source = source_name(Path(data)) if isinstance(data, str | os.PathLike) else table.source
    return replace(table, source=source, notation=Notation(table.notation.sample))


def read_batches(
    data: Any,
    warnings: WarningLog,
    options: ReadOptions | None = None,
    wanted: Wanted | None = None,
    *,
    whole: bool = False,
) -> Iterator[Table]:
    """A table as consecutive ones of the same columns. Those of CSV and Parquet files are small, unless `whole`."""
    options = options or ReadOptions()
    if isinstance(data, str | os.PathLike):
        parts, blank = find_parts(Path(data), options, warnings)
        batches = chain.from_iterable(part_batches(part, blank, warnings, wanted, whole=whole) for part in parts)
        yield from aligned(batches, blank.source)
    else:
        yield _as_table(_frame_of(data, options), Table(pl.DataFrame(), "data", options, in_memory=True), warnings)


def _frame_of(data: Any, options: ReadOptions) -> pl.DataFrame:
    """Rows that are in memory as a frame, with the fields of nested objects as columns."""
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        return records_frame(data, "data", options.model_columns)
    return unnested_frame(_with_fields(as_frame(data), data, options), options.model_columns)


def _with_fields(frame: pl.DataFrame, data: Any, options: ReadOptions) -> pl.DataFrame:
    """The frame of a pandas frame or of a dict of columns, in which dicts became text, with their fields as columns."""
    if not isinstance(data, Mapping) and not hasattr(data, "iloc"):
        return frame
    columns: dict[str, pl.Series] = {}
    for name, cells in data.items():
        column = frame.get_column(str(name)).alias("cells")
        if column.dtype == pl.String and column.str.starts_with("{").any():
            objects = {str(name): [plain_cell(cell) for cell in cells]}
            fields = objects_frame(unnested_columns(objects, options.model_columns)).to_dict()
            columns |= {field: own for field, own in fields.items() if field == str(name) or field not in frame}
        else:
            columns[str(name)] = column
    return pl.DataFrame(columns)


def find_parts(path: Path, options: ReadOptions, warnings: WarningLog) -> tuple[list[Part], Table]:
    """The files that a path names, and a blank table: one of no rows, that holds what they share."""
    files, others = table_parts(path)
    blank = Table(pl.DataFrame(), source_name(path), options, notation=Notation(marks={}))
    if others:
        warnings.add("files_skipped", source=blank.source, names=[file.name for file in others])
    if files == [path]:
        return [Part(files[0])], blank
    for file in files:  # now, since the last may be opened much later, or by a worker
        note_input(file)
    depth = _depth_before_wildcard(path)
    types = tuple(common_types(_parquet_schemas(files, options)).items()) if len(files) > 1 else ()
    return [Part(file, _partition_keys(file.parts[depth:-1]), types=types) for file in files], blank


def _parquet_schemas(files: Sequence[Path], options: ReadOptions) -> Iterator[pl.Schema]:
    """The columns of the Parquet files among some. They are known before any row is read, so batches can share them."""
    for path in files:
        if is_named_parquet(path):
            from seuil.io.parquet import ParquetReader

            with opened(path) as file:
                if is_parquet(start_of(file)):
                    frame = ParquetReader(file, source_name(path), WarningLog()).no_rows()
                    yield unnested_frame(frame, options.model_columns).schema


def is_named_parquet(path: Path) -> bool:
    """Whether a path is that of a file with some content, and is named as Parquet files are, Hive's included."""
    return path.suffix.lower() in (".parquet", ".parq", ".pq", "") and path.is_file() and path.stat().st_size > 0


def _depth_before_wildcard(path: Path) -> int:
    """How many components at the start of a path are spelt out in full."""
    for depth, name in enumerate(path.parts):
        if any(wildcard in name for wildcard in "*?["):
            return depth
    return len(path.parts)


def _partition_keys(folders: Sequence[str]) -> tuple[tuple[str, str | None], ...]:
    """The column and the value of each folder that is named like `year=2024`. Hive escapes both, as URLs are."""
    keys = {}
    for folder in folders:
        key, equals, value = folder.partition("=")
        if key and equals:
            keys[unquote(key)] = None if value in ("", _HIVE_NULL) else unquote(value)
    return tuple(keys.items())


def part_batches(
    part: Part, blank: Table, warnings: WarningLog, wanted: Wanted | None = None, *, whole: bool = False
) -> Iterator[Table]:
    """One file's rows, in tables like `blank`. Where the file is one of several, it may have none."""
    is_only_file = blank.source == source_name(part.path)
    blank = replace(blank, source=source_name(part.path), folder=part.path.parent)
    try:
        with opened(part.path) as file:
            for table in _file_batches(file, part, blank, warnings, wanted, whole):
                if not len(table):
                    continue
                if table.notation.sample is None:
                    table.notation.sample = table.frame.head(_SAMPLE_ROWS)
                keys = [pl.lit(value, pl.String).alias(key) for key, value in part.keys if not table.has(key)]
                frame = table.frame.with_columns(keys)
                selected = _selected_columns(frame.columns, wanted)
                unread = (*table.unread, *(name for name in frame.columns if name not in selected))
                # By position, since Polars takes a name such as `*` or `^a$` for a pattern.
                frame = frame.select(pl.nth(frame.get_column_index(name)) for name in selected)
                yield replace(table, frame=frame, unread=unread)
    except SeuilError as error:
        if is_only_file or error.message.code != "empty_file":
            raise


def aligned(tables: Iterable[Table], source: str) -> Iterator[Table]:
    """Each table with the first one's columns, in its order and spelling. Other columns are an error."""
    first = None
    for table in tables:
        if first is None:
            first = table
        names = first.frame.columns
        if table.frame.columns != names:
            unshared = set(map(name_key, names)) ^ set(map(name_key, table.frame.columns))
            if unshared:
                differing = [name for name in (*names, *table.frame.columns) if name_key(name) in unshared]
                raise SeuilError("parts_differ", one=first.source, other=table.source, names=differing)
            table = replace(table, frame=_columns_as(table, names))
        yield table
    if first is None:
        raise SeuilError("header_only", source=source)


def _columns_as(table: Table, names: Sequence[str]) -> pl.DataFrame:
    """Some columns of a table, in the order and spelling of `names`."""
    return pl.DataFrame([table[name].alias(name) for name in names])


def only(names: Iterable[object], prefixes: Iterable[str] = ()) -> Wanted:
    """Want some columns by name or by prefix, with those in which `predict` says how it dealt with a row."""
    keys = {name_key(str(name)) for name in (*names, *ANNOTATION_STATE) if name is not None}
    probability_prefixes = [key.removesuffix("decision") + "p_" for key in keys if key.endswith("decision")]
    return _ColumnFilter(frozenset(keys), (*map(name_key, prefixes), *probability_prefixes))


@dataclass(frozen=True)
class _ColumnFilter:
    keys: frozenset[str]
    prefixes: tuple[str, ...]

    def __call__(self, name: str) -> bool:
        key = name_key(name)
        return key in self.keys or key.startswith(self.prefixes) or key.endswith(("status", "reason"))


def _selected_columns(names: Sequence[str], wanted: Wanted | None) -> list[str]:
    """The wanted columns; or else the first, so that the table still has its rows."""
    selected = [name for name in names if wanted is None or wanted(name)]
    return selected or list(names[:1])


def _file_batches(
    file: IO[bytes], part: Part, blank: Table, warnings: WarningLog, wanted: Wanted | None, whole: bool
) -> Iterator[Table]:
    """An open file's rows, read in the format that its first bytes or its name tell."""
    start = start_of(file)
    file_name = part.path.name.lower().removesuffix(".gz")
    if is_parquet(start) or file_name.endswith(".parquet"):
        yield from _parquet_tables(file, part, blank, warnings, wanted, whole)
    elif start.startswith((ZIP_SIGNATURE, OLE_SIGNATURE)):
        from seuil.io.sheets import read_sheet

        yield read_sheet(file, blank, warnings)
    elif part.span is not None:
        top = text_blocks(SpanFile(file, part.span._replace(start=0)), blank.source, blank.options.encoding)
        own = text_blocks(SpanFile(file, part.span), blank.source, blank.options.encoding)
        yield from delimited_batches(top, blank, warnings, (part.span, own))
    else:
        yield from _text_tables(file, file_name, blank, warnings)


def _text_tables(file: IO[bytes], file_name: str, blank: Table, warnings: WarningLog) -> Iterator[Table]:
    """The rows of a file of text, in the format that its first lines or its name tell."""
    source, options = blank.source, blank.options
    rest = text_blocks(file, source, options.encoding)
    first = next(rest)
    blocks = chain([first], rest)
    if file_name.endswith((".json", ".jsonl", ".ndjson")) or looks_like_json(first):
        yield _as_table(read_records("".join(blocks), source, options.model_columns), blank, warnings)
    elif looks_like_arff(first):
        yield read_arff(blocks, blank, warnings)
    elif is_fasttext(first, file_name, options):
        yield from fasttext_batches(blocks, blank)
    elif options.separator is None and looks_like_libsvm(first):
        raise SeuilError("libsvm_file", source=source)
    else:
        yield from delimited_batches(blocks, blank, warnings)


def _parquet_tables(
    file: IO[bytes], part: Part, blank: Table, warnings: WarningLog, wanted: Wanted | None, whole: bool
) -> Iterator[Table]:
    from seuil.io.parquet import ParquetReader

    reader, needed = ParquetReader(file, blank.source, warnings), blank.options.model_columns
    check_columns(len(reader.names), blank.source)
    selected = reader.names
    if wanted is not None:
        structs = {column.name: column.to_frame() for column in reader.no_rows() if column.dtype == pl.Struct}
        fields = {name: unnested_frame(struct, needed).columns for name, struct in structs.items()}
        selected = _selected_columns(reader.names, lambda name: any(map(wanted, fields.get(name, [name]))))
    unread = set(reader.names) - set(selected)
    blank = replace(blank, unread=tuple(name for name in reader.names if name in unread))
    offset = part.offset
    for frame in reader.frames(selected, part.groups, offset, whole=whole):
        typed = with_types(unnested_frame(frame, needed), dict(part.types))
        yield _as_table(typed, replace(blank, offset=offset), warnings)
        offset += frame.height


def _as_table(frame: pl.DataFrame, blank: Table, warnings: WarningLog) -> Table:
    """A frame as a table like `blank`, with its column names trimmed and distinct."""
    check_columns(frame.width, blank.source)
    names = dict(zip(frame.columns, column_names(frame.columns, blank.source, warnings), strict=True))
    return replace(blank, frame=frame.rename(names))


def stack_tables(tables: Sequence[Table], columns: Sequence[str] | None = None) -> Table:
    """Tables one under the other, with the first one's columns or with those named."""
    first = tables[0]
    if columns is None:
        frames = [table.frame for table in tables]
    else:
        names = list(dict.fromkeys(map(first.find, columns)))
        frames = [_columns_as(table, names) for table in tables]
    types = common_types(frame.schema for frame in frames)
    frames = [with_types(frame, types) for frame in frames]
    try:
        frame = pl.concat(frames, how="vertical_relaxed")
    except pl.exceptions.PolarsError as error:
        raise SeuilError("bad_frame", why=str(error).partition("\n")[0]) from None
    return replace(first, frame=frame, rows=None, lines=None, parts=tuple(tables))
