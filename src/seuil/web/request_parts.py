"""What the page and the service both take from a request: its language, and its body up to a limit."""

from collections.abc import AsyncIterator

from starlette.requests import Request

from seuil.errors import SeuilError
from seuil.messages import LANGUAGES


def language_of(request: Request, default: str) -> str:
    """The language that a request's address asks for, if seuil has it; or else the default."""
    asked = request.query_params.get("lang") if request.scope["query_string"] else None
    return asked if asked in LANGUAGES else default


async def limited_body(request: Request, most_bytes: int) -> AsyncIterator[bytes]:
    """A request's body in chunks. It is refused as soon as it passes the limit."""
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > most_bytes:
            raise SeuilError("body_too_large", most=most_bytes)
        yield chunk
