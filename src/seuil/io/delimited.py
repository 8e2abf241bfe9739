"""CSV and its kin, a block at a time, as strings. Polars reads a regular block; the `csv` module reads the rest."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
import polars as pl

from seuil.errors import SeuilError
from seuil.io.dialect import find_separator, quotes_pair, records, tabs_are_quoted, unfinished
from seuil.io.formulas import unescaped
from seuil.io.grid import HEAD_RECORDS, title_rows, unused_columns, without_blank_rows
from seuil.io.limits import CELL_CHARACTERS, check_columns
from seuil.io.table import Lines, Table, column_names, first_true

_HEAD_CHARACTERS = 1 << 18


@dataclass(frozen=True)
class _Block:
    """Whole records, and the number of lines before them."""

    text: str
    separator: str
    quoted: bool
    above: int


def delimited_batches(texts: Iterable[str], blank: Table) -> Iterator[Table]:
    """Every record of a file, in tables like `blank`; or an error that names the line that does not fit."""
    source, options = blank.source, blank.options
    blocks = _blocks(texts, source, options.separator)
    if (first := next((block for block in blocks if not block.text.isspace()), None)) is None:
        raise SeuilError("empty_file", source=source)
    first, header = _below_header(first, blank)
    names, offset, unused = (
        column_names([None] * len(header) if options.no_header else header, source, blank.warnings),
        0,
        None,
    )
    shortest = max((position for position, cell in enumerate(header, 1) if cell.strip()), default=1)
    for block in chain([first], blocks):
        grid, lines = without_blank_rows(
            *_regular_grid(block, len(names)) or _any_grid(block, shortest, len(names), source)
        )
        if not grid.height:
            continue
        grid.columns = names
        unused = unused if unused is not None else [] if options.no_header else unused_columns(grid, header)
        if filled := [name for name in unused if grid[name].null_count() < grid.height]:
            line = lines[first_true(grid[filled[0]].is_not_null())]
            raise SeuilError("unnamed_column", source=source, line=int(line), column=filled[0])
        yield replace(blank, frame=unescaped(grid.drop(unused)), separator=first.separator, lines=lines, offset=offset)
        offset += grid.height


def _blocks(texts: Iterable[str], source: str, separator: str | None) -> Iterator[_Block]:
    newlines, rest, above, literal = io.IncrementalNewlineDecoder(None, translate=True), "", 0, False
    pieces = iter(texts)
    piece, started = next(pieces, None), False
    while piece is not None:
        following = next(pieces, None)
        text = rest + newlines.decode(piece, final=following is None)
        if not started:
            if hint := re.match(r"sep=(.)\n", text):  # Excel's own way of naming the separator
                separator, text, above = separator or hint[1], text[hint.end() :], 1
            separator, started = find_separator(text[:_HEAD_CHARACTERS], separator), True
        assert separator is not None
        rest = "" if following is None else unfinished(text, separator, not literal)
        if len(rest) > CELL_CHARACTERS and separator == "\t":
            rest, literal = unfinished(text, separator, False), True
        text = text[: len(text) - len(rest)]
        literal = literal or (separator == "\t" and '"' in text and not tabs_are_quoted(text))
        if text:
            yield _Block(text, separator, '"' in text and not literal, above)
        above, piece = above + _line_ends(text), following
        if len(rest) > CELL_CHARACTERS:
            raise SeuilError("row_too_long", source=source, line=above + 1, most=CELL_CHARACTERS)


def _line_ends(text: str) -> int:
    return int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == 10))  # several times as fast as str.count


def _below_header(block: _Block, blank: Table) -> tuple[_Block, list[str]]:
    """The block without its titles and its header; and the header, or else the first row."""
    reach = block.text.find("\n", _HEAD_CHARACTERS) + 1 or len(block.text)
    reader = records(block.text[:reach], block.separator, block.quoted, strict=False)
    head = [(record, reader.line_num) for record in islice(reader, HEAD_RECORDS)]
    titles = title_rows([record for record, _ in head], blank.options.no_header)
    header, title_lines = head[titles][0], head[titles - 1][1] if titles else 0
    check_columns(len(header), blank.source)
    count = title_lines if blank.options.no_header else head[titles][1]
    *above, text = (block.text + "\n" * (not block.text.endswith("\n"))).split("\n", count)
    if count > title_lines and block.quoted:
        _any_grid(
            replace(block, text="\n".join(above[title_lines:]), above=block.above + title_lines),
            0,
            len(header),
            blank.source,
        )
    if words := next((line for line in above[:title_lines] if line.strip(block.separator + ' "')), None):
        blank.warn("title_skipped", source=blank.source, count=title_lines, text=words.strip(block.separator))
    return replace(block, text=text, above=block.above + count), header


def _regular_grid(block: _Block, width: int) -> tuple[pl.DataFrame, Lines] | None:
    """Polars pads short records and is lax with stray quotes, so it is given only text that has neither."""
    text, separator, quoted = block.text, block.separator, block.quoted
    if text[:1] in "\n" or (quoted and not quotes_pair(text, separator)) or (separator == " " and "  " in text):
        return None
    content = text.encode()
    try:
        grid = pl.read_csv(
            content, has_header=False, separator=separator, quote_char='"' if quoted else None, infer_schema=False
        )
    except pl.exceptions.PolarsError:
        return None
    if grid.width != width:
        return None
    if grid[:, -1].null_count():
        inside = sum(int(column.str.count_matches(separator, literal=True).sum()) for column in grid) if quoted else 0
        if content.count(separator.encode()) - inside != grid.height * (width - 1):
            return None
    lines = range(block.above + 1, block.above + 1 + grid.height)
    if not quoted:
        return grid, lines
    grid = grid.select(pl.all().replace("", None))
    if content.count(b"\n") == grid.height - (not text.endswith("\n")):
        return grid, lines
    breaks = grid.select(pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))).to_series().to_numpy()
    return grid, np.arange(lines.start, lines.stop) + breaks.cumsum(dtype=np.int64) - breaks


def _any_grid(block: _Block, shortest: int, width: int, source: str) -> tuple[pl.DataFrame, Lines]:
    """Records may lack the cells from `shortest` on: those are separators that trail the header."""
    reader = records(block.text, block.separator, block.quoted, strict=True)
    rows: list[list[str]] = []
    lines, line = [], block.above + 1
    try:
        for record in reader:
            if any(cell.strip() for cell in record):
                if len(record) < shortest or any(cell.strip() for cell in record[width:]):
                    code = "short_row" if len(record) < width else "long_row"
                    raise SeuilError(code, source=source, line=line, found=len(record), expected=width)
                rows.append(record[:width] + [""] * (width - len(record)))
                lines.append(line)
            line = block.above + reader.line_num + 1
    except csv.Error:
        raise SeuilError("broken_quote", source=source, line=line) from None
    columns = {str(i): pl.Series(cells, dtype=pl.String) for i, cells in enumerate(zip(*rows, strict=True))}
    return pl.DataFrame(columns or {"0": []}).select(pl.all().cast(pl.String).replace("", None)), np.array(lines)
