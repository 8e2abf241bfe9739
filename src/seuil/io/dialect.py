"""How a delimited file is written: its separator, and whether its quotes enclose cells."""

import csv
import io
from typing import Any

import polars as pl

from seuil.errors import SeuilError
from seuil.io.layout.header import HEAD_RECORDS
from seuil.io.limits import CELL_CHARACTERS

_SEPARATORS = (",", ";", "\t", "|")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_NO_SEPARATOR = "\x1f"  # for a file of one column: a control character that text does not hold
_SNIFFED_CHARACTERS = 2_000  # of each line
_CANDIDATE_LINES = 12  # a separator must show in one of the first lines, or in each of the last that are sampled
_TITLE_LINES = 6  # at the top, which may be titles of any shape
_QUOTED_CELL = '"(?:[^"]|"")*"'


def find_separator(head: str, named: str | None) -> str:
    """The separator that was named, or else that of a file's first lines."""
    separator = _SEPARATOR_NAMES.get(named, named) if named else _detect_separator(head)
    if len(separator.encode()) != 1 or separator in '"\n':
        raise SeuilError("bad_separator", value=separator)
    return separator


def csv_reader(text: str, separator: str, quoted: bool, *, strict: bool) -> Any:
    """A reader of the `csv` module, which gives the text's records."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * CELL_CHARACTERS))
    return csv.reader(
        io.StringIO(text),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=_has_leading_spaces(text, separator),
        strict=strict,
    )


def unfinished_record(text: str, separator: str, quoted: bool) -> str:
    """What follows the last whole record of a text."""
    if not quoted or '"' not in text:
        return text[text.rfind("\n") + 1 :]
    mark = _in_pattern(separator)
    rest_of_cell = f"[^{mark}\\n]*"
    quoted_cell = f'{_QUOTED_CELL}(?:[^"{mark}\\n]{rest_of_cell})?'
    if _has_leading_spaces(text, separator):
        cell = f' *(?:{quoted_cell}|[^" {mark}\\n]{rest_of_cell}|)'
    else:
        cell = f'(?:{quoted_cell}|[^"{mark}\\n]{rest_of_cell}|)'
    whole_records = f"\\A(?:{cell}(?:{mark}{cell})*\\n)*"
    return str(pl.Series([text]).str.replace(whole_records, "").item())


def _has_leading_spaces(text: str, separator: str) -> bool:
    """Whether spaces after a separator are padding, and no part of the cell."""
    return separator == " " or f'{separator} "' in text


def _in_pattern(separator: str) -> str:
    """A separator as a hexadecimal escape, which is safe anywhere in a regular expression."""
    return f"\\x{ord(separator):02x}"


def _detect_separator(head: str) -> str:
    lines = [line[:_SNIFFED_CHARACTERS] for line in head.split("\n", HEAD_RECORDS)[:HEAD_RECORDS] if line.strip()]
    top, bottom = lines[:_CANDIDATE_LINES], lines[-_CANDIDATE_LINES:]
    candidates = [mark for mark in _SEPARATORS if any(mark in line for line in top) or _splits_evenly(mark, bottom)]
    if not candidates:
        # A space separates only when nothing else does.
        return " " if _is_space_separated(lines) else _NO_SEPARATOR
    separator = candidates[0]
    if len(candidates) > 1:
        from clevercsv import Detector

        dialect = Detector().detect("\n".join(lines).replace("\0", ""), delimiters=candidates)
        if dialect and dialect.delimiter:
            separator = str(dialect.delimiter)
    if separator == "," and _is_one_column_with_commas(lines):
        return _NO_SEPARATOR
    return separator


def _splits_evenly(separator: str, lines: list[str]) -> bool:
    """Whether each of some lines holds a separator, and as many times."""
    counts = {line.count(separator) for line in lines}
    return len(counts) == 1 and 0 not in counts


def _is_space_separated(lines: list[str]) -> bool:
    """Whether there are several lines of several words, and every line has as many."""
    word_counts = {len(line.split()) for line in lines}
    return len(lines) > 1 and len(word_counts) == 1 and min(word_counts) > 1


def _is_one_column_with_commas(lines: list[str]) -> bool:
    """Whether these are sentences or decimal commas: the column's name has no comma, and its cells have any number."""
    if "," in lines[0]:
        return False
    body = lines[_TITLE_LINES:] if len(lines) > _TITLE_LINES else lines[1:]
    widths = [len(record) for record in csv.reader(body)]
    top = next((row + 1 for row in reversed(range(len(widths))) if widths[row] != widths[-1]), 0)
    # More titles than usual may stand above a header and its rows.
    is_table = len(widths) - top >= _CANDIDATE_LINES and widths[-1] > 1 and not any(map(str.isdigit, body[top]))
    return top > 0 and not is_table


def quotes_are_paired(text: str, separator: str) -> bool:
    """Whether every quote encloses a cell, or is doubled inside one."""
    mark = _in_pattern(separator)
    cell = f'(?:{_QUOTED_CELL}|[^"{mark}\\n]*)'
    return bool(pl.Series([text]).str.contains(f"\\A{cell}(?:[{mark}\\n]{cell})*\\z").item())


def tabs_are_quoted(text: str) -> bool:
    """Whether quotes enclose cells in tab-separated text.

    Such files often take quotes literally. Then quotes do not pair, or pair across complete rows.
    """
    cell = f'(?:{_QUOTED_CELL}|[^"\\t\\n][^\\t\\n]*|)'
    whole = pl.Series([text.removesuffix("\n")])
    if not whole.str.contains(f"\\A{cell}(?:[\\t\\n]{cell})*\\z").item():
        return False
    lines = whole.str.split("\n").explode()
    leaves_quote_open = lines.str.contains('(?:^|\\t)"(?:[^"]|"")*$')
    if not leaves_quote_open.any():
        return True
    tabs_by_line = lines.filter(lines != "").str.count_matches("\t")
    return tabs_by_line.n_unique() > 1
