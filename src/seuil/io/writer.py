"""Tables written for people, a batch at a time: in the format that the name asks for, with their text still text."""

import codecs
import io
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO, Literal, TextIO

import polars as pl

from seuil.errors import SeuilError
from seuil.io.atomic import is_standard_output, replacing
from seuil.io.formulas import escaped
from seuil.io.numbers import decimal_mark
from seuil.io.sources import writing_temporary_files
from seuil.io.table import Table
from seuil.io.written_cells import each_column, for_json, for_parquet, for_text
from seuil.messages import printable

FORMATS = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".jsonl", ".ndjson")


def check_format(path: Path) -> None:
    """Refuse an extension that names no format."""
    if path.suffix and path.suffix.lower() not in FORMATS:
        raise SeuilError("unknown_format", path=path, formats=FORMATS)


def write_table(frames: Iterable[pl.DataFrame], path: Path, like: Table, *, verbatim: bool = False) -> None:
    """Write by the path's extension. Delimited text has the separator and decimal mark of the table `like`."""
    check_format(path)
    suffix = path.suffix.lower()
    with replacing(path) as file:
        if suffix == ".parquet":
            _write_parquet((each_column(frame, for_parquet) for frame in frames), file)
        elif suffix == ".xlsx":
            from seuil.io.workbooks import write_workbook

            write_workbook(frames, file, path)
        elif suffix in (".jsonl", ".ndjson"):
            for frame in frames:
                file.write(each_column(frame, for_json).write_ndjson().encode())
        else:
            separator = "\t" if suffix == ".tsv" else _separator(like)
            # Excel, which is where such files go, reads UTF-8 only behind a byte-order mark.
            if separator == ";" and not is_standard_output(path):
                file.write(codecs.BOM_UTF8)
            for content in _delimited(frames, like, separator, verbatim):
                file.write(_for_terminal(content).encode() if file.isatty() else content)


def write_stream(frames: Iterable[pl.DataFrame], stream: TextIO, like: Table, *, verbatim: bool = False) -> None:
    """Write to standard output. A terminal is sent no control character of the users'."""
    stream.flush()
    for content in _delimited(frames, like, _separator(like), verbatim):
        if stream.isatty():
            stream.write(_for_terminal(content))
        else:
            stream.buffer.write(content)
    stream.flush()


def _for_terminal(content: bytes) -> str:
    """Delimited text with its control characters spelt out, but for tabs and line ends."""
    lines = content.decode().split("\n")
    return "\n".join("\t".join(map(printable, line.split("\t"))) for line in lines)


def _separator(like: Table) -> str:
    return like.separator if like.separator in (";", "\t", "|") else ","


def _delimited(frames: Iterable[pl.DataFrame], like: Table, separator: str, verbatim: bool) -> Iterator[bytes]:
    """Each frame as delimited text, the first with the header. Formulas are disarmed, unless `verbatim`."""
    mark = like.options.decimal
    if not mark and like.separator:
        mark = decimal_mark(like)
    for index, frame in enumerate(frames):
        frame = each_column(frame, for_text)
        if not verbatim:
            frame = escaped(frame)
        content = io.BytesIO()
        frame.write_csv(content, separator=separator, decimal_comma=mark == ",", include_header=index == 0)
        yield content.getvalue()


def _write_parquet(frames: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    """Polars cannot add to a Parquet file, so each batch waits in a temporary one."""
    first, second = next(frames), next(frames, None)
    if second is None:
        file.write(_as_parquet(first, "zstd"))
        return
    with writing_temporary_files():
        folder = tempfile.TemporaryDirectory()
    with folder:
        parts: list[Path] = []
        for frame in chain([first, second], frames):
            differing = [name for name, dtype in frame.schema.items() if dtype not in (first.schema[name], pl.Null)]
            if differing:
                raise SeuilError("types_differ", names=differing)
            columns = [column.cast(dtype) for column, dtype in zip(frame, first.dtypes, strict=True)]
            parts.append(Path(folder.name, f"{len(parts)}.parquet"))
            with writing_temporary_files():
                parts[-1].write_bytes(_as_parquet(pl.DataFrame(columns), "lz4"))
        whole = Path(folder.name, "whole.parquet")
        with writing_temporary_files():
            try:
                pl.scan_parquet(parts, glob=False, hive_partitioning=False, low_memory=True).sink_parquet(whole)
            except pl.exceptions.ComputeError as error:  # which is how Polars tells of a full disk
                raise OSError(str(error)) from None
        with whole.open("rb") as content:
            shutil.copyfileobj(content, file)


def _as_parquet(frame: pl.DataFrame, compression: Literal["lz4", "zstd"]) -> bytes:
    content = io.BytesIO()
    frame.write_parquet(content, compression=compression)
    return content.getvalue()
