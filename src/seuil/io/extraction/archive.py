"""A ZIP archive that is attached to a document."""

import io
import zipfile
from collections.abc import Iterator

from seuil.io.extraction.parts import Attachment, Gap, Part

_ENCRYPTED_FLAG = 1


def read_zip(content: bytes) -> Iterator[Part]:
    """Its files, but for the hidden ones that a system adds."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for member in archive.infolist():
            name = member.filename.rpartition("/")[2].lower()
            if member.is_dir() or name.startswith(".") or name in ("thumbs.db", "desktop.ini"):
                continue
            if member.flag_bits & _ENCRYPTED_FLAG:
                yield Gap("document_encrypted", within=(member.filename,))
            else:
                yield Attachment(member.filename, archive.read(member))
