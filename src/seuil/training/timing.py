"""When each row happened."""

import numpy as np

from seuil.arrays import Floats
from seuil.errors import SeuilError
from seuil.features.columns import understand
from seuil.io.table import Table, as_text


def row_times(table: Table, time: str | None, ordered: bool) -> Floats | None:
    """From a column of dates or numbers, or from the order of the rows."""
    if time is None:
        return np.arange(len(table), dtype=np.float64) if ordered else None
    column = understand(table, table.find(time))[0]
    if column.role not in ("date", "number"):
        if (
            as_text(table[time]).str.contains(r"^\s*\d{4}-(?:\d\d|[QT]\d|W\d\d)\s*$").fill_null(False).all()
        ):  # 2024-03 sorts as text
            return as_text(table[time]).rank("dense").to_numpy().astype(np.float64)
        raise SeuilError("not_a_time", place=table.place(time).at(0), value=table[time][0])
    times: Floats = column.read(table, quietly=True)
    if np.isnan(times).any():
        row = int(np.isnan(times).argmax())
        raise SeuilError("not_a_time", place=table.place(time).at(row), value=table[time][row] or "")
    return times
