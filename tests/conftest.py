import json
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from samples import ENCODER, loans
from typer.testing import CliRunner

import seuil
from seuil.cli import app
from seuil.features.pretrained.choice import ENGLISH, MULTILINGUAL

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

NO_PUBLIC_DATA = "SEUIL_DATA does not point to the public data sets"
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-gpu",
    "--disable-quic",
]


def fail_skip_in_ci(report):
    """CI has all that the tests need, so a skip there hides a fault. The public data is no part of the project."""
    if os.environ.get("CI", "").lower() == "true" and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if reason != NO_PUBLIC_DATA:
            report.outcome, report.longrepr = "failed", f"No test may be skipped when CI=true: {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_skip_in_ci((yield))


@pytest.fixture(scope="session", autouse=True)
def scratch_cache(tmp_path_factory):
    """No test, nor any process that it starts, touches the user's own cache of texts."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SEUIL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


def given_by_the_hub(name, weights):
    """Skip unless the hub gives an encoder. seuil is not asked, so that its own errors fail tests."""
    for module in ("onnx", "onnxruntime", "tokenizers"):
        pytest.importorskip(module)
    hub = pytest.importorskip("huggingface_hub")
    try:
        for file in ("tokenizer.json", weights):
            hub.hf_hub_download(name, file)
    except OSError as error:  # the hub's errors of network and of HTTP are all of this kind
        pytest.skip(f"The hub cannot give {name}: {error}")
    return name


@pytest.fixture(scope="session")
def sentence_encoder():
    """A copy of an encoder that was converted to ONNX."""
    return given_by_the_hub(ENCODER, "onnx/model.onnx")


@pytest.fixture(scope="session")
def hub_encoders():
    """The two that `auto` chooses between."""
    return [given_by_the_hub(name, "model.safetensors") for name in (ENGLISH, MULTILINGUAL)]


@pytest.fixture(scope="session")
def public_data():
    folder = Path(os.environ.get("SEUIL_DATA", "../shared/data")).resolve()
    if not folder.is_dir():
        pytest.skip(NO_PUBLIC_DATA)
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


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with api.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET)
