"""Objects that an earlier release pickled, after using them, load and answer as they did."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import pytest
from formats.answers import ANSWERS, assert_answers_as_recorded

FRESH_PROCESS = """
import pickle
import sys
from pathlib import Path

assert "seuil" not in sys.modules
path = Path(sys.argv[1])
with path.open("rb") as file:
    unpickled = pickle.load(file)

from formats.answers import assert_answers_as_recorded

assert_answers_as_recorded(unpickled, path)
"""


def load(path):
    with path.open("rb") as file:
        return joblib.load(file) if path.suffix == ".joblib" else pickle.load(file)


@pytest.mark.parametrize("name", ANSWERS)
def test_a_stored_pickle_answers_as_it_did(folder, name):
    assert_answers_as_recorded(load(folder / name), folder / name)


@pytest.mark.parametrize("name", ANSWERS)
@pytest.mark.slow
def test_a_stored_pickle_can_be_pickled_again(folder, name):
    assert_answers_as_recorded(pickle.loads(pickle.dumps(load(folder / name))), folder / name)


@pytest.mark.parametrize("name", ["table_model.pickle", "binary_decisions.pickle"])
@pytest.mark.slow
def test_a_stored_pickle_loads_before_seuil_is_imported(folder, name):
    search_path = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-c", FRESH_PROCESS, folder / name]
    run = subprocess.run(command, env=os.environ | {"PYTHONPATH": search_path}, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize(("name", "logs"), [("saved_model.pickle", True), ("table_model.pickle", False)])
def test_a_stored_pickle_logs_its_tests_only_if_its_model_was_saved(folder, name, logs):
    load(folder / name).test(folder / "logged.csv")
    assert Path("seuil-tests.log").exists() == logs
