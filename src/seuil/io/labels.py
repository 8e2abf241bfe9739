"""Cells as labels: as typed, trimmed, and never taken for numbers or for missing values."""

import ast
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from seuil.arrays import Bools
from seuil.errors import SeuilError, WarningLog
from seuil.inputs.spelling import spellings
from seuil.io.annotations import is_studio_export
from seuil.io.label_objects import object_labels
from seuil.io.limits import LABELS
from seuil.io.table import Table, as_text, first_true, within_calendar

_LOOKED_UP = 127  # integer labels up to this are looked up by their value, which is quicker than by a hash
_LIST_SEPARATORS = ",;|"
_YES = ("1", "1.0", "1,0", "true", "vrai", "yes", "oui", "x")
_NO = ("0", "0.0", "0,0", "false", "faux", "no", "non")
_BRACKETED = r"^[\[{(].*[\]})]$"
_BRACKETED_LABELS = r"""^[\[{(][^'"\[\]{}()]*[\]})]\s*[,;|]"""  # such as `[A]|[B]`, which is not one list
_STUDIO_OBJECT = r"""^\[?\s*\{\s*["'](?:choices|taxonomy)["']\s*:"""
_WRITTEN_LIST = rf"""^\[\s*(?:["'].*["']\s*)?\]$|{_STUDIO_OBJECT}"""
_SPAN = r"^(?:\{'.*\}|\[\d+, \d+, .*\])$"
_STRING_LITERAL = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""

# PostgreSQL quotes only the items that need it: `{billing,"card lost"}`.
_POSTGRES_ITEM = r"""(?:"(?:[^"\\]|\\.)*"|[^\s,{}"'][^\s,{}"]*)"""
_POSTGRES_ARRAY = rf"\{{{_POSTGRES_ITEM}(?:,{_POSTGRES_ITEM})*\}}"
# A first quote that follows a letter opens no string, but for Python's `u'a'` and `b'a'`.
_APOSTROPHE_FIRST = r"""[^'"]*\w(?<!\b[ub])'"""


def label_columns(
    table: Table, names: Sequence[str], warnings: WarningLog, known: Iterable[str] = ()
) -> list[pl.Series]:
    """Columns of one label a row, spelt alike; `known` spellings win over the table's. A list of one is that label."""
    known = list(known)
    uses: list[Counter[str]] = []
    distinct = []  # for each column: itself, its distinct cells, and the label that each is
    for name in names:
        column = _without_lists(table, name, known).alias("label")  # Polars takes a name such as `*` for a pattern
        cells, row_counts = column.value_counts()
        _check_label_count(table, name, len(cells))
        labels = _label_text(cells, table.in_memory)
        distinct.append((column, cells, labels))
        uses.append(Counter())
        for label, row_count in zip(labels, row_counts, strict=True):
            if label is not None:
                uses[-1][label] += row_count
    spelling = _spellings(table, uses, known, warnings)
    return [
        _as_enum(column, cells, labels.replace(spelling)).alias(name)
        for name, (column, cells, labels) in zip(names, distinct, strict=True)
    ]


def _without_lists(table: Table, name: str, known: Collection[str]) -> pl.Series:
    """A column with each list of one label replaced by that label, and each empty list by null."""
    column = table[name].alias("label")
    if column.dtype.is_nested():
        lists = _lists(table, name)
        if (lists.list.len() > 1).any():
            place = table.place(name).at(first_true(lists.list.len() > 1))
            raise SeuilError("labels_are_lists", place=place)
        return lists.list.first()
    written = _written_lists(column)
    if not written or not written.keys().isdisjoint(known):  # a model may have such texts for its classes
        return column
    several = [cell for cell, labels in written.items() if len(labels) > 1]
    if several:
        raise SeuilError("labels_are_lists", place=table.place(name).at(first_true(as_text(column).is_in(several))))
    return as_text(column).replace({cell: next(iter(labels), None) for cell, labels in written.items()})


@dataclass(frozen=True)
class ListSizes:
    """How many labels the cells of a column list."""

    longest: int
    empty: int  # the rows whose list is empty
    distinct: int  # labels

    @classmethod
    def of(cls, table: Table, name: str) -> Self | None:
        """The sizes of a column's lists; None if it holds no list, be it written as text."""
        column = table[name].alias("label")
        if column.dtype.is_nested():
            lists = _lists(table, name)
            sizes = lists.list.len().drop_nulls().to_numpy()
            labels = lists.list.first().drop_nulls()
            return cls(int(sizes.max(initial=0)), int((sizes == 0).sum()), labels.n_unique())
        written = _written_lists(column)
        if not written:
            return None
        text = as_text(column).drop_nulls()
        listed = [written.get(cell, [cell]) for cell in text.unique()]
        empty = text.is_in([cell for cell, labels in written.items() if not labels]).sum()
        return cls(max(map(len, listed)), int(empty), len({label for labels in listed for label in labels}))


def _lists(table: Table, name: str) -> pl.Series:
    """A nested column as lists of labels. Objects are no labels, but for Label Studio's."""
    column = within_calendar(table[name].alias("label"))
    is_list = isinstance(column.dtype, pl.List | pl.Array)
    if is_list and not column.dtype.inner.is_nested():  # type: ignore[attr-defined]
        lists = column.cast(pl.List(column.dtype.inner)).list.drop_nulls()  # type: ignore[attr-defined]
        if lists.dtype != pl.List(pl.String):
            return lists
        # Lists of lists or of objects come from JSON as the text of each item.
        spans = lists.list.first().str.contains(_SPAN)
        if not spans.any():
            return lists
        raise SeuilError("labels_are_objects", place=table.place(name).at(first_true(spans)))
    cells = column.to_list()
    found = [object_labels(cell) if cell else cell for cell in cells]
    for row, (cell, labels) in enumerate(zip(cells, found, strict=True)):
        if cell and labels is None:
            raise SeuilError("labels_are_objects", place=table.place(name).at(row))
    return pl.Series("label", found, pl.List(pl.String))


def _written_lists(column: pl.Series) -> dict[str, list[str]]:
    """The labels of each cell that is surely a list written as text: `['a']` is, and `[0, 10]` or `(a)` is not."""
    if column.dtype != pl.String:
        return {}
    cells = as_text(column.unique())
    return {cell: _split_bracketed(cell) for cell in cells.filter(cells.str.contains(_WRITTEN_LIST))}


def _as_enum(column: pl.Series, cells: pl.Series, labels: pl.Series) -> pl.Series:
    """A column with each of its distinct `cells` replaced by its label, as an enum of the sorted labels."""
    enum = pl.Enum(labels.drop_nulls().unique().sort())
    if column.dtype == pl.String and cells.equals(labels):
        return column.cast(enum)
    if column.dtype.is_integer() and cells.is_between(0, _LOOKED_UP).all(ignore_nulls=False):
        places = np.zeros(_LOOKED_UP + 1, np.uint32)
        places[cells.to_numpy()] = np.arange(len(cells))
        return labels.cast(enum).gather(pl.Series(places)).gather(column)
    return column.replace_strict(cells, labels.cast(enum), return_dtype=enum)


def label_lists(
    table: Table, names: Sequence[str], separator: str | None, warnings: WarningLog, known: Iterable[str] = ()
) -> tuple[list[list[list[str]]], str | None]:
    """Columns of any number of labels a row, and the separator that they use. An empty cell means no labels."""
    known = list(known)
    texts = {name: as_text(table[name]) for name in names if not table[name].dtype.is_nested()}
    from_predict = {name for name in texts if _is_written_by_predict(table, name)}
    # Label Studio writes a lone choice bare, whatever it holds, and never joins two.
    unjoined = {name for name in texts if is_studio_export(table) or texts[name].str.contains(_STUDIO_OBJECT).any()}
    if separator is None:
        used = _separators_in([text for name, text in texts.items() if name not in from_predict | unjoined], known)
        if len(used) > 1:
            raise SeuilError("which_label_separator", place=table.place(*names).whole(), marks=used)
        separator = used[0] if used else None
    else:
        unjoined.clear()
    whole = set(known)
    columns = []
    for name in names:
        if name in texts:
            own_separator = "|" if name in from_predict else None if name in unjoined else separator
            labels_of_cell = {
                cell: [cell] if cell in whole else _split(cell, own_separator) for cell in texts[name].unique()
            }
            columns.append([labels_of_cell[cell] for cell in texts[name]])
            if own_separator is None and name not in unjoined:
                _warn_of_hashes(table, name, [cell for cell in labels_of_cell if cell not in whole], warnings)
        else:
            columns.append([_tidy(cell or []) for cell in _lists(table, name).to_list()])
    uses = [Counter(label for row in column for label in row) for column in columns]
    if names:
        _check_label_count(table, names[0], len(set().union(*uses)))
    spelling = _spellings(table, uses, known, warnings)
    if spelling:
        columns = [[[spelling.get(label, label) for label in row] for row in column] for column in columns]
    return columns, separator


def _is_written_by_predict(table: Table, name: str) -> bool:
    return name.endswith("decision") and table.has(name.removesuffix("decision") + "status")


def _separators_in(columns: list[pl.Series], known: Collection[str]) -> list[str]:
    """The list separators that these columns hold, outside known labels and the cells that are lists in brackets."""
    if not columns:
        return []
    cells = pl.concat(column.alias("label") for column in columns).unique().drop_nulls()
    bare = cells.filter(
        (~cells.str.contains(_BRACKETED) | cells.str.contains(_BRACKETED_LABELS))
        & ~cells.is_in(pl.Series(list(known), dtype=pl.String).implode())
    )
    used = [mark for mark in _LIST_SEPARATORS if bare.str.contains(mark, literal=True).any()]
    if bare.str.contains("#", literal=True).any():
        # Labels hold this sign too, so it is a separator only if it joins labels that are also met elsewhere.
        lists = [_split_at_hashes(cell) for cell in bare]
        met = Counter(label for labels in [*lists, known] for label in set(labels))
        if any(len(labels) > 1 and all(met[label] > 1 for label in labels) for labels in lists):
            used.append("#")
    return used


def _split_at_hashes(cell: str) -> list[str]:
    """The labels that doccano sorts and joins with `#`. In `C##Java` and `#a##b`, one of the two is a label's."""
    pattern = r"(?<=[^#\s])#(?=.)| # " if cell.startswith("#") else r"(?<=\S)#(?=[^#\s])| # "
    return re.split(pattern, cell)


def _warn_of_hashes(table: Table, name: str, cells: Iterable[str | None], warnings: WarningLog) -> None:
    """Name a cell that was read as one label, although `#` may join several in it."""
    joined = [cell for cell in cells if cell and re.search(r"\w#+[^\W\d]", cell) and not re.match(_BRACKETED, cell)]
    if joined:
        warnings.add("labels_may_be_joined", place=table.place(name).whole(), value=min(joined))


def flag_column(table: Table, name: str) -> Bools:
    """A 0/1 column. An empty cell means no, as people who only tick the yeses intend."""
    text = as_text(table[name]).str.to_lowercase()
    invalid = ~text.is_in(_YES + _NO)
    if invalid.any():
        row = first_true(invalid)
        raise SeuilError("not_a_flag", place=table.place(name).at(row), value=table[name][row])
    return text.is_in(_YES).fill_null(False).to_numpy()


def _check_label_count(table: Table, name: str, count: int) -> None:
    if count > LABELS:
        raise SeuilError("too_many_labels", place=table.place(name).whole(), count=count, most=LABELS)


def _label_text(cells: pl.Series, in_memory: bool) -> pl.Series:
    """Cells as the text of labels. A frame's booleans are spelt as Python spells them."""
    text = as_text(cells)
    return text.str.to_titlecase() if cells.dtype == pl.Boolean and in_memory else text


def _spellings(
    table: Table, uses: Sequence[Mapping[str, int]], known: Iterable[str], warnings: WarningLog
) -> dict[str, str]:
    return {} if table.options.exact_labels else spellings(uses, known, table.source, warnings)


def _split(cell: str | None, separator: str | None) -> list[str]:
    """The labels that a cell lists."""
    if cell is None or cell == "set()":
        return []
    if cell[0] + cell[-1] in ("[]", "{}", "()") and not re.match(_BRACKETED_LABELS, cell):
        return _split_bracketed(cell)
    if separator == "#":
        return _tidy(_split_at_hashes(cell))
    return _tidy(cell.split(separator) if separator else [cell])


def _split_bracketed(cell: str) -> list[str]:
    """The labels of a list as Python, JSON, NumPy or PostgreSQL print it. NumPy leaves out the commas."""
    for parse in (json.loads, ast.literal_eval) if re.match(_STUDIO_OBJECT, cell) else ():
        with suppress(SyntaxError, ValueError, TypeError, RecursionError):
            labels = object_labels(parse(cell))
            if labels is not None:
                return _tidy(labels)
    if re.fullmatch(_POSTGRES_ARRAY, cell):
        items = [item for item in re.findall(_POSTGRES_ITEM, cell) if item != "NULL"]
        if len({item.startswith('"') for item in items}) > 1:  # its bare items are no literals, and would be lost
            return _tidy(re.sub(r"\\(.)", r"\1", item[1:-1]) if item.startswith('"') else item for item in items)
    literals = re.findall(_STRING_LITERAL, cell)
    if literals and not re.match(_APOSTROPHE_FIRST, cell):
        try:
            return _tidy(ast.literal_eval(literal) for literal in literals)
        except (SyntaxError, ValueError):
            return _tidy(literal[1:-1] for literal in literals)
    inside = cell[1:-1]
    return _tidy(inside.split() if re.fullmatch(r"[\d\s]*", inside) else inside.split(","))


def _tidy(labels: Iterable[object]) -> list[str]:
    """Labels as trimmed, Unicode-normalised text, without the empty ones."""
    texts = (unicodedata.normalize("NFC", str(label).strip()) for label in labels if label is not None)
    return [text for text in texts if text]


def has_label(table: Table, name: str) -> Bools | None:
    """The rows whose cell is neither blank nor an empty list; None if that is every row."""
    column = table[name].alias("label")
    if column.dtype.is_nested():
        return as_text(_without_lists(table, name, ())).is_not_null().to_numpy()
    blank = [cell for cell, labels in _written_lists(column).items() if not labels]
    if not blank and not as_text(column.unique()).null_count():
        return None
    return (~as_text(column).is_in(pl.Series(blank, dtype=pl.String).implode())).fill_null(False).to_numpy()
