import ast
import graphlib
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import seuil

ROOT = Path(__file__).parents[1]
PACKAGE = Path(seuil.__file__).parent
CONTRACTS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["importlinter"]["contracts"]


def imports():
    """For each module, those of seuil that it imports anywhere: at its top, in a function or for type checkers."""
    paths = {
        ".".join(("seuil", *path.relative_to(PACKAGE).with_suffix("").parts)).removesuffix(".__init__"): path
        for path in PACKAGE.rglob("*.py")
    }
    graph = {module: set() for module in paths}
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                graph[module] |= {alias.name for alias in node.names} & paths.keys()
            elif isinstance(node, ast.ImportFrom) and node.module in paths:
                submodules = [f"{node.module}.{alias.name}" for alias in node.names]
                graph[module] |= {name if name in paths else node.module for name in submodules}
    return graph


def test_no_module_imports_itself_by_any_detour():
    graph = imports()
    assert "seuil.api.train" in graph["seuil"]
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(graph)


def test_no_import_is_exempted():
    assert not any("ignored_imports" in contract for contract in CONTRACTS)


def test_the_layers_that_are_told_are_those_that_are_checked():
    told = re.findall(r"^\| (`[a-z`, ]+`) \|", (ROOT / "CONTRIBUTING.md").read_text("utf-8"), re.M)
    assert [layer.replace("`", "").replace(", ", " : ") for layer in told] == CONTRACTS[0]["layers"]
    assert len(told) <= 9


@pytest.mark.parametrize(
    ("work", "heavy"),
    [
        ("import seuil.cli", "numpy"),
        ("seuil.evaluate([0, 1], [0.2, 0.7]); seuil.choose_rule([0, 1], [0.2, 0.7], maximize='f1')", "numba polars"),
        (
            "seuil.load(sys.argv[1]).predict_one(dict(amount=9, age=9, job='', opened=''))",
            "dask sklearn seuil.training numba scipy.special scipy.sparse pyarrow",
        ),
    ],
)
def test_light_work_loads_nothing_heavy(work, heavy):
    program = f"import sys, seuil; {work}; print(*(name for name in {heavy.split()} if name in sys.modules))"
    run = subprocess.run(
        [sys.executable, "-c", program, ROOT / "tests/formats/1/binary.seuil"], capture_output=True, text=True
    )
    assert (run.returncode, run.stdout.strip()) == (0, ""), run.stderr
