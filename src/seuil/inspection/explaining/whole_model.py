"""The workflow of the command `explain`: what a model goes by, as training found it or on other rows."""

from typing import Any

import numpy as np

from seuil.errors import SeuilError, WarningLog
from seuil.evaluation.details import Explained
from seuil.evaluation.evaluation_result import JSON_FORMAT
from seuil.inspection.explaining.column_summaries import ExplainedRows, explain_columns
from seuil.inspection.explaining.points import points_table
from seuil.inspection.explaining.row_contributions import trained_scorer
from seuil.inspection.row_sample import RowSample
from seuil.inspection.unseen_rows import labelled, unseen_labelled_rows
from seuil.io.frames import Data
from seuil.io.table import ReadOptions
from seuil.metrics.intervals.methods import IntervalOptions
from seuil.pipeline.fitted_model import FittedModel


def describe_model(
    model: FittedModel, data: Data | None, reading: ReadOptions, options: IntervalOptions
) -> dict[str, Any]:
    """The result in the shape of its JSON, with its messages not yet put in a language."""
    trained_scorer(model)
    warnings, training, space = WarningLog(), model.validation.training, model.space
    assert training is not None, "a trained model tells what it was trained on"
    explained, confidence = model.validation.explained, model.validation.confidence
    if data is not None:
        explained, confidence = _on_rows(model, data, reading, options, warnings), options.confidence
    elif not model.is_measured:
        warnings.add("uncalibrated_answers")
    elif explained is None:
        warnings.add("importance_needs_rows")
    points = points_table(model)
    if points is not None and model.reference is None:
        warnings.add("not_centred")
    return {
        "format": JSON_FORMAT,
        "result": "explanation",
        "task": space.task,
        "classes": space.classes,
        "positive": space.positive_class,
        "confidence": confidence,
        "digest": model.pipeline.digest(),
        "sample": "validation" if data is None else "given",
        "model": training["model"],
        "calibration": model.validation.calibration,
        "explained": explained,
        "points": points,
        "warnings": list(warnings),
    }


def _on_rows(
    model: FittedModel, data: Data, reading: ReadOptions, options: IntervalOptions, warnings: WarningLog
) -> Explained:
    """On the labelled rows that the model did not learn from; or, if there is no label, on all the rows."""
    sample = RowSample.of(model, data, reading, options.seed, warnings)
    table, model, truth = sample.table, sample.model, None
    if labelled(model, table).any():
        rows, truth = unseen_labelled_rows(model, table, warnings, new_groups=True)
        if not len(rows):
            raise SeuilError("nothing_to_explain", source=table.source)
    else:
        warnings.add("importance_needs_labels", source=table.source, names=list(model.target.columns))
        rows = np.flatnonzero(sample.drawn)
    table = table.take(rows)
    cells = model.pipeline.scorer.read(table, model.space, warnings)
    explained = ExplainedRows(cells, truth, model.target.row_weights(table), model.target.row_groups(table))
    return explain_columns(model.pipeline, explained, options.confidence)
