"""What `explain` gives for new rows: a base, and the contribution of each column."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from seuil.arrays import Label
from seuil.errors import WarningLog
from seuil.inspection.explaining.row_contributions import RowContributions, toward_classes, trained_scorer
from seuil.io.frames import Data
from seuil.io.table import ReadOptions, Table
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.new_rows import new_rows
from seuil.prediction.document_answers import in_place_of_unreadable


def contribution_frames(
    model: FittedModel, data: Data, label: Label | None, reading: ReadOptions, warnings: WarningLog
) -> Iterator[pl.DataFrame]:
    """A frame for each batch. The row of a document that cannot be read is empty."""
    names, space = [column.name for column in trained_scorer(model).features], model.space
    asked = None if label is None else space.find(label, "label")
    base = "base"
    while base in names:
        base += "_"
    if model.reference is None:
        warnings.add("not_centred")

    def frame(table: Table) -> pl.DataFrame:
        outcome = model.run(table, warnings)
        if asked is not None or space.task == "binary":
            classes = np.full(len(table), space.positive if asked is None else asked)
        else:
            classes = outcome.decisions.guess if space.task == "multiclass" else outcome.logits.argmax(axis=1)
        found = RowContributions.of(model, outcome, toward_classes(classes, space))
        return pl.DataFrame({base: found.base} | dict(zip(names, found.amounts.T, strict=True)))

    for table, documents in new_rows(model, data, reading, warnings, whole=False):
        if documents is None:
            yield frame(table)
        else:
            yield in_place_of_unreadable(documents.open(table), frame, warnings)
