"""Cells as labels: as typed, trimmed, and never taken for numbers or for missing values."""

import ast
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from seuil.arrays import Bools
from seuil.errors import SeuilError
from seuil.io.limits import LABELS
from seuil.io.table import Table, as_text, first_true

_LIST_SEPARATORS = ",;|"
_YES = ("1", "1.0", "1,0", "true", "vrai", "yes", "oui", "x")
_NO = ("0", "0.0", "0,0", "false", "faux", "no", "non")


def label_columns(table: Table, names: Sequence[str], known: Iterable[str] = ()) -> list[pl.Series]:
    """Columns of one label a row, spelt alike; `known` spellings win over the table's."""
    for name in names:
        if table[name].dtype.is_nested():
            raise SeuilError("labels_are_lists", place=table.place(name).whole())
    distinct = [table[name].value_counts(name="rows\0") for name in names]
    for name, counts in zip(names, distinct, strict=True):
        _check_count(table, name, len(counts))
    clean = [_text(counts[:, 0], table.in_memory) for counts in distinct]
    uses: Counter[str] = Counter()
    for counts, labels in zip(distinct, clean, strict=True):
        for label, rows in zip(labels, counts[:, 1], strict=True):
            if label is not None:
                uses[label] += rows
    spelling = spellings(table, uses, known)
    columns = []
    for name, counts, labels in zip(names, distinct, clean, strict=True):
        spelt = labels.replace(spelling)
        kind, cells = pl.Enum(spelt.drop_nulls().unique().sort()), table[name]
        same = cells.dtype == pl.String and counts[:, 0].equals(spelt)
        columns.append(
            cells.cast(kind) if same else cells.replace_strict(counts[:, 0], spelt.cast(kind), return_dtype=kind)
        )
    return columns


def label_lists(
    table: Table, names: Sequence[str], separator: str | None, known: Iterable[str] = ()
) -> tuple[list[list[list[str]]], str | None]:
    """Columns of any number of labels a row, and the separator that they use. An empty cell means no labels."""
    texts = {name: as_text(table[name]) for name in names if not table[name].dtype.is_nested()}
    written = {name for name in texts if name.endswith("decision") and table.has(name[: -len("decision")] + "status")}
    if separator is None:
        plain = {
            n: text.filter(~text.str.contains(r"^[\[{(].*[\]})]$")) for n, text in texts.items() if n not in written
        }
        used = [m for m in _LIST_SEPARATORS if any(t.str.contains(m, literal=True).any() for t in plain.values())]
        if len(used) > 1:
            raise SeuilError("which_label_separator", place=table.place(*names).whole(), marks=used)
        separator = used[0] if used else None
    columns = []
    for name in names:
        if name in texts:
            split = {cell: _split(cell, "|" if name in written else separator) for cell in texts[name].unique()}
            columns.append([split[cell] for cell in texts[name]])
        else:
            columns.append([_tidy(cell or []) for cell in table[name].to_list()])
    uses = Counter(label for column in columns for row in column for label in row)
    if names:
        _check_count(table, names[0], len(uses))
    if spelling := spellings(table, uses, known):
        columns = [[[spelling.get(label, label) for label in row] for row in column] for column in columns]
    return columns, separator


def flag_column(table: Table, name: str) -> Bools:
    """A 0/1 column. An empty cell means no, as people who only tick the yeses intend."""
    text = as_text(table[name]).str.to_lowercase()
    if (odd := ~text.is_in(_YES + _NO)).any():
        row = first_true(odd)
        raise SeuilError("not_a_flag", place=table.place(name).at(row), value=table[name][row])
    return text.is_in(_YES).fill_null(False).to_numpy()


def _check_count(table: Table, name: str, count: int) -> None:
    if count > LABELS:
        raise SeuilError("too_many_labels", place=table.place(name).whole(), count=count, most=LABELS)


def _text(cells: pl.Series, in_memory: bool) -> pl.Series:
    """A frame's booleans are spelt as Python spells them."""
    return as_text(cells).str.to_titlecase() if cells.dtype == pl.Boolean and in_memory else as_text(cells)


def spellings(table: Table, uses: Mapping[str, int], known: Iterable[str]) -> dict[str, str]:
    """Labels that differ only by case take the known spelling, or else the commonest."""
    if table.options.exact_labels:
        return {}
    families: dict[str, list[str]] = {}
    established = dict.fromkeys(known)
    for label in dict.fromkeys([*established, *sorted(uses, key=lambda label: (-uses[label], label))]):
        families.setdefault(label.casefold(), []).append(label)
    spelling = {}
    for first, *others in families.values():
        if others := [label for label in others if label not in established]:
            table.warn("labels_merged", source=table.source, others=others, kept=first)
            spelling.update(dict.fromkeys(others, first))
    return spelling


def _split(cell: str | None, separator: str | None) -> list[str]:
    if cell is None or cell == "set()":
        return []
    if cell[0] + cell[-1] in ("[]", "{}", "()"):
        # As Python, JSON or NumPy print a list; NumPy leaves out the commas.
        if quoted := re.findall(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""", cell):
            try:
                return _tidy(ast.literal_eval(item) for item in quoted)
            except (SyntaxError, ValueError):
                return _tidy(item[1:-1] for item in quoted)
        inside = cell[1:-1]
        return _tidy(inside.split() if re.fullmatch(r"[\d\s]*", inside) else inside.split(","))
    return _tidy(cell.split(separator) if separator else [cell])


def _tidy(labels: Iterable[object]) -> list[str]:
    texts = (unicodedata.normalize("NFC", str(label).strip()) for label in labels if label is not None)
    return [text for text in texts if text]
