"""A linear model as a table of points: what each value of each column adds to the logit."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from seuil.arrays import Floats
from seuil.features.calendar import CalendarEncoder
from seuil.features.categories import CategoryEncoder
from seuil.features.column_encoder import ColumnEncoder
from seuil.features.cycles import phase_table
from seuil.features.level import LevelEncoder
from seuil.features.numeric import DateEncoder, NumberEncoder
from seuil.inspection.explaining.bin_names import shown_value
from seuil.inspection.explaining.row_contributions import mean_contributions
from seuil.models.network import Network
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.scorers import ModelScorer

REPORTED_VALUES = 50  # of each category, in the report of an evaluation

_Line = tuple[dict[str, Any], Floats]  # what it is about, and its points for each output
_FIRST_PHASE = {"month": 1, "day_of_month": 1, "weekday": 1, "hour": 0}


def points_table(model: FittedModel, most_values: int | None = None) -> dict[str, Any] | None:
    """A row's points and the `base` add up to its logit before calibration. None unless the model is linear.

    A text has no line, since the model keeps its words only as hashes. A category has at most `most_values` of them.
    """
    scorer, space = model.pipeline.scorer, model.space
    if not (isinstance(scorer, ModelScorer) and isinstance(scorer.predictor, Network) and scorer.predictor.is_linear):
        return None
    encoder, means, columns = scorer.encoder, mean_contributions(model), {}
    for k, (column, part) in enumerate(zip(encoder.columns, encoder.parts, strict=True)):
        if column.role != "text":
            weights = scorer.predictor.weights[0][encoder.bounds[k] : encoder.bounds[k + 1]].astype(np.float64)
            lines = _lines(part, weights, means[k], most_values)
            columns[column.name] = [about | {"points": points.tolist()} for about, points in lines]
    if not columns:
        return None
    return {
        "classes": [space.positive_class] if space.task == "binary" else list(space.classes),
        "base": (scorer.predictor.reference_logits + means.sum(axis=0)).tolist(),
        "columns": columns,
    }


def _lines(part: ColumnEncoder, weights: Floats, mean: Floats, most_values: int | None) -> Iterator[_Line]:
    if isinstance(part, CategoryEncoder):
        for value, own in zip(part.values[:most_values], weights, strict=False):
            yield {"kind": "value", "value": value} if value else {"kind": "empty"}, own - mean
        yield {"kind": "unseen"}, -mean
        return
    level = part.level if isinstance(part, CalendarEncoder) else part.moment if isinstance(part, DateEncoder) else part
    number = level.number if isinstance(level, LevelEncoder) else level
    assert isinstance(number, NumberEncoder)
    knots = number.edges
    if not len(knots):  # the column had two values at most, and its points follow a line
        knots = np.unique(number.centre + np.nan_to_num(number.spread, posinf=0) * np.array([-1.0, 0, 1]))
    *at_knots, if_empty = level.transform(np.append(knots, np.nan)) @ weights[: level.width] - mean
    for knot, points in zip(knots, at_knots, strict=True):
        yield {"kind": "knot", "value": shown_value(part, knot)}, points
    yield {"kind": "empty"}, if_empty
    yield from _cycle_lines(part, weights[level.width :])


def _cycle_lines(part: ColumnEncoder, weights: Floats) -> Iterator[_Line]:
    """What a date's place in each cycle adds to the points of its level. Monday is day 1."""
    tables: list[tuple[str, Floats]] = []
    if isinstance(part, CalendarEncoder):
        tables = [(cycle, phase_table(shares)) for cycle, shares in zip(part.cycles, part.shares, strict=True)]
    elif isinstance(part, DateEncoder):
        # It counts its weekdays from Thursday, and puts the days of a month on a circle.
        angles = np.arange(31) * (2 * np.pi / 31)
        tables = [("month", np.eye(12)), ("weekday", np.roll(np.eye(7), 3, axis=0))]
        if part.timed:
            tables.append(("hour", np.eye(24)))
        tables.append(("day_of_month", np.column_stack([np.sin(angles), np.cos(angles)]) / 2))
    for cycle, table in tables:
        by_phase, weights = table @ weights[: table.shape[1]], weights[table.shape[1] :]
        step = 3 if cycle == "day_of_month" and len(table) < 31 else 1
        for phase, points in enumerate(by_phase):
            yield {"kind": cycle, "value": _FIRST_PHASE[cycle] + step * phase}, points
