"""The routes of the labelling page."""

import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from seuil.api.label import Labelling
from seuil.errors import SeuilError
from seuil.messages import LANGUAGES, catalog, say

_PAGES = Path(__file__).with_name("pages")
_FILES = {
    "/": ("label.html", "text/html"),
    "/label.js": ("label.js", "text/javascript"),
    "/label.css": ("label.css", "text/css"),
}
_WORDS = "ui_"  # starts the codes of the page's fixed words
_MOST_BYTES = 1_000_000
# A browser shows these without running anything of theirs as this site. Any other document is downloaded.
_SHOWN = {
    ".pdf": "application/pdf",
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".webp": "image/webp",
}
_SHOWN |= dict.fromkeys((".txt", ".md"), "text/plain")

Handler = Callable[[Request], Awaitable[Response]]


def label_app(labelling: Labelling, lang: str, stop: Callable[[], None]) -> Starlette:
    """`lang` is the page's language, unless its address asks for another."""

    def json_route(path: str, work: Callable[[dict[str, Any]], Any], method: str = "GET") -> Route:
        async def handle(request: Request) -> Response:
            asked = request.query_params.get("lang")
            own = asked if asked in LANGUAGES else lang
            try:
                values = await _body(request) if method == "POST" else dict(request.query_params)
                found, status = await run_in_threadpool(work, values | {"lang": own}), 200
            except SeuilError as error:
                found, status = {"refused": error.message}, 400 if error.message.code == "bad_request" else 409
            text = json.dumps(found, default=lambda message: {"message": message.text(own, command_line=True)})
            return Response(text, status, media_type="application/json")

        return Route(path, handle, methods=[method])

    async def page(request: Request) -> Response:
        name, kind = _FILES[request.url.path]
        return Response((_PAGES / name).read_bytes(), media_type=kind)

    async def original(request: Request) -> Response:
        file = labelling.original(request.path_params["key"])
        if file is None:
            return Response(say("original_gone").text(lang), 404, media_type="text/plain")
        kind, name = _SHOWN.get(file.suffix.lower()), file.name.encode(errors="replace").decode()
        # Chromium's viewer of PDF does not start in a sandbox.
        policy = "frame-ancestors 'none'" + ("" if kind == "application/pdf" else "; sandbox")
        return FileResponse(
            file,
            headers={"content-security-policy": policy},
            media_type=kind or "application/octet-stream",
            filename=name,
            content_disposition_type="inline" if kind else "attachment",
        )

    def words(values: dict[str, Any]) -> dict[str, str]:
        codes = (code for code in catalog(values["lang"]) if code.startswith(_WORDS))
        return {code.removeprefix(_WORDS): say(code).text(values["lang"]) for code in codes} | {"lang": values["lang"]}

    def end(_: dict[str, Any]) -> dict[str, str]:
        stop()
        return {}

    return Starlette(
        routes=[
            *(Route(path, page) for path in _FILES),
            Route("/original/{key}", original),
            json_route("/api/words", words),
            json_route("/api/page", lambda _: labelling.page()),
            json_route("/api/figures", lambda _: labelling.figures()),
            json_route("/api/item", lambda values: labelling.item(values.get("key", ""))),
            json_route("/api/history", lambda values: labelling.history(values.get("search", ""), _count(values))),
            json_route("/api/ending", lambda _: labelling.ending()),
            json_route("/api/do", labelling.do, "POST"),
            json_route("/api/stop", end, "POST"),
        ]
    )


def _count(values: dict[str, str]) -> int:
    text = values.get("count", "")
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 6 else 10


async def _body(request: Request) -> dict[str, Any]:
    content = b""
    async for chunk in request.stream():
        content += chunk
        if len(content) > _MOST_BYTES:
            raise SeuilError("bad_request")
    try:
        values = json.loads(content)
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, dict):
        raise SeuilError("bad_request")
    return values
