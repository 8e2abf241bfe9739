"""The files that are embedded in an office document, often behind an icon."""

import io
import re
import zipfile
from collections.abc import Iterator

import olefile

from seuil.io.extraction.parts import Attachment, Gap, Part
from seuil.io.sources import OLE_SIGNATURE

# The streams in which an OLE object keeps a whole file. Formulas, drawings and controls have none of them.
_FILE_STREAMS = ("CONTENTS", "Package", "package_stream", "\x01Ole10Native", "WordDocument", "Workbook")
_EMBEDDED_NAME = re.compile(r"\w+/embeddings/[^/]+|Object \d+")  # as Microsoft Office and LibreOffice name them


def embedded_files(content: bytes) -> Iterator[Part]:
    """Each file that is stored as it is, and a gap for those that are wrapped in an OLE object."""
    if content.startswith(OLE_SIGNATURE):
        if _wraps_file(content, least_depth=2):  # the streams at the top are the document's own
            yield Gap("document_embedded_object")
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = archive.namelist()
        links_of_charts = b"".join(archive.read(name) for name in names if "/charts/_rels/" in name)
        for path in filter(_EMBEDDED_NAME.fullmatch, names):
            name, embedded = path.rpartition("/")[2], archive.read(path)
            if f"/{name}".encode() in links_of_charts:  # the figures behind a chart
                continue
            if name.lower().endswith((".doc", ".xls", ".ppt")) or not embedded.startswith(OLE_SIGNATURE):
                yield Attachment(name, embedded)
            elif _wraps_file(embedded, least_depth=1):
                yield Gap("document_embedded_object")


def _wraps_file(compound_file: bytes, least_depth: int) -> bool:
    with olefile.OleFileIO(io.BytesIO(compound_file)) as file:
        return any(len(path) >= least_depth and path[-1] in _FILE_STREAMS for path in file.listdir())
