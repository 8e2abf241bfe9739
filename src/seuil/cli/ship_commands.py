"""The commands that take a model to where the rows are."""

import ipaddress
import os
import warnings
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from seuil.cli import options as o
from seuil.cli.options import Repeated, option, panel, takes
from seuil.cli.session import Output
from seuil.errors import SeuilError, SeuilWarning, needing
from seuil.messages import say

TOKEN_VARIABLE = "SEUIL_TOKEN"
_USUAL_PORT, _USUAL_MEGABYTES, _USUAL_ROWS = 8000, 20.0, 1_000


@takes(
    o.MODEL,
    option(
        "out", "FILE.onnx|FILE.sql", "Where to write it; the extension says for which runtime.", Path, required=True
    ),
    option("check", "DATA", "Also try it on these rows, and take their spellings of categories."),
    *panel(
        "SQL",
        option("dialect", "NAME", "duckdb (default), postgres or sqlite; or, untested, any other of SQLGlot's."),
        option("table", "NAME", "The table of the rows, input by default; schema.table names its schema."),
        option("keep", "COL", "A column of that table to give too, such as an id. Repeats.", Repeated),
    ),
    o.LANG,
    *o.READING_CELLS,
)
def export(output: Output, model: Path, out: Path, **keywords: Any) -> None:
    """Write the whole decision as an ONNX graph or an SQL query, once it is checked against the model."""
    from seuil.api.classifier import load
    from seuil.api.for_commands import exported

    done = exported(load(model), out, output.lang, **keywords)
    output.warn(done.warnings)
    for account in done.accounts:
        output.tell(account)


@takes(
    o.MODEL,
    option("host", "ADDRESS", f"127.0.0.1 by default. For any other, set {TOKEN_VARIABLE} to a bearer token."),
    option("port", "N", f"{_USUAL_PORT} by default.", int),
    option("log", "DIR", "Keep the rows and the answers there, for monitor.", Path),
    option("max_rows", "N", f"In one request; {_USUAL_ROWS:,} by default.", int),
    option("max_megabytes", "N", f"Of one request; {_USUAL_MEGABYTES:g} by default.", float),
    o.LANG,
)
def serve(
    output: Output,
    model: Path,
    host: str = "127.0.0.1",
    port: int = _USUAL_PORT,
    log: Path | None = None,
    max_rows: int = _USUAL_ROWS,
    max_megabytes: float = _USUAL_MEGABYTES,
) -> None:
    """Answer rows and documents over HTTP. A new model file is picked up without a restart."""
    with needing("web"):
        from seuil.web import loopback
        from seuil.web.service_app import ServiceOptions, service_app
    from seuil.api.service import Service

    for name, limit in (("max-rows", max_rows), ("max-megabytes", max_megabytes)):
        if not 0 < limit < float("inf"):
            raise SeuilError("limit_not_positive", option=name, value=limit)
    warnings.simplefilter("ignore", SeuilWarning)  # they would be told for each row
    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    with closing(Service(model, log, output.tell)) as service, loopback.listen(port, _USUAL_PORT, host) as listener:
        address, port = listener.getsockname()[:2]
        on_loopback = ipaddress.ip_address(address).is_loopback
        if token is None and not on_loopback:
            output.warn([say("exposed_without_token", host=host, variable=TOKEN_VARIABLE)])
        if not service.description()["calibrated"]:
            output.warn([say("uncalibrated_answers")])
        options = ServiceOptions(token, on_loopback, int(max_megabytes * 1e6), max_rows, output.lang)
        where = f"http://{f'[{address}]' if ':' in address else address}:{port}/"
        output.tell(
            say("serving_at", address=where, digest=service.health()["digest"], rows=max_rows, megabytes=max_megabytes)
        )
        with suppress(KeyboardInterrupt):
            loopback.serve(lambda _: service_app(service, options), listener)
