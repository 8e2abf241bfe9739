"""From what a user names (a file, a glob, a folder or `-`) to files, and from a file to its bytes and its text."""

import codecs
import glob
import gzip
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, cast

from seuil.errors import SeuilError, suggest
from seuil.io.limits import check_expansion

STANDARD_INPUT = Path("-")
BLOCK_BYTES = 1 << 22
_TABLES = (".csv", ".tsv", ".tab", ".xlsx", ".xlsm", ".parquet", ".pq", ".json", ".jsonl", ".ndjson", ".gz")
_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx", "icon\r")


def source_name(path: Path) -> str:
    """What messages call a file."""
    return "stdin" if path == STANDARD_INPUT else str(path)


def named_files(path: Path) -> list[Path]:
    """The file itself, or the visible files under a folder or matched by a glob, in the order of their names."""
    if path == STANDARD_INPUT or os.path.exists(path):  # noqa: PTH110  (it does not raise on a name that is too long)
        return list(_walk(path, set())) if path.is_dir() else [path]
    matches = [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]  # noqa: PTH207
    found = [file for match in matches if _visible(match.name) for file in named_files(match)]
    if not found:
        near = suggest(path.name, (other.name for other in path.parent.glob("*")))
        raise SeuilError("missing_file", path=path, hint=near if near.code == "did_you_mean" else "")
    return list(dict.fromkeys(found))


def is_table(path: Path) -> bool:
    """Whether a file's name is that of a table."""
    return path.suffix.lower() in _TABLES


def table_parts(path: Path) -> tuple[list[Path], list[Path]]:
    """The files that make a table, and the others that a folder holds. Spark's `_SUCCESS` and its kin are neither."""
    files = named_files(path)
    if files == [path]:
        return files, []
    files = [
        f for f in files if not any(p[0] == "_" for p in (f.relative_to(path).parts if path.is_dir() else [f.name]))
    ]
    parts = [file for file in files if is_table(file) or not path.is_dir()]
    if not parts:
        raise SeuilError("no_table_in_folder", path=path)
    return parts, sorted(set(files) - set(parts))


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """A file's content, decompressed and seekable."""
    source = source_name(path)
    try:
        with ExitStack() as stack:
            file: IO[bytes] = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
            if path == STANDARD_INPUT or not path.is_file():
                shutil.copyfileobj(file, copy := stack.enter_context(tempfile.TemporaryFile()))
                file = copy
            if start_of(file).startswith(b"\x1f\x8b"):
                packed = os.fstat(file.fileno()).st_size
                file = cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb"))
                while file.read(BLOCK_BYTES):
                    check_expansion(packed, file.tell(), source)
            if not start_of(file):
                raise SeuilError("empty_file", source=source)
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise SeuilError("damaged_file", source=source, kind="gzip") from None
    except OSError as error:
        raise SeuilError("cannot_read", path=source, why=error.strerror or str(error)) from None


def start_of(file: IO[bytes]) -> bytes:
    """The first bytes, with the file left rewound."""
    file.seek(0)
    start = file.read(8)
    file.seek(0)
    return start


def texts(file: IO[bytes], source: str, encoding: str | None = None) -> Iterator[str]:
    """A file's text, a block at a time. ASCII is the same in every encoding, so the first other block decides."""
    decoder, first = None, True
    try:
        while block := file.read(BLOCK_BYTES):
            while block[-1] > 127 and len(block) < BLOCK_BYTES + 4096 and (more := file.read(2)):
                block += more  # to the end of a character
            if not encoding and (not block.isascii() or b"\0" in block):
                encoding = _encoding_of(block, source)
            decoder = decoder or (encoding and codecs.getincrementaldecoder(encoding)())
            text = decoder.decode(block) if decoder else block.decode()
            if "\0" in text:
                raise SeuilError("not_text", source=source)
            yield text.removeprefix("\ufeff") if first else text
            first = False
        if decoder:
            decoder.decode(b"", final=True)
    except (LookupError, UnicodeError, TypeError, AssertionError):  # the last two, from codecs that are not for text
        raise SeuilError("wrong_encoding", source=source, encoding=encoding) from None


def _encoding_of(content: bytes, source: str) -> str:
    from charset_normalizer import from_bytes

    # Codes and figures look like noise in any encoding, so of those that decode, UTF-8 is believed first.
    wide = 2 * max(content.count(b"\n\0"), content.count(b"\0\n")) > content.count(b"\n")
    possible = ["utf_16", *(["utf_16_le", "utf_16_be"] if wide else ["utf_8", "cp1252"])]
    if not (matches := from_bytes(content, cp_isolation=possible, threshold=9)):
        raise SeuilError("not_text", source=source)
    return min(matches, key=lambda match: (match.encoding != "utf_8", match)).encoding


def _visible(name: str) -> bool:
    return not name.startswith((".", "~$")) and not name.endswith("~") and name.lower() not in _CLUTTER


def _walk(folder: Path, above: set[Path]) -> Iterator[Path]:
    try:
        entries = sorted(entry for entry in folder.iterdir() if _visible(entry.name))
    except OSError as error:
        raise SeuilError("cannot_read", path=folder, why=error.strerror) from None
    above = above | {folder.resolve()}
    for entry in entries:
        if not entry.is_dir():
            yield entry
        elif entry.resolve() not in above:
            yield from _walk(entry, above)
