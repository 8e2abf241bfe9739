"""What office-oxide leaves out of the files of Office 97, read as [MS-DOC] and [MS-XLS] describe."""

import io
import re
import struct
from collections.abc import Iterator

import olefile

_FORM_FIELD = re.compile(rb"\x44\x00.{62}\xff{4}", re.S)  # the header of a field's data, then the version of FFData
_DROP_DOWN, _NO_CHOICE = 2, 25
_HEADER, _FOOTER, _CONTINUE, _OBJECT, _OBJECT_TEXT = 0x14, 0x15, 0x3C, 0x5D, 0x1B6  # kinds of record in a workbook
_COMMENT = b"\x19\x00"  # the kind of object whose text the library does read
_HEADER_CODE = re.compile(r'&(?:"[^"]*"|K\w{6}|\d+|[A-Z])')  # a font, a colour, a size, or a field such as the page


def drop_down_choices(content: bytes) -> Iterator[str]:
    """The entry that each drop-down list of a Word document shows."""
    data = _stream(content, "Data")
    for found in _FORM_FIELD.finditer(data):
        try:
            yield _choice(data, found.end())
        except (struct.error, IndexError):  # an empty list, or bytes of a picture that look like a field
            continue


def sheet_margins_and_boxes(content: bytes) -> Iterator[str]:
    """The page headers and footers of a workbook's sheets, and the text of their boxes and shapes."""
    is_comment, characters_left = False, 0
    for kind, record in _records(_stream(content, "Workbook")):
        if kind in (_HEADER, _FOOTER):
            yield _HEADER_CODE.sub(" ", _characters(record[2:]))
        elif kind == _OBJECT:
            is_comment = record[4:6] == _COMMENT
        elif kind == _OBJECT_TEXT and not is_comment:
            characters_left = int.from_bytes(record[10:12], "little")
        elif kind == _CONTINUE and characters_left > 0:
            text = _characters(record)
            characters_left -= len(text.encode("utf-16-le")) // 2
            yield text


def _choice(data: bytes, start: int) -> str:
    (bits,) = struct.unpack_from("<H", data, start)
    if bits & 0b11 != _DROP_DOWN:
        return ""
    _, end = _counted_text(data, start + 6)  # its name
    (default,) = struct.unpack_from("<H", data, end + 2)
    end += 4
    for _ in range(5):  # its format, two texts of help and two macros, each with a closing zero
        end = _counted_text(data, end)[1] + 2
    mark, count = struct.unpack_from("<HH", data, end)
    chosen: int = bits >> 2 & 0b11111
    entries, end = [], end + 6
    for _ in range(min(count, _NO_CHOICE) if mark == 0xFFFF else 0):
        entry, end = _counted_text(data, end)
        entries.append(entry)
    return entries[int(default) if chosen == _NO_CHOICE else chosen]


def _counted_text(data: bytes, start: int) -> tuple[str, int]:
    """UTF-16 after the count of its characters; and where it ends."""
    end = start + 2 + 2 * struct.unpack_from("<H", data, start)[0]
    return data[start + 2 : end].decode("utf-16-le", errors="replace"), end


def _characters(flagged: bytes) -> str:
    """A workbook's text, whose first byte says whether each character takes two bytes or one."""
    is_wide = bool(flagged) and flagged[0] & 1
    return flagged[1:].decode("utf-16-le" if is_wide else "latin-1", errors="replace")


def _records(stream: bytes) -> Iterator[tuple[int, bytes]]:
    start = 0
    while start + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, start)
        yield kind, stream[start + 4 : start + 4 + size]
        start += 4 + size


def _stream(content: bytes, name: str) -> bytes:
    with olefile.OleFileIO(io.BytesIO(content)) as file:
        return bytes(file.openstream(name).read()) if file.exists(name) else b""
