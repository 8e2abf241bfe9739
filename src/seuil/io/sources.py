"""From what a user names (a file, a glob, a folder or `-`) to files, and from a file to its bytes and its text."""

import codecs
import glob
import gzip
import io
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, cast

from seuil.errors import SeuilError, suggest, write_error
from seuil.io.limits import CELL_CHARACTERS, check_expansion
from seuil.io.text_spans import SpanFile
from seuil.messages import say
from seuil.persistence.overwrite_guard import note_input

STANDARD_INPUT = Path("-")
BLOCK_BYTES = 1 << 22
OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"  # starts Office files that are encrypted, or in the formats from before 2007
ZIP_SIGNATURE = b"PK\x03\x04"
_GZIP_SIGNATURE = b"\x1f\x8b"
_MAX_OVERRUN_BYTES = 4096  # read past a block's end, to finish a character
_TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".tab", ".xlsx", ".xlsm", ".xls", ".ods"),
    *(".parquet", ".parq", ".pq", ".json", ".jsonl", ".ndjson", ".arff", ".gz"),
)
_SIGN_OF_BINARY = re.compile("[\x01-\x08\x0e-\x19]|\0{512}")  # control characters, or a disk's sector of zeros
_CHARACTERS_PER_NUL = 5  # at least, in text with stray ones; UTF-16 and UTF-32 have more, when they are misread
_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx", "icon\r")


def source_name(path: Path) -> str:
    """What messages call a file."""
    return "stdin" if path == STANDARD_INPUT else str(path)


def named_files(path: Path) -> list[Path]:
    """The file itself, or the visible files under a folder or matched by a glob, in the order of their names."""
    if path == STANDARD_INPUT or os.path.exists(path):  # noqa: PTH110  (it does not raise on a name that is too long)
        return list(_walk(path, set())) if path.is_dir() else [path]
    matches = [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]  # noqa: PTH207
    found = [file for match in matches if _is_visible(match.name) for file in named_files(match)]
    if not found:
        hint = suggest(path.name, (other.name for other in path.parent.glob("*")))
        raise SeuilError("missing_file", path=path, hint=hint if hint.code == "did_you_mean" else "")
    return list(dict.fromkeys(found))


def is_table(path: Path) -> bool:
    """Whether a file's name is that of a table."""
    return path.suffix.lower() in _TABLE_SUFFIXES


def table_parts(path: Path) -> tuple[list[Path], list[Path]]:
    """The files that make a table, and the others that a folder holds. Spark's `_SUCCESS` and its kin are neither."""
    files = named_files(path)
    if files == [path]:
        return files, []
    if path.is_dir():
        files = [file for file in files if not any(map(_is_metadata, file.relative_to(path).parts))]
        parts = [file for file in files if is_table(file) or _is_unnamed_parquet(file)]
    else:
        files = [file for file in files if not file.name.startswith("_")]
        parts = files
    if not parts:
        raise SeuilError("no_table_in_folder", path=path)
    return parts, sorted(set(files) - set(parts))


def is_parquet(start: bytes) -> bool:
    """Whether a file's first bytes are Parquet's. Text can start with the same letters, but goes on with more text."""
    return start.startswith((b"PAR1", b"PARE")) and (start[4:5] < b"\t" or b"\r" < start[4:5] < b" ")


def _is_metadata(name: str) -> bool:
    """Whether a file or a folder is one of Spark's own. A column's folder, such as `_year=2024`, is not."""
    return name.startswith("_") and "=" not in name


def _is_unnamed_parquet(path: Path) -> bool:
    """Whether a file is Parquet although its name has no extension, as Hive's `000000_0` has none."""
    if path.suffix or not path.is_file():
        return False
    with suppress(OSError), path.open("rb") as file:
        return is_parquet(start_of(file))
    return False


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """A file's content, decompressed and seekable."""
    source = source_name(path)
    note_input(Path("/dev/stdin") if path == STANDARD_INPUT else path)
    try:
        with ExitStack() as stack:
            file: IO[bytes] = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb"))
            if path == STANDARD_INPUT or not path.is_file():  # a pipe cannot be rewound
                file = stack.enter_context(_copy_of(file))
            if start_of(file).startswith(_GZIP_SIGNATURE):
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


@contextmanager
def writing_temporary_files() -> Iterator[None]:
    """Around writes to the system's temporary folder: name that folder if they fail."""
    try:
        yield
    except OSError as error:
        raise write_error(say("temporary_files", folder=tempfile.tempdir or "TMPDIR"), error) from None


def _copy_of(stream: IO[bytes]) -> IO[bytes]:
    """What a stream gives, in a temporary file."""
    with writing_temporary_files(), ExitStack() as on_failure:
        copy = on_failure.enter_context(tempfile.TemporaryFile())
        shutil.copyfileobj(stream, copy)
        copy.flush()
        on_failure.pop_all()
    return copy


def start_of(file: IO[bytes]) -> bytes:
    """A file's first bytes. The file is left rewound."""
    file.seek(0)
    start = file.read(8)
    file.seek(0)
    return start


def line_blocks(blocks: Iterable[str], source: str) -> Iterator[list[str]]:
    """Blocks of text as lists of whole lines, without their ends."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    unfinished, count = "", 0
    for block in blocks:
        *lines, unfinished = (unfinished + newlines.decode(block)).split("\n")
        count += len(lines)
        if len(unfinished) > CELL_CHARACTERS:
            raise SeuilError("row_too_long", source=source, line=count + 1, most=CELL_CHARACTERS)
        yield lines
    yield [unfinished]


def text_blocks(file: IO[bytes] | SpanFile, source: str, encoding: str | None = None) -> Iterator[str]:
    """A file's text, a block at a time. ASCII is the same in every encoding, so the first other block decides."""
    decoder = None
    is_first = True
    try:
        while block := _read_block(file):
            if not encoding and (not block.isascii() or b"\0" in block):
                encoding = _detect_encoding(block, source)
            if encoding and decoder is None:
                decoder = codecs.getincrementaldecoder(encoding)()
            text = decoder.decode(block) if decoder else block.decode()
            if "\0" in text and _is_binary(text):
                raise SeuilError("not_text", source=source)
            yield text.removeprefix("\ufeff") if is_first else text
            is_first = False
        if decoder:
            decoder.decode(b"", final=True)
    except (LookupError, UnicodeError, TypeError, AssertionError):  # the last two, from codecs that are not for text
        raise SeuilError("wrong_encoding", source=source, encoding=encoding) from None


def _is_binary(text: str) -> bool:
    """Whether a text's NULs are more than the stray ones that databases leave in cells."""
    return bool(_SIGN_OF_BINARY.search(text)) or _CHARACTERS_PER_NUL * (len(re.findall("\0+", text)) - 1) > len(text)


def _read_block(file: IO[bytes] | SpanFile) -> bytes:
    """A file's next block, read on to an ASCII byte so that it does not end inside a character."""
    block = file.read(BLOCK_BYTES)
    while not block[-1:].isascii() and len(block) < BLOCK_BYTES + _MAX_OVERRUN_BYTES:
        more = file.read(2)
        if not more:
            break
        block += more
    return block


def _detect_encoding(content: bytes, source: str) -> str:
    import chardet

    wide_newlines = max(content.count(b"\n\0"), content.count(b"\0\n"))
    is_wide = 2 * wide_newlines > content.count(b"\n")
    candidates = ["utf-16", "utf-16-le", "utf-16-be"] if is_wide else ["utf-16", "utf-8", "utf-8-sig", "cp1252"]
    # NULs would pass for binary content, which `text_blocks` judges by itself.
    sample = content if is_wide else content.replace(b"\0", b"")
    found = chardet.detect(
        sample, max_bytes=len(content), include_encodings=candidates, no_match_encoding=candidates[-1]
    )
    if found["encoding"] is None:
        raise SeuilError("not_text", source=source)
    return found["encoding"]


def _is_visible(name: str) -> bool:
    return not name.startswith((".", "~$")) and not name.endswith("~") and name.lower() not in _SYSTEM_FILES


def _walk(folder: Path, ancestors: set[Path]) -> Iterator[Path]:
    """The visible files under a folder. A link back to one of its `ancestors` is not followed."""
    try:
        entries = sorted(entry for entry in folder.iterdir() if _is_visible(entry.name))
    except OSError as error:
        raise SeuilError("cannot_read", path=folder, why=error.strerror) from None
    ancestors = ancestors | {folder.resolve()}
    for entry in entries:
        if not entry.is_dir():
            yield entry
        elif entry.resolve() not in ancestors:
            yield from _walk(entry, ancestors)
