"""A model's probabilities over a plane of two columns of numbers, for drawing its boundary."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from seuil.arrays import Array, Floats
from seuil.calibration.calibrator import probabilities
from seuil.classifier.scorers import ModelScorer
from seuil.decisions.rules import ThresholdRule
from seuil.errors import SeuilError
from seuil.evaluation.plane import Plane, contour, grid_over
from seuil.features.columns import Column, Values
from seuil.io.table import Table, name_key

if TYPE_CHECKING:
    from seuil.classifier.model import Classifier

_SURVEYED = 5_000
_CLASSES = 8


def named_axes(columns: Sequence[Column], names: Any) -> list[int] | None:
    """The positions of the columns that the `boundary` option names."""
    if names is None:
        return None
    numbers = {name_key(column.name): k for k, column in enumerate(columns) if column.role == "number"}
    keys = [name_key(str(name)) for name in (names.split(",") if isinstance(names, str) else names)]
    if len(keys) != 2 or len(set(keys) & set(numbers)) != 2:
        raise SeuilError("bad_boundary", names=[columns[k].name for k in numbers.values()])
    return [numbers[key] for key in keys]


def plane(model: "Classifier", table: Table, truth: Array, names: Any) -> Plane | None:
    """Through the columns named, or else the two strongest. The others are held at their median or commonest value."""
    scorer, space = model.scorer, model.space
    columns = scorer.encoder.columns if isinstance(scorer, ModelScorer) else ()
    axes = named_axes(columns, names) or _strongest_axes(model, columns)
    if not isinstance(scorer, ModelScorer) or len(axes) < 2 or (names is None and space.size > _CLASSES):
        return None
    rows = np.arange(0, len(table), max(1, len(table) // _SURVEYED))
    sample = table.take(rows)
    values = [column.read(sample, quietly=True) for column in columns]
    points = np.column_stack([values[k] for k in axes])
    if (grid := grid_over(points)) is None:
        return None
    mesh = [side.ravel() for side in np.meshgrid(*grid)]
    cells = [mesh[axes.index(k)] if k in axes else _typical(own, len(mesh[0])) for k, own in enumerate(values)]
    logits = model.calibrator.logits(scorer.of_values(cells, space))
    if isinstance(model.rule, ThresholdRule):  # of several labels, the first
        margins = [(logits.reshape(len(logits), -1) - model.rule.cuts.clip(-1e6, 1e6))[:, 0]]
    else:
        guess = model.rule.decide(logits).guess
        margins = [(guess == k) - 0.5 for k in np.unique(guess)[:-1]]
    chances = probabilities(logits, space).reshape(len(logits), -1)
    shade = chances.max(axis=1) if space.task == "multiclass" else chances[:, 0]
    segments = np.concatenate([np.empty((0, 2, 2)), *(contour(grid[0], grid[1], margin) for margin in margins)])
    return Plane.of([columns[k].name for k in axes], grid, shade, segments, points, truth[rows], space)


def _strongest_axes(model: "Classifier", columns: Sequence[Column]) -> list[int]:
    if any(column.role == "text" for column in columns):
        return []
    effects: dict[str, float] = {}
    for found in model.validation.context.get("model", {}).get("strongest", {}).values():
        for item in found:
            effects[item["feature"][:-2]] = effects.get(item["feature"][:-2], 0.0) + item["effect"]
    numbers = [k for k, column in enumerate(columns) if column.role == "number"]
    return sorted(sorted(numbers, key=lambda k: -effects.get(columns[k].name, 0.0))[:2])


def _typical(cells: Values, count: int) -> Values:
    if isinstance(cells, np.ndarray):
        known: Floats = cells[~np.isnan(cells)]
        return np.full(count, np.median(known) if len(known) else np.nan)
    return [cells.mode().min() if cells.n_unique() < len(cells) else ""] * count
