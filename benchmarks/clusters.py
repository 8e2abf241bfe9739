"""`train --cluster` on two workers capped at 2 GB each: against one process, as the rows grow, and against Spark."""

import json
import os
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import corpora
import generated
import psutil
from harness import run, show
from scale import rows_of, watched

import seuil
from seuil.execution.dask_cluster import local_cluster

PART_ROWS = 1_000_000


@contextmanager
def trainer():
    """A folder, and a function from files and an algorithm to a model, its seconds and a line about its memory."""
    with tempfile.TemporaryDirectory() as folder, local_cluster(2, "2GB") as started:
        workers = [psutil.Process(nanny.pid) for nanny in started.workers.values()]

        def train(files, algorithm):
            out = Path(folder, "model.seuil")
            command = ["train", Path(folder, files), "--target", "y", "--algorithm", algorithm, "--out", out]
            seconds, client, worker, _ = watched([*command, "--cluster", started.scheduler_address], workers)
            detail = f"peak: a worker {worker:.2f} GB, the client {client:.2f} GB; {out.stat().st_size / 1e6:.1f} MB"
            return seuil.load(out), seconds, detail

        yield Path(folder), train


def accuracy():
    """The files are sorted by label, which is the worst order for a fit in pieces."""
    table, texts = generated.table("rules", 600_000, 0), corpora.short_texts(500_000)
    with trainer() as (folder, train):
        for name, rows, algorithm in (
            ("table", table, "linear"),
            ("table", table, "trees"),
            ("texts", texts, "linear"),
        ):
            rows[:400_000].sort("y").write_parquet(folder / "rows.parquet")
            far, near = (
                train("rows.parquet", algorithm)[0],
                seuil.train(folder / "rows.parquet", "y", algorithm=algorithm),
            )
            ours, alone = (model.test(rows[400_000:], log=False)["log_loss"].value for model in (far, near))
            show(f"test log loss ÷ one process, 400,000 rows, {name}, {algorithm}", ours / alone, at_most=1.01)


def tables():
    with trainer() as (folder, train):
        for part in range(50):
            rows_of(PART_ROWS, part).write_parquet(folder / f"{part // 5}-{part % 5}.parquet")
        _growth(train, "table rows", {"5M": "0-*.parquet", "50M": "*.parquet"})


def texts():
    with trainer() as (folder, train):
        for part, rows in enumerate(corpora.short_texts(5_000_000).iter_slices(250_000)):
            rows.write_parquet(folder / f"{part // 2}-{part % 2}.parquet")
        _growth(train, "short texts", {"500,000": "0-*.parquet", "5M": "*.parquet"})


def _growth(train, what, sizes):
    times = []
    for name, files in sizes.items():
        _, seconds, detail = train(files, "linear")
        show(f"a linear model of {name} {what}, seconds", seconds, detail=detail)
        times.append(seconds)
    show(f"time for ten times the {what}", times[1] / times[0], at_most=12)


def spark():
    """Each side is timed from the start of its process: it reads the files, fits, and evaluates the test rows."""
    python = os.environ.get("SEUIL_SPARK")
    if python is None:
        print("| Spark | skipped: set SEUIL_SPARK to a Python that has pyspark | | |")
        return
    with tempfile.TemporaryDirectory() as name:
        learnt, tested, model = Path(name, "learnt"), Path(name, "tested.parquet"), Path(name, "model.seuil")
        learnt.mkdir()
        for part in range(20):
            rows_of(PART_ROWS, part).write_parquet(learnt / f"{part}.parquet")
        rows_of(PART_ROWS, 99).write_parquet(tested)
        options = ["--target", "y", "--algorithm", "linear", "--test-size", "0", "--cluster", "local", "--out", model]
        training = watched(["train", learnt, *options])[0]
        testing, *_, output = watched(["test", model, tested, "--json"])
        start = time.perf_counter()
        peer = [python, Path(__file__).with_name("spark_peer.py"), learnt, tested]
        theirs = json.loads(subprocess.run(peer, capture_output=True, check=True).stdout.splitlines()[-1])
        seconds = time.perf_counter() - start
    detail = f"{training + testing:.0f} s against {seconds:.0f} s"
    show("20M rows, fit and test: × Spark MLlib", seconds / (training + testing), at_least=1, detail=detail)
    ours = json.loads(output)["metrics"]["log_loss"]["value"]
    show(
        "test log loss ÷ Spark's",
        ours / theirs["log_loss"],
        at_most=1,
        detail=f"{ours:.6f} against {theirs['log_loss']:.6f}",
    )


if __name__ == "__main__":
    run(accuracy, tables, texts, spark)
