"""A server, by default on this machine's own address, and what keeps other web pages away from it."""

import errno
import re
import socket
from collections.abc import Callable
from typing import Any

import uvicorn
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from seuil.errors import SeuilError

ADDRESS = "127.0.0.1"
_OWN_NAME = re.compile(r"(?i)(localhost|127(\.\d+){3}|\[::1\])(:\d+)?")
_WAITING_CONNECTIONS = 2_048
_GRACE = 30  # seconds, for the requests in hand
_HEADERS = {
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
    if not is_to_own_name(headers) or is_from_other_site(headers):
        return False
    if scope["method"] not in ("GET", "HEAD") and headers.get("content-type") != "application/json":
        return False  # a form of another site can send only other types
    is_link_to_page = scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
    return is_link_to_page or headers.get("sec-fetch-site", "none") in ("none", "same-origin")


def is_to_own_name(headers: Headers) -> bool:
    """Whether a request names this machine. Another site can point a name of its own at the loopback address."""
    return bool(_OWN_NAME.fullmatch(headers.get("host", "")))


def is_from_other_site(headers: Headers) -> bool:
    """Whether a browser sent a request for a page that this server did not give."""
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")


def listen(port: int | None, usual: int, host: str = ADDRESS) -> socket.socket:
    """A socket on that port. With none, the `usual` one, or any other if it is taken."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server(
            (host, usual if port is None else port), family=family, backlog=_WAITING_CONNECTIONS
        )
    except (OSError, OverflowError) as error:
        if port is None and getattr(error, "errno", None) == errno.EADDRINUSE:
            return listen(0, usual, host)
        why = getattr(error, "strerror", None) or str(error)
        raise SeuilError("cannot_listen", host=host, port=str(port or usual), why=why) from None


def serve(make_app: Callable[[Callable[[], None]], ASGIApp], listener: socket.socket) -> None:
    """Serve until a signal, or until the application calls the function that it is made with.

    The requests in hand are then finished.
    """

    def stop() -> None:
        server.should_exit = True

    # Small answers must leave at once, and not wait to be joined to others.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    settings: dict[str, Any] = {"lifespan": "off", "ws": "none", "log_level": "error", "access_log": False}
    server = uvicorn.Server(
        uvicorn.Config(make_app(stop), timeout_graceful_shutdown=_GRACE, proxy_headers=False, **settings)
    )
    server.run([listener])
