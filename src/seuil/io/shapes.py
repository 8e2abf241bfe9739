"""Cells that differ only in their digits, such as `12/03/2024` and `28/11/1999`, have the same shape.

A grammar looks at one cell of a shape to find where its fields are, and then takes those fields from all of them. So
one grammar reads a million rows quickly, and a single cell without Polars, whose threads do not survive a fork.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from seuil.arrays import Floats

_FEW_CELLS = 40  # Python is quicker than Polars on fewer
_WIDE, _NARROW = "０１２３４５６７８９．，－％：／−", "0123456789.,-%:/-"
_TO_NARROW = str.maketrans(_WIDE, _NARROW)


@dataclass(frozen=True)
class SameShape:
    """Cells of one shape. Either all of them have 0 as their first digit, or none has."""

    texts: pl.Series | list[str]

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def example(self) -> str:
        """One of the cells."""
        return self.texts[0]

    def numbers(self, span: tuple[int, int], decimal: str = ".,", exponent: str = "") -> Floats:
        """The number between two positions of each cell. Marks that are not in `decimal` separate thousands."""
        start, stop = span
        marks = set(re.findall(r"[^\deE+-]", self.example[start:stop]))
        changes = {mark: "." if mark in decimal else "" for mark in marks}
        if isinstance(self.texts, list):
            table = {ord(mark): new for mark, new in changes.items()}
            return np.array([float(text[start:stop].translate(table) + exponent) for text in self.texts])
        digits = self.texts.str.slice(start, stop - start)
        if changes:
            digits = digits.str.replace_many(list(changes), list(changes.values()))
        return (digits + exponent if exponent else digits).cast(pl.Float64).to_numpy()


# Gives a fixed number of readings of some cells, each NaN where it does not apply; or None if none does.
Grammar = Callable[[SameShape], Sequence[Floats | float] | None]


def read_text(text: str, grammar: Grammar, count: int) -> Floats:
    """The `count` readings of one cell, as a column."""
    readings = np.full((count, 1), np.nan)
    for k, values in enumerate(grammar(SameShape([text.translate(_TO_NARROW)])) or ()):
        readings[k] = values
    return readings


def read_texts(texts: pl.Series, grammar: Grammar, count: int) -> Floats:
    """`count` readings × cells, for a series of text that has no null."""
    readings = np.full((count, len(texts)), np.nan)
    if texts.str.len_bytes().sum() != texts.str.len_chars().sum():
        texts = texts.str.replace_many(list(_WIDE), list(_NARROW))
    cell = pl.col("cell")
    shapes = (
        texts.to_frame("cell")
        .with_row_index("row")
        .group_by(shape=cell.str.replace_many(list("012345678"), ["9"] * 9), zero=cell.str.contains(r"^[^0-9]*0"))
        .agg("row", "cell")
    )
    rows, cells = shapes["row"].explode().to_numpy(), shapes["cell"].explode()
    start = 0
    for size in shapes["row"].list.len():
        alike = cells.slice(start, size)
        for k, values in enumerate(grammar(SameShape(alike.to_list() if size < _FEW_CELLS else alike)) or ()):
            readings[k, rows[start : start + size]] = values
        start += size
    return readings
