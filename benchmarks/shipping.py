"""Exports against `predict`, and `serve` against FastAPI with a scikit-learn pipeline."""

import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import joblib
import numpy as np
import onnxruntime
import polars as pl
import psutil
from harness import DATA, compiled, run, show, timed
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import seuil
from seuil.api.export import write_export
from seuil.io.table import ReadOptions

TABLES = os.environ.get("SEUIL_TABLES", "telco churn phoneme splice wine shoppers telescope amazon").split()
CALLERS = 4
PEER = """
import joblib, pandas, fastapi
app, pipeline = fastapi.FastAPI(), joblib.load("pipeline.joblib")

@app.post("/predict")
def predict(row: dict):
    chances = pipeline.predict_proba(pandas.DataFrame([row]))[0]
    return {"decision": str(pipeline.classes_[chances.argmax()]), "probabilities": chances.tolist()}
"""


def path(name, part):
    return DATA / f"tables/{name}.{part}.csv"


def rows_of(name, part):
    return pl.read_csv(path(name, part), infer_schema_length=None)


def agreement():
    """Each export's own check, on every test row. It refuses to write one that differs by more than 1e-6."""
    for name in TABLES:
        for kind, options in (("linear", {"algorithm": "linear"}), ("quick blend", {"effort": "quick"})):
            model, gaps, refused = seuil.train(path(name, "train"), "y", review_cost=0.2, **options), [], []
            for dialect in (None, "duckdb", "sqlite") if kind == "linear" else (None, "duckdb"):
                with tempfile.TemporaryDirectory() as folder:
                    out = Path(folder, "m.sql" if dialect else "m.onnx")
                    try:
                        done = write_export(
                            model._fitted, out, ReadOptions(), dialect=dialect, check=path(name, "test")
                        )
                        gaps += [own.values for own in done.accounts if own.code == "export_checked"][1:]
                    except seuil.SeuilError as error:
                        refused.append(f"{dialect or 'onnx'}: {error.message.code}")
            detail = f"rows on a threshold: {sum(own['on_threshold'] for own in gaps)}; refused: {refused}"
            show(
                f"{name}, {kind}: largest gap",
                max((own["gap"] for own in gaps), default=np.nan),
                at_most=1e-6,
                detail=detail,
            )


def one_row():
    for name in ("phoneme", "wine", "telco", "churn"):
        model, row = seuil.train(path(name, "train"), "y", algorithm="linear"), rows_of(name, "test")[:1]
        with tempfile.TemporaryDirectory() as folder:
            model.export(Path(folder, "m.onnx"))
            session = onnxruntime.InferenceSession(Path(folder, "m.onnx"))
        kinds = {own.name: str if "string" in own.type else float for own in session.get_inputs()}
        feeds = {name: row[name].cast(kind).to_numpy() for name, kind in kinds.items()}
        seconds = timed(lambda s=session, f=feeds: [s.run(None, f) for _ in range(500)], 20)[0] / 500
        cells = row.row(0, named=True)
        own = timed(lambda m=model, c=cells: [m.predict_one(c) for _ in range(200)])[0] / 200
        show(
            f"{name}, {len(feeds)} columns: µs a row in ONNX Runtime",
            1e6 * seconds,
            at_most=100,
            detail=f"predict_one, {1e6 * own:.0f}",
        )


def a_million_rows():
    for name, options in (
        ("churn", {"algorithm": "linear"}),
        ("wine", {"algorithm": "linear"}),
        ("churn", {"algorithm": "trees", "effort": "quick"}),
    ):
        model = seuil.train(path(name, "train"), "y", **options)
        rows = rows_of(name, "test").sample(1_000_000, with_replacement=True, seed=0)
        with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
            model.export(Path(folder, "m.sql"))
            database.from_arrow(rows.to_arrow()).create("input")
            query, repeats = Path(folder, "m.sql").read_text("utf-8"), 2 if options["algorithm"] == "linear" else 1
            ours = timed(lambda d=database, q=query: d.sql(q).pl(), repeats)[0]
        own = timed(lambda m=model, r=rows: m.predict(r), repeats)[0]
        show(
            f"{name}, {options['algorithm']}: 1M rows in DuckDB ÷ predict",
            ours / own,
            at_most=2,
            detail=f"{ours:.1f} s against {own:.1f}",
        )


def _load(port, bodies, count):
    """Requests a second, and the 99th percentile in ms, from a few callers that each wait for their answer."""

    def caller(_):
        connection, times = http.client.HTTPConnection("127.0.0.1", port), []
        for k in range(count // CALLERS):
            start = time.perf_counter()
            connection.request("POST", "/predict", bodies[k % len(bodies)], {"content-type": "application/json"})
            response = connection.getresponse()
            assert (response.status, bool(response.read())) == (200, True)
            times.append(time.perf_counter() - start)
        return times

    with ThreadPoolExecutor(CALLERS) as pool:
        seconds, times = timed(lambda: list(pool.map(caller, range(CALLERS))), 1)
    return count / seconds, 1_000 * np.quantile(times, 0.99)


def _started(command, folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    process = subprocess.Popen([*command, "--port", str(port)], cwd=folder, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with socket.socket() as probe:
            if not probe.connect_ex(("127.0.0.1", port)):
                return process, port
        time.sleep(0.2)
    raise RuntimeError(f"{command} did not start")


def service():
    """Both are linear models of churn, each served by one uvicorn process."""
    train, bodies = (
        rows_of("churn", "train"),
        [json.dumps(row).encode() for row in rows_of("churn", "test").drop("y").to_dicts()],
    )
    numbers = make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")
    categories = OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")
    pipeline = make_pipeline(make_column_transformer(numbers, categories), LogisticRegression(max_iter=500))
    with tempfile.TemporaryDirectory() as folder:
        joblib.dump(pipeline.fit(train.drop("y").to_pandas(), train["y"].to_numpy()), Path(folder, "pipeline.joblib"))
        Path(folder, "peer.py").write_text(PEER)
        seuil.train(train, "y", algorithm="linear").save(Path(folder, "m.seuil"))
        peer, its_port = _started([sys.executable, "-m", "uvicorn", "peer:app", "--no-access-log"], folder)
        ours, port = _started([*compiled(), "serve", "m.seuil"], folder)
        try:
            its = max(_load(its_port, bodies, 800) for _ in range(2))
            own = max(_load(port, bodies, 4_000) for _ in range(2))
            before = psutil.Process(ours.pid).memory_info().rss
            _load(port, bodies, 100_000)
            growth = (psutil.Process(ours.pid).memory_info().rss - before) / 1e6
        finally:
            peer.terminate()
            ours.terminate()
    show("requests a second ÷ FastAPI's", own[0] / its[0], at_least=5, detail=f"{own[0]:.0f} against {its[0]:.0f}")
    show("99th percentile ÷ FastAPI's", own[1] / its[1], at_most=1, detail=f"{own[1]:.1f} ms against {its[1]:.1f}")
    show("MB gained over 100,000 requests", growth, at_most=5, detail=f"from {before / 1e6:.0f}")


if __name__ == "__main__":
    run(one_row, a_million_rows, service, agreement, needs_data=True)
