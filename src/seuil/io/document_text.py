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
from seuil.io.sources import texts
from seuil.messages import Message, say

_INLINE = ("a", "b", "i", "u", "em", "strong", "span", "font", "sup", "sub", "small", "mark", "abbr")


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
        renamed = {
            "expands_too_much": "document_too_large",
            "not_text": "document_damaged",
            "wrong_encoding": "document_damaged",
        }
        return say(renamed.get(error.message.code, error.message.code))
    except Exception:  # the parsers of these formats fail in many ways on a damaged file
        return say("document_damaged")
    if len(text) > DOCUMENT_CHARACTERS:
        return say("document_too_large")
    words = " ".join(text.encode(errors="replace").decode().split())
    return words or say("document_image" if suffix == ".pdf" else "document_empty")


def _plain(content: bytes) -> str:
    return "".join(texts(io.BytesIO(content), ""))


class _Page(HTMLParser):
    def __init__(self, markup: str) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self.hidden = False
        self.feed(markup)
        self.close()

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        self.hidden = tag in ("script", "style")
        self.pieces.append(" " * (tag not in _INLINE))

    def handle_endtag(self, tag: str) -> None:
        self.hidden = False
        self.pieces.append(" " * (tag not in _INLINE))

    def handle_data(self, data: str) -> None:
        self.pieces.append("" if self.hidden else data)


def _html(content: bytes) -> str:
    return "".join(_Page(_plain(content)).pieces)


def _mail(content: bytes) -> str:
    """The subject, the body, and the text of attached documents."""
    mail = email.message_from_bytes(content, policy=email.policy.default)
    if any(part.get_content_subtype() in ("encrypted", "pkcs7-mime") for part in mail.walk()):
        raise SeuilError("document_encrypted")
    pieces = [str(mail["subject"] or "")]
    if (body := mail.get_body(("plain", "html"))) is not None:
        text = body.get_content() if body.get_content_charset() else _plain(body.get_payload(decode=True))  # type: ignore[arg-type]
        pieces.append("".join(_Page(text).pieces) if body.get_content_subtype() == "html" else text)
    for part in mail.walk():
        name, attached = Path(part.get_filename() or ""), part.get_payload(decode=True)
        if part is not body and isinstance(attached, bytes) and is_document(name):
            pieces += [found] if isinstance(found := _text_of(attached, name.suffix.lower()), str) else []
    return " ".join(pieces)


def _word(content: bytes) -> str:
    """Every paragraph: of the body, tables, text boxes, headers and footers."""
    import docx
    from docx.oxml.ns import qn

    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise SeuilError("document_encrypted")
    checked_zip(io.BytesIO(content), "")
    document = docx.Document(io.BytesIO(content))
    margins = [r.target_part for r in document.part.rels.values() if r.reltype.endswith(("/header", "/footer"))]
    roots = [document.element, *(part.element for part in margins)]
    marks = list(map(qn, ("w:t", "w:p", "w:tab", "w:br")))
    return "".join((node.text or "") if node.tag == marks[0] else " " for root in roots for node in root.iter(*marks))


def _pdf(content: bytes) -> str:
    import pypdfium2

    pages, length = [], 0
    with _PDFIUM:
        try:
            document = pypdfium2.PdfDocument(content)
        except pypdfium2.PdfiumError as error:
            raise SeuilError("document_encrypted" if "password" in str(error) else "document_damaged") from None
        with document:
            for page in document:
                pages.append(page.get_textpage().get_text_bounded())
                page.close()
                if (length := length + len(pages[-1])) > DOCUMENT_CHARACTERS:
                    break
    return " ".join(pages).replace("\x02", "")  # PDFium's mark of a word split across lines


_PDFIUM = threading.Lock()  # it must never run in two threads
_READERS: dict[str, Callable[[bytes], str]] = {
    ".txt": _plain,
    ".md": _plain,
    ".html": _html,
    ".htm": _html,
    ".eml": _mail,
    ".docx": _word,
    ".pdf": _pdf,
}
