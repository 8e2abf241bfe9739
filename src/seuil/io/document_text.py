"""The text of one document: .txt, .md, .html, .eml, .docx or .pdf."""

import email
import email.policy
import io
import threading
from collections.abc import Callable
from html.parser import HTMLParser
from pathlib import Path
from typing import Any

from seuil.errors import SeuilError
from seuil.io.limits import DOCUMENT_BYTES, DOCUMENT_CHARACTERS, checked_zip
from seuil.io.sources import OLE_SIGNATURE, text_blocks
from seuil.messages import Message, say

_INLINE_TAGS = ("a", "b", "i", "u", "em", "strong", "span", "font", "sup", "sub", "small", "mark", "abbr")
# The errors of reading any file, as reasons why a document has no text.
_REASON_OF_ERROR = {
    "expands_too_much": "document_too_large",
    "not_text": "document_damaged",
    "wrong_encoding": "document_damaged",
}


def is_document(path: Path) -> bool:
    """Whether a file's name is that of a document."""
    return path.suffix.lower() in _READERS


def extract(path: Path) -> str | Message:
    """A document's words with single spaces between them, or the reason why it has none."""
    try:
        if not path.is_file():
            return say("document_missing")
        if not is_document(path):
            return say("document_format", formats=list(_READERS))
        if path.stat().st_size > DOCUMENT_BYTES:
            return say("document_too_large")
        content = path.read_bytes()
    except (OSError, ValueError) as error:
        return say("document_closed", why=getattr(error, "strerror", None) or str(error))
    return _text_of(content, path.suffix.lower()) if content else say("document_empty")


def _text_of(content: bytes, suffix: str) -> str | Message:
    try:
        text = _READERS[suffix](content)
    except SeuilError as error:
        return say(_REASON_OF_ERROR.get(error.message.code, error.message.code))
    except Exception:  # the parsers of these formats fail in many ways on a damaged file
        return say("document_damaged")
    if len(text) > DOCUMENT_CHARACTERS:
        return say("document_too_large")
    encodable = text.encode(errors="replace").decode()
    words = " ".join(encodable.split())
    if not words:
        return say("document_image" if suffix == ".pdf" else "document_empty")
    return words


def _read_plain(content: bytes) -> str:
    return "".join(text_blocks(io.BytesIO(content), ""))


class _VisibleText(HTMLParser):
    """Collects the text that a browser shows, with a space at each tag that separates words."""

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self.hidden = False

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        self.hidden = tag in ("script", "style")
        if tag not in _INLINE_TAGS:
            self.pieces.append(" ")

    def handle_endtag(self, tag: str) -> None:
        self.hidden = False
        if tag not in _INLINE_TAGS:
            self.pieces.append(" ")

    def handle_data(self, data: str) -> None:
        if not self.hidden:
            self.pieces.append(data)


def _without_markup(html: str) -> str:
    parser = _VisibleText()
    parser.feed(html)
    parser.close()
    return "".join(parser.pieces)


def _read_html(content: bytes) -> str:
    return _without_markup(_read_plain(content))


def _read_mail(content: bytes) -> str:
    """An email's subject, its body, and the text of its attached documents."""
    mail = email.message_from_bytes(content, policy=email.policy.default)
    if any(part.get_content_subtype() in ("encrypted", "pkcs7-mime") for part in mail.walk()):
        raise SeuilError("document_encrypted")
    pieces = [str(mail["subject"] or "")]
    body = mail.get_body(("plain", "html"))
    if body is not None:
        text = body.get_content() if body.get_content_charset() else _read_plain(body.get_payload(decode=True))  # type: ignore[arg-type]
        pieces.append(_without_markup(text) if body.get_content_subtype() == "html" else text)
    for part in mail.walk():
        name = Path(part.get_filename() or "")
        attachment = part.get_payload(decode=True)
        if part is not body and isinstance(attachment, bytes) and is_document(name):
            attached_text = _text_of(attachment, name.suffix.lower())
            if isinstance(attached_text, str):
                pieces.append(attached_text)
    return " ".join(pieces)


def _read_docx(content: bytes) -> str:
    """Every paragraph of a Word document: of the body, tables, text boxes, headers and footers."""
    import docx
    from docx.oxml.ns import qn

    if content.startswith(OLE_SIGNATURE):
        raise SeuilError("document_encrypted")
    checked_zip(io.BytesIO(content), "")
    document = docx.Document(io.BytesIO(content))
    roots = [document.element]
    for relationship in document.part.rels.values():
        if relationship.reltype.endswith(("/header", "/footer")):
            roots.append(relationship.target_part.element)
    text_tag = qn("w:t")
    spacing_tags = [qn("w:p"), qn("w:tab"), qn("w:br")]
    nodes = (node for root in roots for node in root.iter(text_tag, *spacing_tags))
    return "".join((node.text or "") if node.tag == text_tag else " " for node in nodes)


def _read_pdf(content: bytes) -> str:
    import pypdfium2

    pages = []
    length = 0
    with _PDFIUM_LOCK:
        try:
            document = pypdfium2.PdfDocument(content)
        except pypdfium2.PdfiumError as error:
            raise SeuilError("document_encrypted" if "password" in str(error) else "document_damaged") from None
        with document:
            for page in document:
                pages.append(page.get_textpage().get_text_bounded())
                page.close()
                length += len(pages[-1])
                if length > DOCUMENT_CHARACTERS:
                    break
    return " ".join(pages).replace("\x02", "")  # PDFium's mark of a word split across lines


_PDFIUM_LOCK = threading.Lock()  # PDFium must never run in two threads
_READERS: dict[str, Callable[[bytes], str]] = {
    ".txt": _read_plain,
    ".md": _read_plain,
    ".html": _read_html,
    ".htm": _read_html,
    ".eml": _read_mail,
    ".docx": _read_docx,
    ".pdf": _read_pdf,
}
