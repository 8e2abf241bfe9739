"""Internet mail (.eml), and web archives (.mht), which have the same form."""

import base64
import binascii
import email
import email.errors
import email.header
import email.policy
import mimetypes
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from email.message import Message
from typing import cast

from seuil.errors import SeuilError
from seuil.io.extraction.charsets import declared_text
from seuil.io.extraction.parts import Attachment, Gap, Part, Picture
from seuil.io.extraction.web_page import WebPage, html_source

_SAME_WORDS = 0.7  # the share of one version's words that another must have to stand for it
_SUFFIX_OF_MAIL = ".eml"
# Signatures and visiting cards say who wrote, and nothing of what about.
_NO_CONTENT_TYPES = ("pkcs7-signature", "pgp-signature", "pgp-keys", "vcard", "applefile")
_NO_CONTENT_NAMES = (".p7s", ".sig", "signature.asc", ".vcf")
_PGP_MESSAGE = re.compile(r"-----BEGIN PGP MESSAGE-----.*?(?:-----END PGP MESSAGE-----|\Z)", re.S)
_UUENCODED_FILE = re.compile(r"^begin [0-7]{3,4} (\S[^\r\n]*)\r?\n((?:[ -`]*\r?\n)++)(end\b)?", re.M)


@dataclass
class Mail:
    """What a mail of any format holds beside its text."""

    files: list[tuple[Attachment, str]] = field(default_factory=list)  # each with the address that pages show it by
    pages: list[WebPage] = field(default_factory=list)

    def shown(self, html: str) -> str:
        """The text of one of its HTML bodies, whose pictures are noted."""
        self.pages.append(WebPage(html, opens_frames=True))
        return self.pages[-1].whole_text

    def attachments(self) -> Iterator[Part]:
        """Its files, as pictures if the body shows them; and a gap for each large picture that it lacks."""
        sizes = {address: size for page in self.pages for address, size in page.sizes.items()}
        for file, address in self.files:
            if file.media_type.endswith(_NO_CONTENT_TYPES) or file.name.lower().endswith(_NO_CONTENT_NAMES):
                continue
            if address and address in sizes:
                yield Picture(file.name, file.content, in_mail=True, is_shown_small=sizes[address].is_small)
            else:
                yield file
        held = {address for _, address in self.files}
        for address, size in sizes.items():
            if address.startswith("cid:") and address not in held and size.is_large:
                yield Gap("document_picture_missing", within=(address.removeprefix("cid:").partition("@")[0],))
        for page in self.pages:
            yield from (replace(picture, in_mail=True) for picture in page.own_pictures())


def one_version(versions: Iterable[str]) -> str:
    """The text of a body that comes in several forms, the plainest first.

    They should all say the same, but one is often blank or only asks for another mail program. So a form is kept unless
    another has most of its words.
    """
    kept = ""
    for version in versions:
        if not _has_words_of(kept, version):
            kept = version if _has_words_of(version, kept) else f"{kept} {version}"
    return kept


def body_parts(body: str) -> Iterator[Part]:
    """A body's words, apart from what is written in it as code: uuencoded files, and messages encrypted with PGP."""
    words, encrypted = _PGP_MESSAGE.subn(" ", body)
    yield _UUENCODED_FILE.sub(" ", words)
    if encrypted:
        yield Gap("document_encrypted_passage")
    for name, lines, end in _UUENCODED_FILE.findall(words):
        try:
            content = b"".join(binascii.a2b_uu(line) for line in lines.splitlines() if line)
        except binascii.Error:
            yield Gap("document_damaged", within=(name,))
        else:
            yield Attachment(name, content) if end else Gap("document_cut_short", within=(name,))


def read_mail(content: bytes) -> Iterator[Part]:
    """A mail's subject, its body, and its attachments."""
    message = email.message_from_bytes(content.removeprefix(b"\xef\xbb\xbf"), policy=email.policy.default)
    mail = Mail()
    yield _subject(message)
    yield from body_parts(_body(message, mail))
    yield from mail.attachments()
    if any(isinstance(defect, email.errors.CloseBoundaryNotFoundDefect) for defect in message.defects):
        yield Gap("document_cut_short")


def _subject(message: Message) -> str:
    """The subject, whose words each declare their charset by the same labels as a body."""
    raw = next((value for name, value in message.raw_items() if name.lower() == "subject"), "")
    line = b"".join(raw.encode(errors="surrogateescape").splitlines()).decode("latin-1")  # a character for each byte
    try:
        words = email.header.decode_header(line)
    except email.errors.HeaderParseError:
        return line
    return "".join(declared_text(own.encode("latin-1") if isinstance(own, str) else own, label) for own, label in words)


def _body(part: Message, mail: Mail) -> str:
    """The text that a part adds to the body. Its files go to `mail`, whichever form of the body they come with."""
    kind, subtype = part.get_content_maintype(), part.get_content_subtype()
    if subtype == "encrypted" or subtype.endswith("pkcs7-mime"):
        raise SeuilError("document_encrypted")
    if kind == "multipart" and part.is_multipart():
        texts = [_body(child, mail) for child in _children(part)]
        return one_version(texts) if subtype == "alternative" else " ".join(texts)
    if kind == "message" and subtype.endswith(("-status", "-notification", "-report")):  # a receipt: headers alone
        return " ".join(map(str, _children(part)))
    is_file = part.get_content_disposition() == "attachment" or part.get_filename()
    if is_file or kind not in ("text", "multipart"):
        mail.files.append((_attachment(part, len(mail.files) + 1), _address(part)))
        return ""
    if subtype == "html":
        return mail.shown(html_source(_content(part), part.get_content_charset()))
    if subtype in ("calendar", "css", "x-amp-html", "watch-html") or subtype.endswith(_NO_CONTENT_TYPES):
        return ""  # for programs: an invitation, for one, is also told in words
    return declared_text(_content(part), part.get_content_charset())


def _attachment(part: Message, number: int) -> Attachment:
    media_type, content = part.get_content_type(), _content(part)
    is_mail = media_type in ("message/rfc822", "message/global")
    suffix = _SUFFIX_OF_MAIL if is_mail else mimetypes.guess_extension(media_type) or ""
    name = part.get_filename() or f"attachment{number}{suffix}"
    if is_mail and not name.lower().endswith(_SUFFIX_OF_MAIL):  # it is named after its subject
        name += _SUFFIX_OF_MAIL
    if part.get_content_maintype() == "text" and (charset := part.get_content_charset()):
        # With a byte-order mark, which prevails over whatever the text itself declares.
        content = declared_text(content, charset).encode("utf-8-sig", errors="replace")
    return Attachment(name, content, media_type)


def _content(part: Message) -> bytes:
    if not part.is_multipart():
        return cast(bytes, part.get_payload(decode=True) or b"")
    as_it_came = email.policy.default.clone(refold_source="none")
    content = b"".join(child.as_bytes(policy=as_it_came) for child in _children(part))
    is_base64 = str(part["content-transfer-encoding"]).strip().lower() == "base64"  # forbidden for a mail, but done
    return base64.b64decode(content) if is_base64 else content


def _children(part: Message) -> list[Message]:
    return cast(list[Message], part.get_payload())


def _address(part: Message) -> str:
    """What an HTML body calls a part, to show it."""
    if identifier := str(part["content-id"] or "").strip("<> "):
        return f"cid:{identifier}"
    return str(part["content-location"] or "")


def _has_words_of(text: str, other: str) -> bool:
    own, wanted = (set(re.findall(r"\w+", words.casefold())) for words in (text, other))
    return len(own & wanted) >= _SAME_WORDS * len(wanted)
