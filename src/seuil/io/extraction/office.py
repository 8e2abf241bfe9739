"""Workbooks and Word 97 documents, which office-oxide parses."""

import base64
import io
import zipfile
from collections.abc import Iterator
from typing import Any, Literal

from office_oxide import Document, OfficeOxideError

from seuil.errors import SeuilError
from seuil.io.extraction.embedded import embedded_files
from seuil.io.extraction.parts import Gap, Part, Picture
from seuil.io.sources import OLE_SIGNATURE

_TRUNCATION_MARK = "document truncated]"  # ends the note that the library puts in place of what is past its limits


def read_doc(content: bytes) -> Iterator[Part]:
    """A Word 97 document."""
    return _read(content, "doc")


def read_workbook(content: bytes) -> Iterator[Part]:
    """The names and cells of all the sheets, with their comments and text boxes."""
    return _read(content, "xls" if content.startswith(OLE_SIGNATURE) else "xlsx")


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
        if _may_hold_pictures(content):
            for number, picture in enumerate(_pictures(document.to_ir()), start=1):
                yield Picture(f"image{number}", picture)
    yield from embedded_files(content)


def _may_hold_pictures(content: bytes) -> bool:
    """A quick look, since the tree of a large workbook takes long to build."""
    if content.startswith(OLE_SIGNATURE):
        return b"\x89PNG" in content or b"\xff\xd8\xff" in content
    return any("/media/" in name for name in zipfile.ZipFile(io.BytesIO(content)).namelist())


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
