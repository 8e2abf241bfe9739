"""Weka's ARFF: declarations of typed attributes, then a row on each line, dense or sparse."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import polars as pl

from seuil.errors import SeuilError, WarningLog
from seuil.io.limits import SHEET_CELLS, check_columns
from seuil.io.sources import line_blocks
from seuil.io.table import Table, column_names, first_true

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%])*+")
_WORD = re.compile(rf"{_QUOTED}|[^\s,]+")
_CELL = re.compile(rf"\s*({_QUOTED}|[^,]*+)\s*(,|$)")
_MARKS = re.compile(r"""['"%{]""")  # a line with none of these is split at once
_WEIGHT = re.compile(r"[\s,}]\{\s*[\d.eE+-]+\s*\}$")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC = ("numeric", "real", "integer")
# The letters of Java's date patterns, as strftime writes them.
_DATE_FIELDS = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d"}
_DATE_FIELDS |= {"HH": "%H", "H": "%H", "hh": "%I", "mm": "%M", "ss": "%S", "SSS": "%3f", "a": "%p"}


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: str  # numeric, nominal, string or date
    values: tuple[str, ...] = ()  # of a nominal attribute
    pattern: str | None = None  # of a date

    @property
    def omitted(self) -> str | None:
        """What a sparse row means by leaving the attribute out: 0, which for a nominal one is its first value."""
        return "0" if self.kind == "numeric" else next(iter(self.values), None)


def looks_like_arff(start: str) -> bool:
    """Whether a text declares a relation, after any comments."""
    return bool(re.match(r"(?:\s|%[^\r\n]*+)*+@(?:relation|attribute)\s", start, re.IGNORECASE))


def read_arff(blocks: Iterable[str], blank: Table, warnings: WarningLog) -> Table:
    """A file's rows. A nominal attribute is an enum, so that it is a category even if its values are numbers."""
    source = blank.source
    lines = _statements(chain.from_iterable(line_blocks(blocks, source)))
    attributes = _attributes(lines, source)
    check_columns(len(attributes), source)
    omitted = [attribute.omitted for attribute in attributes]
    rows, numbers = [], []
    for number, line in lines:
        if line.endswith("}") and _WEIGHT.search(line):
            raise SeuilError("arff_weights", source=source, line=number)
        row = _sparse_row(line, omitted) if line.startswith("{") else _cells(line, len(attributes))
        if row is None or len(row) != len(attributes):
            raise SeuilError("arff_row", source=source, line=number, expected=len(attributes))
        rows.append(row)
        numbers.append(number)
        if len(rows) * len(attributes) > SHEET_CELLS:
            raise SeuilError("arff_too_large", source=source, most=SHEET_CELLS)
    if not rows:
        raise SeuilError("header_only", source=source)
    names = column_names([attribute.name for attribute in attributes], source, warnings)
    columns = [pl.Series(name, cells, pl.String) for name, cells in zip(names, zip(*rows, strict=True), strict=True)]
    table = replace(blank, frame=pl.DataFrame(columns), lines=np.array(numbers))
    typed = [_typed(table, name, attribute) for name, attribute in zip(names, attributes, strict=True)]
    return replace(table, frame=pl.DataFrame(typed))


def _statements(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """The lines that say something, with their numbers and without their comments."""
    for number, line in enumerate(lines, start=1):
        if "%" in line:
            line = _BEFORE_COMMENT.match(line)[0]  # type: ignore[index]
        if line.strip():
            yield number, line.strip()


def _attributes(lines: Iterator[tuple[int, str]], source: str) -> list[_Attribute]:
    """The attributes that are declared before `@data`."""
    attributes: list[_Attribute] = []
    for number, line in lines:
        if line.lower() == "@data" and attributes:
            return attributes
        if line.lower().startswith(("@relation", "@input", "@output")):  # the last two are KEEL's
            continue
        declared = _ATTRIBUTE.fullmatch(line)
        attribute = declared and _attribute(_unquoted(declared[1]), declared[2])
        if not attribute:
            raise SeuilError("arff_declaration", source=source, line=number, text=line)
        attributes.append(attribute)
    raise SeuilError("header_only", source=source)


def _attribute(name: str, declared: str) -> _Attribute | None:
    if declared.startswith("{") and declared.endswith("}"):
        inside = declared[1:-1].strip()
        values = _cells(inside, None) or ()
        return _Attribute(name, "nominal", tuple(dict.fromkeys(value for value in values if value is not None)))
    kind = re.split(r"[\s\[]", declared)[0].lower()
    if kind in _NUMERIC:
        return _Attribute(name, "numeric")
    if kind == "date":
        return _Attribute(name, kind, pattern=_unquoted(declared[len(kind) :].strip()) or None)
    return _Attribute(name, kind) if kind == "string" else None


def _cells(line: str, expected: int | None) -> list[str | None] | None:
    """The values that commas separate; or that spaces do, where there is no comma or those are too few."""
    if _MARKS.search(line):
        words, end, more = [], 0, True
        while more:
            cell = _CELL.match(line, end)
            if cell is None:
                return None
            words.append(cell[1].strip())
            end, more = cell.end(), bool(cell[2])
    else:
        words = [word.strip() for word in line.split(",")]
    if len(words) != expected and (expected is not None or len(words) == 1):
        words = _WORD.findall(line)
    return list(map(_value, words))


def _sparse_row(line: str, omitted: list[str | None]) -> list[str | None] | None:
    """A row written as `{index value, …}`, whose indices start at 0."""
    words = _WORD.findall(line[1:-1])
    if not line.endswith("}") or len(words) % 2:
        return None
    row = omitted.copy()
    for index, word in zip(words[::2], words[1::2], strict=True):
        if not index.isdecimal() or len(index) > 9 or int(index) >= len(row):
            return None
        row[int(index)] = _value(word)
    return row


def _value(word: str) -> str | None:
    """A bare question mark is a missing value; one in quotes is text."""
    return None if word in ("?", "") else _unquoted(word)


def _unquoted(word: str) -> str:
    if len(word) < 2 or word[0] not in "'\"" or word[-1] != word[0]:
        return word
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), word[1:-1])


def _typed(table: Table, name: str, attribute: _Attribute) -> pl.Series:
    """A column in its declared type. A value that does not fit the declaration is an error."""
    cells = table.frame.get_column(name)
    if attribute.kind == "nominal":
        typed = cells.cast(pl.Enum(attribute.values), strict=False)
    elif attribute.kind == "numeric":
        typed = cells.cast(pl.Int64, strict=False)
        if typed.null_count() > cells.null_count():
            typed = cells.cast(pl.Float64, strict=False)
    else:
        return _dates(cells, attribute.pattern) if attribute.pattern else cells
    if typed.null_count() > cells.null_count():
        row = first_true(typed.is_null() & cells.is_not_null())
        code = "arff_undeclared" if attribute.kind == "nominal" else "not_a_number"
        raise SeuilError(code, place=table.place(name).at(row), value=cells[row])
    return typed


def _dates(cells: pl.Series, pattern: str) -> pl.Series:
    """Dates in their declared pattern. If they do not all fit it, they stay text, to be read as any dates are."""
    spec = re.sub(r"'([^']*)'|([A-Za-z])\2*", lambda part: part[1] or _DATE_FIELDS.get(part[0], part[0]), pattern)
    try:
        return cells.str.to_datetime(spec, time_unit="us")
    except (pl.exceptions.PolarsError, ValueError):
        return cells
