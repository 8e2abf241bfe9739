"""LibreOffice's texts, sheets and slides (.odt, .ods, .odp)."""

import io
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

from seuil.errors import SeuilError
from seuil.io.extraction.embedded import embedded_files
from seuil.io.extraction.lengths import is_small, screen_pixels
from seuil.io.extraction.parts import Part, Picture
from seuil.io.extraction.xml_text import XmlText, attribute, local_name


def _entered_values(form: ElementTree.Element) -> str:
    """What a form's controls show: their text, the chosen entries of lists, and the labels of ticked boxes."""
    values = []
    for control in form.iter():
        kind = local_name(control.tag)
        if kind in ("option", "radio", "checkbox"):
            is_chosen = attribute(control, "current-selected") == "true"
            if is_chosen or attribute(control, "current-state") == "checked":
                values.append(attribute(control, "label"))
        elif kind == "fixed-text":
            values.append(attribute(control, "label"))
        elif kind != "password":
            values.append(attribute(control, "current-value"))
    return " ".join(values)


def _chosen_entry(field: ElementTree.Element) -> str:
    """What a drop-down list of Word's kind shows."""
    settings = [(attribute(setting, "name"), attribute(setting, "value")) for setting in field]
    entries = [value for name, value in settings if name == "Dropdown_ListEntry"]
    chosen = dict(settings).get("Dropdown_Selected", "0")
    return {str(index): entry for index, entry in enumerate(entries)}.get(chosen, "")


_DATE_OF_COMMENT = "{http://purl.org/dc/elements/1.1/}date"  # in full, since a date in the text is a `date` too
_TEXT = XmlText(
    breaks=frozenset({"p", "h", "s", "tab", "line-break"}),
    # Deleted text; the marks of notes; what describes a picture; who wrote a comment and when.
    skipped=frozenset(
        {"tracked-changes", "note-citation", "desc", "binary-data", "creator", "creator-initials", _DATE_OF_COMMENT}
    ),
    holders=frozenset({"p", "h"}),
    controls={"forms": _entered_values, "fieldmark": _chosen_entry},
)


def read_open_document(content: bytes) -> Iterator[Part]:
    """The body with its notes, comments and forms, the headers and footers, and the pictures."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = archive.namelist()
        if "META-INF/manifest.xml" in names and b"encryption-data" in archive.read("META-INF/manifest.xml"):
            raise SeuilError("document_encrypted")
        body = archive.read("content.xml")
        yield _TEXT.of(body)
        if "styles.xml" in names and b"<office:text" in body:
            yield _TEXT.of(archive.read("styles.xml"))
        elif "styles.xml" in names and b"<office:spreadsheet" in body:  # those of slides hold only placeholders
            yield from _sheet_margins(archive.read("styles.xml"), body)
        for name in names:
            if name.endswith("/content.xml"):  # an embedded sheet or chart
                yield _TEXT.of(archive.read(name))
        if paths := [name for name in names if name.startswith(("Pictures/", "media/")) and name.encode() in body]:
            yield from _pictures(archive, paths, body)
    yield from embedded_files(content)


def _sheet_margins(styles: bytes, body: bytes) -> Iterator[str]:
    """The headers and footers that are turned on, in the page styles that the sheets use."""
    for page in ElementTree.fromstring(styles).iterfind(".//{*}master-page"):
        if f'master-page-name="{attribute(page, "name")}"'.encode() in body:
            shown = (margin for margin in page if attribute(margin, "display") != "false")
            yield from (_TEXT.of(ElementTree.tostring(margin)) for margin in shown)


def _pictures(archive: zipfile.ZipFile, paths: list[str], body: bytes) -> Iterator[Picture]:
    """Each picture under the name that LibreOffice's navigator lists, or else under its rank in the document."""
    names: dict[str, str] = {}
    widths: dict[str, list[float | None]] = {}
    for _, element in ElementTree.iterparse(io.BytesIO(body)):
        if local_name(element.tag) == "frame":
            for path in (attribute(image, "href") for image in element):
                names.setdefault(path, attribute(element, "name"))
                widths.setdefault(path, []).append(screen_pixels(attribute(element, "width")))
        if local_name(element.tag) != "image":  # the tree of a large sheet would fill the memory
            element.clear()
    for number, path in enumerate(sorted(paths, key=lambda own: body.index(own.encode())), start=1):
        name = names.get(path) or f"image{number}"
        yield Picture(name, archive.read(path), is_shown_small=is_small(*widths.get(path, ())))
