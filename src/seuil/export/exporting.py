"""An export, from the model to the checked content of its file."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from seuil.errors import Place, SeuilError, WarningLog, needing
from seuil.export import runtimes
from seuil.export.check import Checked, compare_answers
from seuil.export.decision_blocks import Program, program_of
from seuil.export.edge_rows import edge_rows
from seuil.export.inputs import Input, Inputs
from seuil.export.ordering import in_order
from seuil.io.numbers import strict_numbers
from seuil.io.table import Table, as_text
from seuil.messages import Message, printable, say
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.new_rows import documents_in
from seuil.version import __version__

Run = Callable[[Sequence[pl.Series]], runtimes.Answers]
_POSTGRES_NAME_BYTES = 63


@dataclass(frozen=True)
class SqlOptions:
    """What only SQL takes."""

    dialect: str = "duckdb"
    table: str = runtimes.TABLE
    keep: Sequence[str] = ()


@dataclass(frozen=True)
class Export:
    """A file's content, and what the user should know of it."""

    content: bytes
    inputs: list[Input]
    engine: str  # that checked it
    on_edges: Checked
    on_data: Checked | None


def export_model(
    model: FittedModel, sql: SqlOptions | None, data: Table | None, lang: str, warnings: WarningLog
) -> Export:
    """As SQL with those options, or else as ONNX. It is tried on rows at the model's edges, and on any `data`."""
    inputs, cells, written = Inputs(model, {}), None, {}
    if data is not None:
        cells = _read(model, data, warnings)
        for name in sql.keep if sql else ():
            data.find(name)
        written = {own.name: _as_written(data[own.name]) for own in inputs.all if own.kind == "category"}
        inputs = Inputs(model, {name: _spellings(texts) for name, texts in written.items()})
        converted = [own.name for own in inputs.all if not runtimes.is_as_expected(own, data, cells[own.name])]
        if converted:
            warnings.add("check_was_converted", source=data.source, names=converted)
    program = program_of(model, inputs, ["date", "number"] if sql and sql.dialect.lower() == "sqlite" else ["date"])
    notes = _notes(model, program)
    content, engine, run = (
        _as_onnx(model, program, notes, lang) if sql is None else _as_sql(program, sql, notes, lang, warnings)
    )

    edges = edge_rows(model, inputs)
    columns, count = runtimes.as_expected(inputs.all, edges), len(edges[inputs.all[0].name])
    if cells is not None:  # in one run, since a large query is slow to prepare
        of_data = runtimes.as_expected(inputs.all, cells | written)
        columns = [pl.concat(pair) for pair in zip(columns, of_data, strict=True)]
    found = run(columns)

    def part(rows: slice) -> runtimes.Answers:
        return runtimes.Answers(found.probabilities[rows], found.decisions[rows], found.statuses[rows])

    on_edges = compare_answers(model, edges, part(slice(count)), Place(say("edge_rows").text(lang)))
    on_data = (
        None if cells is None or data is None else compare_answers(model, cells, part(slice(count, None)), data.place())
    )
    if not model.is_measured:
        warnings.add("uncalibrated_answers")
    return Export(content, inputs.all, engine, on_edges, on_data)


def _read(model: FittedModel, table: Table, warnings: WarningLog) -> dict[str, Any]:
    """By column, the cells as `predict` reads them."""
    documents_in(model, table)
    cells = {column.name: column.read_checked(table, warnings) for column in model.pipeline.scorer.features}
    return cells | {name: strict_numbers(table, name) for name in model.inputs if name not in cells}


def _as_written(column: pl.Series) -> pl.Series:
    """A category's cells as an export will meet them, with their stray spaces."""
    return column if column.dtype == pl.String else as_text(column)


def _spellings(cells: pl.Series) -> list[str]:
    """Each cell as each runtime looks it up: ONNX trims nothing, most engines plain spaces, and DuckDB any space."""
    distinct = cells.drop_nulls().unique().sort()
    return [*distinct.str.strip_chars(), *distinct.str.strip_chars(" "), *distinct]


def _notes(model: FittedModel, program: Program) -> list[Message]:
    """What an export says of itself."""
    notes = [say("export_made_by", version=__version__, digest=model.pipeline.digest()), say("export_leaves_out")]
    if (
        model.space.task == "binary"
        and not model.row_costs
        and (threshold := model.pipeline.rule.threshold) is not None
    ):
        notes.append(say("export_threshold", name=model.space.positive_class, threshold=threshold))
    return notes + [say("export_input", name=own.name, expects=own.expects) for own in program.inputs.all]


def _as_onnx(model: FittedModel, program: Program, notes: list[Message], lang: str) -> tuple[bytes, str, Run]:
    with needing("export"):
        from seuil.export.onnx_graph import input_names, onnx_model
    names = input_names(program.inputs.all)
    inputs = [
        {"name": names[own.name], "column": own.name, "kind": own.kind, "expects": own.expects.text(lang)}
        for own in program.inputs.all
    ]
    metadata = {"classes": json.dumps(program.classes), "inputs": json.dumps(inputs), "task": model.space.task}
    metadata["digest"] = model.pipeline.digest()
    content = onnx_model(program, metadata, "\n".join(note.text(lang) for note in notes)).SerializeToString()
    return content, "ONNX Runtime", lambda columns: runtimes.run_onnx(content, names, columns)


def _as_sql(
    program: Program, options: SqlOptions, notes: list[Message], lang: str, warnings: WarningLog
) -> tuple[bytes, str, Run]:
    with needing("export"):
        from seuil.export.sql_query import sql_query
        from seuil.export.sql_syntax import find_dialect
    dialect, table = find_dialect(options.dialect), options.table.split(".")
    if len(table) > 3 or not all(table):
        raise SeuilError("bad_table_name", value=options.table)
    outputs = [*options.keep, "decision", "status", *(f"p_{name}" for name in program.classes)]
    for names in (outputs, [own.name for own in program.inputs.all]):
        _check_names(names, dialect.name)
    if not dialect.tested:
        warnings.add("dialect_untested", dialect=dialect.name)
        notes = [*notes, warnings[-1]]
    if dialect.name == "postgres":
        notes = [*notes, say("postgres_without_jit")]
    query = sql_query(program, dialect, table, options.keep)
    if any(
        block.operation == "named" and block.settings["names"][0].startswith("points")
        for block in in_order(program.outputs)
    ):
        notes = [*notes, say("export_points"), say("export_points_of_numbers")]
    comments = "".join(f"-- {printable(note.text(lang, command_line=True))}\n" for note in notes)

    # SQLite and DuckDB need no server. Any other engine's query is checked as it is written for DuckDB.
    checker = dialect if dialect.name == "sqlite" else replace(find_dialect("duckdb"), most_size=dialect.most_size)
    is_as_checked = dialect.name == checker.name and table == [runtimes.TABLE] and not options.keep
    checked = comments + (query if is_as_checked else sql_query(program, checker, [runtimes.TABLE], ()))
    engine, run = ("SQLite", runtimes.run_sqlite) if checker.name == "sqlite" else ("DuckDB", runtimes.run_duckdb)
    return f"{comments}{query}\n".encode(), engine, lambda columns: run(checked, columns)


def _check_names(names: Sequence[str], dialect: str) -> None:
    """Refuse names that an engine would take for one."""
    seen: dict[object, str] = {}
    for name in names:
        key = name.encode()[:_POSTGRES_NAME_BYTES] if dialect == "postgres" else name.encode().lower()
        if key in seen:
            raise SeuilError("sql_names_clash", one=seen[key], other=name, dialect=dialect)
        seen[key] = name
