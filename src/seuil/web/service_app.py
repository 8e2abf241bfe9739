"""The routes of `serve`."""

import json
import re
import secrets
import shutil
import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from seuil.api.service import Asked, Service, as_error
from seuil.errors import SeuilError
from seuil.messages import LANGUAGES
from seuil.web.loopback import is_from_other_site, is_to_own_name
from seuil.web.openapi import openapi
from seuil.web.request_parts import language_of, limited_body
from seuil.web.static_pages import page_routes, page_words

_HTTP_STATUSES = {
    "token_needed": 401,
    "other_site": 403,
    "other_name": 403,
    "body_too_large": 413,
    "too_many_rows": 413,
}
_QUICK_BYTES = 20_000  # one row of at most this size is answered at once, and anything more in a thread
_SUFFIX = re.compile(r"\.[A-Za-z0-9]{1,10}$")

Handler = Callable[[Request, str], Awaitable[Response]]


@dataclass(frozen=True)
class ServiceOptions:
    """Who may call, and with how much."""

    token: str | None
    on_loopback: bool
    most_bytes: int
    most_rows: int
    lang: str


def service_app(service: Service, options: ServiceOptions) -> Starlette:
    """Only the page and `/health` need no token, and only they take an unknown language for the default one."""

    def route(path: str, handler: Handler, method: str = "GET", *, is_open: bool = False) -> Route:
        async def handle(request: Request) -> Response:
            lang = language_of(request, options.lang)
            try:
                if not is_open:
                    _check_caller(request, options)
                    _check_language(request)
                return await handler(request, lang)
            except ClientDisconnect:
                return Response(status_code=400)
            except SeuilError as error:
                status = _HTTP_STATUSES.get(error.message.code, 400)
                headers = {401: {"www-authenticate": "Bearer"}, 413: {"connection": "close"}}.get(status)
                return _json({"error": as_error(error.message, lang, status)}, status, headers)

        return Route(path, handle, methods=[method])

    async def predict(request: Request, lang: str) -> Response:
        asked, length = _asked(request, lang), request.headers.get("content-length", "")
        if length.isdecimal() and int(length) > options.most_bytes:
            raise SeuilError("body_too_large", most=options.most_bytes)
        chunks = limited_body(request, options.most_bytes)
        if request.headers.get("content-type", "").startswith("multipart/form-data"):
            form = await _form(request, chunks, options)
            try:
                answers = await run_in_threadpool(_of_uploads, service, form, asked)
            finally:
                await form.close()
            return _answered(answers, len(answers) != 1)
        content = b"".join([chunk async for chunk in chunks])
        given = _parsed(content)
        rows = [(row, None) for row in (given if isinstance(given, list) else [given])]
        if len(rows) > options.most_rows:
            raise SeuilError("too_many_rows", most=options.most_rows)
        if len(rows) == 1 and len(content) <= _QUICK_BYTES and service.is_quick:
            return _answered(service.predict(rows, asked), isinstance(given, list))
        return _answered(await run_in_threadpool(service.predict, rows, asked), isinstance(given, list))

    async def health(_: Request, lang: str) -> Response:
        return _json(service.health())

    async def model(_: Request, lang: str) -> Response:
        return _json(service.description() | {"limits": {"rows": options.most_rows, "bytes": options.most_bytes}})

    async def described(_: Request, lang: str) -> Response:
        return _json(openapi(service.description(), options.most_rows, options.most_bytes, options.token is not None))

    async def words(_: Request, lang: str) -> Response:
        return _json(page_words("try_", lang))

    return Starlette(
        routes=[
            route("/predict", predict, "POST"),
            route("/health", health, is_open=True),
            route("/model", model),
            route("/openapi.json", described),
            route("/words", words, is_open=True),
            *page_routes("try"),
        ]
    )


def _check_caller(request: Request, options: ServiceOptions) -> None:
    """Without a token, a web page that the user visits must not reach the service through their browser."""
    if options.token is not None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secrets.compare_digest(
            given.strip().encode("latin-1"), options.token.encode()
        ):
            raise SeuilError("token_needed")
    elif options.on_loopback and not is_to_own_name(request.headers):
        raise SeuilError("other_name")
    elif is_from_other_site(request.headers):
        raise SeuilError("other_site")


def _check_language(request: Request) -> None:
    asked = request.query_params.get("lang") if request.scope["query_string"] else None
    if asked is not None and asked not in LANGUAGES:
        raise SeuilError("bad_parameter", name="lang", value=asked)


def _asked(request: Request, lang: str) -> Asked:
    if not request.scope["query_string"]:
        return Asked(False, None, lang)
    explain, reasons = (request.query_params.get(name) for name in ("explain", "reasons"))
    if explain is not None and explain.lower() not in ("", "1", "true", "0", "false"):
        raise SeuilError("bad_parameter", name="explain", value=explain)
    if reasons is not None and not re.fullmatch("[0-9]{1,6}", reasons):
        raise SeuilError("bad_parameter", name="reasons", value=reasons)
    return Asked(
        explain is not None and explain.lower() not in ("0", "false"), None if reasons is None else int(reasons), lang
    )


def _parsed(content: bytes) -> Any:
    try:
        given = json.loads(content)
        if b"\\u" in content or not content.isascii():  # JSON can spell half of a character, which no text may hold
            json.dumps(given, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise SeuilError("body_not_json", why=str(error)[:200]) from None
    return given


async def _form(request: Request, chunks: Any, options: ServiceOptions) -> FormData:
    try:
        form = await MultiPartParser(request.headers, chunks, max_files=options.most_rows).parse()
    except SeuilError:
        raise
    except (MultiPartException, ValueError) as error:
        if str(error).startswith("Too many files"):
            raise SeuilError("too_many_rows", most=options.most_rows) from None
        raise SeuilError("body_not_form", why=str(error)[:200]) from None
    return form


def _of_uploads(service: Service, form: FormData, asked: Asked) -> list[dict[str, Any]]:
    """Each file is a row, whose other cells are the form's fields. Of a file's name, only the extension is used."""
    cells = {name: value for name, value in form.multi_items() if isinstance(value, str)}
    uploads = [value for _, value in form.multi_items() if isinstance(value, UploadFile)]
    if not uploads:
        return service.predict([(cells, None)], asked)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{k}{''.join(_SUFFIX.findall(own.filename or ''))}") for k, own in enumerate(uploads)]
        for upload, path in zip(uploads, paths, strict=True):
            with path.open("wb") as file:
                shutil.copyfileobj(upload.file, file)
        answers = service.predict([(cells, path) for path in paths], asked)
    return [answer | {"file": upload.filename} for answer, upload in zip(answers, uploads, strict=True)]


def _answered(answers: list[dict[str, Any]], as_list: bool) -> Response:
    refused = sum("error" in answer for answer in answers)
    return _json(answers if as_list else answers[0], 200 if not refused else 422 if refused == len(answers) else 207)


def _json(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(json.dumps(value), status, headers, "application/json")
