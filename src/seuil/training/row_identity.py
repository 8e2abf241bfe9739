"""The fingerprints that let `test` tell learnt rows from the others."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from seuil.errors import SeuilError
from seuil.features.columns import Column, infer_column
from seuil.features.fingerprints import distinctive, row_hashes
from seuil.io.table import Table
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.known_rows import KnownRows, column_hashes, fingerprints, label_hashes
from seuil.training.labelled_rows import LabelledRows
from seuil.training.split import Split

_MOST_TUNING_ROWS = 1_000_000


def known_training_rows(
    rows: LabelledRows, split: Split, features: Sequence[Column], left_out: Mapping[str, str]
) -> KnownRows:
    """Rows are known by their features and their time; where features tell few rows apart, by all that can help."""

    def left_out_as(*reasons: str) -> list[Column]:
        return [infer_column(rows.table, name)[0] for name, why in left_out.items() if why in reasons]

    columns = [*features, *left_out_as("time")]
    cells = column_hashes(columns, rows.table)
    counted = not distinctive(cells) and not any(column.role == "text" for column in columns)
    if counted:
        more = left_out_as("identifier", "groups")
        columns += more
        cells += column_hashes(more, rows.table)
        counted = not distinctive(cells)
    # Of equal rows, those learnt are numbered first, so that in a file of any order the first ones are left out.
    order = np.concatenate([split.unsealed, split.sealed])
    prints = fingerprints([hashes[order] for hashes in cells], rows.labels.take(order) if counted else None)
    learnt, sealed = np.split(prints, [len(split.unsealed)])
    novelty = 0.0
    if counted:
        _, repeats = np.unique(row_hashes([*cells, label_hashes(rows.labels)])[split.unsealed], return_counts=True)
        novelty = int((repeats == 1).sum()) / len(learnt)
    return KnownRows(tuple(columns), counted, np.unique(learnt), np.unique(sealed), prints[:0], novelty)


def known_tuning_rows(rows: LabelledRows, columns: Sequence[Column]) -> KnownRows:
    """For rows that all served to choose. Past a million, fingerprints would dwarf the model, and none is kept."""
    if len(rows) > _MOST_TUNING_ROWS:
        return KnownRows.none()
    none = np.arange(0)
    known = known_training_rows(rows, Split(np.arange(len(rows)), [], none, none, ""), columns, {})
    return replace(known, learnt=known.tuned, tuned=known.learnt)


def check_recognisable(old: FittedModel, table: Table) -> None:
    """Refuse data in which an older model's rows could not be recognised."""
    needed = dict.fromkeys([*old.inputs, *(column.name for column in old.known_rows.columns)])
    if absent := [name for name in needed if not table.has(name)]:
        raise SeuilError("lacks_model_columns", source=table.source, names=absent, present=table.names)
