"""The text of documents, and what of each could not be read."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from seuil import progress
from seuil.io.extraction.cache import TextCache
from seuil.io.extraction.formats import DOCUMENT_SUFFIXES, PLAIN_SUFFIXES, read_pieces, reason_of
from seuil.io.extraction.parts import Gap, Piece, Scan
from seuil.io.limits import DOCUMENT_BYTES
from seuil.kernels.threads import thread_count
from seuil.messages import Message, say
from seuil.persistence.overwrite_guard import note_input

_MIN_PARALLEL_DOCUMENTS = 200  # of those that need a parser; fewer are not worth starting processes for
_MAX_OCR_THREADS = 8  # each takes about half a gigabyte
_MAX_NAMED_GAPS = 5

_Found = list[Piece] | Message  # a document's pieces, or why its file gave no content
_PageTexts = dict[str, tuple[str, str | None]]  # by a scan's key: its text, and the code of why that is not all


@dataclass(frozen=True)
class DocumentText:
    """What was read of a document. With no `text` it is unreadable; with a `problem` too, it was partly read."""

    text: str | None  # its words, with single spaces between them
    problem: Message | None = None


def is_document(path: Path) -> bool:
    """Whether a file's name is that of a document."""
    return path.suffix.lower() in DOCUMENT_SUFFIXES


def read_document(path: Path, ocr: bool = False) -> DocumentText:
    """One document, read in the calling thread alone."""
    _prepare([path], ocr)
    cache = TextCache.of_user()
    found = _pieces(path, cache)
    pages, unread = _known_pages([found] if ocr else [], cache)
    pages |= dict(_recognise(scan, cache) for scan in _loadable([path], [found], unread))
    cache.prune()
    return _assembled(found, pages, ocr)


def read_documents(paths: Sequence[Path], ocr: bool = False) -> list[DocumentText]:
    """Documents, read in parallel and with progress: first all their text, then with `ocr` the pages that lack it."""
    _prepare(paths, ocr)
    cache = TextCache.of_user()
    is_new_cache = not cache.is_there()
    found = _all_pieces(paths, cache)
    pages, unread = _known_pages(found if ocr else [], cache)
    if unread:
        pages |= _recognise_all(_loadable(paths, found, unread), len(unread), cache)
    if (is_new_cache or unread) and cache.is_there():
        progress.notice(say("cache_at", path=cache.folder))
    cache.prune()
    return [_assembled(own, pages, ocr) for own in found]


def text_with_lines(path: Path, text: str) -> str:
    """A document's `text` with its own line breaks, for a person to read; or as it is, if the file has other words."""
    found = _pieces(path, TextCache.of_user())
    lines = "" if isinstance(found, Message) else "\n".join(piece for piece in found if isinstance(piece, str))
    if lines.split() != text.split():
        return text
    return re.sub(r"\n\s*\n", "\n\n", lines.replace("\r\n", "\n")).strip()


def first_release_text(path: Path) -> str | None:
    """The text by which a model of the first release knows a document."""
    from seuil.io.extraction.first_reader import first_text

    content = _content(path)
    return None if isinstance(content, Message) else first_text(content, path.suffix.lower())


def _prepare(paths: Sequence[Path], ocr: bool) -> None:
    for path in filter(is_document, paths):  # here, since other processes may read them
        note_input(path)
    if ocr:
        from seuil.io.extraction.ocr import check_installed

        check_installed()


def _all_pieces(paths: Sequence[Path], cache: TextCache) -> list[_Found]:
    results: Iterable[_Found] = (_pieces(path, cache) for path in paths)
    if sum(path.suffix.lower() not in PLAIN_SUFFIXES for path in paths) >= _MIN_PARALLEL_DOCUMENTS:
        from joblib import Parallel, delayed

        tasks = (delayed(_pieces)(path.absolute(), cache) for path in paths)
        results = Parallel(n_jobs=thread_count(), return_as="generator")(tasks)
    found = []
    with progress.stage(say("stage_reading"), len(paths)) as advance:
        for result in results:
            found.append(result)
            advance()
    return found


def _pieces(path: Path, cache: TextCache) -> _Found:
    """A document's pieces, from the cache if it has them. Its scans are only named, and hold none of its bytes."""
    content, suffix = _content(path), path.suffix.lower()
    if isinstance(content, Message):
        return content
    if suffix in PLAIN_SUFFIXES:  # quicker to read than to look up
        return read_pieces(content, suffix)
    key = f"{hashlib.sha256(content).hexdigest()} {suffix}"
    entries = cache.get(key)
    if entries is None:
        entries = [_as_entry(piece) for piece in read_pieces(content, suffix)]
        cache.put(key, entries)
    return [_from_entry(entry) for entry in entries]


def _content(path: Path) -> bytes | Message:
    try:
        if not path.is_file():
            return say("document_missing")
        if not is_document(path):
            return say("document_extension")
        if path.stat().st_size > DOCUMENT_BYTES:
            return say("document_too_large")
        return path.read_bytes() or say("document_empty")
    except (OSError, ValueError) as error:
        return say("document_closed", why=getattr(error, "strerror", None) or str(error))


def _as_entry(piece: Piece) -> Any:
    if isinstance(piece, str):
        return piece
    kind, subject = ("gap", piece.why) if isinstance(piece, Gap) else ("scan", piece.digest)
    return [kind, subject, piece.page, piece.within]


def _from_entry(entry: Any) -> Piece:
    if isinstance(entry, str):
        return entry
    kind, subject, page, within = entry
    return Gap(subject, page, tuple(within)) if kind == "gap" else Scan(subject, page, tuple(within))


def _scans(found: _Found) -> list[Scan]:
    return [] if isinstance(found, Message) else [piece for piece in found if isinstance(piece, Scan)]


def _known_pages(found: Iterable[_Found], cache: TextCache) -> tuple[_PageTexts, set[str]]:
    """The texts that the cache has of these documents' scans, and the keys of the other scans."""
    entries = {key: cache.get(f"page {key}") for key in {scan.key for own in found for scan in _scans(own)}}
    known = {key: (entry[0], entry[1]) for key, entry in entries.items() if entry is not None}
    return known, entries.keys() - known.keys()


def _loadable(paths: Sequence[Path], found: Sequence[_Found], keys: set[str]) -> Iterator[Scan]:
    """The scans that have these keys, each once. Their documents are opened again one by one, to bound memory."""
    waiting = set(keys)
    for path, own in zip(paths, found, strict=True):
        if any(scan.key in waiting for scan in _scans(own)) and isinstance(content := _content(path), bytes):
            for scan in _scans(read_pieces(content, path.suffix.lower())):
                if scan.key in waiting:
                    waiting.remove(scan.key)
                    yield scan


def _recognise_all(scans: Iterable[Scan], count: int, cache: TextCache) -> _PageTexts:
    from joblib import Parallel, delayed

    threads = min(thread_count(), _MAX_OCR_THREADS, count)
    in_threads = Parallel(n_jobs=threads, require="sharedmem", batch_size=1, return_as="generator_unordered")
    pages: _PageTexts = {}
    with progress.stage(say("stage_recognising", count=count), count) as advance:
        for key, page in in_threads(delayed(_recognise)(scan, cache) for scan in scans):
            pages[key] = page
            advance()
    return pages


def _recognise(scan: Scan, cache: TextCache) -> tuple[str, tuple[str, str | None]]:
    """A scan's key and text. The text is cached at once, so that an interrupted run loses no page."""
    from seuil.io.extraction.ocr import recognise_page

    assert scan.load is not None, "it comes straight from its document"
    try:
        image = scan.load()
    except Exception as error:
        return scan.key, ("", reason_of(error))
    recognition = recognise_page(image)
    page = recognition.text, None if recognition.is_legible else "document_illegible"
    cache.put(f"page {scan.key}", page)
    return scan.key, page


def _assembled(found: _Found, pages: _PageTexts, ocr: bool) -> DocumentText:
    """A document's text, with that of each scan in its place."""
    if isinstance(found, Message):
        return DocumentText(None, found)
    texts, gaps = [], []
    for piece in found:
        if isinstance(piece, Scan):
            # With `ocr`, a page is absent only if its file changed while it was being read.
            text, why = pages.get(piece.key, ("", "document_damaged" if ocr else "document_image"))
            texts.append(text)
            if why is not None:
                gaps.append(Gap(why, piece.page, piece.within))
        elif isinstance(piece, Gap):
            gaps.append(piece)
        else:
            texts.append(piece)
    words = " ".join(" ".join(texts).encode(errors="replace").decode().split())
    if not words:
        return DocumentText(None, _described(gaps) if gaps else say("document_empty"))
    return DocumentText(words, say("document_partly_read", parts=_described(gaps)) if gaps else None)


def _described(gaps: Sequence[Gap]) -> Message:
    """Where the gaps are and why, with the pages of one file together."""
    pages: dict[tuple[tuple[str, ...], str], list[int]] = {}
    for gap in gaps:
        pages.setdefault((gap.within, gap.why), []).extend([] if gap.page is None else [gap.page])
    told = []
    for (within, why), numbers in list(pages.items())[:_MAX_NAMED_GAPS]:
        message = say(why)
        if numbers:
            message = say("document_pages" if len(numbers) > 1 else "document_page", pages=numbers, why=message)
        told.append(say("document_because", path=" > ".join(within), why=message) if within else message)
    if len(pages) > _MAX_NAMED_GAPS:
        told.append(say("document_other_parts", count=len(pages) - _MAX_NAMED_GAPS))
    return reduce(lambda first, second: say("document_both", first=first, second=second), told)
