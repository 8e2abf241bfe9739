"""Word documents (.docx), transitional or strict. The two differ by their namespaces, so names are taken without."""

import io
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from docx.opc.package import OpcPackage

from seuil.io.extraction.embedded import embedded_files
from seuil.io.extraction.lengths import is_small, screen_pixels
from seuil.io.extraction.parts import Attachment, Part, Picture
from seuil.io.extraction.xml_text import XmlText, attribute


def _chosen_entry(drop_down: ElementTree.Element) -> str:
    entries = [attribute(entry, "val") for entry in drop_down.iterfind("{*}listEntry")]
    chosen = attribute(drop_down.find("{*}result"), "val") or attribute(drop_down.find("{*}default"), "val") or "0"
    return {str(index): entry for index, entry in enumerate(entries)}.get(chosen, "")


_TEXT = XmlText(
    breaks=frozenset({"p", "tab", "br", "cr"}),
    # A second copy for older programs; the place that a reviser moved text from; formulas.
    skipped=frozenset({"Fallback", "moveFrom", "oMath"}),
    holders=frozenset({"t"}),
    controls={"ddList": _chosen_entry},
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
    if pictures := _related(body, ("image",)):
        widths = _shown_widths(body)
        for part in pictures:
            yield Picture(part.partname.filename, part.blob, is_shown_small=is_small(*widths.get(part.partname, ())))
    yield from embedded_files(content)


def _shown_widths(body: Any) -> dict[str, list[float | None]]:
    """By the name of a picture's part, its width in each place where the body shows it."""
    widths: dict[str, list[float | None]] = {}
    for drawing in ElementTree.fromstring(body.blob).iterfind(".//{*}drawing"):
        width = screen_pixels(attribute(drawing.find("*/{*}extent"), "cx") + "emu")
        for picture in drawing.iterfind(".//{*}blip"):
            link = body.rels.get(attribute(picture, "embed"))
            if link is not None and not link.is_external:
                widths.setdefault(link.target_part.partname, []).append(width)
    return widths


def _related(source: Any, kinds: tuple[str, ...]) -> list[Any]:
    """The parts of the package that a part links to, by these kinds of relationship."""
    links = [link for link in source.rels.values() if not link.is_external]
    return [link.target_part for link in links if link.reltype.rpartition("/")[2] in kinds]
