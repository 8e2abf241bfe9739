"""CSV and its kin, as a grid of strings. Polars reads a regular file; the `csv` module reads the rest."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import numpy as np
import polars as pl
from charset_normalizer import from_bytes

from seuil.arrays import Ints
from seuil.errors import SeuilError
from seuil.files.table import ReadOptions, Table, column_names
from seuil.messages import Message, say

_SEPARATORS = (",", ";", "\t", "|")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_HEAD_RECORDS = 60
_HEAD_CHARACTERS = 1 << 18
_LONGEST_CELL = 50_000_000


def decode(content: bytes, source: str, encoding: str | None) -> str:
    """Bytes as text."""
    if encoding:
        try:
            return content.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError):
            raise SeuilError("wrong_encoding", source=source, encoding=encoding) from None
    best = from_bytes(content, cp_isolation=["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"], threshold=9).best()
    if best is None:
        raise SeuilError("not_text", source=source)
    return str(best).removeprefix("\ufeff")


def read_delimited(content: bytes, source: str, options: ReadOptions) -> Table:
    """Every record of a file, or an error that names the line that does not fit."""
    text = decode(content, source, options.encoding)
    if "\0" in text:
        raise SeuilError("not_text", source=source)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    skipped = 0
    separator = _SEPARATOR_NAMES.get(options.separator or "", options.separator)
    if hint := re.match(r"sep=(.)\n", text):  # Excel's own way of naming the separator
        separator, text, skipped = separator or hint[1], text[hint.end() :], 1
    if not text or text.isspace():
        raise SeuilError("empty_file", source=source)
    separator = separator or _separator(text[:_HEAD_CHARACTERS])
    if len(separator.encode()) != 1 or separator in '"\n':
        raise SeuilError("bad_separator", value=separator)
    warnings: list[Message] = []
    quoted = '"' in text and (separator != "\t" or _tabs_are_quoted(text))
    reader = _reader(text[:_HEAD_CHARACTERS], separator, quoted, strict=False)
    head = [(record, reader.line_num) for record in islice(reader, _HEAD_RECORDS)]
    if titles := title_rows([record for record, _ in head], options.no_header):
        count = head[titles - 1][1]
        *above, text = text.split("\n", count)
        skipped += count
        if words := next((line for line in above if line.strip(separator + ' "')), None):
            warnings.append(say("title_skipped", source=source, count=count, text=words.strip(separator)))
    grid, lines = _regular_grid(text, separator, quoted) or _any_grid(text, separator, quoted, source, skipped)
    frame, lines = with_header(grid, lines + skipped, source, options, warnings)
    return Table(frame, source, options, separator, lines=lines, warnings=warnings)


def title_rows(head: Sequence[Sequence[str | None]], no_header: bool) -> int:
    """How many records stand above the table: blank ones, and those with far fewer cells than the rest."""
    filled = [sum(bool(cell and cell.strip()) for cell in record) for record in head]
    if not any(filled):
        return 0
    usual = Counter(count for count in filled[::-1] if count).most_common(1)[0][0]
    width = Counter(len(record) for record, count in zip(head[::-1], filled[::-1], strict=True) if count)
    for row, (record, count) in enumerate(zip(head, filled, strict=True)):
        full_width = len(record) >= width.most_common(1)[0][0]
        # A header may leave its first cell blank, as pandas does above its index; a title sits in the first cell.
        header_like = 2 * count > usual or (not (record and record[0]) and count >= usual - 1)
        if count and (header_like or (no_header and full_width)):
            return row
    return 0


def with_header(
    grid: pl.DataFrame, lines: Ints, source: str, options: ReadOptions, warnings: list[Message]
) -> tuple[pl.DataFrame, Ints]:
    """Name the columns, and drop rows and unnamed columns that hold nothing."""
    header = [None] * grid.width if options.no_header or not grid.height else list(grid.row(0))
    if not options.no_header:
        grid, lines = grid[1:], lines[1:]
    blank = np.arange(grid.height)
    for column in grid:
        if not len(blank):
            break
        cells = column if len(blank) == grid.height else column[blank]
        blank = blank[cells.str.contains(r"^\s*$").fill_null(True).to_numpy()]
    if len(blank):
        kept = np.delete(np.arange(grid.height), blank)
        grid, lines = grid[kept], lines[kept]
    if not grid.height:
        raise SeuilError("header_only", source=source)
    grid.columns = column_names(header, source, warnings)
    empty = [c.name for c, name in zip(grid, header, strict=True) if not name and c.null_count() == len(c)]
    return grid if options.no_header else grid.drop(empty), lines


def _separator(head: str) -> str:
    lines = [line[:2_000] for line in head.split("\n", _HEAD_RECORDS)[:_HEAD_RECORDS] if line.strip()]
    present = [mark for mark in _SEPARATORS if any(mark in line for line in lines[:12])]
    # A space separates only when nothing else does, and every line has as many.
    if not present and len(lines) > 1 and len({len(line.split()) for line in lines}) == 1 and len(lines[0].split()) > 1:
        return " "
    dialect = None
    if len(present) > 1:
        from clevercsv import Detector

        dialect = Detector().detect("\n".join(lines), delimiters=present)
    found = dialect.delimiter if dialect and dialect.delimiter else present[0] if present else "\x1f"
    # One column of sentences or of decimal commas: its name has no separator, and its cells have any number.
    if found == "," and "," not in lines[0] and len({len(record) for record in csv.reader(lines[6:] or lines[1:])}) > 1:
        return "\x1f"
    return str(found)


def _quotes_pair(text: str, separator: str) -> bool:
    mark = f"\\x{ord(separator):02x}"
    cell = f'(?:"(?:[^"]|"")*"|[^"{mark}\\n]*)'
    return bool(pl.Series([text]).str.contains(f"\\A{cell}(?:[{mark}\\n]{cell})*\\z").item())


def _tabs_are_quoted(text: str) -> bool:
    """Tab-separated files often take quotes literally. Then quotes do not pair, or pair across complete rows."""
    cell = '(?:"(?:[^"]|"")*"|[^"\\t\\n][^\\t\\n]*|)'
    whole = pl.Series([text])
    if not whole.str.contains(f"\\A{cell}(?:[\\t\\n]{cell})*\\z").item():
        return False
    lines = whole.str.split("\n").explode()
    opens = lines.str.contains('(?:^|\\t)"(?:[^"]|"")*$')
    return not opens.any() or lines.filter(lines != "").str.count_matches("\t").n_unique() > 1


def _reader(text: str, separator: str, quoted: bool, *, strict: bool) -> "csv.Reader":  # type: ignore[name-defined]
    csv.field_size_limit(_LONGEST_CELL)
    return csv.reader(
        io.StringIO(text),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=separator == " " or f'{separator} "' in text,
        strict=strict,
    )


def _regular_grid(text: str, separator: str, quoted: bool) -> tuple[pl.DataFrame, Ints] | None:
    """Polars pads short records and is lax with stray quotes, so it is given only files that have neither."""
    if (quoted and not _quotes_pair(text, separator)) or (separator == " " and "  " in text):
        return None
    content = text.encode()
    try:
        grid = pl.read_csv(
            content, has_header=False, separator=separator, quote_char='"' if quoted else None, infer_schema=False
        )
    except pl.exceptions.PolarsError:
        return None
    if grid[:, -1].null_count():
        inside = sum(int(column.str.count_matches(separator, literal=True).sum()) for column in grid) if quoted else 0
        if content.count(separator.encode()) - inside != grid.height * (grid.width - 1):
            return None
    lines = np.arange(1, grid.height + 1)
    if quoted and content.count(b"\n") > grid.height - (not text.endswith("\n")):
        breaks = grid.select(pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))).to_series()
        lines[1:] += breaks.to_numpy().cumsum(dtype=np.int64)[:-1]
    return grid, lines


def _any_grid(text: str, separator: str, quoted: bool, source: str, skipped: int) -> tuple[pl.DataFrame, Ints]:
    reader = _reader(text, separator, quoted, strict=True)
    records: list[list[str]] = []
    lines, line, width, shortest = [], 1, 0, 0
    try:
        for record in reader:
            if any(cell.strip() for cell in record):
                if not records:
                    width = shortest = len(record)
                    while not record[shortest - 1].strip():  # separators that trail the header
                        shortest -= 1
                if len(record) < shortest or any(cell.strip() for cell in record[width:]):
                    code = "short_row" if len(record) < width else "long_row"
                    raise SeuilError(code, source=source, line=line + skipped, found=len(record), expected=width)
                records.append(record[:width] + [""] * (width - len(record)))
                lines.append(line)
            line = reader.line_num + 1
    except csv.Error:
        raise SeuilError("broken_quote", source=source, line=line + skipped) from None
    if not records:
        raise SeuilError("empty_file", source=source)
    columns = {str(i): pl.Series(cells, dtype=pl.String) for i, cells in enumerate(zip(*records, strict=True))}
    return pl.DataFrame(columns).select(pl.all().replace("", None)), np.array(lines)
