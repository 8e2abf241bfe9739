"""Tables written for people: in the format that the name asks for, with their text still text."""

import codecs
import io
from pathlib import Path
from typing import BinaryIO, TextIO

import polars as pl

from seuil.errors import SeuilError
from seuil.files.atomic import replacing
from seuil.files.numbers import decimal_mark
from seuil.files.table import Table
from seuil.messages import printable

_DELIMITED = (".csv", ".tsv", ".txt", "")
_FORMATS = (*_DELIMITED, ".parquet")

# A cell that a spreadsheet would run as a formula. A signed number is not one.
_FORMULA = r"^(?:\s*[=@＝＠]|[\t\r]|\s*[+\-＋－].*[^\d\s.,%\p{Sc}eE+\-'’])"


def check_format(path: Path) -> None:
    """Refuse an extension that names no format."""
    if path.suffix.lower() not in _FORMATS:
        raise SeuilError("unknown_format", path=path, formats=[suffix for suffix in _FORMATS if suffix])


def write_table(frame: pl.DataFrame, path: Path, like: Table, *, verbatim: bool = False) -> None:
    """Write by the path's extension."""
    check_format(path)
    suffix = path.suffix.lower()
    with replacing(path) as file:
        if suffix == ".parquet":
            frame.write_parquet(file)
        else:
            write_delimited(frame, file, like, verbatim=verbatim, separator="\t" if suffix == ".tsv" else None)


def write_delimited(
    frame: pl.DataFrame, file: BinaryIO, like: Table, *, verbatim: bool = False, separator: str | None = None
) -> None:
    """Write with the separator and decimal mark of the table that the rows came from."""
    separator = separator or (like.separator if like.separator in (";", "\t", "|") else ",")
    mark = like.options.decimal or (like.separator and decimal_mark(like))
    flat = pl.DataFrame([_flat(column) for column in frame])
    if not verbatim:
        flat = flat.with_columns(pl.col(pl.String).str.replace(f"(?s)({_FORMULA})", "'${1}"))
        flat.columns = pl.Series(flat.columns).str.replace(f"(?s)({_FORMULA})", "'${1}").to_list()
    # Excel, which is where semicolon files go, reads UTF-8 only behind a byte-order mark.
    flat.write_csv(file, separator=separator, decimal_comma=mark == ",", include_bom=separator == ";")


def _flat(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.List | pl.Array) and not column.dtype.inner.is_nested():
        return column.cast(pl.List(pl.String)).list.join("|")
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        return pl.Series(column.name, [None if cell is None else str(cell) for cell in column.to_list()], pl.String)
    return column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column


def write_stream(frame: pl.DataFrame, stream: TextIO, like: Table, *, verbatim: bool = False) -> None:
    """Write to standard output. A terminal is sent no control character of the users'."""
    write_delimited(frame, content := io.BytesIO(), like, verbatim=verbatim)
    if stream.isatty():
        stream.write(
            "\n".join(
                "\t".join(map(printable, line.split("\t")))
                for line in content.getvalue().decode("utf-8-sig").split("\n")
            )
        )
    else:
        stream.flush()
        stream.buffer.write(content.getvalue().removeprefix(codecs.BOM_UTF8))
