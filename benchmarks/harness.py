"""What the benchmarks share: the public data sets, timing, and a table of results against their targets."""

import compileall
import os
import sys
import time
import warnings
from pathlib import Path

import seuil
from seuil.errors import WarningLog
from seuil.io.reader import read_table
from seuil.io.table import ReadOptions

DATA = Path(os.environ.get("SEUIL_DATA", "../shared/data"))


def frame(path, *, header=True):
    """A public data file, with every cell as text."""
    return read_table(DATA / path, WarningLog(), ReadOptions(no_header=not header)).frame


def compiled():
    """The start of a command line, with the package's bytecode written as installing writes it."""
    compileall.compile_dir(Path(seuil.__file__).parent, quiet=1)
    return [sys.executable, "-m", "seuil"]


def timed(work, repeats=3):
    """The best time of several calls, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def show(what, value, *, at_least=None, at_most=None, detail=""):
    """One row of a Markdown table."""
    target = f"≥ {at_least:g}" if at_least is not None else f"≤ {at_most:g}" if at_most is not None else ""
    missed = (at_least is not None and value < at_least) or (at_most is not None and value > at_most)
    print(f"| {what} | {value:.4g} | {target}{' MISSED' * bool(missed)} | {detail} |", flush=True)


def run(*benchmarks, needs_data=False):
    """Run the benchmarks that the command line names, or all of them."""
    if needs_data and not DATA.is_dir():
        print(f"Skipped {Path(sys.argv[0]).name}: set SEUIL_DATA to the folder of public data sets.")
        return
    warnings.simplefilter("ignore")
    print("\n| work | measured | target | detail |\n|---|---|---|---|")
    for benchmark in benchmarks:
        if len(sys.argv) == 1 or benchmark.__name__ in sys.argv[1:]:
            benchmark()
