"""Downloads, against a hub of our own on the loopback address."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

pytest.importorskip("huggingface_hub")

TINY = Path(__file__).with_name("encoders")
FIRST, LATER = "a" * 40, "b" * 40
PROGRAM = """
import sys, seuil
from seuil import progress
from seuil.cli.session import Output
from seuil.features.pretrained import files
files._ANNOUNCED_BYTES = 15_000
for step in sys.argv[1:]:
    try:
        with progress.listening(Output()):
            if step.endswith(".seuil"):
                print(seuil.load(step).predict_one("hello")["p_a"])
            else:
                model = seuil.train(None, classes=["a", "b", "c"], embeddings=step or None)
                model.save("m.seuil")
                print(model.predict_one("hello")["p_a"])
    except seuil.SeuilError as error:
        print(error.message.code)
"""


class Hub(BaseHTTPRequestHandler):
    """`our/tiny` has two revisions. `our/flaky` fails on its pooling. A missing file gets a mirror's bare 404."""

    def do_HEAD(self):
        _, owner, model, _, revision, name = self.path.split("/", 5)
        self.server.asked.append(name)
        revision = self.server.latest if revision == "main" else revision
        path = TINY / ("bert" if revision == FIRST else "mpnet") / name
        if owner != "our":
            return self.answer(401, {"X-Error-Code": "RepoNotFound"})
        if model == "gated":
            return self.answer(403, {"X-Error-Code": "GatedRepo"})
        if model == "flaky" and name.startswith("1_Pooling"):
            return self.answer(400)
        if not path.is_file():
            return self.answer(404)
        content = path.read_bytes()
        return self.answer(200, {"X-Repo-Commit": revision, "ETag": hashlib.sha256(content).hexdigest()}, content)

    def do_GET(self):
        self.wfile.write(self.do_HEAD() if "/resolve/" in self.path else self.answer(404))

    def answer(self, status, headers=None, content=b""):
        self.send_response(status)
        for name, value in {**(headers or {}), "Content-Length": len(content)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        return content

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.latest, server.asked = FIRST, []
    threading.Thread(target=server.serve_forever, daemon=True).start()

    def run(*steps, cache="cache", **variables):
        variables |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HUB_CACHE": str(tmp_path / cache)}
        variables |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}
        command = [sys.executable, "-c", PROGRAM, *steps]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.split(), done.stderr

    server.run = run
    yield server
    server.shutdown()
    server.server_close()


def test_a_model_keeps_to_its_revision_and_works_offline_once_it_is_fetched(hub):
    (trained,), said = hub.run("our/tiny")
    assert said.count("Downloading the sentence encoder our/tiny") == 1
    assert hub.run("m.seuil", "our/tiny", HF_HUB_OFFLINE="1")[0] == [trained, trained]
    hub.latest = LATER
    (predicted, retrained), _ = hub.run("m.seuil", "our/tiny", cache="another machine")
    assert predicted == trained != retrained


def test_a_wrong_name_a_refusal_and_a_failure_are_told_apart_and_none_changes_the_pooling(hub):
    codes, _ = hub.run("nobody/tiny", "our/gated", "our/flaky", "not a/valid/name")
    assert codes == ["encoder_unknown", "download_refused", "download_failed", "no_encoder"]
    assert hub.run("our/tiny", HF_HUB_OFFLINE="1")[0] == ["download_failed"]


def test_nothing_is_downloaded_unless_it_is_asked_for(hub):
    (probability,), _ = hub.run("")
    assert (0 < float(probability) < 1, hub.asked) == (True, [])
