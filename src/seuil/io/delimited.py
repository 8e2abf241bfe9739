"""CSV and its kin, a block at a time, as strings. Polars reads a regular block; the `csv` module reads the rest."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
import polars as pl

from seuil.errors import SeuilError, WarningLog
from seuil.io.dialect import csv_reader, find_separator, quotes_are_paired, tabs_are_quoted, unfinished_record
from seuil.io.formulas import unescaped
from seuil.io.grid import HEAD_RECORDS, title_rows, unused_columns, without_blank_rows
from seuil.io.limits import CELL_CHARACTERS, check_columns
from seuil.io.table import Lines, Table, column_names, first_true

_HEAD_CHARACTERS = 1 << 18  # of a file's start, in which its separator, titles and header are looked for


@dataclass(frozen=True)
class _Block:
    """Whole records, and the number of lines before them."""

    text: str
    separator: str
    quoted: bool
    lines_before: int


def delimited_batches(texts: Iterable[str], blank: Table, warnings: WarningLog) -> Iterator[Table]:
    """Every record of a file, in tables like `blank`; or an error that names the line that does not fit."""
    source, options = blank.source, blank.options
    blocks = _blocks(texts, source, options.separator)
    first = next((block for block in blocks if not block.text.isspace()), None)
    if first is None:
        raise SeuilError("empty_file", source=source)
    first, header = _split_header(first, blank, warnings)
    names = column_names([None] * len(header) if options.no_header else header, source, warnings)
    # Separators may trail the header, and records need not have those cells.
    min_width = max((position for position, cell in enumerate(header, start=1) if cell.strip()), default=1)
    offset = 0
    unused: list[str] = []
    for block in chain([first], blocks):
        grid, lines = _read_with_polars(block, len(names)) or _read_with_csv(block, min_width, len(names), source)
        grid, lines = without_blank_rows(grid, lines)
        if not grid.height:
            continue
        grid.columns = names
        if offset == 0 and not options.no_header:
            unused = unused_columns(grid, header)
        _check_still_unused(grid, unused, lines, source)
        yield replace(blank, frame=unescaped(grid.drop(unused)), separator=first.separator, lines=lines, offset=offset)
        offset += grid.height


def _check_still_unused(grid: pl.DataFrame, unused: list[str], lines: Lines, source: str) -> None:
    """Refuse a cell in a column that was dropped for having no name, and no cell in the first block."""
    for name in unused:
        if grid[name].null_count() < grid.height:
            line = lines[first_true(grid[name].is_not_null())]
            raise SeuilError("unnamed_column", source=source, line=int(line), column=name)


def _blocks(texts: Iterable[str], source: str, separator_option: str | None) -> Iterator[_Block]:
    """Pieces of text, cut again so that each ends with a whole record."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    separator = None
    literal_quotes = False
    unfinished = ""  # the start of a record that the next piece goes on with
    lines_before = 0
    pieces = iter(texts)
    piece = next(pieces, None)
    while piece is not None:
        next_piece = next(pieces, None)
        is_last = next_piece is None
        text = unfinished + newlines.decode(piece, final=is_last)
        if separator is None:
            declaration = re.match(r"sep=(.)\n", text)  # Excel's own way of naming the separator
            if declaration:
                separator_option = separator_option or declaration[1]
                text = text[declaration.end() :]
                lines_before = 1
            separator = find_separator(text[:_HEAD_CHARACTERS], separator_option)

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


def _count_newlines(text: str) -> int:
    # Several times as fast as str.count.
    return int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))


def _split_header(block: _Block, blank: Table, warnings: WarningLog) -> tuple[_Block, list[str]]:
    """The block without its titles and its header; and the header, or else the first row."""
    head, last_lines = _first_records(block)
    titles = title_rows(head, blank.options.no_header)
    header = head[titles]
    check_columns(len(header), blank.source)
    title_lines = last_lines[titles - 1] if titles else 0
    skipped_lines = title_lines if blank.options.no_header else last_lines[titles]

    text = block.text if block.text.endswith("\n") else block.text + "\n"
    *skipped, body = text.split("\n", skipped_lines)
    if skipped_lines > title_lines and block.quoted:
        # The first records were read leniently: a strict reading refuses a broken quote in the header.
        header_text = "\n".join(skipped[title_lines:])
        header_block = replace(block, text=header_text, lines_before=block.lines_before + title_lines)
        _read_with_csv(header_block, 0, len(header), blank.source)
    title = next((line for line in skipped[:title_lines] if line.strip(block.separator + ' "')), None)
    if title:
        warnings.add("title_skipped", source=blank.source, count=title_lines, text=title.strip(block.separator))
    return replace(block, text=body, lines_before=block.lines_before + skipped_lines), header


def _first_records(block: _Block) -> tuple[list[list[str]], list[int]]:
    """The records at the top of a block, and the line on which each ends."""
    newline = block.text.find("\n", _HEAD_CHARACTERS)
    head_text = block.text if newline < 0 else block.text[: newline + 1]
    reader = csv_reader(head_text, block.separator, block.quoted, strict=False)
    records, last_lines = [], []
    for record in islice(reader, HEAD_RECORDS):
        records.append(record)
        last_lines.append(reader.line_num)
    return records, last_lines


def _read_with_polars(block: _Block, width: int) -> tuple[pl.DataFrame, Lines] | None:
    """A block's cells and the line of each row, or None if the block is not regular.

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

    first_line = block.lines_before + 1
    lines = range(first_line, first_line + grid.height)
    if not quoted:
        return grid, lines
    grid = grid.select(pl.all().replace("", None))
    record_ends = grid.height if text.endswith("\n") else grid.height - 1
    if content.count(b"\n") == record_ends:
        return grid, lines
    # Line breaks inside cells push the later rows down.
    breaks = grid.select(pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))).to_series().to_numpy()
    return grid, np.arange(lines.start, lines.stop) + breaks.cumsum(dtype=np.int64) - breaks


def _was_padded(grid: pl.DataFrame, content: bytes, block: _Block) -> bool:
    """Whether Polars filled out a short record: the text then has too few separators for the grid."""
    if not grid[:, -1].null_count():
        return False
    between_cells = content.count(block.separator.encode())
    if block.quoted:
        between_cells -= sum(int(column.str.count_matches(block.separator, literal=True).sum()) for column in grid)
    return between_cells != grid.height * (grid.width - 1)


def _read_with_csv(block: _Block, min_width: int, width: int, source: str) -> tuple[pl.DataFrame, Lines]:
    """Any block's cells and the line of each row. Records of at least `min_width` cells are padded to `width`."""
    reader = csv_reader(block.text, block.separator, block.quoted, strict=True)
    rows: list[list[str]] = []
    lines = []
    line = block.lines_before + 1
    try:
        for record in reader:
            if any(cell.strip() for cell in record):
                if len(record) < min_width or any(cell.strip() for cell in record[width:]):
                    code = "short_row" if len(record) < width else "long_row"
                    raise SeuilError(code, source=source, line=line, found=len(record), expected=width)
                rows.append(record[:width] + [""] * (width - len(record)))
                lines.append(line)
            line = block.lines_before + reader.line_num + 1
    except csv.Error:
        raise SeuilError("broken_quote", source=source, line=line) from None
    columns = {str(i): pl.Series(cells, dtype=pl.String) for i, cells in enumerate(zip(*rows, strict=True))}
    grid = pl.DataFrame(columns or {"0": []})
    return grid.select(pl.all().cast(pl.String).replace("", None)), np.array(lines)
