"""A server on this machine's own address, which other web pages can neither read from nor post to."""

import errno
import socket
from collections.abc import Callable

import uvicorn
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from seuil.errors import SeuilError

ADDRESS = "127.0.0.1"
_OWN_NAMES = (ADDRESS, "localhost")
_POLICY = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:"
_HEADERS = {
    "content-security-policy": f"{_POLICY}; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "cross-origin-resource-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


class OwnPagesOnly:
    """Refuses what a browser sends for a page of another site, or to a name that is not this machine's."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        is_allowed = scope["type"] == "http" and _is_from_own_page(scope)
        await (self._app if is_allowed else PlainTextResponse("Forbidden", 403))(scope, receive, with_headers)


def _is_from_own_page(scope: Scope) -> bool:
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    if host.partition(":")[0] not in _OWN_NAMES:  # another site can point its own name at this address
        return False
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return False
    if scope["method"] not in ("GET", "HEAD") and headers.get("content-type") != "application/json":
        return False  # a form of another site can send only other types
    is_link_to_page = scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
    return is_link_to_page or headers.get("sec-fetch-site", "none") in ("none", "same-origin")


def listen(port: int | None, usual: int) -> socket.socket:
    """A socket on that port. With none, the `usual` one, or any other if it is taken."""
    try:
        return socket.create_server((ADDRESS, usual if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None and getattr(error, "errno", None) == errno.EADDRINUSE:
            return listen(0, usual)
        raise SeuilError(
            "cannot_listen", port=str(port or usual), why=getattr(error, "strerror", None) or str(error)
        ) from None


def serve(make_app: Callable[[Callable[[], None]], ASGIApp], listener: socket.socket) -> None:
    """Serve until a signal, or until the application calls the function that it is made with."""

    def stop() -> None:
        server.should_exit = True

    # Small answers must leave at once, and not wait to be joined to others.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        OwnPagesOnly(make_app(stop)), lifespan="off", ws="none", log_level="error", timeout_graceful_shutdown=3
    )
    server = uvicorn.Server(config)
    server.run([listener])
