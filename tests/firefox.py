"""An installed Firefox, driven by WebDriver BiDi through the few methods of a Playwright page that the tests use.

Playwright itself needs its own patched build of Firefox.
"""

import json
import re
import subprocess
import time
from contextlib import contextmanager

from websockets.sync.client import connect

# Firefox calls home as it starts. With these, it can reach nothing.
OFFLINE = {"network.dns.disabled": True, "network.captive-portal-service.enabled": False, "network.trr.mode": 5}


@contextmanager
def firefox_page(program, profile, dark):
    preferences = OFFLINE | {"layout.css.prefers-color-scheme.content-override": 0 if dark else 1}
    (profile / "user.js").write_text("".join(f'user_pref("{k}", {json.dumps(v)});\n' for k, v in preferences.items()))
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with (profile / "log").open("w+") as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            for _ in range(600):
                if address := re.search(r"listening on (ws://\S+)\n", (profile / "log").read_text()):
                    break
                assert process.poll() is None, (profile / "log").read_text()
                time.sleep(0.1)
            with connect(f"{address[1]}/session", proxy=None) as socket:
                yield FirefoxPage(socket)
        finally:
            process.terminate()


class FirefoxPage:
    def __init__(self, socket):
        self.socket = socket
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **parameters):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": parameters}))
        answer = json.loads(self.socket.recv(timeout=60))
        assert answer["type"] == "success", answer
        return answer["result"]

    def set_viewport_size(self, size):
        self.send("browsingContext.setViewport", context=self.context, viewport=size)

    def goto(self, address):
        self.send("browsingContext.navigate", context=self.context, url=address, wait="complete")

    def go_back(self):
        self.send("browsingContext.traverseHistory", context=self.context, delta=-1)

    def evaluate(self, function, argument=None):
        call = f"(async () => JSON.stringify((await ({function}\n)({json.dumps(argument)})) ?? null))()"
        answer = self.send("script.evaluate", expression=call, target={"context": self.context}, awaitPromise=True)
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def inner_text(self, selector):
        return self.evaluate("(selector) => document.querySelector(selector).innerText", selector)

    def input_value(self, selector):
        return self.evaluate("(selector) => document.querySelector(selector).value", selector)

    def is_disabled(self, selector):
        return self.evaluate("(selector) => document.querySelector(selector).disabled", selector)

    def click(self, selector):
        self.evaluate("(selector) => document.querySelector(selector).click()", selector)

    def fill(self, selector, text):
        self.evaluate(
            "(selector) => { const own = document.querySelector(selector); own.focus(); own.select(); }", selector
        )
        keys = [{"type": kind, "value": key} for key in f"\ue003{text}" for kind in ("keyDown", "keyUp")]  # Backspace
        self.send(
            "input.performActions", context=self.context, actions=[{"type": "key", "id": "keys", "actions": keys}]
        )
