import io
import json
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), ROOT / "examples/mail/README.md"]


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def run_script(path, *arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", [str(path), *arguments])
        runpy.run_path(str(path), run_name="__main__")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page) and page.name != "CONTRIBUTING.md"], ids=lambda page: page.stem
)
@pytest.mark.slow
def test_the_examples_run(cli, page, request):
    if any("embeddings" in code for _, code in blocks(page)):
        request.getfixturevalue("hub_encoders")
    run_script(ROOT / "examples/tables.py")
    names = {}
    for language, code in blocks(page):
        if language == "python":
            exec(code, names)
            continue
        for program, *arguments in map(shlex.split, code.splitlines()):
            assert program in ("seuil", "python")
            cli(*arguments) if program == "seuil" else run_script(page.parent / arguments[0], *arguments[1:])
    if app := names.get("app"):
        row = {"amount": 9_000, "income": 900, "age": 20, "purpose": "business", "opened": "2025-01-31"}
        assert post(app, row) == ("200 OK", names["seuil"].load("loans.seuil").predict_one(row))
        assert post(app, row | {"age": "old"})[0] == post(app, [1])[0] == "400 Bad Request"


def post(app, row):
    body, statuses = json.dumps(row).encode(), []
    answer = app({"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}, lambda s, _: statuses.append(s))
    return statuses[0], json.loads(b"".join(answer))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.+)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
