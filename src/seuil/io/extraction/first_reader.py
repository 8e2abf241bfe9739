"""The text that the first release took from a document, with the parts that it lost or doubled.

Its models know the documents that they learnt by a hash of that text. It serves to recognise those, never to decide.
"""

import email
import email.policy
import io
from collections.abc import Callable
from pathlib import PurePath

from seuil.io.extraction.charsets import plain_text
from seuil.io.extraction.web_page import WebPage
from seuil.io.limits import DOCUMENT_CHARACTERS, checked_zip


def first_text(content: bytes, suffix: str) -> str | None:
    """A document's words with single spaces between them; None if that release could not read it."""
    try:
        text = _READERS[suffix](content)
    except Exception:  # another format, or one of the many ways in which parsers fail on a damaged file
        return None
    if len(text) > DOCUMENT_CHARACTERS:
        return None
    return " ".join(text.encode(errors="replace").decode().split()) or None


def _html(content: bytes) -> str:
    return WebPage(plain_text(content)).text


def _mail(content: bytes) -> str:
    mail = email.message_from_bytes(content, policy=email.policy.default)
    texts = [str(mail["subject"] or "")]
    body = mail.get_body(("plain", "html"))
    if body is not None:
        text = body.get_content() if body.get_content_charset() else plain_text(body.get_payload(decode=True))  # type: ignore[arg-type]
        texts.append(WebPage(text).text if body.get_content_subtype() == "html" else text)
    for part in mail.walk():
        attached = part.get_payload(decode=True)
        if part is not body and isinstance(attached, bytes):
            texts.append(first_text(attached, PurePath(part.get_filename() or "").suffix.lower()) or "")
    return " ".join(texts)


def _docx(content: bytes) -> str:
    import docx
    from docx.oxml.ns import qn

    checked_zip(io.BytesIO(content), "")
    document = docx.Document(io.BytesIO(content))
    margins = [link for link in document.part.rels.values() if link.reltype.endswith(("/header", "/footer"))]
    roots = [document.element, *(link.target_part.element for link in margins)]
    nodes = (node for root in roots for node in root.iter(*map(qn, ("w:t", "w:p", "w:tab", "w:br"))))
    return "".join((node.text or "") if node.tag == qn("w:t") else " " for node in nodes)


def _pdf(content: bytes) -> str:
    from seuil.io.extraction.pdf import printed_text

    return printed_text(content)


_READERS: dict[str, Callable[[bytes], str]] = {
    ".txt": plain_text,
    ".md": plain_text,
    ".html": _html,
    ".htm": _html,
    ".eml": _mail,
    ".docx": _docx,
    ".pdf": _pdf,
}
