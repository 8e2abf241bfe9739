"""Which reader a file goes to, and the walk through the files that it holds."""

import io
import mimetypes
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from pkgutil import resolve_name

from seuil.errors import SeuilError
from seuil.io import limits
from seuil.io.extraction.parts import Attachment, Gap, Part, Picture, Piece, Scan
from seuil.io.sources import OLE_SIGNATURE, ZIP_SIGNATURE

PLAIN_SUFFIXES = (".txt", ".md")
PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")

# Readers go by name, so that a format's library is loaded only when a file needs it.
_PLAIN, _HTML, _MAIL = "charsets:read_plain", "web_page:read_html", "mail:read_mail"
_PICTURE, _ARCHIVE, _XML = "pictures:read_picture", "archive:read_zip", "web_page:read_xml"
_READERS = {
    **dict.fromkeys(PLAIN_SUFFIXES, _PLAIN),
    **dict.fromkeys((".html", ".htm", ".xhtml"), _HTML),
    **dict.fromkeys((".eml", ".mht", ".mhtml"), _MAIL),
    ".msg": "outlook:read_msg",
    ".pdf": "pdf:read_pdf",
    **dict.fromkeys((".docx", ".docm"), "word:read_docx"),
    ".doc": "office:read_doc",
    ".rtf": "rtf_and_slides:read_rtf",
    **dict.fromkeys((".odt", ".ods", ".odp"), "open_document:read_open_document"),
    **dict.fromkeys((".pptx", ".pptm", ".ppsx", ".ppt"), "rtf_and_slides:read_slides"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls"), "office:read_workbook"),
    **dict.fromkeys(PICTURE_SUFFIXES, _PICTURE),
}
DOCUMENT_SUFFIXES = frozenset(_READERS)
# Alone these are tables or collections, but attached they are a part of what the sender says.
_READERS_OF_ATTACHMENTS = {
    **_READERS,
    **dict.fromkeys((".csv", ".tsv", ".json", ".log", ".ics"), _PLAIN),
    ".xml": _XML,
    ".zip": _ARCHIVE,
}
_READER_OF_MEDIA_TYPE = {
    "message/rfc822": _MAIL,
    "multipart/signed": _MAIL,
    "application/vnd.ms-outlook": _READERS[".msg"],
}
_ENCRYPTED_PACKAGE = "EncryptedPackage".encode("utf-16-le")  # the stream that holds a locked Office file
_MARKUP = re.compile(rb"(?:\xef\xbb\xbf)?\s*<")
_UNDECODED_SHARE = 0.01  # of a file's characters: a stray byte makes fewer, and French in the wrong charset more
# The errors of reading any file, as reasons why a document has no text.
_REASON_OF_ERROR = {
    "expands_too_much": "document_too_large",
    "not_text": "document_damaged",
    "wrong_encoding": "document_damaged",
}


def read_pieces(content: bytes, suffix: str) -> list[Piece]:
    """A document's texts, scans and gaps in order, with those of all that it holds. Bad content is never an error."""
    pieces = _Walk().file(Attachment(f"document{suffix}", content), 0)
    if sum(len(piece) for piece in pieces if isinstance(piece, str)) > limits.DOCUMENT_CHARACTERS:
        return [Gap("document_too_large")]
    return _within_scan_limit(pieces)


def reason_of(error: BaseException) -> str:
    """The code of the reason for a reader's failure. What is no fault of the document is raised again."""
    if isinstance(error, SeuilError):
        return _REASON_OF_ERROR.get(error.message.code, error.message.code)
    if isinstance(error, RecursionError):
        return "document_too_deep"
    is_rust_panic = type(error).__name__ == "PanicException"  # each library has a class of its own, and hides it
    if isinstance(error, MemoryError | ImportError) or not (isinstance(error, Exception) or is_rust_panic):
        raise error
    return "document_damaged"  # parsers fail in many ways on a damaged file


@dataclass
class _Walk:
    """The reading of one document. Its allowances are shared by all the files in it, however they nest."""

    files_left: int = limits.DOCUMENT_FILES
    bytes_left: int = limits.ATTACHED_BYTES

    def file(self, file: Attachment, depth: int) -> list[Piece]:
        """The pieces of a document or of an attachment."""
        try:
            parts = list(self._parts(file, depth))
        except BaseException as error:
            return [Gap(reason_of(error))]
        characters = sum(len(part.strip()) for part in parts if isinstance(part, str))
        if characters > limits.DOCUMENT_CHARACTERS:
            return [Gap("document_too_large")]
        undecoded = sum(part.count("\ufffd") for part in parts if isinstance(part, str))
        pieces: list[Piece] = [Gap("document_wrong_charset")] if undecoded > _UNDECODED_SHARE * characters else []
        for part in parts:
            if isinstance(part, Attachment):
                pieces += _inside(part.name, self.file(part, depth + 1))
            elif isinstance(part, Picture):
                pieces += _inside(part.name, _scans_of(part, characters))
            else:
                pieces.append(part)
        return pieces

    def _parts(self, file: Attachment, depth: int) -> Iterator[Part]:
        if depth > limits.DOCUMENT_DEPTH:
            raise SeuilError("document_too_deep")
        reader = _reader(file)
        if reader == _PICTURE and depth:
            from seuil.io.extraction.pictures import is_attached_logo

            if is_attached_logo(file.name, file.content):
                return
        if file.content.startswith(ZIP_SIGNATURE):
            archive = limits.checked_zip(io.BytesIO(file.content), "")
            if depth:
                self._spend(0, sum(member.file_size for member in archive.infolist()))
        for part in resolve_name(f"{__package__}.{reader}")(file.content):
            if isinstance(part, Attachment):
                self._spend(1, len(part.content))
            yield part

    def _spend(self, files: int, size: int) -> None:
        self.files_left -= files
        self.bytes_left -= size
        if self.files_left < 0 or self.bytes_left < 0:
            raise SeuilError("document_too_many_files")


def _reader(file: Attachment) -> str:
    """The reader for a file. Office files are told by their content, since programs save them under any such name."""
    content, suffix = file.content, PurePosixPath(file.name).suffix.lower()
    named = _READERS_OF_ATTACHMENTS.get(suffix) or _READER_OF_MEDIA_TYPE.get(file.media_type)
    named = named or _READERS_OF_ATTACHMENTS.get(mimetypes.guess_extension(file.media_type) or "")
    if named in (_PLAIN, _HTML, _XML, _MAIL, _READERS[".msg"]):
        return named
    if content.startswith(OLE_SIGNATURE) and _ENCRYPTED_PACKAGE in content:
        raise SeuilError("document_encrypted")

    from anydoc import format_from_bytes

    if found := _READERS.get(f".{format_from_bytes(content)}"):
        return found
    if content.startswith((b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"GIF8")):
        return _PICTURE
    if suffix in (".doc", ".xls") and _MARKUP.match(content):  # the exports of web applications
        return _HTML
    if suffix in (".doc", ".xls") and b"MIME-Version:" in content[:1_000]:
        return _MAIL
    if named is None and not file.media_type.startswith("text/"):
        raise SeuilError("document_format")
    return named or _PLAIN


def _scans_of(picture: Picture, characters: int) -> list[Piece]:
    """Nothing for a logo or an illustration; otherwise the picture as a scan."""
    from seuil.io.extraction.pictures import holds_content, read_picture

    try:
        return list(read_picture(picture.content)) if holds_content(picture, characters) else []
    except BaseException as error:
        return [Gap(reason_of(error))]


def _inside(name: str, pieces: Iterable[Piece]) -> list[Piece]:
    """An attachment's pieces, as those of the file that holds it."""
    name = name.encode(errors="replace").decode()
    return [piece if isinstance(piece, str) else replace(piece, within=(name, *piece.within)) for piece in pieces]


def _within_scan_limit(pieces: list[Piece]) -> list[Piece]:
    if sum(isinstance(piece, Scan) for piece in pieces) <= limits.SCANNED_PAGES:
        return pieces
    return [*(piece for piece in pieces if not isinstance(piece, Scan)), Gap("document_too_many_scans")]
