"""The commands that get labels, and check them."""

import sys
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Any

import typer

from seuil.cli import options as o
from seuil.cli.options import Repeated, argument, option, panel, takes
from seuil.cli.session import Output
from seuil.errors import needing
from seuil.messages import printable, say

_USUAL_PORT = 8765


@takes(
    argument("data", "A table, a folder of documents, or a review sheet."),
    option("out", "LABELS.csv", "Where to write the labels. The same command resumes.", Path, required=True),
    o.CLASSES,
    o.EMBEDDINGS,
    option(
        "require", "'accuracy_decided>=0.95'", "A promise: the page says how many labels it needs. Repeats.", Repeated
    ),
    *panel(
        "Labels",
        option("target", "COL", "The column of labels, label by default. Rows that have one there are not asked."),
        option("multilabel", None, "An item may have any number of labels."),
        o.POSITIVE,
        option("random_share", "20%", "Of the items, drawn at random: 20% by default, and 50% with --require."),
    ),
    *panel(
        "Page",
        option("port", "N", f"On 127.0.0.1; by default {_USUAL_PORT}, or any that is free.", int),
        option("no_browser", None, "Only print the page's address."),
        o.LANG,
    ),
    *panel("Columns", *o.COLUMNS),
    *panel("Figures", o.CONFIDENCE, o.SEED),
    *o.READING,
    *o.OCR,
)
def label(output: Output, port: int | None = None, no_browser: bool = False, **keywords: Any) -> None:
    """Label rows or documents in a browser, while a model learns what to ask next."""
    with needing("web"):
        from seuil.web.label_app import label_app
        from seuil.web.loopback import ADDRESS, listen, serve
    from seuil.api.label import labelling

    with listen(port, _USUAL_PORT) as listener, labelling(**keywords) as sitting:
        output.warn(sitting.warnings)
        address = f"http://{ADDRESS}:{listener.getsockname()[1]}/"
        output.tell(say("label_page_at", address=address))
        if sys.stdout.isatty() and not no_browser:
            webbrowser.open(address)
        try:
            with suppress(KeyboardInterrupt):  # the usual way to end
                serve(lambda stop: label_app(sitting, output.lang, stop), listener)
        finally:
            ending = sitting.ending()
            output.warn(filter(None, [ending["caution"]]))
            output.tell(ending["saved"])
            typer.echo(printable(ending["command"]))


@takes(
    *(o.DATA, o.TARGET),
    option("out", "FILE", "With .xlsx, a review sheet that train takes back; else a table of the listed rows.", Path),
    option("like", "MODEL", "A model of these rows: leave its sealed rows alone, and reuse its options.", Path),
    o.CORRECTIONS,
    option("all_rows", None, "List every audited row, however unlikely its label is to be wrong."),
    *(o.JSON, o.LANG),
    *panel("Labels", *o.MULTILABEL, o.GROUPS, o.ID),
    *panel("Columns and model", o.ALGORITHM, o.EFFORT, o.EMBEDDINGS, *o.COLUMNS),
    *panel("Split, as in train", o.TEST_SIZE, o.TIME, o.SEED),
    *o.READING,
    *o.OCR,
)
def audit(output: Output, **keywords: Any) -> None:
    """List the rows whose label is probably wrong. It changes none."""
    from seuil.api.audit import audit_report

    report = audit_report(lang=output.lang, **keywords)
    output.present(report)
    out = keywords.get("out")
    if out is not None and out.suffix.lower() == ".xlsx":
        output.tell(say("audit_sheet_saved", path=out, count=report.to_dict()["to_review"]))
    elif out is not None:
        output.tell(say("audit_table_saved", path=out, count=report.rows.height))
    elif report.to_dict()["to_review"]:
        output.tell(say("audit_next"))
