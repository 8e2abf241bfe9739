"""When each row happened."""

import numpy as np

from seuil.arrays import Floats
from seuil.errors import SeuilError
from seuil.features.columns import TimeColumn
from seuil.features.roles import infer_column
from seuil.io.table import Table


def row_times(table: Table, time: str | None, ordered: bool) -> Floats | None:
    """Each row's time, from a column of dates or numbers, or from the order of the rows."""
    if time is None:
        return np.arange(len(table), dtype=np.float64) if ordered else None
    column = infer_column(table, table.find(time))[0]
    if not column.is_quantity:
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
    usable = column.is_quantity and flaw in (None, "identifier")
    return TimeColumn(column.name, column.role, column.order, column.format) if usable else None
