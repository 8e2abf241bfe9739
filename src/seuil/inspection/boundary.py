"""A model's probabilities over a plane of two columns of numbers, for drawing its boundary."""

from collections.abc import Mapping, Sequence

import numpy as np

from seuil.arrays import Array, ColumnNames, Floats
from seuil.calibration.calibrator import probabilities
from seuil.decisions.rule import Rule
from seuil.decisions.rules import ThresholdRule
from seuil.errors import SeuilError
from seuil.evaluation.plane import Plane, contour, grid_over
from seuil.features.columns import Column, Values
from seuil.inputs.options import listed
from seuil.io.table import Table, name_key
from seuil.pipeline.pipeline import Pipeline

_SURVEYED_ROWS = 5_000
_MOST_CLASSES = 8  # for a plane that was not asked for


def named_axes(columns: Sequence[Column], names: ColumnNames | None) -> list[int] | None:
    """The positions of the columns that the `boundary` option names."""
    if names is None:
        return None
    numbers = {name_key(column.name): k for k, column in enumerate(columns) if column.role == "number"}
    keys = [name_key(str(name)) for name in (names.split(",") if isinstance(names, str) else listed(names))]
    if len(keys) != 2 or len(set(keys) & set(numbers)) != 2:
        raise SeuilError("bad_boundary", names=[columns[k].name for k in numbers.values()])
    return [numbers[key] for key in keys]


def boundary_plane(
    pipeline: Pipeline, table: Table, truth: Array, names: ColumnNames | None, effects: Mapping[str, float]
) -> Plane | None:
    """The plane of the columns named, or else of the two whose `effects` are largest; None if there is none to draw.

    The other columns are held at their median or their commonest value.
    """
    columns, space = pipeline.scorer.features, pipeline.space
    axes = named_axes(columns, names) or _strongest_axes(columns, effects)
    if len(axes) < 2 or (names is None and space.size > _MOST_CLASSES):
        return None
    rows = np.arange(0, len(table), max(1, len(table) // _SURVEYED_ROWS))
    sample = table.take(rows)
    cells = [column.read(sample) for column in columns]
    points = np.column_stack([cells[k] for k in axes])
    grid = grid_over(points)
    if grid is None:
        return None
    mesh = [side.ravel() for side in np.meshgrid(*grid)]
    nodes = [mesh[axes.index(k)] if k in axes else _typical(own, len(mesh[0])) for k, own in enumerate(cells)]
    logits = pipeline.calibrator.logits(pipeline.scorer.scores(nodes, space))
    chances = probabilities(logits, space).reshape(len(logits), -1)
    shade = chances.max(axis=1) if space.task == "multiclass" else chances[:, 0]
    contours = [contour(grid[0], grid[1], side) for side in _sides(pipeline.rule, logits)]
    segments = np.concatenate([np.empty((0, 2, 2)), *contours])
    return Plane.of([columns[k].name for k in axes], grid, shade, segments, points, truth[rows], space)


def _sides(rule: Rule, logits: Floats) -> list[Floats]:
    """Values that change sign where the decision changes. Of several labels, only the first is drawn."""
    if isinstance(rule, ThresholdRule):
        return [(logits.reshape(len(logits), -1) - rule.cuts.clip(-1e6, 1e6))[:, 0]]
    guess = rule.decide(logits).guess
    return [(guess == k) - 0.5 for k in np.unique(guess)[:-1]]


def _strongest_axes(columns: Sequence[Column], effects: Mapping[str, float]) -> list[int]:
    if any(column.role == "text" for column in columns):
        return []
    numbers = [k for k, column in enumerate(columns) if column.role == "number"]
    return sorted(sorted(numbers, key=lambda k: -effects.get(columns[k].name, 0.0))[:2])


def _typical(cells: Values, count: int) -> Values:
    """So many copies of a column's median or commonest cell."""
    if isinstance(cells, np.ndarray):
        known: Floats = cells[~np.isnan(cells)]
        return np.full(count, np.median(known) if len(known) else np.nan)
    return [cells.mode().min() if cells.n_unique() < len(cells) else ""] * count
