"""PDF, which PDFium parses: the text of pages and forms, and which pages lack theirs."""

import ctypes
import hashlib
import math
import threading
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pypdfium2
import pypdfium2.raw as pdfium
from PIL.Image import Image, fromarray

from seuil.arrays import Bools
from seuil.errors import SeuilError
from seuil.io.extraction.parts import Attachment, Gap, Part, Scan
from seuil.io.extraction.pictures import (
    GLANCE_SIDE,
    LONGEST_SIDE,
    PARAGRAPH_LETTERS,
    has_marks,
    ink,
    is_paper,
    without_margins,
)
from seuil.io.extraction.writing import shows_letters
from seuil.io.limits import DOCUMENT_BYTES, DOCUMENT_CHARACTERS, PICTURE_PIXELS

_LOCK = threading.Lock()  # PDFium must never run in two threads
_SCANNED_SHARE = 0.25  # of a page, that pictures cover when it may be a scan
_LOGO_SHARE = 0.04  # of a page, such as 5 × 5 cm: pictures that cover less are not looked at
_MARGIN = 0.1  # of a page's width and height: where scanners, faxes and registries put their stamps
_STAMP_CHARACTERS = 100  # as many as a stamp may have elsewhere
_PAGE_CHARACTERS = 1_000  # with this many, a page is typed, and its pictures illustrate it
_OUTLINED_LETTERS = 20  # shapes on a page with no text, from which they may be letters rather than rules
_STAMPS = (pdfium.FPDF_ANNOT_STAMP, pdfium.FPDF_ANNOT_WATERMARK)
_TICKED = ("yes", "on", "oui", "1", "true")  # states of a box that say nothing of what was ticked


@dataclass
class _AttachedFiles:
    """The files in a document's own list and behind the paperclips of its pages, each once."""

    parts: dict[Attachment | Gap, None] = field(default_factory=dict)  # a set that keeps its order
    bytes_left: int = DOCUMENT_BYTES

    def add(self, attached: Any) -> None:
        """Take a file, but not the XML that repeats an electronic invoice for programs, nor a printer's settings."""
        name = attached.get_name()
        if name.lower().endswith((".xml", ".joboptions")):
            return
        try:
            content = bytes(attached.get_data())
        except pypdfium2.PdfiumError:
            self.parts[Gap("document_damaged", within=(name,))] = None
            return
        self.bytes_left -= len(content)
        if self.bytes_left < 0:
            raise SeuilError("document_too_large")
        self.parts[Attachment(name, content)] = None

    def add_paperclips(self, document: Any, page: Any) -> None:
        """Take the files that are pinned to a page."""
        for annotation in _annotations(page):
            if attached := pdfium.FPDFAnnot_GetFileAttachment(annotation):
                self.add(pypdfium2.PdfAttachment(attached, document))


def read_pdf(content: bytes) -> list[Part]:
    """Each page's text and the values typed on it, or else its scan; then the attached files."""
    with _LOCK, _opened(content) as document:
        if document.get_formtype() == pdfium.FORMTYPE_XFA_FULL:  # its one page asks for another viewer
            raise SeuilError("document_xfa")
        files = _AttachedFiles()
        for index in range(document.count_attachments()):
            files.add(document.get_attachment(index))
        pages = _pages(document, content, files)
        return [*pages, *files.parts]


def printed_text(content: bytes) -> str:
    """The text that is printed on the pages, without what was typed on them or attached."""
    texts, characters = [], 0
    with _LOCK, _opened(content) as document:
        for page in document:
            with closing(page):
                texts.append(_text(page.get_textpage()))
            characters += len(texts[-1])
            if characters > DOCUMENT_CHARACTERS:
                raise SeuilError("document_too_large")
    return " ".join(texts)


def _text(letters: Any) -> str:
    return str(letters.get_text_bounded()).replace("\x02", "")  # PDFium's mark of a word split across lines


def _opened(content: bytes) -> Any:
    try:
        document = pypdfium2.PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        raise SeuilError("document_encrypted" if "password" in str(error) else "document_damaged") from None
    if document.get_formtype() == pdfium.FORMTYPE_ACRO_FORM:
        document.init_forms()
    return document


def _pages(document: Any, content: bytes, files: _AttachedFiles) -> list[Part]:
    """The parts of all the pages. What is behind their paperclips goes to `files`."""
    whole = Scan(hashlib.sha256(content).hexdigest())
    parts: list[Part] = []
    pictured: list[Part] = []  # the same, but with a scan for each page that is mostly a picture, even a blank one
    characters, has_typed_page = 0, False
    fields_seen: set[str] = set()
    for index in range(len(document)):
        number = index + 1 if len(document) > 1 else None
        scan = replace(whole, page=number, load=partial(_scan, content, index))
        try:
            page = document[index]
        except pypdfium2.PdfiumError:
            parts.append(Gap("document_damaged", number))
            continue
        with closing(page):
            files.add_paperclips(document, page)
            typed = " ".join(_typed_values(document, page, fields_seen))
            with _with_stamps_printed(document, page, index) as printed:
                letters = printed.get_textpage()
                text = _text(letters)
                verdict = _judge(printed, letters, text)
                has_pasted_scan = verdict != "scan" and _shows_other_writing(printed, letters)
        read: list[Part] = [text, typed]
        if has_pasted_scan:
            read.append(replace(scan, page=index + 1, load=partial(_scan, content, index, without_text=True)))
        parts += [scan] if verdict == "scan" else read
        pictured += read if verdict == "typed" or has_pasted_scan else [scan]
        has_typed_page |= verdict == "typed" and bool((text + typed).strip())
        characters += len(text) + len(typed)
        if characters > DOCUMENT_CHARACTERS:
            raise SeuilError("document_too_large")
    # A blank sheet or a captioned photograph can be passed over only beside pages that do say something.
    return parts if has_typed_page or any(isinstance(part, Gap) for part in parts) else pictured


@contextmanager
def _with_stamps_printed(document: Any, page: Any, index: int) -> Iterator[Any]:
    """A page whose stamps, by which viewers paste a text or a picture, have become a part of its content."""
    kinds = [pdfium.FPDFAnnot_GetSubtype(annotation) for annotation in _annotations(page)]
    if not any(kind in _STAMPS for kind in kinds):
        yield page
        return
    for position in reversed(range(len(kinds))):
        if kinds[position] not in _STAMPS:  # fields and notes would be read twice
            pdfium.FPDFPage_RemoveAnnot(page, position)
    pdfium.FPDFPage_Flatten(page, pdfium.FLAT_NORMALDISPLAY)
    with closing(document[index]) as printed:  # the change shows only in a page that is loaded anew
        yield printed


def _shows_other_writing(page: Any, letters: Any) -> bool:
    """Whether a page's pictures show a paragraph that its text lacks. A letterhead's margins do not count."""
    pictures = list(page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]))
    if sum(map(_area, pictures)) < _LOGO_SHARE * math.prod(page.get_size()):
        return False
    if _is_searchable_scan(list(page.get_objects())):
        return False
    if _has_too_many_pixels(pictures):
        return True
    image = _without_text(page, letters)
    margin = round(_MARGIN * image.height)
    inner = image.crop((0, margin, image.width, image.height - margin))
    return shows_letters(without_margins(inner), PARAGRAPH_LETTERS)


def _without_text(page: Any, letters: Any) -> Image:
    """A rendered page, blank where it has text, fields or notes."""
    image = _rendered(page, LONGEST_SIDE, with_annotations=False)
    image.paste("white", mask=fromarray(_text_mask(page, letters, image.size)))
    return image


def _judge(page: Any, letters: Any, text: str) -> Literal["typed", "scan", "picture"]:
    """Whether a page's text is what it shows; or it shows words that its text lacks; or it is a wordless picture."""
    if _is_garbled(text):
        return "scan"
    left, bottom, right, top = page.get_bbox()
    across, down = _MARGIN * (right - left), _MARGIN * (top - bottom)
    inner_characters = len(letters.get_text_bounded(left + across, bottom + down, right - across, top - down).strip())
    if inner_characters >= _PAGE_CHARACTERS:
        return "typed"
    objects = list(page.get_objects())
    pictures = [item for item in objects if item.type == pdfium.FPDF_PAGEOBJ_IMAGE]
    covered = sum(map(_area, pictures)) / max((right - left) * (top - bottom), 1)
    is_outlined = sum(item.type == pdfium.FPDF_PAGEOBJ_PATH for item in objects) >= _OUTLINED_LETTERS
    if covered < _SCANNED_SHARE and (text.strip() or not (is_outlined or pictures)):
        return "typed"
    if _has_too_many_pixels(pictures):
        return "scan"

    glance = _rendered(page, GLANCE_SIDE)
    strokes = ink(glance)
    under_text = _text_mask(page, letters, glance.size)
    unexplained, explained = strokes & ~under_text, strokes & under_text
    is_stamp = inner_characters < _STAMP_CHARACTERS
    if _is_searchable_scan(objects) and unexplained.sum() <= 3 * explained.sum():
        return "typed"
    may_be_paper = not inner_characters or is_paper(glance)  # a photograph of a receipt shows more table than paper
    if may_be_paper and has_marks(unexplained) and (is_stamp or unexplained.sum() > 3 * explained.sum()):
        return "scan" if covered >= _SCANNED_SHARE / 5 or is_outlined else "picture"
    return "picture" if is_stamp else "typed"


def _is_garbled(text: str) -> bool:
    """Whether most characters are no letters at all, as when a font does not say which ones it draws."""
    shown = "".join(text[:2_000].split())
    return 2 * sum(unicodedata.category(letter)[0] == "C" or letter == "\ufffd" for letter in shown) > len(shown)


def _is_searchable_scan(objects: list[Any]) -> bool:
    """Whether a page has the invisible text that character recognition lays over a scan."""
    texts = (item for item in objects if item.type == pdfium.FPDF_PAGEOBJ_TEXT)
    return any(pdfium.FPDFTextObj_GetTextRenderMode(item) == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE for item in texts)


def _has_too_many_pixels(pictures: Iterable[Any]) -> bool:
    """Whether one of a page's pictures is too large to be decoded."""
    return any(math.prod(picture.get_px_size()) > PICTURE_PIXELS for picture in pictures)


def _area(picture: Any) -> float:
    """The area of a picture on its page, through the scales of the groups that it is in."""
    area, item = 1.0, picture
    while item is not None:
        matrix = item.get_matrix()
        area *= abs(matrix.a * matrix.d - matrix.b * matrix.c)
        item = item.container
    return area


def _text_mask(page: Any, letters: Any, size: tuple[int, int]) -> Bools:
    """The pixels of a rendered page that its text lies on."""
    width, height = size
    mask = np.zeros((height, width), np.bool_)
    to_pixels = pypdfium2.PdfPosConv(page, (0, 0, width, height, 0)).to_bitmap
    for index in range(letters.count_rects()):
        left, bottom, right, top = letters.get_rect(index)
        xs, ys = zip(to_pixels(left, bottom), to_pixels(right, top), strict=True)
        mask[max(0, min(ys) - 3) : max(0, max(ys) + 3), max(0, min(xs) - 3) : max(0, max(xs) + 3)] = True
    return mask


def _typed_values(document: Any, page: Any, fields_seen: set[str]) -> Iterator[str]:
    """What was entered in a page's fields, each field once; and what was typed over the page or beside it."""
    for annotation in _annotations(page):
        kind = pdfium.FPDFAnnot_GetSubtype(annotation)
        if kind in (pdfium.FPDF_ANNOT_FREETEXT, pdfium.FPDF_ANNOT_TEXT):
            yield _string(pdfium.FPDFAnnot_GetStringValue, annotation, b"Contents")
        elif kind == pdfium.FPDF_ANNOT_WIDGET and not document.formenv:
            yield _string(pdfium.FPDFAnnot_GetStringValue, annotation, b"V")
        elif kind == pdfium.FPDF_ANNOT_WIDGET:
            name = _string(pdfium.FPDFAnnot_GetFormFieldName, document.formenv, annotation)
            if not name or name not in fields_seen:
                fields_seen.add(name)
                yield _field_value(document.formenv, annotation, name)


def _annotations(page: Any) -> Iterator[Any]:
    """A page's annotations, each of which is closed when the next is taken."""
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.FPDFPage_GetAnnot(page, index)
        try:
            yield annotation
        finally:
            pdfium.FPDFPage_CloseAnnot(annotation)


def _field_value(form: Any, widget: Any, name: str) -> str:
    """A field's value; for a ticked box, what it stands for."""
    value = _string(pdfium.FPDFAnnot_GetFormFieldValue, form, widget)
    boxes = (pdfium.FPDF_FORMFIELD_CHECKBOX, pdfium.FPDF_FORMFIELD_RADIOBUTTON)
    if pdfium.FPDFAnnot_GetFormFieldType(form, widget) not in boxes:
        return value
    if value.lower() in _TICKED:
        return _string(pdfium.FPDFAnnot_GetFormFieldAlternateName, form, widget) or name
    return "" if value == "Off" else value


def _string(getter: Callable[..., int], *arguments: Any) -> str:
    """The result of one of PDFium's functions that fill a buffer with UTF-16."""
    size = getter(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(pdfium.FPDF_WCHAR)), size)
    return buffer.raw.decode("utf-16-le", errors="replace").rstrip("\0")


def _scan(content: bytes, index: int, without_text: bool = False) -> Image:
    with (
        _LOCK,
        _opened(content) as document,
        closing(document[index]) as page,
        _with_stamps_printed(document, page, index) as printed,
    ):
        pictures = printed.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE])
        if _has_too_many_pixels(pictures):
            raise SeuilError("document_too_many_pixels")
        if without_text:
            return _without_text(printed, printed.get_textpage())
    with _LOCK, _opened(content) as document, closing(document[index]) as page:  # anew, with its fields and notes
        return _rendered(page, LONGEST_SIDE)


def _rendered(page: Any, longest_side: int, with_annotations: bool = True) -> Image:
    """A page in that many pixels, whatever size it claims to have."""
    scale = longest_side / max(*page.get_size(), 1)
    with closing(page.render(scale=scale, draw_annots=with_annotations, may_draw_forms=with_annotations)) as bitmap:
        image: Image = bitmap.to_pil().convert("RGB")  # a copy, which outlives the bitmap
        return image
