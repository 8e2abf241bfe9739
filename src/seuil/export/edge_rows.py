"""Rows made to sit where an export could go wrong: missing and unseen cells, and both sides of every cut."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from seuil.arrays import Array, Floats
from seuil.decisions.rules import ThresholdRule
from seuil.export.inputs import Input, Inputs
from seuil.features.calendar import CalendarEncoder
from seuil.features.categories import CategoryEncoder
from seuil.features.column_encoder import ColumnEncoder
from seuil.features.encoder import Encoder
from seuil.features.level import LevelEncoder
from seuil.features.numeric import DateEncoder, NumberEncoder
from seuil.features.profiles import ColumnProfile
from seuil.links import sigmoid, softmax
from seuil.models.blend import parts_of
from seuil.models.tabular.forest import Forest
from seuil.models.tabular.table_model import TableModel
from seuil.pipeline.fitted_model import FittedModel
from seuil.pipeline.scorers import ColumnScorer, ModelScorer

_RANDOM_ROWS = 400
_MOST_VALUES, _MOST_SPLITS = 300, 3_000
_DAY = 86_400.0
_CALENDAR_EDGES = ("1900-03-01", "1969-12-31", "2000-02-29", "2023-12-31", "2024-02-29", "2100-03-01")
_FIRST_SECOND, _LAST_SECOND = -3e10, 2.5e11  # within the years of four digits


def edge_rows(model: FittedModel, inputs: Inputs) -> dict[str, Any]:
    """By column, cells as a model reads them. Each row is usual, but for the cells that put it on an edge."""
    rng, scorer = np.random.default_rng(0), model.pipeline.scorer
    usual: dict[str, Array] = {own.name: rng.lognormal(1, 2, 100).round(2) for own in inputs.all}
    edges: list[dict[str, Any]] = []
    if isinstance(scorer, ModelScorer):
        for own, part, profile in zip(inputs.all, scorer.encoder.parts, scorer.profiles, strict=False):
            usual[own.name], odd = _cells(own, part, profile, rng)
            edges += [{own.name: cell} for cell in odd]
        blank = {own.name: "" if own.kind == "category" else np.nan for own in inputs.all[: len(scorer.profiles)]}
        edges += [
            {name: cell for name, cell in blank.items() if rng.random() < share} for share in np.linspace(0, 1, 60)
        ]
        for member, _ in parts_of([scorer.predictor], [1.0]):
            edges += _at_splits(member, scorer.encoder, rng) if isinstance(member, TableModel) else []
    else:
        assert isinstance(scorer, ColumnScorer)
        edges += [dict(zip(scorer.columns, row, strict=True)) for row in _scores(model, scorer, rng)]
    if model.row_costs is not None:
        edges += [edges[k % len(edges)] | {name: 0.0} for k, name in enumerate(model.row_costs.columns * 5)]
    count = len(edges) + (_RANDOM_ROWS if isinstance(scorer, ModelScorer) else 0)
    columns = {name: rng.choice(cells, count) for name, cells in usual.items()}
    for row, cells in enumerate(edges):
        for name, cell in cells.items():
            columns[name][row] = cell
    return {own.name: _as_read(own, columns[own.name]) for own in inputs.all}


def _as_read(own: Input, cells: Array) -> Any:
    if own.kind == "category":
        return pl.Series(cells.tolist(), dtype=pl.String)
    return np.floor(cells).clip(_FIRST_SECOND, _LAST_SECOND) if own.kind == "date" else cells


def _cells(
    own: Input, part: ColumnEncoder, profile: ColumnProfile, rng: np.random.Generator
) -> tuple[Array, list[Any]]:
    """A column's usual cells, and its odd ones."""
    if isinstance(part, CategoryEncoder):
        spellings = rng.permutation(np.array(list(own.codes), object))[:_MOST_VALUES].tolist()
        return np.array(part.values[:_MOST_VALUES] or [""], object), [*spellings, "", "never seen in training"]
    level = part.level if isinstance(part, CalendarEncoder) else part
    number = (
        level.number if isinstance(level, LevelEncoder) else level.moment if isinstance(level, DateEncoder) else level
    )
    assert isinstance(number, NumberEncoder)
    spread = number.spread if np.isfinite(number.spread) else 1.0
    knots = number.edges if len(number.edges) else number.centre + spread * np.array([-1.0, 1.0])
    usual = np.interp(rng.uniform(0, len(knots) - 1, 200), np.arange(len(knots)), knots)
    odd = [*knots, 0.0, *(number.centre + spread * np.array([-1e6, -9, 9, 1e6])), profile.low, profile.high]
    if isinstance(level, LevelEncoder):
        odd += list(level.end + level.fade * np.array([0, 0.5, 1, 2, 10, 20, 30]))
    if own.kind == "date":
        days = np.array(_CALENDAR_EDGES, "datetime64[s]").astype(np.float64)
        odd += [*days, *(days - 1), *(knots[-1] + _DAY * np.arange(0, 400, 3))]
    odd = [cell for cell in odd if np.isfinite(cell)]
    return np.concatenate([usual, usual.round(), knots]), [*odd, np.nan]


def _at_splits(model: TableModel, encoder: Encoder, rng: np.random.Generator) -> list[dict[str, Any]]:
    """For each different cut of a number, rows on either side that take the way to it, as far as their cells decide."""
    table, found, rows = model.inputs, dict[tuple[int, float], tuple[Forest, int]](), []
    for forest in (head for head in model.heads if isinstance(head, Forest)):
        cuts = np.where(np.isinf(forest.intervals[:, 0]), forest.intervals[:, 1], forest.intervals[:, 0])
        for split, key in enumerate(zip(forest.split_inputs.tolist(), cuts.tolist(), strict=True)):
            if key[0] < len(table.numbers) and abs(key[1]) < 1e30:
                found.setdefault(key, (forest, split))
    first_category = int((table.levels(encoder) > 0).argmax())

    def cells_for(forest: Forest, split: int, inside: bool) -> Iterator[tuple[str, Any]]:
        position, (low, high) = int(forest.split_inputs[split]), forest.intervals[split].tolist()
        if position < len(table.numbers) and abs(cut := high if np.isinf(low) else low) < 1e30:
            is_above = inside != np.isinf(low)
            cell = cut * table.spreads[position] + table.centres[position]
            step = 2 * max(
                abs(np.spacing(np.float32(cell))), abs(np.spacing(np.float32(cut))) * table.spreads[position]
            )
            yield encoder.columns[table.numbers[position]].name, cell + float(step if is_above else -step)
        elif inside and low == high and 0 <= position - first_category < len(table.categories):
            column = table.categories[position - first_category]
            yield encoder.columns[column].name, encoder.parts[column].feature_names[int(low)]

    keys = list(found)
    for position, cut in (keys[k] for k in rng.permutation(len(keys))[:_MOST_SPLITS]):
        forest, split = found[position, cut]
        way: dict[str, Any] = {}
        node, trees = int(forest.split_nodes[split]), len(forest.tree_outputs)
        while node >= trees:  # the nearest split above has the tightest cut, and so prevails
            above, side = divmod(node - trees, 2)
            way, node = dict(cells_for(forest, above, bool(side))) | way, int(forest.split_nodes[above])
        exact = {encoder.columns[table.numbers[position]].name: cut * table.spreads[position] + table.centres[position]}
        rows += [way | exact, *(way | dict(cells_for(forest, split, inside)) for inside in (False, True))]
    return rows


def _scores(model: FittedModel, scorer: ColumnScorer, rng: np.random.Generator) -> Floats:
    """Rows × columns: over the calibrator's whole range and past it, with its knots and any ties."""
    calibrator, width = model.pipeline.calibrator, len(scorer.columns)
    knots = np.concatenate([calibrator.limits, *(bend.x for bend in calibrator.bends)])
    knots = knots[np.abs(knots) < 1e30]
    low, high = (knots.min(), knots.max()) if len(knots) and scorer.scale == "rank" else (-8.0, 8.0)
    z = rng.uniform(low, high, (4 * _RANDOM_ROWS, width)) * rng.choice([0.3, 1, 3], (4 * _RANDOM_ROWS, 1))
    z = np.vstack([z, np.zeros(width), rng.choice(np.append(knots, 0), (_RANDOM_ROWS, width))])
    if scorer.scale != "probability":
        return z
    compete = width > 1 and not (isinstance(model.pipeline.rule, ThresholdRule) and model.space.task == "multilabel")
    return np.vstack([softmax(z), np.eye(width)] if compete else [sigmoid(z), np.eye(width), np.zeros(width)])
