"""The files of a page, and its fixed words."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from seuil.messages import catalog, say

_PAGES = Path(__file__).with_name("pages")
_SOURCES = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:"
_POLICY = f"{_SOURCES}; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"


def page_routes(name: str) -> list[Route]:
    """A page at the root, with its script and the style sheet. It can ask nothing of another server."""
    files = {
        "/": (f"{name}.html", "text/html"),
        f"/{name}.js": (f"{name}.js", "text/javascript"),
        "/style.css": ("style.css", "text/css"),
    }

    async def file(request: Request) -> Response:
        own, kind = files[request.scope["path"]]
        return Response((_PAGES / own).read_bytes(), headers={"content-security-policy": _POLICY}, media_type=kind)

    return [Route(path, file) for path in files]


def page_words(prefix: str, lang: str) -> dict[str, str]:
    """The messages whose codes start so, by the rest of their codes; and the language, as `lang`."""
    codes = (code for code in catalog(lang) if code.startswith(prefix))
    return {code.removeprefix(prefix): say(code).text(lang) for code in codes} | {"lang": lang}
