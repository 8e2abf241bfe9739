import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def postgres():
    """A connection to a server of the test's own, which listens on a local socket alone."""
    psycopg = pytest.importorskip("psycopg")
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if found is None:
        pytest.skip("PostgreSQL is not installed")
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(found).resolve().with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

        run("initdb", "--username=test", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        run(
            "pg_ctl",
            "start",
            "--log",
            f"{folder}/log",
            "-o",
            f"-k {folder} -c listen_addresses= -c jit=off -c fsync=off",
        )
        try:
            with psycopg.connect(host=folder, user="test", dbname="postgres", autocommit=True) as connection:
                yield connection
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


def quoted(name):
    return '"{}"'.format(name.replace('"', '""'))


def creation(rows, table):
    kinds = {pl.String: "TEXT", pl.Date: "DATE", pl.Datetime: "TIMESTAMP", pl.Int64: "BIGINT", pl.Boolean: "BOOLEAN"}
    columns = (
        f"{quoted(name)} {kinds.get(kind.base_type(), 'DOUBLE PRECISION')}" for name, kind in rows.schema.items()
    )
    return f"CREATE TABLE {quoted(table)} ({', '.join(columns)})"


@pytest.fixture(params=["onnx", "duckdb", "sqlite", "postgres"])
def engine(request):
    for module in ("onnx", "onnxruntime", "duckdb", "sqlglot"):
        pytest.importorskip(module)
    return request.param


@pytest.fixture
def exported(engine, request, tmp_path):
    """Export a model, and run that file on some rows in the engine itself."""

    def in_onnx(model, rows):
        import onnxruntime

        session, feeds = onnxruntime.InferenceSession(tmp_path / "m.onnx"), {}
        for own in session.get_inputs():
            cells = rows[own.name if own.name in rows else own.name.removesuffix("_input")]
            feeds[own.name] = (cells.cast(str).fill_null("") if "string" in own.type else cells.cast(float)).to_numpy()
        chances, decisions, statuses = session.run(["probabilities", "decision", "status"], feeds)
        decisions = np.where(statuses == "decided", decisions, None)
        return ["decision", "status", *(f"p_{name}" for name in model.classes)], list(
            zip(decisions, statuses, *chances.T, strict=True)
        )

    def in_sql(query, rows, table):
        if engine == "postgres":
            database = request.getfixturevalue("postgres")
            database.execute(f"DROP TABLE IF EXISTS {quoted(table)}; {creation(rows, table)}")
            with database.cursor().copy(f"COPY {quoted(table)} FROM STDIN") as copy:
                for row in rows.rows():
                    copy.write_row(row)
            cursor = database.execute(query)
            return [own[0] for own in cursor.description], cursor.fetchall()
        import duckdb

        with closing(duckdb.connect() if engine == "duckdb" else sqlite3.connect(":memory:")) as database:
            database.execute(creation(rows, table))
            if engine == "duckdb":
                database.register("given", rows.to_arrow()).execute(f"INSERT INTO {quoted(table)} SELECT * FROM given")
            else:
                cells = rows.with_columns(pl.selectors.temporal().cast(str)).rows()
                database.executemany(f"INSERT INTO {quoted(table)} VALUES ({', '.join('?' * rows.width)})", cells)
            cursor = database.execute(query)
            return [own[0] for own in cursor.description], cursor.fetchall()

    def run(model, rows, **options):
        if engine == "onnx":
            model.export(tmp_path / "m.onnx", **options)
            names, found = in_onnx(model, rows)
        else:
            model.export(tmp_path / "m.sql", dialect=engine, **options)
            names, found = in_sql((tmp_path / "m.sql").read_text("utf-8"), rows, options.get("table", "input"))
        return pl.DataFrame(found, names, orient="row", infer_schema_length=None)

    return run
