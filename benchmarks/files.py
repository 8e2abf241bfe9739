"""Tolerance must not slow clean files."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import compiled, run, show, timed

PLAIN = "import sys, polars, seuil; d = polars.read_csv(sys.argv[1]); seuil.evaluate(d['y'], d['p'])"


def clean_csv():
    rng = np.random.default_rng(0)
    chances = rng.random(10_000_000)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scores.csv")
        pl.DataFrame({"y": (rng.random(len(chances)) < chances).astype(int), "p": chances}).write_csv(path)
        commands = [*compiled(), "evaluate", path, "--target", "y", "--score", "p"], [sys.executable, "-c", PLAIN, path]
        ours, plain = (timed(lambda c=c: subprocess.run(c, check=True, capture_output=True))[0] for c in commands)
    detail = f"{ours:.2f} s against {plain:.2f} s, whole processes"
    show("seuil evaluate, 10M-row CSV: × read_csv and seuil.evaluate", ours / plain, at_most=2, detail=detail)


if __name__ == "__main__":
    run(clean_csv)
