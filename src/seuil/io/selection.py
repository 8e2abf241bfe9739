"""How each labelled row came to be labelled, as the output of `label` and a review sheet record it.

Rows that a model picked are harder than the others. They teach, but figures on them would not hold for new rows.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from seuil.arrays import Bools, Ints
from seuil.errors import SeuilError, suggest
from seuil.io.table import Table, as_text, first_true

CHOSEN = "seuil_chosen"  # an empty cell marks an ordinary row, which stands for all the others
# These hold lists of labels, in JSON.
DECIDED = "seuil_decided"  # the model's answer, in a row of a review
FORMER = "seuil_former"  # the label that `audit` doubted
CORRECTED = "seuil_corrected"  # a label to learn in place of the row's own, which still judges the model
ITEM = "seuil_item"  # the key under which `label` knows the row
OWN_COLUMNS = (CHOSEN, DECIDED, FORMER, CORRECTED, ITEM)

ROWS_SHEET = "seuil-rows"  # the hidden sheet that makes a workbook a review sheet

RANDOM = "random"  # drawn at random, and counted in the figures that were shown during labelling
HELD_BACK = "held_back"  # drawn at random, and used for nothing during labelling
SKIPPED = "skipped"  # drawn at random, and given no label
MODEL, GROUP, REVIEW, SPOT_CHECK, AUDIT = "model", "group", "review", "spot_check", "audit"
PICKED = (MODEL, GROUP, REVIEW, SPOT_CHECK, AUDIT)  # a spot check is random, but only among the easy rows
_WAYS = (RANDOM, HELD_BACK, SKIPPED, *PICKED)


@dataclass(frozen=True)
class Selection:
    """For each row, how it was chosen. An ordinary row has none of the three flags."""

    picked: Bools
    shown: Bools  # drawn at random, and part of a figure that the person saw before deciding to stop
    held_back: Bools

    @classmethod
    def of(cls, table: Table) -> Self:
        """That of a table's rows."""
        ways = how_chosen(table)
        return cls(*(ways.is_in(own).to_numpy() for own in (PICKED, (RANDOM,), (HELD_BACK,))))

    @property
    def ordinary(self) -> Bools:
        """The rows of which nothing is recorded."""
        return ~(self.picked | self.shown | self.held_back)

    def take(self, rows: Ints) -> Self:
        """Some of the rows."""
        return type(self)(self.picked[rows], self.shown[rows], self.held_back[rows])


def how_chosen(table: Table) -> pl.Series:
    """Each row's way of being chosen, checked. It is empty where nothing is recorded."""
    if not table.has(CHOSEN):
        return pl.repeat("", len(table), eager=True)
    ways = as_text(table[CHOSEN]).str.to_lowercase().fill_null("")
    if (unknown := ~ways.is_in(["", *_WAYS])).any():
        row = first_true(unknown)
        raise SeuilError(
            "bad_chosen", place=table.place(CHOSEN).at(row), value=ways[row], hint=suggest(ways[row], _WAYS)
        )
    return ways


def written_lists(lists: Iterable[Sequence[object] | None]) -> pl.Series:
    """Lists of labels as cells of text, which need no separator."""
    cells = [None if own is None else json.dumps(list(map(str, own)), ensure_ascii=False) for own in lists]
    return pl.Series(cells, dtype=pl.String)


def read_lists(table: Table, name: str) -> list[list[str] | None]:
    """The lists of one of seuil's own columns; None for an empty cell, or if the table lacks the column."""
    if not table.has(name):
        return [None] * len(table)
    cells = as_text(table[name])
    lists: list[list[str] | None] = [None] * len(table)
    for row in np.flatnonzero(cells.is_not_null().to_numpy()).tolist():
        try:
            lists[row] = pl.Series(json.loads(cells[row]), dtype=pl.String).to_list()
        except (ValueError, TypeError):
            raise SeuilError("own_cell_edited", place=table.place(name).at(row), value=cells[row]) from None
    return lists
