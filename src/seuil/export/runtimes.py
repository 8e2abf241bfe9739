"""An export at work on some rows: in ONNX Runtime, in DuckDB or in SQLite."""

import sqlite3
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from seuil.arrays import Floats
from seuil.errors import SeuilError, needing
from seuil.export.inputs import ISO_DATE, Input
from seuil.io.table import Table, as_text

TABLE = "input"


@dataclass(frozen=True)
class Answers:
    """Each row's probabilities, decision and status. A decision is text, and empty unless the row is decided."""

    probabilities: Floats
    decisions: list[str]
    statuses: list[str]

    @classmethod
    def of_rows(cls, rows: Sequence[Sequence[Any]]) -> Self:
        """From the result of a query."""
        return cls(
            np.array([row[2:] for row in rows], np.float64), [row[0] or "" for row in rows], [row[1] for row in rows]
        )


def as_expected(inputs: Sequence[Input], cells: Mapping[str, Any]) -> list[pl.Series]:
    """Cells as a model has read them, in the spellings that an export expects. A missing one is null."""
    columns = []
    for own in inputs:
        column = pl.Series(cells[own.name])
        column = column.replace("", None) if own.kind == "category" else column.fill_nan(None)
        if own.kind == "date":
            moments = (column * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
            column = moments.dt.to_string("%Y-%m-%d %H:%M:%S%.f").str.strip_suffix(" 00:00:00")
        columns.append(column.alias(own.name))
    return columns


def is_as_expected(own: Input, table: Table, values: Any) -> bool:
    """Whether a table's column could be given to an export as it stands. `values` are what a model reads in it."""
    if own.kind == "category" or not table.has(own.name):
        return True
    if own.kind == "date":
        return bool(as_text(table[own.name]).str.contains(f"^(?:{ISO_DATE})$").all())
    cells = as_text(table[own.name])
    numbers = (table[own.name] if table[own.name].dtype == pl.Boolean else cells).cast(pl.Float64, strict=False)
    return numbers.null_count() == cells.null_count() and np.allclose(
        numbers.to_numpy(), values, 1e-6, 0, equal_nan=True
    )


def run_onnx(graph: bytes, names: Mapping[str, str], columns: Sequence[pl.Series]) -> Answers:
    """`names` gives each column's input."""
    with needing("export"):
        import onnxruntime
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session, parts = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"]), []
    for start in range(0, len(columns[0]), 10_000):
        own = [column.slice(start, 10_000) for column in columns]
        feeds = {names[c.name]: (c.fill_null("") if c.dtype == pl.String else c).to_numpy() for c in own}
        parts.append(session.run(None, feeds))
    probabilities, decisions, statuses = map(np.concatenate, zip(*parts, strict=True))
    return Answers(probabilities, decisions.tolist(), statuses.tolist())


def run_duckdb(query: str, columns: Sequence[pl.Series]) -> Answers:
    """A query's answers in DuckDB, on a table of these columns."""
    with needing("export"):
        import duckdb
    try:
        with duckdb.connect() as database, tempfile.TemporaryDirectory() as folder:
            database.execute(_creation(columns))
            rows = Path(folder, "rows.parquet")  # DuckDB takes a frame only through PyArrow
            pl.DataFrame([own.alias(str(k)) for k, own in enumerate(columns)]).write_parquet(rows)
            database.read_parquet(str(rows)).insert_into(TABLE)
            return Answers.of_rows(database.execute(query).fetchall())
    except duckdb.Error as error:
        raise SeuilError("export_not_run", engine="DuckDB", why=str(error).partition("\n")[0]) from None


def run_sqlite(query: str, columns: Sequence[pl.Series]) -> Answers:
    """A query's answers in SQLite, on a table of these columns."""
    try:
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute(_creation(columns))
            rows = zip(*(own.to_list() for own in columns), strict=True)
            database.executemany(f"INSERT INTO {TABLE} VALUES ({', '.join('?' * len(columns))})", rows)
            return Answers.of_rows(database.execute(query).fetchall())
    except sqlite3.Error as error:
        raise SeuilError("export_not_run", engine=f"SQLite {sqlite3.sqlite_version}", why=str(error)) from None


def _creation(columns: Sequence[pl.Series]) -> str:
    declared = (
        '"{}" {}'.format(own.name.replace('"', '""'), "TEXT" if own.dtype == pl.String else "DOUBLE") for own in columns
    )
    return f"CREATE TABLE {TABLE} ({', '.join(declared)})"
