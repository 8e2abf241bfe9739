"""Past one machine's memory: `predict` as a stream, and `evaluate` on two workers capped at 1 GB each."""

import json
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from harness import compiled, run, show

import seuil
from seuil.execution.dask_cluster import local_cluster

PART_ROWS = 5_000_000


def watched(arguments, others=()):
    """A command's seconds, its peak memory and that of the largest of the `others`, in GB, and its output."""
    start, peaks = time.perf_counter(), [0, 0]
    process = psutil.Popen([*compiled(), *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)

    def watch():
        try:
            while True:
                peaks[0] = max(peaks[0], process.memory_info().rss)
                peaks[1] = max([peaks[1], *(other.memory_info().rss for other in others)])
                time.sleep(0.02)
        except psutil.Error:
            return

    threading.Thread(target=watch, daemon=True).start()
    output = process.communicate()[0]
    assert process.returncode == 0
    assert all(other.is_running() for other in others), "a worker was restarted"
    return time.perf_counter() - start, peaks[0] / 1e9, peaks[1] / 1e9, output


def rows_of(count, seed):
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame(rng.normal(size=(count, 6)).round(4)).with_columns(
        kind=pl.Series(list("abcdef")).gather(rng.integers(6, size=count))
    )
    return frame.with_columns(y=pl.col("column_0") + pl.col("column_1") > rng.logistic(size=count))


def streaming():
    with tempfile.TemporaryDirectory() as folder:
        seuil.train(rows_of(5_000, 0), "y", algorithm="linear").save(model := Path(folder, "model.seuil"))
        for suffix in ("csv", "parquet"):
            found = []
            for count in (1_000_000, 10_000_000):
                getattr(rows_of(count, 1), f"write_{suffix}")(data := Path(folder, f"rows.{suffix}"))
                found.append(watched(["predict", model, data, "--out", Path(folder, f"out.{suffix}")]))
            detail = "; ".join(f"{peak:.2f} GB, {seconds:.1f} s" for seconds, peak, *_ in found)
            show(f"predict, {suffix}, peak at 10M rows over 1M", found[1][1] / found[0][1], at_most=1.3, detail=detail)


def cluster():
    with tempfile.TemporaryDirectory() as folder, local_cluster(2, "1GB") as started:
        for part in range(40):
            rng = np.random.default_rng(part)
            scores = rng.beta(0.5, 4, PART_ROWS)
            frame = pl.DataFrame({"y": (rng.random(PART_ROWS) < scores).astype(np.int8), "p": scores})
            frame.write_parquet(Path(folder, f"{part // 4}-{part % 4}.parquet"))
        workers = [psutil.Process(nanny.pid) for nanny in started.workers.values()]
        options, times = ["--target", "y", "--score", "p", "--json"], []
        far = [*options, "--cluster", started.scheduler_address]
        watched(["evaluate", Path(folder, "0-0.parquet"), *far])  # the workers load their libraries
        for name, files in (("20M", "0-*.parquet"), ("200M", "*.parquet")):
            seconds, client, worker, output = watched(["evaluate", Path(folder, files), *far], workers)
            alone, peak, _, expected = watched(["evaluate", Path(folder, files), *options])
            figures = [json.loads(text)["metrics"] for text in (output, expected)]
            gap = max(abs(figures[0][n]["value"] / f["value"] - 1) for n, f in figures[1].items())
            detail = (
                f"peak: a worker {worker:.2f} GB, the client {client:.2f} GB; one process: {alone:.1f} s, {peak:.1f} GB"
            )
            show(f"evaluate {name} rows on the cluster, seconds", seconds, detail=detail)
            show(f"largest relative gap to one process, {name}", gap, at_most=1e-10)
            show(f"its time ÷ one process's, {name}", seconds / alone, at_most=1.5)
            times.append(seconds)
        show("time at 200M over 20M", times[1] / times[0], at_most=13)


if __name__ == "__main__":
    run(streaming, cluster)
