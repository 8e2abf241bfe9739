"""RTF and PowerPoint's slides, which anydoc parses. Its `to_document` works on this machine, with no network."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

import anydoc

from seuil.errors import SeuilError
from seuil.io.extraction.embedded import embedded_files
from seuil.io.extraction.parts import Gap, Part, Picture
from seuil.io.sources import OLE_SIGNATURE

# anydoc leaves out an RTF's headers, footers and comments, and keeps what a reviser struck out.
_ASIDE = re.compile(rb"(?<=\{)(?:\\(?:header|footer)[lrf]?|\\\*\\annotation)\b")
_DELETED_RUN = re.compile(rb"(?<!\\)\\deleted\b(?:\\.|[^{}\\])*+", re.S)
_FIELD_INSTRUCTION = re.compile(rb"\{\\field\b(?:(?!\{\\field\b|\\fldrslt).)*+", re.S)
_LIST_ENTRY = re.compile(rb"\{\\\*\\ffl\b ?((?:\\.|[^{}\\])*+)\}", re.S)
_CHOICE = re.compile(rb"\\ff(res|defres)(\d{1,2})")
_EMBEDDED_DOCUMENT = re.compile(rb"\\objclass (?:Acro|Package|Word|Excel|PowerPoint)")


def read_rtf(content: bytes) -> Iterator[Part]:
    """The text of the body, tables, text boxes, headers, footers, notes and comments; and the pictures."""
    shown = _DELETED_RUN.sub(b"", _ASIDE.sub(rb"\\line ", content))
    yield from _read(_FIELD_INSTRUCTION.sub(_with_chosen_entry, shown), "rtf")
    if _EMBEDDED_DOCUMENT.search(content):
        yield Gap("document_embedded_object")
    if not content.rstrip(b"\0 \r\n").endswith(b"}"):
        yield Gap("document_cut_short")


def read_slides(content: bytes) -> Iterator[Part]:
    """All the slides, with the speaker's notes; and their pictures and embedded files."""
    yield from _read(content, "ppt" if content.startswith(OLE_SIGNATURE) else "pptx")
    yield from embedded_files(content)


def _with_chosen_entry(field: re.Match[bytes]) -> bytes:
    """The start of a field, after the entry that it shows if it is a drop-down list."""
    entries = _LIST_ENTRY.findall(field[0])
    choices = {kind: int(index) for kind, index in _CHOICE.findall(field[0])}
    for index in (choices.get(b"res"), choices.get(b"defres", 0)):  # a choice past the end stands for the default
        if index is not None and index < len(entries):
            return b"{ %s }%s" % (entries[index], field[0])
    return field[0]


def _read(content: bytes, kind: Literal["rtf", "ppt", "pptx"]) -> Iterator[Part]:
    try:
        document = anydoc.to_document(content, kind)
    except anydoc.ResourceLimitError:
        raise SeuilError("document_too_large") from None
    except anydoc.EncryptedError:
        raise SeuilError("document_encrypted") from None
    yield from _blocks(document.blocks)
    for note in document.notes:
        yield from _blocks(note.blocks)
    for number, asset in enumerate(document.assets, start=1):
        yield Picture(f"image{number}", asset.data)


def _blocks(blocks: Iterable[anydoc.Block]) -> Iterator[str]:
    for block in blocks:
        yield block.text or _inline_text(block.content or ())
        yield from _blocks(block.blocks or ())
        for item in block.list.items if block.list else ():
            yield from _blocks(item.blocks)
        for row in block.table.grid if block.table else ():
            for slot in row:
                yield from _blocks(slot.cell.blocks if slot.cell else ())


def _inline_text(inlines: Iterable[anydoc.Inline]) -> str:
    return "".join(
        " " if inline.kind == "line_break" else inline.text or _inline_text(inline.content or ()) for inline in inlines
    )
