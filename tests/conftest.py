import json
import os
from pathlib import Path

import pytest
from hypothesis import settings
from samples import loans
from typer.testing import CliRunner

import seuil
from seuil.cli import app

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def public_data():
    folder = Path(os.environ.get("SEUIL_DATA", "../shared/data")).resolve()
    if not folder.is_dir():
        pytest.skip("SEUIL_DATA does not point to the public data sets")
    return folder


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run a command in a scratch folder. `code` is the exit code that it must have; with --json it gives the JSON."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0, stdin=None):
        result = CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "--json" in arguments and code == 0 else result

    return run


@pytest.fixture(scope="session")
def loan_model():
    return seuil.train(loans(), target="status", positive="bad", costs=seuil.Costs(fp=1, fn=5), algorithm="linear")
