"""The routes of the labelling page."""

import json
from collections.abc import Callable
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from seuil.api.label import Labelling
from seuil.errors import SeuilError
from seuil.messages import say
from seuil.web.loopback import OwnPagesOnly
from seuil.web.request_parts import language_of, limited_body
from seuil.web.static_pages import page_routes, page_words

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


def label_app(labelling: Labelling, lang: str, stop: Callable[[], None]) -> Starlette:
    """`lang` is the page's language, unless its address asks for another."""

    def json_route(path: str, work: Callable[[dict[str, Any]], Any], method: str = "GET") -> Route:
        async def handle(request: Request) -> Response:
            own = language_of(request, lang)
            try:
                values = await _body(request) if method == "POST" else dict(request.query_params)
                found, status = await run_in_threadpool(work, values | {"lang": own}), 200
            except SeuilError as error:
                found, status = {"refused": error.message}, 400 if error.message.code == "bad_request" else 409
            text = json.dumps(found, default=lambda message: {"message": message.text(own, command_line=True)})
            return Response(text, status, media_type="application/json")

        return Route(path, handle, methods=[method])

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

    def end(_: dict[str, Any]) -> dict[str, str]:
        stop()
        return {}

    return Starlette(
        middleware=[Middleware(OwnPagesOnly)],
        routes=[
            *page_routes("label"),
            Route("/original/{key}", original),
            json_route("/api/words", lambda values: page_words("ui_", values["lang"])),
            json_route("/api/page", lambda _: labelling.page()),
            json_route("/api/figures", lambda _: labelling.figures()),
            json_route("/api/item", lambda values: labelling.item(values.get("key", ""))),
            json_route("/api/history", lambda values: labelling.history(values.get("search", ""), _count(values))),
            json_route("/api/ending", lambda _: labelling.ending()),
            json_route("/api/do", labelling.do, "POST"),
            json_route("/api/stop", end, "POST"),
        ],
    )


def _count(values: dict[str, str]) -> int:
    text = values.get("count", "")
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 6 else 10


async def _body(request: Request) -> dict[str, Any]:
    try:
        values = json.loads(b"".join([chunk async for chunk in limited_body(request, _MOST_BYTES)]))
    except (SeuilError, ValueError, RecursionError):
        values = None
    if not isinstance(values, dict):
        raise SeuilError("bad_request")
    return values
