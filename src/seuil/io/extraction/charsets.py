"""Bytes to text, in the charset that a mail or a page declares."""

import io

import webencodings

from seuil.io.sources import text_blocks


def plain_text(content: bytes) -> str:
    """Text that declares no charset, read as a table's is."""
    return "".join(text_blocks(io.BytesIO(content), ""))


def declared_text(content: bytes, label: str | None) -> str:
    """Text under a charset's label, as browsers understand labels. One that names no charset counts as none."""
    encoding = webencodings.lookup(label or "")
    if encoding is not None and encoding.name != "replacement":
        return str(webencodings.decode(content, encoding)[0])
    try:
        return content.decode(label or "", errors="replace")  # mail has charsets that the web has not, such as UTF-7
    except (LookupError, ValueError):
        return plain_text(content)


def read_plain(content: bytes) -> list[str]:
    """A text file."""
    return [plain_text(content)]
