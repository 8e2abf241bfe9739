"""What a newcomer waits for: the first training, which compiles, and a small prediction, from the process's start."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import DATA, compiled, run, show, timed

TEXTS, TABLE = DATA / "banking77", DATA / "tables"


def _process(*command, **variables):
    subprocess.run(list(map(str, command)), check=True, capture_output=True, env=os.environ | variables)


def first_training():
    with tempfile.TemporaryDirectory() as folder:
        command = [*compiled(), "train", TEXTS / "train.csv", "--target", "category", "--out", Path(folder, "m.seuil")]
        first, *later = (timed(lambda: _process(*command, NUMBA_CACHE_DIR=folder), 1)[0] for _ in range(3))
    detail = f"{first:.1f} s, then {min(later):.1f} s"
    show("the first train of banking77 ÷ a later one", first / min(later), at_most=1.7, detail=detail)


def small_prediction():
    """The two processes take turns, since the machine's speed drifts."""
    jobs = {"a table's blend": (TABLE / "telco.train.csv", "y"), "banking77": (TEXTS / "train_10.csv", "category")}
    with tempfile.TemporaryDirectory() as folder:
        model, rows = Path(folder, "m.seuil"), Path(folder, "rows.csv")
        for name, (data, target) in jobs.items():
            _process(*compiled(), "train", data, "--target", target, "--out", model)
            lines = data.read_bytes().splitlines(keepends=True)
            rows.write_bytes(b"".join([lines[0], *lines[1 :: len(lines) // 121][:120]]))
            commands = [*compiled(), "predict", model, rows], [sys.executable, "-c", "import polars, numpy"]
            turns = [[timed(lambda c=command: _process(*c), 1)[0] for command in commands] for _ in range(9)]
            ours, imports = map(min, zip(*turns, strict=True))
            detail = f"{ours:.2f} s against {imports:.2f} s"
            show(f"predict 120 rows, {name} ÷ importing Polars and NumPy", ours / imports, at_most=2, detail=detail)


if __name__ == "__main__":
    run(first_training, small_prediction, needs_data=True)
