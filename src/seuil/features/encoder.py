"""All of a table's columns, side by side in one matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import scipy

from seuil.arrays import Array, Bools, Floats, Ints, Matrix, is_sparse
from seuil.errors import WarningLog
from seuil.features.categories import CategoryEncoder, value_counts
from seuil.features.column_encoder import ColumnEncoder
from seuil.features.columns import CategoryFormat, Column, Values
from seuil.features.counts import CellCounts
from seuil.features.embeddings import SentenceEncoder
from seuil.features.numeric import DateEncoder, NumberColumns, NumberEncoder
from seuil.features.text import TextEncoder
from seuil.io.table import Table
from seuil.persistence.schema import stored

_DENSE_CATEGORIES = 600
_TEXT_WEIGHTS = 4_500_000  # n-grams × outputs, which is what a text model's size comes to
_RAMPS = 1_000  # over all the columns of numbers


class WordAmounts(NamedTuple):
    """An amount for each different word of each text of some rows. The order depends on the texts alone."""

    rows: Ints
    positions: Ints  # of the columns
    words: Array
    amounts: Floats

    @classmethod
    def joined(cls, parts: Sequence["WordAmounts"]) -> "WordAmounts":
        """Those of all the parts, of which there may be none."""
        none = np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, object), np.empty(0)
        return cls(*map(np.concatenate, zip(none, *parts, strict=True)))


@stored("encoder")
@dataclass(frozen=True)
class Encoder:
    """Each column with the encoder that was fitted on it."""

    columns: tuple[Column, ...]
    parts: tuple[ColumnEncoder, ...]

    def __post_init__(self) -> None:
        if [column.role for column in self.columns] != [part.role for part in self.parts]:
            raise ValueError("an encoder does not suit its column")

    @classmethod
    def fit(
        cls,
        columns: Sequence[Column],
        cells: Sequence[Values],
        outputs: int,
        sentences: SentenceEncoder | None = None,
        other_texts: Mapping[str, Sequence[str]] | None = None,
        vocabulary: Sequence[str] = (),
        counts: CellCounts | None = None,
    ) -> Self:
        """Fit on the features alone: labels play no part. The number of outputs bounds that of the n-grams.

        `other_texts` are more cells of the columns of text, by name. They and `vocabulary` bring their n-grams.
        With the `counts` of all the rows, the cells are a sample of those, which settles only numbers and dates.
        """
        roles = [column.role for column in columns]
        rows = len(cells[0])
        pieces = int(min(np.clip(rows**0.5 / 3, 4, 64), _RAMPS / max(1, roles.count("number"))))
        grams = int(np.clip(_TEXT_WEIGHTS // outputs, 20_000, 500_000)) // max(1, roles.count("text"))

        def fitted(k: int, column: Column, own: Values) -> ColumnEncoder:
            match column.role:
                case "number":
                    return NumberEncoder.fit(own, pieces)
                case "date":
                    return DateEncoder.fit(own, pieces)
                case "category":
                    values = value_counts(own) if counts is None else counts.values[k]
                    return CategoryEncoder.of_counts(values, column.format == CategoryFormat(merged=True))
                case "text":
                    if counts is not None:
                        return TextEncoder.of_counts(counts.grams[k], counts.rows, grams)
                    sources = own.to_list(), (other_texts or {}).get(column.name, ()), vocabulary
                    centred = sentences.centred_on(*sources) if sentences else None
                    return replace(TextEncoder.fit(list(chain(*sources)), grams), sentences=centred)

        return cls(tuple(columns), tuple(map(fitted, range(len(columns)), columns, cells)))

    @cached_property
    def bounds(self) -> Ints:
        """Where each column's features start, and where the last ones end."""
        return np.cumsum([0, *(part.width for part in self.parts)])

    @property
    def width(self) -> int:
        """How many features there are."""
        return int(self.bounds[-1])

    @cached_property
    def sparse(self) -> bool:
        """Whether the matrix is sparse, as text or very many categories make it."""
        categories = sum(part.width for part in self.parts if part.role == "category")
        return categories > _DENSE_CATEGORIES or any(part.role == "text" for part in self.parts)

    @property
    def from_text(self) -> Bools:
        """Which features come from text."""
        return np.repeat([column.role == "text" for column in self.columns], np.diff(self.bounds))

    @property
    def from_sentences(self) -> Bools:
        """Which features come from a sentence encoder."""
        flags = np.zeros(self.width, np.bool_)
        for part, end in zip(self.parts, self.bounds[1:], strict=True):
            if isinstance(part, TextEncoder) and part.sentences:
                flags[end - part.sentences.width : end] = True
        return flags

    def sentences(self, position: int) -> SentenceEncoder | None:
        """The sentence encoder of a column, if it has one."""
        part = self.parts[position]
        return part.sentences if isinstance(part, TextEncoder) else None

    def read(self, table: Table, warnings: WarningLog) -> list[Values]:
        """The cells of the columns that it needs."""
        return [column.read_checked(table, warnings) for column in self.columns]

    @cached_property
    def categories(self) -> Ints:
        """The positions of the columns of categories."""
        return np.flatnonzero([isinstance(part, CategoryEncoder) for part in self.parts])

    def codes(self, cells: Sequence[Values]) -> Array:
        """Columns of categories × rows: each cell's feature among those of its column, or −1."""
        parts = zip(self.parts, cells, strict=True)
        codes = [part.codes(own) for part, own in parts if isinstance(part, CategoryEncoder)]
        return np.array(codes, np.int32).reshape(len(codes), len(cells[0]))

    def transform(self, cells: Sequence[Values], codes: Array | None = None) -> Matrix:
        """Single-precision features, a row for each row. The cells' `codes` may be given, if they are at hand."""
        if len(self.parts) == 1 and self.sparse:
            return self.parts[0].transform(cells[0])
        codes, (numbers, together, others) = self.codes(cells) if codes is None else codes, self._by_kind
        rows, columns = np.nonzero(codes.T >= 0)
        ones = self.bounds[self.categories][columns] + codes[columns, rows]
        if self.sparse and len(self.categories) == len(self.parts):
            ends = rows.searchsorted(np.arange(len(cells[0]) + 1))
            flags = np.ones(len(ones), np.float32), ones.astype(np.int32), ends.astype(np.int32)
            return scipy.sparse.csr_array(flags, shape=(len(cells[0]), self.width))
        if self.sparse:
            blocks = (part.transform(own) for part, own in zip(self.parts, cells, strict=True))
            return scipy.sparse.hstack(list(map(scipy.sparse.csr_array, blocks)), "csr")
        matrix = np.zeros((len(cells[0]), self.width), np.float32)
        matrix[rows, ones] = 1
        if together is not None:
            together.fill(matrix, [cells[position] for position in numbers])
        for k in others:
            matrix[:, self.bounds[k] : self.bounds[k + 1]] = self.parts[k].transform(cells[k])
        return matrix

    @cached_property
    def _by_kind(self) -> tuple[list[int], NumberColumns | None, list[int]]:
        """The positions of the plain numbers, their encoders as one, and the positions of all else but categories."""
        numbers = {k: part for k, part in enumerate(self.parts) if isinstance(part, NumberEncoder)}
        together = NumberColumns(list(numbers.values()), self.bounds[list(numbers)].tolist()) if numbers else None
        return list(numbers), together, sorted(set(range(len(self.parts))) - {*numbers, *self.categories.tolist()})

    def by_column(self, by_feature: Matrix) -> Floats:
        """Rows × columns: amounts that belong to features, added up by column."""
        summed = by_feature @ self._membership
        return np.asarray(summed.toarray() if is_sparse(summed) else summed)

    def by_word(self, by_feature: Matrix, cells: Sequence[Values]) -> WordAmounts:
        """The amounts that belong to the features of texts, shared out among their words."""
        found = []
        for position, part in enumerate(self.parts):
            if isinstance(part, TextEncoder):
                start, end = self.bounds[position : position + 2]
                own = by_feature if len(self.parts) == 1 else by_feature[:, start:end]
                rows, words, amounts = part.split_among_words(cells[position], own)
                found.append(WordAmounts(rows, np.full(len(rows), position), words, amounts))
        return WordAmounts.joined(found)

    @cached_property
    def _membership(self) -> Matrix:
        """Features × columns: 1 where a feature comes from a column."""
        owners = np.repeat(np.arange(len(self.parts)), np.diff(self.bounds))
        return scipy.sparse.csr_array(
            (np.ones(self.width), owners, np.arange(self.width + 1)), (self.width, len(self.parts))
        )
