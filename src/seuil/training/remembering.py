"""The fingerprints that let `test` tell learnt rows from the others."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from seuil.arrays import Hashes
from seuil.classifier.memory import KnownRows, Recognised, fingerprints, label_hashes
from seuil.classifier.model import Classifier
from seuil.errors import SeuilError
from seuil.features.columns import Column, understand
from seuil.features.fingerprints import cell_hashes, distinctive, row_hashes
from seuil.inputs.labels import Labels, LabelSets
from seuil.io.table import Table
from seuil.training.labelled import Labelled
from seuil.training.split import Split

_MOST_REMEMBERED = 1_000_000


def remember(rows: Labelled, split: Split, columns: Sequence[Column], left_out: Mapping[str, str]) -> KnownRows:
    """Rows are known by their features and their time; where features tell few rows apart, by all that can help."""
    table = rows.table

    def others(*reasons: str) -> list[Column]:
        return [understand(table, name)[0] for name, why in left_out.items() if why in reasons]

    known = [*columns, *others("time")]
    cells = [cell_hashes(column.name, column.read(table, quietly=True)) for column in known]
    counted = not distinctive(cells) and not any(column.role == "text" for column in known)
    if counted:
        known += (more := others("identifier", "groups"))
        cells += [cell_hashes(column.name, column.read(table, quietly=True)) for column in more]
        counted = not distinctive(cells)
    # Of equal rows, those learnt are numbered first, so that in a file of any order the first ones are left out.
    order = np.concatenate([split.learnt, split.kept, split.sealed])
    prints = fingerprints([hashes[order] for hashes in cells], rows.labels.take(order) if counted else None)
    unsealed = len(order) - len(split.sealed)
    equal = row_hashes([*cells, label_hashes(rows.labels)])[order[:unsealed]] if counted else prints[:0]
    novelty = int((np.unique(equal, return_counts=True)[1] == 1).sum()) / unsealed
    learnt, sealed = np.unique(prints[:unsealed]), np.unique(prints[unsealed:])
    return KnownRows(tuple(known), counted, learnt, sealed, prints[:0], novelty)


def remember_all(rows: Labelled, columns: Sequence[Column]) -> KnownRows:
    """For rows that all served to choose. Past a million, fingerprints would dwarf the model, and none is kept."""
    if len(rows.table) > _MOST_REMEMBERED:
        return KnownRows.blank()
    none = np.arange(0)
    memory = remember(rows, Split(np.arange(len(rows.table)), [], none, none, ""), columns, {})
    return replace(memory, learnt=memory.tuned, tuned=memory.learnt)


def recognised(old: Classifier, table: Table, labels: Labels | LabelSets) -> tuple[Hashes, Recognised]:
    """The rows' fingerprints as an older model takes them, and what it knows of each."""
    prints = old.memory.prints(table, labels)
    return prints, old.memory.recognise(prints)


def check_columns(old: Classifier, table: Table) -> None:
    """Refuse data in which an older model's rows could not be recognised."""
    needed = dict.fromkeys([*old.inputs, *(column.name for column in old.memory.columns)])
    if absent := [name for name in needed if not table.has(name)]:
        raise SeuilError("lacks_model_columns", source=table.source, names=absent, present=table.names)
