"""The cells that a model could make nothing of, named in the `reason` of their own rows."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import polars as pl

from seuil.errors import SeuilError
from seuil.features.columns import Column
from seuil.io.numbers import filled_text, is_blank
from seuil.io.table import Table, cell_text
from seuil.messages import say
from seuil.pipeline.scorers import Cells, Scorer

SEPARATOR = "; "  # between the reasons of one row


def with_unknown_values(reasons: pl.Series, scorer: Scorer, table: Table, cells: Cells, lang: str) -> pl.Series:
    """The rows' reasons, each followed by those of its unknown cells."""
    notes: list[pl.Series] = []
    for column, own, unknown in zip(scorer.features, cells, scorer.unknown_cells(cells), strict=False):
        if unknown.any() and table.has(column.name):
            rows = np.flatnonzero(unknown)
            written = filled_text(table[column.name][rows]) if column.is_quantity else own[rows]
            distinct = written.unique().drop_nulls()
            if len(distinct):
                texts = pl.Series([_note(column, value, lang) for value in distinct], dtype=pl.String)
                note = written.replace_strict(distinct, texts, default=None)
                notes.append(reasons.clear(len(reasons)).scatter(rows, note).alias(str(len(notes))))
    if not notes:
        return reasons
    joined = pl.DataFrame([reasons, *notes]).select(pl.concat_str(pl.all(), separator=SEPARATOR, ignore_nulls=True))
    return joined.to_series().replace("", None).alias(reasons.name)


def with_unknown_values_of_row(
    reason: str | None, scorer: Scorer, cell_of: Callable[[str], object], cells: Cells, lang: str
) -> str | None:
    """One row's reason, followed by those of its unknown cells; without Polars."""
    notes = [reason] if reason else []
    for column, own, unknown in zip(scorer.features, cells, scorer.unknown_cells(cells), strict=False):
        if unknown[0] and not column.is_quantity:
            notes.append(_note(column, own[0], lang))
        elif unknown[0]:
            with suppress(SeuilError):  # a row may lack the time column
                if not is_blank(cell := cell_of(column.name)):
                    notes.append(_note(column, cell_text(cell), lang))
    return SEPARATOR.join(notes) or None


def _note(column: Column, value: str, lang: str) -> str:
    kind = column.kind_of_stray(value) if column.is_quantity else "category"
    return say(f"unknown_{kind}", name=column.name, value=value).text(lang)
