"""Among new rows, those that have a label which can judge a model."""

import numpy as np

from seuil.arrays import Array, Bools, Ints
from seuil.errors import SeuilError, WarningLog
from seuil.inspection.test_rows import of_known_classes
from seuil.io.annotations import annotated
from seuil.io.labels import has_label
from seuil.io.table import Table
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.recognition import recognise


def labelled(model: FittedModel, table: Table) -> Bools:
    """Which rows have a label. In multilabel, a row with none counts as labelled unless the whole column is empty."""
    target = model.target
    if not all(map(table.has, target.columns)):
        return np.zeros(len(table), np.bool_)
    flags = annotated(table, target.columns[0])
    filled = [has_label(table, name) for name in target.columns]
    if target.multilabel and len(filled) == 1:
        return flags & (filled[0] is None or filled[0].any())
    return np.asarray(np.all([flags, *(own for own in filled if own is not None)], axis=0))


def unseen_labelled_rows(
    model: FittedModel, table: Table, warnings: WarningLog, new_groups: bool
) -> tuple[Ints, Array]:
    """The labelled rows of known classes that did not help to make the model, and their truth.

    With `new_groups`, their groups did not help either.
    """
    rows = np.flatnonzero(labelled(model, table))
    none = rows[:0], rows[:0]
    if not len(rows):
        return none
    try:
        part, truth, usable = model.target.usable(table.take(rows), warnings, model.space.classes)
    except SeuilError as error:
        if error.message.code == "no_labels":  # such as a column of "NA"
            return none
        raise
    known, seal = recognise(model, part, truth)
    seal.warn(table.source, warnings)
    seen = (known.seen if new_groups else known.learnt | known.tuned) & (seal.same_file or not model.known_rows.counted)
    if seen.any():
        warnings.add("used_labels_left_out", source=table.source, count=int(seen.sum()))
    kept = np.flatnonzero(of_known_classes(model, part, truth, ~seen, warnings))
    names = [str(name) for name in model.space.classes]
    return rows[usable[kept]], truth.take(kept).without_unused().under(names, part.place(*model.target.columns))
