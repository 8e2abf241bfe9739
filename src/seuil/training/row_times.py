"""When each row happened."""

import numpy as np

from seuil.arrays import Floats
from seuil.errors import SeuilError
from seuil.features.columns import TimeColumn, infer_column
from seuil.io.table import Table, as_text

_PERIOD = r"^\s*\d{4}-(?:\d\d|[QT]\d|W\d\d)\s*$"  # a month, a quarter or a week, such as 2024-03: these sort as text


def row_times(table: Table, time: str | None, ordered: bool) -> Floats | None:
    """Each row's time, from a column of dates or numbers, or from the order of the rows."""
    if time is None:
        return np.arange(len(table), dtype=np.float64) if ordered else None
    column = infer_column(table, table.find(time))[0]
    if column.role not in ("date", "number"):
        text = as_text(table[time])
        if text.str.contains(_PERIOD).fill_null(False).all():
            return text.rank("dense").to_numpy().astype(np.float64)
        raise SeuilError("not_a_time", place=table.place(time).at(0), value=table[time][0])
    times: Floats = column.read(table)
    if np.isnan(times).any():
        row = int(np.isnan(times).argmax())
        raise SeuilError("not_a_time", place=table.place(time).at(row), value=table[time][row] or "")
    return times


def time_column(table: Table, name: str | None) -> TimeColumn | None:
    """The time column as a model would read it; None if it holds neither dates nor numbers."""
    if name is None:
        return None
    column, flaw = infer_column(table, name)
    usable = column.role in ("date", "number") and flaw in (None, "identifier")
    return TimeColumn(column.name, column.role, column.order) if usable else None
