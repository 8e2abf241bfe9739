"""`seuil serve`, as a process of its own on the loopback address."""

import http.client
import json
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import jsonschema
import pytest
from samples import binary_scores, letters, loans

import seuil

ROWS = json.loads(loans(300, seed=1).drop("status").write_json())


@pytest.fixture
def port(server, loan_model):
    loan_model.save("m.seuil")
    return server("serve", "m.seuil", "--max-rows", 300, "--max-megabytes", 0.1, "--log", "log")[1]


def call(port, path="/predict", body=None, **headers):
    content = body if body is None or isinstance(body, bytes) or hasattr(body, "__next__") else json.dumps(body)
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(
            "GET" if body is None else "POST", path, content, {k.replace("_", "-"): v for k, v in headers.items()}
        )
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def upload(port, files, **fields):
    parts = [(f'name="file"; filename="{name}"', content) for name, content in files.items()]
    parts += [(f'name="{name}"', value) for name, value in fields.items()]
    body = "".join(f"--mark\r\nContent-Disposition: form-data; {head}\r\n\r\n{content}\r\n" for head, content in parts)
    return call(port, body=f"{body}--mark--\r\n".encode(), content_type="multipart/form-data; boundary=mark")


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_it_answers_as_predict_one_does_and_as_its_description_says(port, loan_model):
    digest, described = {"digest": loan_model.digest()}, call(port, "/openapi.json")[1]
    assert call(port, body=ROWS[0]) == (200, loan_model.predict_one(ROWS[0]) | digest)
    assert call(port, "/predict?explain=true", ROWS[:2]) == (
        200,
        [loan_model.predict_one(row, explain=True) | digest for row in ROWS[:2]],
    )
    assert "reason_1" in call(port, "/predict?reasons=1", ROWS[0])[1]
    assert call(port, body=[]) == (200, [])
    assert call(port, "/health")[1]["digest"] == call(port, "/model")[1]["digest"] == digest["digest"]
    assert described["components"]["schemas"]["Row"]["required"] == loan_model.columns
    operation = described["paths"]["/predict"]["post"]
    example = operation["requestBody"]["content"]["application/json"]["example"]
    for body in (example, ROWS[:3], [ROWS[0], {}], {}):
        status, answer = call(port, body=body)
        schema = operation["responses"][str(status)]["content"]["application/json"]["schema"]
        jsonschema.validate(answer, schema | {"components": described["components"]})


def test_a_bad_row_names_its_cell_and_spares_the_others(port):
    status, answer = call(port, "/predict?lang=fr", ROWS[1] | {"age": "old"})
    assert (status, answer["error"]["column"], "La cellule" in answer["error"]["message"]) == (422, "age", True)
    odd = [
        {"amount": 1},
        7,
        ROWS[1] | {"opened": "soon"},
        ROWS[1] | {"amount": {"a": [1]}},
        ROWS[1] | {"age": 10**400, "job": [1, None]},
    ]
    status, answers = call(port, body=[ROWS[1], *odd])
    assert (status, answers[0]) == (207, call(port, body=ROWS[1])[1])
    assert [own["error"]["column"] for own in answers[1:5]] == ["age", None, "opened", "amount"]
    assert [call(port, body=ROWS[1] | {"amount": cell})[0] for cell in (True, [1])] == [422, 422]
    assert '"age", "job", "opened"' in answers[1]["error"]["message"]
    for body in (b"{", b"\xff", b"[" * 50_000, b'{"job": "\\ud800"}', b""):
        assert call(port, body=body)[0] == 400
    assert [call(port, f"/predict?{query}", ROWS[1])[0] for query in ("reasons=x", "reasons=999", "explain=2")] == [
        400
    ] * 3


def test_an_unknown_language_is_refused_but_the_page_still_gets_its_words(port):
    for path, body in (("/predict?lang=de", ROWS[0]), ("/model?lang=de", None)):
        status, answer = call(port, path, body)
        assert (status, answer["error"]["code"]) == (400, "bad_parameter")
    assert call(port, "/words?lang=de") == call(port, "/words")


def test_what_is_over_a_limit_is_refused_before_it_is_read(port):
    assert call(port, body=[{}] * 301)[0] == 413
    assert call(port, body=iter([b" " * 60_000] * 2))[0] == 413
    with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
        connection.sendall(b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000000\r\n\r\n")
        assert connection.recv(20).startswith(b"HTTP/1.1 413")


def test_the_log_is_read_by_monitor(port, cli):
    for rows in (
        ROWS[:150],
        [{"AGE": str(row["age"] or ""), **{k: v for k, v in row.items() if k != "age"}} for row in ROWS[150:]],
        [{}],
    ):
        call(port, body=rows)
    result = cli("monitor", "m.seuil", "log", "--time", "seuil_time", "--json")
    assert (result["ok"], result["rows"]) == (True, 300)


def test_scores_and_costs_are_logged_as_they_were_read(server, cli):
    truth, scores = binary_scores(400)
    seuil.tune({"y": truth, "p": scores}, "y", score="p").save("m.seuil")
    _, port, _ = server("serve", "m.seuil", "--log", "log")
    assert call(port, body={"p": True})[0] == 422
    assert call(port, body=[{"p": "0,25"}, {"p": "25%"}, {"p": 0.25}])[0] == 200
    assert [json.loads(line)["p"] for line in next(Path("log").iterdir()).read_text().splitlines()] == [0.25] * 3


def test_without_a_token_other_sites_are_refused(port):
    assert (
        call(port, body=ROWS[0], origin="http://other.example")[0]
        == call(port, "/model", host="other.example")[0]
        == 403
    )


def test_a_token_is_required_once_set_and_the_page_asks_for_it(server, loan_model, monkeypatch, visit):
    loan_model.save("m.seuil")
    monkeypatch.setenv("SEUIL_TOKEN", "sesame")
    _, port, _ = server("serve", "m.seuil")
    for path, body in (("/predict", ROWS[0]), ("/model", None), ("/openapi.json", None)):
        tries = ({}, {"authorization": "Bearer sesam"}, {"authorization": "Bearer sesame", "host": "models.example"})
        assert [call(port, path, body, **headers)[0] for headers in tries] == [401, 401, 200]
    assert call(port, "/health")[0] == 200
    page = visit(port)
    page.fill("#token", "sesame")
    page.keyboard.press("Enter")
    page.get_by_label("amount").fill("9000")
    page.keyboard.press("Enter")
    page.wait_for_selector("#answer:visible")
    assert (page.inner_text("#decision"), page.evaluate("document.documentElement.scrollWidth")) == ("bad", 380)
    page.get_by_label("age").fill("<b>old")
    page.keyboard.press("Enter")
    page.wait_for_selector("#refusal:visible")
    assert "<b>old" in page.inner_text("#refusal")


def test_it_warns_when_it_is_exposed_without_a_token(cli, loan_model, monkeypatch):
    loopback = pytest.importorskip("seuil.web.loopback")

    class Listener(socket.socket):
        def getsockname(self):
            return "192.0.2.1", 8000

    loan_model.save("m.seuil")
    monkeypatch.delenv("SEUIL_TOKEN", raising=False)
    monkeypatch.setattr(loopback, "listen", lambda *_: Listener())
    monkeypatch.setattr(loopback, "serve", lambda *_: None)
    assert "SEUIL_TOKEN" in cli("serve", "m.seuil", "--host", "192.0.2.1").stderr
    monkeypatch.setenv("SEUIL_TOKEN", "sesame")
    assert "SEUIL_TOKEN" not in cli("serve", "m.seuil", "--host", "192.0.2.1").stderr


def test_a_new_file_is_picked_up_with_no_failed_request_and_a_damaged_one_is_not(port, loan_model):
    newer, seen, done = seuil.train(loans(seed=3), "status", algorithm="linear"), [], []

    def keep_calling():
        while not done:
            status, answer = call(port, body=ROWS[1])
            seen.append((status, answer["digest"]))

    with ThreadPoolExecutor() as pool:
        calls = pool.submit(keep_calling)
        try:
            Path("m.seuil").write_bytes(Path("m.seuil").read_bytes()[:-9])
            until(lambda: call(port, "/health")[1]["model_file"])
            assert call(port, body=ROWS[1])[1]["digest"] == loan_model.digest()
            newer.save("m.seuil")
            until(lambda: seen[-1][1] == newer.digest())
        finally:
            done.append(True)
        calls.result()
    assert set(seen) == {(200, loan_model.digest()), (200, newer.digest())}
    assert call(port, "/health")[1]["model_file"] is None


def test_sigterm_finishes_the_request_in_hand(server, loan_model):
    loan_model.save("m.seuil")
    process, port, _ = server("serve", "m.seuil")
    body = json.dumps(ROWS).encode()
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        connection.sendall(
            b"POST /predict HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n"
            % len(body)
        )
        assert b"100" in connection.recv(100)
        process.send_signal(signal.SIGTERM)
        time.sleep(0.5)
        connection.sendall(body)
        response = http.client.HTTPResponse(connection)
        response.begin()
        assert len(json.load(response)) == len(ROWS)
    assert process.wait(30) == -signal.SIGTERM


def test_documents_are_uploaded_and_no_path_is_opened(server):
    for row, (text, kind, _) in enumerate(letters(90).rows()):
        Path("sorted", kind).mkdir(parents=True, exist_ok=True)
        Path("sorted", kind, f"{row}.txt").write_text(text)
    seuil.train("sorted").save("m.seuil")
    _, port, _ = server("serve", "m.seuil")
    assert upload(port, {"../../a.txt": "payment due total"})[1]["decision"] == "invoice"
    status, answers = upload(port, {"a.html": "<p>clause party signed", "b.pdf": "no", "c": "x"})
    assert (status, [(own["file"], own["decision"] or own["status"]) for own in answers]) == (
        200,
        [("a.html", "contract"), ("b.pdf", "unreadable"), ("c", "unreadable")],
    )
    secret = str(next(Path("sorted/report").iterdir()).resolve())
    assert (
        call(port, body={"path": secret})[1]["error"]["code"]
        == upload(port, {}, path=secret)[1]["error"]["code"]
        == "send_the_document"
    )
    assert call(port, body=secret)[1] == call(port, body={"text": secret})[1]
    assert call(port, body=b"x", content_type="multipart/form-data")[0] == 400


def test_the_manuals_request_is_answered(server):
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, root / "examples/tables.py"], check=True)
    seuil.train("loans.csv", "status", algorithm="linear").save("loans.seuil")
    text = (root / "docs/shipping.md").read_text("utf-8")
    _, port, _ = server(*re.search("^seuil (serve .*)", text, re.M)[1].split())
    path, body = re.search(r"^curl '?http://127.0.0.1:8000(\S+?)'? --json '(.*)'", text, re.M).groups()
    assert call(port, path, body.encode())[1]["status"] == "decided"
