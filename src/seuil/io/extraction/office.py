"""Workbooks and Word 97 documents, which office-oxide parses."""

import base64
import io
import zipfile
from collections.abc import Iterator
from typing import Any, Literal

from office_oxide import Document, OfficeOxideError

from seuil.errors import SeuilError
from seuil.io.extraction.binary_office import drop_down_choices, sheet_margins_and_boxes
from seuil.io.extraction.embedded import embedded_files
from seuil.io.extraction.parts import Gap, Part, Picture
from seuil.io.sources import OLE_SIGNATURE

_TRUNCATION_MARK = "document truncated]"  # ends the note that the library puts in place of what is past its limits


def read_doc(content: bytes) -> Iterator[Part]:
    """A Word 97 document."""
    yield from _read(content, "doc")
    yield from drop_down_choices(content)


def read_workbook(content: bytes) -> Iterator[Part]:
    """The names and cells of all the sheets, with their comments, text boxes, headers, footers and pictures."""
    if content.startswith(OLE_SIGNATURE):
        yield from _read(content, "xls")
        yield from sheet_margins_and_boxes(content)
        return
    yield from _read(content, "xlsx")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:  # the library misses pictures, by how they are anchored
        for path in archive.namelist():
            if "/media/" in path:
                yield Picture(path.rpartition("/")[2], archive.read(path))


def _read(content: bytes, kind: Literal["doc", "xls", "xlsx"]) -> Iterator[Part]:
    try:
        document = Document.from_bytes(content, kind)
    except OfficeOxideError as error:
        is_locked = any(word in str(error).lower() for word in ("encrypt", "password"))
        raise SeuilError("document_encrypted" if is_locked else "document_damaged") from None
    with document:
        text = document.plain_text()
        yield text
        if _TRUNCATION_MARK in text:
            yield Gap("document_too_large")
        if kind != "xlsx" and _may_hold_pictures(content):
            for number, picture in enumerate(_pictures(document.to_ir()), start=1):
                yield Picture(f"image{number}", picture)
    yield from embedded_files(content)


def _may_hold_pictures(content: bytes) -> bool:
    """A quick look, since the tree of a large workbook takes long to build."""
    return b"\x89PNG" in content or b"\xff\xd8\xff" in content


def _pictures(node: Any) -> Iterator[bytes]:
    """The pictures under a node of the library's tree, but for those of headers and footers."""
    if isinstance(node, list):
        for child in node:
            yield from _pictures(child)
    elif isinstance(node, dict):
        if node.get("type") == "image" and node.get("data"):
            yield base64.b64decode(node["data"])
        for key, child in node.items():
            if not key.endswith(("header", "footer")):
                yield from _pictures(child)
