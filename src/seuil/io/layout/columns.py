"""What the first rows show of each column. A row is told from data by how it departs from that."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

from seuil.io.layout.grid import Record, filled
from seuil.io.numbers import MISSING

_SIGN = r"(?:[$€£¥%]|US\$|EUR|USD|GBP|CHF|CAD)"
_NUMBER = re.compile(rf"[-+−(]?\s?{_SIGN}?\s?[-+−]?[.,]?\d[\d\s.,'’]*(?:[eE][-+]?\d+)?\s?{_SIGN}?[-)]?")
_DATE_OR_TIME = re.compile(
    r"(?:\d{1,4}[-/.]\d{1,2}(?:[-/.]\d{1,4})?|-?\d+:\d\d)[-+\d\s:.,TZ]*(?:[AaPp][Mm]|UTC)?"
    r"|\d{1,2}[-\s][^\W\d]{3,9}\.?[-\s]\d{2,4}|[^\W\d]{3,9}\.? \d{1,2}, \d{4}"
)
_DECIMAL_COMMA = re.compile(r"\d,(?:\d{1,2}|\d{4,})\D*$|^\D*0,\d|\d[\s.]\d{3},\d")
_MOST = 0.8  # the share of its cells that tells what a column holds
_ROWS_PER_CATEGORY = 4
SENTENCE_WORDS = 3  # a cell that has more is a sentence


def is_missing(cell: str) -> bool:
    """Whether a cell is blank, or a common spelling of a missing value."""
    return not cell or cell.casefold() in MISSING


def is_number(cell: str) -> bool:
    """Whether a cell looks like a number, in any notation."""
    return bool(_NUMBER.fullmatch(cell))


def is_quantity(cell: str) -> bool:
    """Whether a cell looks like a number, a date or a time."""
    return is_number(cell) or bool(_DATE_OR_TIME.fullmatch(cell)) or cell.lstrip("+-").casefold() in ("inf", "infinity")


def is_words(cell: str) -> bool:
    """Whether a cell holds something that is no quantity."""
    return not is_missing(cell) and not is_quantity(cell)


def is_names(record: Record) -> bool:
    """Whether a record is several words and no quantity, most of them different."""
    cells = filled(record)
    return len(set(cells)) > max(1, len(cells) / 2) and all(map(is_words, cells))


@dataclass(frozen=True)
class Column:
    """A sample of a column's cells."""

    cells: Sequence[str]

    @cached_property
    def counts(self) -> Counter[str]:
        """How often each value comes."""
        return Counter(cell for cell in self.cells if not is_missing(cell))

    @cached_property
    def holds_quantities(self) -> bool:
        """Whether it is one of numbers, dates or times."""
        others = sum(count for cell, count in self.counts.items() if not is_quantity(cell))
        total = self.counts.total()
        # However short the sample, it may hold one row of totals.
        return others < (1 - _MOST) * total or (others == 1 and total > 2)

    @cached_property
    def holds_numbers(self) -> bool:
        """Whether it is one of numbers."""
        return self.holds_quantities and 2 * sum(map(is_number, self.counts)) > len(self.counts)

    def is_ordinary(self, cell: str) -> bool:
        """Whether a cell is a plain number, and no larger than the column's other plain numbers."""
        try:
            return self.counts[cell] > 1 or any(abs(float(cell)) < abs(float(other)) for other in self.counts)
        except ValueError:
            return False

    @cached_property
    def decimal_mark(self) -> str:
        """A comma if some cell needs it to be a number, or else a dot."""
        return "," if any(_DECIMAL_COMMA.search(cell) for cell in self.counts) else "."

    @cached_property
    def holds_categories(self) -> bool:
        """Whether it repeats a few words."""
        return not self.holds_quantities and 0 < _ROWS_PER_CATEGORY * len(self.counts) <= self.counts.total()

    @property
    def holds_prose(self) -> bool:
        """Whether its cells are usually sentences."""
        return self.usual_words > SENTENCE_WORDS

    @cached_property
    def is_mostly_filled(self) -> bool:
        """Whether few of its cells are missing."""
        return self.counts.total() >= _MOST * len(self.cells)

    @cached_property
    def is_usually_filled(self) -> bool:
        """Whether over half of its cells hold something, as they do even with a subtotal under every other row."""
        return 2 * self.counts.total() > len(self.cells)

    @cached_property
    def usual_words(self) -> int:
        """The median number of words in its cells."""
        lengths = sorted(len(cell.split()) for cell in self.counts.elements())
        return lengths[len(lengths) // 2] if lengths else 0


def columns_of(records: Sequence[Record]) -> list[Column]:
    """The columns of some records, of which the shorter are taken to end in blanks."""
    return [Column(cells) for cells in zip_longest(*records, fillvalue="")]


def count_gaps(record: Record, columns: Sequence[Column]) -> int:
    """How many of the mostly filled columns a record leaves blank."""
    return sum(not cell and column.is_mostly_filled for cell, column in zip(record, columns, strict=True))


def over_quantities(record: Record, columns: Sequence[Column]) -> list[str]:
    """A record's cells that hold something, in the columns of quantities."""
    pairs = zip(record, columns, strict=False)
    return [cell for cell, column in pairs if not is_missing(cell) and column.holds_quantities]


def shares_a_value(record: Record, columns: Sequence[Column], times: int = 1) -> bool:
    """Whether a column holds the same words as a record, that many times: the mark of a row of data."""
    return any(column.counts[cell] >= times and is_words(cell) for cell, column in zip(record, columns, strict=False))
