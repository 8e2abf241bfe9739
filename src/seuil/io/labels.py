"""Cells as labels: as typed, trimmed, and never taken for numbers or for missing values."""

import ast
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from seuil.arrays import Bools
from seuil.errors import SeuilError, WarningLog
from seuil.io.limits import LABELS
from seuil.io.table import Table, as_text, first_true

_LIST_SEPARATORS = ",;|"
_YES = ("1", "1.0", "1,0", "true", "vrai", "yes", "oui", "x")
_NO = ("0", "0.0", "0,0", "false", "faux", "no", "non")
_BRACKETED = r"^[\[{(].*[\]})]$"
_STRING_LITERAL = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""


def label_columns(
    table: Table, names: Sequence[str], warnings: WarningLog, known: Iterable[str] = ()
) -> list[pl.Series]:
    """Columns of one label a row, spelt alike; `known` spellings win over the table's."""
    for name in names:
        if table[name].dtype.is_nested():
            raise SeuilError("labels_are_lists", place=table.place(name).whole())
    uses: Counter[str] = Counter()
    distinct = []  # for each column: its distinct cells, and the label that each is
    for name in names:
        cells, row_counts = table[name].value_counts(name="rows\0")  # a name that no column has
        _check_label_count(table, name, len(cells))
        labels = _label_text(cells, table.in_memory)
        distinct.append((cells, labels))
        for label, row_count in zip(labels, row_counts, strict=True):
            if label is not None:
                uses[label] += row_count
    spelling = spellings(table, uses, known, warnings)
    return [
        _as_enum(table[name], cells, labels.replace(spelling))
        for name, (cells, labels) in zip(names, distinct, strict=True)
    ]


def _as_enum(column: pl.Series, cells: pl.Series, labels: pl.Series) -> pl.Series:
    """A column with each of its distinct `cells` replaced by its label, as an enum of the sorted labels."""
    enum = pl.Enum(labels.drop_nulls().unique().sort())
    if column.dtype == pl.String and cells.equals(labels):
        return column.cast(enum)
    return column.replace_strict(cells, labels.cast(enum), return_dtype=enum)


def label_lists(
    table: Table, names: Sequence[str], separator: str | None, warnings: WarningLog, known: Iterable[str] = ()
) -> tuple[list[list[list[str]]], str | None]:
    """Columns of any number of labels a row, and the separator that they use. An empty cell means no labels."""
    texts = {name: as_text(table[name]) for name in names if not table[name].dtype.is_nested()}
    from_predict = {name for name in texts if _is_written_by_predict(table, name)}
    if separator is None:
        used = _separators_in([text for name, text in texts.items() if name not in from_predict])
        if len(used) > 1:
            raise SeuilError("which_label_separator", place=table.place(*names).whole(), marks=used)
        separator = used[0] if used else None
    columns = []
    for name in names:
        if name in texts:
            own_separator = "|" if name in from_predict else separator
            labels_of_cell = {cell: _split(cell, own_separator) for cell in texts[name].unique()}
            columns.append([labels_of_cell[cell] for cell in texts[name]])
        else:
            columns.append([_tidy(cell or []) for cell in table[name].to_list()])
    uses = Counter(label for column in columns for row in column for label in row)
    if names:
        _check_label_count(table, names[0], len(uses))
    spelling = spellings(table, uses, known, warnings)
    if spelling:
        columns = [[[spelling.get(label, label) for label in row] for row in column] for column in columns]
    return columns, separator


def _is_written_by_predict(table: Table, name: str) -> bool:
    return name.endswith("decision") and table.has(name.removesuffix("decision") + "status")


def _separators_in(columns: list[pl.Series]) -> list[str]:
    """The list separators that these columns hold, outside the cells that are lists in brackets."""
    bare = [column.filter(~column.str.contains(_BRACKETED)) for column in columns]
    return [mark for mark in _LIST_SEPARATORS if any(cells.str.contains(mark, literal=True).any() for cells in bare)]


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


def spellings(table: Table, uses: Mapping[str, int], known: Iterable[str], warnings: WarningLog) -> dict[str, str]:
    """The spelling that replaces each label that differs from another only by case: a known one, or the commonest."""
    if table.options.exact_labels:
        return {}
    known_labels = dict.fromkeys(known)
    commonest_first = sorted(uses, key=lambda label: (-uses[label], label))
    variants: dict[str, list[str]] = {}
    for label in dict.fromkeys([*known_labels, *commonest_first]):
        variants.setdefault(label.casefold(), []).append(label)
    spelling = {}
    for preferred, *others in variants.values():
        replaced = [label for label in others if label not in known_labels]
        if replaced:
            warnings.add("labels_merged", source=table.source, others=replaced, kept=preferred)
            spelling.update(dict.fromkeys(replaced, preferred))
    return spelling


def _split(cell: str | None, separator: str | None) -> list[str]:
    """The labels that a cell lists."""
    if cell is None or cell == "set()":
        return []
    if cell[0] + cell[-1] in ("[]", "{}", "()"):
        return _split_bracketed(cell)
    return _tidy(cell.split(separator) if separator else [cell])


def _split_bracketed(cell: str) -> list[str]:
    """The labels of a list as Python, JSON or NumPy print it. NumPy leaves out the commas."""
    literals = re.findall(_STRING_LITERAL, cell)
    if literals:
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
