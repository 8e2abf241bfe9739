"""Outlook's messages (.msg): a compound file with a stream for each property, as [MS-OXMSG] describes."""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import compressed_rtf
import olefile

from seuil.errors import SeuilError
from seuil.io.extraction.charsets import declared_text
from seuil.io.extraction.mail import Mail, body_parts, one_version
from seuil.io.extraction.parts import Attachment, Gap, Part, Scan
from seuil.io.extraction.rtf_and_slides import read_rtf
from seuil.io.extraction.web_page import html_source
from seuil.io.limits import DOCUMENT_DEPTH

# Properties of a message, then of an attachment.
_CLASS, _SUBJECT, _BODY, _RTF_BODY, _HTML_BODY = 0x001A, 0x0037, 0x1000, 0x1009, 0x1013
_HTML_CODE_PAGE, _CODE_PAGE = 0x3FDE, 0x3FFD
_DISPLAY_NAME, _DATA, _SHORT_NAME, _LONG_NAME, _MEDIA_TYPE, _CONTENT_ID = 0x3001, 0x3701, 0x3704, 0x3707, 0x370E, 0x3712
# Their types.
_INTEGER, _OBJECT, _NARROW_TEXT, _WIDE_TEXT, _BYTES = 0x0003, 0x000D, 0x001E, 0x001F, 0x0102

_FIXED_PROPERTIES = "__properties_version1.0"
_PICTURE_TAG = re.compile(r"<img\s[^<>]*>", re.I)
_ATTACHMENT_PREFIX = "__attach_version1.0_"
# The code pages whose label is not `cp` and their number.
_CHARSETS = {
    **{28590 + part: f"iso-8859-{part}" for part in range(1, 16)},
    **{874: "windows-874", 20127: "ascii", 20866: "koi8-r", 21866: "koi8-u", 38598: "iso-8859-8", 65001: "utf-8"},
    **{50220: "iso-2022-jp", 51932: "euc-jp", 51949: "euc-kr", 54936: "gb18030"},
}


@dataclass(frozen=True)
class _Storage:
    """A message or an attachment: a folder of the compound file."""

    file: Any
    path: tuple[str, ...] = ()
    charset: str | None = None  # of its narrow text

    def child(self, name: str) -> "_Storage":
        return replace(self, path=(*self.path, name))

    def stream(self, name: str) -> bytes | None:
        path = [*self.path, name]
        return self.file.openstream(path).read() if self.file.get_type(path) == olefile.STGTY_STREAM else None

    def content(self, tag: int) -> bytes | None:
        return self.stream(_name(tag, _BYTES))

    def text(self, tag: int) -> str:
        if wide := self.stream(_name(tag, _WIDE_TEXT)):
            return wide.decode("utf-16-le", errors="replace").rstrip("\0")
        return declared_text((self.stream(_name(tag, _NARROW_TEXT)) or b"").rstrip(b"\0"), self.charset)

    def charset_in(self, tag: int) -> str | None:
        """The label of the code page that a message's property names."""
        header_bytes = 24 if self.path else 32
        entries = (self.stream(_FIXED_PROPERTIES) or b"")[header_bytes:]
        for kind, own_tag, code_page in struct.iter_unpack("<HH4xI4x", entries[: len(entries) // 16 * 16]):
            if (own_tag, kind) == (tag, _INTEGER):
                return _CHARSETS.get(code_page, f"cp{code_page}")
        return None

    def attachments(self) -> list["_Storage"]:
        folders = self.file.listdir(streams=False, storages=True)
        names = [folder[-1] for folder in folders if tuple(folder[:-1]) == self.path]
        return [self.child(name) for name in sorted(names) if name.startswith(_ATTACHMENT_PREFIX)]


def read_msg(content: bytes) -> Iterator[Part]:
    """A message's subject, its body, and its attachments."""
    with olefile.OleFileIO(io.BytesIO(content), raise_defects=olefile.DEFECT_INCORRECT) as file:
        if not file.exists(_FIXED_PROPERTIES):
            raise SeuilError("document_damaged")
        yield from _message(_Storage(file), 0)


def _message(message: _Storage, depth: int) -> Iterator[Part]:
    message = replace(message, charset=message.charset_in(_CODE_PAGE) or message.charset_in(_HTML_CODE_PAGE))
    if message.text(_CLASS).lower() == "ipm.note.smime":
        yield Gap("document_encrypted")
        return
    mail = Mail()
    html = html_source(message.content(_HTML_BODY) or b"", message.charset_in(_HTML_CODE_PAGE))
    body = one_version([message.text(_BODY), mail.shown(html or message.text(_HTML_BODY))])
    yield message.text(_SUBJECT)
    yield from body_parts(body)
    if not html and (packed := message.content(_RTF_BODY)):
        rtf = compressed_rtf.decompress(packed)
        mail.shown(" ".join(_PICTURE_TAG.findall(rtf.decode("latin-1"))))  # Outlook wraps an HTML body in RTF
        if not body.strip():
            yield from read_rtf(rtf)

    for number, attached in enumerate(message.attachments(), start=1):
        names = (attached.text(tag) for tag in (_LONG_NAME, _SHORT_NAME, _DISPLAY_NAME))
        name = next(filter(None, names), f"attachment{number}")
        content, inner = attached.content(_DATA), attached.child(_name(_DATA, _OBJECT))
        if content is not None:
            file = Attachment(name, content, attached.text(_MEDIA_TYPE).lower())
            identifier = attached.text(_CONTENT_ID).strip("<>")
            mail.files.append((file, identifier and f"cid:{identifier}"))
        elif inner.stream(_FIXED_PROPERTIES) is None:
            yield Gap("document_not_included", within=(name,))
        elif depth >= DOCUMENT_DEPTH:
            yield Gap("document_too_deep", within=(name,))
        else:
            for part in _message(inner, depth + 1):
                yield replace(part, within=(name, *part.within)) if isinstance(part, Gap | Scan) else part
    yield from mail.attachments()


def _name(tag: int, kind: int) -> str:
    return f"__substg1.0_{tag:04X}{kind:04X}"
