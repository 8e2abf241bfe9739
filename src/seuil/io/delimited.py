"""CSV and its kin, a block at a time, as strings. Polars reads a regular block; the `csv` module reads the rest."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, dropwhile, islice

import numpy as np
import polars as pl

from seuil.errors import SeuilError, WarningLog
from seuil.io.dialect import csv_reader, find_separator, quotes_are_paired, tabs_are_quoted, unfinished_record
from seuil.io.formulas import unescaped
from seuil.io.layout.body import data_rows
from seuil.io.layout.grid import Grid, Record, as_record
from seuil.io.layout.header import HEAD_RECORDS, Header, find_header
from seuil.io.layout.total_labels import mentions_total
from seuil.io.limits import CELL_CHARACTERS, check_columns
from seuil.io.table import Lines, Table, column_names, first_true
from seuil.io.text_spans import Span

_HEAD_CHARACTERS = 1 << 18  # of a file's start, in which its separator, titles and header are looked for


@dataclass(frozen=True)
class _Block:
    """Whole records, and the number of lines before them."""

    text: str
    separator: str
    quoted: bool
    lines_before: int


def delimited_batches(
    texts: Iterable[str], blank: Table, warnings: WarningLog, piece: tuple[Span, Iterable[str]] | None = None
) -> Iterator[Table]:
    """Every record of a file, in tables like `blank`; or an error that names the line that does not fit.

    With a `piece`, which is a span and its text, only the header comes from `texts`, unless that span is the first.
    """
    source, options = blank.source, blank.options
    header, separator, blocks = _split_header(_blocks(texts, source, options.separator), blank, warnings)
    offset = first_offset = 0
    if piece is not None and (span := piece[0]).start:
        blocks = _blocks(piece[1], source, separator, span.lines_before)
        offset = first_offset = span.records_before - sum(map(any, (*header.titles, *header.rows, *header.units)))
    width = len(header.cells)
    # Separators may trail the header, and records need not have those cells.
    min_width = max((position for position, cell in enumerate(header.cells, start=1) if cell), default=1)
    grids = (_read_block(block, min_width, width, source) for block in blocks)
    names = column_names(header.names, source, warnings)
    unused: list[str] = []
    for grid in data_rows(grids, header, source, warnings, has_foot=piece is None or piece[0].is_last):
        frame = grid.cells.clone()
        frame.columns = names
        if offset == first_offset:
            unused = [names[int(position)] for position in header.unused_columns(grid.cells)]
        _check_still_unused(frame, unused, grid.lines, source)
        yield replace(blank, frame=unescaped(frame.drop(unused)), separator=separator, lines=grid.lines, offset=offset)
        offset += frame.height


def _check_still_unused(grid: pl.DataFrame, unused: list[str], lines: Lines, source: str) -> None:
    """Refuse a cell in a column that was dropped for having no name, and no cell in the first block."""
    for name in unused:
        if grid[name].null_count() < grid.height:
            line = lines[first_true(grid[name].is_not_null())]
            raise SeuilError("unnamed_column", source=source, line=int(line), column=name)


def _blocks(texts: Iterable[str], source: str, separator_option: str | None, start: int = 0) -> Iterator[_Block]:
    """Pieces of text, cut again so that each ends with a whole record. `start` counts the lines before them."""
    literal_quotes = False
    unfinished = ""  # the start of a record that the next piece goes on with
    separator, lines_before, pieces = _find_separator(_with_plain_newlines(texts), separator_option)
    lines_before += start
    piece = next(pieces, None)
    while piece is not None:
        next_piece = next(pieces, None)
        is_last = next_piece is None
        text = unfinished + piece
        unfinished = "" if is_last else unfinished_record(text, separator, quoted=not literal_quotes)
        if len(unfinished) > CELL_CHARACTERS and separator == "\t":  # a quote that never closes is a plain character
            literal_quotes = True
            unfinished = unfinished_record(text, separator, quoted=False)
        text = text[: len(text) - len(unfinished)]
        if not literal_quotes and separator == "\t" and '"' in text:
            literal_quotes = not tabs_are_quoted(text)

        if text:
            yield _Block(text, separator, quoted='"' in text and not literal_quotes, lines_before=lines_before)
        lines_before += _count_newlines(text)
        if len(unfinished) > CELL_CHARACTERS:
            raise SeuilError("row_too_long", source=source, line=lines_before + 1, most=CELL_CHARACTERS)
        piece = next_piece


def _with_plain_newlines(texts: Iterable[str]) -> Iterator[str]:
    """Pieces of text in which every line ends with a line feed alone."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    for text in texts:
        yield newlines.decode(text)
    if last := newlines.decode("", final=True):
        yield last


def _find_separator(pieces: Iterator[str], named: str | None) -> tuple[str, int, Iterator[str]]:
    """A text's separator, the number of lines that declare it, and the text's pieces after those."""
    first = []
    for piece in pieces:
        first.append(piece)
        if sum(map(len, first)) >= _HEAD_CHARACTERS:
            break
    head = "".join(piece[:_HEAD_CHARACTERS] for piece in first)[:_HEAD_CHARACTERS]
    declaration = re.match(r"sep=(.)\n", head)  # Excel's own way of naming the separator
    if not declaration:
        return find_separator(head, named), 0, chain(first, pieces)
    return find_separator(head, named or declaration[1]), 1, chain(["".join(first)[declaration.end() :]], pieces)


def _count_newlines(text: str) -> int:
    # Several times as fast as str.count.
    return int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))


def _split_header(blocks: Iterator[_Block], blank: Table, warnings: WarningLog) -> tuple[Header, str, Iterator[_Block]]:
    """A file's header, its separator, and its blocks from the first row of data on."""
    first = []
    for block in dropwhile(lambda block: block.text.isspace(), blocks):
        first.append(block)
        if sum(len(seen.text) for seen in first) >= _HEAD_CHARACTERS:
            break
    if not first:
        raise SeuilError("empty_file", source=blank.source)
    top = replace(first[0], text="".join(block.text for block in first), quoted=any(block.quoted for block in first))
    head, lines = _first_records(top)
    header = find_header(head, blank.options.no_header)
    check_columns(len(header.cells), blank.source)
    if header.rows and top.quoted:
        # The first records were read leniently: a strict reading refuses a broken quote in the header.
        header_block = _from_line(top, lines[len(header.titles)])
        count = lines[len(header)] - lines[len(header.titles)]
        text = "\n".join(header_block.text.split("\n", count)[:count])
        _read_with_csv(replace(header_block, text=text), 0, len(header.cells), blank.source)
    header.report(lines, blank.source, warnings)
    return header, top.separator, chain((_from_line(block, lines[len(header)]) for block in first), blocks)


def _from_line(block: _Block, line: int) -> _Block:
    """What a block holds from a line of the file on."""
    skipped = line - 1 - block.lines_before
    if skipped <= 0:
        return block
    parts = block.text.split("\n", skipped)
    return replace(block, text=parts[skipped] if len(parts) > skipped else "", lines_before=line - 1)


def _first_records(block: _Block) -> tuple[list[Record], list[int]]:
    """The records at the top of a block; and the line on which each starts, then the line after them."""
    newline = block.text.find("\n", _HEAD_CHARACTERS)
    head_text = block.text if newline < 0 else block.text[: newline + 1]
    reader = csv_reader(head_text, block.separator, block.quoted, strict=False)
    records, lines = [], [block.lines_before + 1]
    for record in islice(reader, HEAD_RECORDS):
        records.append(as_record(record))
        lines.append(block.lines_before + reader.line_num + 1)
    return records, lines


def _read_block(block: _Block, min_width: int, width: int, source: str) -> Grid:
    grid = _read_with_polars(block, width)
    if grid is None:
        grid = _read_with_csv(block, min_width, width, source)
    return replace(grid, mentions_total=mentions_total(block.text))


def _read_with_polars(block: _Block, width: int) -> Grid | None:
    """A block's cells, or None if the block is not regular.

    Polars pads short records and is lax with stray quotes, so it is trusted only with text that has neither.
    """
    text, separator, quoted = block.text, block.separator, block.quoted
    if not text or text.startswith("\n"):
        return None
    if quoted and not quotes_are_paired(text, separator):
        return None
    if separator == " " and "  " in text:
        return None
    content = text.encode()
    try:
        grid = pl.read_csv(
            content, has_header=False, separator=separator, quote_char='"' if quoted else None, infer_schema=False
        )
    except pl.exceptions.PolarsError:
        return None
    if grid.width != width or _was_padded(grid, content, block):
        return None

    grid.columns = [str(position) for position in range(width)]
    first_line = block.lines_before + 1
    lines = range(first_line, first_line + grid.height)
    if not quoted:
        return Grid(grid, lines)
    grid = grid.select(pl.all().replace("", None))
    record_ends = grid.height if text.endswith("\n") else grid.height - 1
    if content.count(b"\n") == record_ends:
        return Grid(grid, lines)
    # Line breaks inside cells push the later rows down.
    breaks = grid.select(pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))).to_series().to_numpy()
    return Grid(grid, np.arange(lines.start, lines.stop) + breaks.cumsum(dtype=np.int64) - breaks)


def _was_padded(grid: pl.DataFrame, content: bytes, block: _Block) -> bool:
    """Whether Polars filled out a short record: the text then has too few separators for the grid."""
    if not grid[:, -1].null_count():
        return False
    between_cells = content.count(block.separator.encode())
    if block.quoted:
        between_cells -= sum(int(column.str.count_matches(block.separator, literal=True).sum()) for column in grid)
    return between_cells != grid.height * (grid.width - 1)


def _read_with_csv(block: _Block, min_width: int, width: int, source: str) -> Grid:
    """Any block's cells, padded or cut to `width`. A record that has under `min_width` or loses a cell is a misfit."""
    reader = csv_reader(block.text, block.separator, block.quoted, strict=True)
    rows: list[list[str]] = []
    lines = []
    misfits = {}
    line = block.lines_before + 1
    try:
        for record in reader:
            if any(cell.strip() for cell in record):
                if len(record) < min_width or any(cell.strip() for cell in record[width:]):
                    code = "short_row" if len(record) < width else "long_row"
                    misfits[line] = SeuilError(code, source=source, line=line, found=len(record), expected=width)
                rows.append(record[:width] + [""] * (width - len(record)))
                lines.append(line)
            line = block.lines_before + reader.line_num + 1
    except csv.Error:
        raise SeuilError("broken_quote", source=source, line=line) from None
    columns = {str(i): pl.Series(cells, dtype=pl.String) for i, cells in enumerate(zip(*rows, strict=True))}
    grid = pl.DataFrame(columns or {"0": []})
    return Grid(grid.select(pl.all().cast(pl.String).replace("", None)), np.array(lines), misfits)
