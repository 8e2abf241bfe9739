"""In CI a skipped test is a failure, unless it only lacks the public data."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.slow

CASES = """
import pytest

@pytest.fixture
def missing(): pytest.skip("a fixture is missing")

def test_passing(): pass
def test_in_body(): pytest.skip("something is missing")
def test_in_fixture(missing): pass
def test_public(public_data): pass
def test_encoder(sentence_encoder): pass

@pytest.mark.skipif(True, reason="marked")
def test_marked(): pass

@pytest.mark.xfail
def test_expected_failure(): assert False
"""
SKIPS = ("test_in_body", "test_in_fixture", "test_marked", "test_encoder", "test_module")


@pytest.mark.parametrize(("ci", "outcome", "code"), [("true", "failed", 1), ("", "skipped", 0)])
def test_a_skip_fails_in_ci_alone_and_never_for_want_of_public_data(tmp_path, ci, outcome, code):
    for name in ("conftest.py", "samples.py"):
        shutil.copy(Path(__file__).with_name(name), tmp_path)
    (tmp_path / "test_cases.py").write_text(CASES)
    (tmp_path / "test_module.py").write_text("import pytest\npytest.importorskip('a_missing_module')\n")
    no_hub = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "--continue-on-collection-errors", "--junit-xml=results.xml"],
        cwd=tmp_path,
        env=os.environ | no_hub | {"CI": ci, "SEUIL_DATA": str(tmp_path / "absent")},
        capture_output=True,
        text=True,
    )
    assert run.returncode == code, run.stdout + run.stderr
    outcomes = {"skipped": "skipped", "failure": "failed", "error": "failed"}
    found = {
        case.get("name"): outcomes[case[0].tag] if len(case) else "passed"
        for case in ElementTree.parse(tmp_path / "results.xml").iter("testcase")
    }
    always = {"test_passing": "passed", "test_public": "skipped", "test_expected_failure": "skipped"}
    assert found == always | dict.fromkeys(SKIPS, outcome)
