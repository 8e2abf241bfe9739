"""The labelling page, served by the command itself and used in a real browser."""

import http.client
import json
import shlex
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from samples import TOPICS, letters
from sittings import in_excel

import seuil

pytestmark = pytest.mark.slow

HOSTILE = "<img src=x onerror=alert(1)></script>"
HEAP = letters(500, noise=0.05)
KIND_OF = dict(HEAP.select("text", "kind").rows())


@pytest.fixture
def start(server):
    """Run `seuil label`, and give its process and its port."""
    Path("classes.txt").write_text("\n".join(TOPICS))
    HEAP.select("text").write_csv("heap.csv")
    return lambda *arguments, port=0: server("label", *arguments, "--out", "labels.csv", port=port)[:2]


def settle(page):
    page.wait_for_selector("body[aria-busy=false]", state="attached")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settle(page)


def label(page, count):
    for _ in range(count):
        press(page, f"Digit{list(TOPICS).index(KIND_OF[page.inner_text('#fields')]) + 1}")


def request(port, path, method="GET", body=None, **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
        response = connection.getresponse()
        return response.status, response.read(), response.headers


def test_the_whole_routine(start, visit, cli):
    for row, text in enumerate(HEAP["text"]):
        path = Path("inbox" if row >= 400 else "heap", f"{row}.txt")
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    process, port = start("heap", "--classes", "classes.txt", "--require", "accuracy_decided>=0.8")
    page = visit(port)
    page.wait_for_selector("#promise:visible", timeout=120_000)
    label(page, 200)
    page.wait_for_selector("#curve polyline", timeout=60_000, state="attached")
    assert int(page.inner_text("#accuracy").rstrip("%")) > 70
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    with page.expect_popup() as original:
        page.click("#original")
    assert original.value.inner_text("body") == page.inner_text("#fields")
    page.click("#finish")
    page.click("#stop")
    command = page.inner_text("#command")
    assert (process.communicate(timeout=30)[0].strip(), process.returncode) == (command, 0)

    first = cli(*shlex.split(command)[1:], "--json")
    assert (
        first["split"]["promise"] + first["split"]["sealed"]
        == pl.read_csv("labels.csv")["seuil_chosen"].eq("held_back").sum()
    )
    assert cli("test", "labels.seuil", "labels.csv", "--json")["promises"][0]["verdict"] != "broken"
    cli("predict", "labels.seuil", "inbox", "--review-sheet", "review.xlsx", "--copy-to", "filed")
    assert len(list(Path("filed").rglob("*.txt"))) == 100
    with in_excel("review.xlsx") as rows:
        for row in rows:
            row["Your answer"].value = KIND_OF[row["Excerpt"].value]
    second = cli(
        "train", "labels.csv", "--like", "labels.seuil", "--corrections", "review.xlsx", "--out", "next.seuil", "--json"
    )
    assert second["split"]["picked"] == first["split"]["picked"] + len(rows)
    assert [second["split"][part] for part in ("promise", "sealed")] == [
        first["split"][part] for part in ("promise", "sealed")
    ]


def test_a_kill_a_reload_back_and_a_second_tab_lose_and_double_nothing(start, visit):
    process, port = start("heap.csv", "--classes", "classes.txt")
    page = visit(port)
    label(page, 5)
    shown, other = page.inner_text("#fields"), visit(port)
    page.reload()
    page.goto("about:blank")
    page.go_back()
    settle(page)
    assert page.inner_text("#fields") == other.inner_text("#fields") == shown
    other.evaluate("document.addEventListener('visibilitychange', event => event.stopImmediatePropagation(), true)")
    press(page, "Digit1")
    press(other, "Digit2")
    assert "already answered" in other.inner_text("#refusal")
    process.kill()
    process.wait()
    shown = page.inner_text("#fields")
    press(page, "Digit3")
    assert ("Not saved" in page.inner_text("#refusal"), page.inner_text("#fields")) == (True, shown)
    assert pl.read_csv("labels.csv")["label"][5:].to_list() == ["invoice"]
    start("heap.csv", "--classes", "classes.txt", port=port)
    press(page, "Digit3")
    assert pl.read_csv("labels.csv")["label"][5:].to_list() == ["invoice", "report"]


def test_the_keyboard_does_everything_and_text_stays_text(start, visit):
    Path("classes.txt").write_text(
        "\n".join([*(f"classe {letter}" for letter in "abcdefghijk"), "Réclamation"]), "utf-8"
    )
    HEAP.select(pl.col("text") + HOSTILE).write_csv("heap.csv")
    page = visit(start("heap.csv", "--classes", "classes.txt")[1], "?lang=fr")
    assert (page.inner_text("#finish"), HOSTILE in page.inner_text("#fields")) == ("Terminer", True)

    def labels():
        return pl.read_csv("labels.csv")["label"].drop_nulls().to_list()

    press(page, *"recl", "Enter")
    page.keyboard.type(f"x{HOSTILE}")
    press(page, "Enter")  # which alone makes no class
    assert labels() == ["Réclamation"]
    press(page, "ArrowDown", "Enter")
    page.wait_for_selector("#history li:nth-child(2)")
    assert labels() == ["Réclamation", f"x{HOSTILE}"]
    skipped = page.inner_text("#fields")
    press(page, "ArrowRight", "ArrowLeft")
    assert page.inner_text("#fields") == skipped
    page.fill("#history-search", "reclam")
    page.wait_for_selector("#history li:nth-child(2)", state="detached")
    press(page, "Tab", "Enter", *"classe b".replace(" ", "_"), "Enter")
    assert labels() == [f"x{HOSTILE}", "classe b"]
    page.press("#manage", "Enter")
    page.select_option("#merged", f"x{HOSTILE}")
    page.select_option("#into", "classe b")
    page.press("#merge-form button", "Enter")
    settle(page)
    assert labels() == ["classe b", "classe b"]
    press(page, "Escape", "Control+z")
    assert labels() == [f"x{HOSTILE}", "classe b"]
    assert (page.locator("img").count(), page.evaluate("document.documentElement.scrollWidth")) == (0, 380)


def test_a_review_sheet_of_several_labels_opens_as_a_queue(start, visit):
    model = seuil.train(HEAP.select("text", "tags"), "tags", multilabel=True)
    with pytest.warns(seuil.SeuilWarning):
        model.predict(["private", "immediately", "hello"], review_sheet="review.xlsx")
    page = visit(start("review.xlsx")[1])
    press(page, "Digit1", "Digit2", "Enter", "Enter", "Digit1", "Digit2", "Digit1", "Enter")
    assert page.is_visible("#done")
    assert pl.read_csv("labels.csv")["tags"].to_list() == ['["secret", "urgent"]', "[]", '["urgent"]']


def test_other_sites_get_nothing_and_only_the_documents_are_served(start):
    Path("heap").mkdir()
    for name in "abc":
        Path("heap", f"{name}.html").write_text(f"<script>alert(1)</script><p>{name} page")
    _, port = start("heap", "--classes", "classes.txt")
    key = json.loads(request(port, "/api/page")[1])["item"]["key"]
    body = json.dumps({"do": "answer", "token": "t", "key": key, "labels": ["report"], "seen": 0, "group": []})
    as_json = {"content_type": "application/json"}
    for headers in (
        {"host": f"other.example:{port}"},
        {"origin": "http://other.example"},
        {"origin": "null"},
        {"sec_fetch_site": "same-site"},
    ):
        assert request(port, "/api/do", "POST", body, **as_json, **headers)[0] == 403
        assert [request(port, path, **headers)[0] for path in ("/api/page", f"/original/{key}", "/label.js")] == [
            403
        ] * 3
    assert request(port, "/api/do", "POST", body, content_type="text/plain")[0] == 403
    for wrong in ("[", "[]", body.replace('"seen": 0', '"seen": "0"'), body.replace('"report"', "[]")):
        assert request(port, "/api/do", "POST", wrong, **as_json)[0] == 400
    assert pl.read_csv("labels.csv").is_empty()
    assert request(port, "/api/do", "POST", body, **as_json)[0] == 200

    status, content, headers = request(port, f"/original/{key}")
    assert (status, content[:8], headers["content-disposition"][:10]) == (200, b"<script>", "attachment")
    assert "frame-ancestors 'none'" in request(port, "/")[2]["content-security-policy"]
    for path in ("/original/classes.txt", "/original/..%2Fclasses.txt", "/classes.txt", "/../labels.csv"):
        assert request(port, path)[0] == 404
