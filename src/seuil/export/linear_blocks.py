"""The standard encoding times a matrix of weights, column by column: the points of a scorecard."""

from collections.abc import Sequence

import numpy as np

from seuil.arrays import Floats
from seuil.export.blocks import Block, join
from seuil.export.calendar_blocks import Calendar, remainder
from seuil.export.inputs import Inputs, feature_of_code
from seuil.features.calendar import CalendarEncoder
from seuil.features.categories import CategoryEncoder
from seuil.features.column_encoder import ColumnEncoder
from seuil.features.cycles import phase_table
from seuil.features.encoder import Encoder
from seuil.features.level import LevelEncoder
from seuil.features.numeric import FARTHEST, DateEncoder, NumberEncoder


def weighted_features(encoder: Encoder, inputs: Inputs, weights: Floats, titles: Sequence[str] | None) -> Block:
    """Features × weights, without the features ever being made. With `titles` for the outputs, points are named."""
    names, outputs = [column.name for column in encoder.columns], weights.shape[1]
    own = [weights[encoder.bounds[k] : encoder.bounds[k + 1]].astype(np.float64) for k in range(len(names))]
    numbers = [k for k, part in enumerate(encoder.parts) if isinstance(part, NumberEncoder)]
    categories = encoder.categories.tolist()
    others = sorted(set(range(len(names))) - {*numbers, *categories})
    points = []
    if numbers:
        read = [names[k] for k in numbers]
        parts = [part for part in encoder.parts if isinstance(part, NumberEncoder)]
        points.append(_of_numbers(parts, inputs.values(read), inputs.missing(read), [own[k] for k in numbers]))
    if categories:
        by_code = [feature_of_code(part) for part in encoder.parts if isinstance(part, CategoryEncoder)]
        tables = [
            np.vstack([own[k], np.zeros(outputs)])[features] for k, features in zip(categories, by_code, strict=True)
        ]
        points.append(inputs.codes([names[k] for k in categories]).look_up(tables))
    points += [
        _of_column(encoder.parts[k], inputs.values([names[k]]), inputs.missing([names[k]]), own[k]) for k in others
    ]
    block = join(points)
    if titles is not None:
        block = block.named([f"{title} {names[k]}" for k in (*numbers, *categories, *others) for title in titles])
    return block @ np.tile(np.eye(outputs), (len(names), 1))


def _standardised(parts: Sequence[NumberEncoder], values: Block) -> Block:
    """In units of `FARTHEST`. A column that has no spread is given one here, and no weight."""
    spreads = [FARTHEST * part.spread if np.isfinite(part.spread) else 1.0 for part in parts]
    return ((values - [part.centre for part in parts]) / spreads).each("tanh")


def _of_numbers(parts: Sequence[NumberEncoder], values: Block, missing: Block, weights: Sequence[Floats]) -> Block:
    outputs, knots, tables, slopes, if_missing = weights[0].shape[1], [], [], [], []
    for part, own in zip(parts, weights, strict=True):
        ramps = own[1 : 1 + len(part.means)]
        knots.append(part.edges if len(ramps) else np.zeros(1))
        tables.append(np.vstack([np.zeros(outputs), ramps.cumsum(axis=0)]) - part.means @ ramps)
        slopes.append(FARTHEST * own[0] * np.isfinite(part.spread))
        if_missing.append(own[-1] * part.gaps)
    smooth = np.concatenate(slopes) * _standardised(parts, values).repeated(outputs)
    return missing.repeated(outputs).where(np.concatenate(if_missing), values.interpolate(knots, tables) + smooth)


def _of_column(
    part: ColumnEncoder, value: Block, missing: Block, weights: Floats, calendar: Calendar | None = None
) -> Block:
    calendar = calendar or Calendar(value)
    if isinstance(part, NumberEncoder):
        return _of_numbers([part], value, missing, [weights])
    if isinstance(part, LevelEncoder):
        return _of_level(part, value, missing, weights, calendar)
    if isinstance(part, CalendarEncoder):
        level: ColumnEncoder = part.level
        cycles = [
            (calendar.phase(cycle), phase_table(shares)) for cycle, shares in zip(part.cycles, part.shares, strict=True)
        ]
    else:
        assert isinstance(part, DateEncoder), "texts are refused before this"
        level, angles = part.moment, np.arange(31) * (2 * np.pi / 31)
        cycles = [(calendar.phase("month"), np.eye(12)), (remainder(calendar.days, 7), np.eye(7))]
        cycles += [(calendar.phase("hour"), np.eye(24))] if part.timed else []
        cycles.append((calendar.day_of_month, np.column_stack([np.sin(angles), np.cos(angles)]) / 2))
    points, start = _of_column(level, value, missing, weights[: level.width], calendar), level.width
    for phase, features in cycles:
        end = start + features.shape[1]
        points, start = points + missing.where(0, phase.look_up([features @ weights[start:end]])), end
    return points


def _of_level(part: LevelEncoder, value: Block, missing: Block, weights: Floats, calendar: Calendar) -> Block:
    learnt = _of_numbers([part.number], value, missing, [weights])
    slopes = FARTHEST * np.isfinite(part.number.spread) * (part.slopes @ weights)
    intercepts = part.intercepts @ weights
    seasonal = calendar.phase("month").look_up([intercepts]) if len(intercepts) > 1 else intercepts[0]
    forecast = seasonal + slopes * _standardised([part.number], value)
    ahead = ((value - part.end) / part.fade).at_least(0).at_most(1)
    return missing.where(part.transform(np.array([np.nan]))[0] @ weights, learnt + ahead * (forecast - learnt))
