"""Where a large delimited file can be cut between records, found from ranges of its bytes that are scanned apart.

A line break ends a record if an even number of quotes come before it. That holds only while every quote encloses a
cell, so a file is not cut beyond the first range that has a stray one.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

_QUOTE, _NEWLINE, _RETURN = b'"\n\r'
_BESIDE_A_QUOTE = b'"\n\r,;\t| '


class Span(NamedTuple):
    """Whole records of a file: their bytes, and the lines and the records that are not blank before them."""

    start: int
    end: int
    lines_before: int
    records_before: int
    is_last: bool = False


class _Reading(NamedTuple):
    """A range of bytes, if it starts outside a quoted cell; or else if it starts inside one."""

    is_regular: bool
    cut: int | None  # just after the first line break that ends a record
    lines_to_cut: int
    records_to_cut: int
    records: int


class Scan(NamedTuple):
    """What a range of bytes holds."""

    quotes: int
    lines: int
    readings: tuple[_Reading, _Reading]


def scan(path: Path, start: int, size: int, separator: str) -> Scan:
    """Read a range, with the two bytes before it and the one after."""
    with path.open("rb") as file:
        file.seek(max(0, start - 2))
        before = file.read(min(start, 2)).rjust(2, b"\n")
        content = file.read(size)
        after = file.read(1) or b"\n"
    if not start:
        content = content.replace(b"\xef\xbb\xbf", b"   ", 1)  # a byte-order mark may come before a quote
    octets = np.frombuffer(before + content + after, np.uint8)
    quotes, breaks, returns = (np.flatnonzero(octets[2:-1] == mark) + 2 for mark in (_QUOTE, _NEWLINE, _RETURN))
    beside = np.zeros(256, np.bool_)
    beside[list(_BESIDE_A_QUOTE + separator.encode())] = True
    has_plain_lines = b"\0" not in content and bool((octets[returns + 1] == _NEWLINE).all())
    is_blank = octets[breaks - 1 - (octets[breaks - 1] == _RETURN)] == _NEWLINE
    parities = quotes.searchsorted(breaks) % 2

    def reading(inside: int) -> _Reading:
        opening, closing = quotes[inside::2], quotes[1 - inside :: 2]
        is_regular = has_plain_lines and bool(beside[octets[opening - 1]].all() and beside[octets[closing + 1]].all())
        ends = np.flatnonzero(parities == inside)
        if not len(ends):
            return _Reading(is_regular, None, 0, 0, 0)
        first, records = int(ends[0]), int((~is_blank[ends]).sum())
        return _Reading(is_regular, start + int(breaks[first]) - 1, first + 1, int(not is_blank[first]), records)

    return Scan(len(quotes), len(breaks), (reading(0), reading(1)))


def spans(scans: Iterable[Scan], size: int) -> list[Span]:
    """The spans of a file of that size, from the scans of all its ranges in order."""
    found, quotes, lines, records = [Span(0, size, 0, 0)], 0, 0, 0
    for number, own in enumerate(scans):
        reading = own.readings[quotes % 2]
        if not reading.is_regular:
            break
        if number and reading.cut is not None and reading.cut < size:
            found[-1] = found[-1]._replace(end=reading.cut)
            found.append(Span(reading.cut, size, lines + reading.lines_to_cut, records + reading.records_to_cut))
        quotes, lines, records = quotes + own.quotes, lines + own.lines, records + reading.records
    return [*found[:-1], found[-1]._replace(is_last=True)]


class SpanFile:
    """The bytes of a span, to be read in order. It keeps its own place in the file."""

    def __init__(self, file: IO[bytes], span: Span) -> None:
        self._file, self._at, self._end = file, span.start, span.end

    def read(self, size: int) -> bytes:
        """At most so many more bytes."""
        self._file.seek(self._at)
        content = self._file.read(min(size, self._end - self._at))
        self._at += len(content)
        return content
