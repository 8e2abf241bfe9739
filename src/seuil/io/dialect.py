"""How a delimited file is written: its separator, and whether its quotes enclose cells."""

import csv
import io
from typing import Any

import polars as pl

from seuil.errors import SeuilError
from seuil.io.grid import HEAD_RECORDS
from seuil.io.limits import CELL_CHARACTERS

_SEPARATORS = (",", ";", "\t", "|")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def find_separator(head: str, named: str | None) -> str:
    """The separator that was named, or else that of a file's first lines."""
    separator = _SEPARATOR_NAMES.get(named, named) if named else _separator(head)
    if len(separator.encode()) != 1 or separator in '"\n':
        raise SeuilError("bad_separator", value=separator)
    return separator


def records(text: str, separator: str, quoted: bool, *, strict: bool) -> Any:
    """A reader of the `csv` module."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * CELL_CHARACTERS))
    return csv.reader(
        io.StringIO(text),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=_spaced(text, separator),
        strict=strict,
    )


def unfinished(text: str, separator: str, quoted: bool) -> str:
    """What follows the last whole record."""
    if not quoted or '"' not in text:
        return text[text.rfind("\n") + 1 :]
    mark, space = f"\\x{ord(separator):02x}", " " * _spaced(text, separator)
    cell = f'{space and " *"}(?:"(?:[^"]|"")*"(?:[^"{mark}\\n][^{mark}\\n]*)?|[^"{space}{mark}\\n][^{mark}\\n]*|)'
    return str(pl.Series([text]).str.replace(f"\\A(?:{cell}(?:{mark}{cell})*\\n)*", "").item())


def _spaced(text: str, separator: str) -> bool:
    return separator == " " or f'{separator} "' in text


def _separator(head: str) -> str:
    lines = [line[:2_000] for line in head.split("\n", HEAD_RECORDS)[:HEAD_RECORDS] if line.strip()]
    present = [mark for mark in _SEPARATORS if any(mark in line for line in lines[:12])]
    # A space separates only when nothing else does, and every line has as many.
    if not present and len(lines) > 1 and len({len(line.split()) for line in lines}) == 1 and len(lines[0].split()) > 1:
        return " "
    dialect = None
    if len(present) > 1:
        from clevercsv import Detector

        dialect = Detector().detect("\n".join(lines), delimiters=present)
    found = dialect.delimiter if dialect and dialect.delimiter else present[0] if present else "\x1f"
    # One column of sentences or of decimal commas: its name has no separator, and its cells have any number.
    if found == "," and "," not in lines[0] and len({len(record) for record in csv.reader(lines[6:] or lines[1:])}) > 1:
        return "\x1f"
    return str(found)


def quotes_pair(text: str, separator: str) -> bool:
    """Whether every quote encloses a cell, or is doubled inside one."""
    mark = f"\\x{ord(separator):02x}"
    cell = f'(?:"(?:[^"]|"")*"|[^"{mark}\\n]*)'
    return bool(pl.Series([text]).str.contains(f"\\A{cell}(?:[{mark}\\n]{cell})*\\z").item())


def tabs_are_quoted(text: str) -> bool:
    """Tab-separated files often take quotes literally. Then quotes do not pair, or pair across complete rows."""
    cell = '(?:"(?:[^"]|"")*"|[^"\\t\\n][^\\t\\n]*|)'
    whole = pl.Series([text.removesuffix("\n")])
    if not whole.str.contains(f"\\A{cell}(?:[\\t\\n]{cell})*\\z").item():
        return False
    lines = whole.str.split("\n").explode()
    opens = lines.str.contains('(?:^|\\t)"(?:[^"]|"")*$')
    return not opens.any() or lines.filter(lines != "").str.count_matches("\t").n_unique() > 1
