"""All of a table's columns, side by side in one matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from seuil.arrays import Bools, Ints, Matrix
from seuil.features.categories import CategoryEncoder
from seuil.features.columns import Column, Values
from seuil.features.embeddings import SentenceEncoder
from seuil.features.numeric import DateEncoder, NumberEncoder
from seuil.features.text import TextEncoder
from seuil.io.table import Table
from seuil.persistence.schema import stored

Part = NumberEncoder | DateEncoder | CategoryEncoder | TextEncoder

_PART_OF = {"number": NumberEncoder, "date": DateEncoder, "category": CategoryEncoder, "text": TextEncoder}
_DENSE_CATEGORIES = 600
_TEXT_WEIGHTS = 4_500_000  # n-grams × outputs, which is what a text model's size comes to
_RAMPS = 1_000


@stored("encoder")
@dataclass(frozen=True)
class Encoder:
    """Each column with the encoder that was fitted on it."""

    columns: tuple[Column, ...]
    parts: tuple[Part, ...]

    def __post_init__(self) -> None:
        if not all(isinstance(part, _PART_OF[c.role]) for c, part in zip(self.columns, self.parts, strict=True)):
            raise ValueError("an encoder does not suit its column")

    @classmethod
    def fit(
        cls, columns: Sequence[Column], values: Sequence[Values], outputs: int, embeddings: str | None = None
    ) -> Self:
        """Fit on the features alone: labels play no part."""
        roles = [column.role for column in columns]
        rows = len(values[0])
        pieces = int(min(np.clip(rows**0.5 / 3, 4, 64), _RAMPS / max(1, roles.count("number"))))
        grams = int(np.clip(_TEXT_WEIGHTS // outputs, 20_000, 500_000)) // max(1, roles.count("text"))

        def fitted(role: str, cells: Values) -> Part:
            if role == "text":
                texts = cells.to_list()
                sentences = SentenceEncoder.fit(embeddings, texts) if embeddings else None
                return replace(TextEncoder.fit(texts, grams), sentences=sentences)
            if role == "category":
                return CategoryEncoder.fit(cells)
            return NumberEncoder.fit(cells, pieces) if role == "number" else DateEncoder.fit(cells, pieces)

        return cls(tuple(columns), tuple(map(fitted, roles, values)))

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
        categories = sum(part.width for part in self.parts if isinstance(part, CategoryEncoder))
        return categories > _DENSE_CATEGORIES or any(isinstance(part, TextEncoder) for part in self.parts)

    @property
    def from_text(self) -> Bools:
        """Which features come from text."""
        return np.repeat([column.role == "text" for column in self.columns], np.diff(self.bounds))

    def read(self, table: Table) -> list[Values]:
        """The cells of the columns that it needs."""
        return [column.read(table) for column in self.columns]

    def transform(self, values: Sequence[Values]) -> Matrix:
        """Single-precision features, a row for each row."""
        pairs = zip(self.parts, values, strict=True)
        blocks = (
            part.transform(cells.to_list() if isinstance(part, TextEncoder) and not isinstance(cells, list) else cells)
            for part, cells in pairs
        )
        if self.sparse:
            return next(blocks) if len(self.parts) == 1 else sparse.hstack(list(map(sparse.csr_array, blocks)), "csr")
        matrix = np.empty((len(values[0]), self.width), np.float32)
        for start, block in zip(self.bounds, blocks, strict=False):
            matrix[:, start : start + block.shape[1]] = block if isinstance(block, np.ndarray) else block.toarray()
        return matrix
