import re
import subprocess
import sys

import pytest


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Run a command that serves until the test ends. It gives its process, its port, and what it said before."""
    pytest.importorskip("uvicorn")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SEUIL_TOKEN", raising=False)
    processes = []

    def run(*arguments, port=0):
        command, told = [sys.executable, "-m", "seuil", *map(str, arguments), "--port", str(port)], ""
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        for line in processes[-1].stderr:
            if found := re.search(r"http://[\d.]+:(\d+)", line):
                return processes[-1], int(found[1]), told
            told += line
        pytest.fail(f"The command gave no address: {told}")

    yield run
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def visit(browser):
    """Open a page in a narrow, dark window. Any error, dialog or request to another server fails the test."""
    context, trouble = browser.new_context(viewport={"width": 380, "height": 800}, color_scheme="dark"), []

    def open_page(port, query=""):
        page = context.new_page()
        for event in ("pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        page.on("request", lambda own: own.url.startswith(f"http://127.0.0.1:{port}/") or trouble.append(own.url))
        page.goto(f"http://127.0.0.1:{port}/{query}")
        page.wait_for_selector("body[aria-busy=false], form:visible")
        return page

    yield open_page
    context.close()
    assert trouble == []
