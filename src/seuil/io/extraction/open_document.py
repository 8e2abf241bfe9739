"""LibreOffice's texts, sheets and slides (.odt, .ods, .odp)."""

import io
import zipfile
from collections.abc import Iterator
from pathlib import PurePosixPath

from seuil.errors import SeuilError
from seuil.io.extraction.embedded import embedded_files
from seuil.io.extraction.parts import Part, Picture
from seuil.io.extraction.xml_text import XmlText

_DATE_OF_COMMENT = "{http://purl.org/dc/elements/1.1/}date"  # in full, since a date in the text is a `date` too
_TEXT = XmlText(
    breaks=frozenset({"p", "h", "s", "tab", "line-break"}),
    # Deleted text; the marks of notes; what describes a picture; who wrote a comment and when.
    skipped=frozenset(
        {"tracked-changes", "note-citation", "desc", "binary-data", "creator", "creator-initials", _DATE_OF_COMMENT}
    ),
    holders=frozenset({"p", "h"}),
)


def read_open_document(content: bytes) -> Iterator[Part]:
    """The body with its notes and comments, a text's headers and footers, and the pictures."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = archive.namelist()
        if "META-INF/manifest.xml" in names and b"encryption-data" in archive.read("META-INF/manifest.xml"):
            raise SeuilError("document_encrypted")
        body = archive.read("content.xml")
        yield _TEXT.of(body)
        if "styles.xml" in names and b"<office:text" in body:  # others hold only placeholders
            yield _TEXT.of(archive.read("styles.xml"))
        for name in names:
            if name.endswith("/content.xml"):  # an embedded sheet or chart
                yield _TEXT.of(archive.read(name))
            elif name.startswith("Pictures/") and name.encode() in body:
                yield Picture(PurePosixPath(name).name, archive.read(name))
    yield from embedded_files(content)
