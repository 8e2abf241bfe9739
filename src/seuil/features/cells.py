"""One cell at a time, as a service gets them. Nothing here calls Polars, whose threads do not survive a fork."""

import math
import numbers
import re
import unicodedata
from datetime import UTC, date, datetime
from typing import Any

import numpy as np

from seuil.arrays import Floats
from seuil.errors import SeuilError
from seuil.features.columns import BOOLEANS, Column
from seuil.inputs.columns import is_missing
from seuil.inputs.options import typed_number
from seuil.io.numbers import MISSING
from seuil.messages import say


def read_cell(column: Column, cell: Any) -> float | str:
    """What `Column.read` gives for this cell, but that a stray word among numbers or dates is refused."""
    cell = None if is_missing(cell) else cell
    if column.role in ("category", "text"):
        text = _text(cell)
        return BOOLEANS.get(text, text) if column.role == "category" else text
    if cell is None or (isinstance(cell, str) and cell.strip().lower() in ("", *MISSING)):
        return math.nan
    value = _number(cell) if column.role == "number" else _moment(cell, column)
    if value is None:
        raise SeuilError(f"cell_not_a_{column.role}", place=say("place_cell", column=column.name), value=cell)
    return value + 0.0 if math.isfinite(value) else math.nan


def read_number(name: str, cell: Any) -> Floats:
    """A cell that must hold a number, as a column of one row."""
    value = np.array([read_cell(Column(name, "number"), cell)])
    if np.isnan(value[0]):
        raise SeuilError("empty_cell", place=say("place_cell", column=name))
    return value


def _text(cell: Any) -> str:
    if isinstance(cell, list | tuple):
        cell = " ".join(str(item) for item in cell if item is not None)
    text = "" if cell is None else str(cell)
    if isinstance(cell, numbers.Real):
        text = text.removesuffix(".0")
    return unicodedata.normalize("NFC", text.strip())


def _number(cell: Any) -> float | None:
    if isinstance(cell, str):
        return typed_number("".join(c for c in cell if unicodedata.category(c) != "Sc"))
    return float(cell) if hasattr(cell, "__float__") else None


def _moment(cell: Any, column: Column) -> float | None:
    if not isinstance(cell, date):
        text = str(cell).strip()
        if match := re.fullmatch(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})(.*)", text):
            first, second = int(match[1]), int(match[2])
            if column.order is None and first != second and max(first, second) <= 12:
                return None  # either could be the month
            day_first = first > second if column.order is None else column.order == "day-first"
            day, month = (first, second) if day_first else (second, first)
            text = f"{match[3]}-{month:0>2}-{day:0>2}{match[4]}"
        try:
            cell = datetime.fromisoformat(text)
        except ValueError:
            return None
    moment = cell if isinstance(cell, datetime) else datetime(cell.year, cell.month, cell.day)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
