"""The slices of a table, by the columns that the `by` option names."""

from seuil.arrays import ColumnNames
from seuil.evaluation.slices import Slices, slice_values
from seuil.inputs.options import listed
from seuil.io.table import Table, as_text


def table_slices(table: Table, by: ColumnNames | None) -> Slices | None:
    """The slices of the named columns; None if no column is named."""
    names = _found(table, by)
    columns = {
        f"{name}=" if len(names) > 1 else "": slice_values(as_text(table[name]), len(table), table.place(name))
        for name in names
    }
    return Slices(columns) if columns else None


def sliced_by(table: Table, by: ColumnNames | None) -> str | None:
    """The named columns as the table spells them, joined by commas; None if there is none."""
    return ", ".join(_found(table, by)) or None


def _found(table: Table, by: ColumnNames | None) -> list[str]:
    return list(dict.fromkeys(table.find(name) for name in listed(by) if name != ""))
