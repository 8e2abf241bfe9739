"""Word documents (.docx), transitional or strict. The two differ by their namespaces, so names are taken without."""

import io
from collections.abc import Iterator
from typing import Any

from docx.opc.package import OpcPackage

from seuil.io.extraction.embedded import embedded_files
from seuil.io.extraction.parts import Attachment, Part, Picture
from seuil.io.extraction.xml_text import XmlText

_TEXT = XmlText(
    breaks=frozenset({"p", "tab", "br", "cr"}),
    # A second copy for older programs; the place that a reviser moved text from; formulas.
    skipped=frozenset({"Fallback", "moveFrom", "oMath"}),
    holders=frozenset({"t"}),
)
_MARGINS = ("header", "footer")
_ASIDES = ("footnotes", "endnotes", "comments", "diagramData")
_IMPORTED_BODIES = ("aFChunk", "afChunk")  # HTML or RTF that a program put in place of paragraphs


def read_docx(content: bytes) -> Iterator[Part]:
    """The body with its tables and text boxes; the headers, footers, notes and comments; and what is embedded."""
    (body,) = _related(OpcPackage.open(io.BytesIO(content)), ("officeDocument",))
    yield _TEXT.of(body.blob)
    for part in (*_related(body, _MARGINS), *_related(body, _ASIDES)):
        yield _TEXT.of(part.blob)
    for part in _related(body, _IMPORTED_BODIES):
        yield Attachment(part.partname.filename, part.blob, part.content_type)
    for part in _related(body, ("image",)):
        yield Picture(part.partname.filename, part.blob)
    yield from embedded_files(content)


def _related(source: Any, kinds: tuple[str, ...]) -> list[Any]:
    """The parts of the package that a part links to, by these kinds of relationship."""
    links = [link for link in source.rels.values() if not link.is_external]
    return [link.target_part for link in links if link.reltype.rpartition("/")[2] in kinds]
