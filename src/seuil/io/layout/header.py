"""The top of a table: titles and account details, a header on one or several rows, and a row of units."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from seuil.errors import WarningLog
from seuil.io.layout.columns import (
    Column,
    columns_of,
    is_missing,
    is_names,
    is_quantity,
    is_words,
    over_quantities,
    shares_a_value,
)
from seuil.io.layout.grid import Merge, Record, filled

HEAD_RECORDS = 60  # at the top of a file, from which its layout is guessed
_MAX_DETAIL_ROWS = 30
_MAX_HEADER_ROWS = 4
_MAX_NAME_WORDS = 4  # in the lower row of a header above nothing but text
_YEAR = re.compile(r"(?:19|20)\d\d")
_SYMBOL = (
    r"(?:[kmcdµμnhg]?(?:m|g|l|s|w|wh|v|a|hz|pa|j|n|b|o|mol|cal|bar)|t|h|d|y|ft|in|mi|lbs?|oz|mph|rpm|bpm|ppm|mmhg|ha"
    r"|°\s?[cf]?|deg\s?[cf]?|[km]?(?:[$€£¥]|eur|usd|gbp|chf|cad)|%|‰|pct|percent|euros?|dollars?"
    r"|min|sec|hrs?|yrs?|(?:second|seconde|minute|hour|heure|day|jour|week|semaine|month|year|an|année)s?|mois"
    r"|(?:unit|unité|point|pt|pc|pièce|tonne|litre|liter|mètre|metre|meter|degree|degré|millier|thousand|million)s?"
    r"|count|number|nombre|nb|qty|qté)[²³23]?\.?"
)
_RANGE = re.compile(r"[01]\s?(?:[-–/]|\.\.)\s?\d{1,3}")  # such as `0/1` or `1-5`, which also look like dates
_UNIT = re.compile(
    rf"\(.+\)|\[.+\]|(?:en |in )?{_SYMBOL}(?:\s?[/·]\s?{_SYMBOL})*(?: ht| ttc)?|(?:(?:yy|aa|mm|dd|jj|hh|ss)+[-/.: ]?)+"
    rf"|{_RANGE.pattern}|[-=_]{{4,}}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Header:
    """The records above a table's first row of data."""

    titles: list[Record]  # blank ones too
    rows: list[Record]  # those that name the columns; none in a table that has no header
    units: list[Record]  # under them, those that give units or describe the columns
    cells: Record  # one for each column: the rows of the header joined, or else the first row of data

    @property
    def names(self) -> Record:
        """A name for each column, blank if it has none."""
        return self.cells if self.rows else [""] * len(self.cells)

    def __len__(self) -> int:
        return len(self.titles) + len(self.rows) + len(self.units)

    def unused_columns(self, cells: pl.DataFrame) -> list[str]:
        """The columns of a grid that have neither a name in this header nor a cell."""
        unnamed = [column for column in cells if self.rows and not self.cells[int(column.name)]]
        return [column.name for column in unnamed if column.null_count() == len(column)]

    def report(self, lines: Sequence[int], source: str, warnings: WarningLog) -> None:
        """Say what was made of the records that are not a plain header. `lines` are those on which they start."""
        first, below = len(self.titles), len(self.titles) + len(self.rows)
        title = next(filter(None, map(filled, self.titles)), None)
        if title:
            warnings.add("title_skipped", source=source, count=lines[first] - 1, text=" ".join(title))
        if len(self.rows) > 1:
            names = filled(self.names)
            warnings.add("header_rows_joined", source=source, first=lines[first], last=lines[below - 1], names=names)
        for row, record in enumerate(self.units, start=below):
            warnings.add("units_skipped", source=source, line=lines[row], cells=filled(record))


def find_header(head: Sequence[Record], no_header: bool, merges: Sequence[Merge] = ()) -> Header:
    """The header among a file's first records, blank ones included. `merges` count their rows in `head`."""
    first = _first_full_record(head, no_header)
    if no_header:
        return Header(list(head[:first]), [], [], head[first])
    first = _past_details(head, first)
    end = first + 1
    while end < min(len(head), first + _MAX_HEADER_ROWS) and _continues_header(head, first, end, merges):
        end += 1
    first = _first_heading(head, first, end, merges)
    rows = list(head[first:end])
    body = end
    while body < min(len(head), end + _MAX_HEADER_ROWS) and _describes_columns(head, body):
        body += 1
    return Header(list(head[:first]), rows, list(head[end:body]), _joined(rows))


def _columns_below(head: Sequence[Record], row: int) -> list[Column]:
    """The columns under a record, leaving aside the next ones if they may be more of the header."""
    below = [record for record in head[row + 1 :] if any(record)]
    first = next((at for at, record in enumerate(below[:_MAX_HEADER_ROWS]) if any(map(is_quantity, record))), 0)
    # The top of the table may come again, as on each page of a listing.
    others = columns_of([record for record in below[first:] if record not in head[: row + 1]])
    is_heading = any(
        is_words(cell) and column.holds_quantities for cell, column in zip(head[row], others, strict=False)
    )
    return others if is_heading else columns_of(below[first:])


def _first_full_record(head: Sequence[Record], no_header: bool) -> int:
    """The first record that is neither blank nor has far fewer cells than the rest."""
    filled_counts = [len(filled(record)) for record in head]
    if not any(filled_counts):
        return 0
    typical_filled = _mode([count for count in filled_counts if count])
    typical_width = _mode([len(record) for record in head if any(record)])
    for row, (record, count) in enumerate(zip(head, filled_counts, strict=True)):
        if not count:
            continue
        # A header may leave its first cell blank, as pandas does above its index; a title sits in the first cell.
        header_like = 2 * count > typical_filled or (not record[0] and count >= typical_filled - 1)
        if header_like or (no_header and len(record) >= typical_width):
            return row
    return 0


def _mode(counts: list[int]) -> int:
    """The commonest count. A tie goes to the one that is furthest down, since titles are at the top."""
    return Counter(reversed(counts)).most_common(1)[0][0]


def _past_details(head: Sequence[Record], first: int) -> int:
    """The header's row, if the records from `first` are details such as an account's number; or else `first`."""
    for row in range(first + 1, min(len(head) - 1, first + _MAX_DETAIL_ROWS)):
        if is_names(head[row]) and _ends_details(head, first, row):
            return row
    return first


def _ends_details(head: Sequence[Record], first: int, row: int) -> bool:
    """Whether a record of names heads the rows below it, and those above it do not belong with them."""
    names, top = head[row], head[first]
    above = [record for record in head[first:row] if any(record)]
    after_blank = not any(head[row - 1])
    is_wider = all(len(filled(record)) < len(filled(names)) for record in above)
    has_details = any(cell.endswith(":") or any(map(str.isdigit, cell)) for record in above for cell in record)
    top_is_detail = _is_detail(top)
    if not (after_blank or is_wider or top_is_detail):
        return False
    columns = _columns_below(head, row)
    used = [position for position, column in enumerate(columns) if column.is_mostly_filled]
    if shares_a_value(names, columns) or not all(_cell(names, position) for position in used if position):
        return False
    if any(shares_a_value(record, columns, times=2) for record in above):
        return False
    if not over_quantities(names, columns):
        is_unlike = after_blank or is_wider or _has_new_categories(names, columns)
        return (has_details and after_blank and is_wider) or (top_is_detail and is_unlike)
    if any(_fits(record, columns) for record in above[1:]) and not is_wider:
        return False
    if len(above) == 1 and not top_is_detail:
        # A lone row of words is a title if it is shorter or set apart; else it is the header, or its upper row.
        is_apart = after_blank and (is_wider or any(head[row + 1]))  # as it is not in a double-spaced file
        return (is_apart or (is_wider and len(top) < len(names))) and _unit_share(names, columns) < 1
    is_upper_row = not after_blank and not has_details and is_names(top) and len(top) >= len(names)
    return not is_upper_row or all(len(filled(record)) == 2 and record[0] and record[1] for record in above)


def _is_detail(record: Record) -> bool:
    """Whether a record has a cell that no heading has: one that ends in a colon, or a quantity other than a year."""
    return any(cell.endswith(":") or (is_quantity(cell) and not _YEAR.fullmatch(cell)) for cell in record)


def _fits(record: Record, columns: Sequence[Column]) -> bool:
    """Whether a record could be a row of these columns: it fills them, with quantities just where they hold some."""
    cells = [(_cell(record, position), column) for position, column in enumerate(columns) if column.is_mostly_filled]
    return all(cell and (is_missing(cell) or is_quantity(cell) == column.holds_quantities) for cell, column in cells)


def _cell(record: Record, position: int) -> str:
    return record[position] if position < len(record) else ""


def _continues_header(head: Sequence[Record], first: int, row: int, merges: Sequence[Merge]) -> bool:
    """Whether a record names columns that the rows from `first` leave unnamed, or name only as a group."""
    record = head[row]
    if any(first <= merge.top < row <= merge.bottom for merge in merges):
        return True
    names = _lowest_names(head[first:row])
    unnamed = [position for position, cell in enumerate(record) if cell and not _cell(names, position)]
    repeats = any(name and name == following for name, following in pairwise(names))
    if not (unnamed or repeats) or any(cell and is_missing(cell) for cell in record):
        return False
    columns = _columns_below(head, row)
    if shares_a_value(record, columns) or _unit_share(record, columns) == 1:
        return False
    # A column may be named further up, among headings. Then a row that gives units adds no name.
    headed = _lowest_names(head[_first_heading(head, first, row, merges) : row])
    if not repeats and all(_cell(headed, position) for position in unnamed) and _describes_columns(head, row):
        return False
    quantities = [cell for cell in record if is_quantity(cell)]
    if quantities:
        return len(set(quantities)) > 1 and _are_years_as_names(record, columns)
    if unnamed == [0] and not repeats and len(filled(record)) > 1:  # a header that leaves its index unnamed
        return False
    if over_quantities(record, columns):
        return True
    is_short = all(len(cell.split()) <= _MAX_NAME_WORDS for cell in record)
    under_heading = any(merge.top == row - 1 and merge.left < merge.right for merge in merges)
    return is_short and _has_new_categories(record, columns) and (under_heading or not record[0] or len(unnamed) > 1)


def _are_years_as_names(record: Record, columns: Sequence[Column]) -> bool:
    """Whether a record's only quantities are years, above columns that hold none."""
    pairs = [(cell, column) for cell, column in zip(record, columns, strict=False) if is_quantity(cell)]
    return bool(pairs) and all(
        _YEAR.fullmatch(cell) and not any(map(_YEAR.fullmatch, column.counts)) for cell, column in pairs
    )


def _has_new_categories(record: Record, columns: Sequence[Column]) -> bool:
    """Whether a column of categories lacks a record's cell."""
    pairs = zip(record, columns, strict=False)
    return any(column.holds_categories and cell not in column.counts for cell, column in pairs)


def _first_heading(head: Sequence[Record], first: int, end: int, merges: Sequence[Merge]) -> int:
    """The header's top row, counting the rows of headings that are too sparse to tell from titles.

    They count only if the rows under them leave a column unnamed, or give one name twice.
    """
    top = first
    for row in reversed(range(max(0, end - _MAX_HEADER_ROWS), first)):
        reaches_down = any(merge.top == row and merge.bottom >= first for merge in merges)
        if not reaches_down and len(filled(head[row])) < 2:
            break
        names = _joined(head[top:end])
        repeats = len(set(filled(names))) < len(filled(names))
        completes = any(cell and not _cell(names, position) for position, cell in enumerate(head[row]))
        is_heading = not _is_detail(head[row])
        if reaches_down or (is_heading and (repeats or completes)):
            top = row
    return top


def _has_quantity(record: Record, columns: Sequence[Column]) -> bool:
    """Whether a record holds a quantity, which `0/1` above a column of numbers is not."""
    pairs = zip(record, columns, strict=False)
    ranges = {cell for cell, column in pairs if _RANGE.fullmatch(cell) and column.holds_numbers}
    return any(is_quantity(cell) and cell not in ranges for cell in record)


def _unit_share(record: Record, columns: Sequence[Column]) -> float:
    """The share of units among a record's cells in the columns of quantities; 0 if it has a quantity."""
    cells = over_quantities(record, columns)
    if not cells or _has_quantity(record, columns):
        return 0
    return sum(bool(_UNIT.fullmatch(cell)) for cell in cells) / len(cells)


def _describes_columns(head: Sequence[Record], row: int) -> bool:
    """Whether a record under the header gives units, or words in place of every column's values."""
    record = head[row]
    if any(is_quantity(cell) and not _RANGE.fullmatch(cell) for cell in record):
        return False
    columns = _columns_below(head, row)
    if _has_quantity(record, columns) or shares_a_value(record, columns):
        return False
    if 2 * _unit_share(record, columns) >= 1:
        return True
    cells = over_quantities(record, columns)
    has_text = any(column.is_mostly_filled and not column.holds_quantities for column in columns)
    if has_text and cells and cells == [cell for cell in record if not is_missing(cell)]:
        return True  # words where the numbers go, and nothing where the words go
    if not cells or len(cells) < sum(column.holds_quantities for column in columns):
        return False
    if any(is_missing(cell) for cell, column in zip(record, columns, strict=False) if column.counts):
        return False
    different = len(set(cells))
    return different > 2 or (_has_new_categories(record, columns) and (different > 1 or len(cells) == 1))


def _lowest_names(rows: Sequence[Record]) -> Record:
    """The lowest cell that each column has in the rows of a header."""
    return [next(filter(None, reversed(column.cells)), "") for column in columns_of(rows)]


def _joined(rows: Sequence[Record]) -> Record:
    """A name for each column: its lowest cell, after the headings above it if another column has the same."""
    lowest = _lowest_names(rows)
    names = list(lowest)
    for level in reversed(range(len(rows) - 1)):
        counts = Counter(names)
        below = _lowest_names(rows[level + 1 :])
        heading = ""
        for position, name in enumerate(names):
            heading = _cell(rows[level], position) or heading  # it spans the blank cells on its right
            if heading and _cell(below, position) and (counts[name] > 1 or _YEAR.fullmatch(name)):
                names[position] = f"{heading} {name}"
    return names
