"""A table's cells as they came, with what is needed to point to any of them."""

import numbers
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from seuil.arrays import Ints
from seuil.errors import Place, SeuilError, WarningLog, check_choice, suggest
from seuil.messages import Message, say
from seuil.persistence.schema import stored

DateOrder = Literal["day-first", "month-first", "year-first"]
Lines = Ints | range  # for each row, the line of its file on which it starts

_FIRST_DAY, _END_DAY = -719_162, 2_932_897  # the starts of the years 1 and 10000, from 1970
_TICKS_PER_DAY: dict[str | None, int] = {"ms": 86_400_000, "us": 86_400_000_000}  # nanoseconds do not reach so far


@stored("read_options")
@dataclass(frozen=True)
class ReadOptions:
    """What settles a file that can be read in several ways."""

    no_header: bool = False
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    dates: DateOrder | None = None
    exact_labels: bool = False
    sheet: str | int | None = None
    ocr: bool = False  # whether the scans among documents are read
    usual_decimal: str | None = None  # of the file that made a model: it settles what a later file leaves open
    fasttext: bool = False  # whether plain lines are texts, as in fastText's files
    model_columns: tuple[str, ...] | None = None  # those that a model knows, when the rows are read for one

    def __post_init__(self) -> None:
        if self.decimal is not None:
            check_choice("decimal", self.decimal, (".", ","))
        if self.dates is not None:
            check_choice("dates", self.dates, ("day-first", "month-first", "year-first"))

    def for_later_data(self) -> "ReadOptions":
        """What a model that was made with these options takes for granted of the data that it is given."""
        usual_decimal = self.decimal or self.usual_decimal
        return ReadOptions(self.no_header, exact_labels=self.exact_labels, ocr=self.ocr, usual_decimal=usual_decimal)


@dataclass
class Notation:
    """How a source writes its numbers and dates, shared by all its batches so that they are read alike."""

    sample: pl.DataFrame | None = None  # its first rows, with every column
    marks: dict[str, str] | None = None  # each column's decimal mark or date order so far; None for a whole table
    surveyed: pl.DataFrame | None = None  # the rows whose columns were last searched for a decimal mark
    proven_mark: str | None = None  # what was found there


@dataclass(frozen=True)
class Table:
    """Rows of a file or a frame, and where each came from.

    Cells of delimited text are all strings here; what a column means is decided by whoever uses it.
    """

    frame: pl.DataFrame
    source: str
    options: ReadOptions = field(default_factory=ReadOptions)
    separator: str | None = None
    in_memory: bool = False
    lines: Lines | None = None  # the line of the file on which each of the source's rows starts
    rows: Ints | None = None  # which of the source's rows these are, when not all
    parts: "tuple[Table, ...]" = ()  # the tables that were stacked to make this one
    offset: int = 0  # the source's rows before this batch
    unread: tuple[str, ...] = ()  # the source's other columns
    folder: Path | None = None  # where paths in its cells start from
    notation: Notation = field(default_factory=Notation)

    def __len__(self) -> int:
        return self.frame.height

    def __getitem__(self, name: str) -> pl.Series:
        column = self.frame.get_column(self.find(name))
        return column.alias("cells") if column.name.startswith("^") else column  # Polars takes `^a$` for a pattern

    @property
    def names(self) -> list[str]:
        """All the source's columns, read or not."""
        return [*self.frame.columns, *self.unread]

    def has(self, name: str) -> bool:
        """Whether a column has that name, but for case and spaces."""
        return name_key(name) in self._by_key

    def find(self, name: object) -> str:
        """A column's name as the table spells it."""
        matches = self._by_key.get(name_key(str(name)), [])
        if str(name) in matches:
            return str(name)
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise SeuilError("ambiguous_column", source=self.source, name=name, names=matches)
        # Columns go by their numbers in delimited text that has no header.
        may_lack_header = str(name).isdecimal() and bool(self.separator) and not self.options.no_header
        hint = say("try_no_header") if may_lack_header else suggest(name, self.names)
        raise SeuilError("missing_column", source=self.source, name=name, hint=hint)

    def fields(self, name: object) -> list[str]:
        """The columns that the fields of an object of that name became."""
        return [own for own in self.frame.columns if name_key(own).startswith(f"{name_key(str(name))}.")]

    def find_with_fields(self, name: object) -> list[str]:
        """The column of that name; or, if the name is that of an object, the columns of its fields."""
        return [self.find(name)] if self.has(str(name)) else self.fields(name) or [self.find(name)]

    def place(self, *names: str) -> Place:
        """Where these columns are, for messages."""
        return Place(self.source, tuple(self.find(name) for name in names), self._locate)

    def take(self, rows: Ints) -> Self:
        """Some rows, which keep their numbers in messages."""
        return replace(self, frame=self.frame[rows], rows=rows if self.rows is None else self.rows[rows])

    def number(self, index: int) -> int:
        """A row's number in its source, from 1."""
        row = index if self.rows is None else int(self.rows[index])
        return self.offset + row + 1

    def places_in_files(self) -> Ints:
        """Each row's line in its own file, or its number there if that has no lines, however the file was cut up."""
        if self.parts:
            places = np.concatenate([part.places_in_files() for part in self.parts])
        elif isinstance(self.lines, range):
            places = np.arange(self.lines.start, self.lines.stop)
        elif self.lines is not None:
            places = self.lines
        else:
            return self.offset + (np.arange(len(self)) if self.rows is None else self.rows)
        return places if self.rows is None else places[self.rows]

    def earlier_notation(self, name: str) -> str | None:
        """The decimal mark or date order that earlier batches showed a column to have."""
        marks = self.notation.marks
        return None if marks is None else marks.get(name)

    def record_notation(self, name: str, mark: str) -> None:
        """Note a column's decimal mark or date order for later batches. It is an error if earlier ones had another."""
        marks = self.notation.marks
        if marks is None:
            return
        earlier = marks.setdefault(name, mark)
        if earlier != mark:
            raise SeuilError("habit_changes", place=self.place(name).at(0), before=earlier, now=mark)

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.frame.columns:
            names.setdefault(name_key(name), []).append(name)
        return names

    def _locate(self, index: int) -> Message:
        """Where a row is in its source, in words."""
        row = index if self.rows is None else int(self.rows[index])
        for part in self.parts:
            if row < len(part):
                found = part._locate(row)
                return found if part.source == self.source else say("row_in", row=found, source=part.source)
            row -= len(part)
        if self.lines is not None:
            return say("row_of_file", row=self.offset + row + 1, line=int(self.lines[row]))
        if self.in_memory:
            return say("row_of_array", row=row + 1, index=row)
        return say("row", row=self.offset + row + 1)


def name_key(name: str) -> str:
    """What is left of a column's name once case and spacing are set aside."""
    return "_".join(unicodedata.normalize("NFKC", name).casefold().split())


def column_names(header: Sequence[str | None], source: str, warnings: WarningLog) -> list[str]:
    """Distinct names for a header's cells: a blank one is its position, and a repeated one is numbered."""
    names: dict[str, None] = {}
    for position, cell in enumerate(header, start=1):
        written = unicodedata.normalize("NFC", (cell or "").strip()) or str(position)
        name = written
        while name in names:
            name = f"{name}_{position}"
        if name != written:
            warnings.add("repeated_column", source=source, name=written, renamed=name)
        names[name] = None
    return list(names)


def as_text(column: pl.Series) -> pl.Series:
    """Cells as trimmed, Unicode-normalised text; a blank cell is null, and the number 4.0 is `4`."""
    column = within_calendar(column)
    dtype = column.dtype
    if dtype.is_float():
        text = column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    elif isinstance(dtype, pl.List | pl.Array) and _casts_to_text(dtype.inner):
        text = column.cast(pl.List(pl.String)).list.join(" ")
    elif _casts_to_text(dtype):
        text = column.cast(pl.String)
    else:
        text = pl.Series(column.name, [cell_text(cell) for cell in column.to_list()], pl.String)
    text = text.str.strip_chars()
    if text.str.len_bytes().sum() != text.str.len_chars().sum():  # ASCII needs no normalising
        text = text.str.normalize("NFC")
    return text.replace("", None)


def within_calendar(column: pl.Series) -> pl.Series:
    """A column whose dates lie in the years 1 to 9999, and whose durations are no longer than those.

    Databases keep `infinity` far outside, where nothing can spell it. Their drivers give it as 9999-12-31 too.
    """
    dtype = column.dtype
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_temporal():
        lists = column.cast(pl.List(dtype.inner))
        return lists.list.eval(pl.element().map_batches(within_calendar, dtype.inner, is_elementwise=True))
    unit = getattr(dtype, "time_unit", None)
    if dtype != pl.Date and unit not in _TICKS_PER_DAY:
        return column
    per_day = _TICKS_PER_DAY.get(unit, 1)
    first = -_END_DAY if dtype == pl.Duration else _FIRST_DAY
    return column.to_physical().clip(first * per_day, _END_DAY * per_day - 1).cast(dtype)


def cell_text(cell: object) -> str:
    """One cell as text, as `as_text` gives it but without Polars. A blank cell is empty."""
    if type(cell) is str:
        return unicodedata.normalize("NFC", cell.strip())
    if isinstance(cell, list | tuple | set | frozenset):
        return " ".join(filter(None, map(cell_text, cell)))
    if isinstance(cell, bytes):
        cell = cell.decode(errors="backslashreplace")
    text = "" if cell is None else str(cell)
    if isinstance(cell, numbers.Real):
        text = text.removesuffix(".0")
    return unicodedata.normalize("NFC", text.strip())


def _casts_to_text(dtype: Any) -> bool:
    return not dtype.is_nested() and dtype not in (pl.Binary, pl.Duration, pl.Object)


def first_true(flags: pl.Series) -> int:
    """The index of the first true value."""
    return int(np.argmax(flags.fill_null(False).to_numpy()))


def first_row_among(column: pl.Series, cells: pl.Series) -> int:
    """The index of a column's first row that holds one of these cells."""
    return first_true(column.is_in(cells.implode()))
